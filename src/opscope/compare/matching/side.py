"""One of the two models, as a graph of vertices that matching can walk in both directions."""

import re
from collections.abc import Hashable
from functools import cached_property

from opscope.analysis.flow import Flow
from opscope.analysis.signatures import contents, literals
from opscope.ir import Graph, Node, TensorType, Value

Vertex = int | tuple[int, ...]
"""An op's id, `(value,)` for an input or a weight, or `(graph, index)` for an output."""

Links = dict[Vertex, list[tuple[Hashable, Vertex]]]
"""Each neighbour, with the result and operand positions of the edge if those are known."""

_NUMBERED = re.compile(r"%(\d|\w+_\d+$)")


def telling_name(value: Value) -> str | None:
    """Return the value's name, unless each dump numbers it afresh, like `%12` or `%acc_12`."""
    return None if _NUMBERED.match(value.name) else value.name


def _literal_print(value: Value) -> Hashable:
    type = value.type
    if value.data:
        return contents(value)
    return (type.dtype, type.shape) if isinstance(type, TensorType) else type


class Side:
    """One model's ops and boundary values as vertices, with their neighbours above and below.

    Args:
        ordered: Whether both models know their operand order.
        same_format: Formats spell attributes differently, so between two only op types count.
    """

    def __init__(self, flow: Flow, ordered: bool, same_format: bool) -> None:
        self.flow, self.model = flow, flow.model
        self.ordered = ordered
        self.weights: dict[str, Value] = {}
        """The weights that have a counterpart in the other model, by a key that the two share."""
        self.weight_keys: dict[int, str] = {}
        model = self.model
        self._sources = {id for graph in model.graphs.values() for id in graph.inputs}
        self._sources.update(v.id for v in model.values.values() if v.kind == "weight")
        vertices: list[Vertex] = [*model.nodes, *((id,) for id in self._sources)]
        self.above: Links = {vertex: [] for vertex in vertices}
        self.below: Links = {vertex: [] for vertex in vertices}
        for node in model.nodes.values():
            for position, id in enumerate(node.operands):
                if id is not None:
                    self._link(model.values[id], node.id, position)
        for graph in model.graphs.values():
            for index, id in enumerate(graph.outputs):
                self.above[graph.id, index], self.below[graph.id, index] = [], []
                self._link(model.values[id], (graph.id, index), 0)

        self.signatures = flow.signatures
        self.literals = literals(model)
        self.fingerprints: dict[Vertex, int] = {
            node.id: hash(self._fingerprint(node) if same_format else node.op)
            for node in model.nodes.values()
        }
        """A hash of each op's signature and literals, for matchers to tell likely pairs by."""

    def add_weights(self, weights: dict[str, Value]) -> None:
        self.weights = weights
        self.weight_keys = {weight.id: key for key, weight in weights.items()}

    def fingerprints_by_name(self) -> dict[str, int]:
        """Return the fingerprint of each op of the main graph, by its name or its result's."""
        values, found = self.model.values, {}
        for node in map(self.model.nodes.__getitem__, self.model.main.nodes):
            result = node.results[0] if node.results else None
            if name := node.name or (result is not None and telling_name(values[result])):
                found[name] = self.fingerprints[node.id]
        return found

    def _link(self, value: Value, user: Vertex, position: int) -> None:
        source: Vertex
        if value.producer is not None:
            source = value.producer
            result = self.model.nodes[source].position_of(value.id)
        elif value.id in self._sources:
            source, result = (value.id,), 0
        else:
            return
        slot = (result, position) if self.ordered else None
        self.above[user].append((slot, source))
        self.below[source].append((slot, user))

    def _fingerprint(self, node: Node) -> Hashable:
        values, own = self.model.values, self.signatures[node.id]
        held: Hashable = None
        if not node.operands:
            held = tuple([contents(values[id]) for id in node.results if id is not None])
        elif not self.literals.isdisjoint(node.operands):
            held = frozenset(
                (position if self.ordered else 0, _literal_print(values[id]))
                for position, id in enumerate(node.operands)
                if id in self.literals
            )
        return own.op, own.domain, own.settings, len(node.results), held

    @cached_property
    def landmarks(self) -> dict[Vertex, str]:
        """The nearest named weight above each op, which tells identical layers apart."""
        found: dict[Vertex, str] = {(value.id,): name for name, value in self.weights.items()}
        for node in self.flow.order:
            above = [vertex for _, vertex in self.above[node.id] if vertex in found]
            own = [vertex for vertex in above if isinstance(vertex, tuple)]
            if above:
                found[node.id] = min(found[vertex] for vertex in own or above)
        return found

    @cached_property
    def live(self) -> set[Vertex]:
        """The inputs and all that depends on them."""
        live: set[Vertex] = {(id,) for graph in self.model.graphs.values() for id in graph.inputs}
        for node in self.flow.order:
            if any(vertex in live for _, vertex in self.above[node.id]):
                live.add(node.id)
        return live

    def boundary(self, graph: Graph) -> tuple[list[Vertex], list[Vertex]]:
        return [(id,) for id in graph.inputs], [(graph.id, i) for i in range(len(graph.outputs))]
