"""TFLite. TensorFlow 2.22 wrote the files in data/tflite, and its analyzer gave the facts."""

import gzip
from collections import Counter

import pytest

import opscope
from opscope.analysis.summary import summarize
from opscope.ir import TensorType
from opscope.readers.formats.tflite import ops, records
from tests.helpers.support import DATA, Svg, corpus, corpus_files, manifest, op, sources, value
from tools import make_tflite_table

CONTROL_FLOW = DATA / "tflite/control_flow.tflite"
CNN = DATA / "tflite/quantized_cnn.tflite"


@pytest.mark.parametrize("name", corpus_files("tflite"))
def test_counts_agree_with_the_framework(name):
    model, expected = opscope.load(corpus(name)), manifest()[name]
    assert Counter(node.op for node in model.nodes.values()) == expected["op_types"]
    assert len(model.main.inputs) == expected["inputs"]


def test_subgraphs_are_the_bodies_of_loops_and_branches():
    model = opscope.load(CONTROL_FLOW)

    def bodies(node):
        graphs = {role: model.graphs[id] for role, id in node.bodies.items()}
        return {role: [model.nodes[id].op for id in graph.nodes] for role, graph in graphs.items()}

    assert bodies(op(model, "IF")) == {"then": ["SIN"], "else": ["SOFTMAX"]}
    loop = {"condition": ["LESS"], "body": ["ADD", "ADD", "FULLY_CONNECTED"]}
    assert bodies(op(model, "WHILE")) == loop
    assert sources(model, op(model, "WHILE"))[2:] == ["x", "n"]  # the signature's names
    assert value(model, "x").type == TensorType("float32", (None, 12))
    assert op(model, "BUCKETIZE").attributes == {"boundaries": (0.0, 0.5)}


def test_custom_ops_keep_their_names_and_options():
    model = opscope.load(corpus("tflite/audio_preprocessor_int8.tflite"))
    energy = op(model, "SignalEnergy")
    assert (energy.domain, energy.attributes) == ("custom", {"end_index": 241, "start_index": 5})
    assert op(opscope.load(CONTROL_FLOW), "Roll").domain == "custom"


def test_options_fused_activations_and_scopes_are_on_the_card():
    svg = Svg(CNN)
    assert svg.card("CONV_2D")[-3:] == [
        "stride = [2, 2]",
        "padding = SAME",
        "fused_activation_function = RELU6",
    ]
    assert not [row for row in svg.card("FULLY_CONNECTED") if "activation" in row]
    model = opscope.load(CNN)
    assert model.scope_path(op(model, "CONV_2D").scope) == "net/stem"
    assert op(model, "FULLY_CONNECTED").operands[2] is None


def test_quantization_is_on_the_types():
    model = opscope.load(CNN)
    probabilities = model.values[op(model, "SOFTMAX").results[0]].type.quantization
    assert (probabilities.scale, probabilities.zero_point) == ((1 / 256,), (-128,))
    filters = value(model, "net/dw/depthwise")
    assert (filters.kind, filters.type.dtype) == ("weight", "int8")
    assert (len(filters.type.quantization.scale), filters.type.quantization.axis) == (4, 3)
    assert model.values[op(model, "CONV_2D").operands[2]].data == (16913, 15938, 15820, 15476)


def test_bytes_and_gzip_read_like_the_mapped_file():
    content = CNN.read_bytes()
    assert opscope.load(content) == opscope.load(gzip.compress(content)) == opscope.load(CNN)


def test_a_diff_of_weights_finds_one_changed_number():
    content = CONTROL_FLOW.read_bytes()
    first_weight = content.index(bytes.fromhex("6cbf003e"))
    changed = content[:first_weight] + bytes(4) + content[first_weight + 4 :]
    assert opscope.diff(content, changed, weights=False).same
    assert not opscope.diff(content, changed).same


def test_a_file_cut_anywhere_is_refused():
    content = CNN.read_bytes()
    for end in range(8, len(content) - 8, 29):
        with pytest.raises(opscope.OpscopeError, match="TFLite file that is"):
            opscope.load(content[:end])


def fault(name):
    return DATA / f"faults/{name}.tflite"


def test_an_op_may_have_only_the_newer_of_its_two_codes():
    model = opscope.load(fault("read-tflite-builtin-code/code_new_only"))
    assert [node.op for node in model.nodes.values()] == ["QUANTIZE", "DEQUANTIZE"]


def test_what_is_newer_than_the_tflite_package():
    model = opscope.load(fault("read-tflite-case/case"))
    branches = op(model, "STABLEHLO_CASE").bodies
    assert [model.graphs[id].name for id in branches.values()] == ["left", "right"]
    assert value(opscope.load(fault("read-tflite-new-dtypes/int2")), "w").type.dtype == "int2"


@pytest.mark.parametrize(
    ("pair", "weights"),
    [
        ("blockwise/blockwise", True),
        ("large-options/large_options", False),
        ("many-scales/channels", False),
    ],
)
def test_scales_and_options_are_compared_wherever_they_are(pair, weights):
    old, new = (fault(f"diff-tflite-{pair}_{side}") for side in "ab")
    assert not opscope.diff(old, new, weights=weights).same
    assert opscope.diff(old, old.read_bytes(), weights=weights).same


def test_an_external_buffer_is_a_weight_in_a_sidecar(tmp_path):
    content = fault("read-tflite-external-buffer/external_buffer").read_bytes()
    assert value(opscope.load(content), "w").kind == "weight"
    (external,) = (t.external for t in records.decode(content).subgraphs[0].tensors if t.external)
    paths = [tmp_path / name / "model.tflite" for name in "abc"]
    for path, fill in zip(paths, b"001", strict=True):
        path.parent.mkdir()
        path.write_bytes(content)
        with pytest.raises(opscope.OpscopeError, match="is missing"):
            opscope.diff(path, path, weights=True)
        path.with_name(external.file).write_bytes(
            bytes([fill]) * (external.offset + external.length)
        )
    assert [opscope.diff(paths[0], path, weights=True).same for path in paths[1:]] == [True, False]


def test_traits_say_what_ops_do():
    model = opscope.load(CONTROL_FLOW)
    loop, custom = (model.traits_of(op(model, name)) for name in ("WHILE", "Roll"))
    assert (loop.kind, loop.carries, custom.effects) == ("loop", (("body", 0),), ("unknown",))
    assert ops.traits("custom", "ADD").kind != ops.traits("", "ADD").kind == "add"
    lstm = ops.traits("", "LSTM")
    assert [ops.roles("LSTM", 24)[n] for n in lstm.writes] == ["output_state", "cell_state"]


def test_a_bias_of_one_number_is_a_parameter():
    assert opscope.cost(DATA / "tflite/regressor.tflite").parameters == 4 * 4 + 4 + 1


def test_several_signatures_do_not_count_their_shared_weights_twice():
    summary = summarize(opscope.load(DATA / "tflite/signatures.tflite"))
    assert summary["metadata"]["other signatures"] == "h, serving_default"
    assert summary["parameters"] == 4 * 4


def test_the_table_of_the_schema_is_that_of_the_package():
    assert make_tflite_table.TABLE.read_text() == make_tflite_table.text()
