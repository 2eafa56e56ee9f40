"""A model and a comparison, packed to travel between processes.

Pickling them op by op takes half as long as reading and comparing did.
"""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from opscope.analysis.flow import Flow
from opscope.compare.result import Comparison, Pair
from opscope.ir import Model, Node, Scope, TensorType, Value

_TYPE_COLUMN = Value.__struct_fields__.index("type")
_UNPACKED = ("old_flow", "new_flow", "pairs")


class PackedModel(NamedTuple):
    """A model whose ops and values are in columns, one for each field."""

    rest: Model
    nodes: list[tuple[Any, ...]]
    values: list[tuple[Any, ...]]

    @classmethod
    def of(cls, model: Model) -> "PackedModel":
        nodes, values = _columns(model.nodes.values()), _columns(model.values.values())
        if values:
            values[_TYPE_COLUMN] = _shared(values[_TYPE_COLUMN])
        return cls(replace(model, nodes={}, values={}), nodes, values)

    def unpacked(self) -> Model:
        nodes = {node.id: node for node in map(Node, *self.nodes)} if self.nodes else {}
        values = {value.id: value for value in map(Value, *self.values)} if self.values else {}
        return replace(self.rest, nodes=nodes, values=values)


class PackedComparison(NamedTuple):
    """A comparison without its two models."""

    pairs: list[tuple[int, int, str]]
    rescoped: dict[int, Node]
    """The new ops to which the comparison gave a scope."""
    scopes: list[Scope]
    findings: dict[str, Any]

    @classmethod
    def of(cls, comparison: Comparison, new: Model) -> "PackedComparison":
        names = (field.name for field in fields(comparison) if field.name not in _UNPACKED)
        return cls(
            [(before.id, after.id, matcher) for before, after, matcher in comparison.pairs],
            {id: node for id, node in comparison.new.nodes.items() if node is not new.nodes[id]},
            comparison.new.scopes,
            {name: getattr(comparison, name) for name in names},
        )

    def unpacked(self, old: Flow, new: Flow) -> Comparison:
        before, after = old.model.nodes, new.model.nodes
        pairs = [Pair(before[a], after[b], matcher) for a, b, matcher in self.pairs]
        if self.rescoped:
            new = Flow(replace(new.model, nodes=after | self.rescoped, scopes=self.scopes))
        return Comparison(old, new, pairs, **self.findings)


def _columns(rows: Iterable[Node | Value]) -> list[tuple[Any, ...]]:
    return list(zip(*map(astuple, rows), strict=True))


def _shared(types: Iterable[Any]) -> tuple[Any, ...]:
    """Return the types with equal tensors as one object. Scales are not, as 0.0 equals -0.0."""
    known: dict[TensorType, TensorType] = {}
    return tuple(
        known.setdefault(one, one) if isinstance(one, TensorType) and not one.quantization else one
        for one in types
    )
