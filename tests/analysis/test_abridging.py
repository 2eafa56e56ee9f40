"""A picture that is made from the ends of a run is the one that all of its blocks give."""

from random import Random

import pytest

import opscope
from benchmarks import generate
from opscope import Builder, OpTraits, TensorType
from tests.helpers.runs import MODELS, X, omitted_blocks, stack, unabridged
from tests.helpers.support import corpus

VIEWS = [{}, {"depth": 0}, {"depth": 1}, {"fit": "slide"}]


def drawn_both_ways(source, **view):
    """Return the number of blocks in each gap, having compared the picture with the whole one."""
    model = opscope.load(source)
    with omitted_blocks() as gaps:
        short = opscope.draw(model, **view).text("svg")
    with unabridged():
        assert short == opscope.draw(model, **view).text("svg")
    return gaps


@pytest.mark.parametrize("view", VIEWS, ids=str)
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_the_picture_is_the_same(make, view):
    assert min(drawn_both_ways(make(), **view)) > 30


@pytest.mark.parametrize("view", VIEWS, ids=str)
def test_each_block_may_have_an_input_and_an_output(view):
    assert drawn_both_ways(stack(cached=True), **view)


@pytest.mark.parametrize("name", ["smollm2_fp32", "smollm2_dynamo", "smollm2_int4"])
def test_real_decoders_with_a_cache(name):
    assert drawn_both_ways(corpus("manifest.json").parents[1] / f"real/{name}.onnx.gz")


@pytest.mark.parametrize("view", VIEWS, ids=str)
@pytest.mark.parametrize("name", ["llama32_unoptimized.onnx.gz", "hf_kokoro_82m.onnx"])
def test_real_models(name, view):
    assert drawn_both_ways(corpus(f"onnx/{name}"), **view)


@pytest.mark.parametrize("second", [5, 6, 7, 8, 44, 45, 46])
def test_two_stacks_repeat_only_if_they_are_equally_long(second):
    drawn_both_ways(stack(45 + second, split=45))


EDITS = {
    "type": lambda given: given.update(op="sub"),
    "attribute": lambda given: given.update(attributes={"alpha": 0.2}),
    "operand": lambda given: given.update(operands=["x", *given["operands"][1:]]),
    "order": lambda given: given.update(operands=[*given["operands"][::-1], "mask"]),
    "shape": lambda given: given.update(type=TensorType("float16", (2, 8))),
    "scope": lambda given: given.update(scope="elsewhere"),
    "device": lambda given: given.update(device="cuda"),
    "constant": lambda given: given.update(operands=[given["operands"][0], "c0.4"]),
    "far operand": lambda given: given.update(operands=["v_10_4", *given["operands"][1:]]),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_in_any_block_shows_as_it_does_in_the_whole_picture(kind, seed):
    chance = Random(f"{kind} {seed}")
    target = chance.randrange(12, 100), chance.choice([1, 2, 3, 4, 6, 7, 25])
    edited = stack(100, edit=lambda *it: it[:2] == target and EDITS[kind](it[2]))
    assert sum(drawn_both_ways(edited)) < 90
    assert "×100" not in opscope.draw(edited).text("txt")


def test_zero_is_not_minus_zero():
    def edit(layer, at, given):
        if at == 3:
            given["attributes"] = {"alpha": -0.0 if layer == 25 else 0.0}

    assert "×50" not in opscope.draw(stack(edit=edit)).text("txt")


def test_an_edit_in_one_block_of_a_large_file_shows_in_the_picture_the_diff_and_the_cost():
    old, new = (generate.llama(8000) for _ in range(2))
    weight = next(it for it in new.graph.initializer if "layers.31/mlp/down_proj" in it.name)
    weight.dims[0] = 1
    (pow,) = (
        it for it in new.graph.node if it.name.startswith("/model/layers.20/input_layernorm/Pow")
    )
    pow.op_type = "Mul"
    text = opscope.draw(new).text("txt")
    assert "layers.0 … layers.19  ×20" in text
    assert "layers.20" in opscope.diff(old, new).text()
    costs = (opscope.cost(it, dims={"batch": 1, "sequence": 1}) for it in (old, new))
    assert next(costs).parameters - next(costs).parameters == 4095 * 11008


def test_outputs_that_are_overwritten_in_every_block():
    graph = Builder()
    x = graph.input("x", X)
    for layer in range(200):
        for op in ["relu", "neg", "sin", "cos", "abs", "floor"]:
            x = graph.op(op, [x], type=X, scope=f"l.{layer}")
        graph.output(graph.op("ceil", [x], f"a{layer}", type=X, scope=f"l.{layer}"))
        x = graph.op("add_", [f"a{layer}", x], type=X, scope=f"l.{layer}")
    assert drawn_both_ways(graph.build(traits={"add_": OpTraits(writes=(0,), aliases=(0,))}))


@pytest.mark.parametrize("layers", range(138, 144))
def test_blocks_that_repeat_only_in_twos_or_threes(layers):
    graph = Builder()
    x, earlier = graph.input("x", X), graph.input("past", X)
    for layer in range(layers):
        own = graph.input(f"past{layer}", X)
        for op, other in [("add", own), ("mul", earlier), *[("sub", x), ("div", x)] * 4]:
            x = graph.op(op, [x, other], type=X, scope=f"l.{layer}")
        earlier = own
    graph.output(x)
    drawn_both_ways(graph)
