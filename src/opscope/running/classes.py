"""Outputs that are class scores, of which what counts is the best class of each row."""

import re
from typing import NamedTuple

import numpy as np

from opscope.ir.kinds import Kind
from opscope.running.closeness import is_real
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring

_NAME = re.compile(r"logit|prob|class|softmax|predict", re.IGNORECASE)
_HEADS = Kind.SOFTMAX, Kind.LOG_SOFTMAX, Kind.LINEAR, Kind.MATMUL
_AFTER_A_HEAD = Kind.CAST, Kind.IDENTITY, Kind.QUANTIZE, Kind.DEQUANTIZE, Kind.RESHAPE, Kind.ADD
_LONGEST_TAIL = 4
_NEAR_TIE = 0.1  # of the standard deviation of a row's scores
MOST_FLIPS = 0.05
_HUGE = 1e300


class Classes(NamedTuple):
    """How the rows of two tensors of scores compare."""

    top1: float
    """The share of rows with the expected best class."""
    kl: float
    """The mean divergence of the actual probabilities from the expected ones."""
    flipped: float
    """The share of rows with another best class, near ties apart."""

    @property
    def agree(self) -> bool:
        return self.flipped <= MOST_FLIPS


def are_scores(wiring: Wiring, output: int, name: str, array: Array) -> bool:
    """Return whether an output holds scores along its last axis, by its name or its last ops."""
    if not (is_real(array.dtype) and 1 <= array.ndim <= 3 and array.size and array.shape[-1] > 1):
        return False
    op = wiring.producer.get(output)
    for _ in range(_LONGEST_TAIL):
        if op and wiring.kind(op) in _AFTER_A_HEAD:
            varying = [id for id in wiring.needs[op.id] if id in wiring.varying]
            op = wiring.producer.get(varying[0]) if len(varying) == 1 else None
    is_of_a_head = op is not None and wiring.kind(op) in _HEADS[: 4 if array.ndim == 2 else 2]
    return is_of_a_head or bool(_NAME.search(name))


def compared(expected: Array, actual: Array) -> Classes:
    a, b = (_finite_rows(it) for it in (expected, actual))
    with np.errstate(all="ignore"):
        if a.min() >= 0 and np.allclose(a.sum(-1), 1, atol=0.02):
            a, b = (np.log(np.maximum(it, 1e-12)) for it in (a, b))
        best = b.argmax(-1, keepdims=True)
        a -= a.max(-1, keepdims=True)
        b -= np.take_along_axis(b, best, -1)
        margins = -np.take_along_axis(a, best, -1)[:, 0]
        weights = np.exp(a)
        sums = weights.sum(-1)
        kl = np.einsum("ij,ij->i", weights, a - b) / sums + np.log(np.exp(b).sum(-1) / sums)
        other = margins > 0
        spreads = np.maximum(a[other], -100).std(-1)  # a masked class is no part of the spread
    flipped = np.count_nonzero(margins[other] > _NEAR_TIE * spreads)
    return Classes(
        float((~other).mean()), max(float(np.nan_to_num(kl.mean())), 0), flipped / len(a)
    )


def _finite_rows(scores: Array) -> Array:
    rows = scores.astype(np.float64).reshape(-1, scores.shape[-1])
    return rows if np.isfinite(rows).all() else np.nan_to_num(rows, posinf=_HUGE, neginf=-_HUGE)
