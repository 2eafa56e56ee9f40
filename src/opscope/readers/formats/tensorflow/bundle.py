"""A tensor bundle: the `.index` and the `.data-*` shards of a checkpoint."""

import io
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, BinaryIO, TypeVar

from opscope.ir import TensorType
from opscope.readers.common import tensors
from opscope.readers.common.protobuf import text
from opscope.readers.common.schemas import Schema
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.tensorflow import messages, sstable
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_MESSAGES = {
    "Header": "1 num_shards:int32 2 endianness:int32",
    "Entry": """1 dtype:int32 2 shape:Shape 3 shard_id:int32 4 offset:int64 5 size:int64
        7 slices:Slice*""",
    "Shape": "2 dim:Dim*",
    "Dim": "1 size:int64",
    "Slice": "1 extent:Extent*",
    "Extent": "1 start:int64 2 length:int64",
}
_ALL = -1
"""The length of a slice that takes a whole dimension."""

_Region = tuple[range, ...]
_T = TypeVar("_T")


@cache
def _schema() -> Schema:
    return Schema("bundle", _MESSAGES)


class Bundle:
    """Reads tensors by key. Why one cannot be had goes into the source's `unread`."""

    def __init__(self, source: Source, prefix: str, index: BinaryIO) -> None:
        self._source, self._prefix = source, prefix
        table = sstable.read(index.read())
        try:
            self._header = _schema().parse("Header", table.pop(b""))
            self._entries = {key: _schema().parse("Entry", it) for key, it in table.items()}
        except (KeyError, OpscopeError):
            raise ValueError from None
        if self._header.endianness:
            raise OpscopeError("the checkpoint is of a big-endian machine")

    @classmethod
    def beside(cls, source: Source, prefix: str) -> "Bundle | None":
        return source.from_sidecar(f"{prefix}.index", partial(cls, source, prefix))

    def keys(self) -> set[str]:
        return {text(key) for key in self._entries if not key.startswith(b"\0")}  # not of slices

    def tensor(self, key: str, slice: str = "") -> tuple[TensorType, Contents] | None:
        """Return a tensor, or the part that a slice such as `8 30 0,8:15,15` names."""
        try:
            entry = self._entries[key.encode()]
            whole = tuple(map(range, _sizes(entry)))
            if slice and list(map(int, slice.split()[:-1])) != _sizes(entry):
                raise ValueError
            wanted = _region(_extents(slice), whole) if slice else whole
            type = TensorType(messages.dtype_name(entry.dtype), tuple(map(len, wanted)))
            parts = self._parts(key, entry, whole)
            if wanted in parts:
                found = self._read(parts[wanted], partial(_contents, type))
            else:
                found = self._joined(parts, wanted, type)
        except (KeyError, ValueError, OverflowError):
            index = quoted(f"{self._prefix}.index")
            self._source.unread.append(f"{index} lacks {quoted(key)}, or is of another model")
            return None
        return None if found is None else (type, found)

    def _parts(self, key: str, entry: Any, whole: _Region) -> dict[_Region, Any]:
        """Return the entries with the bytes of a tensor. A partitioned one has several."""
        slices = (
            [(it.start, it.length if it.HasField("length") else _ALL) for it in slice.extent]
            for slice in entry.slices
        )
        parts = {_region(it, whole): self._entries[_slice_key(key, it)] for it in slices}
        for region, part in parts.items():
            if (part.dtype, _sizes(part)) != (entry.dtype, [*map(len, region)]):
                raise ValueError
        return parts or {whole: entry}

    def _joined(
        self, parts: dict[_Region, Any], wanted: _Region, type: TensorType
    ) -> Contents | None:
        """Return the contents of a region, which hash alike however the tensor is cut up."""
        import numpy as np

        pieces = []
        for region, entry in parts.items():
            overlap = [
                range(max(a.start, b.start), min(a.stop, b.stop))
                for a, b in zip(region, wanted, strict=True)
            ]
            if not all(overlap):
                continue
            if (stored := self._read(entry, _bytes)) is None:
                return None
            array = np.frombuffer(stored, np.uint8).reshape(*map(len, region), -1)
            pieces.append((_within(overlap, wanted), array[_within(overlap, region)]))
        if type.dtype == "string" or sum(math.prod(it.shape[:-1]) for _, it in pieces) != type.size:
            raise ValueError
        joined = np.zeros((*map(len, wanted), pieces[0][1].shape[-1] if pieces else 0), np.uint8)
        for place, piece in pieces:
            joined[place] = piece
        return tensors.of_bytes(joined.tobytes(), type)

    def _read(self, entry: Any, read: Callable[[BinaryIO, int], _T]) -> _T | None:
        def from_shard(file: BinaryIO) -> _T:
            if not 0 <= entry.offset <= entry.offset + entry.size <= file.seek(0, io.SEEK_END):
                raise EOFError
            file.seek(entry.offset)
            return read(file, entry.size)

        shard = f"{self._prefix}.data-{entry.shard_id:05}-of-{self._header.num_shards:05}"
        return self._source.from_sidecar(shard, from_shard)


def _sizes(entry: Any) -> list[int]:
    return [dim.size for dim in entry.shape.dim]


def _contents(type: TensorType, file: BinaryIO, size: int) -> Contents:
    return tensors.of_file(file, size, type)


def _bytes(file: BinaryIO, size: int) -> bytes:
    return file.read(size)


def _extents(slice: str) -> list[tuple[int, int]]:
    parts = (part.partition(",") for part in slice.rpartition(" ")[2].split(":"))
    return [(0, _ALL) if start == "-" else (int(start), int(length)) for start, _, length in parts]


def _region(extents: list[tuple[int, int]], whole: _Region) -> _Region:
    return tuple(
        dimension if length == _ALL else range(start, start + length)
        for (start, length), dimension in zip(extents, whole, strict=True)
    )


def _within(part: list[range], region: _Region) -> tuple[slice, ...]:
    pairs = zip(part, region, strict=True)
    return tuple(slice(own.start - outer.start, own.stop - outer.start) for own, outer in pairs)


def _slice_key(name: str, extents: list[tuple[int, int]]) -> bytes:
    """Return the key of a slice: 0, the name, the rank and the extents, in `OrderedCode`."""
    numbers = b"".join(_signed(number) for extent in extents for number in extent)
    return b"\0" + name.encode() + b"\0\1" + bytes([1, len(extents)]) + numbers


def _signed(number: int) -> bytes:
    """Return a number in two's complement, with as many leading bits flipped as it has bytes."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    header = (1 << size) - 1 << 7 * size
    return (number % (1 << 8 * size) ^ header).to_bytes(size, "big")
