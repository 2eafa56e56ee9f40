"""The default: side computations fold away, and weights and constants are rows in the cards."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from opscope.analysis.folding.quantization import calibration_operands
from opscope.analysis.hierarchy.tree import Group, groups_in, ops_in
from opscope.analysis.idioms import Idiom
from opscope.analysis.idioms.roles import NAMED_KINDS, port_name
from opscope.ir import Graph, Node, TensorType, TokenType, Value
from opscope.ir.kinds import Kind
from opscope.ir.literals import data_text
from opscope.ir.model import CALLEE
from opscope.ir.op import Op, if_known, shape_of
from opscope.ir.traits import category
from opscope.ir.vocabulary import family_of_kind
from opscope.scene.boxes import Boxes
from opscope.scene.cards.card import (
    HEAD_SIZE,
    LABEL_SIZE,
    Card,
    Line,
    Span,
    fit,
    port_label,
    shared_card,
)
from opscope.scene.cards.compute_types import ComputeTypes
from opscope.scene.cards.group_cards import main_op, telling_types
from opscope.scene.cards.labels import LONGEST_VALUE, brief_attribute, slice_text, without_int64_max
from opscope.scene.cards.variations import varying_row
from opscope.scene.scene import Edge
from opscope.scene.styles.base import Style, setting
from opscope.scene.styles.parameters import add_parameter_tables
from opscope.support.words import ELLIPSIS, plural

_KEEPS_NUMBERS = Kind.IDENTITY, Kind.COPY, Kind.CAST, Kind.RESHAPE, Kind.TRANSPOSE, Kind.BROADCAST
_LEARNED = "weight", "bias", "scale"
_MOST_ROWS = {"low": 0, "normal": 10, "full": 48}


class ModelStyle(Style):
    folds = True
    default_depth = None

    def op_card(self, node: Node, outer_scope: int) -> Card:
        """Return an op's card, which names its module if the op is alone there."""
        head = self._head(self.op_name(node), node.scope, outer_scope) + self._compute_type([node])
        rows = list(self._rows(node)) if self._detail != "low" else []
        if len(rows) > (most := _MOST_ROWS[self._detail]):
            rows[most - 1 :] = [(Span(f"{ELLIPSIS} {len(rows) - most + 1:,} more", "muted"),)]
        note: Line = ()
        absorbed = self.folding.absorbed.get(node.id)
        # An op that only defines a constant is not hidden: it is the row.
        if absorbed and (count := sum(1 for op in absorbed if op.operands or not rows)):
            note = (Span(f"+{count:,}", "muted", LABEL_SIZE),)
        return shared_card("box", self._model.traits_of(node).family, head, tuple(rows), note)

    def idiom_card(self, idiom: Idiom, scope: int, outer_scope: int) -> Card:
        rows = [
            self._operand_row(role, self._unstretched(id), with_origin=False)
            + (self._altered_by(id) if role in _LEARNED else ())
            for role, id in idiom.operands.items()
            if self.folding.is_inlined(id)
        ]
        varying = self.labels.variations.settings.get(idiom.ops[-1].id, {})
        rows += [
            varying_row(name, varying[name])
            if name in varying
            else setting(fit(name), brief_attribute(value))
            for name, value in idiom.parameters.items()
        ]
        count = sum(1 + len(self.folding.absorbed.get(node.id, ())) for node in idiom.ops)
        note = (Span(plural(count, "op"), "muted", LABEL_SIZE),)
        head, tone = (
            self._head(idiom.name, scope, outer_scope) + self._compute_type(idiom.ops),
            family_of_kind(idiom.kind),
        )
        return shared_card("box", tone, head, () if self._detail == "low" else tuple(rows), note)

    def fusion_card(self, fusion: Group, outer_scope: int) -> Card | None:
        """Return the card of a closed fusion, which is that of its formula or its main op."""
        node, *inside = ops_in([fusion], copies=True)
        if not inside or self._detail == "full":
            return None
        main = main_op(self._model, inside)
        name, tone = self.op_name(main), self._model.traits_of(main).family
        idioms = [it.idiom for it in groups_in([fusion]) if it.idiom]
        if len(idioms) == 1 and main in idioms[0].ops:
            name, tone = idioms[0].name, family_of_kind(idioms[0].kind)
        rows = (
            list(self._rows(main))
            if len(inside) == 1
            else [(Span(telling_types(self._model, fusion.children[1:]), "muted"),)]
        )
        rows += [
            self._operand_row(fit(node.role(position), 24), self._model.values[id])
            for position, id in enumerate(node.operands)
            if id is not None and self.folding.is_inlined(id)
        ]
        ids = [id for graph in node.bodies.values() for id in self._model.graphs[graph].nodes]
        note = (Span(f"{self.op_name(node)} of {plural(len(ids), 'op')}", "muted", LABEL_SIZE),)
        head = self._head(name, node.scope, outer_scope)
        return shared_card("box", tone, head, tuple(rows[: _MOST_ROWS[self._detail]]), note)

    def _altered_by(self, id: int) -> Line:
        """Return the last folded op that changes the numbers of an idiom's weight, if any does."""
        model, value = self._model, self._model.values[id]
        while value.data is None and value.producer is not None:
            op = model.nodes[value.producer]
            if not op.operands or op.operands[0] is None or op.meaning.kind is Kind.DEQUANTIZE:
                break
            dtype = getattr(value.type, "dtype", None) or "float"
            if op.meaning.unknown or op.meaning.kind not in _KEEPS_NUMBERS or "float" not in dtype:
                return (Span(f" ← {self.op_name(op)}", "muted"),)
            value = model.values[op.operands[0]]
        return ()

    def _unstretched(self, id: int) -> Value:
        """Return a weight as it is stored, where only broadcasts lie between it and this value."""
        value = self._model.values[id]
        behind = self.folding.behind([id], set())
        kinds = {self._model.traits_of(op).kind for op in behind}
        if "broadcast" not in kinds or not kinds <= {"broadcast", "reshape"}:
            return value
        sources = (
            self._model.values[it] for op in behind for it in op.operands[:1] if it is not None
        )
        return next((source for source in sources if source.kind == "weight"), value)

    def edge_label(self, value: Value, from_pill: bool) -> str:
        stored = (
            self._compute_types.stored(value.id) if value.id in self.folding.quantized else None
        )
        if stored is None:
            return super().edge_label(value, from_pill)
        return (
            stored.dtype or ""
            if from_pill or self._detail == "low"
            else self.labels.type_of(value, stored)
        )

    @cached_property
    def _compute_types(self) -> ComputeTypes:
        return ComputeTypes(self.folding)

    def _compute_type(self, ops: list[Node]) -> Line:
        """Return the type in which these ops multiply, loudly if it was left a float."""
        if not self._compute_types.is_quantized:
            return ()
        types = [type for node in ops if (type := self._compute_types.of_product(node))]
        unquantized = [type for type in types if "float" in type and "float8" not in type]
        if unquantized:
            return (Span(f"  {fit(unquantized[0])}", "accent", bold=True),)
        return tuple(Span(f"  {fit(type)}") for type in types[:1])

    def _head(self, name: str, scope: int | None, outer_scope: int) -> Line:
        module = () if scope == outer_scope else self.labels.scope_below(scope, outer_scope)
        return _named_in(name, module[0] if module else name)

    def with_callee(self, card: Card, node: Node, function: Graph) -> Card:
        if any(
            id is not None and self._model.values[id].graph == function.id for id in node.operands
        ):
            return card  # an operand's row names it already
        return super().with_callee(card, node, function)

    def decorate_operand(self, edge: Edge, node: Node, position: int) -> None:
        edge.dashed = node.role(position) == CALLEE
        if self._detail == "full" and len(node.operands) > 1 and self._model.ordered_operands:
            edge.port_label = str(position)
        elif node.meaning.kind in NAMED_KINDS and self.folding.edges[node.id][1:]:
            edge.role = edge.port_label = port_label(port_name(node, position))

    def finish(self, boxes: Boxes, edges: list[Edge]) -> list[Edge]:
        if self._detail == "full":
            add_parameter_tables(boxes, most_rows=_MOST_ROWS["full"] // 2, if_telling=True)
        return edges

    def _rows(self, node: Node) -> Iterator[Line]:
        full = self._detail == "full"
        if full:
            yield from self.name_rows(node)
            yield from self.labels.devices.result_rows(node)
        elif not self._varies(node) and (cut := self._slice_text(node)) is not None:
            yield (Span(fit(cut, 48)),)
            return
        yield from self.labels.devices.op_rows(node)
        # How often a scan runs must not be cut off behind its many weights.
        settings_lead = "carried" in node.meaning.arguments
        if settings_lead:
            yield from self.setting_rows(node)
        quantizes = (
            self._compute_types.is_quantized
            and category(self._model.traits_of(node)) != "quantization"
        )
        quiet = calibration_operands(self.folding.flow, node) if quantizes and not full else ()
        for position, id in enumerate(node.operands):
            if id is not None and self.folding.is_inlined(id) and position not in quiet:
                if not full and isinstance(self._model.values[id].type, TokenType):
                    continue
                yield self._operand_row(fit(node.role(position), 24), self._model.values[id])
        if not node.operands:
            for id in node.results:
                if id is not None and self._model.values[id].data is not None:
                    yield self._operand_row("value", self._model.values[id])
        if not settings_lead and (node.attributes or full or self._varies(node)):
            yield from self.setting_rows(node)
        if full and (quantization := self._compute_types.of_result(node)):
            stored = {"scale": quantization.scale, "zero point": quantization.zero_point}
            yield from (setting(name, fit(data_text(v, None))) for name, v in stored.items() if v)

    def _varies(self, node: Node) -> bool:
        variations = self.labels.variations
        return node.id in variations.settings or not variations.constants.keys().isdisjoint(
            node.operands
        )

    def _slice_text(self, node: Node) -> str | None:
        """Return a slice as Python writes it, such as `[:, 1:]`, if its bounds are constants."""
        first = node.operands[0] if node.operands else None
        if (
            node.meaning.kind is not Kind.SLICE
            or not node.meaning.is_plain
            or first is None
            or self.folding.is_inlined(first)
        ):
            return None
        taken = if_known(Op.of(self._model, node).ranges)
        return None if taken is None else slice_text(taken, len(shape_of(self._model, first) or ()))

    def _operand_row(self, role: str, value: Value, with_origin: bool = True) -> Line:
        source = self.folding.source(value.id)
        if source.kind == "function":
            return Span(f"{role} = ", "muted"), Span(fit(source.name), "accent", bold=True)
        if column := self.labels.variations.constants.get(value.id):
            return varying_row(role, column)
        if value.data is not None and (source.kind != "weight" or len(value.data) == 1):
            text = data_text(value.data, value.type)
            if self._detail != "full":
                text = without_int64_max(text)
            if len(text) <= LONGEST_VALUE:
                return setting(role, fit(text))
        stored = self._compute_types.stored(value.id) if self._compute_types.is_quantized else None
        type, with_origin = self.labels.type_of(value, stored), with_origin and not stored
        producer = None if source.producer is None else self._model.nodes[source.producer]
        origin = ""
        if producer and producer.operands and (with_origin or not type):
            origin = f" ← {self.op_name(producer)}"
            if _is_a_shape(value):
                type = ""
        elif self._detail == "full" or not type:
            origin = f"  {fit(source.name)}"
        spans = Span(role, "muted"), Span(type and f" {type}"), Span(origin, "muted")
        return tuple(span for span in spans if span.text)


@lru_cache(maxsize=4096)
def _named_in(name: str, module: str) -> Line:
    head = Span(name, "text", HEAD_SIZE, True)
    is_namesake = module.lower() == name.lower()
    return (head,) if is_namesake else (head, Span(f"  {fit(module, 28)}", "muted"))


def _is_a_shape(value: Value) -> bool:
    """Return whether the value is a list of sizes, whose own shape would be misread as them."""
    type = value.type
    return isinstance(type, TensorType) and type.dtype == "int64" and len(type.shape or ()) <= 1
