"""Tables that store equal rows once, and the compact forms in which a page holds things."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Generic, TypeVar

from msgspec import Struct, json

from opscope.support.words import visible_lines, without_home

_Row = TypeVar("_Row")
_Fields = TypeVar("_Fields", bound=Struct)


class Table(Generic[_Row]):
    """A list of rows. Adding a row gives its index, which is that of an equal row if any."""

    def __init__(self, rows: Iterable[_Row] = ()) -> None:
        self._rows = list(rows)
        self._indexes: dict[Hashable, int] = {}

    def add(self, row: _Row) -> int:
        return self._index(row, row)

    def add_unhashable(self, row: _Row) -> int:
        return self._index(encode(row), row)

    def add_distinct(self, rows: list[_Row]) -> Sequence[int]:
        """Return another index for each row. Equal rows of different calls are still shared."""
        if not self._rows:  # most pages have one graph, and then need not hash its rows
            self._rows = rows
            return range(len(rows))
        if not self._indexes:
            first_rows, self._rows = self._rows, []
            self._index_distinct(first_rows)
        return self._index_distinct(rows)

    def as_json(self) -> object:
        return self._rows

    def _index_distinct(self, rows: list[_Row]) -> list[int]:
        indexes: list[int] = []
        uses: dict[int, int] = {}
        for row in rows:
            first = self._index(row, row)
            earlier = uses.get(first, 0)
            uses[first] = earlier + 1
            indexes.append(self._index((first, earlier), row) if earlier else first)
        return indexes

    def _index(self, key: Hashable, row: _Row) -> int:
        index = self._indexes.setdefault(key, len(self._rows))
        if index == len(self._rows):
            self._rows.append(row)
        return index


class Columns(Table[_Fields]):
    """A table that is written as one list for each field, so that each name is written once."""

    def __init__(self, row_type: type[_Fields], rows: Iterable[_Fields] = ()) -> None:
        super().__init__(rows)
        self._row_type = row_type

    def as_json(self) -> object:
        fields, names = self._row_type.__struct_fields__, self._row_type.__struct_encode_fields__
        return {
            name: list(map(attrgetter(field), self._rows))
            for field, name in zip(fields, names, strict=True)
        }


encode = json.Encoder(enc_hook=lambda table: table.as_json()).encode


def shown(text: str) -> str:
    """Return a model's text as a page may hold it: whole, visible, and without a home folder."""
    return visible_lines(without_home(text))


def all_shown(texts: list[str]) -> list[str]:
    """Return each text as it is `shown`, after one quick look at them all."""
    joined = " ".join(texts)
    return texts if shown(joined) == joined else list(map(shown, texts))


def differences(numbers: Iterable[int]) -> list[int]:
    """Return the step to each number from the one before. Runs of ones compress to nothing."""
    return [after - before for before, after in pairwise([0, *numbers])]
