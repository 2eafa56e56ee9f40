"""Gives a planned level its coordinates, once the sizes of its boxes are known."""

import math
from collections.abc import Sequence
from operator import add
from typing import NamedTuple

from opscope.layout.buses import BUS_HEIGHT, Line, find_buses
from opscope.layout.geometry import (
    ARROW_LENGTH,
    GROUP_PADDING,
    LABEL_HEIGHT,
    RANK_GAP,
    Box,
    Rect,
)
from opscope.layout.horizontal import POINT, Size, x_coordinates
from opscope.layout.planning.layers import Leg
from opscope.layout.planning.plan import Plan
from opscope.layout.routing import TURN_RADIUS, Point

_TITLE_CLEARANCE = 6.0
_BEND_HEIGHT = 1.75
_TALLEST_BEND = 140.0


class Placement(NamedTuple):
    size: Size
    rects: list[Rect]

    paths: list[list[Point]]
    """For each link, the points between which it runs straight or in one bend."""


def place(plan: Plan, item_sizes: Sequence[Size], frame: Box | None) -> Placement:
    layers = plan.layers
    sizes = _vertex_sizes(plan, item_sizes, frame)
    reaches = [0.0 if size is POINT else size.reach for size in sizes]
    depths = [0.0 if size is POINT else size.depth for size in sizes]
    xs = x_coordinates(plan, sizes, reaches)

    padding = GROUP_PADDING if frame else 0.0
    shift = padding - min(xs, default=0.0)
    if frame and frame.title_beside:
        shift += frame.width - padding
    elif frame and plan.rows[0]:  # edges come in to the right of the title
        shift = max(shift, frame.width + _TITLE_CLEARANCE - xs[plan.rows[0][0]])
    xs = [x + shift for x in xs]
    right = max(map(add, xs, reaches), default=0.0)
    width = max(right + padding, frame.width if frame else 0.0)

    lines: list[list[Line]] = [[] for _ in plan.rows]
    for upper, out_port, lower, in_port in layers.segments:
        start, end = sizes[upper].outputs[out_port], sizes[lower].inputs[in_port]
        lines[layers.ranks[upper]].append((xs[upper] + start, xs[lower] + end))
    buses = [find_buses(gap) if plan.effort > 1 else {} for gap in lines]
    tops, bottoms = _row_extents(plan, sizes, depths, lines, buses, frame)
    curve_ends = [
        top - ARROW_LENGTH - BUS_HEIGHT * bool(above)
        for top, above in zip(tops[1:], buses, strict=False)
    ]
    ys = [tops[rank] for rank in layers.ranks]
    for vertex in range(layers.turns.stop):
        if not sizes[vertex].inputs and sizes[vertex].outputs:  # stay close to the consumer
            ys[vertex] = bottoms[layers.ranks[vertex]] - depths[vertex]
        ys[vertex] += sizes[vertex].headroom

    def path(leg: Leg) -> list[Point]:
        source, out_port, trunk, target, in_port = leg
        x = start = xs[source] + sizes[source].outputs[out_port]
        end = xs[target] + sizes[target].inputs[in_port]
        points = [(x, ys[source] + sizes[source].height)]
        rank = layers.ranks[source]
        for next_x in (*map(xs.__getitem__, trunk), end) if trunk else (end,):
            stem = buses[rank].get((start, next_x), next_x) if buses[rank] else next_x
            if abs(stem - x) > 0.01:
                points += (x, bottoms[rank]), (stem, curve_ends[rank])
                x = stem
            if stem != next_x:
                points += (x, curve_ends[rank]), (next_x, curve_ends[rank] + BUS_HEIGHT)
                x = next_x
            start, rank = next_x, rank + 1
        points.append((x, ys[target]))
        return points

    paths = [
        path(legs[0]) if len(legs) == 1 else [*path(legs[0]), *path(legs[1])[::-1], *path(legs[2])]
        for legs in layers.legs
    ]
    inputs, outputs = (
        tuple(xs[vertex] for vertex in border) for border in (layers.entries, layers.exits)
    )
    size = Size(width, bottoms[-1], inputs, outputs)
    if frame:
        size = size._replace(labels=frame.labels, footroom=frame.footroom)
    rects = [Rect(xs[v], ys[v], item.width, item.height) for v, item in enumerate(item_sizes)]
    return Placement(size, rects, paths)


def _vertex_sizes(plan: Plan, item_sizes: Sequence[Size], frame: Box | None) -> list[Size]:
    layers = plan.layers
    sizes = [*item_sizes, *[POINT] * (len(layers.ranks) - layers.items)]
    for turn in layers.turns:
        inputs, outputs = (
            tuple(2 * TURN_RADIUS * order.index(port) for port in sorted(order))
            for order in plan.ports[turn]
        )
        sizes[turn] = Size(2 * TURN_RADIUS, 0, inputs, outputs)
    for port, label in enumerate(frame.labels if frame else ()):
        sizes[layers.exits[port]] = POINT._replace(width=label)
    return sizes


def _row_extents(
    plan: Plan,
    sizes: list[Size],
    depths: list[float],
    lines: list[list[Line]],
    buses: list[dict[Line, float]],
    frame: Box | None,
) -> tuple[list[float], list[float]]:
    layers = plan.layers
    heights = [max(map(depths.__getitem__, row)) if row else 0.0 for row in plan.rows]
    heights[0] = 0.0 if not frame else GROUP_PADDING if frame.title_beside else frame.height

    gaps = [RANK_GAP] * layers.row_count
    gaps[-2] = GROUP_PADDING if frame else 0.0
    gaps[0] = 0.0
    if layers.turns:
        gaps[0], gaps[-2] = (gap + 2 * TURN_RADIUS for gap in (gaps[0], gaps[-2]))
    elif any(size.labels for size in map(sizes.__getitem__, plan.rows[-2])):
        gaps[-2] = max(gaps[-2] - LABEL_HEIGHT / 2, 0.0)
    tops, bottoms = [], []
    y = 0.0
    for height, gap, its_lines, its_buses in zip(heights, gaps, lines, buses, strict=True):
        tops.append(y)
        bottoms.append(y + height)
        bend = 0.0
        for start, end in its_lines:
            bend += abs(end - start)
        if bend > 0.01:  # many or wide bends get a taller gap, so that they do not run together
            gap = max(gap, ARROW_LENGTH + min(_BEND_HEIGHT * math.sqrt(bend + 30), _TALLEST_BEND))
        y += height + gap + (BUS_HEIGHT if its_buses else 0)
    if frame and frame.title_beside:
        tops[-1] = bottoms[-1] = max(bottoms[-1], frame.height)
    return tops, bottoms
