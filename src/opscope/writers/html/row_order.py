"""The order of a model's rows in a page, and the stretches of them that copies of a block have."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from opscope.analysis.abridging.omission import Gap, outside
from opscope.ir import Graph, Model, Node, Value
from opscope.writers.html.schema import NONE, GapRows

_Row = TypeVar("_Row")
_NO_VALUE = Value(NONE, "", "undefined")


class Rows(NamedTuple, Generic[_Row]):
    all: list[_Row]
    gaps: list[range]

    @property
    def written(self) -> list[_Row]:
        """The rows outside the gaps."""
        return outside(self.all, self.gaps)

    def inside(self, gap: int) -> list[_Row]:
        return self.all[self.gaps[gap].start : self.gaps[gap].stop]

    def described(self, gap: int, blocks: int, **own: Sequence[str] | Sequence[int]) -> GapRows:
        return GapRows(self.gaps[gap].start, len(self.gaps[gap]) // blocks, blocks, own)


class RowOrder(NamedTuple):
    ops: Rows[Node]
    values: Rows[Value]
    graphs: Rows[Graph]
    calls: Rows[tuple[Node, str, int]]
    """Each op with the role and the id of one of its graphs."""


def row_order(model: Model, gaps: Sequence[Gap]) -> RowOrder:
    """Return the model's own order, or with gaps that of their listing, in which blocks line up."""
    if gaps:
        listing = gaps[0].listing
        ops = listing.ops + _others(model.nodes, listing.ops)
        values = [_NO_VALUE if id is None else model.values[id] for id in listing.wiring.ids]
        values += [model.values[id] for id in sorted(listing.unmentioned)]
        graphs = [model.graphs[id] for id in listing.depths]
        graphs += _others(model.graphs, graphs)
    else:
        ops, values = list(model.nodes.values()), list(model.values.values())
        graphs = list(model.graphs.values())
    calls = [
        (at, op, *body) for at, op in enumerate(ops) if op.bodies for body in op.bodies.items()
    ]
    places, graph_rows = [call[0] for call in calls], {it.id: at for at, it in enumerate(graphs)}

    def of_graphs(gap: Gap) -> range:
        own = [it for op in gap.before.ops for it in gap.listing.own_graphs.get(op.id, ())]
        start = max((graph_rows[graph.id] + 1 for graph in own), default=0)
        return range(start, start + len(own) * gap.blocks)

    of_calls = [
        range(bisect_left(places, it.places.start), bisect_left(places, it.places.stop))
        for it in gaps
    ]
    return RowOrder(
        Rows(ops, [gap.places for gap in gaps]),
        Rows(values, [gap.numbers for gap in gaps]),
        Rows(graphs, list(map(of_graphs, gaps))),
        Rows([call[1:] for call in calls], of_calls),
    )


def _others(table: dict[int, _Row], listed: Sequence[Node | Graph]) -> list[_Row]:
    ids = table.keys() - (it.id for it in listed) if len(listed) < len(table) else ()
    return [table[id] for id in sorted(ids)]
