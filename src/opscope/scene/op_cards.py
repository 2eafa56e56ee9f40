"""The card of an op in the model style: its type over its weights, constants and attributes."""

from collections.abc import Iterator

from msgspec.structs import replace

from opscope.analysis.clutter import Folding
from opscope.ir import Node, TensorType, Value
from opscope.ir.literals import data_text
from opscope.scene.cards import HEAD_SIZE, LABEL_SIZE, Card, Line, Span, fit
from opscope.scene.options import Detail
from opscope.scene.wording import LONGEST_VALUE, Wording, brief_attribute
from opscope.words import ELLIPSIS

_MOST_ROWS = {"low": 0, "normal": 10, "full": 48}
_UNLISTED_HEADLINES = 3


class OpCards:
    def __init__(self, folding: Folding, wording: Wording, detail: Detail) -> None:
        self._folding, self._model = folding, folding.model
        self._wording, self._detail = wording, detail

    def card(self, node: Node, outer_scope: int, extra_rows: tuple[Line, ...] = ()) -> Card:
        """An op that is alone in its module is captioned with it, having no frame to say so."""
        head: Line = (Span(fit(node.op), "text", HEAD_SIZE, True),)
        if module := self._wording.scope_below(node.scope, outer_scope):
            head += (Span(f"  {fit(module[0], 28)}", "muted"),)
        rows = list(self._rows(node)) if self._detail != "low" else []
        if len(rows) > (most := _MOST_ROWS[self._detail]):
            rows[most - 1 :] = [(Span(f"{ELLIPSIS} {len(rows) - most + 1:,} more", "muted"),)]
        note: Line = ()
        absorbed = self._folding.absorbed.get(node.id)
        # An op that only defines a constant is not hidden: it is the row.
        if absorbed and (count := sum(1 for op in absorbed if op.operands or not rows)):
            note = (Span(f"+{count:,}", "muted", LABEL_SIZE),)
        ports: tuple[str, ...] = ()
        if self._detail == "full" and len(node.operands) > 1 and self._model.ordered_operands:
            ports = tuple("" if at is None else str(at) for at, _ in self._folding.edges[node.id])
        family = self._model.traits_of(node).family
        return Card("box", family, head, (*rows, *extra_rows), note, ports)

    @staticmethod
    def with_callee(card: Card, function: str) -> Card:
        row = Span("calls ", "muted"), Span(fit(function), "accent", bold=True)
        return replace(card, rows=(*card.rows, row))

    def _rows(self, node: Node) -> Iterator[Line]:
        full = self._detail == "full"
        if full and node.name:
            yield (Span(fit(node.name, 48), "muted"),)
        for position, id in enumerate(node.operands):
            if id is not None and self._folding.is_inlined(id):
                yield self._operand_row(fit(node.role(position), 24), self._model.values[id])
        if not node.operands:
            for id in node.results:
                if id is not None and self._model.values[id].data is not None:
                    yield self._operand_row("value", self._model.values[id])
        if node.attributes:
            for name in node.attributes if full else self._headline(node):
                yield _setting(fit(name, 28), brief_attribute(node.attributes[name]))
        if full:
            facts = {"device": node.device, "strategy": node.strategy}
            yield from (_setting(name, fit(fact)) for name, fact in facts.items() if fact)

    def _operand_row(self, role: str, value: Value) -> Line:
        source = self._folding.source(value.id)
        if source.kind == "function":
            return _setting(role, f"@{fit(source.name)}")
        if value.data is not None and (source.kind != "weight" or len(value.data) == 1):
            text = data_text(value.data, value.type)
            if len(text) <= LONGEST_VALUE:
                return _setting(role, fit(text))
        type = self._wording.brief_type(value.type)
        producer = None if source.producer is None else self._model.nodes[source.producer]
        origin = ""
        if producer and producer.operands:
            origin = f" ← {fit(producer.op, 24)}"
            if _is_a_shape(value):
                type = ""
        elif self._detail == "full" or not type:
            origin = f"  {fit(source.name)}"
        spans = Span(role, "muted"), Span(type and f" {type}"), Span(origin, "muted")
        return tuple(span for span in spans if span.text)

    def _headline(self, node: Node) -> list[str]:
        traits = self._model.traits_of(node)
        if traits.headline is None:
            return list(node.attributes)[:_UNLISTED_HEADLINES]

        def says_something(name: str) -> bool:
            value = node.attributes[name]
            items = value if isinstance(value, tuple) else (value,)
            return any((name, item) not in traits.neutral for item in items)

        return [
            name for name in traits.headline if name in node.attributes and says_something(name)
        ]


def _setting(name: str, text: str) -> Line:
    return Span(f"{name} = ", "muted"), Span(text)


def _is_a_shape(value: Value) -> bool:
    """A short list of integers, whose own shape would be mistaken for its contents."""
    type = value.type
    return isinstance(type, TensorType) and type.dtype == "int64" and len(type.shape or ()) <= 1
