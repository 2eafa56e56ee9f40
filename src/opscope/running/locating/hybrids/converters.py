"""The ops that a quantizer puts on edges, and whose they are.

As in a quantizer's own list of exclusions, a pair of Quantize and Dequantize stays as long as the
op before it or one after it is quantized.
"""

from collections.abc import Collection, Sequence

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.running.precisions import scalings
from opscope.running.wiring import Wiring, results

_KINDS = Kind.QUANTIZE, Kind.DEQUANTIZE, Kind.CAST


class Converters:
    """A *family* is a value that is computed, its *root*, and what converters make of it."""

    def __init__(self, wiring: Wiring, ops: Sequence[Node], kept: Collection[int]) -> None:
        self._wiring, self.scalings = wiring, scalings(wiring)
        self._ops = {op.id for op in ops if op.id not in kept and self._converts(op)}
        self._roots: dict[int, int] = {}
        self._families: dict[int, list[int]] = {}
        for op in (it for it in ops if it.id in self._ops):
            root = self._roots[results(op)[0]] = self.root(op.operands[0] or 0)
            self._families.setdefault(root, [root]).extend(results(op))

    def __contains__(self, op: Node) -> bool:
        return op.id in self._ops

    def root(self, value: int) -> int:
        return self._roots.get(value, value)

    def family(self, root: int) -> list[int]:
        return self._families.get(root, [root])

    def exits(self, root: int) -> list[int]:
        """Return the members that the root's own op answers for, which ops in float read."""
        wiring, members = self._wiring, self.family(root)[1:]
        if not members or root not in wiring.producer:
            return []
        widened = [
            id for id in members if wiring.producer[id].operands[0] == root and self._widens(id)
        ]
        found = sorted(self._tail(root), key=members.index) or widened
        return found + [id for id in members if id in wiring.outputs and id not in found]

    def holds_its_pairs(self, op: Node) -> bool:
        """Return whether an op needs its operands quantized, whatever made them."""
        if op in self:
            return True
        is_a_product = self._wiring.kind(op).category == "contraction"
        if is_a_product and any(map(self._is_dequantized, self._wiring.needs[op.id])):
            return True
        return any(map(self._tail, results(op)))

    def _tail(self, root: int) -> list[int]:
        """Return what comes out of the pair after a quantized op."""
        wiring, made = self._wiring, self._wiring.producer[root]
        users = [op for op in wiring.users.get(root, ()) if wiring.kind(op) is not Kind.SHAPE]
        if not (users and all(op in self and wiring.kind(op) is Kind.QUANTIZE for op in users)):
            return []
        after = [it for op in users for it in wiring.users_of(op)]
        floats = [
            id
            for id in wiring.needs[made.id]
            if self._is_dequantized(id) or (id in wiring.varying and self._is_float(id))
        ]
        is_quantized = floats and all(map(self._is_dequantized, floats))
        is_a_pair = all(op in self and wiring.kind(op) is Kind.DEQUANTIZE for op in after)
        has_one_scale = len({op.operands[1:] for op in users}) == 1
        return [results(op)[0] for op in after if is_quantized and is_a_pair and has_one_scale]

    def _converts(self, op: Node) -> bool:
        wiring = self._wiring
        if wiring.kind(op) not in _KINDS or len(op.results) != 1 or not op.operands:
            return False
        operand, result = op.operands[0] or 0, op.results[0] or 0
        if operand not in wiring.passed or operand in wiring.from_literals:
            return False
        if wiring.kind(op) is Kind.CAST:
            return self._is_float(operand) and self._is_float(result)
        source = wiring.producer.get(operand)
        is_in_a_pair = source and wiring.kind(source) is Kind.QUANTIZE
        if wiring.kind(op) is Kind.DEQUANTIZE and not (is_in_a_pair or operand in self.scalings):
            return False
        return wiring.from_literals.issuperset(set(wiring.needs[op.id]) - {operand})

    def _widens(self, member: int) -> bool:
        op = self._wiring.producer[member]
        is_a_cast_up = self._wiring.kind(op) is Kind.CAST and self._dtype(member) == "float32"
        return is_a_cast_up or self._wiring.kind(op) is Kind.DEQUANTIZE

    def _is_dequantized(self, value: int) -> bool:
        op = self._wiring.producer.get(value)
        return op is not None and self._wiring.kind(op) is Kind.DEQUANTIZE

    def _is_float(self, value: int) -> bool:
        return "float" in (self._dtype(value) or "float")

    def _dtype(self, value: int) -> str | None:
        return getattr(self._wiring.model.values[value].type, "dtype", None)
