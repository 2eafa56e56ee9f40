"""Measures of two models' outputs, sample by sample and pooled."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from opscope.running import classes
from opscope.running.closeness import (
    Precision,
    deviation,
    error_of,
    is_real,
    is_text,
    magnitude,
    precision_of,
)
from opscope.running.findings import OutputError
from opscope.running.outputs import judged, keeps_its_form
from opscope.running.precisions import precisions_of_outputs
from opscope.running.program import Tensor, flattened
from opscope.running.standard import BUILT_IN, Requirement, Standard
from opscope.running.wiring import Wiring
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted, some

FEWEST_SAMPLES = 8
"""Fewer do not tell how samples vary."""

_CACHE = re.compile("present|past|cache")
_PERFECT = {"error": 0, "kl": 0, "flipped": 0}

Outputs = Mapping[str, Tensor]
Key = tuple[str | None, str]
"""An output and a metric. One of the user's has no output."""
Reading = dict[Key, tuple[float, float]]
"""For one sample, each measure as a sum and its weight."""


class Output(NamedTuple):
    precision: Precision
    are_scores: bool


def main_output(scores: Mapping[str, bool]) -> str:
    """Return the output that a user looks at, given whether each holds class scores."""
    return min(scores, key=lambda name: (bool(_CACHE.search(name)), not scores[name]))


def pooled(readings: Iterable[Reading]) -> dict[Key, float]:
    """Return each measure as if all the samples were one batch."""
    sums: Reading = {}
    for reading in readings:
        for key, (total, weight) in reading.items():
            before = sums.get(key, (0, 0))
            sums[key] = before[0] + total, before[1] + weight
    return {key: _mean(key[1], *it) for key, it in sums.items()}


def standard_errors(readings: Sequence[Reading]) -> dict[Key, float]:
    """Return how far each pooled measure may be from what other samples like these would give."""
    found, count = {}, len(readings)
    for key in readings[0] if count > 1 else ():
        totals, weights = np.array([it[key] for it in readings], float).T
        with np.errstate(all="ignore"):
            mean = totals.sum() / weights.sum()
            error = (
                math.sqrt(np.square(totals - mean * weights).sum() * count / (count - 1))
                / weights.sum()
            )
            found[key] = float(
                np.nan_to_num(error / (2 * math.sqrt(mean)) if key[1] == "error" else error)
            )
    return found


class Scorer:
    """Holds pairs of outputs to a standard. Its `conditions` each name one output."""

    def __init__(
        self,
        standard: Standard,
        old: Wiring,
        new: Wiring,
        pairs: Sequence[tuple[str, int, int]],
        first: Outputs,
    ) -> None:
        precisions = precisions_of_outputs(old, new, pairs)
        outputs = {
            name: Output(precision, classes.are_scores(old, id, name, flattened(first[name])))
            for (name, id, _), precision in zip(pairs, precisions, strict=True)
        }
        self.standard, self.outputs = standard, outputs
        self.main = main_output({name: it.are_scores for name, it in outputs.items()})
        self.conditions = [
            it._replace(output=name)
            for it in standard.requirements
            for name in self._meant_by(it, first)
        ]
        passes = "sound" if standard.requirements else "tolerated"
        self.conditions += (Requirement(name, passes, ">=", 1) for name in outputs)
        if not (standard.requirements or standard.tolerance.is_given):
            scores = (name for name, it in outputs.items() if it.are_scores)
            self.conditions += (
                Requirement(it, "flipped", "<=", classes.MOST_FLIPS) for it in scores
            )

    @property
    def keys(self) -> list[Key]:
        """What decides whether the standard is met."""
        return [*dict.fromkeys(it[:2] for it in self.conditions)]

    @property
    def all_keys(self) -> list[Key]:
        """What a report has."""
        of_classes = {it.output for it in self.conditions if it.metric == "kl"}
        of_classes |= {name for name, it in self.outputs.items() if it.are_scores}
        usual: list[Key] = [
            (name, it) for name in self.outputs for it in BUILT_IN[: 4 if name in of_classes else 2]
        ]
        usual += map(self.smooth, self.conditions)
        return [*dict.fromkeys([*self.keys, *usual, *((None, it) for it in self.standard.metrics)])]

    def read(self, expected: Outputs, actual: Outputs, keys: Sequence[Key]) -> Reading:
        pairs = {name: _Pair(self, name, expected[name], actual[name]) for name, _ in keys if name}
        return {
            (name, metric): getattr(pairs[name], metric)()
            if name
            else (self.standard.metrics[metric](expected, actual), 1)
            for name, metric in keys
        }

    def unmet(self, numbers: Mapping[Key, float]) -> list[Requirement]:
        return [it for it in self.conditions if not it.holds(numbers[it[:2]])]

    def smooth(self, condition: Requirement | None = None) -> Key:
        """Return the measure that grows steadily as a condition, or the main output, gets worse."""
        name, metric = condition[:2] if condition and condition.output else (self.main, "")
        assert name
        is_of_classes = metric == "kl" or (
            self.outputs[name].are_scores and metric not in ("error", "cosine")
        )
        return name, "kl" if is_of_classes else "error"

    def loss(self, numbers: Mapping[Key, float]) -> float:
        """Return how bad a sample is by the first requirement, or else by the main output."""
        first = self.conditions[0] if self.standard.requirements else None
        if first and first.output is None:
            return numbers[first[:2]] * (1 if first.comparison.startswith("<") else -1)
        alike = [it for it in self.conditions if first and it[1:] == first[1:]]
        return max(numbers[self.smooth(it)] for it in alike) if alike else numbers[self.smooth()]

    def by_name(self, numbers: Mapping[Key, float]) -> dict[str, float]:
        """Return the main output's metrics and the user's. A required one is its worst output's."""
        found = {
            metric: number
            for (name, metric), number in numbers.items()
            if name is None or (name == self.main and metric in BUILT_IN)
        }
        required = self.standard.requirements
        return found | {it.subject: numbers[self.deciding(it, numbers)] for it in required}

    def deciding(self, requirement: Requirement, numbers: Mapping[Key, float]) -> Key:
        """Return the measure of the output that does worst by a requirement."""
        alike = (it for it in self.conditions if it[1:] == requirement[1:])
        keys = [it[:2] for it in alike if requirement.output in (None, it.output)]
        return (max if requirement.comparison.startswith("<") else min)(
            keys, key=numbers.__getitem__
        )

    def judged(self, name: str, expected: Tensor, actual: Tensor, *, by_class: bool) -> OutputError:
        own = precision_of(flattened(expected).dtype.name)
        precision, are_scores = self.outputs[name]
        return judged(
            *(name, expected, actual, self.standard.tolerance, max(precision, own)),
            are_scores=are_scores,
            counts_flips=by_class,
        )

    def _meant_by(self, requirement: Requirement, first: Outputs) -> list[str | None]:
        name, metric = requirement[:2]
        if name is not None and name not in self.outputs:
            raise OpscopeError(
                f"{quoted(str(requirement))} names no output of both models; "
                f"they have {some([*self.outputs], 8)}"
            )
        if metric not in BUILT_IN:
            return [None]
        if metric not in ("kl", "top1"):
            return [name] if name else [*self.outputs]
        scores = [name for name, it in self.outputs.items() if it.are_scores]
        names = [name] if name else scores or [self.main]
        array = flattened(first[names[0]])
        has_labels = metric == "top1" and not is_real(array.dtype)
        if not (has_labels or (is_real(array.dtype) and array.ndim and array.shape[-1] > 1)):
            raise OpscopeError(
                f"{quoted(str(requirement))}: {quoted(names[0])} holds no class scores; "
                "use error or cosine"
            )
        return [*names]


class _Pair:
    """One output of both models. Each method returns a measure as a sum and its weight."""

    def __init__(self, scorer: Scorer, name: str, expected: Tensor, actual: Tensor) -> None:
        self._scorer, self._name, self._tensors = scorer, name, (expected, actual)
        self._a, self._b = flattened(expected), flattened(actual)

    def error(self) -> tuple[float, float]:
        error, size = self._error, 1 if is_text(self._a) else magnitude(self._a)
        gap = error * size if size else magnitude(self._b) if self._is_sound else math.inf
        return gap * gap, size * size

    def cosine(self) -> tuple[float, float]:
        return deviation(self._a, self._b).cosine, 1

    def kl(self) -> tuple[float, float]:
        return self._by_row(self._classes.kl)

    def top1(self) -> tuple[float, float]:
        if not is_real(self._a.dtype):
            return float(np.sum(self._a == self._b)) if self._is_sound else 0, self._a.size
        return self._by_row(self._classes.top1)

    def flipped(self) -> tuple[float, float]:
        return self._by_row(self._classes.flipped)

    def sound(self) -> tuple[float, float]:
        return self._is_sound, 1

    def tolerated(self) -> tuple[float, float]:
        return self._scorer.judged(self._name, *self._tensors, by_class=False).agrees, 1

    def _by_row(self, mean: float) -> tuple[float, float]:
        rows = math.prod(self._a.shape[:-1])
        return mean * rows, rows

    @cached_property
    def _error(self) -> float:
        return error_of(self._a, self._b)

    @cached_property
    def _is_sound(self) -> bool:
        """Whether the two have one shape and form, and NaN and infinity in the same places."""
        if self._a.shape != self._b.shape or not keeps_its_form(*self._tensors):
            return False
        if not is_real(self._a.dtype) or (
            np.isfinite(self._a).all() and np.isfinite(self._b).all()
        ):
            return True
        return not deviation(self._a, self._b).non_finite and bool(np.isfinite(self._a).any())

    @cached_property
    def _classes(self) -> classes.Classes:
        if not (self._is_sound and self._a.size):
            return classes.Classes(0, math.inf if self._a.size else 0, 1)
        return classes.compared(self._a, self._b)


def _mean(metric: str, total: float, weight: float) -> float:
    if not weight:
        return math.inf if total else _PERFECT.get(metric, 1)
    return math.sqrt(total / weight) if metric == "error" else total / weight
