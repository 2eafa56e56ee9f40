"""All that an ONNX file says about what it computes reaches the diff, however it is spelled."""

import subprocess
import sys
import time
from random import Random
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, defs, helper, numpy_helper

import opscope
from opscope.ir import TensorType
from opscope.ir.kinds import Kind
from opscope.readers.formats.onnx import core, ops
from tests.helpers.support import DATA, op, value

FAULTS = DATA / "faults"


def parsed(text, opset=18, custom=1):
    imports = f'["" : {opset}, "my" : {custom}, "com.microsoft" : 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> {text}")


def one_op(call, opset=18, custom=1):
    return parsed(f"g (float[1,2,4,4] x, float[2,2,3,3] w) => (y) {{ y = {call} }}", opset, custom)


def diff(old, new, **options):
    return opscope.diff(old.SerializeToString(), new.SerializeToString(), **options)


def traits(proto):
    model = opscope.load(proto)
    return model.traits_of(model.nodes[0])


def holding(tensor, where):
    """Return a model that has the tensor as an initializer, a Constant, or an op's attribute."""
    model = parsed("g (float[1] x) => (y) { y = my.Op(x, t) }")
    tensor.name = "t"
    if where == "initializer":
        model.graph.initializer.append(tensor)
    elif where == "constant":
        model.graph.node.insert(0, helper.make_node("Constant", [], ["t"], value=tensor))
    else:
        model.graph.node[0].input.pop()
        model.graph.node[0].attribute.append(helper.make_attribute("table", tensor))
    return model


# Traits


def test_traits_go_by_domain():
    own, custom = traits(one_op("Softmax(x)")), traits(one_op("my.Softmax(x)"))
    assert (own.kind, own.defaults, own.effects) == ("softmax", (("axis", -1),), ())
    assert (custom.kind, custom.defaults, custom.effects) == ("", (), ("unknown",))
    assert not diff(one_op("my.Softmax(x)"), one_op("my.Softmax<axis=-1>(x)")).same
    assert traits(one_op("com.microsoft.FastGelu(x)")).family == "activation"


def test_each_op_has_the_defaults_that_its_schema_declares():
    for schema in defs.get_all_schemas_with_history():
        found = ops.lookup({schema.domain: schema.since_version}, ())(schema.domain, schema.name)
        assert not found.kind or found.kind in list(Kind)
        for name, attribute in schema.attributes.items():
            if attribute.default_value.type == onnx.AttributeProto.FLOAT:
                assert np.float32(dict(found.defaults)[name]) == attribute.default_value.f
            elif attribute.default_value.type == onnx.AttributeProto.STRING:
                assert dict(found.defaults)[name] == attribute.default_value.s.decode()
            elif attribute.default_value.type == onnx.AttributeProto.INT and "dtype" not in name:
                assert dict(found.defaults)[name] == attribute.default_value.i


@pytest.mark.parametrize(
    ("call", "opsets", "same"),
    [
        ("Softmax<axis=1>(x)", (11, 13), False),
        ("Softmax<axis=1>(x)", (9, 12), True),
        ("Softmax<axis=1>(x)", (13, 21), True),
        ("Relu(x)", (7, 21), True),
        ("Cast<to=10>(x)", (13, 21), True),
        ("AveragePool<kernel_shape=[2,2]>(x)", (9, 19), True),
        ("Relu(x)", (21, 999), False),
    ],
)
def test_an_opset_matters_where_the_meaning_changed(call, opsets, same):
    assert diff(*(one_op(call, opset) for opset in opsets)).same is same


def test_any_version_of_an_unknown_domain_matters():
    assert not diff(one_op("my.Op(x)", custom=1), one_op("my.Op(x)", custom=2)).same


@pytest.mark.parametrize(
    ("plain", "spelled_out"),
    [
        ("Conv(x, w)", "Conv<kernel_shape=[3,3], strides=[1,1], pads=[0,0,0,0], group=1>(x, w)"),
        ("ConvTranspose(x, w)", "ConvTranspose<output_padding=[0,0], dilations=[1,1]>(x, w)"),
        ("QuantizeLinear(x, w)", "QuantizeLinear<output_dtype=0, axis=1>(x, w)"),
        ("Hardmax(x)", "Hardmax<axis=-1>(x)"),
    ],
)
def test_a_default_may_be_spelled_out(plain, spelled_out):
    assert diff(one_op(plain, 21), one_op(spelled_out, 21)).same


def test_a_kernel_counts_where_the_weight_does_not_tell_it():
    old, new = (parsed(f"g (x, w) => (y) {{ y = Conv<kernel_shape=[{n}]>(x, w) }}") for n in (3, 5))
    assert not diff(old, new).same


# Functions and devices


def test_a_call_shows_its_functions_defaults():
    def calling(arguments, default):
        return parsed(f"""g (float[2] x) => (y) {{ y = my.Act{arguments}(x) }}
            <domain: "my", opset_import: ["" : 18]>
            Act <alpha: float = {default}> (a) => (r) {{ r = Elu<alpha: float = @alpha>(a) }}""")

    assert op(opscope.load(calling("", 0.125)), "Act").attributes == {"alpha": 0.125}
    assert diff(calling("", 0.125), calling("<alpha=0.125>", 0.125)).same
    assert "0.125 → 0.5" in str(diff(calling("", 0.125), calling("", 0.5)))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("diff-function-default/nested_fn", "diff-function-default/nested_fn_default", "beta"),
        ("read-onnx-overload/overload_a", "read-onnx-overload/overload_b", "overload"),
        ("diff-onnx-devices/devices_a", "diff-onnx-devices/devices_b", "pipeline stage"),
    ],
)
def test_defaults_overloads_and_devices_are_compared(old, new, said):
    found = opscope.diff(FAULTS / f"{old}.onnx", FAULTS / f"{new}.onnx")
    assert not found.same
    assert said in str(found)


def test_a_functions_own_opset_counts():
    def with_opset(opset):
        return parsed(f"""g (float[2,2,2] x) => (y) {{ y = my.F(x) }}
            <domain: "my", opset_import: ["" : {opset}]>
            F (a) => (r) {{ r = Softmax<axis=1>(a) }}""")

    assert diff(with_opset(18), with_opset(13)).same
    assert not diff(with_opset(18), with_opset(11)).same


def test_a_field_that_onnx_does_not_know_is_compared():
    content = one_op("Relu(x)").SerializeToString()
    with pytest.warns(opscope.OpscopeWarning, match="does not know 'ModelProto field 99'"):
        assert not opscope.diff(content + b"\x98\x06\x01", content + b"\x98\x06\x02").same


def chain_of_functions(count):
    body = [helper.make_node("Relu", ["a"], ["r"])]
    imports = [helper.make_opsetid("", 18)]
    model = parsed("""g (float[2] v0, bool c) => (y) { y = If(c) <
        then_branch = t () => (p) { inner = my.f0(v0) p = Neg(inner) },
        else_branch = e () => (q) { q = Abs(v0) }> }""")
    for n in range(count):
        model.functions.append(helper.make_function("my", f"f{n}", ["a"], ["r"], body, imports))
        model.graph.node.append(helper.make_node(f"f{n}", [f"v{n}"], [f"v{n + 1}"], domain="my"))
    return model.SerializeToString()


def test_shape_inference_keeps_pace_with_the_number_of_functions():
    def seconds(count):
        content, start = chain_of_functions(count), time.process_time()
        model = opscope.load(content)
        elapsed = time.process_time() - start
        for name in (f"v{count}", "inner", "y"):
            assert value(model, name).type == TensorType("float32", (2,))
        return elapsed

    assert seconds(4000) < 20 * max(seconds(400), 0.05)


# Contents


@pytest.mark.parametrize("where", ["initializer", "constant", "attribute"])
@pytest.mark.parametrize("size", [3, 100, 2000])
@pytest.mark.parametrize("dtype", ["float32", "int64", "float16", "uint8", "object"])
def test_contents_count_however_they_are_stored(where, size, dtype):
    array = (np.arange(size) % 200).astype(dtype if dtype != "object" else str).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    raw, listed = numpy_helper.from_array(array), helper.make_tensor("", code, [size], array)
    changed = numpy_helper.from_array(np.roll(array, 1))
    same = diff(holding(raw, where), holding(listed, where), weights=True)
    assert (same.same, "not compared" in str(same)) == (True, False)
    assert not diff(holding(raw, where), holding(changed, where), weights=True).same


@pytest.mark.parametrize("size", [3, 2000])
def test_external_data_equals_the_same_data_inside(tmp_path, size):
    for name, first in (("same", 0), ("other", 1)):
        array = np.arange(first, first + size, dtype=np.float32)
        model = holding(numpy_helper.from_array(array), "initializer")
        onnx.save(model, tmp_path / f"{name}.inside.onnx")
        options = {"save_as_external_data": True, "location": f"{name}.data", "size_threshold": 0}
        onnx.save(model, tmp_path / f"{name}.onnx", **options)
    same = opscope.diff(tmp_path / "same.inside.onnx", tmp_path / "same.onnx", weights=True)
    assert (same.same, "not compared" in str(same)) == (True, False)
    assert not opscope.diff(
        tmp_path / "same.inside.onnx", tmp_path / "other.onnx", weights=True
    ).same


def test_loading_hashes_large_constants_but_no_weights():
    def digest(dtype):
        tensor = numpy_helper.from_array(np.arange(2000).astype(dtype))
        return value(opscope.load(holding(tensor, "initializer")), "t").digest

    assert (bool(digest("int64")), digest("float32")) == (True, "")


def test_values_of_one_name_in_two_branches_have_their_own_contents():
    def branching(first, second):
        model = parsed("""g (bool c) => (y) { y = If(c) <
            then_branch = t () => (r) { r = Relu(w) },
            else_branch = e () => (r) { r = Relu(w) }> }""")
        for attribute, fill in zip(model.graph.node[0].attribute, (first, second), strict=True):
            weight = numpy_helper.from_array(np.full(500, fill, np.float32), "w")
            attribute.g.initializer.append(weight)
        return model

    for new in (branching(3, 2), branching(1, 3)):
        assert len(diff(branching(1, 2), new, weights=True).changed) == 1


@pytest.mark.parametrize(("values", "indices"), [([1, 3], [0, 5]), ([1, 2], [0, 6])])
def test_sparse_tensors_are_compared(values, indices):
    def sparse(values, indices):
        model = parsed("g (float[9] x) => (y) { y = my.Op(x, t) }")
        parts = helper.make_tensor("t", TensorProto.FLOAT, [2], values), np.array(indices)
        tensor = helper.make_sparse_tensor(parts[0], numpy_helper.from_array(parts[1]), [9])
        model.graph.sparse_initializer.append(tensor)
        return model

    assert diff(sparse(values, indices), sparse(values, indices)).same
    assert not diff(sparse([1, 2], [0, 5]), sparse(values, indices)).same


def test_small_floats_have_the_names_that_other_frameworks_use():
    model = opscope.load(one_op("Cast<to=17>(x)", 21))
    assert model.nodes[0].attributes["to"] == value(model, "y").type.dtype == "float8_e4m3fn"
    saved = opscope.draw(model).text("json").replace("float8_e", "float8e")
    version_1 = saved.replace('"has_details":true', '"has_details":false')
    assert opscope.diff(version_1.encode(), model).same


@pytest.mark.parametrize("name", ["onnx/legacy_cnn", "onnx/qdq_cnn", "numbers/bert"])
def test_renaming_reordering_and_respelling_leave_a_model_the_same(name):
    old, random = onnx.load(DATA / f"{name}.onnx"), Random(0)
    new = onnx.compose.add_prefix(old, "other.")
    new.producer_name, new.ir_version = "another", 10
    for tensor in new.graph.initializer:
        array = numpy_helper.to_array(tensor)
        tensor.CopyFrom(
            helper.make_tensor(tensor.name, tensor.data_type, array.shape, array.ravel())
        )
    for items in (new.graph.initializer, *(node.attribute for node in new.graph.node)):
        items.sort(key=lambda _: random.random())
    for node in new.graph.node:
        node.name = ""
    found = diff(old, new, weights=True)
    assert found.same, str(found)


# onnx's private parts


@pytest.mark.parametrize(
    "breakage",
    [
        "importlib.util.module_from_spec = lambda spec: types.ModuleType('onnx')",
        "import onnx.onnx_cpp2py_export as inner; inner.shape_inference = types.ModuleType('x')",
    ],
    ids=["the package must run", "the inner function moved"],
)
def test_the_public_import_takes_over(breakage):
    program = f"""
import importlib.util, sys, types, opscope
from opscope.support import process
process.claim()
{breakage}
model = opscope.load(sys.argv[1])
from opscope.readers.formats.onnx import core
assert core.messages is sys.modules["onnx"]
assert all(value.type.shape is not None for value in model.values.values())
assert dict(model.traits["Conv"].defaults)["group"] == 1
"""
    subprocess.run([sys.executable, "-c", program, DATA / "onnx/legacy_cnn.onnx"], check=True)


def test_a_default_is_also_found_by_its_public_name():
    declared = defs.get_schema("Softmax").attributes["axis"]
    assert core.default_value(SimpleNamespace(default_value=declared.default_value)).i == -1
