"""The ways in which one model may hold the same numbers as another."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, permutations
from typing import Any, NamedTuple

import numpy as np

from opscope.running.closeness import is_real
from opscope.running.precisions import Scaling
from opscope.running.tensors import Array

Shape = tuple[int, ...]

_MOST_AXES = 6
_MOST_ORDERS = 24
_CHANNEL_BLOCKS = 16, 8, 4  # the widths of the processors' vectors


class Layout(NamedTuple):
    """Leads from a value's own form to that of its counterpart in the reference, and back."""

    shape: Shape
    dtype: np.dtype[Any]
    theirs: Shape
    """The counterpart's shape."""
    order: Shape = ()
    """The transposition that gives it, if a reshape does not."""
    block: int = 0
    """The number of channels that are stored side by side, as in NCHWc."""
    scaling: Scaling | None = None

    @property
    def is_direct(self) -> bool:
        return self.shape == self.theirs and not (self.order or self.block)

    @property
    def rearrangement(self) -> tuple[Shape, int]:
        return self.order, self.block

    def seen(self, array: Array) -> Array:
        """Return one of this value's tensors as the reference would hold it."""
        if array.shape != self.shape:
            return array
        array = self.scaling.real(array) if self.scaling else array
        if self.block:
            batch, channels, *sides = self.shape
            blocks = array.reshape(batch, channels // self.block, -1, self.block)
            return blocks.swapaxes(2, 3).reshape(batch, channels, *sides)[:, : self.theirs[1]]
        return array.transpose(self.order) if self.order else array.reshape(self.theirs)

    def fed(self, array: Array) -> Array:
        """Return the counterpart's tensor in this value's form."""
        if self.block:
            batch, channels, *_ = self.shape
            padded = np.zeros(self.shape, array.dtype)
            padded[:, : array.shape[1]] = array
            array = padded.reshape(batch, channels // self.block, self.block, -1).swapaxes(2, 3)
        elif self.order:
            array = array.transpose(np.argsort(self.order))
        with np.errstate(all="ignore"):
            array = self.scaling.stored(array, self.dtype) if self.scaling else array
            return np.asarray(array.reshape(self.shape), self.dtype, order="C")


def layouts(
    array: Array, theirs: Shape, their_dtype: np.dtype[Any], scaling: Scaling | None
) -> Iterator[Layout]:
    """Yield each way in which a tensor could be one of this shape and dtype, the plainest first."""
    scaling = scaling if is_real(their_dtype) else None
    if is_real(their_dtype) != (is_real(array.dtype) or scaling is not None):
        return
    plain = Layout(array.shape, array.dtype, theirs, scaling=scaling)
    if array.size == math.prod(theirs):
        yield plain
        if 1 < array.ndim <= _MOST_AXES and sorted(array.shape) == sorted(theirs):
            yield from (plain._replace(order=order) for order in _orders(array.shape, theirs))
    if array.ndim == len(theirs) == 4 and (array.shape[0], *array.shape[2:]) == (
        theirs[0],
        *theirs[2:],
    ):
        blocks = (it for it in _CHANNEL_BLOCKS if array.shape[1] == -(-theirs[1] // it) * it)
        yield from (plain._replace(block=block) for block in blocks if array.size)


@lru_cache(maxsize=1024)
def _orders(shape: Shape, theirs: Shape) -> list[Shape]:
    return list(islice(_transpositions(shape, theirs), _MOST_ORDERS))


def _transpositions(shape: Shape, theirs: Shape) -> Iterator[Shape]:
    """Yield the orders of axes that give the other shape and that move an element."""
    for order in permutations(range(len(shape))):
        if all(shape[axis] == size for axis, size in zip(order, theirs, strict=True)):
            long, short = ([it for it in order if (shape[it] > 1) == is_long] for is_long in (1, 0))
            if long != sorted(long) and short == sorted(short):
                yield order
