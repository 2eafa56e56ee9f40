"""Names the edges into an idiom such as attention, and puts them in its author's order."""

from collections.abc import Mapping

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.analysis.idioms import Idiom
from opscope.analysis.idioms.roles import NAMED_KINDS
from opscope.scene.boxes import Boxes
from opscope.scene.cards.card import Card, port_label
from opscope.scene.scene import Box, Edge, each_box


def port_of(idiom: Idiom, value: int, folding: Folding) -> tuple[int, str] | None:
    """Return the place and the name of the port at which an operand enters an idiom."""
    if idiom.kind not in NAMED_KINDS:
        return None
    operands = list(idiom.operands.items())
    places = [at for at, (_, id) in enumerate(operands) if id == value] or [
        at for at, (_, id) in enumerate(operands) if _is_same(id, value, folding)
    ]
    return (places[0], port_label("".join(operands[at][0] for at in places))) if places else None


def name_entries(boxes: Boxes, edges: list[Edge], closed: Mapping[Box, Card]) -> dict[Box, Card]:
    """Sort the edges into each such open idiom, and return its closed card with their names."""
    frames = {frame: group.idiom for frame, (group, _) in boxes.opened.items() if frame.ordered}
    around = {box: frame for frame in frames for box in each_box([frame])}
    entering: dict[Box, list[int]] = {}
    for at, edge in enumerate(edges):
        if (frame := around.get(edge.target)) and around.get(edge.source) is not frame:
            entering.setdefault(frame, []).append(at)
    cards = {}
    for frame, places in entering.items():
        idiom = frames[frame]
        ranks = {role: at for at, role in enumerate(idiom.operands if idiom else ())}
        in_order = sorted(
            (edges[at] for at in places), key=lambda it: ranks.get(it.role, len(ranks))
        )
        for at, edge in zip(places, in_order, strict=True):
            edges[at] = edge
        roles = {(edge.source, edge.source_port): edge.role for edge in in_order}
        cards[frame] = replace(closed[frame], ports=tuple(roles.values()))
    return cards


def _is_same(a: int, b: int, folding: Folding) -> bool:
    """Return whether two values are one that was handed on in two ways."""
    types = (folding.model.values[id].type for id in (a, b))
    return folding.source(a) is folding.source(b) and len(set(types)) == 1
