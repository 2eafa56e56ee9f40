"""Protobuf on the wire: cutting out bulk data by seeking past it, and reading odd fields."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from typing import Any, BinaryIO

from msgspec import Struct

from opscope.support.errors import OpscopeError

SMALL = 1024
"""Fields, and so tensors, of up to this many bytes are copied without a look inside."""

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_SHORT_DELIMITED_TAGS = frozenset(number << 3 | _DELIMITED for number in range(1, 16))
_LONGEST_HEADER = 20
_LONGEST_IN_TWO_BYTES = 1 << 14
_LONGEST_WINDOW = 1 << 16
_MAX_DEPTH = 100  # the protobuf library's own limit


class Shape(Struct, eq=False):
    """Where a message type may hold bulk data."""

    nested: dict[int, Shape] = {}
    bulk: frozenset[int] = frozenset()

    mark: bytes = b""
    """Encoded fields to add to a message that lost its data."""

    span_field: int = 0
    """Where to leave the place of such a message in the file, as text for `span`."""


class _OpenMessage(Struct):
    shape: Shape
    start: int
    end: int
    tag: int
    kept: list[bytes] = []
    bulk: list[bytes] = []
    bulk_size: int = 0

    def finish(self) -> list[bytes]:
        """Return the pieces of what is left of the message, which are joined only once."""
        if self.bulk_size <= SMALL:
            return self.kept + self.bulk
        if self.shape.span_field:
            self.kept.append(delimited(self.shape.span_field, f"{self.start}:{self.end}".encode()))
        return [*self.kept, self.shape.mark]


def without_bulk(file: BinaryIO, size: int, shape: Shape) -> bytes:
    """Return the message in the file, less all bulk fields of more than `SMALL` bytes."""
    stack = [_OpenMessage(shape, 0, size, 0)]
    position = streak = 0
    while True:
        message = stack[-1]
        if position == message.end:
            pieces = stack.pop().finish()
            if not stack:
                return b"".join(pieces)
            stack[-1].kept += _encode(message.tag) + _encode(sum(map(len, pieces))), *pieces
            continue
        file.seek(position)
        # Look ahead only as far as small fields have lasted, or this would read into the weights.
        window = file.read(_LONGEST_HEADER + min(streak, _LONGEST_WINDOW))
        if not message.shape.bulk and (
            run := _small_fields(window, message.end - position, message.shape.nested)
        ):
            message.kept.append(window[:run])
            position, streak = position + run, streak + run
            continue
        try:
            tag, header, length = _header(window)
        except IndexError:
            raise _truncated(size) from None
        except ValueError:
            raise _damaged(position) from None
        end = position + header + length
        streak = 0 if length > SMALL else 2 * length
        if end > message.end:
            raise _truncated(size, end) if len(stack) == 1 else _damaged(position)
        if length > SMALL and (inner := message.shape.nested.get(tag >> 3)):
            if len(stack) > _MAX_DEPTH:
                raise OpscopeError(f"byte {position:,}: nested deeper than protobuf allows")
            file.seek(position)
            whole = b"" if inner.bulk or length > _LONGEST_WINDOW else file.read(end - position)
            if whole and _small_fields(whole[header:], length, inner.nested) == length:
                message.kept.append(whole)  # only its text is long, such as an op's stack trace
                position = end
                continue
            stack.append(_OpenMessage(inner, position + header, end, tag))
            position += header
            continue
        file.seek(position)
        if tag >> 3 not in message.shape.bulk:
            message.kept.append(file.read(end - position))
        else:
            message.bulk_size += length or 1
            if message.bulk_size <= SMALL:
                message.bulk.append(file.read(end - position))
        position = end


def span(left: str | bytes) -> range | None:
    """Return the place in the file that `without_bulk` left in a message's `span_field`."""
    found = re.fullmatch(r"(\d{1,18}):(\d{1,18})", text(left))
    return range(int(found[1]), int(found[2])) if found else None


def fields_in(file: BinaryIO, message: range) -> Iterator[tuple[int, range | None]]:
    """Yield the number of each field of a message in a file, and its place if it is delimited."""
    position = message.start
    while position < message.stop:
        file.seek(position)
        try:
            tag, header, length = _header(file.read(_LONGEST_HEADER))
        except (IndexError, ValueError):
            raise _damaged(position) from None
        position += header + length
        yield tag >> 3, range(position - length, position) if tag & 7 == _DELIMITED else None


def seek_field(file: BinaryIO, message: range, number: int) -> int | None:
    """Move to the content of a message's last delimited field of this number; return its length."""
    found = None
    for own, place in fields_in(file, message):
        found = place if own == number and place is not None else found
    if found is None:
        return None
    file.seek(found.start)
    return found.stop - found.start


def _small_fields(window: bytes, limit: int, nested: Container[int]) -> int:
    """Return the size of the window's first run of delimited fields that can hold no bulk."""
    position, limit = 0, min(limit, len(window))
    last = limit - 3
    while position < last and (tag := window[position]) in _SHORT_DELIMITED_TAGS:
        if (length := window[position + 1]) < 0x80:
            end = position + length + 2
        elif (length := length - 0x80 + 0x80 * window[position + 2]) <= SMALL or (
            length < _LONGEST_IN_TWO_BYTES and tag >> 3 not in nested
        ):
            end = position + length + 3
        else:
            break
        if end > limit:
            break
        position = end
    return position


def leading_fields(head: bytes) -> Iterator[tuple[int, bytes | None]]:
    """Yield the number of each field that starts in `head`, and its bytes if it is delimited."""
    position = 0
    while position < len(head):
        try:
            tag, header, length = _header(head[position : position + _LONGEST_HEADER])
        except (IndexError, ValueError):
            return
        position += header + length
        yield tag >> 3, head[position - length : position] if tag & 7 == _DELIMITED else None


def text(field: str | bytes) -> str:
    """Return a string field as text. protobuf gives bytes when it is not valid UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="backslashreplace")


def texts(fields: Any) -> list[str]:
    """Return the items of a repeated string field as text."""
    items: list[str] = fields[:]
    return list(map(text, items)) if bytes in map(type, items) else items


def by_key(entries: Iterable[Any]) -> dict[str, Any]:
    """Return a map that is declared as a list, in the order of its keys: a file's is by chance."""
    return dict(sorted({text(entry.key): entry.value for entry in entries}.items()))


def found_in(root: Any, name: str) -> Iterator[Any]:
    """Yield the messages of one type, at any depth."""
    pending = [root]
    for message in pending:
        if message.DESCRIPTOR.name == name:
            yield message
        for field, stored in message.ListFields():
            if field.message_type:
                pending += stored if hasattr(stored, "extend") else [stored]


def _header(data: bytes) -> tuple[int, int, int]:
    """Return a field's tag, the size of its header, and the size of what follows that."""
    tag, used = varint_at(data, 0)
    wire_type = tag & 7
    if tag >> 3:
        if wire_type == _DELIMITED:
            length, used = varint_at(data, used)
            return tag, used, length
        if wire_type == _VARINT:
            return tag, varint_at(data, used)[1], 0
        if wire_type in (_FIXED32, _FIXED64):
            return tag, used, 4 if wire_type == _FIXED32 else 8
    raise ValueError


def varint_at(data: bytes, start: int) -> tuple[int, int]:
    """Return the number that starts here, and where it ends. Raise IndexError or ValueError."""
    number = 0
    for index in range(10):
        byte = data[start + index]
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise ValueError


def delimited(number: int, content: bytes) -> bytes:
    return _encode(number << 3 | _DELIMITED) + _encode(len(content)) + content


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
