"""One network as TensorFlow.js's converter writes it, by tools/make_tensorflow_samples.py."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import opscope
from opscope.analysis.summary import summarize
from opscope.readers import read
from opscope.readers.input.options import WITH_WEIGHTS
from tests.helpers.support import DATA

KINDS = ("layers", "graph")


def model_of(kind):
    return DATA / "tfjs" / kind / "model.json"


@pytest.mark.parametrize(("kind", "op"), [("layers", "Dense"), ("graph", "_FusedMatMul")])
def test_a_weight_goes_on_in_the_next_shard(kind, op):
    model = read(model_of(kind), WITH_WEIGHTS)
    summary = summarize(model)
    assert (summary["op_types"][op], summary["parameters"]) == (2, 222)
    assert [it["shape"] for it in summary["inputs"]] == [(None, 8)]
    kernel = np.arange(160, dtype="float32") / 64
    assert hashlib.sha256(kernel).hexdigest() in {value.digest for value in model.values.values()}


@pytest.mark.parametrize("kind", KINDS)
def test_shards_are_compared_if_they_are_there(kind, tmp_path):
    copy = shutil.copytree(model_of(kind).parent, tmp_path / kind) / "model.json"
    shard = copy.with_name("group1-shard2of2.bin")
    assert str(opscope.diff(model_of(kind), copy)).startswith("the same:")
    content = shard.read_bytes()
    shard.write_bytes(bytes([content[0] ^ 1]) + content[1:])
    assert not opscope.diff(model_of(kind), copy).same
    shard.write_bytes(content[:-1])
    text = str(opscope.diff(model_of(kind), copy))
    assert text.startswith("the same structure") and "cut short" in text


@pytest.mark.parametrize("kind", KINDS)
def test_the_scale_of_a_quantized_weight_is_compared(kind, tmp_path):
    def quantized(name, scale):
        copy = shutil.copytree(model_of(kind).parent, tmp_path / name) / "model.json"
        document = json.loads(copy.read_text())
        entry = document["weightsManifest"][0]["weights"][-1]
        entry["quantization"] = {"dtype": "uint8", "min": 0.0, "scale": scale}
        copy.write_text(json.dumps(document))
        return copy

    assert not opscope.diff(quantized("a", 0.5), quantized("b", 0.25)).same


def test_the_older_spelling_of_a_graph():
    attributes = {"T": {"type": 1}, "data_format": {"s": list(b"NCHW")}}
    nodes = [{"name": "x", "op": "Placeholder"}]
    nodes += [{"name": "y", "op": "BiasAdd", "input": ["x", "x"], "attr": attributes}]
    model = opscope.load(json.dumps({"modelTopology": {"node": nodes}}).encode())
    assert model.nodes[0].attributes == {"T": "float32", "data_format": "NCHW"}
