"""Causes that are a weight: transposed, permuted, scaled, zeroed, or just another."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from opscope.ir import Node
from opscope.running.closeness import FLOAT32, error_of, is_real, precision_of
from opscope.running.locating.causes.wording import Cause, Wording
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.tensors import Array

_MOST_TESTS = 24


def replaced(exhibit: Exhibit, wording: Wording) -> Iterator[Cause]:
    """Yield a weight for which one of the reference's gives the expected result."""
    theirs = weights_of(exhibit.theirs).values()
    guesses = (
        (id, own, form.astype(own.dtype))
        for id, own in weights_of(exhibit.ours).items()
        for other in theirs
        if other.size == own.size and is_real(other.dtype) == is_real(own.dtype)
        for form in (other.reshape(own.shape), *_transposes(other, own.shape))
    )
    differing = (it for it in guesses if not np.array_equal(it[1], it[2]))
    for id, own, right in islice(differing, _MOST_TESTS):
        if exhibit.is_fixed_by(fed={id: right}):
            yield Cause(f"{_noun(exhibit.ours, id)} {_relation(*wording.in_order(right, own))}")


def rearranged(exhibit: Exhibit, _: Wording) -> Iterator[Cause]:
    """Yield a weight that is wrong by itself, where the reference's was merged with others."""
    for id, own in weights_of(exhibit.ours).items():
        if any(exhibit.is_fixed_by(fed={id: it}) for it in _transposes(own, own.shape)):
            yield Cause(f"{_noun(exhibit.ours, id)} is transposed")
    for id, own in weights_of(exhibit.ours).items():
        if not own.any() and all(it.any() for it in weights_of(exhibit.theirs).values()):
            yield Cause(f"{_noun(exhibit.ours, id)} is zeroed")


def weights_of(half: Half) -> dict[int, Array]:
    stored = half.stored(half.program.literal if half.program else lambda _: None)
    return {id: it for id, it in stored.items() if it.size > 1}


def _noun(half: Half, id: int) -> str:
    op: Node = next(it for it in half.ops if id in it.operands)
    if id not in half.wiring.from_literals and id in half.wiring.producer:
        return f"an operand of {op.op}"
    is_a_bias = op.operands.index(id) in op.meaning.positions("bias") or op.meaning.kind == "add"
    return f"the {'bias' if is_a_bias else 'weight'} of {op.op}"


def _transposes(array: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Yield an array with its first two or its last two axes swapped, read in this shape."""
    for a, b in dict.fromkeys([(0, 1), (array.ndim - 2, array.ndim - 1)] if array.ndim > 1 else ()):
        if min(array.shape[a], array.shape[b]) > 1:
            yield np.ascontiguousarray(array.swapaxes(a, b)).reshape(shape)


def _relation(old: Array, new: Array) -> str:
    tolerance = max(precision_of(it.dtype.name) for it in (old, new)).piece or FLOAT32.piece
    old, new = old.astype(np.float64), new.astype(np.float64)
    differs = np.abs(old - new) > tolerance * np.abs(old)
    count = f"{np.count_nonzero(differs):,} of {old.size:,}"
    if not new[differs].any():
        return f"is zeroed in {count} places" if new.any() else "is zeroed"
    if any(error_of(it, new) <= tolerance for it in _transposes(old, new.shape)):
        return "is transposed"
    if error_of(np.sort(old, None), np.sort(new, None)) <= tolerance:
        return "is permuted"
    with np.errstate(all="ignore"):
        scale = np.vdot(old[differs], new[differs]) / np.vdot(old[differs], old[differs])
    if error_of(new[differs], scale * old[differs]) <= tolerance and differs.sum() > 1:
        is_everywhere = np.array_equal(differs, old != 0)
        return f"is scaled by {scale:.4g}" + ("" if is_everywhere else f" in {count} places")
    if differs.all() and error_of(new, old + (shift := (new - old).mean())) <= tolerance:
        return f"is shifted by {shift:.4g}"
    return "has other values" + ("" if differs.mean() > 0.9 else f" in {count} places")
