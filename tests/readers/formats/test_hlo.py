"""XLA's HLO text, and what it shares with StableHLO: scopes, constants and folding."""

from collections import Counter

import pytest

import opscope
from opscope.ir import TensorType, TokenType, TupleType
from tests.helpers.support import (
    Svg,
    corpus,
    corpus_files,
    manifest,
    nodes_by_scope,
    op,
    sources,
    value,
)

SUM = """
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
"""
CALLS = "outer {\n  c = f32[] call(), to_apply=%s\n}\n"


def hlo(*lines, before=""):
    body = "\n  ".join(lines)
    return f"HloModule m\n{before}\nENTRY main {{\n  {body}\n}}\n".encode()


@pytest.mark.parametrize("name", corpus_files("hlo"))
def test_counts_agree_with_xla(name):
    model, expected = opscope.load(corpus(name)), manifest()[name]
    assert Counter(node.op for node in model.nodes.values()) == expected["op_types"]
    assert len(model.graphs) == expected["computations"]
    assert len(model.main.inputs) == expected["inputs"]


def test_a_compiled_module_keeps_names_layouts_sharding_and_sources():
    model = opscope.load(corpus("hlo/sharded_mlp.compiled.hlo.txt"))
    assert [model.values[id].name for id in model.main.inputs] == ["x", "w1", "w2"]
    sharding = "{devices=[4,1,2]<=[8] last_tile_dim_replicate}"
    assert value(model, "x").type == TensorType("float32", (4, 32), "{1,0}", sharding=sharding)
    assert value(model, "bitcast").type.layout == "{0,1}"
    dot = model.nodes[value(model, "dot.1").producer]
    assert (dot.name, dot.source) == ("dot.1", "/src/jax_models.py:47")
    assert dot.origin == "jit(sharded)/transpose(jvp(up))/dot_general"
    assert dot.attributes == {"lhs_contracting_dims": (0,), "rhs_contracting_dims": (0,)}
    assert set(nodes_by_scope(model)) == {
        "",
        "up",
        "down",
        "backward",
        "backward/up",
        "backward/down",
    }
    assert model.metadata["num_partitions"] == "8"


def test_fusions_loops_and_branches_open_in_place():
    svg = Svg(corpus("hlo/transformer.compiled.hlo.txt"), depth="all")
    titles = {Svg.text_of(group)[0] for group in svg.groups if Svg.text_of(group)}
    assert {"condition", "body", "branch 0", "branch 1", "fused_computation · function"} <= titles
    assert not [text for text in svg.texts if text.startswith("calls ")]


def test_a_called_computation_takes_its_callers_scope():
    model = opscope.load(next(corpus("passes/xla-attend").glob("*before_optimizations.txt")))
    call = op(model, "call")
    inner = (model.nodes[id] for id in model.graphs[call.bodies["to_apply"]].nodes)
    assert call.scope
    assert {node.scope for node in inner if node.origin} == {call.scope}


@pytest.mark.parametrize(
    ("stack", "scope"),
    [
        ("jit(f)/a/b/add", "a/b"),
        ("jit(f)/jit(main)/a/dot_general[dimension_numbers=(((1,), (0,)))]", "a"),
        ("jit(f)/transpose(jvp(Net))/Dense_0/add", "backward/Net/Dense_0"),
        ("jit(f)/vmap(transpose(jvp(a/b)))/add", "backward/a/b"),
        ("jit(f)/jvp(jit(relu))/max", "relu"),
        ("jit(f)/jvp(a)/transpose", "a"),
        ("jit(f)/my_transpose(x)/add", "my_transpose(x)"),
        ("jit(f)/a/while/body/closed_call/b/add", "a/b"),
        ("jit(f)/a/mul;jit(f)/b/add", "a"),
        ("model/dense/MatMul", "model/dense"),
    ],
)
def test_name_stacks_become_scopes(stack, scope):
    model = opscope.load(hlo(f'x = f32[] iota(), metadata={{op_name="{stack}"}}'))
    assert list(nodes_by_scope(model)) == [scope]


def test_the_forms_of_other_printers_and_of_hand_written_tests():
    model = opscope.load(
        b"// RUN: hlo-opt %s\n"
        + hlo(
            "%y = bf16[<=8,?]{1,0:T(8,128)(2,1)S(1)} parameter(1) // the second",
            "%x = (f8e4m3fn[2], /*index=1*/(pred[], token[])) parameter(0)",
            "%c = s32[2,2] constant({ /*i0=0*/ {1, 2},\n {3, -4} })",
            "ROOT %r = u8[] custom-call((f8e4m3fn[2], (pred[], token[])) %x, bf16[8,1]{1,0} %y),",
            '  custom_call_target="a\\"},b", window={size=3x3 pad=1_1x0_0},',
            '  control-predecessors={%c}, metadata={source_file="caf\\303\\251.py" source_line=7}',
            "%unused = s32[2,2] negate(%c)",
        )
    )
    x, y = (model.values[id].type for id in model.main.inputs)
    inner = TupleType((TensorType("bool", ()), TokenType()))
    assert x == TupleType((TensorType("float8_e4m3fn", (2,), "{0}"), inner))
    assert y == TensorType(
        "bfloat16", ("<=8", None), "{1,0:T(8,128)(2,1)S(1)}", details="size 0 <=8, size 1 dynamic"
    )
    call = op(model, "custom-call")
    assert (sources(model, call), call.role(2)) == (["x", "y", "constant"], "after")
    assert call.attributes == {"custom_call_target": 'a"},b', "size": (3, 3), "pad": "1_1x0_0"}
    assert (call.source, value(model, "c").data) == ("café.py:7", (1, 2, 3, -4))
    assert model.main.outputs == list(call.results)


def test_the_short_form_of_get_tuple_element():
    text = hlo("p = (s32[], (f32[2], pred[])) parameter(0)", "n = f32[2] add(%p#1#0, %p#1#0)")
    model = opscope.load(text)
    assert [node.name for node in model.nodes.values()] == ["p#1", "p#1#0", "n"]
    assert value(model, "p#1#0").type == TensorType("float32", (2,), "{0}")
    assert "index = 1" in Svg(model, depth="all").card("get-tuple-element")  # of the input


def test_a_closed_fusion_says_what_is_in_it():
    svg = Svg(corpus("hlo/sharded_mlp.compiled.hlo.txt"), depth=0)
    assert ["reduce", "multiply, reduce"] in [Svg.text_of(box)[:3:2] for box in svg.ops]


def test_broadcasts_constants_and_reducers_fold_into_cards():
    text = hlo(
        "x = f32[4,8] parameter(0)",
        "zero = f32[] constant(0)",
        "total = f32[4] reduce(x, zero), dimensions={1}, to_apply=sum",
        "column = f32[4,1] reshape(total)",
        "wide = f32[4,8] broadcast(column), dimensions={0,1}",
        "share = f32[4,8] divide(x, wide)",
        "low = f32[] constant(-inf)",
        "lows = f32[4,8] broadcast(low), dimensions={}",
        "ROOT out = f32[4,8] maximum(share, lows)",
        before=SUM,
    )
    svg = Svg(text)
    assert [box.get("data-op") for box in svg.ops] == ["reduce", "divide", "maximum"]
    assert "applies = add" in svg.card("reduce")
    assert "rhs = -inf" in svg.card("maximum")
    assert ("reduce", "divide") in svg.edges
    assert "4" in svg.texts  # the edge has the shape that the reduction makes
    assert len(Svg(text, style="ir").ops) == 9
    assert "add" in [box.get("data-op") for box in Svg(text, mark="op:add").ops]


@pytest.mark.parametrize(
    "lines",
    [
        ["ROOT b = f32[4,8] broadcast(x), dimensions={0}"],
        ["b = f32[2,2] reshape(x)", "ROOT n = f32[2,2] negate(b)"],
        ["b = f32[4,4] broadcast(x), dimensions={0}", "ROOT d = f32[4,4] dot(b, b)"],
    ],
)
def test_a_broadcast_or_reshape_that_matters_is_shown(lines):
    assert len(Svg(hlo("x = f32[4] parameter(0)", *lines)).ops) == len(lines)


def test_a_diff_sees_into_a_constant_too_large_to_keep():
    def table(last):
        return hlo(f"c = s32[100] constant({{{'1, ' * 99}{last}}})", "ROOT n = s32[100] negate(c)")

    assert opscope.diff(table(1), table(1)).same
    assert not opscope.diff(table(1), table(2)).same


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (hlo("x = parameter(0)"), "line 4, column 7: expected a shape"),
        (hlo("x = f32[] call(), to_apply=gone"), "'x' calls 'gone', which is not in the file"),
        (hlo("x = f32[] iota()", before=CALLS % "main"), "'c' calls the entry computation"),
        (hlo("x = f32[] iota(), a={{1"), "line 4, column 23: a bracket in this is never closed"),
        (hlo("x = f32[] iota()", before=SUM * 2), "line 9, column 1: a second computation"),
        (f"HloModule m, entry_computation_layout={{}}\n{SUM}".encode(), "expected the ENTRY"),
    ],
)
def test_bad_text_is_refused_with_its_place(text, message):
    with pytest.raises(opscope.OpscopeError, match=message):
        opscope.load(text)


X = "x = f32[2,3] parameter(0)"


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        ("x = f32[<=8] parameter(0)", "x = f32[<=1024] parameter(0)", "1024"),
        ("y = f32[?] iota()", "y = f32[4] iota()", "dynamic"),
        ("y = f32[4] iota()", "y = b(f32[4]) iota()", "buffer"),
        (X, "x = f32[2,3]{0,1} parameter(0)", "layout"),
        (X, f"{X}, sharding={{replicated}}", "sharding"),
        (X, f"{X}, parameter_replication={{true}}", "parameter_replication"),
        (
            f"{X}\ny = f32[2,3] all-gather(x)",
            f"{X}\ny = f32[2,3] all-gather(x), channel_id=1",
            "channel",
        ),
        (
            f"{X}\ny = () tuple(x)",
            f"{X}\ny = () tuple(), control-predecessors={{x}}",
            "predecessors",
        ),
    ],
)
def test_all_that_an_instruction_says_is_compared(old, new, word):
    diff = opscope.diff(hlo(old), hlo(new))
    assert not diff.same
    assert word in diff.text()


@pytest.mark.parametrize(
    ("setting", "same"),
    [
        ("input_output_alias={ {}: (0, {}, may-alias) }", False),
        ("num_partitions=8", False),
        ("entry_computation_layout={(f32[2,3]{0,1})->f32[2,3]{1,0}}", False),
        ("entry_computation_layout={(f32[2,3]{1,0})->f32[2,3]{1,0}}", True),
        ("replica_count=1", True),
    ],
)
def test_the_settings_of_a_module(setting, same):
    text = hlo(X)
    assert opscope.diff(text, text.replace(b" m\n", f" m, {setting}\n".encode())).same == same


def test_spelled_out_defaults_and_new_channel_numbers_are_no_difference():
    def module(layout, rest):
        return hlo(f"x = f32[2,3]{layout} parameter(0)", f"y = f32[2,3] all-gather(x), {rest}")

    spelled_out = module("{1,0}", "channel_id=7, use_global_device_ids=false")
    assert opscope.diff(module("", "channel_id=1"), spelled_out).same


@pytest.mark.parametrize("opcode", ["all-gather", "all-reduce-start", "rng", "custom-call"])
def test_an_op_with_effects_does_not_fold(opcode):
    text = hlo(X, "c = f32[] constant(1)", f"e = f32[2,3] {opcode}(c)", "y = f32[2,3] add(x, e)")
    assert [box.get("data-op") for box in Svg(text).ops] == [opcode, "add"]


def test_a_module_that_is_cut_before_its_entry_is_warned_about():
    with pytest.warns(opscope.OpscopeWarning, match="no computation is marked ENTRY"):
        opscope.load(f"HloModule m\n{SUM}{SUM.replace('sum', 'other')}".encode())


def test_only_an_earlier_computation_that_serves_one_op_is_a_body():
    def kinds(*lines, before="", after=""):
        model = opscope.load(hlo("x = f32[] iota()", *lines, before=before) + after.encode())
        return [graph.kind for graph in model.graphs.values()][1:]

    reduce = f"r%d = f32[] reduce(x, x), dimensions={{}}, to_apply={SUM.split()[0]}"
    assert kinds(reduce % 0, before=SUM) == ["body"]
    assert kinds(reduce % 0, reduce % 1, before=SUM) == ["function"]
    assert kinds(reduce % 0, after=SUM) == ["function"]
    assert kinds(before=SUM) == ["function"]
