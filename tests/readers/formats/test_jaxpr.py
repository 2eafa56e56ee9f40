"""Printed jaxprs. `tools/make_jax_samples.py` writes the files."""

import pytest

import opscope
from opscope.analysis.flow import Flow, reach
from tests.helpers.formulas import idioms_in
from tests.helpers.support import DATA, nodes_by_scope, op, sources, value

LAYERS, CONTROL, SHARDED = (DATA / f"jaxpr/{it}.jaxpr" for it in ("layers", "control", "sharded"))


def load(text):
    return opscope.load(text.encode())


def test_a_scan_counts_for_each_trip_and_has_scopes_and_idioms():
    model = opscope.load(LAYERS)
    rows = 2 * 6
    assert opscope.cost(model).macs == 3 * rows * (2 * 8 * 8 + 2 * 6 * 8 + 2 * 8 * 16)
    assert "tanh" in nodes_by_scope(model)["layers/mlp"]
    assert {"Attention", "GELU"} <= idioms_in(model)


def test_stacked_weights_are_rows_and_leave_room_for_the_length():
    drawing = opscope.draw(LAYERS)
    assert "5 inputs shown as weights" in drawing.text("txt") and "Linear" in drawing.text("txt")
    assert "length = 3 · #1" in drawing.text("txt")


def test_control_flow_literals_and_refs():
    model = opscope.load(CONTROL)
    assert [*op(model, "cond").bodies] == ["branch 0", "branch 1", "branch 2"]
    assert opscope.cost(model).macs == 5 * 4**3
    assert op(model, "debug_print").attributes["fmt"] == "it's [{}"
    assert sources(model, op(model, "swap"))[0] == "new_ref"
    assert op(model, "swap").id in reach(Flow(model), [op(model, "top_k").id], "upstream")
    assert [graph.name for graph in model.graphs.values()].count("_where") == 1
    assert value(model, "const_0").kind == "weight"
    assert model.values[model.main.outputs[-1]].data == (True,)
    assert "undefined" not in {it.kind for it in model.values.values()}


def test_colours_sources_and_effects():
    model = opscope.load(SHARDED)
    total = op(model, "psum_invariant")
    assert total.source.startswith("tools/make_jax_samples.py:")
    assert (total.meaning.kind, total.attributes["axes"]) == ("all_reduce", ("model",))
    assert opscope.cost(model).macs == 4 * 8 * 8


def test_only_the_carry_of_a_scan_comes_round():
    model = load("""{ lambda ; a b c. let d e = scan[jaxpr={ lambda ; w h x. let
        p = sin w; q = cos h; r = exp x; s = add p q; t = neg r in (s, t) }
        length=2 num_carry=1 num_consts=1] a b c in (d, e) }""")
    after = reach(Flow(model), [op(model, "add").id], "downstream")
    assert [op(model, name).id in after for name in ("sin", "cos", "exp")] == [False, True, False]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("5:i32[]", "6:i32[]"),
        ("k=2", "k=2 novel=True"),
        ("1:3]", "2:4]"),
        ("= exp", "= log"),
        ("2j:c64", "3j:c64"),
    ],
)
def test_diff_sees_each_edit(old, new):
    text = CONTROL.read_text()
    assert not opscope.diff(text.encode(), text.replace(old, new).encode()).same


def test_letters_layout_and_an_outer_jit_do_not_matter():
    plain = "{ lambda ; a:f32[2] b:f32[2]. let c:f32[2] = sub a b in (c,) }"
    jitted = """let f = { lambda ; in:f32[2] nan:f32[2]. let
        a:f32[2] = sub in
          nan
      in (a,) } in
    { lambda ; b:f32[2] c:f32[2]. let d:f32[2] = pjit[name=f jaxpr=f] b c in (d,) }"""
    assert opscope.diff(plain.encode(), jitted.encode()).text().strip() == "the same: 1 op"


def test_the_way_that_old_versions_print():
    model = load(
        "{ lambda  ; a b.\n  let c = sin b\n      d = mul c 3.0\n"
        "      e = reduce_sum[ axes=(0,) ] d\n  in (e,) }"
    )
    assert [node.op for node in model.nodes.values()] == ["sin", "mul", "reduce_sum"]
    assert op(model, "reduce_sum").attributes == {"axes": (0,)}


def test_an_unknown_parameter_makes_an_op_opaque():
    model = load("{ lambda ; a:f32[8@x,b]. let c:f32[8@x,b] = tanh[novel=1] a in (c,) }")
    assert op(model, "tanh").meaning.unknown == ("novel",)
    assert value(model, "%c").type == opscope.TensorType("float32", (8, "b"), sharding="P(x, None)")


def test_a_dropped_variable_that_is_used_after_all():
    text = "{ lambda ; a. let _ = sin a; b = exp _; _ = cos a in (_, _, b) }"
    model = load(text)
    assert sources(model, op(model, "exp")) == ["sin"]
    with pytest.warns(opscope.OpscopeWarning, match="several variables are printed as '_'"):
        load(text.replace("a in", "a; c = neg _ in"))


def test_other_output_around_it_is_skipped():
    with pytest.warns(opscope.OpscopeWarning, match="is skipped"):
        assert load(f"tracing\n{CONTROL.read_text()}done\n") == opscope.load(CONTROL)


@pytest.mark.parametrize(
    ("equations", "error"),
    [
        ("b = jit[jaxpr=f] a", "line 2, column 17: the jaxpr 'f' is not in the file"),
        ("b = f[k=1 k=2] a", "line 2, column 13: the parameter 'k' is given twice"),
        ("b = add a\n  a", "line 3, column 3: expected an equation"),
        ("b = add a Stray", "line 2, column 12: expected an operand or the end"),
        ("b = f[k=(1] a", "line 2, column 11: 'k' never ends"),
        ("b = f[jaxpr={ lambda ; a. let " * 5000, "levels of nesting"),
    ],
    ids=lambda text: text[:12],
)
def test_errors_name_the_place_and_the_cause(equations, error):
    with pytest.raises(opscope.OpscopeError, match=error):
        load(f"{{ lambda ; a. let\n  {equations}\n in (b,) }}")
