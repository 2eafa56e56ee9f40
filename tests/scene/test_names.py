"""Cards, groups and tags are named in the author's words, and the room goes to the work."""

import re

import opscope
from opscope import Builder, TensorType
from tests.helpers.support import DATA, Svg, chain, corpus, titles

X = TensorType("float32", (8, 8))


def new_format(name):
    return corpus("manifest.json").parents[1] / "new-formats" / name


def test_a_fusion_is_headed_by_its_main_op_or_its_formula():
    svg = Svg(corpus("hlo/transformer.compiled.hlo.txt"))
    fusions = [Svg.text_of(box) for box in svg.ops if box.get("data-op") == "fusion"]
    heads = [texts[0].split()[0] for texts in fusions]
    assert "fusion" not in heads
    assert {"dot", "GELU", "gather"} <= set(heads)
    assert not any(box.get("data-op") == "dot" for box in svg.ops)


def test_loop_state_has_the_name_that_it_came_in_with():
    text = opscope.draw(corpus("hlo/transformer.compiled.hlo.txt")).text("txt")
    assert "gather(params['embed'], tokens)" in text
    assert not any(
        "get-tuple" in it for it in Svg(corpus("hlo/transformer.compiled.hlo.txt")).texts
    )


def test_a_repeat_has_the_name_that_its_modules_share():
    assert "block0 … block2  ×3" in titles(new_format("tensorflow/resnetish_saved_model"))


def test_a_repeat_starts_where_the_authors_block_does():
    graph = Builder()
    value = chain(graph, graph.input("x", X), "scale", "shift", scope="norm.0", type=X)
    for layer in range(1, 5):
        value = chain(graph, value, "mix", "bend", "mix", scope=f"ffn.{layer}", type=X)
        value = chain(graph, value, "scale", "shift", scope=f"norm.{layer}", type=X)
    graph.output(value)
    assert titles(graph, depth=0) == ["norm.0", "block 1 … block 4  ×4"]


def test_work_for_all_layers_stands_before_them():
    graph = Builder()
    value, mask = graph.input("x", X), graph.input("mask", X)
    for layer in range(4):
        scope = f"layers.{layer}"
        value = chain(graph, value, "norm", "mix", scope=scope, type=X)
        mask = mask if layer else chain(graph, mask, "invert", scope=scope, type=X)
        value = chain(
            graph, graph.op("hide", [value, mask], scope=scope, type=X), "bend", scope=scope, type=X
        )
    graph.output(value)
    assert titles(graph, depth=0) == ["layers.0 … layers.3  ×4"]


def test_the_part_with_the_parameters_opens_and_each_is_named():
    graph = Builder()
    value = graph.input("x", X)
    for at in range(600):
        weight = graph.weight(f"w{at}", TensorType("float32", (512, 512) if at > 550 else (8, 8)))
        value = graph.op("matmul", [value, weight], type=X, attributes={"at": f"a{at}"})
    graph.output(value)
    svg = Svg(graph, fit="none")
    assert any("512×512" in text for text in svg.texts)
    assert any(re.fullmatch(r"matmul · part \d+", text) for text in svg.texts)


def test_a_training_session_is_drawn_without_its_housekeeping():
    path = new_format("tensorflow/v1_training_loop.pbtxt")
    text = opscope.draw(path).text("txt")
    assert "for set-up, checkpoints and summaries left out" in text
    assert "MatMul" in text
    assert "init" not in text
    assert "left out" not in opscope.draw(path, depth="all").text("txt")


def test_an_optimised_model_has_roles_and_the_other_sides_scopes():
    optimised = DATA / "numbers/bert_honest.onnx"
    assert "gamma 16" in Svg(optimised).texts
    assert any(box.get("data-idiom") == "Attention" for box in Svg(optimised).groups)
    model = opscope.diff(DATA / "numbers/bert.onnx", optimised)._comparison.new
    softmax = next(op for op in model.nodes.values() if op.op == "Softmax")
    assert model.scope_path(softmax.scope) == "net/encoder/layer.0/attention/self"


def test_only_long_names_get_letters_and_none_that_is_taken():
    graph = Builder()
    shape = ("batch_size", "b", "tokens", "sequence_length", "state_length")
    graph.output(graph.op("relu", [graph.input("x", TensorType("float32", shape))]))
    texts = Svg(graph).texts
    assert "float32 bs×b×tokens×s×sl" in texts
    assert "bs = batch_size, s = sequence_length, sl = state_length" in texts
    assert not any("sl" in text for text in Svg(graph, depth="all").texts)
