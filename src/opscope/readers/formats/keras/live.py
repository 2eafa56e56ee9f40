"""Live models of Keras 2 and Keras 3, which are only read."""

import json
from collections.abc import Callable
from typing import Any

from opscope.ir import Model
from opscope.readers.formats.keras import config, legacy, listed, state
from opscope.readers.formats.keras.convert import convert
from opscope.readers.formats.keras.weights import Path, Weight, Weights, layers_in
from opscope.readers.input.live import noting_unread, tracing
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Hashing
from opscope.support.errors import one_line
from opscope.support.words import quoted


def from_model(model: Any, options: ReadOptions) -> Model:
    with tracing("the model has no configuration", "give each layer a get_config()"):
        root = json.loads(model.to_json())
    legacy.upgrade(root)
    causes: list[str] = []
    weights = _weights(model, root, options.hashing, causes.append)
    converted = convert(root, weights, {}, causes.append)
    return noting_unread(converted, causes) if options.hashing == "everything" else converted


def _weights(
    model: Any, root: Any, hashing: Hashing, note_unread: Callable[[str], None]
) -> Weights:
    found, placed, layers = Weights(), set[int](), layers_in(root)
    if not config.is_model(root):
        return found
    inside: dict[Path, dict[str, Any]] = {(): _by_name(model, root)}
    for path, entry, _ in layers:
        if (layer := inside[path[:-1]].get(path[-1])) is None:  # an operation
            continue
        if config.is_model(entry):
            inside[path] = _by_name(layer, entry)
            continue
        found.by_layer[path] = _of_layer(layer, entry, hashing, note_unread)
        placed.update(map(id, state.variables(layer)))
    if not _is_of_keras_3(model):
        listed.arrange(layers, found, note_unread, hashing)
    for variable in state.variables(model):
        if id(variable) not in placed:
            found.unplaced.append(state.of_variable(variable, hashing))
        elif variable.name.startswith("lora_"):
            found.factors.append(state.of_variable(variable, hashing))
    return found


def _of_layer(
    layer: Any, entry: Any, hashing: Hashing, note_unread: Callable[[str], None]
) -> list[Weight]:
    if hashing == "everything" and state.remembers_calls(layer):
        note_unread(f"{quoted(layer.name)} has a state from earlier calls")
    if not _is_of_keras_3(layer):
        return state.listed(layer, hashing)
    try:
        return state.saved(layer, entry, hashing)
    except Exception as error:  # the layer's own code runs in here
        note_unread(f"{quoted(layer.name)} cannot be saved ({one_line(error)})")
        return state.weights_of(layer, hashing)


def _is_of_keras_3(layer: Any) -> bool:
    return hasattr(layer, "stateless_call")


def _by_name(model: Any, entry: Any) -> dict[str, Any]:
    """Return a model's layers by the names that they have in its configuration."""
    names = [layer.name for layer in model.layers]
    return dict(zip(config.names_in(entry, names), model.layers, strict=True))
