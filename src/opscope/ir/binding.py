"""Binds the names in a builder's draft to values, and hands out the ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, repeat
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from opscope.ir.model import Details, Graph, Node, Value, ValueKind
from opscope.ir.nesting import Walk, run_nested
from opscope.ir.scopes import ScopeTable
from opscope.ir.types import Element, Type
from opscope.support import limits
from opscope.support.errors import OpscopeError, warn
from opscope.support.ragged import Ragged
from opscope.support.words import quoted, some

Names = Literal["scoped", "mutable", "global"]
Tables = tuple[dict[int, Graph], dict[int, Node], dict[int, Value]]


class ValueDraft(Struct):
    name: str
    kind: ValueKind
    type: Type | None
    data: tuple[Element, ...] | None = None
    graph: GraphDraft | None = None


class OpDraft(Struct):
    node: Node
    operands: Sequence[str | None]
    results: Sequence[str | None]
    types: tuple[Type | None, ...]
    data: tuple[Element, ...] | None
    bodies: dict[str, GraphDraft] | None


class Pattern(Struct):
    """What ops have in common that differ only in their names, places and wiring."""

    node: Node
    type: Type | None = None
    data: tuple[Element, ...] | None = None
    """The type and the contents of the first result, if they are known."""


class Instance(Struct, gc=False):
    """An op of some pattern, with one result that has the op's own name."""

    node: Node
    operands: Sequence[str]
    pattern: Pattern
    bodies: dict[str, GraphDraft] | None


class Stretch(Struct):
    """Consecutive ops without bodies, as columns. `types` and `data` are those of first results."""

    nodes: list[Node]
    operands: Ragged[str]
    results: Ragged[str]
    types: Sequence[Type | None]
    data: Sequence[tuple[Element, ...] | None]

    def one_by_one(self) -> Iterator[OpDraft]:
        wiring = self.operands.rows(), self.results.rows()
        return map(OpDraft, self.nodes, *wiring, zip(self.types), self.data, repeat(None))


class ValueFacts(Struct, gc=False):
    label: str
    device: str
    origin: str
    marked: bool
    digest: str
    details: Details

    def set_on(self, value: Value) -> None:
        value.name, value.device, value.origin = self.label or value.name, self.device, self.origin
        value.marked, value.digest, value.details = self.marked, self.digest, self.details


class GraphDraft(Struct, eq=False):
    name: str
    kind: Literal["main", "body", "function"]
    steps: list[ValueDraft | OpDraft | Instance | Stretch] = []
    outputs: list[str] = []
    state: str = ""
    details: Details = ()
    value_facts: dict[str, ValueFacts] = {}


class Draft:
    """The unbound model that all the builders of one model add to."""

    def __init__(self, main: GraphDraft, names: Names) -> None:
        self.main, self.names = main, names
        self.functions: list[GraphDraft] = []
        self.scope_table = ScopeTable()
        self.ops = limits.Tally(limits.OPS)
        self.no_bodies: dict[str, int] = {}
        """All ops without bodies share this, as a model is read-only."""
        self._serials = count()

    def fresh_name(self, op: str) -> str:
        return f"%{op}.{next(self._serials)}"


def bind(draft: Draft, labels: Mapping[str, str], *, uses_up: bool) -> Tables:
    """Return a model's tables. A draft that may be used up gives them its nodes and its memory."""
    binder = _Binder(draft.names == "global", uses_up)
    roots = [draft.main, *draft.functions]
    for root in roots:
        binder.declare(root)
    run_nested(binder.walk_all(roots))
    for value in binder.values.values() if labels else ():
        value.name = labels.get(value.name) or value.name
    if draft.names != "mutable" and (names := [labels.get(it) or it for it in binder.rewritten]):
        warn(f"written more than once: {some(names)}; each read takes the latest earlier write")
    if names := [value.name for value in binder.values.values() if value.kind == "undefined"]:
        warn(f"used but never defined: {some(names)}; drawn as undefined")
    return {graph.id: graph for graph in binder.graphs.values()}, binder.nodes, binder.values


class _Binder:
    def __init__(self, one_namespace: bool, uses_up: bool) -> None:
        self._one_namespace, self._uses_up = one_namespace, uses_up
        self.graphs: dict[GraphDraft, Graph] = {}
        self.nodes: dict[int, Node] = {}
        self.values: dict[int, Value] = {}
        self.rewritten: dict[str, None] = {}
        self._visible: list[dict[str | None, int]] = [{}] if one_namespace else []
        """The latest write to each name, in each of the graphs that are being walked."""
        self._function_values: dict[int, int] = {}
        self._awaited: dict[str, int] = {}  # names that were read before any write

    def declare(self, draft: GraphDraft) -> None:
        if draft in self.graphs:
            raise OpscopeError(
                f"the body {quoted(draft.name)} is given to two ops; make it a function()"
            )
        self.graphs[draft] = Graph(
            len(self.graphs), draft.name, draft.kind, state=draft.state, details=draft.details
        )

    def walk_all(self, roots: list[GraphDraft]) -> Walk:
        for root in roots:
            yield from self.walk(root)
            if not self._one_namespace:  # what is still awaited stays undefined
                self._awaited.clear()

    def walk(self, draft: GraphDraft) -> Walk:
        graph, nodes, values = self.graphs[draft], self.nodes, self.values
        awaited, value_facts = self._awaited, draft.value_facts
        first_value = 0 if self._one_namespace else len(values)
        written: dict[str | None, int] = {}
        visible = self._visible[0] if self._one_namespace else written
        self._visible.append(visible)

        def write(
            name: str,
            kind: ValueKind,
            type: Type | None,
            producer: int | None,
            data: tuple[Element, ...] | None,
        ) -> int:
            if name in written:
                self.rewritten[name] = None
            # A read in this graph or one of its bodies may have been waiting for this write.
            is_awaited = awaited and awaited.get(name, -1) >= first_value
            id = written[name] = visible[name] = awaited.pop(name) if is_awaited else len(values)
            values[id] = Value(id, name, kind, type, producer, data)
            if value_facts and name in value_facts:
                value_facts[name].set_on(values[id])
            return id

        steps, uses_up, look_up = draft.steps[::-1], self._uses_up, visible.get
        if uses_up:
            draft.steps.clear()
        while steps:
            step = steps.pop()
            if isinstance(step, ValueDraft):
                id = write(step.name, step.kind, step.type, None, step.data)
                if step.graph:
                    values[id].graph = self._function_values[id] = self._function(step.graph)
                if step.kind == "input":
                    graph.inputs.append(id)
                continue
            if isinstance(step, Stretch):
                if not self._bound_at_once(step, graph, value_facts):
                    steps += reversed(list(step.one_by_one()))
                continue
            node = step.node if uses_up else replace(step.node)
            node.id, node.operands = len(nodes), tuple(map(look_up, step.operands))
            if None in node.operands or "" in visible:  # some are omitted, or not from this graph
                node.operands = tuple([self._read(it) if it else None for it in step.operands])
            nodes[node.id] = node
            graph.nodes.append(node.id)
            if step.bodies:
                for body in step.bodies.values():
                    if body.kind == "body":
                        self.declare(body)
                        yield self.walk(body)
                node.bodies = {role: self.graphs[body].id for role, body in step.bodies.items()}
            if self._function_values:
                self._note_functions_given(node)
            if isinstance(step, Instance):
                made = step.pattern
                node.results = (write(node.name, "result", made.type, node.id, made.data),)
                continue
            if len(step.results) == 1 == len(step.types) and (only := step.results[0]):
                node.results = (write(only, "result", step.types[0], node.id, step.data),)
                continue
            types, data = iter(step.types), step.data
            results = []
            for name in step.results:
                type = next(types, None)
                results.append(write(name, "result", type, node.id, data) if name else None)
                data = None  # it is the first result's
            node.results = tuple(results)
        graph.outputs = [self._read(name) for name in draft.outputs]
        self._visible.pop()

    def _bound_at_once(self, ops: Stretch, graph: Graph, facts: Mapping[str, ValueFacts]) -> bool:
        """Bind ops whose results all have new names, so that their order does not matter."""
        names, visible = ops.results.items, self._visible[-1]
        results = list(range(len(self.values), len(self.values) + len(names)))
        made: dict[str | None, int] = dict(zip(names, results, strict=True))
        taken = (self._awaited.keys(), *(it.keys() for it in self._visible))
        is_new = "" not in made and all(map(made.keys().isdisjoint, taken))
        if not is_new or len(made) < len(names) or self._function_values or self._one_namespace:
            return False
        ids = list(range(len(self.nodes), len(self.nodes) + len(ops.nodes)))
        types, producers, data = _for_each_result(ops, ids)
        values = map(Value, results, names, repeat("result"), types, producers, data)
        self.values.update(zip(results, values, strict=True))
        for name in facts.keys() & made.keys():
            facts[name].set_on(self.values[made[name]])
        visible |= made
        operands = list(map(visible.get, ops.operands.items))
        if None in operands or "" in visible:  # some are omitted, or not from this graph
            operands = [self._read(it) if it else None for it in ops.operands.items]
        wiring = ops.operands.rows_of(operands), ops.results.rows_of(results)
        for node, id, its_operands, its_results in zip(ops.nodes, ids, *wiring, strict=True):
            node.id, node.operands, node.results = id, its_operands, its_results
        self.nodes.update(zip(ids, ops.nodes, strict=True))
        graph.nodes += ids
        return True

    def _note_functions_given(self, node: Node) -> None:
        for position, id in enumerate(node.operands):
            if id in self._function_values:
                node.bodies = node.bodies | {node.role(position): self._function_values[id]}

    def _function(self, draft: GraphDraft) -> int:
        if draft.kind == "body":
            raise OpscopeError(f"the body {quoted(draft.name)} is no value; make it a function()")
        return self.graphs[draft].id

    def _read(self, name: str) -> int:
        for visible in reversed(self._visible):
            if name in visible:
                return visible[name]
        if (id := self._awaited.get(name)) is None:
            id = self._awaited[name] = len(self.values)
            self.values[id] = Value(id, name, "undefined")
        return id


def _for_each_result(ops: Stretch, ids: list[int]) -> tuple[Iterable[Any], ...]:
    """Return the type, the producer and the contents of each result."""
    lengths = ops.results.lengths
    if lengths.count(1) == len(lengths):
        return ops.types, ids, ops.data
    are_first = [not at for length in lengths for at in range(length)]

    def spread(column: Iterable[Any]) -> Iterator[Any]:
        return chain.from_iterable(map(repeat, column, lengths))

    def at_firsts(column: Iterable[Any]) -> list[Any]:
        return [it if first else None for it, first in zip(spread(column), are_first, strict=True)]

    return at_firsts(ops.types), spread(ids), at_firsts(ops.data)
