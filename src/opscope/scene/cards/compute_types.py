"""The types in which the ops of a quantized model really compute."""

from functools import cached_property

from opscope.analysis.folding import Folding
from opscope.analysis.folding.quantization import calibration_operands
from opscope.ir import Node, Quantization, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.traits import category


class ComputeTypes:
    def __init__(self, folding: Folding) -> None:
        self._folding, self._model = folding, folding.model

    @cached_property
    def is_quantized(self) -> bool:
        """Whether the model quantizes anything."""
        kinds = {traits.kind for traits in self._model.traits.values()}
        types = (value.type for value in self._model.values.values() if value.kind == "weight")
        return not kinds.isdisjoint(("quantize", "dequantize")) or any(
            isinstance(type, TensorType) and type.quantization for type in types
        )

    def stored(self, value: int) -> TensorType | None:
        """Return the value's quantized type, or that from which a folded op dequantizes it."""
        id = self._folding.quantized.get(value, value)
        if self._model.values[id].producer in self._folding.folded:
            id = self._before_dequantizing(id)
        type = self._model.values[id].type
        if not isinstance(type, TensorType):
            return None
        is_narrow = any(name in (type.dtype or "") for name in ("int8", "int4", "float8", "float4"))
        return type if is_narrow or type.quantization or id != value else None

    def of_product(self, node: Node) -> str:
        """Return the type in which a matmul or convolution of a quantized model multiplies."""
        if not self.is_quantized or category(self._model.traits_of(node)) != "contraction":
            return ""
        calibration = calibration_operands(self._folding.flow, node)
        given = [
            id for at, id in enumerate(node.operands) if id is not None and at not in calibration
        ]
        # A zero point has the type of its tensor, which may itself be unknown.
        zeros = [
            id
            for at, id in enumerate(node.operands)
            if id is not None and node.role(at).endswith("zero_point")
        ]
        factors = map(self._before_dequantizing, (*zeros[:1], *given[:2]))
        # What made a value beyond the border of a slice may have dequantized it.
        values = (self._model.values[id] for id in factors)
        types = [self.stored(it.id) or (None if it.cut else it.type) for it in values]
        names = [type.dtype for type in types if isinstance(type, TensorType) and type.dtype]
        floats = [name for name in names if "float" in name]
        # With one factor in integers and the other unknown, the op could compute in either.
        return floats[0] if floats else names[0] if names and (calibration or names[1:]) else ""

    def of_result(self, node: Node) -> Quantization | None:
        """Return the scale and zero point of the op's result, or of the pair that follows it."""
        result = node.results[0] if node.results else None
        if result is None or not self.is_quantized:
            return None
        users = self._folding.flow.users.get(result, ())
        pairs = (id for user in users for id in user.results if id in self._folding.quantized)
        type = self.stored(next(pairs, None) or result)
        return type.quantization if type else None

    def _before_dequantizing(self, value: int) -> int:
        model, producer = self._model, self._model.values[value].producer
        if producer is None or model.traits_of(model.nodes[producer]).kind != Kind.DEQUANTIZE:
            return value
        return model.nodes[producer].operands[0] or 0
