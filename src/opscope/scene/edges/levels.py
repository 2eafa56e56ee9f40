"""Stacks, bundles and tags for the page, where groups open and close in place.

They are decided among the children of one group at a time, so they hold whichever groups are open.
"""

from opscope.scene.boxes import Boxes
from opscope.scene.cards.card import Card
from opscope.scene.edges.bundles import bundle_edge
from opscope.scene.edges.stacks import stacks
from opscope.scene.edges.tags import Ends, Tags, estimate_rows, own_ends, trunks
from opscope.scene.scene import BUNDLE_PORTS, Box, Edge, each_box, insert_beside, remove

_FEWEST_BETWEEN_GROUPS = 7
_FEWEST_AT_AN_OP = 17


def thin_out(boxes: Boxes, edges: list[Edge]) -> dict[Box, Card]:
    """Change the edges in place, and return the closed card of each new stack."""
    siblings = _siblings(boxes.canvas, edges)
    if closed := _stack_pills(boxes, edges, siblings):
        siblings = _siblings(boxes.canvas, edges)
    edges += _cut(boxes.canvas, edges, siblings)
    return closed


def _siblings(canvas: Box, edges: list[Edge]) -> Ends:
    """Find for each edge the two boxes that hold its ends and are in one group."""
    depths: dict[Box | None, int] = {canvas: 0}
    for box in each_box(canvas.children or ()):
        depths[box] = depths[box.parent] + 1
    ends = {}
    for edge in edges:
        source, target = edge.source, edge.target
        while source.parent is not target.parent and source.parent and target.parent:
            if depths[source] >= depths[target]:
                source = source.parent
            else:
                target = target.parent
        ends[edge] = source, target
    return ends.__getitem__


def _stack_pills(boxes: Boxes, edges: list[Edge], siblings: Ends) -> dict[Box, Card]:
    """Put each stack of pills into a group of its own."""
    closed = {}
    for pills, card in list(stacks(boxes, edges, siblings)):
        stack = Box(
            f"{pills[0].id}.stack", "group", Card("frame", "group", card.head), ordered=False
        )
        insert_beside({pills[0]: [stack]}, {})
        remove(set(pills))
        stack.children, closed[stack] = pills, card
        for pill in pills:
            pill.parent = stack
    return closed


def _cut(canvas: Box, edges: list[Edge], siblings: Ends) -> list[Edge]:
    """Make one bundle of many values that enter or leave a group together, with tags inside."""
    between: dict[tuple[Box, Box], list[Edge]] = {}
    for edge in edges:
        source, target = ends = siblings(edge)
        if (source.children or target.children) and edge.value:
            between.setdefault(ends, []).append(edge)
    crowded = {ends: parallel for ends, parallel in between.items() if _is_crowded(ends, parallel)}
    bundles = [
        bundle_edge(*ends, port, _value_count(parallel))
        for port, (ends, parallel) in enumerate(crowded.items(), BUNDLE_PORTS)
    ]

    tags = Tags()
    rows = estimate_rows(canvas, map(siblings, edges), nested=False)
    tags.cut_far((edge for edge in edges if siblings(edge) not in crowded), rows, siblings)
    between_groups = []
    for (source, target), parallel in crowded.items():
        if source.children and target.children:
            between_groups += parallel
        else:
            for edge in parallel:
                tags.cut_short(edge, keep_source=bool(source.children))
    for uses in trunks(between_groups):
        tags.cut(uses, _cards_at_the_ends)
    return bundles + tags.insert()


def _cards_at_the_ends(edge: Edge) -> tuple[Box, Box]:
    """Return an edge's ends, or the idioms that they are in, which would hide a tag."""
    source, target = (it.parent if it.parent and it.parent.idiom else it for it in own_ends(edge))
    return source, target


def _is_crowded(ends: tuple[Box, Box], edges: list[Edge]) -> bool:
    fewest = _FEWEST_BETWEEN_GROUPS if all(end.children for end in ends) else _FEWEST_AT_AN_OP
    return len(edges) >= fewest and _value_count(edges) >= fewest


def _value_count(edges: list[Edge]) -> int:
    return len({(edge.source, edge.source_port) for edge in edges})
