"""An op's meaning together with its operands: what shapes, counts and idioms read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from math import prod
from typing import Any, NamedTuple, Self, TypeVar

from msgspec import Struct

from opscope.ir.kinds import Kind
from opscope.ir.meaning import Meaning, Operand
from opscope.ir.model import MAX_KEPT_ELEMENTS, Model, Node, TensorLiteral
from opscope.ir.types import TensorType

_Found = TypeVar("_Found")
_NO_END = 2**31 - 1

Shape = tuple[Any, ...]
"""Its sizes are those of types, or during inference those that `shapes/` computes with."""


class UnknownError(LookupError):
    """A shape or an argument that is asked for is not known."""


MISFITS = (LookupError, ValueError, ArithmeticError)
"""What reading an op raises if a fact is unknown, or its operands do not fit its kind."""


class _UnknownNumber:
    """A number that is not known. So is any that is computed from it."""

    def _itself(self, *_: object) -> Self:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _itself
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _itself


UNKNOWN: Any = _UnknownNumber()


class Tensor(Struct, frozen=True, eq=False, gc=False):
    """What is known of an operand or a result."""

    dtype: str | None = None
    shape: Shape | None = None
    data: tuple[Any, ...] | None = None
    items: tuple[Tensor, ...] | None = None
    """Those of a tuple or a list."""


class Range(NamedTuple):
    """The elements that a slice takes along one axis. A bound of None is the axis's own."""

    start: Any
    end: Any
    step: int


class Cut(NamedTuple):
    """What a slice does, as an index in Python would say it."""

    ranges: dict[int, Range]
    dropped: tuple[int, ...] = ()
    """The axes of the operand from which it takes a single element."""
    added: tuple[int, ...] = ()
    """The axes of the result that are new."""


class Axes(NamedTuple):
    """The axes that a layout names."""

    letters: dict[str, int]
    space: list[int]


def if_known(read: Callable[[], _Found]) -> _Found | None:
    """Return what one of the methods of an `Op` finds, or None."""
    try:
        return read()
    except MISFITS:
        return None


def shape_of(model: Model, value: int | None) -> Shape | None:
    type = None if value is None else model.values[value].type
    return type.shape if isinstance(type, TensorType) else None


def operands_of(model: Model, node: Node, term: str) -> list[int | None]:
    """Return the values that play one part in an op, also where they come to it as one tuple."""
    found = [node.operands[at] for at in node.meaning.positions(term)]
    packer = _packer(model, found[0]) if len(found) == 1 else None
    return list(packer.operands) if packer else found


def operand_of(node: Node, term: str) -> int | None:
    """Return the value that plays one part in an op."""
    argument = node.meaning.arguments.get(term)
    return node.operands[argument.position] if type(argument) is Operand else None


class Op:
    """Reads an op's arguments by their terms. Asking for what is not known is an `UnknownError`."""

    __slots__ = ("arguments", "kind", "operands", "results")

    def __init__(
        self, meaning: Meaning, operands: Sequence[Tensor], results: Sequence[Tensor]
    ) -> None:
        self.kind, self.arguments = meaning.kind, meaning.arguments
        self.operands, self.results = operands, results

    @classmethod
    def of(cls, model: Model, node: Node) -> Self:
        operands = [_tensor(model, id, with_items=True) for id in node.operands]
        return cls(node.meaning, operands, [_tensor(model, id) for id in node.results])

    def with_data(self, shape: Shape) -> Self:
        """Return the op as it would be on `data` of another shape."""
        other = copy(self)
        other.operands = [*self.operands, Tensor(self.tensor().dtype, shape)]
        other.arguments = self.arguments | {"data": Operand(len(self.operands))}
        return other

    def has(self, term: str) -> bool:
        return term in self.arguments

    def tensors(self, term: str = "data") -> list[Tensor]:
        """Return the tensors that play a part. A number stands for a scalar."""
        argument = self.arguments.get(term, ())
        found = [self._tensor(it) for it in (argument if type(argument) is tuple else [argument])]
        return list(found[0].items) if len(found) == 1 and found[0].items is not None else found

    def tensor(self, term: str = "data") -> Tensor:
        """Return the tensor that plays a part, or the first of several."""
        argument = self.arguments[term]
        several = argument if type(argument) is tuple else ()
        return self._tensor(next((it for it in several if type(it) is Operand), argument))

    def result_dtype(self, default: str | None) -> str | None:
        dtype: str | None = (
            self.tensor("like").dtype if self.has("like") else self.get("dtype", default)
        )
        return dtype

    def shape(self, term: str = "data") -> Shape:
        if (shape := self.tensor(term).shape) is None:
            raise UnknownError
        return shape

    def elements(self, term: str, default: tuple[Any, ...] | None = None) -> tuple[Any, ...]:
        """Return the elements of an argument, a setting or an operand. Some may be UNKNOWN."""
        if term not in self.arguments and default is not None:
            return default
        argument = self.arguments[term]
        if type(argument) is tuple and not any(type(it) in (Operand, tuple) for it in argument):
            return argument
        return tuple([element for tensor in self.tensors(term) for element in contents(tensor)])

    def get(self, term: str, default: Any = None) -> Any:
        """Return an argument that is one number, flag or word."""
        if term not in self.arguments:
            return default
        (element,) = self.elements(term)
        if element is UNKNOWN:
            raise UnknownError
        return element

    def integers(self, term: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
        found = self.elements(term, default)
        if not all(type(element) is int for element in found):
            raise UnknownError
        return found

    def sizes(self, term: str, default: Shape | None = None) -> Shape:
        """Return an argument's elements as sizes, which are UNKNOWN where they are no integers."""
        return tuple(map(_as_size, self.elements(term, default)))

    def axes(self, rank: int, term: str = "axes") -> tuple[int, ...]:
        """Return axes of a tensor of this rank, counted from its start."""
        return tuple([range(rank)[axis] for axis in self.integers(term)])

    def axes_from_end(self) -> tuple[int, ...]:
        """Return the op's axes in order. Those that the file counts from the end need no rank."""
        axes = self.integers("axes", ())
        if axes and max(axes) < 0 and (axes == (-1,) or not self.get("flattens")):
            return tuple(sorted(axes))
        rank = max(len(tensor.shape or ()) for tensor in self.tensors())
        rank = rank or len(self.shape())
        found = self.axes(rank) if axes or self.get("only_listed") else range(rank)
        found = range(found[0], rank) if self.get("flattens") else found
        return tuple(sorted(axis - rank for axis in found))

    def order(self) -> tuple[int, ...]:
        """Return the operand's axis for each axis of a transpose's result."""
        if order := self.integers("order", ()):
            return self.axes(len(order), "order")
        axes = list(range(len(self.shape())))
        if not self.has("axes"):
            return tuple(reversed(axes))
        a, b = self.axes(len(axes))
        axes[a], axes[b] = b, a
        return tuple(axes)

    def summed_axes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the axes of each factor that a product sums over, counted from the end."""
        if not self.has("axes"):
            data, weight = self.get("transposes_data"), self.get("transposes_weight")
            return (-2 if data else -1,), (-1 if weight else -2,)
        ranks = len(self.shape()), len(self.shape("weight"))
        return (
            tuple([axis - ranks[0] for axis in self.axes(ranks[0])]),
            tuple([axis - ranks[1] for axis in self.axes(ranks[1], "weight_axes")]),
        )

    def lines_up_at_the_end(self) -> bool:
        """Return whether the operands of an elementwise op broadcast as those of NumPy do."""
        axis = self.get("axes", -1)
        return bool(axis == -1 or axis + len(self.shape("other")) == len(self.shape()))

    def layout(self, rank: int, term: str = "layout", default: str = "NC*") -> Axes:
        """Return the axes that a layout names. One without a * names the last axes."""
        before, star, after = str(self.get(term, default)).partition("*")
        digits = "0123456789"[: max(0, rank - len(before) - len(after))] if star else ""
        letters = before + digits + after
        if len(letters) > rank or (star and len(letters) < rank):
            raise ValueError
        found = {letter: axis for axis, letter in enumerate(letters, rank - len(letters))}
        return Axes(found, [found[digit] for digit in sorted(filter(str.isdigit, found))])

    def cut(self) -> Cut:
        """Return what a slice takes, by axis as the file counts them."""
        if self.has("index"):
            (axis,), (index,) = self.integers("axes"), self.sizes("index")
            return Cut({axis: _single(index)}, (axis,))
        starts = self.sizes("starts", (0,))
        if self.has("sizes"):
            pairs = zip(starts, self.sizes("sizes"), strict=True)
            ends = [None if size == -1 else start + size for start, size in pairs]
        else:
            ends = [_as_end(end) for end in self.sizes("ends", (_NO_END,) * len(starts))]
        steps = self.integers("steps", (1,) * len(starts))
        ranges = [Range(*bounds) for bounds in zip(starts, ends, steps, strict=True)]
        if self.has("masks"):
            return _masked(ranges, *self.integers("masks"))
        axes = self.integers("axes", tuple(range(len(starts))))
        return Cut(dict(zip(axes, ranges, strict=True)), self.integers("drops", ()))

    def ranges(self) -> dict[int, Range]:
        """Return what a plain slice with constant bounds takes, along the axes that it shortens."""
        ranges, dropped, added = self.cut()
        if (
            dropped
            or added
            or not all(type(it) is int for part in ranges.values() for it in part if it is not None)
        ):
            raise UnknownError
        shape, found = self.tensor().shape or (), {}
        for axis, (start, end, step) in ranges.items():
            size = shape[axis] if -len(shape) <= axis < len(shape) else None
            if start or step != 1 or end not in (None, size):
                found[axis] = Range(start or 0 if step > 0 else start, end, step)
        return found

    def _tensor(self, argument: Any) -> Tensor:
        if type(argument) is Operand:
            return self.operands[argument.position]
        if type(argument) is TensorLiteral:
            return Tensor(argument.type.dtype, argument.type.shape, argument.data)
        if type(argument) is tuple:
            return Tensor(None, (len(argument),), argument)
        return Tensor(None, (), (argument,))


def contents(tensor: Tensor) -> tuple[Any, ...]:
    """Return each element of a small tensor, or UNKNOWN in its place."""
    shape, data = tensor.shape, tensor.data
    size = prod(shape) if shape is not None and all(type(it) is int for it in shape) else None
    if data is not None and (size is None or size == len(data)):
        return data
    if size is None or size > MAX_KEPT_ELEMENTS:
        raise UnknownError
    return (data if data and len(data) == 1 else (UNKNOWN,)) * size


def _as_size(element: Any) -> Any:
    if type(element) is float and element.is_integer():
        return int(element)
    return UNKNOWN if isinstance(element, float | str | tuple | None) else element


def _as_end(end: Any) -> Any:
    return None if type(end) is int and end >= _NO_END else end


def _single(index: Any) -> Range:
    return Range(index, None if index == -1 else index + 1, 1)


def _masked(
    ranges: list[Range], begins: int, ends: int, ellipsis: int, new: int, dropped: int
) -> Cut:
    """Return the cut of a strided slice, in whose masks each bit is for one item of the index."""
    items = [1 << at for at in range(len(ranges))]
    split = next((at for at, bit in enumerate(items) if ellipsis & bit), len(items))
    cut, drops, adds = dict[int, Range](), [], []
    for places, way in (range(split), 1), (range(len(items) - 1, split, -1), -1):
        taken = made = min(way, 0)
        for at in places:
            bit, (start, end, step) = items[at], ranges[at]
            if new & bit:
                adds.append(made)
            elif dropped & bit:
                cut[taken] = _single(start)
                drops.append(taken)
            else:
                cut[taken] = Range(
                    None if begins & bit else start, None if ends & bit else end, step
                )
            taken += 0 if new & bit else way
            made += 0 if dropped & ~new & bit else way
    return Cut(cut, tuple(drops), tuple(adds))


def _packer(model: Model, value: int | None) -> Node | None:
    id = None if value is None else model.values[value].producer
    node = None if id is None else model.nodes.get(id)
    return node if node and node.meaning.kind is Kind.TUPLE and not node.attributes else None


def _tensor(model: Model, id: int | None, with_items: bool = False) -> Tensor:
    if id is None:
        return Tensor()
    value = model.values[id]
    if isinstance(type := value.type, TensorType):
        return Tensor(type.dtype, type.shape, value.data)
    if with_items and value.data is None and (packer := _packer(model, id)):
        return Tensor(items=tuple(_tensor(model, item) for item in packer.operands))
    return Tensor(data=value.data)
