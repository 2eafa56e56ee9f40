"""Places a plan's vertical blocks from left to right."""

from itertools import pairwise
from typing import NamedTuple

from opscope.layout.geometry import BOX_GAP, LABEL_HEIGHT, LABEL_OFFSET, LINE_GAP
from opscope.layout.layers import Segment
from opscope.layout.plan import Plan

_ROUNDS = 6
_DRIFT_ALLOWED = 130.0


class Size(NamedTuple):
    """A vertex as its level sees it. Ports are offsets from its left side, by port number."""

    width: float
    height: float
    inputs: tuple[float, ...]
    outputs: tuple[float, ...]
    labels: tuple[float, ...] = ()

    @property
    def reach(self) -> float:
        """The width with the labels."""
        reach = self.width
        for port, label in zip(self.outputs, self.labels, strict=False):
            reach = max(reach, port + LABEL_OFFSET + label)
        return reach

    @property
    def depth(self) -> float:
        """The height with the labels."""
        return self.height + LABEL_HEIGHT if self.labels else self.height


POINT = Size(0, 0, (0,), (0,))


def x_coordinates(plan: Plan, sizes: list[Size], tucked: list[Segment]) -> list[float]:
    """The left side of each vertex. The lower end of a `tucked` segment needs room in both rows."""
    block = plan.block
    offsets = [0.0] * len(sizes)
    for upper, out_port, lower, in_port in plan.straight:
        port = offsets[upper] + sizes[upper].outputs[out_port]
        offsets[lower] = port - sizes[lower].inputs[in_port]
    reaches = [0.0 if size is POINT else size.reach for size in sizes]
    overhangs = [0.0] * len(sizes)
    for upper, _, lower, _ in tucked:
        overhangs[upper] = max(0, offsets[upper] - offsets[lower])
        reaches[upper] = max(reaches[upper], offsets[lower] + reaches[lower] - offsets[upper])

    # How far each block must stay from the blocks on its left and on its right.
    lefts: dict[int, dict[int, float]] = {top: {} for top in plan.block_order}
    rights: dict[int, dict[int, float]] = {top: {} for top in plan.block_order}
    for row in plan.rows:
        for a, b in pairwise(row):
            gap = BOX_GAP if sizes[a].height and sizes[b].height else LINE_GAP
            apart = offsets[a] + reaches[a] + gap + overhangs[b] - offsets[b]
            if apart > lefts[block[b]].get(block[a], apart - 1):
                lefts[block[b]][block[a]] = rights[block[a]][block[b]] = apart

    # Where each block would have to be, from another, for a bent segment to be straight.
    pulls: dict[int, list[tuple[int, float]]] = {top: [] for top in plan.block_order}
    for upper, out_port, lower, in_port in plan.layers.segments:
        if block[upper] != block[lower]:
            apart = offsets[upper] + sizes[upper].outputs[out_port]
            apart -= offsets[lower] + sizes[lower].inputs[in_port]
            pulls[block[lower]].append((block[upper], apart))
            pulls[block[upper]].append((block[lower], -apart))

    at = _centred(plan, offsets, reaches, lefts, rights)
    for round in range(_ROUNDS):
        for top in reversed(plan.block_order) if round % 2 else plan.block_order:
            if wishes := sorted([at[other] + apart for other, apart in pulls[top]]):
                x = wishes[len(wishes) // 2]
                if sizes[top].height:  # a box sits between two wishes; a line grants one
                    x = (x + wishes[(len(wishes) - 1) // 2]) / 2
                for other, apart in lefts[top].items():
                    x = max(x, at[other] + apart)
                for other, apart in rights[top].items():
                    x = min(x, at[other] - apart)
                at[top] = x
    xs = [at[top] + offset for top, offset in zip(block, offsets, strict=True)]
    _undo_drift(plan, xs, reaches)
    return xs


def _centred(
    plan: Plan,
    offsets: list[float],
    reaches: list[float],
    lefts: dict[int, dict[int, float]],
    rights: dict[int, dict[int, float]],
) -> dict[int, float]:
    """Halfway between packing all blocks to the left and packing them to the right."""
    leftmost = dict.fromkeys(plan.block_order, 0.0)
    rightmost = dict.fromkeys(plan.block_order, 0.0)
    for top, offset, reach in zip(plan.block, offsets, reaches, strict=True):
        leftmost[top] = max(leftmost[top], -offset)
        rightmost[top] = min(rightmost[top], -offset - reach)
    for top in plan.block_order:
        for other, apart in lefts[top].items():
            leftmost[top] = max(leftmost[top], leftmost[other] + apart)
    for top in reversed(plan.block_order):
        for other, apart in rights[top].items():
            rightmost[top] = min(rightmost[top], rightmost[other] - apart)
    return {top: (leftmost[top] + rightmost[top]) / 2 for top in plan.block_order}


def _undo_drift(plan: Plan, xs: list[float], reaches: list[float]) -> None:
    """Straight lines between off-centre ports add up to a staircase; bend a few to stop that."""
    passing = [0] * len(plan.rows)
    for upper, _, _, _ in plan.layers.segments:
        passing[plan.layers.ranks[upper]] += 1
    sections: list[list[int]] = [[]]
    for rank, row in enumerate(plan.rows):
        sections[-1] += row
        if 0 < rank < len(plan.rows) - 2 and passing[rank] <= 2:
            sections.append([])
    if len(sections) == 1:
        return
    spans = [
        (min([xs[v] for v in section]), max([xs[v] + reaches[v] for v in section]))
        for section in sections
    ]
    widest = max(range(len(spans)), key=lambda index: spans[index][1] - spans[index][0])
    low, high = spans[widest][0] - _DRIFT_ALLOWED, spans[widest][1] + _DRIFT_ALLOWED
    for outwards in (range(widest + 1, len(spans)), range(widest - 1, -1, -1)):
        shift = 0.0
        for index in outwards:
            left, right = spans[index]
            if left + shift < low or right + shift > high:
                shift = (low + high - left - right) / 2
            for vertex in sections[index]:
                xs[vertex] += shift
