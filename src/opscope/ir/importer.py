"""The builder that readers use: it also takes the facts that only files state."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.ir.binding import Instance, OpDraft, Pattern, Stretch, ValueFacts, bind
from opscope.ir.builder import Builder
from opscope.ir.literals import as_details
from opscope.ir.model import ROOT_SCOPE, Model, Node, Value
from opscope.ir.scopes import ScopePath
from opscope.ir.traits import TraitsLookup
from opscope.support.ragged import Ragged

Derivation = Callable[[Model], Iterable[Node | Value]]
"""Finds facts that need the wiring, such as the contents of a reshaped constant.

It yields new versions of nodes and values. Each takes its place at once, so it sees its own work.
"""


class Ops(NamedTuple):
    """Consecutive ops, as a column for each thing in which they differ."""

    patterns: list[Pattern]
    operands: Ragged[str]
    results: Ragged[str]
    names: Sequence[str]
    scopes: Sequence[ScopePath | None]
    sources: Sequence[str]
    origins: Sequence[str]


class Importer(Builder):
    """A `Builder` with which a reader says all that it knows before the model exists."""

    def op_like(
        self,
        pattern: Pattern,
        operands: Sequence[str],
        name: str,
        source: str,
        origin: str,
        bodies: Mapping[str, "Importer"] | None,
    ) -> None:
        """Add an op with one result of the same name, faster than `op` would."""
        self._draft.ops.add()
        node = replace(pattern.node, name=name, source=source, origin=origin)
        graphs = {role: self._adopt(body) for role, body in bodies.items()} if bodies else None
        self._graph.steps.append(Instance(node, operands, pattern, graphs))

    def stand_alone(self) -> None:
        """Make this body a function, for a reader that learns only later who calls it."""
        self._graph.kind = "function"
        self._draft.functions.append(self._graph)

    def ops(self, ops: Ops, bodies: Mapping[int, Mapping[str, "Importer"]]) -> None:
        """Add many ops, faster than `op` would. `bodies` has those of some, by their places."""
        self._draft.ops.add(len(ops.patterns))
        index = self._draft.scope_table.index
        rows = {path: None if path is None else index(path) for path in dict.fromkeys(ops.scopes)}
        columns = ops.patterns, ops.names, map(rows.get, ops.scopes), ops.sources, ops.origins
        nodes = [
            replace(pattern.node, name=name, scope=scope, source=source, origin=origin)
            for pattern, name, scope, source, origin in zip(*columns, strict=True)
        ]
        places = sorted({0, len(nodes), *bodies, *(place + 1 for place in bodies)})
        wiring = ops.operands.split(places), ops.results.split(places)
        for (start, end), operands, results in zip(pairwise(places), *wiring, strict=True):
            patterns = ops.patterns[start:end]
            types, data = [it.type for it in patterns], [it.data for it in patterns]
            stretch = Stretch(nodes[start:end], operands, results, types, data)
            if start in bodies:
                (op,) = stretch.one_by_one()
                op.bodies = {role: self._adopt(body) for role, body in bodies[start].items()}
            self._graph.steps.append(op if start in bodies else stretch)

    def describe_value(
        self,
        name: str,
        *,
        label: str = "",
        device: str = "",
        origin: str = "",
        marked: bool = False,
        digest: str = "",
        details: Mapping[str, Any] | None = None,
    ) -> None:
        """Set fields of the values of this name in this graph. `label` replaces the name."""
        self._graph.value_facts[name] = ValueFacts(
            label, device, origin, marked, digest, as_details(details)
        )

    def describe_op(
        self, *, marked: bool = False, details: Mapping[str, Any] | None = None
    ) -> None:
        """Set fields of the op that was just added to this graph."""
        latest = self._graph.steps[-1]
        assert isinstance(latest, OpDraft)
        latest.node.marked, latest.node.details = marked, as_details(details)

    def describe_graph(self, *, state: str = "", details: Mapping[str, Any] | None = None) -> None:
        """Set fields of this graph. The main graph's details are those of the whole model."""
        self._graph.state, self._graph.details = state, as_details(details)

    def scope_index(self, path: ScopePath, below: int = ROOT_SCOPE) -> int:
        """Return the row of `Model.scopes` for this path, which a derivation may have to add."""
        return self._draft.scope_table.index(path, below)

    def finish(
        self,
        *,
        format: str,
        traits: TraitsLookup,
        metadata: Mapping[str, str] | None = None,
        ordered_operands: bool = True,
        labels: Mapping[str, str] | None = None,
        derive: Sequence[Derivation] = (),
    ) -> Model:
        """Return the finished model, which leaves the importer empty.

        `labels` replaces names in every graph, for formats whose keys mean nothing to people.
        """
        tables = bind(self._draft, labels or {}, uses_up=True)
        model = self._model(tables, format, metadata, traits, ordered_operands)
        model.scopes = self._draft.scope_table.scopes
        for derivation in derive:
            apply(derivation, model)
        return model


def apply(derivation: Derivation, model: Model) -> None:
    """Run a derivation on a model that nobody else has yet."""
    for item in derivation(model):
        if isinstance(item, Node):
            model.nodes[item.id] = item
        else:
            model.values[item.id] = item
