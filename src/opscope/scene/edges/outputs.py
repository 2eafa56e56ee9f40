"""Lists the many outputs of a training graph on the cards that make them, in place of pills."""

from msgspec.structs import replace

from opscope.scene.boxes import Boxes
from opscope.scene.cards.card import Span, fit
from opscope.scene.scene import Box, Edge, remove

_MOST_OUTPUT_EDGES = 12


def list_outputs_on_cards(boxes: Boxes, edges: list[Edge]) -> list[Edge]:
    """Keep a pill only for the first output, and for scalars such as a loss."""
    folding, model = boxes.folding, boxes.folding.model
    pills = set(boxes.output_pills.get(model.main.id, ()))
    hidden = (it for id in folding.hidden for it in model.nodes[id].results if it is not None)
    on_the_way = set[int]().union(*map(folding.carried_by, hidden))  # these are no outputs
    arriving = [
        edge
        for edge in edges
        if edge.target in pills
        and edge.value
        and not (edge.value.cut or edge.value.id in on_the_way)
    ]
    if len(arriving) <= _MOST_OUTPUT_EDGES:
        return edges
    scalars = [e for e in arriving if getattr(e.value and e.value.type, "shape", None) == ()]
    kept = set(scalars[:3] or arriving[:1])
    listed: dict[Box, list[Edge]] = {}
    for edge in arriving:
        if edge not in kept and edge.source.children is None:
            listed.setdefault(edge.source, []).append(edge)
    for source, its_edges in listed.items():
        names = [edge.value.name for edge in its_edges if edge.value]
        is_one = len(names) == 1 and not its_edges[0].target.card.stacked
        row = (
            Span("output " if is_one else "outputs", "accent"),
            Span(fit(names[0], 28) * is_one, "muted"),
        )
        source.card = replace(source.card, rows=(*source.card.rows, row))
        source.tooltip += "".join(f"\noutput {name}" for name in names)

    dropped = {edge for its_edges in listed.values() for edge in its_edges}
    edges = [edge for edge in edges if edge not in dropped]
    connected = {end for edge in edges for end in (edge.source, edge.target)}
    ends = {end for edge in dropped for end in (edge.source, edge.target)}
    remove({box for box in ends - connected if box.op in ("output", "weight")})
    return edges
