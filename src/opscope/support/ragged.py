"""Many short rows as one flat list, on which `map` works without a loop in Python."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Generic, NamedTuple, TypeVar

_Item = TypeVar("_Item")
_Other = TypeVar("_Other")


class Ragged(NamedTuple, Generic[_Item]):
    items: Sequence[_Item]
    lengths: Sequence[int]

    def rows(self) -> list[tuple[_Item, ...]]:
        return self.rows_of(self.items)

    def rows_of(self, others: Iterable[_Other]) -> list[tuple[_Other, ...]]:
        """Return other items, one for each of these, in rows of the same lengths."""
        if self.lengths.count(1) == len(self.lengths):
            return list(zip(others))
        flat, bounds = tuple(others), accumulate(self.lengths, initial=0)
        return [flat[start:end] for start, end in pairwise(bounds)]

    def split(self, places: Sequence[int]) -> list["Ragged[_Item]"]:
        """Return the rows between each of these places and the next."""
        if list(places) == [0, len(self.lengths)]:
            return [self]
        bounds = list(accumulate(self.lengths, initial=0))
        return [
            Ragged(self.items[bounds[start] : bounds[end]], self.lengths[start:end])
            for start, end in pairwise(places)
        ]
