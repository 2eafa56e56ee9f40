"""The sizes on which several tensors have to agree."""

from collections.abc import Iterable
from functools import reduce
from itertools import zip_longest

from opscope.ir.op import UNKNOWN, Shape, UnknownError
from opscope.shapes.formulas import Size, is_named, is_symbol, maximum


def broadcast(shapes: Iterable[Shape | None]) -> Shape:
    """Return the shape to which these stretch, by NumPy's rules."""
    backwards = []
    for shape in shapes:
        if shape is None:
            raise UnknownError
        backwards.append(shape[::-1])
    return tuple([reduce(_stretched, it) for it in zip_longest(*backwards, fillvalue=1)])[::-1]


def agreed(a: Size, b: Size) -> Size:
    """Return the most telling of two sizes that must be equal."""
    if type(a) is int and type(b) is int and a != b:
        raise ValueError
    return max(a, b, key=lambda it: (type(it) is int, is_named(it), it is not UNKNOWN))


def is_sum_for(name: Size, size: Size) -> bool:
    """Return whether a symbol can stand for a sum of others, as a total does for past plus new."""
    if not (is_symbol(name) and is_named(name) and is_named(size)) or type(size) is int:
        return False
    return len(size.terms) == len(size.symbols) > 1 and name.text not in size.symbols


def _stretched(a: Size, b: Size) -> Size:
    if a == 1 or b == 1:
        return b if a == 1 else a
    if a == b or type(a) is int or type(b) is int:
        return agreed(a, b)
    return b if is_sum_for(a, b) else a if is_sum_for(b, a) else maximum(a, b)
