"""Chooses the segments to draw straight, which tie vertices into vertical blocks.

As in Brandes and Köpf (2001) they never cross, so the blocks have a left-to-right order. Where
that paper averages four alignments, this takes one by priority, so straight stays straight.
"""

from bisect import bisect_left
from itertools import pairwise

from opscope.layout.levels import PortOrder
from opscope.layout.planning.layers import Layers, Segment
from opscope.layout.planning.ranks import topological


def straight_segments(
    layers: Layers, rows: list[list[int]], ports: list[PortOrder]
) -> list[Segment]:
    """Return the segments that are to be vertical, from the top row down."""
    count, first_trunk = len(layers.ranks), layers.exits.stop
    position = [0] * count
    for row in rows:
        for index, vertex in enumerate(row):
            position[vertex] = index
    gaps: list[list[Segment]] = [[] for _ in rows]
    # How many segments each vertex has on either side, and the sum of their far positions.
    above, below, sum_above, sum_below = ([0] * count for _ in range(4))
    for segment in layers.segments:
        upper, _, lower, _ = segment
        gaps[layers.ranks[upper]].append(segment)
        above[lower] += 1
        below[upper] += 1
        sum_above[lower] += position[upper]
        sum_below[upper] += position[lower]

    from_middle = {
        (vertex, side, port): place - (len(order) - 1) / 2
        for vertex, orders in enumerate(ports)
        for side, order in enumerate(orders)
        if len(order) > 1
        for place, port in enumerate(order)
    }.get

    def priority(segment: Segment) -> tuple[int, float]:
        upper, out_port, lower, in_port = segment
        if upper >= first_trunk and lower >= first_trunk:
            return 0, 0
        if below[upper] == above[lower] == 1:
            return 1, 0
        side_input = not above[upper] and upper < layers.items
        kind = 4 if side_input else 2 if upper < first_trunk and lower < first_trunk else 3
        off_centre = abs(position[upper] - sum_above[lower] / above[lower])
        off_centre += abs(position[lower] - sum_below[upper] / below[upper])
        shift = abs(from_middle((upper, 1, out_port), 0) - from_middle((lower, 0, in_port), 0))
        return kind, off_centre + shift / 8

    straight = []
    for gap in gaps:
        if len(gap) == 1:
            straight += gap
            continue
        uppers: list[int] = []
        lowers: list[int] = []
        for segment in sorted(gap, key=priority):
            upper, lower = position[segment[0]], position[segment[2]]
            at = bisect_left(uppers, upper)
            clear_left = at == 0 or lowers[at - 1] < lower
            clear_right = at == len(uppers) or (uppers[at] > upper and lowers[at] > lower)
            if clear_left and clear_right:
                uppers.insert(at, upper)
                lowers.insert(at, lower)
                straight.append(segment)
    return straight


def vertical_blocks(count: int, rows: list[list[int]], straight: list[Segment]) -> list[list[int]]:
    """Return the blocks from left to right, each with its vertices from the top down."""
    top = list(range(count))
    for upper, _, lower, _ in straight:
        top[lower] = top[upper]
    members: dict[int, list[int]] = {vertex: [] for vertex in top}
    to_the_left: dict[int, dict[int, None]] = {vertex: {} for vertex in members}
    for row in rows:
        for vertex in row:
            members[top[vertex]].append(vertex)
        for left, right in pairwise(row):
            to_the_left[top[right]][top[left]] = None
    met = dict.fromkeys([one for block, lefts in to_the_left.items() for one in (block, *lefts)])
    numbers = {block: number for number, block in enumerate(met)}
    to_the_right: list[list[int]] = [[] for _ in met]
    for block, lefts in to_the_left.items():
        for left in lefts:
            to_the_right[numbers[left]].append(numbers[block])
    blocks = [members[block] for block in met]
    return [blocks[number] for number in topological(to_the_right)]
