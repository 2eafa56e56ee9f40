"""Follows the elements of small tensors, which is how models compute shapes."""

import math
import operator
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import product
from typing import Any

from opscope.ir.kinds import Kind
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.op import UNKNOWN, Op, Shape, Tensor, contents
from opscope.shapes.formulas import Formula, is_at_least, maximum, minimum

Data = tuple[Any, ...]
_EXACT_IN_FLOAT32 = 2**24


def is_small(shape: Shape | None) -> bool:
    """Return whether a tensor of this shape has few enough elements to follow."""
    if shape is None or not all(type(size) is int for size in shape):
        return False
    return max(shape, default=0) <= MAX_KEPT_ELEMENTS >= math.prod(shape)


def picked(tensor: Tensor, indices: Sequence[Iterable[int]], order: Iterable[int] = ()) -> Data:
    """Return the elements at these indices along each axis, with the axes in this order."""
    data, shape = contents(tensor), tensor.shape or ()
    offsets = [
        [range(size)[index] * math.prod(shape[axis + 1 :]) for index in taken]
        for axis, (size, taken) in enumerate(zip(shape, indices, strict=True))
    ]
    return tuple([data[sum(at)] for at in product(*[offsets[axis] for axis in order] or offsets)])


def stretched(tensor: Tensor, shape: Shape) -> Data:
    """Return the elements of a tensor that is broadcast to a shape."""
    own = (1,) * (len(shape) - len(tensor.shape or ())) + (tensor.shape or ())
    indices = [[0] * size if it == 1 else range(size) for it, size in zip(own, shape, strict=True)]
    return picked(Tensor(None, own, tensor.data), indices)


def joined(tensors: list[Tensor], rows: int) -> Data:
    """Return the elements of tensors that are set side by side, each as this many rows."""
    parts = [(data := contents(tensor), len(data) // rows) for tensor in tensors]
    return tuple(
        [it for row in range(rows) for data, width in parts for it in data[row * width :][:width]]
    )


def converted(element: Any, dtype: str | None) -> Any:
    """Return an element as a tensor of this dtype holds it. A float may hold a formula."""
    if type(element) not in (int, float, bool):
        return element if type(element) is Formula and dtype in _WIDE else UNKNOWN
    if not math.isfinite(element) or dtype not in (*_WIDE, "bool"):
        return UNKNOWN
    if dtype == "float32":
        is_in_range = abs(element) < 2.0**127
        return struct.unpack("f", struct.pack("f", element))[0] if is_in_range else UNKNOWN
    found = {"bool": bool, "float64": float}.get(dtype or "", int)(element)
    return found if abs(found) <= 2 ** (31 if dtype == "int32" else 63) else UNKNOWN


def computed(op: Op, operands: list[Tensor], shape: Shape, dtype: str | None) -> Data | None:
    """Return the elements of an elementwise op's result, if they can be followed."""
    function = _FUNCTIONS.get(op.get("test") or op.get("rounding") or op.kind)
    if not function or op.has("activation") or not is_small(shape):
        return None
    if op.kind is Kind.DIV:
        function = _divided if "float" in (dtype or "") else _truncated
    elif op.get("floors"):
        function = _floored_remainder
    columns = [[_exact(it, tensor.dtype) for it in stretched(tensor, shape)] for tensor in operands]
    arity = _ARITIES.get(function)
    if arity and arity != len(columns):
        raise ValueError
    rows = zip(*columns, strict=True)
    found = (function(*row) if arity else reduce(function, row) for row in rows)
    return tuple([converted(element, dtype) for element in found])


def reduced(op: Op) -> Data | None:
    """Return the one element of a reduction over a whole tensor, if it can be followed."""
    function, tensor = _REDUCTIONS.get(op.kind), op.tensor()
    if not (function and tensor.data) or op.has("initial"):
        return None
    elements = [_exact(element, tensor.dtype) for element in contents(tensor)]
    return (converted(reduce(function, elements), tensor.dtype),)


def _exact(element: Any, dtype: str | None) -> Any:
    """Return a float as it is stored, or as an int if it is whole, which a formula can meet."""
    if type(element) is not float:
        return UNKNOWN if isinstance(element, str | tuple | None) else element
    if element.is_integer() and abs(element) <= _EXACT_IN_FLOAT32:
        return int(element)
    return converted(element, dtype or "float64")


def _are_numbers(*elements: Any) -> bool:
    return all(type(element) in (int, float, bool) for element in elements)


def _divided(a: Any, b: Any) -> Any:
    if _are_numbers(a, b):
        return a / b if b else UNKNOWN
    return a // b if b != 0 and a % b == 0 else UNKNOWN


def _truncated(a: Any, b: Any) -> Any:
    if _are_numbers(a, b):
        return abs(a) // abs(b) * (1 if a * b >= 0 else -1) if b else UNKNOWN
    return a // b if b != 0 and is_at_least(a, 0) and is_at_least(b, 0) else _divided(a, b)


def _floored(a: Any, b: Any) -> Any:
    return a // b if b != 0 else UNKNOWN


def _floored_remainder(a: Any, b: Any) -> Any:
    return a % b if b != 0 else UNKNOWN


def _remainder(a: Any, b: Any) -> Any:
    """Return a remainder where no sign comes into it, as frameworks differ on those."""
    return a % b if b != 0 and _at_most(0, a) is True and _at_most(0, b) is True else UNKNOWN


def _at_most(a: Any, b: Any) -> Any:
    if _are_numbers(a, b):
        return a <= b
    # Only a size that is always below another counts, since a symbol may well be 0.
    if b is not UNKNOWN and (a == b or (a == 0 and is_at_least(b, 1))):
        return True
    return False if type(b) is int and b < 0 and is_at_least(a, 0) else UNKNOWN


def _equal(a: Any, b: Any) -> Any:
    return _both(_at_most(a, b), _at_most(b, a))


def _both(a: Any, b: Any) -> Any:
    return False if False in (a, b) else bool(a and b) if _are_numbers(a, b) else UNKNOWN


def _not(a: Any) -> Any:
    return not a if _are_numbers(a) else UNKNOWN


def _selected(condition: Any, a: Any, b: Any) -> Any:
    return (a if condition else b) if _are_numbers(condition) else a if a == b else UNKNOWN


def _either(of_numbers: Callable[..., Any], of_sizes: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *elements: (of_numbers if _are_numbers(*elements) else of_sizes)(*elements)


_WIDE = ("int32", "int64", "float32", "float64")
_UNARY: dict[str, Callable[..., Any]] = {
    Kind.NEG: operator.neg,
    Kind.ABS: _either(abs, lambda a: a if is_at_least(a, 0) else UNKNOWN),
    Kind.SQRT: lambda a: math.sqrt(a) if _are_numbers(a) and a >= 0 else UNKNOWN,
    Kind.RECIPROCAL: lambda a: _divided(1, a),
    "down": _either(math.floor, lambda a: a),
    "up": _either(math.ceil, lambda a: a),
    "not": _not,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = _UNARY | {
    Kind.ADD: operator.add,
    Kind.SUB: operator.sub,
    Kind.MUL: operator.mul,
    Kind.DIV: _divided,
    Kind.FLOOR_DIV: _floored,
    Kind.MOD: _remainder,
    Kind.MAXIMUM: _either(max, maximum),
    Kind.MINIMUM: _either(min, minimum),
    Kind.SELECT: _selected,
    "==": _equal,
    "!=": lambda a, b: _not(_equal(a, b)),
    "<=": _at_most,
    ">=": lambda a, b: _at_most(b, a),
    "<": lambda a, b: _not(_at_most(b, a)),
    ">": lambda a, b: _not(_at_most(a, b)),
    "and": _both,
    "or": lambda a, b: _not(_both(_not(a), _not(b))),
}
_ARITIES = dict.fromkeys(_UNARY.values(), 1) | {_selected: 3}
_REDUCTIONS = {
    Kind.REDUCE_SUM: _FUNCTIONS[Kind.ADD],
    Kind.REDUCE_PROD: _FUNCTIONS[Kind.MUL],
    Kind.REDUCE_MAX: _FUNCTIONS[Kind.MAXIMUM],
    Kind.REDUCE_MIN: _FUNCTIONS[Kind.MINIMUM],
}
