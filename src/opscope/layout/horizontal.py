"""Places a plan's vertical blocks from left to right."""

import math
from itertools import count, pairwise
from operator import add
from typing import NamedTuple

from opscope.layout.geometry import BOX_GAP, LABEL_HEIGHT, LABEL_OFFSET, LINE_GAP
from opscope.layout.planning.plan import Plan

_WORTH_A_BEND = 60.0
_DRIFT_ALLOWED = 130.0


class Size(NamedTuple):
    """A vertex as its level sees it. Ports are offsets from its left side, by port number."""

    width: float
    height: float
    inputs: tuple[float, ...]
    outputs: tuple[float, ...]
    labels: tuple[float, ...] = ()
    headroom: float = 0.0
    footroom: float = LABEL_HEIGHT

    @property
    def reach(self) -> float:
        """The width with the labels."""
        if not self.labels:
            return self.width
        reach = self.width
        for port, label in zip(self.outputs, self.labels, strict=False):
            if port + LABEL_OFFSET + label > reach:
                reach = port + LABEL_OFFSET + label
        return reach

    @property
    def depth(self) -> float:
        """The height with the labels."""
        return self.headroom + self.height + (self.footroom if self.labels else 0)


POINT = Size(0, 0, (0,), (0,))


def x_coordinates(plan: Plan, sizes: list[Size], reaches: list[float]) -> list[float]:
    """Return the left side of each vertex, given its size and the `reach` of that."""
    blocks = _Blocks(plan, sizes, reaches)
    xs = blocks.straighten(blocks.centred(blocks.narrow()))
    _undo_drift(plan, xs, reaches)
    return xs


class _Blocks:
    """The vertical blocks of a level. Each vertex is offset in its block, so ports line up."""

    def __init__(self, plan: Plan, sizes: list[Size], reaches: list[float]) -> None:
        self._plan, self._sizes, self._reaches = plan, sizes, reaches
        self._blocks = plan.blocks
        offsets = self._offsets = [0.0] * len(sizes)
        for upper, out_port, lower, in_port in plan.straight:
            port = offsets[upper] + sizes[upper].outputs[out_port]
            offsets[lower] = port - sizes[lower].inputs[in_port]

        # Each vertex's neighbours in its row, and how far apart their left sides must be.
        self._left: list[tuple[int, float] | None] = [None] * len(sizes)
        self._right: list[tuple[int, float] | None] = [None] * len(sizes)
        self._widest_row = self._width = 0.0
        for row in filter(None, plan.rows):
            width = reaches[row[-1]]
            for a, b in pairwise(row):
                gap = BOX_GAP if sizes[a].height and sizes[b].height else LINE_GAP
                apart = reaches[a] + gap
                self._left[b], self._right[a] = (a, apart), (b, apart)
                width += apart
            self._widest_row = max(self._widest_row, width)

    def narrow(self) -> list[float]:
        """Bend the long blocks that interlock like stairs, and return the leftmost positions."""
        best, leftmost, narrowest = self._blocks, [], math.inf
        for cuts_left in range(self._plan.effort, -1, -1):
            xs, pushed = self._pack_left()
            width, last = max(zip(map(add, xs, self._reaches), count()), default=(0, 0))
            if width < narrowest - _WORTH_A_BEND:
                best, leftmost, narrowest = self._blocks, xs, width
            is_narrow = width <= self._widest_row + _WORTH_A_BEND
            if is_narrow or not cuts_left or not self._break_a_block(last, pushed):
                break
        self._blocks, self._width = best, narrowest
        return leftmost

    def _pack_left(self) -> tuple[list[float], list[int]]:
        """Return the leftmost positions, and for each vertex its block's furthest pushed one."""
        offsets, lefts = self._offsets, self._left
        xs, pushed = [0.0] * len(offsets), [0] * len(offsets)
        for block in self._blocks:
            at, hardest = -math.inf, 0
            for vertex in block:
                left = lefts[vertex]
                least = (xs[left[0]] + left[1] if left else 0) - offsets[vertex]
                if least > at:
                    at, hardest = least, vertex
            for vertex in block:
                xs[vertex], pushed[vertex] = at + offsets[vertex], hardest
        return xs, pushed

    def _break_a_block(self, vertex: int, pushed: list[int]) -> bool:
        """Follow the pushes back from the right edge, and cut where they jump the most rows."""
        ranks = self._plan.layers.ranks
        jumps = [(vertex, pushed[vertex])]
        while left := self._left[jumps[-1][1]]:
            jumps.append((left[0], pushed[left[0]]))
        ends = max(jumps, key=lambda ends: abs(ranks[ends[0]] - ranks[ends[1]]))
        index, block = next(pair for pair in enumerate(self._blocks) if ends[0] in pair[1])
        first, last = sorted(map(block.index, ends))
        cuts = range(first + 1, last + 1)
        if not cuts:
            return False
        # A bend is least conspicuous where edges fork or join anyway.
        cut = min(
            cuts,
            key=lambda at: (not self._plan.forks[ranks[block[at]] - 1], abs(2 * at - first - last)),
        )
        self._blocks = [*self._blocks[:index], block[:cut], block[cut:], *self._blocks[index + 1 :]]
        return True

    def centred(self, leftmost: list[float]) -> list[float]:
        """Return the positions halfway between packing to the left and packing to the right."""
        offsets = self._offsets
        xs = [0.0] * len(offsets)
        for block in reversed(self._blocks):
            at = self._rightmost(block, xs)
            for vertex in block:
                xs[vertex] = at + offsets[vertex]
        return [(a + b) / 2 for a, b in zip(leftmost, xs, strict=True)]

    def straighten(self, xs: list[float]) -> list[float]:
        """Move each block, within its room, to the median of where its bent segments pull it."""
        offsets, sizes = self._offsets, self._sizes
        block_of = {vertex: index for index, block in enumerate(self._blocks) for vertex in block}
        pulls: list[list[tuple[int, float]]] = [[] for _ in self._blocks]
        for upper, out_port, lower, in_port in self._plan.layers.segments:
            if block_of[upper] != block_of[lower]:
                apart = sizes[upper].outputs[out_port] - sizes[lower].inputs[in_port]
                pulls[block_of[lower]].append((upper, apart - offsets[lower]))
                pulls[block_of[upper]].append((lower, -apart - offsets[upper]))
        sweep = list(zip(self._blocks, pulls, strict=True))
        rounds = 2 + self._plan.effort // 2
        for round in range(rounds):
            sweep.reverse()
            for block, its_pulls in sweep:
                if its_pulls:
                    wishes = sorted([xs[other] + apart for other, apart in its_pulls])
                    at = wishes[len(wishes) // 2]
                    if sizes[block[0]].height:  # a box sits between two wishes; a line grants one
                        at = (at + wishes[(len(wishes) - 1) // 2]) / 2
                elif round < rounds - 1:  # nothing holds it, so it makes way for those to come
                    at = -math.inf if round % 2 else math.inf
                else:
                    at = (self._leftmost(block, xs) + self._rightmost(block, xs)) / 2
                if at > xs[block[0]] - offsets[block[0]]:
                    at = min(at, self._rightmost(block, xs))
                else:
                    at = max(at, self._leftmost(block, xs))
                for vertex in block:
                    xs[vertex] = at + offsets[vertex]
        return xs

    def _leftmost(self, block: list[int], xs: list[float]) -> float:
        at = -math.inf
        for vertex in block:
            left = self._left[vertex]
            if (least := (xs[left[0]] + left[1] if left else 0) - self._offsets[vertex]) > at:
                at = least
        return at

    def _rightmost(self, block: list[int], xs: list[float]) -> float:
        at = math.inf
        for vertex in block:
            right = self._right[vertex]
            most = xs[right[0]] - right[1] if right else self._width - self._reaches[vertex]
            if most - self._offsets[vertex] < at:
                at = most - self._offsets[vertex]
        return at


def _undo_drift(plan: Plan, xs: list[float], reaches: list[float]) -> None:
    """Bend a few straight lines, which between off-centre ports would add up to a staircase."""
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
