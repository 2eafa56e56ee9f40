"""Faults that show only at some sizes, at some values or in one branch."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError
from tests.helpers.support import COMMAND, need
from tests.running.models import blamed, parsed

OPEN = "float[batch, n] x"
DECODER = "float[batch, new, 4] x, float[batch, past, 4] past_key, int64[batch, total] mask"
ATTENDING = """k = Concat<axis = 1>(past_key, x) m = Cast<to = 1>(mask) u = Unsqueeze(m, last)
    y = Mul(k, u)"""


def trials(*models, **options):
    return json.loads(opscope.verify(*models, **options).text("json"))["trials"]


def test_sizes_are_distinct_single_and_consistent(runtime):
    model = parsed(ATTENDING, DECODER, "float[?, ?, 4] y", last=np.int64([-1]))
    found = trials(model, model)
    assert [[it["sizes"][name] for name in ("batch", "new", "past")] for it in found] == [
        [2, 13, 5],
        [1, 1, 7],
        [3, 7, 0],
    ]
    assert all(it["agree"] for it in found)


def test_height_and_width_differ(runtime):
    types = "float[1, 3, h, w] x", "float[1, 3, ?, ?] y"
    swapped = parsed("t = Transpose<perm = [0, 1, 3, 2]>(x) s = Shape(x) y = Reshape(t, s)", *types)
    assert not opscope.verify(parsed("y = Identity(x)", *types), swapped).agree


def test_given_inputs_are_also_tried_at_other_sizes_unless_those_are_fixed(runtime):
    old, new = (
        parsed("m = ReduceMean(x, a) y = Sub(x, m)", OPEN, a=np.int64(it)) for it in ([1], [0, 1])
    )
    inputs = {"x": np.float32([[1, 2, 4, 8]])}
    assert [it["agree"] for it in trials(old, new, inputs=inputs)][:2] == [True, False]
    assert opscope.verify(old, new, inputs=inputs, dims={"batch": 1}).agree


def test_a_size_at_which_old_fails_is_skipped_and_said(runtime):
    model = parsed("y = Reshape(x, s)", "float[batch, 4] x", s=np.int64([1, 4]))
    result = opscope.verify(model, model)
    assert result.agree
    assert "skipped, as OLD fails there: batch=2" in str(result)


def test_a_baked_size_is_blamed_and_not_the_op_that_fails(runtime):
    body, types = "r = Reshape(x, s) y = MatMul(r, w)", ("float[batch, 2, 4] x", "float[?, 8] y")
    old, new = (parsed(body, *types, s=np.int64(it), w=(8, 8)) for it in ([0, -1], [1, -1]))
    result = opscope.verify(old, new)
    assert (result.agree, blamed(result)) == (False, [["r"]])
    assert str(result).startswith("NEW does not run at batch=2, and OLD does")
    assert result.culprits[0].why == "the size 1 is baked into the shape [1, -1] of Reshape"


@pytest.mark.parametrize(("other", "agree"), [("Clip(a, low)", False), ("Min(b, high)", True)])
def test_a_bound_that_no_input_reaches_is_forced(runtime, other, agree):
    start, weights = "t = Tanh(x) a = Mul(t, k)", {"k": 2.0, "low": 0.0, "high": 6.0}
    old = parsed(f"{start} y = Clip(a, low, high)", **weights)
    result = opscope.verify(old, parsed(f"{start} b = Relu(a) y = {other}", **weights))
    assert result.agree == agree
    assert [it.why for it in result.culprits] == ([] if agree else ["the upper bound 6 is missing"])


BRANCH = """m = ReduceMax<keepdims = 0>(x) c = Greater(m, limit)
    y = If(c) <then_branch = t () => (float[4, 8] p) {{ {} }},
               else_branch = e () => (float[4, 8] q) {{ q = Neg(x) }}>"""


@pytest.mark.parametrize(
    ("rare", "agree"), [("p = Erf(x)", False), ("i = Identity(x) p = Tanh(i)", True)]
)
def test_a_branch_that_no_input_takes_is_forced(runtime, rare, agree):
    result = opscope.verify(*(parsed(BRANCH.format(it), limit=1e6) for it in ("p = Tanh(x)", rare)))
    assert (result.agree, blamed(result)) == (agree, [] if agree else [["y"]])


def test_another_threshold_for_a_branch_is_forced(runtime):
    old, new = (parsed(BRANCH.format("p = Tanh(x)"), limit=it) for it in (1e6, 2e6))
    (culprit,) = opscope.verify(old, new).culprits
    assert culprit.why == "the constant of Greater went from 1e+06 to 2e+06"


def test_a_slice_that_ends_elsewhere_beyond_all_trials_is_no_agreement(runtime):
    bounds = {"start": np.int64([0]), "axis": np.int64([1])}
    body = "y = Slice(x, start, end, axis)"
    old, new = (parsed(body, OPEN, end=np.int64([it]), **bounds) for it in (512, 256))
    assert str(opscope.verify(old, new)).startswith("cannot tell")


def test_a_changed_branch_that_cannot_be_forced_is_no_agreement(runtime):
    def model(rare):
        inner = BRANCH.format(rare).replace("limit", "l")
        function = f'<domain: "local", opset_import: ["" : 21]> F (x, l) => (y) {{ {inner} }}'
        return parsed("y = local.F(x, limit)", functions=function, limit=1e6)

    result = opscope.verify(model("p = Tanh(x)"), model("p = Erf(x)"))
    assert str(result).startswith("cannot tell")
    assert "a changed branch that never ran" in str(result)


@pytest.mark.parametrize(("scale", "agree"), [(1.0, True), (2.0, False)])
def test_a_random_op_is_excused_only_against_its_own_distribution(runtime, scale, agree):
    body = "n = RandomNormalLike<scale = {}>(x) y = Add(x, n)"
    assert opscope.verify(parsed(body.format(1.0)), parsed(body.format(scale))).agree == agree


def test_a_small_channel_is_not_excused_by_a_large_one(runtime):
    sizes = np.float32([500, 1] * 4)
    old, new = (
        parsed("y = Mul(x, k)", "float[16, 8] x", k=it) for it in (sizes, sizes + [0, 0.1] * 4)
    )
    assert not opscope.verify(old, new).agree


def test_a_folder_holds_one_run_and_keeps_the_files_of_others(runtime, tmp_path):
    old = parsed("a = Tanh(x) y = Exp(a)")
    opscope.verify(old, parsed("a = Erf(x) y = Exp(a)"), tmp_path)
    (tmp_path / "culprit_1/notes.txt").write_text("mine")
    opscope.verify(old, old, tmp_path)
    left = {str(it.relative_to(tmp_path)) for it in tmp_path.rglob("*") if it.is_file()}
    assert left == {"report.txt", "report.json", "culprit_1/notes.txt"}
    (tmp_path / "report.json").write_text("mine")
    with pytest.raises(OpscopeError, match="verify did not write this"):
        opscope.verify(old, old, tmp_path)
    assert (tmp_path / "report.json").read_text() == "mine"


def test_sigterm_ends_the_child_and_removes_the_temporary_folder(tmp_path):
    need("onnxruntime")
    endless = """y = Loop(n, yes, x) <body = b (int64 i, bool c, float[4, 8] v) =>
        (bool d, float[4, 8] w) { d = Identity(c) w = Tanh(v) }>"""
    onnx.save(parsed(endless, n=np.int64(2**40), yes=True), tmp_path / "m.onnx")
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "verify", tmp_path / "m.onnx"], env=environment) as command:
        children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
        while not (any(tmp_path.glob("opscope-*")) and (ids := children.read_text().split())):
            assert command.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        command.terminate()
    assert command.returncode == 128 + signal.SIGTERM
    assert not [*tmp_path.glob("opscope-*"), *(it for it in ids if Path(f"/proc/{it}").exists())]


def test_an_odd_side_shows_how_a_stride_rounds(runtime):
    pool = "y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = {}>(x)"
    old, new = (
        parsed(pool.format(it), "float[1, 3, h, w] x", "float[1, 3, ?, ?] y") for it in "01"
    )
    assert opscope.verify(old, new).culprits[0].why == "ceil_mode went from 0 to 1"


@pytest.mark.parametrize("flag", "ab")
def test_two_flags_take_all_four_settings(runtime, flag):
    takes = "float[2, 8] x, bool a, bool b", "float[2, 8] y"
    old = parsed(f"n = Neg(x) c = Xor(a, b) d = And(c, {flag}) y = Where(d, n, x)", *takes)
    result = opscope.verify(old, parsed("n = Neg(x) c = Xor(a, b) y = Where(c, n, x)", *takes))
    assert not result.agree and "swapped" not in str(result)


@pytest.mark.parametrize(("factor", "agree"), [(0, False), (1 + 1e-6, True)])
def test_rows_of_a_table_that_no_trial_reads_are_compared(runtime, factor, agree):
    table = np.random.default_rng(0).normal(size=(5000, 8)).astype(np.float32)
    other = np.concatenate([table[:-1], table[-1:] * np.float32(factor)])
    types = "int64[batch, n] ids", "float[batch, n, 8] y"
    old, new = (parsed("y = Gather(table, ids)", *types, table=it) for it in (table, other))
    assert opscope.verify(old, new).agree == agree


def test_a_window_that_is_longer_than_all_trials_is_no_agreement(runtime):
    types = "float[n, n] x", "float[n, n] y"
    old, new = (parsed("y = Trilu(x, k)", *types, k=np.int64(it)) for it in (-64, -32))
    result = opscope.verify(old, new)
    assert not result.agree and "no trial showed" in str(result)


def test_a_clamp_with_two_other_bounds_is_one_culprit(runtime):
    old, new = (
        parsed("y = Clip(x, low, high)", OPEN, low=np.float32(-it), high=np.float32(it))
        for it in (500, 100)
    )
    result = opscope.verify(old, new)
    assert len(result.culprits) == 1 and "inserted" not in str(result)


def test_a_bound_that_is_a_constant_in_a_function(runtime):
    text = """<ir_version: 9, opset_import: ["": 18, "local": 1]>
        main (float[2, 8] x) => (float[2, 8] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 18]>
        F (a) => (b) { k = Constant<value = float {BOUND}>() b = Min(a, k) }"""
    old, new = (onnx.parser.parse_model(text.replace("BOUND", it)) for it in ("900", "800"))
    assert not opscope.verify(old, new).agree


def test_a_fault_that_shows_in_every_trial_ranks_no_rounding(runtime):
    text = "a = {} b = Exp(a) y = Mul(b, k)"
    old = parsed(text.format("Div(x, t)"), OPEN, k=np.float32(2), t=np.float32(3))
    new = parsed(text.format("Mul(x, t)"), OPEN, k=np.float32(3), t=np.float32(1 / 3))
    result = opscope.verify(old, new)
    assert len(result.culprits) == 1 and "ranked" not in str(result)


def test_a_shape_that_chance_decides_is_no_difference(runtime):
    text = "r = RandomNormalLike<seed = {}>(x) c = Greater(r, x) n = NonZero(c) y = Cast<to = 1>(n)"
    old, new = (parsed(text.format(it), "float[n, 500] x", "float[2, ?] y") for it in (1.0, 2.0))
    assert opscope.verify(old, new).agree


@pytest.mark.parametrize(
    "new",
    [
        "s = Slice(x, zero, two, zero) m = ReduceSum(s, zero) r = Add(x, m)",
        "m = ReduceSum(x, zero) a = Add(x, m) r = Squeeze(a)",
    ],
)
def test_a_random_op_hides_no_fault_of_a_later_trial(runtime, new):
    def model(body):
        body += " n = RandomUniformLike(r) y = Add(r, n)"
        return parsed(body, "float[batch, 8] x", zero=[0], two=[2])

    old = model("m = ReduceSum(x, zero) r = Add(x, m)")
    assert opscope.verify(old, old).agree
    assert not opscope.verify(old, model(new)).agree
