"""The numbers at which an op clamps its result, or with which it compares its operand."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.meaning import Operand
from opscope.ir.op import Op, if_known, shape_of

_OF_A_DTYPE = 6e4  # a clamp from here on keeps a number within its dtype
_WITH_AN_OPERAND_AS_BOUND = Kind.MINIMUM, Kind.MAXIMUM, Kind.COMPARE


def has_bounds(op: Node) -> bool:
    is_a_clamp = not op.meaning.arguments.keys().isdisjoint(("low", "high"))
    return is_a_clamp or op.meaning.kind in _WITH_AN_OPERAND_AS_BOUND


def bounds_of(op: Node, contents: Callable[[int], Any]) -> set[float]:
    """Return an op's bounds other than 0. A clamp's whose `contents` are None count as infinite."""
    limit = math.inf if op.meaning.kind is Kind.COMPARE else _OF_A_DTYPE
    given = list(_given(op, contents))
    found = {float(np.ravel(it)[0]) for it in given if it is not None and np.size(it) == 1}
    is_unknown = op.meaning.kind is Kind.CLAMP and any(it is None for it in given)
    return {it for it in found if 0 < abs(it) < limit} | ({math.inf} if is_unknown else set())


def stated_bounds(model: Model, op: Node) -> set[float]:
    return {float(np.float32(it)) for it in bounds_of(op, lambda id: model.values[id].data)}


def open_ends(model: Model, op: Node) -> list[int | None] | None:
    """Return where a slice ends along the axes whose sizes are open, if constants say so."""
    ranges = if_known(Op.of(model, op).ranges) if op.meaning.kind is Kind.SLICE else None
    shape = shape_of(model, op.operands[0]) if ranges is not None else None
    if ranges is None or not shape:
        return None
    ends = {axis % len(shape): it.end for axis, it in ranges.items()}
    return [ends.get(axis) for axis, size in enumerate(shape) if not isinstance(size, int)]


def _given(op: Node, contents: Callable[[int], Any]) -> Iterator[Any]:
    is_binary = op.meaning.kind in _WITH_AN_OPERAND_AS_BOUND
    for term in (
        ("other",)
        if op.meaning.kind is Kind.COMPARE
        else ("data", "other")
        if is_binary
        else ("low", "high")
    ):
        given = op.meaning.arguments.get(term, ())
        for item in given if type(given) is tuple else [given]:
            number = contents(op.operands[item.position] or 0) if type(item) is Operand else item
            if not isinstance(np.ravel(number)[0] if np.size(number) else "", str):
                yield number
