"""Numbers in the places of a model's open sizes."""

from collections.abc import Mapping
from functools import cache

from msgspec.structs import replace

from opscope.ir import Dim, Model, SequenceType, TensorType, TupleType, Type, Value
from opscope.ir.model import SIZE_OF
from opscope.shapes.claims import as_dim, dims_in
from opscope.shapes.formulas import Size, symbol
from opscope.shapes.parsing import parse, symbols_in
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import quoted, shorten

BATCH = "batch"
"""The name under which the first size of inputs can be given, where it is open and has none."""

_LARGEST_SIZE = 2**63 - 1


def checked(dims: Mapping[str, int]) -> Mapping[str, int]:
    """Return the sizes that a user gave, if a tensor can have each."""
    for name, size in dims.items():
        if type(size) is not int or not 0 <= size <= _LARGEST_SIZE:
            raise OpscopeError(
                f"the size of {quoted(name)} is {size!r}; give a whole number from 0"
            )
    return dims


def open_sizes(model: Model) -> list[str]:
    """Return the names under which the inputs' open sizes can be given numbers."""
    inputs = [model.values[id] for id in model.main.inputs]
    dims = (dim for value in inputs for dim in dims_in(value.type) if isinstance(dim, str))
    unnamed = [name for value in inputs for name in unnamed_sizes(value).values()]
    return list(dict.fromkeys(unnamed + [name for dim in dims for name in symbols_in(dim)]))


def needed_sizes(model: Model) -> list[str]:
    """Return the open sizes that do not follow from others."""
    return [name for name in open_sizes(model) if f"{SIZE_OF} {name}" not in model.metadata]


def with_numbers(model: Model, dims: Mapping[str, int]) -> Model:
    """Return a copy of a model with numbers for these sizes in its types, also inside formulas."""
    types = {value.type for value in model.values.values()}
    texts = {dim for type in types for dim in dims_in(type) if isinstance(dim, str)}
    symbols = {name for text in texts for name in symbols_in(text)}
    if unknown := dims.keys() - symbols - texts - set(open_sizes(model)):
        has = shorten(", ".join(sorted({*symbols, *open_sizes(model)})), 200) or "none"
        raise OpscopeError(f"no size is named {quoted(min(unknown))}; the model has {has}")
    dims = _with_sums(model, dims)

    def sizes(given: tuple[Dim, ...] | None) -> tuple[Dim, ...] | None:
        return given and tuple(_pinned(it, dims) if isinstance(it, str) else it for it in given)

    @cache
    def pinned(type: Type | None) -> Type | None:
        match type:
            case TensorType():
                return replace(type, shape=sizes(type.shape), strides=sizes(type.strides))
            case TupleType():
                return TupleType(tuple(map(pinned, type.items)))
            case SequenceType():
                return SequenceType(pinned(type.item))
        return type

    values = {id: replace(value, type=pinned(value.type)) for id, value in model.values.items()}
    for value in map(values.__getitem__, model.main.inputs):
        unnamed = {axis: it for axis, it in unnamed_sizes(value).items() if it not in symbols}
        if unnamed and isinstance(value.type, TensorType):
            shape = enumerate(value.type.shape or ())
            given = tuple(dims.get(unnamed[at]) if at in unnamed else it for at, it in shape)
            value.type = replace(value.type, shape=given)
    return replace(model, values=values)


def _with_sums(model: Model, dims: Mapping[str, int]) -> Mapping[str, int]:
    """Return the sizes with those that follow, as any one of total, past and new does."""
    found = dict(dims)
    for name in open_sizes(model):
        if (formula := model.metadata.get(f"{SIZE_OF} {name}")) is None:
            continue
        missing = [it for it in (name, *symbols_in(formula)) if it not in found]
        at_0, at_1 = (_excess(name, formula, found, size) for size in (0, 1))
        if len(missing) == 1 and at_1 - at_0 in (1, -1):
            size = at_0 * (at_0 - at_1)
            found |= {missing[0]: size} if size >= 0 else {}
        elif not missing and at_0 != 0:
            warn(f"{name} is {formula} in this model, so it cannot be {found[name]}")
    return found


def _excess(name: str, formula: str, known: Mapping[str, int], other: int) -> Size:
    """Return by how much a formula exceeds the size that it is for, if the rest are `other`."""
    return parse(formula, lambda it: known.get(it, other)) - known.get(name, other)


def _pinned(text: str, dims: Mapping[str, int]) -> Dim:
    if text in dims or dims.keys().isdisjoint(symbols_in(text)):
        return dims.get(text, text)
    return as_dim(parse(text, lambda name: dims[name] if name in dims else symbol(name)))


def unnamed_sizes(input: Value) -> dict[int, str]:
    """Return names for the open sizes of an input that have none, such as `image.2`, by axis."""
    shape = (input.type.shape or ()) if isinstance(input.type, TensorType) else ()
    axes = (axis for axis, size in enumerate(shape) if size is None)
    return {axis: f"{input.name}.{axis}" if axis else BATCH for axis in axes}
