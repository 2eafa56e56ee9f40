"""What the default style folds, groups and repeats."""

import pytest

import opscope
from opscope import Builder, OpTraits, TensorType
from tests.helpers.strategies import TRAITS
from tests.helpers.support import BERT, DATA, Svg, chain, corpus, titles

HIDDEN = TensorType("float32", (1, 8))


def stack(count=6, change=None, cache=False):
    """Residual layers. `change` overrides the arguments of layer 3's Scale."""
    graph = Builder()
    value, mask = graph.input("x", HIDDEN), graph.input("mask")
    for layer in range(count):
        scope = f"layers.{layer}"
        weight = graph.weight(f"w{layer}", TensorType("float32", (8, 8)))
        inner = graph.op("MatMul", [value, weight], scope=scope, type=HIDDEN)
        if cache:
            inner = graph.op(
                "Concat", [graph.input(f"past.{layer}"), inner], f"present.{layer}", scope=scope
            )
            graph.output(inner)
        settings = {"factor": 2, "swap": False, "type": HIDDEN, "axis": 0}
        settings |= change if change and layer == 3 else {}
        operands = [inner, mask][:: -1 if settings["swap"] else 1]
        operands.append(graph.constant(f"c{layer}", settings["factor"]))
        attributes = {"axis": settings["axis"]}
        inner = graph.op(
            "Scale", operands, scope=scope, type=settings["type"], attributes=attributes
        )
        value = graph.op("Add", [value, inner], scope=scope, type=HIDDEN)
    graph.output(graph.op("Head", [value], "y"))
    return graph


def test_a_repeat_shows_once_and_stays_connected():
    assert titles(stack()) == ["layers.0 … layers.5  ×6"]
    assert ("Add", "Head") in Svg(stack()).edges
    assert len(Svg(stack(), depth="all").ops) == 19


@pytest.mark.parametrize(
    "change",
    [
        {"factor": 3},
        {"factor": 2.0},
        {"swap": True},
        {"axis": 1},
        {"type": TensorType("float16", (1, 8))},
    ],
)
def test_the_odd_layer_stands_out(change):
    assert titles(stack(change=change)) == [
        "layers.0 … layers.2  ×3",
        "layers.3",
        "layers.4 … layers.5  ×2",
    ]


def test_an_unknown_dimension_is_no_difference():
    assert len(titles(stack(change={"type": TensorType("float32", (None, 8))}))) == 1


def test_a_marked_op_is_not_hidden_in_a_repeat():
    svg = Svg(stack(), mark="op:Scale scope:layers.3")
    assert [box.get("data-op") for box in svg.ops if box.get("data-marked")] == ["Scale"]


def test_a_closed_group_says_that_it_holds_marks():
    assert "12 marked" in Svg(BERT, depth=0, mark="op:Softmax").texts


@pytest.mark.parametrize("depth", [0, None])
def test_a_key_value_cache_is_one_pill_each_way(depth):
    svg = Svg(stack(cache=True), depth=depth)
    names = {svg.text_of(pill)[0] for pill in svg.values}
    assert names == {"x", "mask", "y", "past.0 … past.5  ×6", "present.0 … present.5  ×6"}


def test_parallel_experts_repeat_but_query_key_and_value_do_not():
    graph = Builder()
    x = graph.input("x")
    graph.output(
        graph.op("Sum", [chain(graph, x, "A", "B", scope=f"experts.{n}") for n in range(8)])
    )
    assert titles(graph) == ["experts.0 … experts.7  ×8"]
    assert "(×8)" in Svg(graph).texts
    assert {"Linear  query", "Linear  key", "Linear  value"} <= set(titles(BERT))


def test_a_backward_pass_repeats_though_each_block_has_its_own_activation():
    graph = Builder()
    value, saved = graph.input("x"), []
    for _ in range(50):
        saved.append(value := chain(graph, value, "Linear", "Tanh"))
    for activation in reversed(saved):
        value = graph.op("TanhGrad", [graph.op("LinearGrad", [value]), activation])
    assert titles(graph) == ["repeated  ×50"] * 2


def test_the_llama_is_one_open_layer():
    svg = Svg(corpus("onnx/llama32_unoptimized.onnx.gz"))
    assert "layers.0 … layers.31 · LlamaDecoderLayer  ×32" in svg.texts
    assert svg.texts.count("Attention") == 1
    assert len(svg.boxes) <= 200


@pytest.mark.parametrize(
    ("name", "count"),
    [("bert_base", "×12"), ("hf_minilm_l6", "×6"), ("hf_kokoro_82m", "×12"), ("resnet50", "×5")],
)
def test_real_repeats_are_found(name, count):
    svg = Svg(corpus(f"onnx/{name}.onnx"))
    assert any(text.endswith(f"  {count}") for text in svg.texts)
    assert len(svg.ops + svg.groups) > 20
    assert len(svg.boxes) <= 200


def test_a_closed_group_counts_ops_and_parameters():
    assert "3 ops · 64 params each" in Svg(stack(), depth=0).texts


def test_levels_with_a_single_child_are_dropped():
    graph = Builder()
    value = chain(graph, graph.input("x"), "A", "B", scope="outer/inner")
    graph.op("C", [value], scope="alone")
    assert titles(graph) == ["outer/inner"]
    assert Svg(graph).card("C") == ["C  alone"]


def test_a_scope_entered_twice_is_two_boxes():
    graph = Builder()
    value = chain(graph, graph.input("x"), "A", "B", scope="act")
    chain(graph, chain(graph, value, "C", scope=""), "D", "E", scope="act")
    assert titles(graph) == ["act", "act"]


def test_interleaved_scopes_stay_whole():
    graph = Builder()
    left = right = graph.input("x")
    for op in "ABC":
        left, right = graph.op(op, [left], scope="left"), graph.op(op, [right], scope="right")
    assert sorted(titles(graph)) == ["left", "right"]


def test_an_op_without_a_scope_joins_its_neighbours():
    graph = Builder()
    value = chain(graph, chain(graph, graph.input("x"), "A", scope="m"), "Loose")
    chain(graph, chain(graph, value, "B", scope="m"), "C", scope="")
    assert "3 ops" in Svg(graph, depth=0).texts


def test_side_computations_fold_and_say_so():
    graph = Builder()
    x, other = graph.input("x"), graph.input("other")
    graph.op("Reshape", [x, chain(graph, other, "Shape", "Pick")], roles=["data", "shape"])
    model = graph.build(traits=TRAITS)
    svg = Svg(model)
    assert svg.card("Reshape") == ["Reshape", "+2", "shape ← Pick"]
    assert "2 of 3 ops folded into cards" in svg.texts
    (dashed,) = (path for path in svg.paths if path.get("stroke-dasharray"))
    assert svg.name(dashed.get("data-from")) == "other"
    assert len(Svg(model, mark="op:Shape").ops) == 3


def test_a_constant_computation_that_is_the_output_stays():
    graph = Builder()
    graph.output(chain(graph, graph.constant("c", 1), "Exp", "Neg"))
    assert ("Exp", "Neg") in Svg(graph).edges


def test_random_ops_are_not_constant():
    graph = Builder()
    graph.op("Add", [graph.input("x"), graph.op("Noise")])
    assert ("Noise", "Add") in Svg(graph.build(traits={"Noise": OpTraits(volatile=True)})).edges


def test_bookkeeping_is_looked_through():
    graph = Builder()
    pair = graph.op("Split", [graph.input("x")])
    graph.op("Sub", [graph.op("Get", [pair]), graph.op("Get", [pair])])
    assert Svg(graph.build(traits=TRAITS)).edges == [("Split", "Sub")] * 2 + [("x", "Split")]


def test_hubs_and_long_edges_become_tags():
    graph = Builder()
    first = value = graph.op("First", [graph.input("x")], "early")
    mask = graph.input("mask")
    for step in range(80):
        value = graph.op(f"Op{step}", [value, mask] if step % 4 == 3 else [value])
    graph.op("Last", [value, first])
    svg = Svg(graph)
    assert {("First", "early"), ("early", "Last"), ("mask", "Op79")} <= set(svg.edges)
    assert ("First", "Last") not in svg.edges
    assert "mask → 19" in svg.texts


def test_many_values_between_closed_groups_are_one_edge():
    graph = Builder()
    saved = [graph.op(f"F{step}", scope="forward") for step in range(9)]
    graph.op("Last", [graph.op("First", saved, scope="backward")], scope="backward")
    svg = Svg(graph, depth=0)
    assert svg.edges == [("forward", "backward")]
    assert "9 values" in svg.texts


def test_a_large_graph_without_scopes_is_cut_into_parts():
    graph = Builder()
    chain(graph, graph.input("x"), *(f"Op{step}" for step in range(3000)))
    svg = Svg(graph)
    assert len(svg.boxes) <= 200
    assert svg.card("Op0") == ["Op0"]


def test_a_function_opens_in_place_or_is_drawn_once():
    svg = Svg(DATA / "onnx/local_functions.onnx", depth="all")
    assert svg.texts.count("Block · function") == 1
    assert svg.texts.count("calls Block") == 3
    assert svg.source.count('<a href="#g') == 6

    graph = Builder()
    function = graph.function("once")
    function.output(function.op("Relu", [function.input("a")]))
    graph.op("Call", bodies={"function": function})
    assert ("Call", "once · function") in Svg(graph).edges


def test_a_recursive_function_is_drawn_once():
    graph = Builder()
    function = graph.function("again")
    function.op("Call", [function.input("a")], bodies={"function": function})
    assert Svg(graph).card("Call") == ["Call", "calls again"]


def test_detail_levels():
    low, normal, full = (
        Svg(BERT, detail=detail, mark="op:Softmax").card("Softmax")
        for detail in ("low", "normal", "full")
    )
    assert low == ["Softmax"]
    assert normal == ["Softmax", "axis = -1"]
    assert full[1].startswith("node_")


def test_an_empty_graph():
    assert Svg(Builder()).boxes == {}
    assert opscope.draw(Builder()).bytes("png").startswith(b"\x89PNG")


def test_what_reaches_an_output_through_hidden_ops_is_not_listed_as_an_output():
    graph = opscope.Builder()
    total = graph.input("x")
    for at in range(20):
        total = graph.op("add", [total, graph.op(f"branch{at}", ["x"])])
    graph.output(total)
    *ops, output, _ = opscope.draw(graph, hide="op:add").text("txt").splitlines()
    assert " = x, " in output and output.count("%") >= 20
    assert not any("output" in line for line in ops)
