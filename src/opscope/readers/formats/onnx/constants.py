"""Follows small constants through the ops that only move their elements.

Unoptimised exports spell `[1, -1, 768]` as three constants, three reshapes and a concat.
"""

import math
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from opscope.ir import Element, Model, Node, Quantization, TensorType, Value
from opscope.ir.model import MAX_KEPT_ELEMENTS

_Data = tuple[Element, ...]
_EXACT_IN_FLOAT32 = 2**24
_QUANTIZING_DOMAINS = ("", "com.microsoft")


def propagate(model: Model) -> Iterator[Value]:
    """Yield the results whose contents or quantization follow from small constants."""
    values = model.values
    for node in model.nodes.values():
        if node.op in ("QuantizeLinear", "DequantizeLinear") and node.domain in _QUANTIZING_DOMAINS:
            yield from _quantized(model, node)
        rule = _RULES.get(node.op)
        if rule and not node.domain and node.operands and len(node.results) == 1:
            first = node.operands[0]
            if first is not None and values[first].data is not None and node.results[0] is not None:
                operands = [values[id] for id in node.operands if id is not None]
                result = values[node.results[0]]
                data = rule(operands, result)
                if data is not None and _tensor(result).size == len(data) <= MAX_KEPT_ELEMENTS:
                    yield replace(result, data=data)


def _tensor(value: Value) -> TensorType:
    return value.type if isinstance(value.type, TensorType) else TensorType()


def _same(operands: list[Value], result: Value) -> _Data | None:
    return operands[0].data


def _concat(operands: list[Value], result: Value) -> _Data | None:
    if len(_tensor(result).shape or ()) != 1 or any(part.data is None for part in operands):
        return None
    return tuple(element for part in operands for element in part.data or ())


def _cast(operands: list[Value], result: Value) -> _Data | None:
    """Return the result of a cast that is sure to lose nothing."""
    data, dtype = operands[0].data or (), _tensor(result).dtype
    if dtype == _tensor(operands[0]).dtype:
        return data
    if not all(
        isinstance(n, int | float) and abs(n) <= _EXACT_IN_FLOAT32 and n == int(n) for n in data
    ):
        return None
    if dtype in ("int32", "int64"):
        return tuple(map(int, data))
    return tuple(map(float, data)) if dtype in ("float32", "float64") else None


_RULES: dict[str, Callable[[list[Value], Value], _Data | None]] = {
    **dict.fromkeys(("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten"), _same),
    "Concat": _concat,
    "Cast": _cast,
    "CastLike": _cast,
}


def _quantized(model: Model, node: Node) -> Iterator[Value]:
    """Yield the op's stored, integer side, with the scale and zero point on its type."""
    source, scale, zero_point = (*node.operands, None, None, None)[:3]
    stored = source if node.op == "DequantizeLinear" else next(iter(node.results), None)
    if stored is None or scale is None:
        return
    scales = model.values[scale].data or ()
    zeros = () if zero_point is None else model.values[zero_point].data or ()
    axis = node.attributes.get("axis", 1)
    per_axis = _tensor(model.values[scale]).size != 1 and isinstance(axis, int)
    quantization = Quantization(
        tuple(float(n) for n in scales if isinstance(n, int | float) and math.isfinite(n)),
        tuple(int(n) for n in zeros if isinstance(n, int)),
        axis if per_axis else None,
    )
    value = model.values[stored]
    yield replace(value, type=replace(_tensor(value), quantization=quantization))
