"""MLIR's types. Those that the IR has no place for stay text."""

import re

from opscope.ir import (
    OpaqueType,
    Quantization,
    ScalarType,
    TensorType,
    TokenType,
    TupleType,
    Type,
)
from opscope.ir.dtypes import full_dtype
from opscope.readers.common import printed
from opscope.readers.formats.mlir.aliases import Aliases
from opscope.readers.formats.xla import ops
from opscope.support.scanner import split_list

_SHAPED = re.compile(r"(tensor|memref|vector)<(\*x|(?:(?:\d+|\?)x)*+)(.+)>", re.DOTALL)
_TORCH = re.compile(r"!torch\.(v?)tensor<\[([\d?, ]*)\],\s*(\w+)>")
_SCALAR = re.compile(r"index|(?:[su]?i|b?f)\d\w*")
_QUANTIZED = re.compile(
    r"!quant\.uniform<(\w+)(<[^<>]*>)?:(\w+)(?::(\d{1,9})|:(\{[^{}]*\}))?,\s*(.*)>", re.DOTALL
)
_SCALE = re.compile(r"([-+]?\d{1,40}(?:\.\d*)?(?:[eE][-+]?\d{1,2})?)(?::(-?\d{1,18}))?")
_COMPLEX = {"complex<f32>": "complex64", "complex<f64>": "complex128"}


class Types:
    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self._known: dict[tuple[str, int], Type] = {}

    def of(self, text: str, room: int = printed.TUPLE_ROOM) -> Type:
        if (text, room) not in self._known:
            self._known[text, room] = self._parse(self._aliases.written.get(text, text), room)
        return self._known[text, room]

    def _parse(self, text: str, room: int) -> Type:
        if (shaped := _SHAPED.fullmatch(text)) and (parts := split_list(shaped[3], angles=True)):
            element, *encoding = map(self._aliases.expanded, parts)
            dtype, quantization, details = _element(element)
            shape = None if shaped[2] == "*x" else printed.dims(shaped[2], "x")
            details = (
                ([shaped[1]] if shaped[1] != "tensor" else []) + ops.dynamic_sizes(shape) + details
            )
            layout = ", ".join(encoding) or None
            return TensorType(
                dtype, shape, layout, quantization=quantization, details=", ".join(details) or None
            )
        if tensor := _TORCH.fullmatch(text):
            shape = printed.dims(tensor[2])
            details = (["mutable"] if not tensor[1] else []) + ops.dynamic_sizes(shape)
            return TensorType(full_dtype(tensor[3]), shape, details=", ".join(details) or None)
        if text.startswith("tuple<") and text.endswith(">"):
            items = split_list(text[6:-1], angles=True)
            if share := printed.room_for_each(len(items), room):
                return TupleType(tuple(self.of(item, share) for item in items))
        if text.endswith(".token"):
            return TokenType()
        if _SCALAR.fullmatch(text):
            return ScalarType(full_dtype(text))
        return OpaqueType(self._aliases.expanded(text))


def _element(text: str) -> tuple[str, Quantization | None, list[str]]:
    """Return the dtype, the quantization and the other details of an element type."""
    if not (quantized := _QUANTIZED.fullmatch(text)):
        return _COMPLEX.get(text) or full_dtype(text), None, []
    stored, limits, expressed, axis, blocks, parameters = quantized.groups()
    pairs = [_SCALE.fullmatch(item.strip("{} \n")) for item in parameters.split(",")]
    if not all(pairs):
        return full_dtype(stored), None, [text]
    details = [f"range {limits[1:-1]}"] if limits else []
    details += [f"blocks {blocks.replace(' ', '')}"] if blocks else []
    details += [] if expressed == "f32" else [f"stands for {full_dtype(expressed)}"]
    quantization = Quantization(
        tuple(float(pair[1]) for pair in pairs if pair),
        tuple(int(pair[2] or 0) for pair in pairs if pair),
        int(axis) if axis else None,
    )
    return full_dtype(stored), quantization, details
