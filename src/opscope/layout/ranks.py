"""Puts each vertex in a row: by longest path, then sunk towards its consumers where that helps."""

from collections.abc import Sequence

from opscope.layout.levels import Link

_Trunk = tuple[int, int]


def assign_ranks(
    inner: int, entries: int, exits: int, links: Sequence[Link]
) -> tuple[list[int], int]:
    """The row of each vertex (inner ones, then entries, then exits), and the number of rows."""
    count = inner + entries + exits
    successors: list[list[int]] = [[] for _ in range(count)]
    feeds: list[set[_Trunk]] = [set() for _ in range(count)]
    out_ports: list[set[int]] = [set() for _ in range(count)]
    for source, port, target, _ in links:
        successors[source].append(target)
        feeds[target].add((source, port))
        out_ports[source].add(port)

    order = _topological(successors)
    ranks = [1] * inner + [0] * (entries + exits)
    for vertex in order:
        below = ranks[vertex] + 1
        for successor in successors[vertex]:
            if ranks[successor] < below:
                ranks[successor] = below
    last = max(ranks[:inner], default=0) + 1
    anchored = _downstream_of_longest_paths(order, successors, ranks, inner)
    ranks[inner + entries :] = [last] * exits

    trunk_ends: dict[_Trunk, int] = {}
    for source, port, target, _ in links:
        trunk_ends[source, port] = max(trunk_ends.get((source, port), 0), ranks[target])
    for vertex in reversed(order):
        if vertex >= inner or not successors[vertex]:
            continue
        rank = min([ranks[successor] for successor in successors[vertex]]) - 1
        if rank == ranks[vertex]:
            continue
        # Sinking shortens each output's trunk, and lengthens each input's once past its end.
        ends = sorted(trunk_ends[trunk] for trunk in feeds[vertex])
        outputs = len(out_ports[vertex])
        if len(ends) >= outputs and (anchored[vertex] or len(ends) > outputs + 1):
            rank = min(rank, ends[outputs - 1])
        ranks[vertex] = rank
        for trunk in feeds[vertex]:
            trunk_ends[trunk] = max(trunk_ends[trunk], rank)
    return ranks, last + 1


def _topological(successors: list[list[int]]) -> list[int]:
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


def _downstream_of_longest_paths(
    order: list[int], successors: list[list[int]], ranks: list[int], inner: int
) -> list[bool]:
    """The main flow and its branches. The rest are side inputs, which belong by their consumer."""
    deepest = max(ranks[:inner], default=0)
    anchored = [False] * len(order)
    for vertex in reversed(order):
        anchored[vertex] = (vertex < inner and ranks[vertex] == deepest) or any(
            anchored[successor] and ranks[successor] == ranks[vertex] + 1
            for successor in successors[vertex]
        )
    for vertex in order:
        if anchored[vertex]:
            for successor in successors[vertex]:
                anchored[successor] = True
    return anchored
