"""Chooses the segments to draw straight, which tie vertices into vertical blocks.

As in Brandes and Köpf (2001) they never cross, so the blocks have a left-to-right order. Where
that paper averages four alignments, this takes one by priority, so straight stays straight.
"""

from bisect import bisect_left
from graphlib import TopologicalSorter
from itertools import pairwise

from opscope.layout.layers import Layers, Segment


def straight_segments(layers: Layers, rows: list[list[int]]) -> list[Segment]:
    """From the top row down."""
    count, first_trunk = len(layers.ranks), layers.exits.stop
    position = [0] * count
    for row in rows:
        for index, vertex in enumerate(row):
            position[vertex] = index
    gaps: list[list[Segment]] = [[] for _ in rows]
    above: list[list[int]] = [[] for _ in range(count)]
    below: list[list[int]] = [[] for _ in range(count)]
    for segment in layers.segments:
        upper, _, lower, _ = segment
        gaps[layers.ranks[upper]].append(segment)
        above[lower].append(position[upper])
        below[upper].append(position[lower])
    middle_above = [sum(others) / len(others) if others else 0 for others in above]
    middle_below = [sum(others) / len(others) if others else 0 for others in below]

    def priority(segment: Segment) -> tuple[int, bool, float]:
        upper, _, lower, _ = segment
        if upper >= first_trunk and lower >= first_trunk:
            kind = 0
        elif len(below[upper]) == len(above[lower]) == 1:
            kind = 1
        else:
            kind = 2 if upper < first_trunk and lower < first_trunk else 3
        side_input = not above[upper] and upper < layers.items
        off_centre = abs(position[upper] - middle_above[lower])
        off_centre += abs(position[lower] - middle_below[upper])
        return kind + 2 * (side_input and kind > 1), side_input, off_centre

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


def blocks(
    count: int, rows: list[list[int]], straight: list[Segment]
) -> tuple[list[int], list[int]]:
    """Each vertex's block, named by its top vertex, and the blocks from left to right."""
    block = list(range(count))
    for upper, _, lower, _ in straight:
        block[lower] = block[upper]
    to_the_left: dict[int, dict[int, None]] = {top: {} for top in block}
    for row in rows:
        for left, right in pairwise(row):
            to_the_left[block[right]][block[left]] = None
    return block, list(TopologicalSorter(to_the_left).static_order())
