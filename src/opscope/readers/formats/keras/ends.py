"""The inputs and outputs of a model: their keys, and the settings of input layers."""

from collections.abc import Mapping
from typing import Any

from opscope.readers.formats.keras import classes, config, settings
from opscope.readers.formats.keras.config import Reference
from opscope.readers.formats.keras.wiring import Wiring
from opscope.support.errors import OpscopeError
from opscope.support.words import plural

_TYPE = ("batch_shape", "batch_input_shape", "dtype", "input_dtype")


def bound(wired: Wiring, given: Mapping[str, str]) -> dict[Reference, str]:
    """Return the value for each input of a nested model, by key, by name or else by position."""
    by_key = {_key_at(place): key for place, key in given.items()}
    for named in (
        {_key_at(place): it for place, it in wired.inputs.items()},
        {it.layer: it for it in wired.inputs.values()},
    ):
        if named.keys() <= by_key.keys():
            return {reference: by_key[name] for name, reference in named.items()}
    if len(given) != len(wired.inputs):
        takes = plural(len(wired.inputs), "input")
        raise OpscopeError(f"a nested model with {takes} is called on {len(given)}")
    return dict(zip(wired.inputs.values(), given.values(), strict=True))


def _key_at(place: str) -> str:
    """Return `mean` for the place `[mean]`."""
    return place.removeprefix("[").replace("]", "", 1)


def keys(wired: Wiring) -> dict[str, list[str]]:
    """Return how a model's inputs and outputs nest, unless they are plain lists."""
    ends = {"input keys": wired.inputs, "output keys": wired.outputs}
    return {
        name: list(map(_key_at, places))
        for name, places in ends.items()
        if not all(map(config.is_in_order, places))
    }


def details_of_input(wired: Wiring, reference: Reference) -> dict[str, Any]:
    """Return the settings of an input layer, such as `sparse`, besides its type."""
    if reference.call < 0:  # a Sequential has left it out
        return {}
    own = settings.of_layer(layer := wired.layers[reference.layer])
    origin = classes.full_name(layer)
    own |= {} if origin == "InputLayer" else {"class": origin}
    return {key: value for key, value in own.items() if value and key not in _TYPE}


def details_of_nested_inputs(wired: Wiring) -> dict[str, Any]:
    """Return what the inputs of a nested model say. Each casts its value to its own dtype."""
    found: dict[str, Any] = {}
    for position, reference in enumerate(wired.inputs.values()):
        if reference.call >= 0:
            type = config.input_type(wired.layers[reference.layer])
            own = details_of_input(wired, reference)
            own |= {"dtype": type.dtype} if type and type.dtype not in (None, "float32") else {}
            found |= {f"{key} of input {position}": it for key, it in own.items()}
    return found
