"""The one way to make a model, for readers and users alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

from opscope.ir import usual
from opscope.ir.binding import Draft, GraphDraft, Names, OpDraft, Tables, ValueDraft, bind
from opscope.ir.decoding import describe
from opscope.ir.literals import as_attributes, flatten
from opscope.ir.model import Model, Node
from opscope.ir.scopes import ScopePath
from opscope.ir.traits import OpTraits, TraitsLookup, tabulate
from opscope.ir.types import TensorType, Type
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted


class Builder:
    """Collects a graph of your own, in which values go by name.

    A name means the latest earlier write to it, in this graph or an enclosing one. Failing that it
    means a later write, and failing that an undefined value.

    Args:
        name: The name of the main graph.
        names: With "scoped", writing a name twice gets a warning, and with "mutable" it does not.
            With "global", any graph may use any name, as closures do.

    Example:
        >>> graph = opscope.Builder("net")
        >>> graph.output(graph.op("relu", [graph.input("x")]))
        >>> opscope.draw(graph, "net.svg")
    """

    def __init__(self, name: str = "main", *, names: Names = "scoped") -> None:
        self._graph = GraphDraft(name, "main")
        self._draft = Draft(self._graph, names)

    def input(self, name: str, type: Type | None = None) -> str:
        """Add the graph's next input, and return its name."""
        self._graph.steps.append(ValueDraft(name, "input", type))
        return name

    def weight(self, name: str, type: Type | None = None, *, value: Any = None) -> str:
        """Add a learned tensor, and return its name. Its `value` is kept only if it is small."""
        return self._literal(name, "weight", value, type)

    def constant(self, name: str, value: Any = None, type: Type | None = None) -> str:
        """Add a number, a string or nested lists, and return its name. Only small ones are kept."""
        return self._literal(name, "constant", value, type)

    def function_value(self, name: str, function: Builder) -> str:
        """Name a `function` as a value, to pass to an op or to return, and return the name."""
        self._graph.steps.append(ValueDraft(name, "function", None, graph=self._adopt(function)))
        return name

    def op(
        self,
        op: str,
        operands: Sequence[str | None] = (),
        results: str | Sequence[str | None] | None = None,
        *,
        type: Type | Sequence[Type | None] | None = None,
        name: str = "",
        domain: str = "",
        roles: Sequence[str] = (),
        attributes: Mapping[str, Any] | None = None,
        scope: ScopePath | None = None,
        source: str = "",
        bodies: Mapping[str, Builder] | None = None,
        value: Any = None,
        device: str = "",
        strategy: str = "",
        origin: str = "",
        instance: str = "",
    ) -> str:
        """Add an op.

        Args:
            op: Its type.
            operands: The names of what it takes. None or "" is an omitted one.
            results: The names of what it makes. By default it has one result, with a fresh name.
            type: The type of its result, or a list with one for each.
            roles: The names of its operands, such as "weight".
            attributes: Its settings: numbers, strings, lists and arrays. Others become their text.
            scope: Its module, as "encoder/layer.0" or a tuple of names or (name, class) pairs.
            bodies: Graphs from `body` or `function`, by role.
            value: The contents of its first result, if they are known.
            name, domain, source, device, strategy, origin, instance: Text for tooltips and diffs.

        Returns:
            The name of its first result.

        Raises:
            OpscopeError: A body belongs to another model, or the model has too many ops.
        """
        draft = self._draft
        draft.ops.add()
        operands = (operands,) if isinstance(operands, str) else tuple(operands)
        if results is None:
            results = draft.fresh_name(op)
        results = (results,) if isinstance(results, str) else tuple(results)
        node = Node(  # by position, which is twice as fast
            -1,
            op,
            (),
            (),
            name,
            domain,
            tuple(roles),
            as_attributes(attributes) if attributes else {},
            None if scope is None else draft.scope_table.index(scope),
            source,
            draft.no_bodies,
            device,
            strategy,
            origin,
            instance,
        )
        self._graph.steps.append(
            OpDraft(
                node,
                operands,
                results,
                tuple(type) if isinstance(type, (list, tuple)) else (type,),  # type: ignore[arg-type]
                None if value is None else flatten(value)[1],
                {role: self._adopt(body) for role, body in bodies.items()} if bodies else None,
            )
        )
        return (results[0] or "") if results else ""

    def output(self, *names: str) -> None:
        """Make these values the graph's next outputs."""
        self._graph.outputs += names

    def body(self, name: str = "") -> Self:
        """Return a graph to pass in one op's `bodies`. It sees the names that this op sees."""
        return self._nested(name, "body")

    def function(self, name: str) -> Self:
        """Return a graph that any number of ops may call through their `bodies`."""
        function = self._nested(name, "function")
        self._draft.functions.append(function._graph)
        return function

    def build(
        self,
        *,
        format: str = "builder",
        metadata: Mapping[str, str] | None = None,
        traits: Mapping[str, OpTraits] | Callable[[str], OpTraits | None] | None = None,
        ordered_operands: bool = True,
    ) -> Model:
        """Bind the names to values, and return the model.

        Args:
            format: What to call the model's origin. Diffs are strictest within one format.
            metadata: Facts for `info` and the page, such as a producer.
            traits: What op types do and show, as a table or a function of the type.
            ordered_operands: False if the order of operands is not known.

        Raises:
            OpscopeError: A body is given to two ops, or graphs nest too deeply.
        """
        traits_of = traits if callable(traits) else (traits or {}).get
        tables = bind(self._draft, {}, uses_up=False)
        model = self._model(tables, format, metadata, lambda _, op: traits_of(op), ordered_operands)
        describe(model, usual.TABLE)
        return model

    def _model(
        self,
        tables: Tables,
        format: str,
        metadata: Mapping[str, str] | None,
        traits: TraitsLookup,
        ordered_operands: bool,
    ) -> Model:
        graphs, nodes, values = tables
        return Model(
            format,
            graphs,
            nodes,
            values,
            list(self._draft.scope_table.scopes),
            dict(metadata or {}),
            tabulate({(node.domain, node.op) for node in nodes.values()}, traits),
            ordered_operands,
        )

    def _literal(
        self, name: str, kind: Literal["weight", "constant"], value: Any, type: Type | None
    ) -> str:
        data = None
        if value is not None:
            shape, data = flatten(value)
            type = type or TensorType(None, shape)
        self._graph.steps.append(ValueDraft(name, kind, type, data))
        return name

    def _nested(self, name: str, kind: Literal["body", "function"]) -> Self:
        nested = object.__new__(type(self))
        nested._graph, nested._draft = GraphDraft(name, kind), self._draft
        return nested

    def _adopt(self, body: Builder) -> GraphDraft:
        if body._draft is not self._draft:
            raise OpscopeError(
                f"the graph {quoted(body._graph.name)} belongs to another model; "
                "make it with this builder's body() or function()"
            )
        return body._graph
