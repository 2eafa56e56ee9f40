"""SavedModels, meta graphs and event files, by tools/make_tensorflow_samples.py."""

import hashlib
import json
import shutil
import struct
from random import Random

import numpy as np
import pytest

import opscope
from opscope.analysis.summary import summarize
from opscope.readers import read, registry
from opscope.readers.formats.tensorflow import messages, sstable
from opscope.readers.input.options import WITH_WEIGHTS
from opscope.readers.input.source import opened
from tests.helpers.support import DATA, op
from tools import fuzz

FILES = DATA / "tensorflow"
META = FILES / "checkpoint/model.ckpt.meta"
EVENTS = FILES / "events/events.out.tfevents.1.host"
RAMP = np.arange(240, dtype="float32") / 64


def digests(path):
    values = read(path, WITH_WEIGHTS).values.values()
    return {it.name: it.digest for it in values if it.kind == "weight"}


def sha256(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


@pytest.fixture
def module(tmp_path):
    return shutil.copytree(FILES / "module", tmp_path / "module")


def edit_meta_graph(folder, edit):
    file = folder / "saved_model.pb"
    saved = messages.schema().parse("SavedModel", file.read_bytes())
    edit(saved.meta_graphs[0], saved)
    file.write_bytes(saved.SerializeToString())


def entry(entries, key):
    return next(it.value for it in entries if key in it.key)


@pytest.mark.parametrize("name", ["module", "sharded"])
def test_a_variable_has_the_hash_of_its_elements_however_it_is_sharded(name):
    assert sha256(RAMP[:160]) in digests(FILES / name).values()


def test_each_part_of_a_partitioned_variable_has_its_own_elements():
    found, halves = digests(META), np.split(RAMP.reshape(8, 30), 2, axis=1)
    assert [found["w/part_0"], found["w/part_1"]] == list(map(sha256, halves))


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("variables/variables.data-00000-of-00001", RAMP[159:160].tobytes(), bytes(4), "variable"),
        ("variables/variables.data-00000-of-00001", b"emu", b"gnu", "table-keys"),
        ("assets/vocabulary.txt", b"dog", b"hog", "value"),
    ],
)
def test_stored_contents_are_compared(module, file, old, new, said):
    assert str(opscope.diff(FILES / "module", module)).startswith("the same:")
    (module / file).write_bytes((module / file).read_bytes().replace(old, new, 1))
    assert f"{said}: the contents differ" in str(opscope.diff(FILES / "module", module))
    assert opscope.diff(FILES / "module", module, weights=False).same


@pytest.mark.parametrize(
    "file",
    [
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
        "assets/vocabulary.txt",
    ],
)
def test_a_missing_file_weakens_the_verdict(module, file):
    (module / file).unlink()
    text = str(opscope.diff(FILES / "module", module))
    assert text.startswith("the same structure") and f"'{file}' is missing" in text


@pytest.mark.filterwarnings("ignore:the stored shapes")  # a variable may get another shape
def test_a_damaged_index_is_never_an_error(tmp_path):
    copy, random = shutil.copytree(FILES / "sharded", tmp_path / "copy"), Random(0)
    index = (copy / "variables/variables.index").read_bytes()
    whole, outcomes = sha256(RAMP[:160]), set()
    for _ in range(200):
        (copy / "variables/variables.index").write_bytes(fuzz.mutate(index, random))
        outcomes.add(whole in digests(copy).values())
    assert outcomes == {True, False}


def test_a_block_of_the_index_may_be_compressed():
    plain = b"\0\1\x09k" + b"abcabcabc" + struct.pack("<II", 0, 1)
    literal, copy = bytes([6 << 2]) + plain[:7], bytes([(6 - 4) << 2 | 1, 3])
    block = bytes([len(plain)]) + literal + copy + bytes([7 << 2]) + plain[-8:]
    index = b"\0\1\2k" + bytes([0, len(block)]) + struct.pack("<II", 0, 1)
    footer = bytes([0, 0, len(block) + 5, len(index)]).ljust(40, b"\0")
    table = block + b"\1" + bytes(4) + index + bytes(5) + footer + bytes.fromhex("57fb808b247547db")
    assert sstable.read(table) == {b"k": b"abcabcabc"}


def swap_outputs(meta, _):
    outputs = entry(meta.signature_def, "embed").outputs
    outputs[0].key, outputs[1].key = outputs[1].key, outputs[0].key


def capture_the_other_variable(meta, _):
    functions = meta.object_graph_def.concrete_functions
    entry(functions, "inference_serve").bound_inputs[0] = entry(
        functions, "inference_embed"
    ).bound_inputs[0]


def drop_the_initializer(meta, _):
    meta.signature_def.remove(next(it for it in meta.signature_def if "init_op" in it.key))


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (swap_outputs, "of signature embed"),
        (capture_the_other_variable, "captures: [w] → [u]"),
        (drop_the_initializer, "__saved_model_init_op"),
        (lambda meta, _: meta.meta_info_def.tags.append("gpu"), "tags"),
    ],
)
def test_what_the_meta_graph_says_is_compared(module, edit, said):
    edit_meta_graph(module, edit)
    diff = opscope.diff(FILES / "module", module)
    assert not diff.same and said in str(diff)


@pytest.mark.filterwarnings("ignore:only one meta graph")
def test_a_meta_graph_that_is_not_shown_is_compared(module, tmp_path):
    def add(meta, saved):
        saved.meta_graphs.add().CopyFrom(meta)
        saved.meta_graphs[1].meta_info_def.tags[:] = ["train"]

    edit_meta_graph(module, add)
    other = shutil.copytree(module, tmp_path / "other")
    assert opscope.diff(module, other).same
    edit_meta_graph(other, lambda _, saved: swap_outputs(saved.meta_graphs[1], saved))
    assert "meta graph train" in str(opscope.diff(module, other))


def test_a_function_is_paired_whatever_number_it_was_traced_under(module):
    def renumber(meta, saved):
        content = meta.SerializeToString()
        for function in meta.graph_def.library.function:
            name = function.signature.name.encode()
            content = content.replace(name, name.replace(b"__inference", b"__Inference"))
        meta.ParseFromString(content)

    edit_meta_graph(module, renumber)
    assert str(opscope.diff(FILES / "module", module)).startswith("the same:")


@pytest.mark.parametrize(
    ("path", "inputs", "parameters"),
    [(FILES / "module", ["x"], 160), (META, ["x"], 270), (EVENTS, ["x"], 270)],
)
@pytest.mark.filterwarnings("ignore:.*outside the signature")
def test_slots_are_no_parameters_and_the_saver_has_no_input(path, inputs, parameters):
    summary = summarize(opscope.load(path))
    assert ([it["name"] for it in summary["inputs"]], summary["parameters"]) == (inputs, parameters)
    assert json.loads(opscope.cost(path).text("json"))["parameters"] == parameters


def test_a_signature_may_feed_the_result_of_an_op():
    model = opscope.load(b"""meta_graphs {
        graph_def {
          node { name: "example" op: "Placeholder" }
          node { name: "parsed" op: "Identity" input: "example" }
          node { name: "y" op: "Relu" input: "parsed" }
        }
        signature_def { key: "serving_default" value {
          inputs { key: "x" value { name: "parsed:0" } } outputs { key: "y" value { name: "y:0" } }
        } } }""")
    assert list(op(model, "Relu").operands) == model.main.inputs
    assert model.values[model.main.inputs[0]].name == "x"


def reversed_fields(message):
    """Return a message with its fields in the reverse order, at every depth."""
    parts = []
    for field, value in message.ListFields():
        alone = type(message)()
        if not field.message_type:
            alone.MergeFrom(type(message)(**{field.name: value}))
            parts.append(alone.SerializeToString())
            continue
        inner = map(reversed_fields, value if hasattr(value, "add") else [value])
        parts.append(b"".join(varint(field.number << 3 | 2) + varint(len(it)) + it for it in inner))
    return b"".join(reversed(parts))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("SavedModel", FILES / "sharded/saved_model.pb"),
        ("MetaGraphDef", META),
        ("GraphDef", FILES / "resnetish_frozen.pb"),
    ],
)
def test_fields_may_come_in_any_order(kind, path):
    content = reversed_fields(messages.schema().parse(kind, path.read_bytes()))
    assert content != path.read_bytes()
    assert opscope.load(content).format == opscope.load(path).format
    assert opscope.diff(path, content).same


def test_an_event_file_that_is_still_being_written():
    content = EVENTS.read_bytes()
    assert op(opscope.load(content + struct.pack("<QI", 99, 0) + b"\t"), "MatMul")
    assert "does not hold the values of variables" in str(opscope.diff(EVENTS, EVENTS))
    with pytest.raises(opscope.OpscopeError, match="an event file with no graph"):
        opscope.load(content[:100])


@pytest.mark.parametrize(("producer", "shape"), [(21, None), (22, ())])
def test_an_empty_shape_of_an_old_placeholder_is_unknown(producer, shape):
    node = b'node { name: "x" op: "Placeholder" attr { key: "shape" value { shape {} } }'
    dtype = b' attr { key: "dtype" value { type: DT_FLOAT } } }'
    model = opscope.load(node + dtype + b"versions { producer: %d }" % producer)
    assert model.values[model.main.inputs[0]].type.shape == shape


@pytest.mark.parametrize(
    ("format", "path"),
    [
        ("saved-model", FILES / "module/saved_model.pb"),
        ("meta-graph", META),
        ("tfjs", DATA / "tfjs/graph/model.json"),
    ],
)
def test_a_model_names_all_the_files_that_go_with_it(format, path):
    with opened(path) as source:
        named = {path.parent / name for name in registry.named(format).reader.named_files(source)}
    assert named >= set(filter(lambda it: it.is_file(), path.parent.rglob("*"))) - {path}
