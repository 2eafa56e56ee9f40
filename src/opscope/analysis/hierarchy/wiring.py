"""Where the inputs of each op come from, in terms in which two blocks can be compared."""

import re
from collections.abc import Hashable, Iterable

from msgspec import Struct

from opscope.analysis.flow.view import View
from opscope.analysis.folding import Folding
from opscope.analysis.folding.quantization import uncalibrated
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.tree import Group, ops_in
from opscope.analysis.signatures import agree
from opscope.ir import Node, TensorType, Type

OUTSIDE = -1

_MOST_REMEMBERED = 10_000
_NUMBERS = re.compile(r"\d+")


class Input(Struct, frozen=True, gc=False):
    value: int
    at: int
    """The position of the op that makes it, or `OUTSIDE`."""
    slot: Hashable
    """Which of that op's results, or of its bodies' inputs, it is."""
    pick: int | None
    """Which part of it bookkeeping has picked."""


class BlockWiring:
    """Numbers the ops in tree order, so that a block is a range and a repeat is a shifted range."""

    def __init__(self, root: Group, folding: Folding, fingerprints: Fingerprints) -> None:
        self._folding, self._values = folding, folding.model.values
        self._fingerprints, self.model = fingerprints, folding.model
        self.ops = ops_in([root], copies=True)
        self._view = View(
            self.ops, lambda op: [folding.source(id).id for id in folding.arriving(op)]
        )
        self.position = self._view.position
        self._body_inputs: dict[int, tuple[int, Hashable]] = {
            value: (self.position[node.id], (role, index))
            for node in self.ops
            if node.bodies
            for role, graph in node.bodies.items()
            if len(folding.flow.callers[graph]) == 1
            for index, value in enumerate(folding.model.graphs[graph].inputs)
        }
        self._inputs: dict[int, list[Input]] = {}
        self._types: dict[range, list[Type | None]] = {}
        self._spans: dict[int, dict[Hashable, tuple[int, int]]] = {}
        """For a value, the first and the last position at which it is read in each way."""

    def inputs_side_by_side(self, a: Node, b: Node) -> list[tuple[Input, Input]] | None:
        """Return the inputs of two ops in pairs, or None if one op has more."""
        olds, news = self.inputs_of(a), self.inputs_of(b)
        if len(olds) != len(news):
            return None
        pairs = list(zip(olds, news, strict=True))
        shapes_read = self._fingerprints.shapes_read
        if a.id in shapes_read and b.id in shapes_read:
            for x, y in zip(shapes_read[a.id], shapes_read[b.id], strict=False):
                if x != y and not self._have_one_shape(x, y):
                    pairs.append((self._input(x), self._input(y)))
        return pairs

    def types_agree(self, block: range, others: Iterable[range]) -> bool:
        """Return whether a block has types like those of others, which have its fingerprints."""
        known = self._types  # the next comparison has two of these blocks again
        self._types = {it: known.get(it) or self._types_in(it) for it in (block, *others)}
        return all(
            types == self._types[block]
            or all(map(self._ops_agree_in_types, self._ops_in(other), self._ops_in(block)))
            for other, types in self._types.items()
        )

    def are_named_alike(self, old: Input, new: Input) -> bool:
        """Return False for two inputs of a graph whose names differ in more than numbers."""
        a, b = self._values[old.value], self._values[new.value]
        are_inputs = a.kind == b.kind == "input" and old.at == new.at == OUTSIDE
        return not are_inputs or _NUMBERS.sub("", a.name) == _NUMBERS.sub("", b.name)

    def is_own(self, input: Input, reader: int, block: range) -> bool:
        """Return whether no other block reads this input as the op at position `reader` does."""
        readers = self._view.users.get(input.value)
        if not readers or all(self.position[readers[end].id] in block for end in (0, -1)):
            return True
        if (spans := self._spans.get(input.value)) is None:
            spans = self._spans[input.value] = {}
            for op in readers:
                position = self.position[op.id]
                for own in (it for it in self.inputs_of(op) if it.value == input.value):
                    way = own, self._context(position)
                    spans[way] = spans.get(way, (position,))[0], position
        first, last = spans.get((input, self._context(reader)), (reader, reader))
        return first in block and last in block

    def _ops_in(self, block: range) -> list[Node]:
        return self.ops[block.start : block.stop]

    def _types_in(self, block: range) -> list[Type | None]:
        ops, values = self._ops_in(block), self._values
        return [values[id].type for op in ops for id in op.results + op.operands if id is not None]

    def _ops_agree_in_types(self, a: Node, b: Node) -> bool:
        values = self._values
        for index, (x, y) in enumerate(
            zip(a.results + a.operands, b.results + b.operands, strict=True)
        ):
            if x is not None and y is not None and values[x].type != values[y].type:
                # Only a value's own definition is sure to state its sharding and the like.
                strict = index < len(a.results) or values[x].kind == values[y].kind != "result"
                if not agree(
                    uncalibrated(values[x].type), uncalibrated(values[y].type), strict=strict
                ):
                    return False
        return True

    def _context(self, position: int) -> Hashable:
        """Return the fingerprints of an op and its neighbours, which like blocks share."""
        return tuple(map(self._fingerprints.of, self.ops[max(0, position - 1) : position + 2]))

    def inputs_of(self, node: Node) -> list[Input]:
        if (inputs := self._inputs.get(node.id)) is None:
            if len(self._inputs) > _MOST_REMEMBERED:  # only the latest block's are needed again
                self._inputs.clear()
            inputs = self._inputs[node.id] = [*map(self._input, self._folding.arriving(node))]
        return inputs

    def _input(self, id: int) -> Input:
        value, pick = self._folding.source(id), self._fingerprints.picks.get(id)
        if value.producer in self.position:
            producer = self.ops[at := self.position[value.producer]]
            slot = 0 if producer.results[0] == value.id else producer.position_of(value.id)
            return Input(value.id, at, slot, pick)
        return Input(value.id, *self._body_inputs.get(value.id, (OUTSIDE, None)), pick)

    def _have_one_shape(self, x: int, y: int) -> bool:
        a, b = self._values[x].type, self._values[y].type
        is_known = isinstance(a, TensorType) and a.shape is not None and None not in a.shape
        return is_known and a == b
