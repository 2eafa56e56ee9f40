"""TFLite's tables and enums by name, from what `tools/make_tflite_table.py` wrote."""

from functools import partial
from pathlib import Path
from typing import Any

from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import float32
from opscope.readers.common.flatbuffer_schema import Record, Schema, fingerprint

_NEWER: dict[str, dict[str, Any]] = {
    "TensorType": {"INT2": 19, "UINT4": 20, "FLOAT8_E4M3FN": 21, "FLOAT8_E5M2": 22},
    "BuiltinOperator": {"STABLEHLO_CASE": 209},
    "BuiltinOptions2": {"StablehloCaseOptions": 23},
    "Model": {"external_buffer_groups": [8, "Table*"], "external_buffers": [9, "Table*"]},
    "Tensor": {"external_buffer": [10, "I", 0]},
    "FullyConnectedOptions": {"quant_spec": [5, "B*"]},
    "StablehloCaseOptions": {"branch_subgraph_indices": [0, "i*"]},
}
_SCHEMA = Schema(Path(__file__).with_name("schema.json"), _NEWER)

record, members, member = partial(Record, _SCHEMA), _SCHEMA.members, _SCHEMA.member


def dtype(value: int) -> str:
    return member("TensorType", value).lower()


def summary(floats: Any) -> list[float] | str:
    """Return the numbers in an array if they are few, or else its fingerprint."""
    is_short = len(floats) <= MAX_KEPT_ELEMENTS
    return list(map(float32, floats.tolist())) if is_short else fingerprint(floats)
