"""The inputs of a run: those that the user gave, and seeded random ones that are valid."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from opscope.analysis.flow import Flow
from opscope.ir import Model, TensorType, Value
from opscope.running.inputs import sizes
from opscope.running.inputs.synthetic import Style, made_up
from opscope.running.precisions import scaling_of
from opscope.running.tensors import Array, TensorFile, as_array, dtype_named
from opscope.shapes.pinning import checked, with_numbers
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import quoted, some

GivenInputs = str | os.PathLike[str] | Mapping[str, Any] | None
"""An .npz, .npy or safetensors file, or tensors by name."""


class Sample(dict[str, Array]):
    """Tensors by the names of inputs, and the name by which a message finds them."""

    def __init__(self, name: str, tensors: Mapping[str, Array]) -> None:
        super().__init__(tensors)
        self.name = name


class Feeds(NamedTuple):
    """A tensor for each input of a model."""

    arrays: dict[str, Array]
    """By name, in the order of the model's inputs."""
    dims: Mapping[str, int] = {}
    """The number that each open size got."""
    origin: str = ""
    """Where they came from, in words, such as `seeded random inputs (batch=1)`."""


def feeds_for(
    model: Model, given: GivenInputs = None, dims: Mapping[str, int] | None = None
) -> Feeds:
    """Return the given inputs, checked against the model, and random ones for the rest."""
    arrays = given_arrays(model, given)
    numbers = sizes.chosen(model, sizes.USUAL, known_sizes(model, arrays, dims))
    origin = origin_of(model, given, arrays)
    if numbers and len(arrays) < len(model.main.inputs):
        origin += f" ({sizes_text(numbers)})"
    return completed_feeds(model, arrays, numbers, Style())._replace(origin=origin)


def completed_feeds(
    model: Model, arrays: Mapping[str, Array], numbers: Mapping[str, int], style: Style
) -> Feeds:
    """Return these tensors, and made-up ones at these sizes for the other inputs."""
    names = [model.values[id].name for id in model.main.inputs]
    if arrays.keys() >= set(names):
        return Feeds({name: arrays[name] for name in names}, numbers)
    pinned = with_numbers(model, numbers) if numbers else model
    flow, inputs = Flow(pinned), map(pinned.values.__getitem__, model.main.inputs)
    return Feeds(
        {
            it.name: arrays[it.name] if it.name in arrays else _made_up(flow, it, style)
            for it in inputs
        },
        numbers,
    )


def known_sizes(
    model: Model, arrays: Mapping[str, Array], dims: Mapping[str, int] | None
) -> dict[str, int]:
    """Return the numbers for open sizes that the user's tensors and options give."""
    known = dict(checked(dims or {}))
    for value in (model.values[id] for id in model.main.inputs):
        for name, size in (
            sizes.sizes_in(value, arrays[value.name].shape) if value.name in arrays else ()
        ):
            if (dims or {}).get(name, size) != size:
                raise OpscopeError(f"{quoted(name)} is {size} in the inputs; drop its --dim")
            known[name] = size
    return known


def origin_of(model: Model, given: GivenInputs, arrays: Mapping[str, Array]) -> str:
    """Return where the inputs come from, in words."""
    names = (model.values[id].name for id in model.main.inputs)
    origins = [f"inputs from {_where(given)}"] if arrays else []
    if missing := [name for name in names if name not in arrays]:
        origins.append(f"seeded random {f'values for {some(missing)}' if arrays else 'inputs'}")
    return " and ".join(origins) or "no inputs"


def sizes_text(numbers: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in numbers.items())


def fitted(array: Array, value: Value, where: str) -> Array:
    """Return a tensor in the dtype of an input, if it has the shape and the kind of number."""
    its_type = _tensor_type(value)
    has = TensorType(array.dtype.name, array.shape)
    misfit = OpscopeError(f"{where}: {quoted(value.name)} is {has}, but the model takes {its_type}")
    if its_type.shape is not None and (
        len(its_type.shape) != array.ndim
        or any(_is_fixed(a) and a != b for a, b in zip(its_type.shape, array.shape, strict=True))
    ):
        raise misfit
    if (its_type.dtype == "string") != (array.dtype.kind in "OUS"):
        raise misfit
    if its_type.dtype == "string":
        return array.astype(str).astype(object)
    if (
        its_type.dtype == "float32"
        and array.dtype.kind in "iu"
        and (scaling := scaling_of(its_type))
    ):
        return scaling.real(array)
    with np.errstate(all="ignore"):
        cast = array.astype(_dtype(value), copy=False)
    if cast.dtype.kind in "biu" and not np.array_equal(cast, array):
        raise misfit
    return cast


def given_arrays(model: Model, given: GivenInputs) -> dict[str, Array]:
    """Return the user's tensors by the names of the inputs, each checked against its type."""
    if given is None:
        return {}
    inputs, where = [model.values[id] for id in model.main.inputs], _where(given)
    tensors = TensorFile(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(tensors, Mapping):
        raise OpscopeError("give the inputs as a file, or as a dict of tensors by name")
    by_name = inputs_by_key(model)
    known, unknown = (
        [it for it in tensors if it in by_name],
        [it for it in tensors if it not in by_name],
    )
    if inputs and (not known or (unknown and len(known) < len(inputs))):  # a name may be mistyped
        what = f"{some(unknown)} is no input of the model" if unknown else "there is no tensor"
        raise OpscopeError(f"{where}: {what}; it takes {some([it.name for it in inputs], 8)}")
    if unknown:
        warn(f"{some(unknown)} is no input of the model, and is left out")
    return {by_name[it].name: fitted(as_array(tensors[it]), by_name[it], where) for it in known}


def inputs_by_key(model: Model) -> dict[str, Value]:
    """Return a model's inputs by their names, and by their places as `numpy.savez` has them."""
    inputs = [model.values[id] for id in model.main.inputs]
    return {f"arr_{at}": it for at, it in enumerate(inputs)} | {it.name: it for it in inputs}


def _made_up(flow: Flow, value: Value, style: Style) -> Array:
    its_type = _tensor_type(value)
    shape = tuple(size for size in its_type.shape or () if isinstance(size, int))
    if shape != its_type.shape or its_type.dtype == "string":
        raise OpscopeError(f"cannot make up {quoted(value.name)}, a {its_type}; give --inputs")
    return made_up(flow, value, shape, _dtype(value), style)


def _where(given: GivenInputs) -> str:
    if isinstance(given, Sample):
        return given.name
    return os.fspath(given) if isinstance(given, str | os.PathLike) else "the arguments"


def _is_fixed(dim: object) -> bool:
    return isinstance(dim, int) and dim >= 0


def _tensor_type(value: Value) -> TensorType:
    if not isinstance(value.type, TensorType):
        what = value.type or "of no known type"
        raise OpscopeError(f"the input {quoted(value.name)} is {what}; only tensors can be fed")
    return value.type


def _dtype(value: Value) -> np.dtype[Any]:
    try:
        return dtype_named(_tensor_type(value).dtype or "unknown")
    except TypeError:
        raise OpscopeError(f"cannot feed {quoted(value.name)}, a {value.type}") from None
