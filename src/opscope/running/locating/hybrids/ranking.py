"""Ranks pieces by the harm that each does alone, by testing groups of them and halving those.

A group is tested in the reference, where its harm is not lost in the rounding of all the others.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from opscope.running.locating.hybrids.bench import Bench
from opscope.running.locating.hybrids.partition import Piece
from opscope.running.scoring import Key, pooled
from opscope.running.standard import Requirement

_FEW = 12
_RUNS_FOR_A_DOUBLING = 6
_NEGLIGIBLE = 0.01  # of the whole harm
_ADDS_UP = 0.7  # a half with less of its group's harm leaves the rest to the other
_WORST = {"error": 2.0, "kl": 20.0}
_TIE_BREAKER = 0.05


class Harm(NamedTuple):
    piece: Piece
    share: float
    """Of the harm that all pieces do."""
    alone: float | None
    """The ranking's measure when only this piece is NEW's, if it was tested alone."""
    fails_alone: bool


class Ranking(NamedTuple):
    harms: list[Harm]
    """The worst first."""
    measure: Key
    runs: int
    samples: int


@dataclass(eq=False)
class _Group:
    pieces: list[Piece]
    harm: float
    numbers: dict[Key, float] | None = None


def ranked(bench: Bench) -> Ranking:
    return _Ranker(bench).ranking()


class _Ranker:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._scorer = bench, bench.scorer
        self._priors = {piece: error**2 + 1e-20 for piece, error in bench.own_errors.items()}
        scorer = bench.scorer
        none, whole = map(pooled, bench.readings([(), self._priors], scorer.all_keys, bench.few))
        self._best, self._conditions = none, self._leading(scorer.unmet(whole))
        self._weights: dict[Key, float] = {}
        flipped = {it.output for it in self._conditions if it.metric == "flipped"}
        for it in self._conditions:
            key = scorer.smooth(it) if it.output else it[:2]
            is_only_off = it.metric == "tolerated" and it.output not in flipped  # KL may be blind
            self._weights[(it.output, "error") if is_only_off else key] = 1
        self._weights.setdefault(
            scorer.smooth(), 0 if any(it[0] for it in self._weights) else _TIE_BREAKER
        )
        self._totals = {key: self._loss(key, whole) or 1 for key in self._weights}
        self._whole = _Group([], self._harm(whole), whole)

    def ranking(self) -> Ranking:
        pieces = sorted(self._priors, key=self._priors.__getitem__, reverse=True)
        count, start = len(pieces), self._bench.runs
        if count <= _FEW:
            groups = self._tested([[it] for it in pieces])
        else:
            ends = [0, *(1 << at for at in range(int(math.log2(count)))), count]
            groups = self._tested([pieces[a:b] for a, b in pairwise(ends)])
            budget = max(min(_RUNS_FOR_A_DOUBLING * math.log2(count), count / 2), _FEW)
            while self._bench.runs - start < budget and (worst := self._worth_halving(groups)):
                groups = [it for it in groups if it not in worst] + self._halved(worst)
        total = sum(it.harm for it in groups) or 1
        harms = [harm for group in groups for harm in self._harms(group, total)]
        harms.sort(key=lambda it: (-it.share, -self._priors[it.piece]))
        return Ranking(
            harms, next(iter(self._weights)), self._bench.runs - start, len(self._bench.few)
        )

    def _leading(self, unmet: list[Requirement]) -> list[Requirement]:
        """Return the conditions on one output for each requirement: the main one, if it fails."""
        outputs: dict[tuple[str, str, float], str | None] = {}
        for it in sorted(unmet, key=lambda it: it.output != self._scorer.main):
            outputs.setdefault(it[1:], it.output)
        return [it for it in unmet if outputs[it[1:]] == it.output]

    def _worth_halving(self, groups: list[_Group]) -> list[_Group]:
        least = _NEGLIGIBLE * min(sum(it.harm for it in groups), self._whole.harm)
        found = [it for it in groups if len(it.pieces) > 1 and it.harm > least]
        return sorted(found, key=lambda it: -it.harm)[:2]

    def _halved(self, groups: list[_Group]) -> list[_Group]:
        firsts = self._tested([it.pieces[: (len(it.pieces) + 1) // 2] for it in groups])
        inferred, doubtful = [], []
        for group, first in zip(groups, firsts, strict=True):
            rest = group.pieces[len(first.pieces) :]
            if len(rest) > 1 and first.harm < _ADDS_UP * group.harm:
                inferred.append(_Group(rest, group.harm - first.harm))
            else:
                doubtful.append(rest)
        return firsts + inferred + self._tested(doubtful)

    def _tested(self, groups: Sequence[list[Piece]]) -> list[_Group]:
        if not groups:
            return []
        keys = [*dict.fromkeys([*self._weights, *(it[:2] for it in self._conditions)])]
        found = map(pooled, self._bench.readings(groups, keys, self._bench.few))
        return [
            _Group(it, self._harm(numbers), numbers)
            for it, numbers in zip(groups, found, strict=True)
        ]

    def _harms(self, group: _Group, total: float) -> list[Harm]:
        """Share out a group's harm by how far off its pieces are."""
        if len(group.pieces) == 1 and (numbers := group.numbers):
            fails = not all(it.holds(numbers[it[:2]]) for it in self._conditions)
            return [
                Harm(group.pieces[0], group.harm / total, numbers[next(iter(self._weights))], fails)
            ]
        each = group.harm / total / sum(map(self._priors.__getitem__, group.pieces))
        return [Harm(it, each * self._priors[it], None, False) for it in group.pieces]

    def _harm(self, numbers: dict[Key, float]) -> float:
        return sum(
            weight * self._loss(key, numbers) / self._totals[key]
            for key, weight in self._weights.items()
        )

    def _loss(self, key: Key, numbers: dict[Key, float]) -> float:
        """Return a number that about adds up over pieces."""
        name, metric = key
        if name is None:
            gap = abs(numbers[key] - self._best[key])
            return gap if math.isfinite(gap) else 1 / _TIE_BREAKER
        number = min(numbers[key], _WORST[metric])
        return number**2 if metric == "error" else number
