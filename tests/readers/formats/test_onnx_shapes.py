"""Inferred shapes, held to those of a run, and sizes that the user pins."""

import numpy
import onnx
import pytest
from onnx import parser
from onnx.reference import ReferenceEvaluator

import opscope
from opscope import Builder, TensorType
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


@pytest.mark.parametrize(("op", "is_asked"), [("Relu(x)", False), ("Det(x)", True)])
def test_onnx_is_asked_only_where_an_op_has_no_rule(monkeypatch, op, is_asked):
    calls, start = [], child.started
    monkeypatch.setattr(child, "started", lambda work, caps: calls.append(1) or start(work, caps))
    model = parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[n, 2, 2] x) => (float[] z) {{ y = {op}  z = Neg(y) }}""")
    assert (shapes(opscope.load(model))["z"][0], bool(calls)) == ("n", is_asked)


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
