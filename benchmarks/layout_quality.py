"""Crossings and area of each distinct group in the corpus, against `dot`."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from msgspec.structs import replace

import opscope
from benchmarks import harness
from opscope.analysis.flow import Flow
from opscope.layout import ROOT, Box, Edge, Layout, Route, graphviz, lay_out
from opscope.layout.levels import BORDER, Nesting
from opscope.scene.options import Options
from opscope.scene.picture import measure
from opscope.scene.pipeline import compose

Problem = tuple[list[Box], list[Edge]]
_CURVE_STEPS = np.linspace(0, 1, 13)[1:, None]


def run(inputs: harness.Inputs) -> list[bool]:
    problems = list(distinct_groups(inputs))
    totals = {
        "opscope": _totals(problems, lay_out),
        "dot": _totals(problems, _dot),
        "dot, free to reorder operands": _totals(problems, _dot_without_ports),
    }
    rows = [(name, crossings, f"{area / 1e6:.1f}") for name, (crossings, area) in totals.items()]
    header = ("engine", "crossings", "area (million pt²)")
    harness.table(f"Layout quality, summed over {len(problems)} groups", header, rows)
    ours, theirs = totals["opscope"], totals["dot"]
    met = [
        harness.target("crossings, as a ratio to dot", ours[0] / theirs[0], at_most=1),
        harness.target("area, as a ratio to dot", ours[1] / theirs[1], at_most=1.15),
    ]
    if inputs.corpus:
        met.append(harness.target("crossings in the corpus", ours[0], at_most=90))
    return met


def distinct_groups(inputs: harness.Inputs) -> Iterator[Problem]:
    """Each group on its own: inner groups closed, and a small box for each port on its border."""
    seen = set()
    for path in inputs.onnx_models():
        boxes, edges = measure(compose(Flow(opscope.load(path)), Options(depth="all")))
        nesting = Nesting(boxes, edges)
        for group, level in nesting.levels.items():
            if level in seen or not 15 <= len(level.ordered) <= 180:
                continue
            seen.add(level)
            flat = [_closed(boxes[child]) for child in nesting.children[group]]
            entries, exits = len(flat), len(flat) + level.entries
            flat += [Box(40, 16)] * (level.entries + level.exits)
            links = [
                Edge(
                    *((entries + out_port, 0) if source == BORDER else (source, out_port)),
                    *((exits + in_port, 0) if target == BORDER else (target, in_port)),
                )
                for source, out_port, target, in_port in level.links
            ]
            yield flat, links


def _closed(box: Box) -> Box:
    if box.group:
        return Box(max(box.width, 120), 42, ordered=False)
    return replace(box, parent=ROOT, labels=(), follows=())  # dot is given none of those


def _dot(boxes: list[Box], edges: list[Edge]) -> Layout:
    output = harness.dot(graphviz.to_dot(boxes, edges)).output
    assert output, "dot ran into the cap on time"
    return graphviz.read_layout(output, boxes, edges)


def _dot_without_ports(boxes: list[Box], edges: list[Edge]) -> Layout:
    return _dot([replace(box, ordered=False) for box in boxes], edges)


def _totals(problems: list[Problem], engine) -> tuple[int, float]:
    layouts = [(engine(boxes, edges), edges) for boxes, edges in problems]
    crossed = sum(crossings(layout, edges) for layout, edges in layouts)
    return crossed, sum(layout.width * layout.height for layout, _ in layouts)


def crossings(layout: Layout, edges: list[Edge]) -> int:
    """The places where the drawn lines of two different values cross."""
    lines = [_polyline(route) for route in layout.routes]
    places = set()
    for (a, first), (b, second) in combinations(zip(edges, lines, strict=True), 2):
        trunks = frozenset({(a.source, a.source_port), (b.source, b.source_port)})
        if len(trunks) == 2 and first[:, 1].max() > second[:, 1].min():
            places |= {(trunks, round(x), round(y)) for x, y in _intersections(first, second)}
    return len(places)


def _polyline(route: Route) -> np.ndarray:
    points = [np.array([route[0]])]
    for step in route[1:]:
        if len(step) == 2:
            points.append(np.array([step]))
            continue
        t, (b, c, d) = _CURVE_STEPS, np.reshape(step, (3, 2))
        a = points[-1][-1]
        points.append((1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d)
    return np.concatenate(points)


def _intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    def cross(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]

    second = second + 1e-4  # so that no crossing falls exactly on a corner
    p, r = first[:-1, None], np.diff(first, axis=0)[:, None]
    q, s = second[None, :-1], np.diff(second, axis=0)[None]
    with np.errstate(divide="ignore", invalid="ignore"):
        t, u = cross(q - p, s) / cross(r, s), cross(q - p, r) / cross(r, s)
        return (p + t[..., None] * r)[(t >= 0) & (t < 1) & (u >= 0) & (u < 1)]
