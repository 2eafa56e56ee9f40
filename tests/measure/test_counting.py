import json
from itertools import product

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

import opscope
from opscope import OpscopeError
from opscope.measure.counting.products import _meetings
from tests.helpers.support import DATA, corpus

NUMBERS = DATA / "numbers"
ANSWERS = json.loads((NUMBERS / "answers.json").read_text())


def written(text, opset=23):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "own": 1]>'
    return onnx.parser.parse_model(header + text)


def one_op(op, shapes, result, **attributes):
    """Return a model of one op, with no more about it than its shapes."""
    domain, _, op = op.rpartition(".")
    names = ["" if shape is None else f"x{at}" for at, shape in enumerate(shapes)]
    typed = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in zip([*names, "y"], [*shapes, result], strict=True)
        if name
    ]
    node = helper.make_node(op, names, ["y"], domain=domain, **attributes)
    opsets = [helper.make_opsetid(*it) for it in {"": 23, domain or "own": 1}.items()]
    graph = helper.make_graph([node], "g", typed[:-1], typed[-1:])
    return helper.make_model(graph, opset_imports=opsets)


@pytest.mark.parametrize("answer", ANSWERS["costs"], ids=lambda answer: answer["file"])
def test_the_counts_of_the_flop_counter(answer):
    result = opscope.cost(NUMBERS / answer["file"])
    assert (result.macs, result.uncounted) == (answer["macs"], {})
    assert sum(op["macs"] for op in result.ops) == result.macs
    assert sum(op["flops"] for op in result.ops) == result.flops > 2 * result.macs


@pytest.mark.parametrize(
    "files",
    [
        ("numbers/bert.onnx", "numbers/bert_honest.onnx", "numbers/bert_nameless.onnx"),
        ("numbers/cnn.onnx", "numbers/cnn_honest.onnx"),
        ("onnx/legacy_cnn.onnx", "onnx/qdq_cnn.onnx", "onnx/qoperator_cnn.onnx"),
        ("onnx/legacy_cnn.onnx", "onnx/local_functions.onnx"),
        ("corpus/hlo/mlp_grad.lowered.hlo.txt", "corpus/mlir/mlp_grad.mlir"),
    ],
)
def test_forms_of_one_model_multiply_as_much(files):
    results = [opscope.cost(DATA / file) for file in files]
    assert len({result.macs for result in results}) == 1
    assert all(result.macs and not result.uncounted for result in results)


@pytest.mark.parametrize("name", ["00_exported", "03_extended", "04_transformers_fusion"])
def test_shapes_behind_arithmetic_and_fused_ops_are_found(name):
    result = opscope.cost(corpus(f"passes/ort-bert/{name}.onnx"), dims={"batch": 1, "seq": 16})
    layer = 16 * (4 * 32 * 32 + 2 * 32 * 64) + 2 * 16 * 16 * 32
    assert (result.macs, result.uncounted) == (2 * layer + 32 * 32, {})


@pytest.mark.parametrize(
    ("name", "macs"),
    [
        ("paddle/resnet18.json", 1_814_073_344),
        ("paddle/resnet18.pdmodel", 1_814_073_344),
    ],
)
def test_a_batch_without_a_name_takes_a_number(name, macs):
    assert "give --dim batch=N" in opscope.cost(corpus(name)).text()
    assert opscope.cost(corpus(name), dims={"batch": 3}).macs == 3 * macs


def test_tflite():
    assert opscope.cost(corpus("tflite/person_detect.tflite")).macs == 7_157_888
    lstm = opscope.cost(corpus("tflite/trained_lstm_int8.tflite"))
    assert lstm.macs == 28 * 4 * 20 * (28 + 20) + 560 * 10


_MS = "com.microsoft."
_CACHE = (2, 2, 7, 4)


@pytest.mark.parametrize(
    ("op", "shapes", "result", "attributes", "macs"),
    [
        ("MatMul", [(5,), (2, 5, 3)], (2, 3), {}, 30),
        ("MatMul", [(2, 1, 4, 5), (3, 5, 6)], (2, 3, 4, 6), {}, 720),
        ("Gemm", [(5, 4), (6, 5)], (4, 6), {"transA": 1, "transB": 1}, 120),
        ("Einsum", [(2, 3), (3, 4), (4, 5)], (2, 5), {"equation": "ab,bc,cd->ad"}, 24 + 40),
        ("Einsum", [(7, 2, 3), (7, 3, 4)], (7, 2, 4), {"equation": "...ab,...bc"}, 168),
        ("Einsum", [(2, 3)], (3, 2), {"equation": "ab->ba"}, 0),
        (
            "Attention",
            [(2, 4, 5, 4), *[(2, 2, 3, 4)] * 2, None, _CACHE, _CACHE],
            (2, 4, 5, 4),
            {},
            3200,
        ),
        (_MS + "FusedMatMul", [(2, 5, 3), (2, 5, 4)], (2, 3, 4), {"transA": 1}, 120),
        (_MS + "MatMulNBits", [(2, 3, 64), (8, 2, 16), (16,)], (2, 3, 8), {}, 3072),
        (_MS + "Attention", [(2, 5, 8), (8, 24)], (2, 5, 8), {"num_heads": 2}, 1920 + 800),
        (_MS + "MultiHeadAttention", [(2, 5, 8), (2, 3, 8), (2, 3, 6)], (2, 5, 6), {}, 420),
        (_MS + "GroupQueryAttention", [(2, 1, 32), None, None, _CACHE], (2, 1, 16), {}, 512),
        (_MS + "FusedConv", [(1, 4, 5, 5), (6, 2, 3, 3)], (1, 6, 3, 3), {"group": 2}, 972),
    ],
)
def test_a_product(op, shapes, result, attributes, macs):
    counted = opscope.cost(one_op(op, shapes, result, **attributes))
    assert (counted.macs, counted.uncounted) == (macs, {})


@given(st.tuples(*[st.integers(1, 6)] * 4, st.integers(-3, 5), *[st.integers(1, 4)] * 2))
def test_the_places_of_a_kernel_are_those_that_meet_an_input(numbers):
    size, taps, outputs, stride, padding, holes, dilation = numbers
    inputs = range(0, size * holes, holes)
    pairs = product(range(outputs), range(taps))
    met = sum(place * stride + tap * dilation - padding in inputs for place, tap in pairs)
    assert _meetings(size, outputs, taps, stride, dilation, holes, padding) == met


def test_an_unknown_op_is_listed_and_is_not_zero():
    result = opscope.cost(one_op("own.MatMul", [(2, 3), (3, 4)], (2, 4)))
    assert result.uncounted == {"MatMul": 1}
    assert [(op["macs"], op["flops"], op["bytes"]) for op in result.ops] == [(None, None, 104)]
    assert "1 op not counted, for lack of a formula: MatMul ×1" in result.text()


def test_open_sizes_are_asked_for():
    model = one_op("MatMul", [("batch", "rows", 3), (3, 4)], ("batch", "rows", 4))
    assert opscope.cost(model).uncounted == {"MatMul": 1}
    assert "give --dim batch=N --dim rows=N" in opscope.cost(model).text()
    assert "give --dim rows=N\n" in opscope.cost(model, dims={"batch": 2}).text()
    assert opscope.cost(model, dims={"batch": 2, "rows": 5}).macs == 120


def looping(count, goes_on):
    return written(f"""g (float[2,2] x, int64 n, bool flag) => (float[2,2] y)
        <int64 five = {{5}}, bool yes = {{1}}> {{
        y = Loop({count}, yes, x)
        <body = b (int64 i, bool c, float[2,2] v) => (bool d, float[2,2] w) {{
            d = Identity({goes_on})
            w = MatMul(v, x)
        }}> }}""")


@pytest.mark.parametrize(
    ("count", "goes_on", "macs", "uncounted"),
    [("five", "c", 40, {}), ("n", "c", 8, {"Loop": 1}), ("five", "flag", 8, {"Loop": 1})],
)
def test_a_loop_counts_by_its_trips_where_they_are_known(count, goes_on, macs, uncounted):
    result = opscope.cost(looping(count, goes_on))
    assert (result.macs, result.uncounted) == (macs, uncounted)


def test_a_scan_counts_by_its_length():
    model = written("""g (float[2,2] x, float[7,2,2] all) => (float[2,2] y) {
        y = Scan(x, all) <num_scan_inputs = 1,
            body = b (float[2,2] v, float[2,2] one) => (float[2,2] w) { w = MatMul(v, one) }> }""")
    assert opscope.cost(model).macs == 56


def test_the_costlier_branch_counts():
    model = written("""g (float[2,2] x, bool c) => (float[2,2] y) {
        y = If(c) <then_branch = a () => (float[2,2] p) { p = MatMul(x, x) },
            else_branch = b () => (float[2,2] r) { q = MatMul(x, x) r = MatMul(q, x) }> }""")
    result = opscope.cost(model)
    assert result.macs == 16
    assert "the costliest branch" in result.text()


def test_a_function_counts_at_each_call_with_the_shapes_of_that_call():
    model = written("""g (float[2,2] x, float[3,3] z) => (float[2,2] y, float[3,3] w) {
        [small] y = own.Square(x)
        [large] w = own.Square(z) }
        <domain: "own", opset_import: ["": 23]> Square (a) => (b) { b = MatMul(a, a) }""")
    result = opscope.cost(model)
    assert [(op["op"], op["macs"]) for op in result.ops] == [("Square", 0)] * 2 + [("MatMul", 35)]
    assert opscope.cost(model, query="name:large").macs == 27


def test_the_peak_keeps_what_a_view_or_a_skip_still_needs():
    model = written("""g (float[10] x) => (float[10] y)
        <int64[2] rows = {2, 5}, int64[1] flat = {10}> {
        a = Relu(x)
        view = Reshape(a, rows)
        b = Neg(x)
        [wide] c = Concat<axis = 0>(b, b)
        d = ReduceSum(c)
        e = Reshape(view, flat)
        y = Add(e, d) }""")
    report = json.loads(opscope.cost(model).text("json"))
    assert (report["peak_activation_bytes"], report["peak_op"]["name"]) == (40 + 40 + 80, "wide")


def test_a_tied_weight_counts_once_and_a_lookup_reads_only_its_rows():
    model = written("""g (int64[2] ids) => (float[2,50] y) {
        a = Gather(table, ids)
        turned = Transpose(table)
        y = MatMul(a, turned) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((50, 8), "f4"), "table"))
    result = opscope.cost(model)
    assert (result.parameters, result.weight_bytes) == (400, 1600)
    assert [op["parameters"] for op in result.ops] == [400, 0, 0]
    assert result.ops[0]["bytes"] == 64 + 16 + 64
    assert result.peak_activation_bytes == 64 + 400


def test_a_fused_kernel_moves_only_what_crosses_its_border():
    text = b"""HloModule m
    f { p = f32[100] parameter(0)
        a = f32[100] tanh(p)
        ROOT b = f32[100] multiply(a, p) }
    ENTRY e { x = f32[100] parameter(0)
        ROOT y = f32[100] fusion(x), kind=kLoop, calls=f }"""
    report = json.loads(opscope.cost(text).text("json"))
    assert (report["flops"], report["bytes"], report["peak_activation_bytes"]) == (200, 800, 800)


def test_calls_that_unfold_without_bound_are_refused(monkeypatch):
    monkeypatch.setenv("OPSCOPE_MAX_OPS", "5000")
    levels = "".join(
        f"f{n} {{ p = f32[] parameter(0)\n a = f32[] call(p), to_apply=f{n - 1}\n"
        f" ROOT b = f32[] call(a), to_apply=f{n - 1} }}\n"
        for n in range(1, 60)
    )
    first = "HloModule m\nf0 { p = f32[] parameter(0)\n ROOT a = f32[] tanh(p) }\n"
    last = "ENTRY e { x = f32[] parameter(0)\n ROOT y = f32[] call(x), to_apply=f59 }"
    with pytest.raises(OpscopeError, match="once calls are unfolded"):
        opscope.cost((first + levels + last).encode())
