"""Finds the first pass that changes a graph's numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from opscope.running.case import Case
from opscope.running.closeness import FLOAT32, Precision, Tolerance
from opscope.running.findings import Findings, Wanted
from opscope.running.registry import runnable
from opscope.running.runnable import Given, Runnable
from opscope.running.standard import Standard
from opscope.series.steps import Step
from opscope.support.errors import OpscopeError


class Stretch(NamedTuple):
    """Steps whose graphs take the same inputs, each with what can be run."""

    steps: Sequence[tuple[Step, object]]
    given: Given


@dataclass
class Verdict:
    case: Case
    found: Findings
    """Of the pass to blame, or else of the last steps that were compared."""
    before: Step
    after: Step
    unjudged: list[str] = field(default_factory=list)


def first_change(stretches: Sequence[Stretch], tolerance: Tolerance) -> Verdict:
    """Return the first step that does not agree with those before it, or the last that does."""
    verdicts = []
    for stretch in stretches:
        verdicts.append(_Bisection(stretch, tolerance).verdict())
        if not verdicts[-1].found.agree:
            break
    verdict = verdicts[-1]
    if verdict.found.agree:
        verdict.before = stretches[0].steps[0][0]
    earlier = (it.what for one in verdicts[:-1] for it in one.found.unjudged)
    verdict.unjudged += dict.fromkeys(earlier)
    return verdict


class _Bisection:
    def __init__(self, stretch: Stretch, tolerance: Tolerance) -> None:
        self._steps, self._given, self._tolerance = stretch.steps, stretch.given, tolerance
        self._side, self._compared = cache(self._open), cache(self._compare)

    def verdict(self) -> Verdict:
        """Bisect. A pass that lowers the precision starts a new search, so it hides no other."""
        base, last, precision = 0, len(self._steps) - 1, FLOAT32
        if on := self._given.on:
            first = self._compared(0, 0).found
            precision = first.precision
            if not first.agree:
                raise OpscopeError(
                    f"{self._side(0).name}: it is wrong on {on} before any pass; "
                    f"find where with: opscope verify FILE --on {on}"
                )
        while True:
            if self._keeps(base, last, precision):
                return self._compared(base, last)
            good, bad = base, last
            while bad - good > 1:
                middle = (good + bad) // 2
                good, bad = (
                    (middle, bad) if self._keeps(base, middle, precision) else (good, middle)
                )
            if not self._compared(base, bad).found.agree:
                alone = self._compared(good, bad)
                # Where errors only add up, no one pass shows them.
                return self._compared(base, bad) if alone.found.agree else alone
            if bad == last:
                return self._compared(base, last)
            base, precision = bad, self._compared(base, bad).found.precision

    def _keeps(self, old: int, new: int, precision: Precision) -> bool:
        found = self._compared(old, new).found
        return found.agree and found.precision <= precision

    def _open(self, step: int) -> Runnable:
        return runnable(self._steps[step][1], self._given)

    def _compare(self, old: int, new: int) -> Verdict:
        case = Case(self._side(old), self._side(new), self._given, Standard(self._tolerance))
        return Verdict(case, case.run(Wanted()), self._steps[old][0], self._steps[new][0])
