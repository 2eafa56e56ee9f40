"""Protobuf on the wire: cutting out bulk data by seeking past it, and reading odd fields."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import BinaryIO

from opscope.errors import OpscopeError
from opscope.readers import streams

SMALL = 1024
"""Fields, and so tensors, of up to this many bytes are copied without a look inside."""

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_LONGEST_HEADER = 20
_MAX_DEPTH = 100  # the protobuf library's own limit


@dataclass(eq=False)
class Shape:
    """Where a message type may hold bulk data."""

    nested: dict[int, Shape] = field(default_factory=dict)
    bulk: frozenset[int] = frozenset()

    mark: bytes = b""
    """Encoded fields to add to a message that lost its data."""

    digest_field: int = 0
    """Where to leave a hash of that data, when one is asked for."""


@dataclass
class _OpenMessage:
    shape: Shape
    end: int
    tag: int
    kept: bytearray = field(default_factory=bytearray)
    bulk: bytearray = field(default_factory=bytearray)
    bulk_size: int = 0

    def finish(self) -> bytearray:
        self.kept += self.shape.mark if self.bulk_size > SMALL else self.bulk
        return self.kept


def without_bulk(file: BinaryIO, size: int, shape: Shape, *, digest: bool = False) -> bytes:
    """The message in the file, less all bulk fields of more than `SMALL` bytes."""
    stack = [_OpenMessage(shape, size, 0)]
    position = 0
    while True:
        message = stack[-1]
        if position == message.end:
            content = stack.pop().finish()
            if not stack:
                return bytes(content)
            stack[-1].kept += _encode(message.tag) + _encode(len(content)) + content
            continue
        file.seek(position)
        try:
            tag, header, length = _header(file.read(_LONGEST_HEADER))
        except IndexError:
            raise _truncated(size) from None
        except ValueError:
            raise _damaged(position) from None
        end = position + header + length
        if end > message.end:
            raise _truncated(size, end) if len(stack) == 1 else _damaged(position)
        if length > SMALL and (inner := message.shape.nested.get(tag >> 3)):
            if len(stack) > _MAX_DEPTH:
                raise OpscopeError(f"byte {position:,}: nested deeper than protobuf allows")
            stack.append(_OpenMessage(inner, end, tag))
            position += header
            continue
        file.seek(position)
        if tag >> 3 not in message.shape.bulk:
            message.kept += file.read(end - position)
        else:
            message.bulk_size += length or 1
            if message.bulk_size <= SMALL:
                message.bulk += file.read(end - position)
            elif digest and length > SMALL:
                file.seek(position + header)
                hash = streams.digest(file, length).encode()
                message.kept += (
                    _encode(message.shape.digest_field << 3 | _DELIMITED)
                    + _encode(len(hash))
                    + hash
                )
        position = end


def leading_fields(head: bytes) -> Iterator[tuple[int, bytes | None]]:
    """The number of each field that starts in `head`, with its bytes if it is length-delimited."""
    position = 0
    while position < len(head):
        try:
            tag, header, length = _header(head[position : position + _LONGEST_HEADER])
        except (IndexError, ValueError):
            return
        position += header + length
        yield tag >> 3, head[position - length : position] if tag & 7 == _DELIMITED else None


def text(field: str | bytes) -> str:
    """protobuf hands over a string field as bytes when it is not valid UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="backslashreplace")


@lru_cache(maxsize=4096)
def _float32(packed: bytes) -> float:
    (exact,) = struct.unpack("f", packed)
    shorter = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return next((n for n in shorter if array("f", [n]).tobytes() == packed), float(exact))


def float32(number: float) -> float:
    """The shortest decimal that is this float32: 1e-05, not 9.999999747378752e-06."""
    return _float32(array("f", [number]).tobytes())


def _header(data: bytes) -> tuple[int, int, int]:
    """A field's tag, the size of its header, and the size of what follows that."""
    tag, used = _decode(data, 0)
    wire_type = tag & 7
    if tag >> 3:
        if wire_type == _DELIMITED:
            length, used = _decode(data, used)
            return tag, used, length
        if wire_type == _VARINT:
            return tag, _decode(data, used)[1], 0
        if wire_type in (_FIXED32, _FIXED64):
            return tag, used, 4 if wire_type == _FIXED32 else 8
    raise ValueError


def _decode(data: bytes, start: int) -> tuple[int, int]:
    number = 0
    for index in range(10):
        byte = data[start + index]
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise ValueError


def _encode(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _truncated(size: int, needed: int | None = None) -> OpscopeError:
    of = f" of at least {needed:,}" if needed else ""
    return OpscopeError(f"truncated: it ends at byte {size:,}{of}; copy or download it again")


def _damaged(position: int) -> OpscopeError:
    return OpscopeError(f"damaged at byte {position:,}; export or download it again")
