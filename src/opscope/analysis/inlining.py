"""Copies functions into their calls, where each call gives them other shapes."""

from collections.abc import Mapping
from itertools import count
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.ir import Graph, Model, Node, Value
from opscope.ir.kinds import Kind
from opscope.ir.nesting import Walk, run_nested
from opscope.ir.passing import passed_on
from opscope.support import limits


class Original(NamedTuple):
    """The op that another is a copy of, and the calls and bodies that lead to it."""

    node: Node
    callers: tuple[Node, ...]


def inlined(model: Model) -> tuple[Model, dict[int, Original]]:
    """Return a copy of a model without calls, and the original of each of its ops."""
    copier = _Copier(model)
    run_nested(copier.graph(model.main, _Site((), {}, {})))
    copy = replace(model, graphs=copier.graphs, nodes=copier.nodes, values=copier.values)
    return replace(copy, metadata=dict(model.metadata)), copier.originals


class _Site(NamedTuple):
    callers: tuple[Node, ...]
    copies: dict[int, int]
    """The copy of each value that has been made at this call."""
    passed: Mapping[str, Any]


class _Copier:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.graphs: dict[int, Graph] = {}
        self.nodes: dict[int, Node] = {}
        self.values: dict[int, Value] = {}
        self.originals: dict[int, Original] = {}
        self._made_by_calls: dict[int, int] = {}
        self._ids = count(max(model.values, default=0) + 1)
        self._ops = limits.Tally(limits.OPS._replace(unit="ops once calls are unfolded"))
        inner = (graph for graph in model.graphs.values() if graph is not model.main)
        self._local = {
            id
            for graph in inner
            for id in (*graph.inputs, *(it for op in graph.nodes for it in model.nodes[op].results))
        }

    def graph(self, graph: Graph, site: _Site) -> Walk:
        kind = graph.kind if graph is self._model.main else "body"
        copy = self.graphs[len(self.graphs)] = replace(
            graph, id=len(self.graphs), kind=kind, nodes=[]
        )
        copy.inputs = [self._value(id, site) for id in graph.inputs]
        yield from self._ops_of(graph, copy, site)
        copy.outputs = [self._value(id, site) for id in graph.outputs]
        if graph is self._model.main:
            self._bypass_calls()

    def _ops_of(self, graph: Graph, into: Graph, site: _Site) -> Walk:
        for original in map(self._model.nodes.__getitem__, graph.nodes):
            self._ops.add()
            node, callers = passed_on(original, site.passed), (*site.callers, original)
            operands = tuple(
                [None if id is None else self._value(id, site) for id in node.operands]
            )
            results = tuple([None if id is None else self._value(id, site) for id in node.results])
            if callee := self._callee(original, site):
                given = zip(callee.inputs, operands, strict=False)
                inner = _Site(callers, {a: b for a, b in given if b is not None}, node.attributes)
                yield self._ops_of(callee, into, inner)
                for result, output in zip(results, callee.outputs, strict=False):
                    if result is not None:
                        self._made_by_calls[result] = self._value(output, inner)
                continue
            copy = replace(node, id=len(self.nodes), operands=operands, results=results, bodies={})
            self.nodes[copy.id], self.originals[copy.id] = copy, Original(original, site.callers)
            into.nodes.append(copy.id)
            for result in (id for id in results if id is not None):
                self.values[result].producer = copy.id
            for role, id in node.bodies.items() if original not in site.callers else ():
                body, copy.bodies[role] = self._model.graphs[id], len(self.graphs)
                copies = site.copies if body.kind == "body" else {}
                yield self.graph(body, _Site(callers, copies, site.passed))

    def _callee(self, node: Node, site: _Site) -> Graph | None:
        meaning = node.meaning
        if meaning.kind is not Kind.CALL or len(node.bodies) != 1 or meaning.is_fused:
            return None
        (callee,) = (self._model.graphs[id] for id in node.bodies.values())
        return callee if callee.kind == "function" and node not in site.callers else None

    def _value(self, id: int, site: _Site) -> int:
        """Return the copy of a value. Literals and the main graph's values have only one."""
        if id in self._local and id not in site.copies:
            site.copies[id] = next(self._ids)
        copy = site.copies.get(id, id)
        if copy not in self.values:
            self.values[copy] = replace(self._model.values[id], id=copy, producer=None)
        return copy

    def _bypass_calls(self) -> None:
        """Have the users of each call's results take what its function returned."""
        sources: dict[int, int] = {}
        for result, returned in self._made_by_calls.items():
            source = sources[result] = sources.get(returned, returned)
            self.values[source].type = self.values[source].type or self.values[result].type
        for node in self.nodes.values():
            node.operands = tuple(
                [id if id is None else sources.get(id, id) for id in node.operands]
            )
        for graph in self.graphs.values():
            graph.outputs = [sources.get(id, id) for id in graph.outputs]
        for id in sources.keys() - set(sources.values()):
            del self.values[id]
