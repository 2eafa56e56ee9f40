"""Live models of Keras 2 and Keras 3, which are only read."""

import json
from collections.abc import Iterator
from typing import Any

from opscope.ir import Model, TensorType
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.keras import config, legacy
from opscope.readers.formats.keras.convert import convert
from opscope.readers.formats.keras.weights import Path, Weight, Weights, layers_in, within
from opscope.readers.input import streams
from opscope.readers.input.live import Example, noting_unread, tracing
from opscope.readers.input.source import Hashing


def from_model(model: Any, example: Example) -> Model:
    with tracing("the model has no configuration", "give each layer a get_config()"):
        root = json.loads(model.to_json())
    legacy.upgrade(root)
    weights = _weights(model, root, example.hashing) if config.is_model(root) else Weights()
    causes: list[str] = []
    converted = convert(root, weights, {}, causes.append)
    return noting_unread(converted, causes) if example.hashing == "everything" else converted


def _weights(model: Any, root: Any, hashing: Hashing) -> Weights:
    found = Weights()
    inside: dict[Path, dict[str, Any]] = {(): _by_name(model, root)}
    for path, entry, _ in layers_in(root):
        if (layer := inside[path[:-1]].get(path[-1])) is None:  # an operation
            continue
        if config.is_model(entry):
            inside[path] = _by_name(layer, entry)
            continue
        own = [within(layer.name, _weight(it, hashing)) for it in _variables(layer)]
        found.by_layer[path] = [*own, *_vocabulary(layer, entry)]
    placed = {weight.identity for own in found.by_layer.values() for weight in own}
    found.unplaced = [_weight(it, hashing) for it in _variables(model) if id(it) not in placed]
    return found


def _by_name(model: Any, entry: Any) -> dict[str, Any]:
    """Return a model's layers by the names that they have in its configuration."""
    names = [layer.name for layer in model.layers]
    return dict(zip(config.names_in(entry, names), model.layers, strict=True))


def _variables(layer: Any) -> list[Any]:
    """Return a layer's variables in the order of its files. Keras 2 lists its tables there too."""
    listed = (*layer.trainable_weights, *layer.non_trainable_weights)
    return [variable for variable in listed if hasattr(variable, "numpy")]


def _weight(variable: Any, hashing: Hashing) -> Weight:
    dtype = getattr(variable.dtype, "name", variable.dtype)
    type = TensorType(dtype, tuple(variable.shape))
    is_wanted = hashing == "everything"
    contents = tensors.of_array(variable.numpy(), type) if is_wanted else Contents()
    return Weight(getattr(variable, "path", variable.name), type, contents, id(variable))


def _vocabulary(layer: Any, entry: Any) -> Iterator[Weight]:
    """Yield a vocabulary that is not in the configuration, as an archive's asset has it."""
    if hasattr(layer, "get_vocabulary") and not isinstance(entry["config"].get("vocabulary"), list):
        digest = streams.digest_of("\n".join(map(str, layer.get_vocabulary())).encode())
        yield Weight("vocabulary.txt", TensorType("string", ()), Contents(None, digest), id(layer))
