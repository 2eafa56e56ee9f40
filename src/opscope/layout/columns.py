"""Sets the columns of a wrapped picture side by side, and leads edges from one to another.

Such an edge turns under its own column, climbs the gutter to the right, and turns in from above.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from opscope.layout.geometry import ROOT, Box, Edge, Rect
from opscope.layout.horizontal import Size
from opscope.layout.levels import Link
from opscope.layout.place import Placement
from opscope.layout.routing import TURN_RADIUS, Point

_LANE = 8.0
_GUTTER = 18.0


def in_columns(
    boxes: Sequence[Box], edges: Sequence[Edge], count: int
) -> tuple[list[Box], list[Edge]]:
    """Return the graph with a group for each column, ahead of all other boxes."""
    columns = [
        Box(0, 0, group=True, follows=(index - 1,) if index else ()) for index in range(count)
    ]
    shifted = [
        replace(
            box,
            parent=box.column if box.parent == ROOT else box.parent + count,
            follows=tuple(index + count for index in box.follows),
        )
        for box in boxes
    ]
    moved = [replace(e, source=e.source + count, target=e.target + count) for e in edges]
    return columns + shifted, moved


def place_columns(sizes: Sequence[Size], links: Sequence[Link]) -> Placement:
    # The edge that leaves furthest right turns first, so that no two cross on their way round.
    lanes = {
        (column, port): lane
        for column, size in enumerate(sizes)
        for lane, port in enumerate(
            sorted(range(len(size.outputs)), key=size.outputs.__getitem__)[::-1]
        )
    }
    lefts, x = [], 0.0
    for size in sizes:
        lefts.append(x)
        x += size.reach + _GUTTER + _LANE * len(size.outputs) + _GUTTER / 2 * bool(size.outputs)

    def climb(column: int, port: int) -> float:
        return lefts[column] + sizes[column].reach + _GUTTER / 2 + _LANE * (lanes[column, port] + 1)

    spans = [(climb(a, port), lefts[b] + sizes[b].inputs[entry]) for a, port, b, entry in links]
    heights = _stacked(spans)
    top = TURN_RADIUS + 1 + _LANE * max(heights) if links else 0.0

    paths: list[list[Point]] = []
    for (column, port, _, _), (gutter, entry), height in zip(links, spans, heights, strict=True):
        exit, bottom = lefts[column] + sizes[column].outputs[port], top + sizes[column].height
        under, over = bottom + _LANE * lanes[column, port], top - _LANE * height
        turns = [(exit, under), (gutter, under), (gutter, over), (entry, over)]
        paths.append([(exit, bottom), *turns, (entry, top)])

    rects = [
        Rect(left, top, size.width, size.height) for left, size in zip(lefts, sizes, strict=True)
    ]
    width = max([lefts[-1] + sizes[-1].reach, *(gutter + 1 for gutter, _ in spans)])
    depth = max(size.height + _LANE * len(size.outputs) for size in sizes)
    return Placement(Size(width, top + depth, (), ()), rects, paths)


def _stacked(spans: list[tuple[float, float]]) -> list[int]:
    """Give each span a height above the shorter ones that it overlaps."""
    heights = [0] * len(spans)
    placed: list[tuple[float, float, int]] = []
    for index in sorted(range(len(spans)), key=lambda at: abs(spans[at][0] - spans[at][1])):
        left, right = sorted(spans[index])
        below = (height + 1 for a, b, height in placed if a <= right and left <= b)
        heights[index] = max(below, default=0)
        placed.append((left, right, heights[index]))
    return heights
