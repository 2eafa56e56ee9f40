"""Saves crossings that the ordering of rows leaves, by moving whole paths.

Sweeps and swaps change one row at a time, so they cannot take a long path across another. Here a
path through a crossing is lifted out and put back in the best of all ways, which is a shortest
path through the slots of its rows.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import accumulate, combinations, pairwise, product
from operator import add

from opscope.layout import buses
from opscope.layout.levels import PortOrder
from opscope.layout.planning.layers import Layers

_WIDEST = 24  # weighing the slots of two rows costs the product of their lengths
_NOBODY = -1

_Gap = list[tuple[int, float, int, float]]
"""The segments between two rows: a vertex and the offset of its port, above and then below."""


def untangled(layers: Layers, rows: list[list[int]], ports: list[PortOrder]) -> list[list[int]]:
    """Return rows with fewer crossings, or else the same. Ports and the border keep their order."""
    tangle = _Tangle(layers, rows, ports)
    if not (before := tangle.crossings()):
        return rows
    for path in tangle.crossed_paths():
        tangle.move(path)
    return tangle.rows if tangle.crossings() < before else rows


def _gaps(layers: Layers, ports: list[PortOrder]) -> list[_Gap]:
    places = {
        (vertex, side, port): place / len(order)
        for vertex, orders in enumerate(ports)
        for side, order in enumerate(orders)
        if len(order) > 1
        for place, port in enumerate(order)
    }.get
    gaps: list[_Gap] = [[] for _ in range(layers.row_count)]
    for upper, out_port, lower, in_port in layers.segments:
        start, end = places((upper, 1, out_port), 0), places((lower, 0, in_port), 0)
        gaps[layers.ranks[upper]].append((upper, start, lower, end))
    return gaps


class _Tangle:
    def __init__(self, layers: Layers, rows: list[list[int]], ports: list[PortOrder]) -> None:
        self.rows, self._ranks = [row[:] for row in rows], layers.ranks
        self._position = {vertex: index for row in rows for index, vertex in enumerate(row)}
        gaps = _gaps(layers, ports)
        self._movable = {
            rank
            for rank in range(1, len(rows) - 1)
            if max(len(gaps[rank - 1]), len(rows[rank]), len(gaps[rank])) <= _WIDEST
        }
        self._gaps = [gap if len(gap) <= _WIDEST else [] for gap in gaps]
        self._curves = list(map(self._without_bars, self._gaps))

    def _lines(self, gap: _Gap) -> list[buses.Line]:
        return [(self._position[u] + start, self._position[v] + end) for u, start, v, end in gap]

    def _without_bars(self, gap: _Gap) -> _Gap:
        """Leave out what hangs from a bus, which other lines cross once wherever they run."""
        hanging = buses.find_buses(lines := self._lines(gap))
        return [segment for segment, line in zip(gap, lines, strict=True) if line not in hanging]

    def crossings(self) -> int:
        return sum([buses.crossings(self._lines(gap)) for gap in self._gaps if len(gap) > 1])

    def crossed_paths(self) -> Iterator[list[int]]:
        """Yield paths, from the top down, until each curve that crosses another is on one."""
        taken: set[tuple[int, int]] = set()
        visited: set[int] = set()
        for gap in self._curves:
            for ends in self._crossed(gap):
                if ends not in taken:
                    path = self._extended(ends, visited)
                    taken.update(pairwise(path))
                    visited.update(path)
                    if path := [vertex for vertex in path if self._ranks[vertex] in self._movable]:
                        yield path

    def _crossed(self, gap: _Gap) -> list[tuple[int, int]]:
        pairs = combinations(sorted(zip(self._lines(gap), gap, strict=True)), 2)
        return [(u, v) for (a, s), (b, t) in pairs if a[1] > b[1] for u, _, v, _ in (s, t)]

    def _extended(self, ends: tuple[int, int], visited: set[int]) -> list[int]:
        """Return a path through a curve that goes on, up and down, while it finds new vertices."""
        path = deque(ends)
        while (rank := self._ranks[path[0]] - 1) in self._movable:
            above = [u for u, _, v, _ in self._curves[rank] if v == path[0] and u not in visited]
            if not above:
                break
            path.appendleft(above[0])
        while (rank := self._ranks[path[-1]]) + 1 in self._movable:
            below = [v for u, _, v, _ in self._curves[rank] if u == path[-1] and v not in visited]
            if not below:
                break
            path.append(below[0])
        return list(path)

    def move(self, path: list[int]) -> None:
        """Put a path where its curves have the fewest crossings.

        Of equal ways it takes the farthest, which may open a better one for the next path.
        """
        totals, steps = [0], []
        for rank, ends in enumerate(pairwise([_NOBODY, *path, _NOBODY]), self._ranks[path[0]] - 1):
            costs = self._costs(rank, *ends)
            steps.append((totals, costs))
            totals = [min(map(add, totals, column)) for column in zip(*costs, strict=True)]
        slot = 0
        for vertex, (totals, costs) in zip(reversed(path), reversed(steps), strict=False):
            at = self._position[vertex]
            ways = enumerate(zip(totals, costs, strict=True))
            *_, slot = min([(total + cost[slot], -abs(i - at), i) for i, (total, cost) in ways])
            if slot != at:
                row = self.rows[self._ranks[vertex]]
                row.insert(slot, row.pop(at))
                self._position.update({other: index for index, other in enumerate(row)})

    def _costs(self, rank: int, upper: int, lower: int) -> list[list[int]]:
        """Return a gap's crossings for each slot of `upper` and of `lower`, less a constant."""
        position = self._position
        lifted_above, lifted_below = position.get(upper, math.inf), position.get(lower, math.inf)
        # With those two lifted out, the whole part of any other end is the slot to its right.
        fixed, leaving, arriving, along = [], [], [], []
        for u, start, v, end in self._curves[rank]:
            top = position[u] + (position[u] < lifted_above) + start
            bottom = position[v] + (position[v] < lifted_below) + end
            if u == upper and v == lower:
                along.append((start, end))
            elif u == upper:
                leaving.append((start, bottom))
            elif v == lower:
                arriving.append((top, end))
            else:
                fixed.append((top, bottom))

        # Each entry counts from its slot of `upper` and its slot of `lower` rightwards.
        height = 1 if upper == _NOBODY else len(self.rows[rank])
        width = 1 if lower == _NOBODY else len(self.rows[rank + 1])
        changes = [[0] * width for _ in range(height)]

        def if_only_one_is_passed(top: float, bottom: float, crossings: int) -> None:
            changes[int(top)][0] += crossings
            changes[0][int(bottom)] += crossings
            changes[int(top)][int(bottom)] -= 2 * crossings

        for top, bottom in fixed:
            if along:
                if_only_one_is_passed(top, bottom, len(along))
            for _, other_bottom in leaving:
                changes[int(top)][0] += _sign(bottom - other_bottom)
            for other_top, _ in arriving:
                changes[0][int(bottom)] += _sign(top - other_top)
        for start, end in along:
            for other_start, bottom in leaving:
                changes[0][int(bottom)] += _sign(other_start - start)
            for top, other_end in arriving:
                changes[int(top)][0] += _sign(other_end - end)
        for (_, bottom), (top, _) in product(leaving, arriving):
            if_only_one_is_passed(top, bottom, -1)
        costs = [list(accumulate(changes[0]))]
        for row in changes[1:]:
            costs.append(list(map(add, costs[-1], accumulate(row))))
        return costs


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)
