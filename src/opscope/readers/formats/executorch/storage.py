"""Finds the bytes of constants and blobs: in the flatbuffer, after it, or in a `.ptd` file."""

import struct
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from opscope.ir import TensorType
from opscope.ir.numbers import unpacked
from opscope.readers.common import flatbuffer, tensors
from opscope.readers.common.flatbuffer_schema import Record, item_of, stretch
from opscope.readers.formats.executorch import schema
from opscope.readers.input.source import Source
from opscope.readers.input.streams import digest_of
from opscope.support.words import quoted

# Each follows the identifier, and ends with the offset of the first segment.
_HEADERS = {b"eh00": struct.Struct("<24xQ"), b"FH01": struct.Struct("<32xQ")}


class Stored(NamedTuple):
    """Some bytes, which are None if they are missing. Those at one `place` are hashed once."""

    place: Hashable
    content: memoryview | None


class Storage:
    """The data of one program."""

    def __init__(self, source: Source) -> None:
        content = source.mapped()
        self._source = source
        self.program = Record(schema.PROGRAM, "Program", flatbuffer.root(content))
        self._segments = _segments(self.program, content)
        self._named = _by_key(self.program, self._segments)
        self._lists = {
            name: self.program[name]
            for name in ("constant_buffer", "mutable_data_segments", "backend_delegate_data")
        }
        self._digests: dict[Hashable, str] = {}

    def constant(self, number: int, size: int) -> Stored:
        if buffers := self._lists["constant_buffer"]:  # as in files from before 0.4
            content = item_of(buffers, number, "constant")["storage"]
            return Stored(("constant", number), stretch(content, 0, size))
        return self._part(self.program["constant_segment"], number, size)

    def initial_state(self, group: int, number: int, size: int) -> Stored:
        parts = item_of(self._lists["mutable_data_segments"], group, "segment of buffers")
        return self._part(parts, number, size)

    def blob(self, reference: Record) -> Stored:
        location, index = reference["location"], reference["index"]
        if location:
            return Stored(("segment", index), item_of(self._segments, index, "segment"))
        inline = item_of(self._lists["backend_delegate_data"], index, "blob")
        return Stored(("blob", index), inline["data"])

    def named(self, key: str, size: int) -> Stored:
        """Return the data under a key, from the program or from the one `.ptd` file that has it."""
        found = [self._named] if key in self._named else [it for it in self._files if key in it]
        if len(found) == 1 and len(found[0][key]) == size:
            return Stored(key, found[0][key])
        if len(found) > 1:
            cause = f"several .ptd files have {quoted(key)}; name the right one like the .pte"
        else:
            cause = f"no .ptd file beside the program has {quoted(key)} in {size:,} bytes"
        self._source.note_unread(cause)
        return Stored(key, None)

    def contents(
        self, stored: Stored, type: TensorType, *, is_code: bool = False
    ) -> tensors.Contents:
        """Return as much of a tensor as this reading needs. Code is hashed as a constant is."""
        hashing = self._source.hashing
        is_wanted = tensors.is_wanted(type, hashing) or (is_code and hashing != "nothing")
        if stored.content is None or not is_wanted:
            return tensors.Contents()
        data = unpacked(stored.content, type)
        return tensors.Contents(data, self.digest(stored) if data is None else "")

    def digest(self, stored: Stored) -> str:
        """Return the hash of some bytes, which is empty if they are missing."""
        if stored.content is None:
            return ""
        if (key := (stored.place, len(stored.content))) not in self._digests:
            self._digests[key] = digest_of(stored.content)
        return self._digests[key]

    def named_data(self) -> list[Stored]:
        """Return all that the program holds under keys, any of which a backend may ask for."""
        return [Stored(key, self._named[key]) for key in sorted(self._named)]

    def _part(self, parts: Record | None, number: int, size: int) -> Stored:
        if parts is None:
            raise ValueError(f"it refers to constant {number}, and has none")
        index, start = parts["segment_index"], item_of(parts["offsets"], number, "constant")
        segment = item_of(self._segments, index, "segment") if size else b""
        return Stored((index, start), stretch(segment, start if size else 0, size))

    @cached_property
    def _files(self) -> list[dict[str, memoryview]]:
        read = (self._source.from_sidecar(name, _data_in) for name in data_files(self._source))
        return list(filter(None, read))


def data_files(source: Source) -> list[str]:
    """Return the `.ptd` files that may go with a program, which does not name them.

    That is the one with its name, or else all that do not have the name of another program.
    """
    paths = sorted(source.folder.glob("*.ptd"))
    programs = {path.name: path.with_suffix(".pte") for path in paths}
    own = [name for name, it in programs.items() if it == Path(source.name)]
    return own or [name for name, it in programs.items() if not it.exists()]


def _data_in(file: BinaryIO) -> dict[str, memoryview]:
    content = Source("", file).mapped()
    if content[4:8] != b"FT01":
        raise ValueError
    try:
        root = Record(schema.FLAT_TENSOR, "FlatTensor", flatbuffer.root(content))
        return _by_key(root, _segments(root, content))
    except struct.error:
        raise EOFError from None


def _segments(root: Record, content: Any) -> list[memoryview]:
    header = _HEADERS.get(content[8:12])
    first = header.unpack_from(content)[0] if header else 0
    return [
        stretch(content, first + it["offset"] if it["size"] else 0, it["size"])
        for it in root["segments"]
    ]


def _by_key(root: Record, segments: list[memoryview]) -> dict[str, memoryview]:
    return {
        it["key"]: item_of(segments, it["segment_index"], "segment") for it in root["named_data"]
    }
