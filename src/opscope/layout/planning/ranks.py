"""Puts each vertex in a row: by longest path, then sunk towards its consumers where that helps."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import accumulate

from opscope.layout.levels import Link

_Trunk = tuple[int, int]
_GROUPS_ON_A_SHELF = 3


def assign_ranks(
    inner: int,
    entries: int,
    exits: int,
    links: Sequence[Link],
    groups: Collection[int],
    orders: Sequence[tuple[int, int]] = (),
) -> tuple[list[int], int]:
    """Return the row of each vertex (inner ones, entries, exits), and the number of rows."""
    count = inner + entries + exits
    successors: list[list[int]] = [[] for _ in range(count)]
    feeds: list[set[_Trunk]] = [set() for _ in range(count)]
    out_ports: list[set[int]] = [set() for _ in range(count)]
    for source, port, target, _ in links:
        successors[source].append(target)
        feeds[target].add((source, port))
        out_ports[source].add(port)
    for upper, lower in orders:
        successors[upper].append(lower)

    order = topological(successors)
    stages, steps = _stages(order, successors, inner, groups)
    lengths = [0] * (max(stages, default=0) + 1)
    followers = {lower for _, lower in orders}
    loners = [
        group
        for group in sorted(groups)
        if not (successors[group] or feeds[group] or group in followers)
    ]
    for vertex in set(range(inner)).difference(loners):
        if steps[vertex] > lengths[stages[vertex]]:
            lengths[stages[vertex]] = steps[vertex]
    above = list(accumulate(lengths, initial=0))  # the rows before each stage
    ranks = [above[stage] + step for stage, step in zip(stages, steps, strict=True)]
    last = above[-1] + 1
    for group in groups:
        ranks[group] = above[stages[group] + 1]
    anchored = _downstream_of_longest_paths(order, successors, ranks, inner)
    for index, group in enumerate(loners):  # they go on shelves below the rest
        ranks[group] = above[-1] + 1 + index // _GROUPS_ON_A_SHELF
        last = ranks[group] + 1
    ranks[inner + entries :] = [last] * exits

    trunk_ends: dict[_Trunk, int] = {}
    for source, port, target, _ in links:
        if ranks[target] >= trunk_ends.get((source, port), 0):
            trunk_ends[source, port] = ranks[target]
    for vertex in reversed(order):
        if vertex >= inner or not out_ports[vertex] or vertex in groups:
            continue
        rank = min(map(ranks.__getitem__, successors[vertex])) - 1
        if rank == ranks[vertex]:
            continue
        # Sinking shortens each output's trunk, and lengthens each input's once past its end.
        ends = sorted(map(trunk_ends.__getitem__, feeds[vertex]))
        outputs = len(out_ports[vertex])
        if len(ends) >= outputs and (anchored[vertex] or len(ends) > outputs + 1):
            rank = min(rank, ends[outputs - 1])
        stage = bisect_left(above, rank) - 1
        if stage > stages[vertex] and rank - above[stage] < steps[vertex]:
            rank = above[stages[vertex] + 1]  # its own sources would not fit above it there
        ranks[vertex] = rank = max(rank, ranks[vertex])
        for trunk in feeds[vertex]:
            trunk_ends[trunk] = max(trunk_ends[trunk], rank)
    used = {rank: row for row, rank in enumerate(sorted({0, last, *ranks}))}  # sinking empties some
    return [used[rank] for rank in ranks], len(used)


def topological(successors: list[list[int]]) -> list[int]:
    """Return the vertices of a graph without cycles, each before its successors."""
    waiting = [0] * len(successors)
    for targets in successors:
        for target in targets:
            waiting[target] += 1
    order = [vertex for vertex, count in enumerate(waiting) if not count]
    for vertex in order:
        for target in successors[vertex]:
            waiting[target] -= 1
            if not waiting[target]:
                order.append(target)
    return order


def _stages(
    order: list[int], successors: list[list[int]], inner: int, groups: Collection[int]
) -> tuple[list[int], list[int]]:
    """Return for each vertex how many groups lie before it, and its row since the last one.

    A group is tall, so it goes in the last row of its stage. Otherwise a chain of small boxes
    beside a chain of groups would be strung out, one box to a group.
    """
    places = [(0, 1)] * inner + [(0, 0)] * (len(order) - inner)
    for vertex in order:
        stage, step = places[vertex]
        below = (stage + 1, 1) if vertex in groups else (stage, step + 1)
        for successor in successors[vertex]:
            if successor < inner and places[successor] < below:
                places[successor] = below
    return [stage for stage, _ in places], [step for _, step in places]


def _downstream_of_longest_paths(
    order: list[int], successors: list[list[int]], ranks: list[int], inner: int
) -> list[bool]:
    """Return which vertices are in the main flow. The rest belong by their consumers."""
    deepest = max(ranks[:inner], default=0)
    anchored = [False] * len(order)
    for vertex in reversed(order):
        anchored[vertex] = vertex < inner and ranks[vertex] == deepest
        for successor in successors[vertex]:
            if anchored[successor] and ranks[successor] == ranks[vertex] + 1:
                anchored[vertex] = True
    for vertex in order:
        if anchored[vertex]:
            for successor in successors[vertex]:
                anchored[successor] = True
    return anchored
