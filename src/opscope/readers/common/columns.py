"""Many protobuf messages of one type, taken apart field by field with no object for each.

Messages that are joined parse as one, in which each field lists the items of them all. A mark
after each message tells whose they are.
"""

import os
from collections.abc import Sequence
from itertools import compress, repeat
from operator import ne
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from opscope.readers.common.protobuf import delimited, text
from opscope.readers.common.schemas import Schema
from opscope.support.errors import OpscopeError
from opscope.support.ragged import Ragged

_AT_ONCE = 2048
"""So many messages fit the processor's cache, and the next ones reuse their memory."""
_END = delimited(2**20, b"\xffend of a message")


class Columns(NamedTuple):
    fields: list[Ragged[Any]]
    """For each field that was asked for, the items of each message."""
    rests: list[bytes]
    """Each message without those fields. Equal ones are one object."""


class Splitter:
    """Takes messages apart. Its fields read as those of a `Schema`, and are strings or bytes."""

    def __init__(self, format: str, fields: str) -> None:
        self._joined = Schema("columns", {"Joined": fields}).message("Joined")
        self._fields = self._joined.DESCRIPTOR.fields
        self._damaged = f"damaged {format} (a field is corrupt); export or download it again"

    def __call__(self, messages: Sequence[bytes]) -> Columns:
        items, lengths = ([list[Any]() for _ in self._fields] for _ in range(2))
        rests, distinct = list[bytes](), dict[bytes, bytes]()
        for start in range(0, len(messages), _AT_ONCE):
            some = self._split(messages[start : start + _AT_ONCE])
            for its_items, its_lengths, column in zip(items, lengths, some.fields, strict=True):
                its_items += column.items
                its_lengths += column.lengths
            rests += map(distinct.setdefault, some.rests, some.rests)
        return Columns(list(map(Ragged, items, lengths)), rests)

    def _split(self, messages: Sequence[bytes]) -> Columns:
        columns = self._split_at("\0", messages)  # the fastest mark, unless it is also an item
        if any(len(column.lengths) > len(messages) for column in columns.fields):
            return self._split_at(os.urandom(8).hex(), messages)
        return columns

    def _split_at(self, mark: str, messages: Sequence[bytes]) -> Columns:
        marks = b"".join(delimited(field.number, mark.encode()) for field in self._fields)
        try:
            joined = self._joined.FromString((marks + _END).join([*messages, b""]))
        except DecodeError:
            raise OpscopeError(self._damaged) from None
        fields = [_column(joined, field, mark, len(messages)) for field in self._fields]
        *rests, _ = joined.SerializeToString().split(_END)
        if len(rests) != len(messages) or any(len(it.lengths) < len(rests) for it in fields):
            raise OpscopeError(self._damaged)
        return Columns(fields, rests)


def last_of_each(column: Ragged[str]) -> Sequence[str]:
    """Return the value of a singular string field in each message."""
    if column.lengths.count(1) == len(column.lengths):
        return column.items
    return [row[-1] if row else "" for row in column.rows()]


def _is_all_text(items: list[Any]) -> bool:
    try:
        "".join(items)
    except TypeError:
        return False
    return True


def _column(joined: Any, field: Any, mark: str, messages: int) -> Ragged[Any]:
    """Take a field out of the joined messages."""
    is_text = field.type == field.TYPE_STRING
    items: list[Any] = getattr(joined, field.name)[:]
    if is_text and not _is_all_text(items):
        items = list(map(text, items))
    end = mark if is_text else mark.encode()
    joined.ClearField(field.name)
    if len(items) == 2 * messages and items[1::2].count(end) == messages == items.count(end):
        return Ragged(items[::2], [1] * messages)
    are_items = list(map(ne, items, repeat(end)))
    lengths = list(map(len, bytes(are_items).split(b"\0")[:-1]))
    return Ragged(list(compress(items, are_items)), lengths)
