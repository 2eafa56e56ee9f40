"""Leaves the middle out of each run of equal blocks, and joins its ends."""

from collections.abc import Collection, Container, Iterator, Sequence
from itertools import chain
from typing import TypeVar, cast

from msgspec.structs import replace

from opscope.analysis.abridging.listing import Listing
from opscope.analysis.abridging.runs import FEWEST_OPS, Run, find_runs
from opscope.ir import Model, Node, Value

_Row = TypeVar("_Row")


class Gap:
    """The blocks that are left out of one run. Each is like the block `before` them."""

    def __init__(self, listing: Listing, run: Run) -> None:
        self.listing, self.blocks = listing, run.blocks - 2 * run.kept
        self.before = run.first.shifted(run.kept - 1)
        self.after = self.before.shifted(self.blocks + 1)
        self.places = range(self.before.places.stop, self.after.places.start)
        self.numbers = range(self.before.numbers.stop, self.after.numbers.start)
        scopes = zip(self.before.scopes, self.before.shifted(1).scopes, strict=True)
        self._scope_steps = {own: next - own for own, next in scopes}

    def ops_like(self, place: int) -> list[Node]:
        """Return an op of the block before, and its counterparts up to the block after."""
        return self.listing.ops[place : self.after.places.stop : len(self.before.ops)]

    def counterparts(self, ops: list[Node], block: int) -> list[Node]:
        """Return the counterparts of ops of the block before, so many blocks later."""
        later = dict(
            zip([op.id for op in self.before.ops], self.before.shifted(block).ops, strict=True)
        )
        return [later.get(op.id, op) for op in ops]

    def values_like(self, number: int) -> list[int]:
        """Return the same for a value, by their ids."""
        ids = self.listing.wiring.ids[number : self.after.numbers.stop : len(self.before.numbers)]
        return cast("list[int]", ids)

    def scope_like(self, scope: int, block: int) -> int:
        """Return a scope's counterpart so many blocks after the one before the gap."""
        return scope + block * self._scope_steps.get(scope, 0)

    def operands_like(self, value: Value) -> list[Value]:
        """Return what each block from the gap on takes, where the abridged one after takes this."""
        number, values = self.listing.wiring.numbers.get(value.id, -1), self.listing.model.values
        if number in self.before.numbers:
            ids = self.values_like(number)[:-1]
        elif number in self.after.numbers:
            ids = self.values_like(number - self.after.numbers.start + self.before.numbers.start)[
                1:
            ]
        else:
            return [value] * (self.blocks + 1)
        return [values[id] for id in ids]

    def omitted_ends(self) -> Iterator[tuple[int, list[int]]]:
        """Yield each input and output of the model in the block before, with those in the gap."""
        for number, value in zip(self.before.numbers, self.before.values, strict=True):
            if value.id in self.listing.ends:
                yield value.id, self.values_like(number)[1:-1]

    def rejoined(self, op: Node) -> Node:
        """Return an op of the block after, with operands from the block before."""
        _, _, numbers, ids = self.listing.wiring
        operands = [
            ids[numbers[id] - len(self.numbers)] if numbers[id] in self.numbers else id
            for id in op.operands
        ]
        return replace(op, operands=tuple(operands))


def abridge(model: Model, seams: Collection[Node] = ()) -> tuple[Model, list[Gap]]:
    """Return the model with the same ids but fewer blocks, and the gaps that this leaves.

    Args:
        seams: Ops at which blocks are to start. By default they start with a module.
    """
    if len(model.nodes) < FEWEST_OPS:
        return model, []
    listing = Listing(model)
    gaps = [Gap(listing, run) for run in find_runs(listing, seams)]
    gaps = [gap for gap in gaps if _is_unseen(listing, gap)]
    return _without(listing, gaps) if gaps else model, gaps


def _is_unseen(listing: Listing, gap: Gap) -> bool:
    """Return whether only operands of the next block take values from a gap."""
    model, (mentions, starts, numbers, _) = listing.model, listing.wiring
    graphs = [it for op in gap.after.ops for it in listing.own_graphs.get(op.id, ())]
    others = [id for graph in graphs for id in graph.outputs]
    for graph in model.graphs.values():
        if graph.id not in listing.depths and graph is not model.main:
            others += graph.outputs
            others += [
                it for id in graph.nodes for it in model.nodes[id].operands if it is not None
            ]
    later = chain(mentions[starts[gap.after.places.stop] :], map(numbers.get, others))
    return not any(number in gap.numbers for number in set(later) if number is not None)


def _without(listing: Listing, gaps: list[Gap]) -> Model:
    """Return the rest of the model. It may be a thousandth, so this collects that and no gap."""
    model, ids = listing.model, listing.wiring.ids
    listed = outside(listing.ops, [gap.places for gap in gaps])
    graphs = model.graphs.keys() - listing.depths.keys() - {model.main.id}
    ops = {id for graph in graphs for id in model.graphs[graph].nodes} | {op.id for op in listed}
    graphs |= {model.main.id, *(it.id for op in listed for it in listing.own_graphs.get(op.id, ()))}
    values = {*outside(ids, [gap.numbers for gap in gaps]), *listing.unmentioned}
    ends = {
        id: replace(model.values[id], producer=None)
        for id in listing.ends.keys() - values
        if id is not None
    }
    return replace(
        model,
        graphs={
            id: replace(graph, nodes=list(filter(ops.__contains__, graph.nodes)))
            for id, graph in _only(graphs, model.graphs).items()
        },
        nodes=_only(ops, model.nodes)
        | {op.id: gap.rejoined(op) for gap in gaps for op in gap.after.ops},
        values=_only(values, model.values) | ends,
    )


def outside(rows: list[_Row], gaps: Sequence[range]) -> list[_Row]:
    """Return the rows that are in none of these ranges, which are in order."""
    bounds = [0, *(it for gap in gaps if gap for it in (gap.start, gap.stop)), len(rows)]
    stretches = zip(bounds[::2], bounds[1::2], strict=True)
    return [row for start, end in stretches for row in rows[start:end]]


def _only(ids: Container[int | None], table: dict[int, _Row]) -> dict[int, _Row]:
    return {id: table[id] for id in filter(ids.__contains__, table)}
