"""Walks the flow, by call site. A test holds the page's `viewer/data/reach.js` to this."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Literal

from opscope.analysis.flow.links import Link, Point
from opscope.analysis.flow.tables import Flow

Direction = Literal["upstream", "downstream"]

_Visit = tuple[Point, bool]
"""A point, and whether the walk came to it through a call. Then that call is the only way out."""


def reach(
    flow: Flow,
    ops: Iterable[int],
    direction: Direction,
    *,
    radius: int | None = None,
    uncounted: Container[int] = (),
    admits: Callable[[int], bool] = lambda op: True,
) -> set[int]:
    """Return these ops and all that they depend on, or all that depend on them.

    Args:
        radius: How many ops away the walk stops; the `uncounted` ops are no steps.
        admits: Says which ops the walk may pass.
    """
    walk = _Walk(flow, direction)
    reached = set(ops)
    near: list[_Visit] = [((walk.first_side, op), False) for op in reached]
    visited: set[_Visit] = set()
    steps = 0
    while near:
        further: list[_Visit] = []
        while near:
            point, is_inside = visit = near.pop()
            if visit in visited or (point, False) in visited:
                continue
            visited.add(visit)
            if point[0] != "value":
                reached.add(point[1])
            for following in walk.after(point, is_inside):
                side, id = following[0]
                if side == "value" or id in uncounted or (point[0] != "value" and id == point[1]):
                    near.append(following)
                elif admits(id):
                    further.append(following)
        near, steps = [] if steps == radius else further, steps + 1
    return reached


class _Walk:
    def __init__(self, flow: Flow, direction: Direction) -> None:
        self._flow, self._is_up = flow, direction == "upstream"
        self.first_side: Literal["start", "end"] = "end" if self._is_up else "start"
        self._links: dict[Point, list[Link]] = {}
        for link in flow.links:
            self._links.setdefault(link.target if self._is_up else link.source, []).append(link)

    def after(self, point: Point, is_inside: bool) -> Iterator[_Visit]:
        yield from ((neighbour, is_inside) for neighbour in self._neighbours(point))
        for source, target, kind in self._links.get(point, ()):
            enters = kind == ("return" if self._is_up else "call")
            if enters or kind == "level" or not is_inside:
                yield source if self._is_up else target, is_inside or enters

    def _neighbours(self, point: Point) -> list[Point]:
        model, (side, id) = self._flow.model, point
        if side == "value":
            users = (user.id for user in self._flow.users.get(id, ()))
            ops = [model.values[id].producer] if self._is_up else users
            return [(self.first_side, op) for op in ops if op is not None]
        if side == self.first_side:
            return [("start" if self._is_up else "end", id)]
        values = model.nodes[id].operands if self._is_up else model.nodes[id].results
        return [("value", value) for value in values if value is not None]
