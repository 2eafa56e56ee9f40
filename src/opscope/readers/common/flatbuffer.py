"""The fields of a flatbuffer's tables by slot. Types are the codes of `struct`.

The `flatbuffers` package takes ten times as long for each field, and brings in NumPy.
"""

import struct
from functools import lru_cache
from typing import Any

_OFFSET, _SIGNED_OFFSET, _SHORT = map(struct.Struct, ("<I", "<i", "<H"))
_VTABLE_HEADER = 4


class Table:
    """A table at a place in a file. Whatever lies past the file's end is a `struct.error`."""

    __slots__ = ("_content", "_start", "offsets")

    def __init__(self, content: memoryview, start: int) -> None:
        self._content, self._start = content, start
        if (vtable := start - _SIGNED_OFFSET.unpack_from(content, start)[0]) < 0:
            raise ValueError("a table has no layout")
        end = vtable + _SHORT.unpack_from(content, vtable)[0]
        if end > len(content):
            raise struct.error
        self.offsets = _offsets(content[vtable + _VTABLE_HEADER : end].tobytes())
        """Where each field that is set lies in the table, by its slot."""

    def number(self, slot: int, code: str, default: Any = 0) -> Any:
        if offset := self.offsets.get(slot):
            return struct.unpack_from("<" + code, self._content, self._start + offset)[0]
        return default

    def array(self, slot: int, code: str = "B") -> Any:
        """Return a view of a vector of numbers, which stays on disk until it is read."""
        place = self.vector(slot, struct.calcsize(code))
        return self._content[place.start : place.stop].cast(code)  # type: ignore[call-overload]

    def text(self, slot: int) -> str:
        return str(self.array(slot), errors="replace")

    def table(self, slot: int) -> "Table":
        if slot not in self.offsets:
            raise ValueError(f"a table lacks its field {slot}")
        return Table(self._content, self._target(self._start + self.offsets[slot]))

    def tables(self, slot: int) -> list["Table"]:
        return [Table(self._content, self._target(at)) for at in self.vector(slot)]

    def texts(self, slot: int) -> list[memoryview]:
        """Return views of the strings in a vector, in which one may stand any number of times."""
        places = (self._items(self._target(at), 1) for at in self.vector(slot))
        return [self._content[place.start : place.stop] for place in places]

    def vector(self, slot: int, item_size: int = _OFFSET.size) -> range:
        """Return the places of a vector's items in the file."""
        offset = self.offsets.get(slot)
        return self._items(self._target(self._start + offset), item_size) if offset else range(0)

    def _target(self, place: int) -> int:
        offset: int = _OFFSET.unpack_from(self._content, place)[0]
        return place + offset

    def _items(self, vector: int, item_size: int) -> range:
        start = vector + _OFFSET.size
        end = start + item_size * _OFFSET.unpack_from(self._content, vector)[0]
        if end > len(self._content):
            raise struct.error
        return range(start, end, item_size)


def root(content: Any) -> Table:
    return Table(memoryview(content), _OFFSET.unpack_from(content)[0])


@lru_cache(maxsize=256)
def _offsets(vtable: bytes) -> dict[int, int]:
    listed = struct.unpack_from(f"<{len(vtable) // 2}H", vtable)
    return {slot: offset for slot, offset in enumerate(listed) if offset}
