"""The inputs of a run: those that the user gave, and seeded random ones that are valid."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node, TensorType, Value
from opscope.ir.kinds import Kind
from opscope.ir.traits import category
from opscope.running.tensors import Array, TensorFile, as_array, dtype_named
from opscope.shapes.parsing import symbols_in
from opscope.shapes.pinning import checked, with_numbers
from opscope.support import limits
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import quoted, some

GivenInputs = str | os.PathLike[str] | Mapping[str, Any] | None
"""An .npz, .npy or safetensors file, or tensors by name."""

_BATCH, _LENGTH, _IMAGE_SIDE = 1, 16, 64
_POSITIVE_NAME = re.compile(r"scale|speed|temperature|sigma")
_NEEDS_POSITIVE = {"log", "sqrt", "rsqrt", "reciprocal"}


class Feeds(NamedTuple):
    """A tensor for each input of a model."""

    arrays: dict[str, Array]
    """By name, in the order of the model's inputs."""
    origin: str
    """Where they came from, in words, such as `seeded random inputs (batch=1)`."""
    dims: Mapping[str, int] = {}
    """The number that each symbolic size got."""


def feeds_for(
    model: Model, given: GivenInputs = None, dims: Mapping[str, int] | None = None
) -> Feeds:
    """Return the given inputs, checked against the model, and random ones for the rest."""
    inputs = [model.values[id] for id in model.main.inputs]
    where = os.fspath(given) if isinstance(given, str | os.PathLike) else "the arguments"
    arrays = {} if given is None else _given(inputs, given, where)
    sizes = _sizes(inputs, arrays, checked(dims or {}))
    missing = [value for value in inputs if value.name not in arrays]
    flow = Flow(with_numbers(model, sizes) if sizes else model)
    origins = [f"inputs from {where}"] if arrays else []
    if missing:
        made = {value.name: _random(flow, flow.model.values[value.id]) for value in missing}
        chosen = ", ".join(f"{name}={size}" for name, size in sizes.items())
        which = f"values for {some(list(made))}" if arrays else "inputs"
        origins.append(f"seeded random {which}" + (f" ({chosen})" if chosen else ""))
        arrays |= made
    ordered = {value.name: arrays[value.name] for value in inputs}
    return Feeds(ordered, " and ".join(origins) or "no inputs", sizes)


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
    with np.errstate(all="ignore"):
        cast = array.astype(_dtype(value), copy=False)
    if cast.dtype.kind in "biu" and not np.array_equal(cast, array):
        raise misfit
    return cast


def _given(inputs: list[Value], given: GivenInputs, where: str) -> dict[str, Array]:
    tensors = TensorFile(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(tensors, Mapping):
        raise OpscopeError("give the inputs as a file, or as a dict of tensors by name")
    by_name = {f"arr_{index}": value for index, value in enumerate(inputs)}  # as `savez` has them
    by_name |= {value.name: value for value in inputs}
    known, unknown = (
        [it for it in tensors if it in by_name],
        [it for it in tensors if it not in by_name],
    )
    if inputs and (not known or (unknown and len(known) < len(inputs))):  # a name may be mistyped
        what = f"{some(unknown)} is no input of the model" if unknown else "there is no tensor"
        raise OpscopeError(f"{where}: {what}; it takes {some([it.name for it in inputs], 8)}")
    if unknown:
        warn(f"{where}: {some(unknown)} is no input of the model, and is left out")
    return {by_name[it].name: fitted(as_array(tensors[it]), by_name[it], where) for it in known}


def _sizes(
    inputs: list[Value], arrays: dict[str, Array], dims: Mapping[str, int]
) -> dict[str, int]:
    """Return a number for each symbol: that of a given tensor, the user's, or a small one."""
    sizes = dict(dims)
    for value in sorted(inputs, key=lambda value: value.name not in arrays):
        shape = _tensor_type(value).shape or ()
        for axis, dim in enumerate(shape):
            if not isinstance(dim, str):
                continue
            if value.name in arrays:
                size = sizes[dim] = arrays[value.name].shape[axis]
                if dims.get(dim, size) != size:
                    raise OpscopeError(f"{quoted(dim)} is {size} in the inputs; drop its --dim")
            else:
                is_formula = re.search(r"[-+*/(]", dim) and dim not in sizes
                for symbol in symbols_in(dim) if is_formula else [dim]:
                    sizes.setdefault(symbol, _default_size(value, axis, symbol))
    return sizes


def _default_size(value: Value, axis: int, symbol: str = "") -> int:
    shape = _tensor_type(value).shape or ()
    if "batch" in symbol.lower() or (axis == 0 and len(shape) > 1):
        return _BATCH
    is_image = len(shape) == 4 and not re.search("past|key|value|mask|cache", value.name)
    return (3 if axis == 1 and "channel" in symbol else _IMAGE_SIDE) if is_image else _LENGTH


def _random(flow: Flow, value: Value) -> Array:
    """Return numbers that suit the input's name, and the ops that take it."""
    if (its_type := _tensor_type(value)).shape is None or its_type.dtype == "string":
        raise OpscopeError(f"cannot make up {quoted(value.name)}, a {its_type}; give --inputs")
    shape = [
        dim if isinstance(dim, int) and dim >= 0 else _default_size(value, axis)
        for axis, dim in enumerate(its_type.shape)
    ]
    limits.RUN_MEMORY.check(np.prod(shape, dtype=float) * 8 / 2**20)
    dtype, name = _dtype(value), value.name.lower()
    random = np.random.default_rng(zlib.crc32(repr((value.id, shape)).encode()))
    uses = list(_uses(flow, value))
    if "mask" in name and shape:
        return _mask(flow, shape, dtype)
    if dtype.kind == "b":
        return np.asarray(
            random.random(shape) < 0.5 if np.prod(shape) > 1 else np.zeros(shape, bool)
        )
    if dtype.kind not in "iu":
        kinds = {flow.model.traits_of(node).kind for node, _ in uses}
        is_positive = _POSITIVE_NAME.search(name) or kinds & _NEEDS_POSITIVE
        numbers = random.uniform(0.5, 1.5, shape) if is_positive else random.normal(size=shape)
        return np.asarray(numbers).astype(dtype)
    rows = min(_table_sizes(flow.model, uses), default=None)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (rows or shape[-1] or 1), shape).astype(dtype)
    if rows is None and "len" in name:
        return np.full(shape, _sequence_length(flow.model), dtype)
    if rows is None and dtype.itemsize > 1:  # 0 and 1 suit most things, and a lone 1 is a count
        return np.asarray(random.integers(np.prod(shape) == 1, 2, shape, dtype))
    limit = np.iinfo(dtype).max + 1
    return np.asarray(random.integers(0, min(rows or limit, limit), shape, dtype))


def _mask(flow: Flow, shape: list[int], dtype: np.dtype[Any]) -> Array:
    """Return ones, with padding at the end of the last row, unless that would be in a cache."""
    mask = np.ones(shape, dtype)
    names = (flow.model.values[id].name for id in flow.model.main.inputs)
    if mask.size and not any("past" in name for name in names):
        mask.reshape(-1, shape[-1])[-1, shape[-1] - shape[-1] // 4 :] = 0
    return mask


def _uses(flow: Flow, value: Value) -> Iterator[tuple[Node, int]]:
    """Yield each op that takes the value's numbers, however they were moved, and at which place."""
    model, reached, seen = flow.model, [value.id], {value.id}
    for id in reached:
        for node in flow.users.get(id, ()):
            traits, position = model.traits_of(node), node.operands.index(id)
            yield node, position
            onward: list[int | None] = []
            if traits.kind == Kind.CALL:
                onward = [it for body in flow.bodies(node) for it in body.inputs[position:][:1]]
            elif traits.kind == Kind.SELECT and position:
                onward = [*node.results]
            elif category(traits) == "movement" and traits.kind not in (Kind.SHAPE, Kind.FILL):
                onward = [*node.results] if position == 0 or traits.kind == Kind.CONCAT else []
            fresh = [it for it in onward if it is not None and it not in seen]
            seen.update(fresh)
            reached += fresh


def _table_sizes(model: Model, uses: list[tuple[Node, int]]) -> Iterator[int]:
    """Yield the number of rows of each table in which these uses look a value up."""
    for node, position in uses:
        if model.traits_of(node).kind not in (Kind.GATHER, Kind.EMBEDDING) or position != 1:
            continue
        table = None if node.operands[0] is None else model.values[node.operands[0]].type
        if isinstance(table, TensorType) and (shape := table.shape):
            axis = model.settings_of(node).get("axis")
            in_reach = [shape[axis % len(shape)]] if isinstance(axis, int) else shape
            yield from (dim for dim in in_reach if isinstance(dim, int) and dim > 0)


def _sequence_length(model: Model) -> int:
    shapes = (_tensor_type(model.values[id]).shape or () for id in model.main.inputs)
    lengths = (shape[1] for shape in shapes if len(shape) > 1)
    return next((length for length in lengths if isinstance(length, int)), 1)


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
