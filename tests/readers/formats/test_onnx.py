import gzip
import io
import math
import subprocess
import sys
from collections import ChainMap, Counter
from random import Random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import opscope
from opscope.ir import Quantization, SequenceType, TensorType
from opscope.readers import read
from opscope.readers.common.protobuf import delimited
from opscope.readers.formats.onnx import fields
from opscope.readers.input.options import STRUCTURE_ONLY
from tests.helpers.support import BERT, DATA, Svg, corpus, corpus_files, manifest, op, value


def from_text(text, opset=18):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "my" : 1]>'
    return onnx.parser.parse_model(header + text)


def load(proto):
    return opscope.load(proto.SerializeToString())


@pytest.mark.parametrize("name", corpus_files("onnx"))
def test_each_operand_has_the_producer_that_onnx_gives_it(name):
    content = corpus(name).read_bytes()
    proto = onnx.load_from_string(gzip.decompress(content) if name.endswith(".gz") else content)
    model = opscope.load(content)
    checked = []

    def compare(graph, protos, inputs, outputs, outer):
        known = outer.new_child(dict.fromkeys(inputs))

        def same(ids, names):
            found = [model.values.get(id) for id in ids]
            assert [v and (v.name, v.producer) for v in found] == [
                (name, known[name]) if name else None for name in names
            ]

        for id, expected in zip(graph.nodes, protos, strict=True):
            node = model.nodes[id]
            assert (node.op, node.name) == (expected.op_type, expected.name)
            same(node.operands, expected.input)
            for attribute in expected.attribute:
                if attribute.HasField("g"):
                    body = model.graphs[node.bodies[attribute.name.removesuffix("_branch")]]
                    compare_graph(body, attribute.g, known)
            known.update(dict.fromkeys(expected.output, id))
            checked.append(id)
        same(graph.outputs, outputs)

    def compare_graph(graph, proto, outer):
        inputs = [value.name for value in (*proto.input, *proto.initializer)]
        compare(graph, proto.node, inputs, [value.name for value in proto.output], outer)

    compare_graph(model.main, proto.graph, ChainMap())
    functions = [graph for graph in model.graphs.values() if graph.kind == "function"]
    for graph, function in zip(functions, proto.functions, strict=True):
        compare(graph, function.node, function.input, function.output, ChainMap())
    assert sorted(checked) == list(model.nodes)
    assert Counter(node.op for node in model.nodes.values()) == manifest()[name]["op_types"]


def test_dynamo_scopes_have_short_names_and_classes():
    model = opscope.load(BERT)
    softmax = op(model, "Softmax")
    assert model.scope_path(softmax.scope) == "encoder/layer.0/attention/self"
    assert model.scopes[softmax.scope].class_name == "BertSelfAttention"


@pytest.mark.parametrize(
    ("names", "scopes"),
    [
        (["/blocks/blocks.0/conv1/Conv", "/Flatten"], ["blocks/blocks.0/conv1", ""]),
        (["/ln_1/Add", "/ln_2/Add"], ["ln_1", "ln_2"]),
        (["/attn/query/MatMul", "/attn_1/Softmax"], ["attn/query", "attn"]),
        (["/norm/Mul/LayerNormFusion/"], ["norm"]),
    ],
)
def test_legacy_scopes_come_from_names(names, scopes):
    nodes = [helper.make_node("Relu", ["x"], [f"y{i}"], name) for i, name in enumerate(names)]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])
    model = load(helper.make_model(helper.make_graph(nodes, "g", [x], [])))
    assert [model.scope_path(node.scope) for node in model.nodes.values()] == scopes


def test_source_lines_and_symbolic_shapes():
    model = opscope.load(corpus("onnx/gpt2_dynamic_dims.onnx"))
    assert any(node.source.endswith("modeling_gpt2.py:583") for node in model.nodes.values())
    assert all(isinstance(dim, str) for dim in model.values[model.main.inputs[0]].type.shape)


def test_shapes_are_inferred_and_invented_names_are_unknown():
    model = load(
        from_text(
            "g (float[N,3] x) => (float[?,?] z) { y = NonZero(x) t = Relu(x) z = Cast<to=1>(y) }"
        )
    )
    assert value(model, "t").type == TensorType("float32", ("N", 3))
    assert value(model, "y").type == TensorType("int64", (2, None))
    assert op(model, "Cast").attributes == {"to": "float32"}


def test_roles_follow_the_schema():
    model = load(
        from_text("g (float[2] x) => (float[6] y) { y = Concat<axis=0>(x, x, x) z = my.Op(x) }")
    )
    assert op(model, "Concat").roles == ("inputs[0]", "inputs[1]", "inputs[2]")
    assert (op(model, "Op").domain, op(model, "Op").roles) == ("my", ())


def test_every_form_of_constant_keeps_its_value():
    model = load(
        from_text("""g () => (float a) {
            a = Constant<value_float = 0.1>()  b = Constant<value_ints = [1, -2]>()
            c = Constant<value_string = "hi">()  d = Constant<value = bool[2] {1, 0}>() }""")
    )
    found = {v.name: (str(v.type), v.data) for v in model.values.values()}
    assert found == {
        "a": ("float32 scalar", (0.1,)),
        "b": ("int64 2", (1, -2)),
        "c": ("string scalar", ("hi",)),
        "d": ("bool 2", (True, False)),
    }


@pytest.mark.parametrize("dtype", ["FLOAT16", "BFLOAT16", "FLOAT8E5M2", "DOUBLE", "INT4", "UINT64"])
def test_small_tensors_of_any_dtype(dtype):
    tensor = helper.make_tensor("c", getattr(TensorProto, dtype), [2], [1, 2])
    model = load(helper.make_model(helper.make_graph([], "g", [], [], [tensor])))
    assert value(model, "c").data == (1, 2)


def test_constants_are_followed_only_where_that_is_exact():
    model = load(
        from_text("""g () => (int64[2] s) <int64 a = {3}, int64[1] one = {1}, float h = {0.5}> {
            b = Reshape(a, one)  s = Concat<axis=0>(b, one)
            f = Cast<to=1>(a)  i = Cast<to=7>(h) }""")
    )
    assert [value(model, name).data for name in "sfi"] == [(3, 1), (3.0,), None]


def test_quantization_is_on_the_stored_type():
    model = load(
        from_text("""g (float[4] x) => (float[4] y) <float s = {0.5}, uint8 z = {128}> {
            q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }""")
    )
    assert value(model, "q").type == TensorType(
        "uint8", (4,), quantization=Quantization((0.5,), (128,))
    )


def test_sequences():
    model = load(from_text("g (seq(float[2]) xs) => (int64 n) { n = SequenceLength(xs) }"))
    assert value(model, "xs").type == SequenceType(TensorType("float32", (2,)))


def test_functions_are_read_once_and_calls_refer_to_them():
    model = opscope.load(DATA / "onnx/local_functions.onnx")
    calls = [node for node in model.nodes.values() if node.op == "Block"]
    assert {model.graphs[call.bodies["function"]].name for call in calls} == {"Block"}
    assert op(model, "Conv").attributes["strides"] == "@inferred::Conv_strides"


def test_an_undefined_value_is_drawn_as_such():
    broken = from_text("g (float[2] x) => (float[2] y) { y = Add(x, ghost) }")
    with pytest.warns(opscope.OpscopeWarning, match="never defined: 'ghost'"):
        svg = Svg(broken.SerializeToString())
    assert ("ghost", "Add") in svg.edges
    assert "undefined" in svg.texts


def test_unsorted_nodes_and_cycles_keep_their_edges():
    graph = from_text("g (float[2] x) => (float[2] c) { c = Neg(b)  b = Add(x, a)  a = Relu(b) }")
    edges = Svg(graph.SerializeToString()).edges
    assert edges == [("Add", "Neg"), ("Add", "Relu"), ("Neg", "c"), ("Relu", "Add"), ("x", "Add")]


class CountingFile(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        content = super().read(size)
        self.bytes_read += len(content)
        return content


def test_weights_are_skipped_wherever_they_are():
    def big(name):
        return numpy_helper.from_array(np.ones((512, 512), np.float32), name)

    def out(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

    listed = helper.make_tensor("listed", TensorProto.FLOAT, [512, 512], [1.0] * 512**2)
    branch = helper.make_graph(
        [helper.make_node("Constant", [], ["c"], value=big(""))],
        "b",
        [],
        [out("c")],
        [big("inner")],
    )
    node = helper.make_node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch)
    flag = helper.make_tensor_value_info("flag", TensorProto.BOOL, [])
    graph = helper.make_graph([node], "g", [flag], [out("y")], [big("raw"), listed])
    file = CountingFile(helper.make_model(graph).SerializeToString())
    model = read(file, STRUCTURE_ONLY)
    assert file.bytes_read < 20_000  # of 6 MB
    hashed = {v.name for v in opscope.load(file).values.values() if v.digest}
    assert hashed == {"c"}
    assert 2 << 20 < file.bytes_read < (2 << 20) + 40_000  # the Constant of each branch
    for name in ("raw", "listed", "inner", "c", "y"):
        assert value(model, name).type.shape == (512, 512)


def test_names_that_are_not_utf8():
    content = from_text("g (float[2] xQ) => (float[2] y) { [nQ] y = Relu(xQ) }").SerializeToString()
    model = opscope.load(content.replace(b"Q", b"\xff"))
    assert op(model, "Relu").name == "n\\xff"


def test_non_finite_attributes():
    node = helper.make_node("Op", [], ["y"], domain="my", low=-math.inf)
    proto = helper.make_model(helper.make_graph([node], "g", [], []))
    proto.opset_import.append(helper.make_opsetid("my", 1))
    assert op(load(proto), "Op").attributes == {"low": -math.inf}


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", ["control_flow_nested", "legacy_scripted_loop_if", "qdq_cnn"])
def test_a_damaged_file_gives_a_picture_or_a_clear_error(name):
    content, random, outcomes = (DATA / f"onnx/{name}.onnx").read_bytes(), Random(0), Counter()
    for _ in range(150):
        damaged = bytearray(content)
        for _ in range(random.randint(1, 3)):
            damaged[random.randrange(len(damaged))] = random.randrange(256)
        try:
            outcomes[opscope.draw(damaged).text("svg")[:4]] += 1
        except opscope.OpscopeError:
            outcomes["refused"] += 1
    assert outcomes.keys() == {"<svg", "refused"}


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "float16", "int64", "int32", "int8", "uint8", "uint16", "bool"]
)
def test_small_tensors_are_read_as_onnx_reads_them(dtype, raw):
    array = (
        np.array([[0, 1.5], [-3, 100]]).astype(np.int8 if "int" in dtype else dtype).astype(dtype)
    )
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = helper.make_tensor("t", code, (2, 2), array.tobytes() if raw else array.ravel(), raw)
    assert repr(fields.tensor(tensor).data) == repr(tuple(array.ravel().tolist()))


def test_the_command_reads_onnx_without_numpy_and_onnx_still_imports_afterwards():
    program = """
import sys, opscope, opscope.support.process
opscope.support.process.claim()
opscope.load(sys.argv[1])
assert "numpy" not in sys.modules
import onnx
onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1]))
assert onnx.defs.get_schema("Softmax").attributes["axis"].default_value.i == -1
"""
    subprocess.run(
        [sys.executable, "-W", "error", "-c", program, DATA / "onnx/qdq_cnn.onnx"], check=True
    )


@pytest.mark.parametrize("ending", [b"\x0a\x05ab", b"\x2a\x7f", b"\xff"])
def test_an_op_that_is_cut_short_does_not_run_into_the_next(ending):
    nodes = [helper.make_node("Relu", [a], [b]).SerializeToString() for a, b in ("xy", "yz")]
    graph = delimited(1, nodes[0] + ending) + delimited(1, nodes[1])
    with pytest.raises(opscope.OpscopeError, match=r"damaged ONNX \(a field is corrupt\)"):
        opscope.load(b"\x08\x08" + delimited(7, graph))


def test_any_text_may_be_a_name():
    nodes = [
        helper.make_node("Add", ["\0", "\0"], ["y"], "\0"),
        helper.make_node("Neg", ["y"], ["z"]),
    ]
    graph = helper.make_graph(nodes, "g", [helper.make_tensor_value_info("\0", 1, [2])], [])
    add, neg = opscope.load(helper.make_model(graph)).nodes.values()
    assert (add.name, add.operands, neg.name, neg.operands) == ("\0", (0, 0), "", add.results)
