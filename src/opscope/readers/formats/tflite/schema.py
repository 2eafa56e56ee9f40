"""TFLite's tables and enums by name, from what `tools/make_tflite_table.py` wrote."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import float32
from opscope.readers.common.flatbuffer import Table

_SCHEMA = json.loads(Path(__file__).with_name("schema.json").read_bytes())
_EMPTY = memoryview(b"")
_NEWER_MEMBERS = {
    "TensorType": {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"},
    "BuiltinOperator": {209: "STABLEHLO_CASE"},
    "BuiltinOptions2": {23: "StablehloCaseOptions"},
}
_NEWER_FIELDS = {
    "Model": {"external_buffer_groups": [8, "Table*"], "external_buffers": [9, "Table*"]},
    "Tensor": {"external_buffer": [10, "I", 0]},
    "FullyConnectedOptions": {"quant_spec": [5, "B*"]},
    "StablehloCaseOptions": {"branch_subgraph_indices": [0, "i*"]},
}


class Record:
    """A table whose fields go by name. A vector of numbers is a view, and a union a plain table."""

    __slots__ = ("_readers", "name", "table")

    def __init__(self, name: str, table: Table) -> None:
        self.name, self.table, self._readers = name, table, _readers(name)

    def __getitem__(self, field: str) -> Any:
        return self._readers[field](self.table)

    def fields(self) -> dict[str, Any]:
        return {field: read(self.table) for field, read in self._readers.items()}

    def count(self, field: str) -> int:
        """Return the length of a vector of tables, without reading it."""
        return len(self.table.vector(_fields(self.name)[field][0]))

    def unknown_fields(self) -> list[str]:
        """Return a name for each field that is set, and newer than the schema."""
        known = _slots(self.name)
        return [f"{self.name} field {slot}" for slot in self.table.offsets if slot >= known]


@cache
def members(enum: str) -> dict[int, str]:
    return _NEWER_MEMBERS.get(enum, {}) | {value: name for name, value in _SCHEMA[enum].items()}


def member(enum: str, value: int) -> str:
    """Return the name of a value. A newer schema may have more of them."""
    return members(enum).get(value) or f"{enum} {value}"


def dtype(value: int) -> str:
    return member("TensorType", value).lower()


def fingerprint(stored: Any) -> str:
    """Return a short text that stands for bytes whose meaning is unknown."""
    size = memoryview(stored).nbytes
    return f"{size:,} bytes, sha256 {hashlib.sha256(stored).hexdigest()[:12]}"


def summary(floats: Any) -> list[float] | str:
    """Return the numbers in an array if they are few, or else its fingerprint."""
    is_short = len(floats) <= MAX_KEPT_ELEMENTS
    return list(map(float32, floats.tolist())) if is_short else fingerprint(floats)


def _fields(name: str) -> dict[str, list[Any]]:
    known: dict[str, list[Any]] = _SCHEMA[name]["fields"] if name in _SCHEMA else {}
    return known | _NEWER_FIELDS.get(name, {})


@cache
def _slots(name: str) -> int:
    known: int = _SCHEMA[name]["slots"] if name in _SCHEMA else 0
    return max([known, *(field[0] + 1 for field in _fields(name).values())])


@cache
def _readers(name: str) -> dict[str, Callable[[Table], Any]]:
    return {field: _reader(*declared) for field, declared in _fields(name).items()}


def _reader(slot: int, type: str, default: Any = None) -> Callable[[Table], Any]:
    """Return what reads a field. A type is `text`, a code of `struct` or a table; `*` lists it."""
    item, is_a_list = type.removesuffix("*"), type.endswith("*")
    if type == "text":
        return lambda table: table.text(slot)
    if len(item) == 1 and is_a_list:
        return lambda table: table.array(slot, item) if slot in table.offsets else _EMPTY
    if len(item) == 1:
        return lambda table: table.number(slot, item, default)

    def typed(table: Table) -> Table | Record:
        return table if item == "Table" else Record(item, table)

    if is_a_list:
        return lambda table: list(map(typed, table.tables(slot)))
    return lambda table: typed(table.table(slot)) if slot in table.offsets else None
