"""Inferred shapes, held to those of a run, and sizes that the user pins."""

from contextlib import nullcontext
from functools import partial

import numpy
import onnx
import pytest
from onnx import parser
from onnx.reference import ReferenceEvaluator

import opscope
from benchmarks import generate
from opscope import Builder, TensorType
from opscope.readers.formats.onnx.shapes import piecewise
from opscope.support import child
from tests.helpers.support import Svg, corpus, value

HEADS = """<ir_version: 8, opset_import: ["": 17]>
    g (float[batch, seq, 8] x) => (float[?, ?, ?] y) {
        one = Constant<value_ints = [1]>()
        end = Constant<value_ints = [9223372036854775807]>()
        rest = Slice(x, one, end, one)
        both = Concat<axis = 1>(x, rest)
        sizes = Shape<end = 2>(both)
        last = Constant<value_ints = [2, -1]>()
        shape = Concat<axis = 0>(sizes, last)
        heads = Reshape(both, shape)
        y = ReduceMean<axes = [2], keepdims = 0>(heads)
    }"""


def shapes(model):
    return {v.name: v.type.shape for v in model.values.values() if isinstance(v.type, TensorType)}


def run(proto, inputs):
    results = ReferenceEvaluator(proto).run(None, inputs, intermediate=True)
    return {name: result.shape for name, result in results.items() if name}


def test_sizes_are_expressions_that_agree_with_a_run():
    proto, dims = parser.parse_model(HEADS), {"batch": 3, "seq": 5}
    symbolic = opscope.load(proto)
    assert shapes(symbolic)["rest"] == ("batch", "seq - 1", 8)
    real = run(proto, {"x": numpy.ones((3, 5, 8), "float32")})
    assert shapes(opscope.load(symbolic, dims=dims)) == real
    assert shapes(opscope.load(proto, dims=dims)) == real


@pytest.mark.parametrize(("stated", "is_inferred"), [("[2]", False), ("[n]", True), ("[?]", True)])
def test_a_file_that_states_every_size_is_not_inferred(monkeypatch, stated, is_inferred):
    calls, start = [], child.started
    monkeypatch.setattr(child, "started", lambda work, caps: calls.append(1) or start(work, caps))
    model = parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[2] x) => (float[2] z) <float{stated} y> {{ y = Relu(x)  z = Neg(y) }}""")
    assert (shapes(opscope.load(model))["y"], bool(calls)) == ((2,), is_inferred)


def test_a_size_may_have_any_name():
    proto = parser.parse_model(HEADS)
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "9**9**9 rows"
    assert shapes(opscope.load(proto))["rest"] == ("9**9**9 rows", "seq - 1", 8)
    assert shapes(opscope.load(proto, dims={"9**9**9 rows": 2}))["rest"][0] == 2


def test_every_matmul_of_minilm_has_a_whole_shape():
    model = opscope.load(corpus("onnx/hf_minilm_l6.onnx"))
    products = [model.values[n.results[0]].type for n in model.nodes.values() if n.op == "MatMul"]
    assert len(products) == 48
    assert all(type.shape and None not in type.shape for type in products)


@pytest.mark.parametrize("opset", [12, 17, 22])
def test_a_ceiling_pool_has_no_window_that_starts_in_the_padding(opset):
    model = parser.parse_model(f"""<ir_version: 10, opset_import: ["": {opset}]>
        g (float[1,1,6,6] x) => (float[?,?,?,?] y) {{
            p = MaxPool<kernel_shape = [2,2], strides = [2,2], pads = [0,0,1,1], ceil_mode = 1>(x)
            y = Relu(p)
        }}""")
    read = opscope.load(model)
    assert shapes(read)["y"] == (1, 1, 3, 3)
    assert [node.op for node in read.nodes.values()] == ["MaxPool", "Relu"]


def test_a_slice_reads_as_in_python():
    assert Svg(parser.parse_model(HEADS)).card("Slice") == ["Slice", "[:, 1:]"]


def test_pinning_works_out_expressions_in_any_format():
    graph = Builder()
    graph.input("x", TensorType("float32", ("2*s0 + 1", "(s0//2)", "Max(s0, s1)", "s1", None)))
    pinned = opscope.load(graph, dims={"s0": 7})
    assert value(pinned, "x").type.shape == (15, 3, "max(7, s1)", "s1", None)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("bacth=1", "no size is named 'bacth'; the model has batch, seq"),
        ("batch=-1", "whole number"),
    ],
)
def test_a_bad_size_is_refused(cli, given, cause):
    onnx.save(parser.parse_model(HEADS), "m.onnx")
    result = cli("show", "m.onnx", "--dim", given)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert "2×4×8" in cli("info", "m.onnx", "--dim", "batch=2", "--dim", "seq=4").out


@pytest.mark.parametrize("size", [7, 60])
@pytest.mark.parametrize("dims", [None, {"batch": 2, "sequence": 5}])
def test_inference_in_pieces_finds_what_it_finds_whole(monkeypatch, size, dims):
    content = generate.llama(400).SerializeToString()
    whole = opscope.load(content, dims=dims)
    monkeypatch.setattr(piecewise, "FEWEST_OPS", 0)
    monkeypatch.setattr(piecewise, "infer", partial(piecewise.infer, size=size))
    monkeypatch.setattr(child, "started", lambda work, _: nullcontext(work))
    assert opscope.load(content, dims=dims) == whole
    assert sum(bool(shape) for shape in shapes(whole).values()) > 200
