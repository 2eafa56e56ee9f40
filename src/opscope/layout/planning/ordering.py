"""Orders each row to avoid crossings.

Each attempt starts from a depth-first walk, then alternates barycentre sweeps with swaps of
neighbours (Gansner, Koutsofios, North and Vo, 1993). A port counts as a fraction of a position.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import itemgetter
from random import Random

from opscope.layout.levels import PortOrder
from opscope.layout.planning.layers import Layers, count_ports

_Neighbour = tuple[int, float, float]
"""The vertex at the other end, the offset of its port, and the offset of this one's."""

_Row = tuple[int, ...]

_MOST_SWEEPS = 8
_MOST_SWAP_ROUNDS = 64
_HUB = 200  # weighing a swap costs the product of two degrees, so these only get sorted
_PATIENCE = 2
_ATTEMPTS_IN_PORT_ORDER = 8


def order_rows(
    layers: Layers,
    ordered: Sequence[bool],
    proposals: Sequence[PortOrder | None],
    border: PortOrder | None,
    attempts: int,
) -> list[list[int]]:
    search = _Search(layers, _port_offsets(layers, ordered, proposals), border)
    best, fewest = search.rows, None
    for attempt in range(attempts):
        search.start(attempt)
        rows, crossings = search.improve(min(2 + attempts, _MOST_SWEEPS), attempt % 2 == 1)
        if fewest is None or crossings < fewest:
            best, fewest = rows, crossings
        if not fewest:
            break
    return [list(row) for row in best[:-1]]


def _port_offsets(
    layers: Layers, ordered: Sequence[bool], proposals: Sequence[PortOrder | None]
) -> list[tuple[float, float]]:
    """Return where each segment leaves and arrives, from -0.5 to 0.5. A free port is at 0."""
    inputs, outputs = count_ports(layers)

    def offset(vertex: int, port: int, count: int, side: int) -> float:
        if count == 1 or vertex >= layers.items:
            return 0.0
        if proposal := proposals[vertex]:
            return (proposal[side].index(port) + 0.5) / count - 0.5
        return (port + 0.5) / count - 0.5 if ordered[vertex] else 0.0

    return [
        (offset(upper, out_port, outputs[upper], 1), offset(lower, in_port, inputs[lower], 0))
        for upper, out_port, lower, in_port in layers.segments
    ]


def _inversions(numbers: list[float]) -> int:
    if numbers == sorted(numbers):
        return 0
    passed: list[float] = []
    total = 0
    for count, number in enumerate(numbers):
        index = bisect_right(passed, number)
        total += count - index
        passed.insert(index, number)
    return total


class _Search:
    """Each step depends only on a row and its neighbours, which recur, so its result is kept."""

    def __init__(
        self, layers: Layers, offsets: list[tuple[float, float]], border: PortOrder | None
    ) -> None:
        self._layers, self._border = layers, border
        count = len(layers.ranks)
        ranks = range(1, layers.row_count - 1) if border else range(layers.row_count)
        widths = Counter(layers.ranks)
        self._movable = dict.fromkeys([rank for rank in ranks if widths[rank] > 1])
        self._above: list[list[_Neighbour]] = [[] for _ in range(count)]
        self._below: list[list[_Neighbour]] = [[] for _ in range(count)]
        for (upper, _, lower, _), (leaves, arrives) in zip(layers.segments, offsets, strict=True):
            self._above[lower].append((upper, leaves, arrives))
            self._below[upper].append((lower, arrives, leaves))
        # A side input follows its only consumer, so it must not pull on it.
        self._pulls = [
            [n for n in above if not self._is_side_input(n[0])] if len(above) > 1 else above
            for above in self._above
        ]
        self._hubs = {v for v in range(count) if len(self._above[v]) + len(self._below[v]) > _HUB}
        self._position = [0] * count
        self.rows: list[_Row] = []
        self._sorted: dict[tuple[_Row, _Row], _Row] = {}
        self._swapped: dict[tuple[_Row, _Row, _Row, bool], tuple[_Row, bool]] = {}
        self._crossed: dict[tuple[_Row, _Row], int] = {}

    def _is_side_input(self, vertex: int) -> bool:
        lone = not self._above[vertex] and len(self._below[vertex]) == 1
        return lone and vertex < self._layers.items

    def start(self, attempt: int) -> None:
        """Order the rows by a walk: back from the outputs, or on odd attempts from the inputs."""
        layers, random = self._layers, Random(attempt)
        entries, exits = list(layers.entries), list(layers.exits)
        if self._border:
            entries = [entries[port] for port in self._border.inputs]
            exits = [exits[port] for port in self._border.outputs]
        backwards = attempt % 2 == 0
        ahead, behind = (self._above, self._below) if backwards else (self._below, self._above)
        ends = [vertex for vertex in range(layers.turns.stop) if not behind[vertex]]
        ends.sort(key=layers.ranks.__getitem__, reverse=backwards)
        if attempt > 1:
            random.shuffle(ends)
        rows: list[list[int]] = [[] for _ in range(layers.row_count)]
        seen = [False] * len(layers.ranks)
        first, last = (exits, entries) if backwards else (entries, exits)
        stack = [*first, *ends, *last][::-1]
        while stack:
            vertex = stack.pop()
            if seen[vertex]:
                continue
            seen[vertex] = True
            rows[layers.ranks[vertex]].append(vertex)
            neighbours = ahead[vertex]
            if len(neighbours) == 1:
                stack.append(neighbours[0][0])
            if len(neighbours) < 2:
                continue
            if attempt > 1:
                neighbours = random.sample(neighbours, len(neighbours))
            if attempt < _ATTEMPTS_IN_PORT_ORDER:
                neighbours = sorted(neighbours, key=itemgetter(2))
            stack += [neighbour[0] for neighbour in reversed(neighbours)]
        if self._border:
            rows[0], rows[-1] = entries, exits
        self.rows = [*map(tuple, rows), ()]  # the empty one lies beyond both ends
        position = self._position
        for row in rows:
            for index, vertex in enumerate(row):
                position[vertex] = index

    def improve(self, sweeps: int, downwards: bool) -> tuple[list[_Row], int]:
        best, fewest = self.rows[:], self._crossings()
        stalled = 0
        for sweep in range(sweeps):
            if not fewest or stalled == _PATIENCE:
                break
            downwards = not downwards
            self._sort_rows(downwards)
            self._swap_neighbours(also_ties=sweep % 4 > 1)
            crossings = self._crossings()
            stalled += 1
            if crossings < fewest:
                best, fewest, stalled = self.rows[:], crossings, 0
        return best, fewest

    def _put(self, rank: int, row: _Row) -> None:
        self.rows[rank], position = row, self._position
        for index, vertex in enumerate(row):
            position[vertex] = index

    def _sort_rows(self, downwards: bool) -> None:
        rows, known = self.rows, self._sorted
        step, neighbours = (-1, self._pulls) if downwards else (1, self._below)
        for rank in self._movable if downwards else reversed(self._movable):
            key = rows[rank], rows[rank + step]
            if (row := known.get(key)) is None:
                row = known[key] = self._by_barycentre(rows[rank], neighbours)
            if row != rows[rank]:
                self._put(rank, row)

    def _by_barycentre(self, row: _Row, neighbours: list[list[_Neighbour]]) -> _Row:
        """Return the row sorted. A vertex with no neighbour on that side keeps its place."""
        position = self._position
        keyed = []
        for index, vertex in enumerate(row):
            others = neighbours[vertex]
            if len(others) == 1:
                keyed.append((position[others[0][0]] + others[0][1], index))
            elif others:
                total = 0.0
                for other, offset, _ in others:
                    total += position[other] + offset
                keyed.append((total / len(others), index))
        if (in_order := sorted(keyed)) == keyed:
            return row
        moved = list(row)
        for (_, place), (_, index) in zip(keyed, in_order, strict=True):
            moved[place] = row[index]
        return tuple(moved)

    def _swap_neighbours(self, also_ties: bool) -> None:
        """Swap neighbours where that saves crossings, and with `also_ties` where it costs none."""
        rows, known = self.rows, self._swapped
        pending: Iterable[int] = self._movable
        for _ in range(_MOST_SWAP_ROUNDS):
            changed: set[int] = set()
            for rank in pending:
                key = rows[rank - 1], rows[rank], rows[rank + 1], also_ties
                if (outcome := known.get(key)) is None:
                    outcome = known[key] = self._with_swaps(rows[rank], also_ties)
                row, is_better = outcome
                if row != rows[rank]:
                    self._put(rank, row)
                if is_better:
                    changed.update((rank - 1, rank, rank + 1))
            if not changed:
                break
            pending, also_ties = sorted(changed & self._movable.keys()), False

    def _with_swaps(self, row: _Row, also_ties: bool) -> tuple[_Row, bool]:
        """Return the row after one pass of swaps, and whether they have saved crossings."""
        position, sides, hubs = self._position, (self._above, self._below), self._hubs
        passed, left, is_better = [], row[0], False
        for right in row[1:]:
            now = swapped = 0
            if left not in hubs and right not in hubs:
                for side in sides:
                    for a, a_offset, _ in side[left]:
                        a_at = position[a] + a_offset
                        for b, b_offset, _ in side[right]:
                            b_at = position[b] + b_offset
                            if a_at > b_at:
                                now += 1
                            elif a_at < b_at:
                                swapped += 1
            if swapped < now or (also_ties and swapped == now > 0):
                passed.append(right)
                is_better |= swapped < now
            else:
                passed.append(left)
                left = right
        return (*passed, left), is_better

    def _crossings(self) -> int:
        known, total = self._crossed, 0
        for gap in pairwise(self.rows):
            if (crossings := known.get(gap)) is None:
                crossings = known[gap] = self._crossings_below(gap[0])
            total += crossings
        return total

    def _crossings_below(self, row: _Row) -> int:
        position, below = self._position, self._below
        ends: list[float] = []
        for vertex in row:
            others = below[vertex]
            if len(others) == 1:
                ends.append(position[others[0][0]] + others[0][1])
            elif others:
                pairs = sorted([(own, position[other] + at) for other, at, own in others])
                ends += [end for _, end in pairs]
        return _inversions(ends)
