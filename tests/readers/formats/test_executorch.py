"""ExecuTorch. `tools/make_executorch_samples.py` wrote the files with ExecuTorch 1.5."""

import shutil
import struct

import pytest

import opscope
from opscope.readers.common import flatbuffer
from opscope.readers.common.flatbuffer_schema import Record
from opscope.readers.formats.executorch import kernels, schema
from tests.helpers.support import DATA, op

FOLDER = DATA / "executorch"
WEIGHTS = "_default_external_constant.ptd"
MACS = 8 * 6 * 4 * (27 + 9) + 48 * 5


def load(name):
    return opscope.load(FOLDER / name)


def content(name):
    return (FOLDER / name).read_bytes()


def ops_in(model, graph):
    return [model.nodes[id].op for id in graph.nodes]


def producer(model, node, position=0):
    return model.nodes[model.values[node.operands[position]].producer]


def flipped(stored, at):
    changed = bytearray(stored)
    changed[at] ^= 1
    return bytes(changed)


def verdict(old, new, **options):
    return opscope.diff(old, new, **options).text().partition(":")[0]


@pytest.mark.parametrize(
    "name", ["portable.pte", "portable.txt", "external.pte", "xnnpack.pte", "quantized.pte"]
)
def test_each_form_of_a_model_is_understood_and_counts_alike(name):
    assert all(it.meaning.kind and not it.meaning.unknown for it in load(name).nodes.values())
    assert opscope.cost(FOLDER / name).macs == MACS


def test_a_kernel_has_the_name_and_the_settings_of_its_op_in_the_edge_program():
    model, printed = load("portable.pte"), load("portable.txt")
    for name in "aten.addmm.default", "aten.cumsum.default", "aten.permute_copy.default":
        node, edge = op(model, name), op(printed, name)
        assert (node.roles, model.settings_of(node)) == (edge.roles, printed.settings_of(edge))
    assert op(model, "aten.addmm.default").instance == "aten::addmm.out"


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("aten::add.out", "aten.add.Tensor"),
        ("aten::div.out_mode", "aten.div.Tensor_mode"),
        ("aten::max.out", "aten.max.other"),
        ("aten::max.dim_max", "aten.max.dim"),
        ("aten::arange.start_out", "aten.arange.start_step"),
        ("aten::_native_batch_norm_legit.out", "aten._native_batch_norm_legit.default"),
        ("dim_order_ops::_clone_dim_order.out", "dim_order_ops._clone_dim_order.default"),
        ("executorch_prim::et_view.default", "aten.view.default"),
        ("llama::custom_sdpa.out", "llama.custom_sdpa.out"),
    ],
)
def test_an_out_variant_is_its_functional_op(kernel, expected):
    assert kernels.named(*kernel.split(".")).op == expected


def test_an_unknown_kernel_is_opaque():
    model = opscope.load(content("portable.pte").replace(b"aten::cumsum", b"mine::mangle"))
    node = op(model, "mine.mangle.out")
    assert not node.meaning.kind
    assert (len(node.operands), len(node.results), node.attributes["#1"]) == (1, 1, 1)


def test_a_view_without_an_instruction_is_found_by_its_address():
    model = load("portable.pte")
    view = producer(model, op(model, "aten.cumsum.default"))
    assert (view.op, view.attributes) == ("aten.view.default", {"size": (1, 48)})
    assert view.operands[0] == op(model, "aten.max_pool2d_with_indices.default").results[0]


def test_delegates_are_groups_and_ops_have_devices():
    model = load("xnnpack.pte")
    places = [(model.scope_path(it.scope), it.device) for it in model.nodes.values()]
    assert list(dict.fromkeys(places)) == [
        ("xnnpack_0", "XnnpackBackend"),
        ("", "portable"),
        ("xnnpack_1", "XnnpackBackend"),
    ]
    conv = op(model, "Conv2d")
    assert (conv.attributes["padding"], conv.attributes["activation"]) == ((1, 0, 1, 0), "relu")
    assert producer(model, op(model, "FullyConnected")).op == "aten.cumsum.default"


def test_weights_in_a_delegate_have_their_quantization():
    model = load("quantized.pte")
    type = model.values[op(model, "Conv2d").operands[1]].type
    assert (type.dtype, len(type.quantization.scale), type.quantization.axis) == ("int8", 4, 0)
    model = load("blocks.pte")
    type = model.values[op(model, "FullyConnected").operands[1]].type
    assert (str(type), type.details) == ("int4 4×64", "groups of 32")


def test_a_delegate_takes_a_tensor_in_the_order_of_its_memory():
    model = load("channels_last.pte")
    assert model.values[op(model, "Conv2d").operands[0]].type.shape == (1, 8, 8, 3)
    assert model.values[model.main.outputs[0]].type.shape == (1, 4, 6, 6)


def test_another_backends_delegate_is_one_op():
    model = load("vulkan.pte")
    assert ops_in(model, model.main) == ["VulkanBackend", "aten.cumsum.default", "VulkanBackend"]
    first = model.nodes[0]
    assert (first.device, first.attributes) == ("VulkanBackend", {"force_fp16": "0x01"})
    assert model.values[first.operands[-1]].digest
    assert not first.meaning.kind


def test_a_blob_of_an_unknown_version_is_one_op():
    with pytest.warns(opscope.OpscopeWarning, match="shown as one op.*version is unknown"):
        model = opscope.load(content("xnnpack.pte").replace(b"XN01", b"XN99"))
    assert ops_in(model, model.main) == ["XnnpackBackend", "aten.cumsum.default", "XnnpackBackend"]


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
@pytest.mark.parametrize("name", ["xnnpack.pte", "quantized.pte", "blocks.pte", "vulkan.pte"])
def test_a_change_in_any_weight_scale_or_blob_is_a_difference(name):
    stored = content(name)
    program = Record(schema.PROGRAM, "Program", flatbuffer.root(stored))
    (first,) = struct.unpack_from("<Q", stored, 24)
    segments = [program["segments"][it["segment_index"]] for it in program["named_data"]]
    places = [first + it["offset"] + 3 for it in segments]
    places += [stored.index(b"VK00") + 40] if name == "vulkan.pte" else []
    assert verdict(stored, stored) == "the same"
    assert places
    assert not any(opscope.diff(stored, flipped(stored, at)).same for at in places)


def test_a_changed_constant_is_a_difference_unless_weights_are_left_out():
    stored = content("portable.pte")
    changed = flipped(stored, -200)
    assert not opscope.diff(stored, changed).same
    assert verdict(stored, changed, weights=False) == "the same structure"


def test_external_weights_are_compared_if_it_is_clear_where_they_are(tmp_path):
    old, new = (shutil.copy(FOLDER / "external.pte", tmp_path / f"{it}.pte") for it in "ab")
    assert verdict(old, new) == "the same structure"
    (tmp_path / "a.ptd").write_bytes(content(WEIGHTS))
    assert verdict(old, old) == "the same"
    assert verdict(old, new) == "the same structure"
    (tmp_path / "weights.ptd").write_bytes(flipped(content(WEIGHTS), -500))
    assert not opscope.diff(old, new).same
    (tmp_path / "more.ptd").write_bytes(content(WEIGHTS))
    assert "several .ptd files have 'conv.weight'" in opscope.diff(old, new).text()
    (tmp_path / "b.ptd").write_bytes(content(WEIGHTS)[:2000])
    assert "'b.ptd' is cut short" in opscope.diff(old, new).text()


def test_a_delegate_that_is_not_read_may_use_the_data_beside_it():
    assert verdict(FOLDER / "vulkan.pte", FOLDER / "vulkan.pte") == "the same structure"


def test_a_printed_delegate_is_never_the_same():
    assert verdict(FOLDER / "xnnpack.txt", FOLDER / "xnnpack.txt") == "the same structure"


def test_jumps_are_branches():
    model = load("cond.pte")
    outer, inner = (node for node in model.nodes.values() if node.bodies)
    assert ops_in(model, model.graphs[outer.bodies["else"]]) == ["aten.sub.Tensor"]
    assert ops_in(model, model.graphs[inner.bodies["then"]]) == ["aten.sin.default"]
    assert producer(model, op(model, "aten.tanh.default")) is outer


def test_a_jump_back_is_a_loop():
    model = load("map.pte")
    loop = op(model, "loop")
    assert "aten.sin.default" in ops_in(model, model.graphs[loop.bodies["body"]])
    assert model.main.outputs == [loop.results[1]]


def test_every_method_is_read_and_a_buffer_is_state():
    model = load("methods.pte")
    assert [graph.name for graph in model.graphs.values()] == ["forward", "other"]
    assert model.metadata["get_length()"] == "128"
    buffer = model.values[op(model, "aten.add.Tensor").operands[0]]
    assert dict(buffer.details) == {"mutable": True, "buffer": True}
    assert op(model, "aten.copy_.default").operands[0] == buffer.id
    longer = content("methods.pte").replace(struct.pack("<q", 128), struct.pack("<q", 256), 1)
    assert "get_length()" in opscope.diff(content("methods.pte"), longer).text()


def test_dynamic_sizes_are_said_to_be_bounds():
    with pytest.warns(opscope.OpscopeWarning, match="sizes are dynamic"):
        model = load("dynamic.pte")
    assert op(model, "aten.cat.default").operands[::-1] == (
        op(model, "aten.split_with_sizes_copy.default").results
    )


@pytest.mark.parametrize("name", ["portable.pte", "quantized.pte", "cond.pte"])
def test_a_file_cut_anywhere_is_refused(name):
    stored = content(name)
    for end in range(8, len(stored) - 16, 29):
        with pytest.raises(opscope.OpscopeError, match="ExecuTorch program that is"):
            opscope.load(stored[:end])


def test_a_fault_is_named_with_its_place():
    arguments = struct.pack("<4i", 3, 8, 23, 23)
    damaged = content("cond.pte").replace(arguments, struct.pack("<4i", 3, 99, 23, 23))
    with pytest.raises(opscope.OpscopeError, match=r"'forward', instruction 16: .* value 99"):
        opscope.load(damaged)
