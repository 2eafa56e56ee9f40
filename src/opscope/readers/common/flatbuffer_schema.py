"""A flatbuffer's tables and enums by name, from a schema that a tool has written as JSON."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from opscope.readers.common.flatbuffer import Table
from opscope.readers.input.streams import digest_of

_T = TypeVar("_T")
_EMPTY = memoryview(b"")


class Schema:
    """An enum is its values by name. A table has each field's slot, type and default.

    `newer` has the values and the fields that the JSON lacks.
    """

    def __init__(self, path: Path, newer: Mapping[str, dict[str, Any]] | None = None) -> None:
        self._rows, self._newer = json.loads(path.read_bytes()), newer or {}
        self.members = cache(self._members)
        self.slots = cache(self._slots)
        self.readers = cache(self._readers)

    def member(self, enum: str, value: int) -> str:
        """Return the name of a value. A newer schema may have more of them."""
        return self.members(enum).get(value) or f"{enum} {value}"

    def fields(self, name: str) -> dict[str, list[Any]]:
        known: dict[str, list[Any]] = self._rows[name]["fields"] if name in self._rows else {}
        return known | self._newer.get(name, {})

    def _members(self, enum: str) -> dict[int, str]:
        values = self._newer.get(enum, {}) | self._rows[enum]
        return {value: name for name, value in values.items()}

    def _slots(self, name: str) -> int:
        known: int = self._rows[name]["slots"] if name in self._rows else 0
        return max([known, *(field[0] + 1 for field in self.fields(name).values())])

    def _readers(self, name: str) -> dict[str, Callable[[Table], Any]]:
        return {field: self._reader(*declared) for field, declared in self.fields(name).items()}

    def _reader(self, slot: int, type: str, default: Any = None) -> Callable[[Table], Any]:
        """Return what reads a field. A type is `text`, a `struct` code or a table; `*` lists it."""
        item, is_a_list = type.removesuffix("*"), type.endswith("*")
        if type == "text":
            return lambda table: table.text(slot)
        if len(item) == 1 and is_a_list:
            return lambda table: table.array(slot, item) if slot in table.offsets else _EMPTY
        if len(item) == 1:
            return lambda table: table.number(slot, item, default)

        def typed(table: Table) -> Table | Record:
            return table if item == "Table" else Record(self, item, table)

        if is_a_list:
            return lambda table: list(map(typed, table.tables(slot)))
        return lambda table: typed(table.table(slot)) if slot in table.offsets else None


class Record:
    """A table whose fields go by name. A vector of numbers is a view, and a union a plain table."""

    __slots__ = ("_readers", "_schema", "name", "table")

    def __init__(self, schema: Schema, name: str, table: Table) -> None:
        self._schema, self.name, self.table = schema, name, table
        self._readers = schema.readers(name)

    def __getitem__(self, field: str) -> Any:
        return self._readers[field](self.table)

    def fields(self) -> dict[str, Any]:
        return {field: read(self.table) for field, read in self._readers.items()}

    def count(self, field: str) -> int:
        """Return the length of a vector of tables, without reading it."""
        return len(self.table.vector(self._schema.fields(self.name)[field][0]))

    def chosen(self, field: str, union: str) -> "Record":
        """Return the table in a union. All fields are unknown in one that the schema lacks."""
        if (table := self[field]) is None:
            raise ValueError(f"a table {self.name} lacks its {field}")
        return Record(self._schema, self._schema.member(union, self[f"{field}_type"]), table)

    def unknown_fields(self) -> list[str]:
        """Return a name for each field that is set, and newer than the schema."""
        known = self._schema.slots(self.name)
        return [f"{self.name} field {slot}" for slot in self.table.offsets if slot >= known]


def item_of(items: Sequence[_T], number: int, what: str) -> _T:
    """Return the item that a file refers to by its number."""
    if not 0 <= number < len(items):
        raise ValueError(f"it refers to {what} {number}, and has {len(items)}")
    return items[number]


def stretch(content: Any, start: int, size: int) -> memoryview:
    """Return a view of data that follows a flatbuffer."""
    if (end := start + size) > len(content):
        raise ValueError(f"it ends at byte {len(content):,} of at least {end:,}")
    return memoryview(content)[start:end]


def fingerprint(stored: Any) -> str:
    """Return a short text that stands for bytes whose meaning is unknown."""
    return f"{memoryview(stored).nbytes:,} bytes, sha256 {digest_of(stored)[:12]}"
