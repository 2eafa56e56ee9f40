"""Whether two pieces that draw random numbers draw them from one distribution."""

import math

import numpy as np

from opscope.running.closeness import numbers
from opscope.running.locating.exhibits import Half
from opscope.running.program import flattened
from opscope.running.tensors import Array

_ENOUGH = 4000
_MOST_DRAWS = 200
_UNLIKELY = 2.7  # equal distributions exceed this Kolmogorov distance once in a million times
_FEWEST_TO_TELL = 500


def have_one_distribution(ours: Half, own: Array, theirs: Half, expected: Array) -> bool | None:
    """Return whether many draws of both are spread alike. None if there are too few to tell."""
    a, b = _draws(ours, own), _draws(theirs, expected)
    if min(a.size, b.size) < _FEWEST_TO_TELL:
        return None
    places = np.concatenate([a, b])
    slack = 1e-3 * np.abs(places)  # one side may round an atom, such as a kept element, otherwise
    gaps = (
        np.searchsorted(x, places - slack, "right") / x.size
        - np.searchsorted(y, places + slack, "right") / y.size
        for x, y in ((a, b), (b, a))
    )
    return bool(max(gap.max() for gap in gaps) <= _UNLIKELY * math.sqrt(1 / a.size + 1 / b.size))


def _draws(half: Half, first: Array) -> Array:
    rows = [numbers(first)]
    if program := half.program:
        for program.luck in range(1, 1 + min(_ENOUGH // (first.size or 1), _MOST_DRAWS)):
            made = half.run()
            if not made or np.array_equal(again := numbers(flattened(made[half.value])), rows[-1]):
                break
            rows.append(again)
        program.luck = 0
    return np.sort(np.concatenate(rows).astype(np.float64))
