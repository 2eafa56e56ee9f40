"""Small integers that are equal for ops and groups that compute the same, with what folds in.

They leave out wiring and types, which `repeats` compares itself: an unknown dimension agrees
with any other, and no hash can say that.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import cached_property

from opscope.analysis.folding import LITERAL_KINDS, Folding
from opscope.analysis.folding.quantization import calibration_operands, uncalibrated
from opscope.analysis.hierarchy.tree import Group, Item, walk
from opscope.analysis.signatures import Signature, contents, exact
from opscope.ir import Node, TensorType, Value
from opscope.ir.model import OUTPUT_FOR
from opscope.ir.traits import category

_MOST_SHAPES_READ = 16
_ON_AN_EDGE = -1


class Fingerprints:
    """Numbers each op and group. An op with a pin differs from those without the same one."""

    def __init__(self, folding: Folding, root: Group, pins: Mapping[int, Hashable] = {}) -> None:
        self._folding, self._model = folding, folding.model
        self._signatures = folding.flow.signatures
        self._quantizes = any(category(t) == "quantization" for t in self._model.traits.values())
        self._numbers: dict[Hashable, int] = {}
        self._of_node: dict[int, int] = {}
        self._of_group: dict[Group, int] = {}
        self.picks: dict[int | None, int] = {}
        """For a value that bookkeeping hands on, which part of its source it is."""
        self._stretches: dict[int | None, int] = {}
        self.shapes_read: dict[int, tuple[int, ...]] = {}
        """For an op, the computed values whose shapes its side computations read."""

        groups = [it for it in walk([root], copies=True) if type(it) is Group]
        self._in_place = {group.graph.id for group in groups if group.graph and group.name}
        self._in_place |= folding.summarized
        values = self._model.values
        self._on_edges = {id for node in folding.shown for id in node.results if id is not None}
        self._described: set[int | None] = {id for id, value in values.items() if value.details}
        self._known_from: dict[int | None, int] = {}
        """For a value whose elements are known, the number of the folded op that makes it."""
        self._number_ops(pins)
        for group in reversed(groups):
            children = tuple(map(self.of, group.children))
            class_name = self._model.scopes[group.scope].class_name
            details = exact(group.graph.details) if group.graph else ""
            key = group.kind, group.name, class_name, details, children, self._copies(group)
            self._of_group[group] = self._number(key)

    def of(self, item: Item) -> int:
        return self._of_node[item.id] if isinstance(item, Node) else self._of_group.get(item, -1)

    def _copies(self, group: Group) -> Hashable:
        return None

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _number_ops(self, pins: Mapping[int, Hashable]) -> None:
        folding, values = self._folding, self._model.values
        stretching = folding.flow.ops_where(lambda it: it.stretches)
        for node in folding.flow.order:
            if node.id not in folding.folded:
                self._of_node[node.id] = self._number(self._op(node, pins.get(node.id)))
            elif node.id in folding.handovers.ops:
                self._hand_on(node)
            else:
                result = node.results[0] if len(node.results) == 1 else None
                says_more = node.id in stretching or (node.attributes and not node.operands)
                if result is not None and values[result].data is not None and not says_more:
                    continue  # its users go by the elements of its result
                number = self._of_node[node.id] = self._number(self._op(node, pins.get(node.id)))
                for id in node.results:
                    if id is not None and values[id].data is not None:
                        self._known_from[id] = number

    def _hand_on(self, node: Node) -> None:
        first, traits = node.operands[0], self._model.traits_of(node)
        if node.results and node.results[0] in self._folding.quantized:
            own: Hashable = uncalibrated(
                self._model.values[self._folding.quantized[node.results[0]]].type
            )
        elif traits.stretches or traits.bookkeeping:
            # Some formats give the index as a constant operand.
            others = (self._model.values[id] for id in node.operands[1:] if id is not None)
            own = self._signatures[node.id], *(contents(v) for v in others if v.data is not None)
        else:
            own = None  # it does nothing
        changed, kept = (self.picks, self._stretches)[:: 1 if traits.bookkeeping else -1]
        for position, result in enumerate(node.results):
            if own is not None:
                made = (
                    self._model.values[result].type
                    if result is not None and traits.stretches
                    else None
                )
                changed[result] = self._number((changed.get(first), own, position, made))
            elif first in changed:
                changed[result] = changed[first]
            if first in kept:
                kept[result] = kept[first]

    def _signature(self, node: Node) -> Signature:
        return self._signatures[node.id]

    def _op(self, node: Node, pin: Hashable) -> Hashable:
        values, is_folded = self._model.values, node.id in self._folding.folded
        parts: list[Hashable] = []
        for id in node.operands:
            if id in self._on_edges and not is_folded:
                parts.append(_ON_AN_EDGE)
            else:
                parts.append(None if id is None else self._operand(node, values[id]))
        if not node.operands:
            parts += [self._literal(values[id]) for id in node.results if id is not None]
        if self._known_from:
            parts += [self._known_from[id] for id in node.operands if id in self._known_from]
        if is_folded:  # no card shows the types of its results
            parts += map(self._element_type, node.results)
        if node.bodies:
            parts += self._bodies(node)
        results: Hashable = len(node.results)
        if None in node.results or not self._described.isdisjoint(node.results):
            results = tuple([None if id is None else values[id].details for id in node.results])
        signature = self._signature(node)
        if self._quantizes:
            for position in calibration_operands(self._folding.flow, node):
                id = node.operands[position]
                parts[position] = None if id is None else values[id].type
            meaning = node.meaning
            is_a_setting = "scale" in meaning.arguments and not meaning.positions("scale")
            if meaning.kind.category == "quantization" and is_a_setting:
                signature = signature._replace(settings="")
        return signature, pin, results, len(node.operands), *parts

    def _bodies(self, node: Node) -> list[Hashable]:
        """Return the functions that stand apart, and the types in the bodies that fold away."""
        ids = node.bodies.values()
        folded = (self._model.graphs[id] for id in self._folding.summarized.intersection(ids))
        types = [self._element_type(id) for body in folded for id in (*body.inputs, *body.outputs)]
        return [*types, *(("calls", id) for id in ids if id not in self._in_place)]

    def _element_type(self, id: int | None) -> Hashable:
        """Return a type without its sizes, of which an unknown one fits any."""
        type = None if id is None else self._model.values[id].type
        return (type.dtype, type.layout, type.sharding) if isinstance(type, TensorType) else type

    def _operand(self, user: Node, value: Value) -> Hashable:
        source = self._folding.source(value.id)
        if source.kind not in LITERAL_KINDS and source.producer not in self._folding.folded:
            if user.id in self._folding.folded:
                self._note_shapes(user, (source.id,))
            return (
                "undefined"
                if source.kind == "undefined"
                else self._stretches.get(value.id, _ON_AN_EDGE)
            )
        if source.producer in self.shapes_read:
            self._note_shapes(user, self.shapes_read[source.producer])
        if source.kind != "weight" and value.data is not None:
            made_with = "" if value.producer is None else self._signatures[value.producer].details
            is_quantized = isinstance(value.type, TensorType) and value.type.quantization
            if is_quantized:  # a small weight
                return uncalibrated(value.type)
            return value.type, value.details, contents(value), made_with
        if source.kind == "function":
            return source.name
        if source.producer is None:
            return self._literal(source), self.picks.get(value.id)
        producer = self._model.nodes[source.producer]
        made_by = self._of_node.get(producer.id), producer.position_of(source.id)
        return made_by, self.picks.get(value.id)

    def _note_shapes(self, user: Node, values: tuple[int, ...]) -> None:
        if (known := self.shapes_read.setdefault(user.id, values)) != values:
            self.shapes_read[user.id] = tuple(dict.fromkeys(known + values))[:_MOST_SHAPES_READ]

    def _literal(self, value: Value) -> Hashable:
        """Return what tells a literal from others: a constant's contents, or a weight's type."""
        if value.kind == "weight" or (value.digest and value.id in self._baked_weights):
            own_outputs = {name: "" for name, _ in value.details if name.startswith(OUTPUT_FOR)}
            details = dict(value.details) | own_outputs
            return uncalibrated(value.type), self._is_tied(value), *details.items()
        return value.type, value.details, contents(value)

    def _is_tied(self, weight: Value) -> bool:
        """Return whether several ops read a matrix. Exporters also merge vectors that are equal."""
        is_a_matrix = isinstance(weight.type, TensorType) and len(weight.type.shape or ()) > 1
        return is_a_matrix and len(self._folding.flow.users.get(weight.id, ())) > 1

    @cached_property
    def _baked_weights(self) -> set[int]:
        """The large constants that are weights in all but name, as some exporters write them.

        In a model that multiplies by large constants, they are the float ones that occur once.
        """
        model, folding = self._model, self._folding
        large = [v for v in model.values.values() if v.digest and v.kind != "weight"]
        counts = Counter(map(contents, large))
        unique = {
            value.id
            for value in large
            if counts[contents(value)] == 1
            and isinstance(value.type, TensorType)
            and "float" in (value.type.dtype or "")
        }
        products = (n for n in folding.shown if category(model.traits_of(n)) == "contraction")
        factors = [id for node in products for id in node.operands[:2]] if unique else []
        factors += [id for node in folding.behind(factors, set()) for id in node.operands]
        return unique if len(unique.intersection(factors)) > 1 else set()
