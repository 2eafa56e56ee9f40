"""Stored shapes against inferred ones, and sizes that have no names."""

import pytest
from onnx import parser

import opscope
from opscope import OpscopeWarning
from tests.helpers.support import DATA, value


def loaded(graph, names=(), **options):
    """Read a graph whose output has these names for its sizes, which the parser would refuse."""
    header = '<ir_version: 10, opset_import: ["": 18, "com.microsoft": 1]>'
    model = parser.parse_model(header + graph)
    for dim, name in zip(model.graph.output[0].type.tensor_type.shape.dim, names, strict=False):
        dim.dim_param = name
    return opscope.load(model, **options)


def shape_of_y(*args, **options):
    return value(loaded(*args, **options), "y").type.shape


FRAMES = """g (float[n, 1, t] x) => (float[n, 1, ?] y) {
    y = MaxPool<kernel_shape = [400], strides = [160]>(x) }"""


def test_a_name_that_an_exporter_made_up_gives_way_to_a_formula():
    assert shape_of_y(FRAMES, ["y_dim_0", "y_dim_1", "y_dim_0"])[::2] == ("n", "(t + 80)//160 - 2")
    assert shape_of_y(FRAMES, ["n", "one", "frames"])[2] == "frames"


def test_formulas_that_agree_on_every_valid_input_are_no_contradiction():
    stored = "Max(0, (t - 400)//160 + 1)"
    assert shape_of_y(FRAMES, ["n", "one", stored])[2] == stored
    with pytest.warns(OpscopeWarning, match="contradict the inputs"):
        assert shape_of_y(FRAMES, ["n", "one", "t"])[2] == "(t + 80)//160 - 2"


def test_a_size_without_a_name_goes_by_its_input_and_axis():
    graph = "g (float[?, ?, 3] x) => (float[?, ?, ?] y) { y = Concat<axis = 1>(x, x) }"
    assert shape_of_y(graph, dims={"batch": 2, "x.1": 5}) == (2, 10, 3)
    assert "give --dim batch=N --dim x.1=N" in opscope.cost(loaded(graph)).text()


@pytest.mark.parametrize(("size", "padded"), [(67, 72), (64, 64)])
def test_padding_to_a_multiple_is_followed(size, padded):
    graph = """g (float[n] x) => (float[?] y) <int64[1] zero = {0}, int64[1] eight = {8}> {
        s = Shape(x)  minus = Neg(s)  rest = Mod(minus, eight)
        pads = Concat<axis = 0>(zero, rest)  y = Pad(x, pads) }"""
    assert shape_of_y(graph, dims={"n": size}) == (padded,)


def test_a_fused_product_with_its_batch_inside():
    graph = """g (float[5, 2, 3, 8] a, float[7, 2, 1, 8] b) => (float[?, ?, ?, ?] y) {
        y = com.microsoft.FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(a, b) }"""
    assert shape_of_y(graph) == (2, 3, 5, 7)
    assert opscope.cost(loaded(graph)).macs == 2 * 3 * 5 * 7 * 8


@pytest.mark.parametrize(("rows", "macs"), [(24, 0), (4, 4 * 8 * 8)])
def test_only_the_branch_that_shapes_choose_is_counted(rows, macs):
    graph = """g (float[n, 8] x, float[8, 8] w) => (float[?, ?] y) <int64[1] ten = {10}> {
        s = Shape<end = 1>(x)  long = Greater(s, ten)
        y = If(long) <then_branch = a () => (float[?, ?] p) { p = Relu(x) },
            else_branch = b () => (float[?, ?] q) { q = MatMul(x, w) }> }"""
    cost = opscope.cost(loaded(graph), dims={"n": rows})
    assert (cost.macs, cost.uncounted) == (macs, {})


def test_a_wrapped_layer_of_keras_2_whose_input_is_a_list_of_one():
    cost = opscope.cost(DATA / "keras/time_distributed_2.h5", dims={"batch": 2})
    assert (cost.macs, cost.uncounted) == (2 * 5 * 4 * 3, {})
