"""Applies the folding rules, and works out the edges and cards that are left."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from opscope.analysis.flow import Flow
from opscope.analysis.flow.view import View
from opscope.analysis.folding.bodies import summarized_bodies
from opscope.analysis.folding.handovers import (
    Handovers,
    awaited_tuples,
    bookkeeping_ops,
    handed_on,
    handovers,
    implicit_broadcasts,
)
from opscope.analysis.folding.plumbing import dead_code, idle_waits, no_ops, packing_ops
from opscope.analysis.folding.quantization import quantized_pairs
from opscope.analysis.folding.side_computations import only_measured, side_computations, static_part
from opscope.ir import Node, Value

LITERAL_KINDS = ("weight", "constant", "function")


def fold(
    flow: Flow, keep: Collection[int] = (), hide: Collection[int] = (), *, simplify: bool = False
) -> "Folding":
    """Apply the rules. The ops in `keep` never fold, and edges bridge over those in `hide`.

    Args:
        simplify: Whether to fold plumbing too: ops that do nothing, tuples and dead code.
    """
    model = flow.model
    summarized = summarized_bodies(flow, keep)
    in_summaries = {id for graph in summarized for id in model.graphs[graph].nodes}
    fixed = {*keep, *in_summaries, *_owners(flow)}

    not_plumbing = fixed | flow.opaque
    bookkeeping = bookkeeping_ops(flow, not_plumbing, of_inputs_too=simplify)
    bookkeeping |= no_ops(flow, not_plumbing) if simplify else set()
    static = static_part(flow, fixed, bookkeeping, only_measured(flow) if simplify else ())
    pairs = quantized_pairs(flow, not_plumbing | static.ops) if simplify else {}
    bookkeeping |= pairs.keys()
    handed = handovers(flow, bookkeeping, implicit_broadcasts(flow, not_plumbing, static.values))
    awaited = awaited_tuples(flow, not_plumbing, handed)
    side = side_computations(flow, static.ops - awaited - handed.ops, handed.sources)
    folded = in_summaries | handed.ops | awaited | side
    folded |= idle_waits(flow, not_plumbing, bookkeeping) if simplify else set()
    if simplify and model.nodes and len(folded) == len(model.nodes):
        return fold(flow, keep, hide)  # a graph of nothing but plumbing is about its plumbing
    dead = dead_code(flow, not_plumbing) - folded if simplify else set()
    hidden = set(hide) - fixed - folded - dead
    tuples = (
        packing_ops(flow, not_plumbing | folded | dead, static.values, handed.sources)
        if simplify
        else set()
    )
    folding = Folding(flow, folded | dead | hidden | tuples, handed, hidden | tuples, inlines=True)
    folding.summarized, folding.dead, folding.hidden = summarized, dead, hidden
    for op, stored in pairs.items():
        folding.quantized |= dict.fromkeys(model.nodes[op].results, stored)
    return folding


def unfolded(flow: Flow, keep: Collection[int] = (), hide: Collection[int] = ()) -> "Folding":
    """Apply no rule, for the styles that show every op and value that the user does not hide."""
    hidden = set(hide) - {*keep, *_owners(flow)}
    folding = Folding(flow, hidden, Handovers(), hidden, inlines=False)
    folding.hidden = hidden
    return folding


def _owners(flow: Flow) -> set[int]:
    return {node.id for callers in flow.callers.values() for node in callers}


class Folding:
    """Which ops fold away, and into which of the shown ones.

    Args:
        bridged: The folded ops whose users get edges from all that those ops take.
        inlines: Whether weights and constants are written in their users' cards.
    """

    def __init__(
        self, flow: Flow, folded: set[int], handovers: Handovers, bridged: set[int], inlines: bool
    ) -> None:
        self.flow, self.model = flow, flow.model
        self.folded, self.handovers, self._inlines = folded, handovers, inlines
        self.summarized: set[int] = set()
        """The graphs that fold into their callers' cards."""
        self.dead: set[int] = set()
        """The folded ops whose results nothing uses."""
        self.hidden: set[int] = set()
        """The folded ops that the user asked not to see."""
        self.quantized: dict[int | None, int] = {}
        """For each result of a folded quantize and dequantize pair, the value between the two."""
        self.shown = [node for node in flow.order if node.id not in folded]
        values = self.model.values
        passed = {id: values[source] for id, source in handovers.sources.items()}
        sources = values | passed if passed else values
        self.source: Callable[[int], Value] = sources.__getitem__
        """Returns the value itself, or the one it was before it was handed on."""
        self._bridges: dict[int | None, tuple[int, ...]] = {}
        for node in flow.order if bridged else ():
            if node.id in bridged:
                taken = (v for id in node.operands if id is not None for v in self.carried_by(id))
                self._bridges |= dict.fromkeys(node.results, tuple(dict.fromkeys(taken)))

    @cached_property
    def absorbed(self) -> dict[int, list[Node]]:
        """The folded ops that each shown op stands for. Each belongs to its first user."""
        absorbed, seen = dict(self._behind_users[0]), set(self._behind_users[1])
        # What is left is bookkeeping on the way to an output, or to nothing.
        for id in sorted(self.folded - seen, reverse=True):
            node = self.model.nodes[id]
            first = handed_on(self.model, node)
            producer = None if first is None else self.source(first).producer
            if id not in seen and producer is not None and producer not in self.folded:
                seen.add(id)
                trailing = node, *self.behind(node.operands, seen)
                absorbed[producer] = [*absorbed.get(producer, ()), *trailing]
        return absorbed

    @cached_property
    def edges(self) -> dict[int, list[tuple[int | None, Value]]]:
        """The values that arrive at each shown op by an edge, with their operand positions.

        The position is None for an in-place write that the op sees, and for a value of which only
        folded ops read the shape, which would otherwise seem unused.
        """
        values, unstretched = self.model.values, self.handovers.unstretched
        inlined = self._inlined
        edges: dict[int, list[tuple[int | None, Value]]] = {}
        for node in self.shown:
            arriving = edges[node.id] = []
            for position, operand in enumerate(node.operands):
                if operand is not None and operand not in inlined:
                    for value in self.carried_by(operand) if self._bridges else (operand,):
                        arriving.append((position, values[unstretched.get(value, value)]))
        for reader, writers in self.flow.writes.seen_by.items():
            if reader in edges:
                edges[reader] += [(None, value) for value in self.results_of_writes(writers)]
        for user, measured in self._read_only_for_its_shape(edges):
            edges[user].append((None, measured))
        return edges

    @cached_property
    def view(self) -> View:
        """The shown ops, with the values on their operands' edges as those are first made."""
        edges, source = self.edges, self.source
        return View(
            self.shown, lambda op: [source(it.id).id for at, it in edges[op.id] if at is not None]
        )

    def arriving(self, node: Node) -> list[int]:
        """Return what a shown op takes in: the values on its edges, then its bodies' outputs."""
        used = [value.id for _, value in self.edges[node.id]]
        if node.bodies:
            outputs = (id for body in self.flow.bodies(node) for id in body.outputs)
            used += [value for id in outputs for value in self.carried_by(id) or [id]]
        return used

    def is_inlined(self, value: int) -> bool:
        """Return whether the value is written in its users' cards instead of having an edge."""
        return value in self._inlined

    def carried_by(self, value: int) -> tuple[int, ...]:
        """Return the values whose edges stand for this one: itself, none, or those behind it."""
        source = self.source(value)
        if source.producer in self.folded:
            return self._bridges.get(source.id, ())
        return () if self._inlines and source.kind in LITERAL_KINDS else (value,)

    def behind(self, values: Iterable[int | None], seen: set[int]) -> list[Node]:
        """Return the folded ops, other than those `seen`, that these values come through."""
        return list(self._among_folded.upstream(values, seen=seen))

    def results_of_writes(self, writers: Iterable[int]) -> list[Value]:
        """Return a result of each of these in-place ops, for an edge from it to carry."""
        firsts = (self.model.nodes[id].results[:1] for id in dict.fromkeys(writers))
        return [self.model.values[id] for first in firsts for id in first if id is not None]

    @cached_property
    def _behind_users(self) -> tuple[dict[int, list[Node]], set[int]]:
        """The folded ops behind the operands of each shown op, and the ids of all those."""
        absorbed: dict[int, list[Node]] = {}
        seen: set[int] = set()
        for node in self.shown if self.folded else ():
            taken = node.operands
            if node.bodies:
                bodies = (graph for graph in self.flow.bodies(node) if graph.id in self.summarized)
                taken = (*(id for graph in bodies for id in graph.outputs), *taken)
            if ops := self.behind(taken, seen):
                absorbed[node.id] = ops
        return absorbed, seen

    @cached_property
    def _among_folded(self) -> View:
        return View(list(map(self.model.nodes.__getitem__, self.folded)))

    @cached_property
    def _inlined(self) -> set[int | None]:
        """The values that no edge stands for."""
        found: set[int | None] = set(self._among_folded.producer)
        if self._inlines:
            found.update([id for id, v in self.model.values.items() if v.kind in LITERAL_KINDS])
        found.difference_update([id for id, carried in self._bridges.items() if carried])
        sources = self.handovers.sources
        return (found - sources.keys()) | {id for id in sources if sources[id] in found}

    def _read_only_for_its_shape(
        self, edges: dict[int, list[tuple[int | None, Value]]]
    ) -> list[tuple[int, Value]]:
        """Return the values that are on none of these edges, each with the first op to need it."""
        if not (readers := self.flow.ops_where(lambda it: it.shape_operands) & self.folded):
            return []
        connected = {value for id in self.flow.outputs for value in self.carried_by(id)}
        connected.update([value.id for arriving in edges.values() for _, value in arriving])
        connected.update([to for id, to in self.handovers.sources.items() if id in connected])
        found = []
        for user, absorbed in self._behind_users[0].items():
            for reader in absorbed:
                for id in self._shapes_read_by(reader) if reader.id in readers else ():
                    if self.source(id).id not in connected:
                        connected.add(self.source(id).id)
                        found.append((user, self.model.values[id]))
        return found

    def _shapes_read_by(self, node: Node) -> list[int]:
        positions = self.model.traits_of(node).shape_operands
        operands = [node.operands[at] for at in positions if at < len(node.operands)]
        return [value for id in operands if id is not None for value in self.carried_by(id)]
