"""Lays out nested boxes one group at a time, and each distinct group only once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

from opscope.layout.columns import in_columns, place_columns
from opscope.layout.geometry import LINE_GAP, ROOT, Box, Edge, Layout, Rect, Route, port_offsets
from opscope.layout.horizontal import Size
from opscope.layout.levels import Nesting, PortOrder
from opscope.layout.place import Placement, place
from opscope.layout.planning.plan import Plan, affordable_effort, make_plan
from opscope.layout.routing import smooth

Planner = Callable[..., Plan]

_EFFORT_TO_UNTANGLE = 6
_ORIGIN = Rect(0, 0, 0, 0)


def planner() -> Planner:
    return cache(make_plan)


def lay_out(
    boxes: Sequence[Box], edges: Sequence[Edge], plan_once: Planner | None = None
) -> Layout:
    """Return where all goes. Layouts that are given one `planner()` share their plans."""
    columns = 1 + max((box.column for box in boxes), default=0)
    added = columns if columns > 1 else 0
    if added:
        boxes, edges = in_columns(boxes, edges, columns)
    nesting = Nesting(boxes, edges)
    placements = _place_inside_out(boxes, nesting, plan_levels(nesting, plan_once or planner()))
    if added:
        sizes = [placements[column].size for column in range(columns)]
        placements[ROOT] = place_columns(sizes, nesting.levels[ROOT].links)
    rects = _rects(nesting, placements, len(boxes))
    whole = placements[ROOT].size
    routes = list(_routes(nesting, placements, rects))
    return Layout(whole.width, whole.height, rects[added:], routes)


def least_width(boxes: Sequence[Box], edges: Sequence[Edge]) -> float:
    """Return a width that no layout is below: that of a box, or of the lines into a group."""
    lines = max(max(it.entries, it.exits) for it in Nesting(boxes, edges).levels.values())
    return max([(lines - 1) * LINE_GAP, *(box.width for box in boxes)])


def plan_levels(
    nesting: Nesting, plan_once: Planner, originals: Mapping[int, int] = {}
) -> dict[int, Plan]:
    """Return each group's plan. A group proposes an order for its ports; its parent decides.

    A group in `originals` is empty, and proposes what a later one does, which it is a copy of.
    """
    effort = affordable_effort(sum(len(level.links) for level in set(nesting.levels.values())))
    plans: dict[int, Plan] = {}

    def plan(group: int, border: PortOrder | None) -> Plan:
        children = (originals.get(child, child) for child in nesting.children[group])
        proposals = tuple(
            plans[child].border if child in plans and not is_ordered else None
            for child, is_ordered in zip(children, nesting.levels[group].ordered, strict=True)
        )
        return plan_once(nesting.levels[group], proposals, border, effort)

    # With no effort to spare, nobody proposes, and each group is planned once.
    for group in reversed(nesting.levels) if effort > 1 else [ROOT]:
        plans[group] = plan(group, None)
    for group, children in nesting.children.items():
        for child, decided in zip(children, plans[group].ports, strict=False):
            if child in nesting.levels and (child not in plans or decided != plans[child].border):
                plans[child] = plan(child, decided)
    if effort < _EFFORT_TO_UNTANGLE:
        return plans
    return {group: plan.polished for group, plan in plans.items()}


def _place_inside_out(
    boxes: Sequence[Box], nesting: Nesting, plans: dict[int, Plan]
) -> dict[int, Placement]:
    """Return each group's placement. It uses up `plans`, which are as large as the placements."""
    known: dict[tuple[object, ...], Placement] = {}
    placements: dict[int, Placement] = {}
    for group in reversed(nesting.levels):
        plan = plans.pop(group)
        sizes = tuple(
            placements[child].size
            if child in placements
            else size_of(boxes[child], plan.ports[item])
            for item, child in enumerate(nesting.children[group])
        )
        frame = None if group == ROOT else boxes[group]
        key = (id(plan), sizes, frame and (frame.width, frame.height, frame.labels, frame.footroom))
        if key not in known:
            known[key] = place(plan, sizes, frame)
        placements[group] = known[key]
    return placements


def size_of(box: Box, ports: PortOrder) -> Size:
    return _size(box.width, box.height, box.labels, box.headroom, box.footroom, ports)


@lru_cache(maxsize=4096)
def _size(
    width: float,
    height: float,
    labels: tuple[float, ...],
    headroom: float,
    footroom: float,
    ports: PortOrder,
) -> Size:
    inputs = _by_port(ports.inputs, port_offsets(width, len(ports.inputs)))
    outputs = _by_port(ports.outputs, port_offsets(width, len(ports.outputs), labels))
    return Size(width, height, inputs, outputs, labels, headroom, footroom)


def _by_port(order: tuple[int, ...], offsets: list[float]) -> tuple[float, ...]:
    if len(order) < 2:
        return tuple(offsets)
    return tuple(offset for _, offset in sorted(zip(order, offsets, strict=True)))


def _rects(nesting: Nesting, placements: dict[int, Placement], count: int) -> list[Rect]:
    rects = [_ORIGIN] * count
    for group, children in nesting.children.items():
        left, top, _, _ = _ORIGIN if group == ROOT else rects[group]
        for child, (x, y, width, height) in zip(children, placements[group].rects, strict=True):
            rects[child] = Rect(left + x, top + y, width, height)
    return rects


def _routes(
    nesting: Nesting, placements: dict[int, Placement], rects: list[Rect]
) -> Iterator[Route]:
    """Yield each edge's route. It uses up `placements`, whose memory the routes take over."""
    last_hops = {hop[0]: hop for hops in nesting.hops for hop in hops}
    for hops in nesting.hops:
        points = []
        for hop in hops:
            group, link = hop
            left, top, _, _ = _ORIGIN if group == ROOT else rects[group]
            points += [(left + x, top + y) for x, y in placements[group].paths[link]]
            if hop is last_hops[group]:
                del placements[group]
        yield smooth(points)
