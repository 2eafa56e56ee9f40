"""Piles up inputs or outputs that are wired alike, such as the 64 tensors of a key-value cache."""

import re
from collections.abc import Hashable

from opscope.scene import value_cards
from opscope.scene.boxes import Boxes
from opscope.scene.scene import Box, Edge, remove

_FEWEST_IN_A_PILE = 4
_NUMBERS = re.compile(r"\d+")


def pile_up(boxes: Boxes, edges: list[Edge]) -> list[Edge]:
    """Only a closed group or a repeat can make two pills alike: elsewhere their ports differ."""
    if len(boxes.pills) < _FEWEST_IN_A_PILE:
        return edges
    ends: dict[Box, set[Hashable]] = {pill: set() for pill in boxes.pills}
    for edge in edges:
        if edge.source in ends:
            ends[edge.source].add((edge.target, edge.target.kind != "group" and edge.target_port))
        if edge.target in ends:
            ends[edge.target].add((edge.source, edge.source.kind != "group" and edge.source_port))
    piles: dict[Hashable, list[Box]] = {}
    for pill, (value,) in boxes.pills.items():
        if ends[pill] and pill.card.outline == "pill" and pill.card.tone in ("input", "output"):
            kind = pill.card.tone, _NUMBERS.sub("", value.name), value.type, value.cut
            alike = pill.parent, kind, frozenset(ends[pill])
            piles.setdefault(alike, []).append(pill)

    buried: set[Box] = set()
    for top, *rest in piles.values():
        if len(rest) + 1 < _FEWEST_IN_A_PILE:
            continue
        values = boxes.pills[top] = [boxes.pills[pill][0] for pill in (top, *rest)]
        top.card = value_cards.pill(values, "output" if top.card.tone == "output" else "input")
        top.tooltip = "\n".join(pill.tooltip for pill in (top, *rest))
        buried.update(rest)
    remove(buried)
    return [edge for edge in edges if edge.source not in buried and edge.target not in buried]
