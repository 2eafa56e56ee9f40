"""Weighs what a file says of a value against what follows from the inputs."""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from opscope.ir import Dim, Model, ScalarType, SequenceType, TensorType, TupleType, Type
from opscope.ir.op import UNKNOWN, Shape, Tensor
from opscope.shapes.broadcasting import is_sum_for
from opscope.shapes.formulas import UNNAMED, Formula, Size, is_named, substituted, symbol
from opscope.shapes.parsing import parse, symbols_in

_LONGEST_SHOWN = 96
_HIGHEST_RANK = 64
_TRIALS = 4
_ROUND_SIZE = 64
_MAGNIFICATIONS = 1, 2**6, 2**12
_MADE_UP_NAME = re.compile(r".*_dim_\d+|unk__\d+")
"""What exporters call the sizes that they could not work out."""


class Verdict(NamedTuple):
    tensor: Tensor
    """What later ops take the value for."""
    type: Type | None
    is_contradiction: bool = False


def dims_in(type: Type | None) -> Iterator[Dim]:
    match type:
        case TensorType():
            yield from type.shape or ()
        case TupleType():
            yield from (dim for item in type.items for dim in dims_in(item))
        case SequenceType():
            yield from dims_in(type.item)


def as_dim(size: Size) -> Dim:
    """Return a size as a type holds it. A formula that nobody could read is left unknown."""
    if type(size) is int:
        return size if size >= 0 else None
    return size.text if is_named(size) and len(size.text) <= _LONGEST_SHOWN else None


class Claims:
    """The stored types of one model, in the symbols of its inputs."""

    def __init__(self, model: Model) -> None:
        dims = (dim for id in model.main.inputs for dim in dims_in(model.values[id].type))
        texts = {dim for dim in dims if isinstance(dim, str)}
        # `batch-size` is a name, and `past + 1` is a formula if `past` is a size of its own.
        self._names = {
            text for text in texts if text.isidentifier() or texts.isdisjoint(symbols_in(text))
        }
        self._given = self._names.union(*map(symbols_in, texts - self._names))
        self._serials = count()
        self.made_up = 0
        """How many unknown sizes have been given a symbol."""
        self.sums: dict[str, Formula] = {}
        """The sizes of inputs that have turned out to be sums of others."""

    def tensor(self, type: Type | None) -> Tensor:
        match type:
            case TensorType(dtype, shape):
                return Tensor(dtype, None if shape is None else tuple(map(self._size, shape)))
            case TupleType(items):
                return Tensor(items=tuple(map(self.tensor, items)))
            case ScalarType(dtype):
                return Tensor({"int": "int64", "float": "float64"}.get(dtype, dtype), ())
        return Tensor()

    def with_symbols(self, tensor: Tensor) -> Tensor:
        """Return a tensor with a symbol for each unknown size, so that it can cancel later."""
        if tensor.shape is None or UNKNOWN not in tensor.shape:
            return tensor
        self.made_up += 1
        sizes = [
            symbol(f"{UNNAMED}{next(self._serials)}") if size is UNKNOWN else size
            for size in tensor.shape
        ]
        return replace(tensor, shape=tuple(sizes))

    def note_equal(self, name: Size, size: Size) -> bool:
        """Take in that two sizes are equal, and return whether that makes the first a sum."""
        is_sum = is_sum_for(name, size) and self._follows(name) and self._follows(size)
        if is_sum and self.sums.keys().isdisjoint(size.symbols):
            self.sums.setdefault(name.text, size)
        return is_sum

    def with_named_sums(self, type: Type | None) -> Type | None:
        """Return a type in which each of the `sums` goes by its name."""
        names: dict[Dim, str] = {size.text: name for name, size in self.sums.items()}
        if not isinstance(type, TensorType) or names.keys().isdisjoint(type.shape or ()):
            return type
        return replace(type, shape=tuple([names.get(dim, dim) for dim in type.shape or ()]))

    def weigh(self, type: Type | None, stated: Tensor, found: Tensor, is_trusted: bool) -> Verdict:
        """Return what a value is, given its stored type and what its op makes of its operands."""
        if found.shape is not None and not _is_possible(found.shape):
            found = Tensor(found.dtype)
        dtype, data = stated.dtype or found.dtype, stated.data or found.data
        if not isinstance(type, TensorType | None) or found.items is not None:
            if isinstance(type, TupleType) and stated.items and found.items:
                padded = found.items + (Tensor(),) * len(type.items)
                parts = zip(type.items, stated.items, padded, strict=False)
                verdicts = [self.weigh(*part, is_trusted=True) for part in parts]
                tensor = Tensor(items=tuple(self.with_symbols(it.tensor) for it in verdicts))
                items = tuple(it.type for it in verdicts)
                return Verdict(tensor, type if items == type.items else TupleType(items))
            is_found = found.shape is not None or found.items is not None
            is_a_tensor = isinstance(type, TensorType)
            return Verdict(
                found if is_found and not (stated.items or is_a_tensor) else stated, type
            )
        sizes, dims, is_contradiction = stated.shape, type.shape if type else None, False
        if found.shape is not None:
            is_alike = sizes is not None and len(sizes) == len(found.shape)
            if sizes is not None and dims is not None and is_alike:
                weighed = [
                    self._weigh_size(*it, is_trusted)
                    for it in zip(dims, sizes, found.shape, strict=True)
                ]
                sizes, dims = tuple([it[0] for it in weighed]), tuple([it[1] for it in weighed])
                is_contradiction = any(it[2] for it in weighed)
            elif sizes is None or not is_trusted:
                is_contradiction = sizes is not None
                sizes, dims = found.shape, tuple(map(as_dim, found.shape))
            else:
                sizes = found.shape
        if type is None:
            type = TensorType(dtype, dims) if dtype or dims is not None else None
        elif (type.dtype, type.shape) != (dtype, dims):
            type = replace(type, dtype=dtype, shape=dims)
        return Verdict(Tensor(dtype, sizes, data), type, is_contradiction)

    def _weigh_size(
        self, dim: Dim, stated: Size, found: Size, is_trusted: bool
    ) -> tuple[Size, Dim, bool]:
        """Return the size to go on with, the one to show, and whether the file is wrong."""
        if stated is UNKNOWN:
            return found, as_dim(found), False
        if stated == found or not self._follows(found):
            return stated, dim, False
        if not self._follows(stated) or self.note_equal(stated, found):  # only another name
            is_made_up = type(found) is int or _MADE_UP_NAME.fullmatch(str(dim))
            return found, as_dim(found) if is_made_up else dim, False
        if is_trusted:
            return stated, dim, False
        if type(found) is int and type(stated) is not int:  # the model fixes it
            return found, found, False
        trials = [self._agree(stated, found, trial) for trial in range(_TRIALS)]
        if all(trials):
            return stated, dim, False
        return found, as_dim(found), not any(trials)

    def _follows(self, size: Size) -> bool:
        """Return whether the sizes of the inputs settle a size."""
        return type(size) is int or (type(size) is Formula and size.symbols <= self._given)

    def _agree(self, a: Size, b: Size, trial: int) -> bool:
        """Return whether two sizes are equal for some inputs that are large enough for both."""
        for magnification in _MAGNIFICATIONS:
            numbers = [self._tried(size, trial, magnification) for size in (a, b)]
            if all(type(number) is int and number > 0 for number in numbers):
                break
        return bool(numbers[0] == numbers[1])

    def _tried(self, size: Size, trial: int, magnification: int) -> Size:
        """Return a size for some numbers in place of the symbols. The first trial's are round."""

        def number(name: str) -> Size:
            seed = crc32(f"{trial} {name}".encode(errors="replace"))
            if not trial:
                return _ROUND_SIZE * magnification * (1 + seed % 3)
            return 33 * magnification + seed % (31 * magnification)

        try:
            return substituted(
                substituted(size, lambda it: self.sums.get(it) or symbol(it)), number
            )
        except ZeroDivisionError:
            return UNKNOWN

    def _size(self, dim: Dim) -> Size:
        if not isinstance(dim, str):
            return UNKNOWN if dim is None else dim
        size = UNKNOWN if dim in self._names else parse(dim, symbol)
        return symbol(dim) if size is UNKNOWN else size


def _is_possible(shape: Shape) -> bool:
    is_in_range = all(0 <= size < 2**63 for size in shape if type(size) is int)
    return is_in_range and len(shape) <= _HIGHEST_RANK
