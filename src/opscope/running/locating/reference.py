"""The run that the other is held against: all of its values, indexed by their numbers."""

import math
import zlib
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from heapq import heappop, heappush
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opscope.ir.kinds import Kind
from opscope.running.closeness import is_real, is_text, magnitude, numbers
from opscope.running.program import Program, Tensor, flattened
from opscope.running.store import Store
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring, results

_MOST_OPS_SEARCHED = 64
_MOST_ALIKE = 512
_MOST_SUMMED, _MODEST = 4096, 1e3  # the sum of more tells little, and larger ones may be masks
_FEWEST_TELLING_INTEGERS = 16


class Record(NamedTuple):
    """What is known of a value without reading it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    first: int
    """The first value with the very same elements, which all such values go by."""


class Reference:
    def __init__(
        self,
        wiring: Wiring,
        values: Iterable[tuple[int, Tensor]],
        folder: Path,
        program: Program | None = None,
    ) -> None:
        self.wiring, self.program = wiring, program
        self.records: dict[int, Record] = {}
        self.twins: dict[int, list[int]] = {}
        self.telling: set[int] = set()
        """The first values that hold enough to vouch for whatever they were computed from."""
        self._store, self._firsts = Store(folder), dict[Hashable, int]()
        self._shapes: dict[int, dict[tuple[int, ...], int]] = {}
        self._positions = {id: wiring.position[op.id] for id, op in wiring.producer.items()}
        self._sums: dict[int, float] = {}
        outputs, by_magnitude = set(wiring.outputs), []
        for id, tensor in values:
            if not (isinstance(tensor, np.ndarray) or id in outputs):
                continue
            array = flattened(tensor)
            its_magnitude = magnitude(array)
            first = self._firsts.setdefault(_fingerprint(array, its_magnitude), id)
            self.records[id] = Record(array.shape, array.dtype, first)
            self.twins.setdefault(first, []).append(id)
            self._shapes.setdefault(first, {}).setdefault(array.shape, id)
            if first == id:
                self._store[id] = array
                self._sums[id] = _sum(array)
                by_magnitude.append((its_magnitude, id))
                if is_telling(array):
                    self.telling.add(id)
        self._by_magnitude = sorted(by_magnitude)

    def __getitem__(self, value: int) -> Array:
        record = self.records[value]
        return np.asarray(self._store[record.first].reshape(record.shape))

    def first(self, value: int) -> int:
        return self.records[value].first

    def position(self, value: int) -> int:
        return self._positions.get(value, -1)

    def identical(self, array: Array, its_magnitude: float) -> int | None:
        """Return the first value with exactly these elements, in whatever shape."""
        return self._firsts.get(_fingerprint(array, its_magnitude))

    def in_each_shape(self, first: int, shape: tuple[int, ...]) -> list[int]:
        """Return one value of each shape that these elements have, starting with this shape."""
        shapes = self._shapes[first]
        return [shapes[it] for it in sorted(shapes, key=shape.__ne__)]

    def about_as_large(self, array: Array, its_magnitude: float, slack: float) -> list[int]:
        """Return the first values whose norm and sum allow an error of at most `slack`."""
        start, middle, end = (
            bisect_left(
                self._by_magnitude, (its_magnitude * (1 + side * slack), np.inf if side > 0 else -1)
            )
            for side in (-1, 0, 1)
        )
        start, end = max(start, middle - _MOST_ALIKE // 2), min(end, middle + _MOST_ALIKE // 2)
        own, widest = _sum(array), slack * its_magnitude * math.sqrt(array.size)
        near = (id for _, id in self._by_magnitude[start:end])
        return [id for id in near if not abs(self._sums[id] - own) > widest]

    def soon_after(self, value: int) -> Iterator[int]:
        """Yield a value, and those that the next few ops make of it, the nearest first."""
        yield value
        wiring, seen = self.wiring, set[int]()
        twins = self.twins[self.first(value)]
        ahead = sorted((0, id) for id in {value, *twins[:_MOST_OPS_SEARCHED]})
        while ahead and len(seen) < _MOST_OPS_SEARCHED:
            steps, id = heappop(ahead)
            for op in wiring.users.get(id, ()):
                if op.id not in seen and wiring.kind(op) != Kind.SHAPE:
                    seen.add(op.id)
                    for made in results(op):
                        heappush(ahead, (steps + 1, made))
                        if made in self.records:
                            yield made


def _sum(array: Array) -> float:
    """Return the sum of a few modest numbers, which no layout changes. NaN for any others."""
    if is_text(array) or array.size > _MOST_SUMMED:
        return math.nan
    row = numbers(array)
    return float(row.sum(dtype=np.float64)) if np.abs(row).max(initial=0) < _MODEST else math.nan


def _fingerprint(array: Array, its_magnitude: float) -> Hashable:
    if is_text(array):
        return tuple(array.flat)
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if content.size <= 64:
        return array.dtype, content.tobytes()
    return array.dtype, array.size, its_magnitude, zlib.crc32(content.data)


def is_telling(array: Array) -> bool:
    """Return whether a fault would show here, as it need not in a class, a mask or all zeros."""
    is_quantized = array.dtype.char in "bB" and array.size >= _FEWEST_TELLING_INTEGERS
    if not (array.size and (is_real(array.dtype) or is_quantized)):
        return False
    row = numbers(array)
    if row.size <= 2:
        return bool(np.isfinite(row).all() and (row != np.rint(row)).any())
    return any(len(np.unique(it[np.isfinite(it)])) > 2 for it in _first_a_few(row))


def _first_a_few(row: Array) -> Iterator[Array]:
    yield row[:: max(row.size // 61, 1)]
    yield row
