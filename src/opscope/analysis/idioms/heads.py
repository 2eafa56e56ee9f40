"""The ops that split a row into heads, join the heads again, and repeat key-value heads."""

from typing import NamedTuple

from opscope.analysis.idioms.search import Search, Shape
from opscope.ir import Node
from opscope.ir.kinds import Kind

HEADS_FIRST = 0, 2, 1, 3
_LONGEST_CHAIN = 6


class Chain(NamedTuple):
    """Some ops before a value, and the value from which they start."""

    ops: list[Node]
    start: int | None


def split(search: Search, value: int | None, order: tuple[int, ...] = HEADS_FIRST) -> Chain:
    """Return the reshape that splits the last axis into heads, with a transpose into this order."""
    ops, nothing = [], Chain([], value)
    if transpose := search.producer(value, Kind.TRANSPOSE):
        if search.order(transpose) != order:
            return nothing
        ops, value = [transpose], transpose.operands[0]
    reshape = search.producer(value, Kind.RESHAPE)
    if not reshape or any(node.id in search.idiom_of for node in (*ops, reshape)):
        return nothing
    if not _has_heads(search.shape(reshape.operands[0]), search.shape(reshape.results[0])):
        return nothing
    if ops and not search.only_user(reshape):
        return nothing
    return Chain([*ops, reshape], reshape.operands[0])


def join(search: Search, last: Node) -> list[Node]:
    """Return the ops after this one that undo a `split`."""
    transpose = search.only_user(last, Kind.TRANSPOSE)
    order = transpose and search.order(transpose)
    if transpose and order not in (HEADS_FIRST, (0, 3, 1, 2)):
        return []
    copy = transpose and search.only_user(transpose, Kind.COPY)
    reshape = search.only_user(copy or transpose or last, Kind.RESHAPE)
    if reshape and _has_heads(search.shape(reshape.results[0]), search.shape(reshape.operands[0])):
        return [op for op in (transpose, copy, reshape) if op]
    return []


def _has_heads(joined: Shape | None, parted: Shape | None) -> bool:
    """Return whether the last two of four axes are the last axis of the other shape."""
    if not joined or not parted or len(parted) != 4 or len(joined) > 3:
        return False
    match joined[-1], parted[-2], parted[-1]:
        case int(width), int(heads), int(size):
            return width == heads * size
    return True


def find_repeats(search: Search) -> None:
    for expand in search.of_kind(Kind.BROADCAST, Kind.TILE):
        merge = search.only_user(expand, Kind.RESHAPE)
        wide, merged = search.shape(expand.results[0]), merge and search.shape(merge.results[0])
        ops, value = [expand], expand.operands[0]
        while len(ops) < _LONGEST_CHAIN and (before := _only_adds_axes(search, value)):
            ops, value = [*ops, before], before.operands[0]
        narrow = search.shape(value)
        if not (
            merge
            and wide
            and merged
            and narrow
            and len(wide) - 1 == len(merged) == len(narrow) == 4
        ):
            continue
        for axis in 1, 2:
            heads, times = wide[axis : axis + 2]
            if not (isinstance(heads, int) and isinstance(times, int) and times > 1):
                continue
            placed = search.placement(expand) or ()
            if (
                (narrow[axis], merged[axis], narrow[-1]) == (heads, heads * times, merged[-1])
                and (len(placed) != 4 or axis + 1 not in placed)
                and _is_single_at(search.shape(expand.operands[0]), axis + 1)
            ):
                search.add("RepeatKV", Kind.TILE, [*ops, merge], {"heads": heads, "times": times})
                break


def _is_single_at(shape: Shape | None, axis: int) -> bool:
    return shape is not None and (len(shape) == 4 or (len(shape) == 5 and shape[axis] == 1))


def _only_adds_axes(search: Search, value: int | None) -> Node | None:
    node = search.producer(value, Kind.RESHAPE, Kind.SLICE, Kind.BROADCAST)
    before, after = (search.shape(node.operands[0]), search.shape(value)) if node else (None, None)
    if not (node and before and after and search.only_user(node)) or len(after) != 5:
        return None
    return node if [n for n in before if n != 1] == [n for n in after if n != 1] else None
