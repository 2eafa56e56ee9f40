"""A model's ops and values, with all their text, for the page's side panel and search."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import starmap
from typing import Any

from opscope.analysis.flow import Flow
from opscope.analysis.flow.links import BESIDES_CALLS, Point
from opscope.analysis.sharding import shardings_of
from opscope.analysis.summary import model_parameter_count
from opscope.ir import Graph, Node, TensorType, Type, Value
from opscope.ir.literals import attribute_text, data_text
from opscope.ir.model import Attribute
from opscope.ir.sharding import Sharding
from opscope.scene.cards.labels import full_type
from opscope.scene.copies import Copies
from opscope.scene.pipeline import Foldable
from opscope.support.words import exact_and_rounded
from opscope.writers.html import schema
from opscope.writers.html.row_order import row_order
from opscope.writers.html.schema import NONE, CallRow, Fact, GraphRow, LinkRow, OpRow, ValueRow
from opscope.writers.html.tables import Columns, all_shown, differences, shown

_FACTS = ("domain", "instance", "device", "strategy", "idiom")


class ModelRows:
    """Adds a model to the page's tables. `ops` and `values` then give the row for each id."""

    def __init__(self, flow: Flow, tables: schema.Tables, foldable: Foldable) -> None:
        self._idioms = foldable.idioms
        model = self._model = flow.model
        self._flow, self._tables = flow, tables
        self._shardings = shardings_of(flow)
        self._type, self._scope = cache(self._add_type), cache(self._add_scope)
        self._source = cache(lambda source: tables.sources.add(shown(source)))
        self._roles = cache(lambda roles: tables.roles.add(tuple(map(shown, roles))))
        self._facts = cache(self._add_facts)
        self._no_facts = self._facts(())
        self._op_facts = cache(lambda *facts: self._facts(tuple(zip(_FACTS, facts, strict=True))))
        self._data_texts: dict[tuple[int, Type | None], str] = {}
        self._copies, self._boxed = foldable.copies, foldable.flow
        order = self._order = row_order(model, [copies.filling.gap for copies in self._copies])
        self.graphs = {graph.id: row for row, graph in enumerate(order.graphs.all)}
        self.values: Mapping[int | None, int] = self._add_values()
        rows = tables.ops.add_distinct(self._op_rows(order.ops.written))
        ids = [op.id for op in order.ops.all]
        self.ops = dict(zip(ids, range(len(ids)) if self._copies else rows, strict=True))
        tables.copies.extend(starmap(self._copies_data, enumerate(self._copies)))

    def as_data(self) -> schema.ModelData:
        calls = [
            CallRow(self.ops[op.id], shown(role), self.graphs[graph])
            for op, role, graph in self._order.calls.written
        ]
        return schema.ModelData(
            facts=self._model_facts(),
            ops=differences(map(self.ops.__getitem__, self._model.nodes)),
            ids=differences(self._model.nodes),
            graphs=Columns(GraphRow, map(self._graph, self._order.graphs.written)),
            calls=Columns(CallRow, calls),
            links=Columns(LinkRow, self._links()),
        )

    def _add_values(self) -> Mapping[int | None, int]:
        """Return each value's row. A page with copies has one model, and fills in their rows."""
        values = self._order.values
        rows = self._tables.values.add_distinct(self._value_rows(values.written))
        if not self._copies:
            return {None: NONE, **{it.id: row for it, row in zip(values.all, rows, strict=True)}}
        listed = self._copies[0].filling.gap.listing.wiring.numbers
        others = enumerate(values.all[len(listed) :], len(listed))
        return ChainMap({None: NONE, **{value.id: row for row, value in others}}, listed)

    def _copies_data(self, gap: int, copies: Copies) -> schema.CopiesData:
        order, blocks = self._order, len(copies.frames)
        ops, values, graphs = (
            order.ops.inside(gap),
            order.values.inside(gap),
            order.graphs.inside(gap),
        )
        of_values = {"name": all_shown([value.name for value in values])}
        if any(value.kind == "weight" and value.data for value in copies.filling.gap.before.values):
            of_values["data"] = ["" if it.data is None else self._data(it) for it in values]
        return schema.CopiesData(
            order.ops.described(
                gap,
                blocks,
                name=all_shown([op.name for op in ops]),
                origin=all_shown([op.origin for op in ops]),
                scope=[self._scope(op.scope) for op in ops],
                source=[self._source(op.source) for op in ops],
            ),
            order.values.described(gap, blocks, **of_values),
            order.graphs.described(gap, blocks, name=all_shown([graph.name for graph in graphs])),
            order.calls.described(gap, blocks),
            [schema.Renaming(name, all_shown(own)) for name, own in copies.names.items()],
        )

    def _links(self) -> Iterator[LinkRow]:
        def row(point: Point) -> int:
            side, id = point
            return self.values[id] if side == "value" else self.ops[id]

        for find in *BESIDES_CALLS, _written_outputs:  # the page tells the others from the calls
            if not self._copies or any(find(self._boxed)):  # a copy has what its original has
                for source, target, kind in find(self._flow):
                    yield LinkRow(source[0], row(source), target[0], row(target), kind)

    def _model_facts(self) -> list[Fact]:
        model = self._model
        facts = [("format", model.format), *model.metadata.items()]
        if count := model_parameter_count(model):
            facts.append(("parameters", exact_and_rounded(count)))
        return [Fact(shown(name), shown(text)) for name, text in facts]

    def _graph(self, graph: Graph) -> GraphRow:
        return GraphRow(
            name=shown(graph.name),
            inputs=[self.values[id] for id in graph.inputs],
            outputs=[self.values[id] for id in graph.outputs],
            details=self._printed(graph.details),
        )

    def _value_rows(self, values: list[Value]) -> list[ValueRow]:
        return [
            ValueRow(
                name,
                value.kind,
                self._type(value.type, self._shardings.get(value.id)),
                "" if value.data is None else self._data(value),
                self._printed(value.details) if value.details else self._no_facts,
            )
            for value, name in zip(values, all_shown([it.name for it in values]), strict=True)
        ]

    def _op_rows(self, nodes: list[Node]) -> list[OpRow]:
        row_of = self.values.__getitem__
        return [
            OpRow(
                type,
                name,
                origin,
                self._scope(node.scope),
                self._source(node.source),
                self._roles(node.roles),
                self._printed(node.attributes.items()) if node.attributes else self._no_facts,
                self._op_facts(
                    node.domain,
                    node.instance,
                    node.device,
                    node.strategy,
                    self._idioms.get(node.id, ""),
                ),
                self._printed(node.details) if node.details else self._no_facts,
                tuple(map(row_of, node.operands)),
                tuple(map(row_of, node.results)),
            )
            for node, type, name, origin in zip(
                nodes,
                all_shown([node.op for node in nodes]),
                all_shown([node.name for node in nodes]),
                all_shown([node.origin for node in nodes]),
                strict=True,
            )
        ]

    def _data(self, value: Value) -> str:
        """Return a value's elements as text. Equal constants mostly share one tuple of them."""
        key = id(value.data), value.type
        if key not in self._data_texts:
            self._data_texts[key] = shown(data_text(value.data or (), value.type))
        return self._data_texts[key]

    def _printed(self, attributes: Iterable[tuple[str, Attribute]]) -> int:
        """Return the row of facts that has these attributes as text."""
        return self._facts(tuple([(name, attribute_text(value)) for name, value in attributes]))

    def _add_facts(self, facts: tuple[tuple[str, str], ...]) -> int:
        row = tuple(Fact(shown(name), shown(text)) for name, text in facts if text)
        return self._tables.facts.add(row)

    def _add_type(self, type: Type | None, sharding: Sharding | None) -> int:
        tensor = type if isinstance(type, TensorType) else TensorType()
        row = schema.Type(
            text=shown(full_type(type)) if type else "",
            dtype=shown(tensor.dtype or ""),
            dims=shown(tensor.dims),
            is_tensor=tensor is type,
            sharding=sharding
            and schema.Sharding(
                shown(sharding.text(tensor.shape or ())),
                shown(sharding.on_a_device(tensor.shape or ())),
                shown(str(sharding.mesh)),
                tuple(sharding.picture() if any(sharding.splits) else ()),
                tuple(map(shown, sharding.words())),
            ),
        )
        return self._tables.types.add(row)

    def _add_scope(self, scope: int | None) -> int:
        model = self._model
        chain = model.scope_chain(scope) if scope else []
        *outer, own = [shown(model.scopes[level].class_name) for level in chain] or [""]
        row = schema.Scope(shown(model.scope_path(scope)), own, tuple(filter(None, outer)))
        return self._tables.scopes.add(row)


def _written_outputs(flow: Flow) -> Iterator[tuple[Point, Point, Any]]:
    for written in flow.writes.at_exit.values():
        for value in flow.outputs.intersection(written):
            yield ("end", written[value]), ("value", value), "output"
