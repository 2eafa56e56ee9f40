"""How far apart two tensors are, and how far they may be."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opscope.running.tensors import Array
from opscope.support.errors import OpscopeError

_WILD = 20  # times the tolerance
_LARGEST_OUTPUT_ERROR = 0.1
_SMALLEST_GROUP = 8  # elements; fewer say little of how large a row or a channel should be
_SHORT, _STRETCH = 1 << 12, 1 << 16
_HUGE_MASK, _LARGEST_FLOAT16 = -1e9, 65504.0
_MASKED = -5000
"""Masks add a number below this. It would drown the rest, so it counts for no more than they do."""


class Precision(NamedTuple):
    """A number format, with the errors that honest rewrites stay within. The coarser is greater."""

    piece: float
    """The relative error allowed for a piece that is fed exact operands."""
    output: float
    """The relative error allowed for an output, in which errors add up."""
    name: str

    @property
    def is_coarse(self) -> bool:
        """Whether rounding is large enough to judge a tensor as a whole, and not each element."""
        return self > FLOAT32


FLOAT64 = Precision(1e-9, 1e-7, "float64")
FLOAT32 = Precision(1e-4, 1e-3, "float32")
FLOAT16 = Precision(5e-3, 2e-2, "float16")
BFLOAT16 = Precision(3e-2, 1e-1, "bfloat16")
INT8 = Precision(5e-2, 1e-1, "int8")
FLOAT8 = Precision(1e-1, 2e-1, "float8")
INT4 = Precision(2e-1, 4e-1, "int4")

_FLOATS = {it.name: it for it in (FLOAT64, FLOAT32, FLOAT16, BFLOAT16)} | {"complex64": FLOAT32}
_QUANTIZED = {"int16": FLOAT16, "int8": INT8, "int4": INT4, "int2": INT4}


def precision_of(dtype: str, *, quantized: bool = False) -> Precision:
    """Return the precision of a dtype. Integers are exact, unless they stand for real numbers."""
    if dtype.startswith(("float8_", "float6_", "float4_")):
        return FLOAT8 if dtype.startswith("float8_") else INT4
    return (quantized and _QUANTIZED.get(dtype.removeprefix("u"))) or _FLOATS.get(dtype, FLOAT64)


@cache
def name_of(dtype: np.dtype[Any]) -> str:
    """Return a dtype's name, which NumPy works out anew each time."""
    return dtype.name


@cache
def is_real(dtype: np.dtype[Any]) -> bool:
    """Return whether a dtype rounds, as against those of integers, truth values and text."""
    return "float" in dtype.name or dtype.kind == "c"


def is_text(array: Array) -> bool:
    return array.dtype.kind in "OUS"


class Deviation(NamedTuple):
    """How one tensor differs from the one that it should equal."""

    error: float = 0.0
    """The norm of the difference over the norm of the expected tensor."""
    max_abs: float = 0.0
    relative: float = 0.0
    """The largest difference over the largest expected number."""
    cosine: float = 1.0
    place: tuple[int, ...] = ()
    """Where the largest difference is."""
    expected: float = 0.0
    actual: float = 0.0
    """The two numbers at that place."""
    non_finite: int = 0
    """In how many places only one of the two has NaN or infinity."""
    shapes: tuple[tuple[int, ...], ...] = ()
    """The expected shape and the actual one, if they differ."""

    def swapped(self) -> "Deviation":
        return self._replace(expected=self.actual, actual=self.expected, shapes=self.shapes[::-1])


UNLIKE = Deviation(math.inf, math.inf, math.inf, 0)


class Tolerance(NamedTuple):
    """What the user allows. Without either, the precision decides."""

    rtol: float | None = None
    atol: float | None = None

    @property
    def is_given(self) -> bool:
        return self != (None, None)

    def checked(self) -> "Tolerance":
        for name, number in self._asdict().items():
            if number is not None and not 0 <= number < math.inf:
                raise OpscopeError(f"{name} is {number}; give a number from 0 up")
        return self

    def allows_output(
        self, expected: Array, actual: Array, precision: Precision, *, by_channel: bool = True
    ) -> bool:
        rtol = min(precision.output, _LARGEST_OUTPUT_ERROR)
        if not self.allows(expected, actual, rtol, precision):
            return False
        is_judged_whole = precision.is_coarse and not self.is_given and is_real(expected.dtype)
        return not is_judged_whole or lost_group(expected, actual, rtol, by_channel) is None

    def allows(self, expected: Array, actual: Array, rtol: float, precision: Precision) -> bool:
        """Return whether two tensors agree, at this relative error unless the user gave one."""
        if expected.shape != actual.shape:
            return False
        if is_text(expected) or is_text(actual):
            return bool(np.array_equal(expected, actual))
        if not (is_real(expected.dtype) or is_real(actual.dtype)):
            return self._allows_integers(expected, actual, precision)
        sizes, gaps, typical = _compared(expected, actual)
        rtol = rtol if self.rtol is None else self.rtol
        if self.is_given:
            return _are_within(
                sizes, gaps, rtol, rtol * typical if self.atol is None else self.atol
            )
        if not precision.is_coarse:
            return _are_within_locally(expected, sizes, gaps, typical, rtol, slack=16)
        # A few wild elements hardly move the norm. Only quantizing, which clips, may make them.
        return _error(sizes, gaps, typical) <= rtol and (
            precision >= INT8
            or _are_within_locally(expected, sizes, gaps, typical, _WILD * rtol, slack=2)
        )

    def _allows_integers(self, expected: Array, actual: Array, precision: Precision) -> bool:
        if precision < INT8 or expected.dtype.name not in ("int8", "uint8"):
            return bool(np.array_equal(expected, actual))
        steps = np.abs(expected.astype(np.int16) - actual)  # a tie may be rounded either way
        return bool(steps.max(initial=0) <= 1 and steps.sum() <= steps.size / 8)


def is_overflown(tensor: object) -> bool:
    """Return whether a tensor of narrow floats holds +inf. A mask may well hold -inf."""
    if not (isinstance(tensor, np.ndarray) and is_real(tensor.dtype) and tensor.dtype.itemsize < 4):
        return False
    return bool(np.isposinf(numbers(tensor)).any())


def is_unharmed(expected: Array, actual: Array, precision: Precision) -> bool:
    """Return whether no element shows an overflow. The outlier that caused it is no excuse."""
    if expected.shape != actual.shape or not expected.size:
        return expected.shape == actual.shape
    sizes, gaps, _ = _compared(expected, actual)
    rtol = 4 * precision.piece
    return _are_within(
        sizes, gaps, rtol, rtol * float(np.median(sizes[sizes > 0]) if sizes.any() else 0)
    )


def lost_group(expected: Array, actual: Array, rtol: float, by_channel: bool = True) -> str | None:
    """Return the row or the channel that is far more off than the whole may be, if there is one."""
    sizes, gaps, typical = _compared(expected, actual)
    for noun, axes in _groups(expected, sizes):
        if noun == "row" or by_channel:
            size, gap = (
                _root_mean_square(it.reshape(expected.shape), axes) for it in (sizes, gaps)
            )
            excess = gap - (4 * rtol if noun == "row" else 0.5) * size - 1e-4 * typical
            if excess.max() > 0:
                place = np.unravel_index(excess.argmax(), excess.shape)
                index = [int(at) for axis, at in enumerate(place) if axis not in axes]
                error = float(gap[place] / (size[place] or typical))
                return f"{noun} {index if index[1:] else index[0]} has the error {error:.2g}"
    return None


def deviation(expected: Array, actual: Array) -> Deviation:
    """Return all that there is to say of a difference. NaN equals NaN, as infinities do."""
    if expected.shape != actual.shape:
        return UNLIKE._replace(shapes=(expected.shape, actual.shape))
    if is_text(expected) or is_text(actual):
        return Deviation() if np.array_equal(expected, actual) else UNLIKE
    if not expected.size:
        return Deviation()
    sizes, gaps, typical = _compared(expected, actual)
    worst = int(gaps.argmax())
    if not gaps[worst]:
        return Deviation()
    a, b = numbers(expected), numbers(actual)
    counted = np.isfinite(a) & np.isfinite(b)
    if (masked := _masked(a)) is not None:
        counted &= ~masked
    x, y = a[counted].astype(np.float64), b[counted].astype(np.float64)
    with np.errstate(all="ignore"):
        cosine = float(np.nan_to_num(_dot(x, y) / (norm(x) * norm(y) or math.inf)))
    shape = (*expected.shape, 2) if expected.dtype.kind == "c" else expected.shape
    return Deviation(
        _error(sizes, gaps, typical),
        float(gaps[worst]),
        float(gaps[worst]) / largest if (largest := float(sizes.max())) else math.inf,
        cosine,
        tuple(map(int, np.unravel_index(worst, shape))),
        float(a[worst]),
        float(b[worst]),
        int(np.count_nonzero(np.isinf(gaps))),
    )


def error_of(expected: Array, actual: Array) -> float:
    """Return `Deviation.error` alone, which is quicker."""
    if expected.shape != actual.shape or is_text(expected) or is_text(actual):
        return deviation(expected, actual).error
    return _error(*_compared(expected, actual))


def row_error(expected: Array, actual: Array) -> float:
    """Return an error in which each token counts alike, however large another one is."""
    if (
        expected.shape != actual.shape
        or not (1 < expected.ndim < 4 and expected.size)
        or expected.dtype.kind != "f"
    ):
        return error_of(expected, actual)
    sizes, gaps, _ = _compared(expected, actual)
    size, gap = (
        _root_mean_square(it.reshape(expected.shape), (expected.ndim - 1,)) for it in (sizes, gaps)
    )
    if not (floor := float(np.median(size))) > 0:
        return error_of(expected, actual)
    with np.errstate(all="ignore"):
        return float(
            np.nan_to_num(np.sqrt(np.square(gap / np.maximum(size, floor)).mean()), nan=math.inf)
        )


def numbers(array: Array) -> Array:
    """Return a tensor's elements in one row, in a dtype in which NumPy computes well."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1).reshape(-1)
    is_narrow = array.dtype.itemsize < 4 or array.dtype == np.float32
    return array.astype(np.float32 if is_narrow else np.float64, copy=False).reshape(-1)


def norm(row: Array) -> float:
    with np.errstate(all="ignore"):
        if 1e-30 < (square := _dot(row, row)) < math.inf:
            return math.sqrt(square)
        largest = float(np.abs(row).max(initial=0))  # the squares left the dtype's range
        if not 0 < largest < math.inf:
            return largest
        scaled = row.astype(np.float64) / largest
        return largest * math.sqrt(_dot(scaled, scaled))


def magnitude(array: Array) -> float:
    """Return the norm of the finite elements that no mask hides. No layout changes it."""
    if is_text(array):
        return 0.0
    row = numbers(array)
    if not math.isfinite(found := norm(row)):
        row = row[np.isfinite(row)]
        found = norm(row)
    masked = _masked(row) if found >= -_MASKED else None
    return found if masked is None else norm(row[~masked])


def _dot(a: Array, b: Array) -> float:
    """Sum in stretches, which stays accurate for any length and starts no threads."""
    if a.size <= _SHORT:
        return float(a @ b)
    stretches = (slice(start, start + _STRETCH) for start in range(0, a.size, _STRETCH))
    return sum(float(np.einsum("i,i", a[it], b[it])) for it in stretches)


def _masked(row: Array) -> Array | None:
    """Return which elements are far below all the others, if any are."""
    if not (masked := row <= _MASKED).any():
        return None
    rest = np.abs(row[~masked]).max(initial=0)
    return masked if 0 < rest < -row[masked].max() / 10 else None


def _compared(expected: Array, actual: Array) -> tuple[Array, Array, float]:
    """Return the size of each expected element, each gap, and the root mean square of the sizes."""
    a, b = numbers(expected), numbers(actual)
    if a.shape != b.shape:  # only one is complex
        b = np.full_like(a, math.inf)
    is_narrow = min(expected.dtype.itemsize, actual.dtype.itemsize) < 4
    with np.errstate(all="ignore"):
        its_norm = math.sqrt(_dot(a, a))
        is_modest = 1e-15 < its_norm < -_MASKED and _dot(b, b) < _MASKED**2  # finite, with no masks
        if not is_modest:
            a, b = _with_masks_alike(a, b, is_narrow)
            b, a = _with_masks_alike(b, a, is_narrow)
        sizes, gaps = np.abs(a), a - b
        np.abs(gaps, out=gaps)
    if expected.dtype.kind in "iu" and actual.dtype.kind in "iu":  # floats lose the last digits
        gaps = np.maximum(gaps, (expected != actual).reshape(-1))
    if not (is_modest or np.isfinite(gaps).all()):
        alike = (a == b) | (np.isnan(a) & np.isnan(b))
        gaps = np.where(np.isfinite(gaps), gaps, np.where(alike, 0, math.inf))
        sizes = np.where(np.isfinite(sizes), sizes, 0)
    return sizes, gaps, (its_norm if is_modest else magnitude(a)) / math.sqrt(a.size or 1)


def _with_masks_alike(wide: Array, other: Array, is_narrow: bool) -> tuple[Array, Array]:
    """Return two rows in which a mask's huge number equals what float16 makes of it."""
    if not wide.min(initial=0) <= _HUGE_MASK:
        return wide, other
    is_clamped = (other <= -1e4) & ((other >= -_LARGEST_FLOAT16) | is_narrow)
    return np.where((wide <= _HUGE_MASK) & is_clamped, other, wide), other


def _are_within(sizes: Array, gaps: Array, rtol: float, atol: float | Array) -> bool:
    with np.errstate(over="ignore"):
        return bool(np.all(gaps <= atol + rtol * sizes) and np.isfinite(gaps).all())


def _are_within_locally(
    expected: Array, sizes: Array, gaps: Array, typical: float, rtol: float, slack: float
) -> bool:
    """Return whether each gap is small beside its element, and its tensor, row and channel."""
    if not _are_within(sizes, gaps, rtol, rtol * typical):
        return False
    if gaps.max(initial=0) <= (noise := rtol * typical / 100):
        return True
    for _, axes in _groups(expected, sizes):
        shaped = sizes.reshape(expected.shape)
        local = np.maximum(rtol * slack * _root_mean_square(shaped, axes), noise)
        if not _are_within(shaped, gaps.reshape(expected.shape), rtol, local):
            return False
    return True


def _groups(array: Array, sizes: Array) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield each way to cut a tensor into rows or channels, with the axes within one of those."""
    rank = array.ndim
    ways: list[tuple[str, tuple[int, ...]]] = (
        [("row", (rank - 1,))] if rank > 1 and sizes.size == array.size else []
    )
    for kept in {1, rank - 1} if ways else ():
        ways.append(("channel", tuple(axis for axis in range(rank) if axis != kept)))
    for noun, axes in ways:
        if _SMALLEST_GROUP <= math.prod(array.shape[axis] for axis in axes) < array.size:
            yield noun, axes


def _root_mean_square(array: Array, axes: tuple[int, ...]) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.sqrt(np.square(array).mean(axes, keepdims=True)))


def _error(sizes: Array, gaps: Array, typical: float) -> float:
    whole = typical * math.sqrt(sizes.size)
    if whole and float(sizes.max()) > 2 * whole:  # only masked elements can exceed the norm
        gaps = gaps / np.where(sizes > 2 * whole, sizes.astype(np.float64) / typical, 1)
    gap = norm(gaps)
    return gap / whole if whole else math.inf if gap else 0.0
