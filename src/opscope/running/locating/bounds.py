"""The numbers at which an op clamps its result."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.meaning import Operand

_OUT_OF_RANGE = 1e4  # a bound from here on is that of a dtype or a mask


def bounds_of(op: Node, contents: Callable[[int], Any]) -> set[float]:
    """Return an op's bounds other than 0. One whose `contents` are None counts as infinite."""
    found = {math.inf if it is None else float(np.ravel(it)[0]) for it in _given(op, contents)}
    return {it for it in found if 0 < abs(it) < _OUT_OF_RANGE or it == math.inf}


def stated_bounds(model: Model, op: Node) -> set[float]:
    found = bounds_of(op, lambda id: model.values[id].data)
    return {float(np.float32(it)) for it in found}


def _given(op: Node, contents: Callable[[int], Any]) -> Iterator[Any]:
    arguments = op.meaning.arguments
    is_extreme = op.meaning.kind in (Kind.MINIMUM, Kind.MAXIMUM)
    for term in ("data", "other") if is_extreme else ("low", "high"):
        given = arguments.get(term, ())
        for item in given if type(given) is tuple else [given]:
            number = contents(op.operands[item.position] or 0) if type(item) is Operand else item
            if number is None and not is_extreme:
                yield None
            elif (
                number is not None
                and np.size(number) == 1
                and np.isfinite(np.float64(np.ravel(number)[0]))
            ):
                yield number
