"""Runs changed ops on operands that reach the bounds and the branches which no trial reached."""

from collections.abc import Collection, Iterator

from opscope.running.closeness import INT8, Precision
from opscope.running.locating.forcing import bounds, branches, edits
from opscope.running.locating.forcing.sides import Forced, Sides, Untested
from opscope.running.locating.matching import MatchedRun

__all__ = ["Forced", "Untested", "forced"]


def forced(
    run: MatchedRun, precision: Precision, blamed: Collection[int], their_blamed: Collection[int]
) -> Iterator[Forced | Untested]:
    """Yield what differs once it is forced, and what could not be forced, but for blamed ops."""
    sides = Sides(run)
    if precision < INT8:  # a quantized model's calibrated ranges take the place of its bounds
        yield from bounds.forced(sides, blamed, their_blamed)
    yield from branches.forced(sides, blamed)
    yield from edits.unshown(sides, blamed)
