"""Files that several versions of Keras wrote, by tools/make_tensorflow_samples.py."""

import io
import json
import shutil
import sys
import zipfile

import h5py
import pytest

import opscope
from opscope.analysis.summary import summarize
from opscope.readers import registry
from opscope.readers.input.source import opened
from tests.helpers.support import DATA, op, sources

FILES = DATA / "keras"
SHARED = ["shared.keras", "shared_2_13.keras", "shared_2_14.keras", "shared_2_14.h5"]


def verdict(old, new):
    return str(opscope.diff(old, new)).partition(":")[0]


def members(name):
    with zipfile.ZipFile(FILES / name) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def edited_hdf5(content, edit):
    with h5py.File(copy := io.BytesIO(content), "r+") as file:
        edit(file)
    return copy.getvalue()


def with_edited_weights(name, edit):
    if name.endswith(".h5"):
        return edited_hdf5((FILES / name).read_bytes(), edit)
    files = members(name)
    return zipped(files | {"model.weights.h5": edited_hdf5(files["model.weights.h5"], edit)})


def keyed(edit=lambda config, layers: None):
    document = json.loads((FILES / "keyed.json").read_text())
    edit(document["config"], {layer["name"]: layer for layer in document["config"]["layers"]})
    return json.dumps(document).encode()


@pytest.mark.parametrize("name", SHARED)
def test_each_layer_gets_its_own_weights_and_a_shared_one_counts_once(name):
    model = opscope.load(FILES / name)
    assert summarize(model)["parameters"] == 290
    biases = [(node.name, model.values[node.operands[-1]]) for node in model.nodes.values()]
    firsts = {(layer, bias.data[0] * 64) for layer, bias in biases if bias.kind == "weight"}
    assert firsts == {("tied", 7), ("inner", 21), ("last", 35), ("head", 49)}


@pytest.mark.parametrize("name", SHARED)
def test_a_changed_element_of_a_large_weight_is_a_difference(name):
    def edit(file):
        large = []
        file.visititems(lambda _, it: large.append(it) if getattr(it, "ndim", 0) == 2 else None)
        next(it for it in reversed(large) if it.size > 64)[8, 8] = -1

    assert verdict(FILES / "shared_2_14.keras", FILES / name) == "the same"
    diff = opscope.diff(FILES / name, with_edited_weights(name, edit))
    assert not diff.same and "kernel" in str(diff)


def test_the_lists_of_a_large_h5_are_in_pieces():
    def cut_up(file):
        for group in (file["model_weights"], *file["model_weights"].values()):
            name = "layer_names" if "layer_names" in group.attrs else "weight_names"
            for number, item in enumerate(list(group.attrs.pop(name))):
                group.attrs[f"{name}{number}"] = [item]

    pieces = with_edited_weights("keyed.h5", cut_up)
    assert summarize(opscope.load(pieces))["parameters"] == 216
    assert verdict(FILES / "keyed.keras", pieces) == "the same"


@pytest.mark.parametrize(
    ("name", "ops", "inputs", "parameters"),
    [
        ("merge_1_2.h5", {"Dense": 3, "Merge": 1}, [(None, 4), (None, 5)], 100 + 120 + 82),
        ("nested_2_1.h5", {"Dense": 2, "BatchNormalization": 1}, [(None, 4)], 100 + 80 + 42),
    ],
)
def test_a_sequential_that_is_a_list(name, ops, inputs, parameters):
    summary = summarize(opscope.load(FILES / name))
    assert (summary["op_types"], summary["parameters"]) == (ops, parameters)
    assert [it["shape"] for it in summary["inputs"]] == inputs
    assert verdict(FILES / name, FILES / name) == "the same"


def test_custom_layers_without_names():
    layers = [{"class_name": "Mine", "config": {}}] * 2
    content = json.dumps({"class_name": "Sequential", "config": {"layers": layers}}).encode()
    assert summarize(opscope.load(content))["op_types"] == {"Mine": 2}


def test_a_nested_model_takes_its_inputs_by_key():
    model = opscope.load(FILES / "keyed.json")
    assert sources(model, op(model, "Subtract")) == ["u", "v"]


def test_only_the_dtype_of_a_nested_input_may_leave_float32_unsaid():
    def with_input(**own):
        return keyed(lambda _, layers: layers["inner"]["config"]["layers"][0]["config"].update(own))

    assert opscope.diff(keyed(), with_input(dtype=None)).same
    assert not opscope.diff(keyed(), with_input(dtype="float16")).same
    assert not opscope.diff(keyed(), with_input(storage="float32")).same


def test_keras_2_calls_a_layer_on_a_dictionary():
    inputs = [{"class_name": "InputLayer", "name": name, "config": {}} for name in "ab"]
    call = {"y": ["a", 0, 0, {"k": 1}], "x": ["b", 0, 0, {"k": 1}]}
    layer = {"class_name": "Mine", "name": "m", "config": {}, "inbound_nodes": [call]}
    ends = {"input_layers": [["a", 0, 0], ["b", 0, 0]], "output_layers": [["m", 0, 0]]}
    document = {"class_name": "Model", "config": {"layers": [*inputs, layer], **ends}}
    model = opscope.load(json.dumps(document).encode())
    assert sources(model, op(model, "Mine")) == ["b", "a"]
    assert op(model, "Mine").attributes == {"k": 1}


def swap(ends, a, b):
    ends[a], ends[b] = ends[b], ends[a]


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda config, _: swap(config["output_layers"], "mean", "std"), "outputs are in another"),
        (lambda config, _: swap(config["input_layers"], "left", "right"), "inputs are in another"),
        (lambda config, _: config.update(output_layers=[["m", 0, 0], ["s", 0, 0]]), "output keys"),
        (lambda _, layers: layers["u"]["config"].update(sparse=True), "sparse"),
        (lambda _, layers: layers["u"]["config"].update(dtype="int32"), "float32 → int32"),
        (lambda _, layers: layers["u"]["config"].update(batch_shape=[2, 4]), "2×4"),
        (lambda _, layers: layers["m"].update(module="mine"), "mine"),
        (lambda _, layers: layers["m"].update(registered_name="mine>Dense"), "mine>Dense"),
        (
            lambda _, layers: layers["inner"]["inbound_nodes"][0]["kwargs"].update(training=True),
            "training",
        ),
        (
            lambda _, layers: layers["inner"]["config"]["layers"][0]["config"].update(dtype="int8"),
            "int8",
        ),
    ],
)
def test_what_changes_a_result_is_a_difference(edit, said):
    diff = opscope.diff(keyed(), keyed(edit))
    assert not diff.same and said in str(diff)


def test_the_order_in_which_keys_are_written_is_no_difference():
    def reverse(config, _):
        config["output_layers"] = dict(reversed(config["output_layers"].items()))

    assert opscope.diff(keyed(), keyed(reverse)).same


def test_a_wrapped_model_is_compared_without_its_names():
    def wrapped(name, units):
        dense = {"class_name": "Dense", "config": {"name": name, "units": units}}
        inner = {"class_name": "Sequential", "config": {"name": f"{name}s", "layers": [dense]}}
        outer = {"class_name": "TimeDistributed", "config": {"name": "t", "layer": inner}}
        return json.dumps({"class_name": "Sequential", "config": {"layers": [outer]}}).encode()

    assert opscope.diff(wrapped("a", 2), wrapped("b", 2)).same
    assert not opscope.diff(wrapped("a", 2), wrapped("a", 3)).same


def test_an_h5_that_lists_the_cells_in_another_order_is_not_the_same(tmp_path):
    cells = [{"class_name": "GRUCell", "config": {"name": it, "trainable": True}} for it in "ab"]
    stack = {"class_name": "StackedRNNCells", "config": {"name": "s", "cells": cells}}
    rnn = {"class_name": "RNN", "config": {"name": "rnn", "cell": stack}}
    for order in ("ab", "ba"):
        with h5py.File(tmp_path / f"{order}.h5", "w") as file:
            model = {"class_name": "Sequential", "config": {"layers": [rnn]}}
            file.attrs["model_config"] = json.dumps(model)
            for cell in order:
                file[f"model_weights/rnn/s/{cell}/kernel"] = [float(ord(cell))]
            file["model_weights/rnn"].attrs["weight_names"] = [f"s/{it}/kernel" for it in order]
    assert verdict(tmp_path / "ab.h5", tmp_path / "ab.h5") == "the same"
    assert "in another order" in str(opscope.diff(tmp_path / "ab.h5", tmp_path / "ba.h5"))


def test_a_vocabulary_is_compared():
    files = members("words.keras")
    (name,) = (name for name in files if name.startswith("assets/"))
    assert verdict(FILES / "words.keras", zipped(files)) == "the same"
    other = zipped(files | {name: files[name].replace(b"dog", b"emu")})
    assert "vocabulary.txt: the contents differ" in str(opscope.diff(zipped(files), other))


@pytest.mark.filterwarnings("ignore::opscope.OpscopeWarning")
def test_what_a_file_does_not_hold_weakens_the_verdict(monkeypatch):
    def cause(content):
        text = str(opscope.diff(content, content))
        assert text.startswith("the same structure")
        return text

    files = members("keyed.keras")
    custom = files["config.json"].replace(
        b'"keras.layers", "class_name": "Sub', b'"mine", "class_name": "Sub'
    )
    stray = with_edited_weights("keyed.keras", lambda file: file.create_dataset("vars/0", data=[1]))
    assert "no weights in Keras's JSON" in cause(keyed())
    assert "the code of 'Subtract'" in cause(zipped(files | {"config.json": custom}))
    assert "no layer is known for 1 weight" in cause(stray)
    assert "damaged HDF5" in cause(zipped(files | {"model.weights.h5": b"\x89HDF"}))
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "'keras' extra" in cause(zipped(files))


def test_the_weights_of_an_archive_may_be_in_shards():
    files = members("keyed.keras")
    whole = files.pop("model.weights.h5")
    files["a.weights.h5"] = edited_hdf5(whole, lambda file: file.pop("layers/dense_1"))
    files["b.weights.h5"] = edited_hdf5(whole, lambda file: file.pop("layers/dense"))
    shards = {"/layers/dense/vars": "a.weights.h5", "/layers/dense_1/vars": ["b.weights.h5"]}
    files["model.weights.json"] = json.dumps({"weight_map": shards})
    assert verdict(FILES / "keyed.keras", zipped(files)) == "the same"


def test_an_archive_may_be_a_folder(tmp_path):
    shutil.unpack_archive(FILES / "words.keras", tmp_path, "zip")
    assert verdict(FILES / "words.keras", tmp_path) == "the same"
    with opened(tmp_path / "config.json") as source:
        named = registry.named("keras").reader.named_files(source)
    assert sorted(named) == sorted(members("words.keras"))
