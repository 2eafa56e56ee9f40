"""A layers model is a Keras model, and a graph model a GraphDef."""

from contextlib import suppress
from typing import Any

from opscope.ir import Model
from opscope.readers.common.structure import expecting, json_in
from opscope.readers.formats.keras import legacy, listed, weights
from opscope.readers.formats.keras.convert import convert
from opscope.readers.formats.keras.files import producer
from opscope.readers.formats.tensorflow.convert import Converter
from opscope.readers.formats.tfjs import graphs, shards
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError

_FORMAT = "a TensorFlow.js model"


def read(source: Source) -> Model:
    with expecting(_FORMAT):
        document = json_in(source.text())
        if not (topology := document.get("modelTopology")):
            raise OpscopeError(f"{_FORMAT} with weights but no graph; convert the whole model")
        stored = shards.read(document.get("weightsManifest") or (), source)
        if "node" not in topology:
            return _layers_model(topology, stored, source)
        graph, context = graphs.with_context(document, stored, source)
    made_by = document.get("generatedBy")
    metadata = {"producer": f"tensorflow {made_by}"} if made_by else {}
    return Converter(graph, source, context).run("graphdef", metadata)


def named_files(source: Source) -> list[str]:
    with suppress(OpscopeError), expecting(_FORMAT):
        manifest = json_in(source.text()).get("weightsManifest") or ()
        return [str(path) for group in manifest for path in group["paths"]]
    return []


def _layers_model(topology: Any, stored: shards.Stored, source: Source) -> Model:
    legacy.upgrade(root := topology.get("model_config", topology))
    layers, placed = weights.layers_in(root), weights.Weights()
    named = (weights.Weight(name, *facts, name) for name, facts in stored.items())
    weights.place_by_names(named, layers, placed)
    listed.arrange(layers, placed, source.note_unread, source.hashing)
    weights.share(layers, placed)
    return convert(root, placed, producer(topology.get("keras_version")), source.note_unread)
