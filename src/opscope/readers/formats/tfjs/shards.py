"""The weights of a manifest. Those of a group follow each other through its shards."""

import hashlib
import io
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from opscope.ir import TensorType
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.keras.config import text
from opscope.readers.input import streams
from opscope.readers.input.source import Source
from opscope.support.words import quoted

_WIDTHS = {
    "float32": 4,
    "int32": 4,
    "bool": 1,
    "complex64": 8,
    "uint8": 1,
    "uint16": 2,
    "float16": 2,
}
_SMALL = 1024
_CHUNK = 1 << 22

Stored = dict[str, tuple[TensorType, Contents]]


def read(manifest: Sequence[Mapping[str, Any]], source: Source) -> Stored:
    """Return each weight's type, and as much of its contents as the reading asks for."""
    found: Stored = {}
    for group in manifest:
        types = [_type(entry) for entry in group["weights"]]
        names = [text(entry["name"]) for entry in group["weights"]]
        found |= {name: (type, Contents()) for name, type in zip(names, types, strict=True)}
        if not any(_is_wanted(type, source) for type in types):
            continue
        with suppress(EOFError):
            shards = _Shards(list(map(text, group["paths"])), source)
            for name, type, entry in zip(names, types, group["weights"], strict=True):
                found[name] = type, _contents(shards, entry, type, _is_wanted(type, source))
    return found


def _is_wanted(type: TensorType, source: Source) -> bool:
    is_a_constant = not tensors.is_weight(type) and tensors.is_wanted(type, source.hashing)
    return is_a_constant or source.hashing == "everything"


def _type(entry: Mapping[str, Any]) -> TensorType:
    if not all(type(size) is int and size >= 0 for size in entry["shape"]):
        raise TypeError(f"a shape is {entry['shape']}")
    return TensorType(text(entry["dtype"]), tuple(entry["shape"]))


def _contents(
    shards: "_Shards", entry: Mapping[str, Any], type: TensorType, is_wanted: bool
) -> Contents:
    quantization, count = entry.get("quantization"), type.size or 0
    if type.dtype == "string":
        strings = [shards.take(struct.unpack("<I", shards.take(4))[0]) for _ in range(count)]
        return Contents(None, streams.digest_of(repr(strings).encode()))
    length = count * _WIDTHS[(quantization or entry)["dtype"]]
    if not is_wanted:
        shards.skip(length)
        return Contents()
    if length <= _SMALL and not quantization:
        return tensors.of_bytes(shards.take(length), type)
    hash = hashlib.sha256(repr(sorted(quantization.items())).encode() if quantization else b"")
    for chunk in shards.chunks(length):
        hash.update(chunk)
    return Contents(None, hash.hexdigest())


class _Shards:
    """Reads files as one. Where bytes cannot be had, it notes why and raises EOFError."""

    def __init__(self, paths: list[str], source: Source) -> None:
        self._source, self._paths = source, iter(paths)
        self._path, self._position, self._size = "", 0, 0

    def take(self, length: int) -> bytes:
        return b"".join(self.chunks(length))

    def skip(self, length: int) -> None:
        for _ in self._stretches(length):
            pass

    def chunks(self, length: int) -> Iterator[bytes]:
        for start, size in self._stretches(length):
            with self._source.sidecar(self._path) as file:
                file.seek(start)
                yield file.read(size)

    def _stretches(self, length: int) -> Iterator[tuple[int, int]]:
        """Move on, and yield the start and size of each piece while its shard is the current."""
        while length:
            if self._position == self._size:
                self._open_next()
            size = min(length, self._size - self._position, _CHUNK)
            yield self._position, size
            self._position, length = self._position + size, length - size

    def _open_next(self) -> None:
        if (path := next(self._paths, None)) is None:
            self._source.unread.append(f"{quoted(self._path)} is cut short, or of another model")
            raise EOFError
        size = self._source.from_sidecar(path, lambda file: file.seek(0, io.SEEK_END))
        if size is None:
            raise EOFError
        self._path, self._position, self._size = path, 0, size
