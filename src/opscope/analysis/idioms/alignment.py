"""Whether each value in a formula lines up with the formula's input, axis for axis.

Trying a formula on one row cannot tell this. Where two sizes are equal, a statistic that is put
back on the wrong axis still broadcasts.
"""

from collections.abc import Sequence

from opscope.analysis.idioms.evaluation import REDUCTIONS, Step
from opscope.analysis.idioms.probing import ENTRY
from opscope.analysis.idioms.search import Search
from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known

_Axes = tuple[int | None, ...]
"""For each axis of a value, the input's axis that it follows, from the end. None is constant."""


def is_aligned(search: Search, entry: int, ops: Sequence[Node], steps: Sequence[Step]) -> bool:
    if (shape := search.shape(entry)) is None:
        return all(_keeps_axes(search, op) for op in ops)
    whole = tuple(None if size == 1 else axis for axis, size in enumerate(shape, -len(shape)))
    followed = {ENTRY: whole}
    for index, (op, step) in enumerate(zip(ops, steps, strict=True)):
        taken = [followed[it] for it in step.operands if type(it) is int and it in followed]
        if not taken or (axes := _result_axes(search, op, taken)) is None:
            return False
        followed[index] = axes
    return _broadcast([followed[len(ops) - 1], whole]) is not None


def _keeps_axes(search: Search, op: Node) -> bool:
    if op.meaning.kind in REDUCTIONS:
        return bool(if_known(lambda: Op.of(search.model, op).get("keepdims")))
    return op.meaning.kind not in (Kind.RESHAPE, Kind.BROADCAST)


def _result_axes(search: Search, op: Node, taken: list[_Axes]) -> _Axes | None:
    kind, first, after = op.meaning.kind, taken[0], search.shape(op.results[0])
    if kind in REDUCTIONS:
        along = search.axes(op) or ()
        axes = dict(enumerate(first, -len(first)))
        if any(axes.get(axis, 0) not in (axis, None) for axis in along):
            return None
        if _keeps_axes(search, op):
            return tuple(None if axis in along else it for axis, it in axes.items())
        return tuple(it for axis, it in axes.items() if axis not in along)
    if kind not in (Kind.RESHAPE, Kind.BROADCAST):
        return _broadcast([*taken, (None,) * len(after or ())])
    before = search.shape(op.operands[0])
    if before is None or after is None or len(before) != len(first):
        return None
    if kind is Kind.BROADCAST:
        places = search.placement(op) or range(len(after) - len(first), len(after))
        placed = dict(zip(places, first, strict=False))
    else:  # it may only add and drop axes of size 1
        wide = [(size, it) for size, it in zip(before, first, strict=True) if size != 1]
        kept = [axis for axis, size in enumerate(after) if size != 1]
        pairs = list(zip(kept, wide, strict=False))
        if len(kept) != len(wide) or any(
            after[axis] != size and None not in (after[axis], size) for axis, (size, _) in pairs
        ):
            return None
        placed = {axis: it for axis, (_, it) in pairs}
    return tuple(map(placed.get, range(len(after))))


def _broadcast(operands: list[_Axes]) -> _Axes | None:
    """Return the axes of an elementwise result, unless two meet in one, or one is in two places."""
    rank = max(map(len, operands))
    padded = ((None,) * (rank - len(axes)) + axes for axes in operands)
    meeting = [set(filter(None, column)) for column in zip(*padded, strict=True)]
    if any(len(axes) > 1 for axes in meeting) or sum(map(len, meeting)) > len(
        set().union(*meeting)
    ):
        return None
    return tuple(next(iter(axes), None) for axes in meeting)
