"""The order of ops is a difference where it can change a result, and only there."""

from itertools import permutations

import pytest

import opscope
from tests.helpers.support import DATA

HLO = """HloModule m, is_scheduled=true

sum {{
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}}

gather {{
  p = f32[8] parameter(0)
  ROOT g = f32[16] all-gather(p), replica_groups={{{{0,1}}}}, dimensions={{0}}
}}

ENTRY main {{
  x = f32[4] parameter(0)
  y = f32[8] parameter(1)
  {}
  {}
  {}
  {}
  ROOT t = (f32[4], f32[16], f32[4], u32[]) tuple(r, s, e, i)
}}
"""
REDUCE = "r = f32[4] all-reduce(x), replica_groups={{0,1}}, to_apply=sum"
CALL = "s = f32[16] call(y), to_apply=gather"
LINES = REDUCE, CALL, "e = f32[4] exponential(x)", "i = u32[] replica-id()"


def printed(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    head = 'class f(torch.nn.Module):\n    def forward(self, x: "f32[4]", y: "f32[8]"):\n'
    return f"{head}{body}        return (a, b)\n".encode()


def test_only_the_order_of_the_collectives_counts():
    for lines in permutations(LINES):
        result = opscope.diff(HLO.format(*LINES).encode(), HLO.format(*lines).encode())
        assert result.same == (lines.index(REDUCE) < lines.index(CALL)), lines


def test_the_report_names_both_collectives():
    result = opscope.diff(*sorted((DATA / "faults/diff-collective-order").iterdir()))
    (change,) = result.changed
    assert change.old.name == "all_reduce"
    assert change.what == ["order: now after all_reduce 'all_reduce_1' of 4×32, not before"]


@pytest.mark.parametrize(
    ("call", "matters"),
    [
        ("rand_like.default({})", True),
        ("dropout.default({}, 0.5, True)", True),
        ("dropout.default({}, 0.5, False)", False),
        ("sin.default({})", False),
    ],
)
def test_random_ops_draw_from_one_stream(call, matters):
    lines = [
        f'{result}: "f32[{size}]" = torch.ops.aten.{call.format(operand)}'
        for result, size, operand in ("a4x", "b8y")
    ]
    assert opscope.diff(printed(*lines), printed(*lines[::-1])).same != matters


def test_an_op_may_not_cross_a_switch():
    switch = "_set_grad_enabled = torch._C._set_grad_enabled(False)"
    a, b = 'a: "f32[4]" = torch.sin(x)', 'b: "f32[8]" = torch.cos(y)'
    assert opscope.diff(printed(switch, a, b), printed(switch, b, a)).same
    assert not opscope.diff(printed(a, switch, b), printed(switch, a, b)).same
    assert not opscope.diff(printed(a, switch, b), printed(a, b, switch)).same
