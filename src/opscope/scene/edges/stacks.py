"""Stacks inputs or outputs that are wired alike, such as the 64 tensors of a key-value cache."""

import re
from collections.abc import Hashable, Iterator

from opscope.scene.boxes import Boxes
from opscope.scene.cards import value_cards
from opscope.scene.cards.card import Card
from opscope.scene.edges.tags import Ends, own_ends
from opscope.scene.scene import Box, Edge, frames_around, remove

_FEWEST_IN_A_STACK = 4
_MOST_NAMED_ENDS = 8
_ENDS: tuple[value_cards.End, ...] = "input", "output"
_NUMBERS = re.compile(r"\d+")


def stack_pills(boxes: Boxes, edges: list[Edge]) -> list[Edge]:
    buried: set[Box] = set()
    for (top, *rest), card in stacks(boxes, edges, own_ends):
        top.card, top.tooltip = card, "\n".join(pill.tooltip for pill in (top, *rest))
        buried.update(rest)
    remove(buried)
    return [edge for edge in edges if edge.source not in buried and edge.target not in buried]


def merge_pills(boxes: Boxes, edges: list[Edge], *, of_any_graph: bool) -> list[Edge]:
    """Give all the inputs of a body one pill, and all its outputs another, where they are many.

    Each value keeps a port of its own. With `of_any_graph`, the same goes for the model itself.
    """
    graphs, merged = boxes.folding.model.graphs, dict[Box, Box]()
    for id, frame in boxes.of_graph.items():
        is_main = graphs[id].kind == "main"
        if is_main and not of_any_graph:
            continue
        for end in _ENDS:
            pills = [box for box in frame.children or () if box in boxes.pills and box.op == end]
            if len(pills) > (_MOST_NAMED_ENDS if is_main else _FEWEST_IN_A_STACK):
                count = len(graphs[id].inputs if end == "input" else graphs[id].outputs)
                pills[0].card = value_cards.merged_pill([boxes.pills[p] for p in pills], count, end)
                pills[0].tooltip = "\n".join(pill.tooltip for pill in pills)
                merged |= dict.fromkeys(pills, pills[0])
    remove({pill for pill, top in merged.items() if pill is not top})

    kept: dict[Hashable, Edge] = {}
    for number, edge in enumerate(edges):
        passes_through = edge.source in merged and edge.target in merged
        if edge.target in merged:
            edge.target, edge.target_port = merged[edge.target], number
            edge.target.ordered = False
        if edge.source in merged:
            edge.source = merged[edge.source]
            edge.source.ordered = False
        kept.setdefault((edge.source, edge.target) if passes_through else number, edge)
    return list(kept.values())


def stacks(boxes: Boxes, edges: list[Edge], ends_of: Ends) -> Iterator[tuple[list[Box], Card]]:
    """Yield each set of pills that a group or a repeat makes alike, with its card."""
    ends: dict[Box, set[tuple[Box, int]]] = {pill: set() for pill in boxes.pills}
    turns = _turns(boxes, edges)
    for edge in edges:
        source, target = ends_of(edge)
        if edge.source in ends:
            ends[edge.source].add((target, _tells_ports_apart(target) and edge.target_port))
        if edge.target in ends:
            ends[edge.target].add((source, _tells_ports_apart(source) and edge.source_port))
    alike: dict[Hashable, list[Box]] = {}
    for pill, value in boxes.pills.items():
        if ends[pill] and pill.card.outline == "pill" and pill.card.tone in ("input", "output"):
            kind = pill.card.tone, _NUMBERS.sub("", value.name), value.type, value.cut
            alike.setdefault((pill.parent, kind, frozenset(ends[pill])), []).append(pill)
    for pills in alike.values():
        if len(pills) >= (2 if _is_in_a_repeat(ends[pills[0]]) else _FEWEST_IN_A_STACK):
            end: value_cards.End = "output" if pills[0].card.tone == "output" else "input"
            in_turn = sorted(pills, key=turns.__getitem__)
            yield pills, value_cards.pill([boxes.pills[it] for it in in_turn], end, boxes.labels)


def _turns(boxes: Boxes, edges: list[Edge]) -> dict[Box, tuple[int, int]]:
    """Return where each pill comes: an input by its first use, and an output by its producer."""
    values = boxes.folding.model.values
    omitted = {
        other: (values[id].producer or 0, number)
        for gap in boxes.folding.flow.gaps
        for id, others in gap.omitted_ends()
        for number, other in enumerate(others, 1)
    }
    made = {pill: omitted.get(it.id, (it.producer or 0, 0)) for pill, it in boxes.pills.items()}
    used = dict.fromkeys(edge.source for edge in edges if edge.source in boxes.pills)
    return made | {pill: (at, 0) for at, pill in enumerate(used)}


def _tells_ports_apart(box: Box) -> bool:
    return box.kind != "group" or (box.ordered and box.children is None)


def _is_in_a_repeat(ends: set[tuple[Box, int]]) -> bool:
    """Return whether all these boxes are in the open block of a repeat."""
    return all(any(frame.card.stacked for frame in frames_around(box)) for box, _ in ends)
