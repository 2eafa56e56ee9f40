"""Causes that show in the results alone: an overflow, a factor, a bias or an activation."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from opscope.running.closeness import is_real, magnitude, numbers
from opscope.running.locating.causes.wording import Cause, Wording
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.program import Tensor
from opscope.running.tensors import Array
from opscope.running.wiring import results

_erf = np.vectorize(math.erf, otypes=[np.float64])
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "ReLU": lambda x: np.maximum(x, 0),
    "ReLU6": lambda x: np.clip(x, 0, 6),
    "tanh": np.tanh,
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "GELU": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
}
_SAMPLE = 4096


def overflows(exhibit: Exhibit, _: Wording) -> Iterator[Cause]:
    """Yield the first op that makes infinity of finite operands, but not in a wider dtype."""
    for half in exhibit.ours, exhibit.theirs:
        for op in half.ops if half.program else ():
            made: Tensor = half.values.get(results(op)[0]) if results(op) else None
            if _is_narrow(made) and np.isinf(numbers(made)).any():
                widened = _widened(half, op.operands)
                wide = half.run([op], widened) if op.meaning.kind != "cast" else None
                true = wide[results(op)[0]] if wide else next(iter(widened.values()), made)
                if np.isfinite(row := numbers(true)).all():
                    yield Cause(f"{op.op} overflows {made.dtype}", float(np.abs(row).max()))


def relations(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    """Yield what turns the expected result into the actual one."""
    if exhibit.expected.shape != exhibit.actual.shape or not is_real(exhibit.expected.dtype):
        return
    expected, actual = exhibit.expected, exhibit.actual
    if expected.dtype.kind == "c" or expected.size < 2:
        return
    has_weights = any(
        op.meaning.kind.category in ("contraction", "normalization") for op in exhibit.ours.ops
    )
    theirs, ours = expected.astype(np.float64), actual.astype(np.float64)
    with np.errstate(all="ignore"):
        for name, activation in _ACTIVATIONS.items():
            for before, after, is_ours in (ours, theirs, False), (theirs, ours, True):
                sample = slice(None, None, before.size // _SAMPLE + 1)
                if exhibit.agree(after.flat[sample], activation(before.flat[sample])):
                    yield wording.lone(f"the activation {name}", is_ours=is_ours)
        old, new = wording.in_order(theirs, ours)
        scale = np.vdot(old, new) / np.vdot(old, old)
        if np.isfinite(scale) and exhibit.agree(new, old * scale):
            yield Cause(f"the result is scaled by {scale:.4g}" if scale else "the result is zeroed")
        for channels in dict.fromkeys([old.ndim - 1, 1] if old.ndim > 1 else ()):
            others = tuple(axis for axis in range(old.ndim) if axis != channels)
            if old.size > old.shape[channels] and has_weights:
                yield from _by_channel(exhibit, old, new, others)


def factor_between(expected: Array, actual: Array) -> float | None:
    """Return the median ratio of the middling elements, which rounding and clipping spare."""
    if expected.shape != actual.shape or not is_real(expected.dtype) or expected.size < 4:
        return None
    a, b = numbers(expected), numbers(actual)
    sizes = np.abs(a[(a != 0) & np.isfinite(a)])
    low, high = np.quantile(sizes, [0.4, 0.8]) if sizes.size else (1, 0)
    middling = (np.abs(a) >= low) & (np.abs(a) <= high)
    factor = float(np.median(b[middling] / a[middling])) if middling.any() else 0
    return factor if 0 < factor < math.inf else None


def _by_channel(
    exhibit: Exhibit, old: Array, new: Array, others: tuple[int, ...]
) -> Iterator[Cause]:
    """Yield a bias or a factor. Those elements that a ReLU has cut off tell nothing."""
    is_cut = min(old.min(), new.min()) == 0
    counted = (old > 0) & (new > 0) if is_cut else np.ones(old.shape, bool)

    def centred(array: Array) -> Array:
        mean = (array * counted).sum(others, keepdims=True) / counted.sum(
            others, keepdims=True
        ).clip(1)
        return np.asarray((array - mean) * counted)

    if counted.sum(others).max() < 3:
        return
    a, b = centred(old), centred(new)
    if exhibit.agree(a, b) and magnitude(a - b) < magnitude(old - new) / 2:
        yield Cause("the bias is missing or has other values")
    elif np.isfinite(scale := np.vdot(a, b) / np.vdot(a, a)) and exhibit.agree(b, a * scale):
        yield Cause(f"the weight is scaled by {scale:.4g}" if scale else "the weight is zeroed")


def _is_narrow(tensor: Tensor) -> bool:
    return isinstance(tensor, np.ndarray) and is_real(tensor.dtype) and tensor.dtype.itemsize < 4


def _widened(half: Half, operands: tuple[int | None, ...]) -> dict[int, Tensor]:
    assert half.program
    given = (id for id in operands if id is not None)
    tensors = {
        id: half.values[id] if id in half.values else half.program.literal(id) for id in given
    }
    return {id: it.astype(np.float32) if _is_narrow(it) else it for id, it in tensors.items()}
