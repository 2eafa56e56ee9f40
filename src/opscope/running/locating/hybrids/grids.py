"""The ways in which real numbers can be rounded to integers, worked out in NumPy."""

from typing import Any, NamedTuple

import numpy as np

from opscope.running.precisions import Scaling
from opscope.running.tensors import Array

Axes = tuple[int, ...]
"""Those within one token or channel."""

_BLOCK = 32
_SAMPLE = 1 << 14
_NEARBY = [1 + it / 1000 for it in range(-8, 9)]  # the ends of the range are rounded too


class Grid(NamedTuple):
    scaling: Scaling
    dtype: np.dtype[Any]
    is_calibrated: bool
    """Whether it is stored in the model, and not computed from each tensor."""

    @property
    def range(self) -> tuple[float, float]:
        limits, (scale, zero_point) = np.iinfo(self.dtype), self.scaling
        return (limits.min - zero_point) * scale, (limits.max - zero_point) * scale

    def rounded(self, array: Array) -> Array:
        return self.scaling.real(self.scaling.stored(array, self.dtype)).astype(array.dtype)

    def clips(self, array: Array) -> Array:
        low, high = self.range
        return np.asarray((array < low - self.scaling.scale) | (array > high + self.scaling.scale))


def over_its_range(array: Array, grid: Grid, axes: Axes | None = None) -> Array:
    """Round to as many steps as a grid has, spread over the range of the whole or of each group."""
    low, high = array.min(axes, keepdims=True, initial=0), array.max(axes, keepdims=True, initial=0)
    return _on_steps(array, (high - low) / (2 ** (8 * grid.dtype.itemsize) - 1))


def symmetric(array: Array, bits: int, axes: Axes) -> Array:
    return _on_steps(array, np.abs(array).max(axes, keepdims=True) / (2 ** (bits - 1) - 1))


def in_blocks(weight: Array, bits: int, axis: int) -> Array:
    rows = np.moveaxis(weight, axis, 0)
    width = _BLOCK if rows[0].size % _BLOCK == 0 else rows[0].size
    return np.moveaxis(symmetric(rows.reshape(-1, width), bits, (1,)).reshape(rows.shape), 0, axis)


def with_one_scale(weight: Array, integers: Array) -> Array | None:
    """Return what these integers stand for, if they are the weight at a single scale."""
    for steps in (it for it in (integers, integers.T) if it.shape == weight.shape):
        if not (span := int(steps.max()) - int(steps.min())):
            continue
        scale = float(weight.max() - weight.min()) / span
        every = weight.size // _SAMPLE + 1
        x, y = steps.flat[::every].astype(np.float64), weight.flat[::every].astype(np.float64)
        zero_point = float(np.rint(np.median(x - y / scale)))
        scale *= min(_NEARBY, key=lambda it: np.abs((x - zero_point) * scale * it - y).max())
        if np.abs((x - zero_point) * scale - y).max() < 0.75 * scale:
            return np.asarray((steps.astype(np.float32) - zero_point) * scale, weight.dtype)
    return None


def groups_of(array: Array) -> dict[str, Axes]:
    """Return the ways to cut an activation: an image into channels, a text into tokens too."""
    rank = array.ndim
    if rank > 3:
        return {"channel": (0, *range(2, rank))}
    rows = {"token" if rank == 3 else "row": (rank - 1,), "channel": tuple(range(rank - 1))}
    return rows if rank > 1 and 1 < array.shape[-1] < array.size else {}


def peak(array: Array, axes: Axes) -> tuple[int, float, float]:
    """Return the group with the largest number, that number, and the largest of a usual group."""
    largest = np.abs(array).max(axes)
    place = np.unravel_index(largest.argmax(), largest.shape)[-1]
    return int(place), float(largest.max()), float(np.median(largest))


def _on_steps(array: Array, step: Array) -> Array:
    step = np.where(step > 0, step, 1)
    with np.errstate(all="ignore"):
        return np.asarray(np.rint(array / step) * step, array.dtype)
