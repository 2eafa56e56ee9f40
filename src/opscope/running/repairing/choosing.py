"""Chooses the pieces to put back: as few as will do, and of those the smallest."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from opscope.running.locating.harms import Harms
from opscope.running.locating.hybrids.partition import Piece
from opscope.running.repairing.costs import Costs
from opscope.running.scoring import FEWEST_SAMPLES, Key, pooled, standard_errors

_MARGIN = 2  # standard errors
_GROWTH = 1.3
_MOST_SWAPS = 4
_MUCH, _MOST_FOR_ONE = 0.15, 3
_WORTH_A_SWAP = 0.001  # of the model's size
_MOST_LOST_IN_A_SWAP = 4  # times the harm that the other piece does
_SURELY_NEEDED = 2  # times the harm of the last piece that it took


class Point(NamedTuple):
    """One set of pieces that was tried."""

    pieces: int
    size: int
    metrics: dict[str, float]
    is_met: bool
    is_narrow: bool = False
    """Whether it meets the requirement on these samples, but by less than chance may take."""


class Chooser:
    def __init__(self, harms: Harms, costs: Costs) -> None:
        self._bench, self._scorer, self._costs = harms.bench, harms.bench.scorer, costs
        self._harms = {it.piece: it for it in harms.ranking.harms}
        self._added = {it: costs.added_by(it) for it in self._harms}
        self._at_risk = self._bench.headroom.at_risk()
        """These go back in any case: an overflow that is harmless here need not be so in use."""
        others = (it for it in self._harms if it not in self._at_risk)
        self._order = sorted(others, key=lambda it: (-self._harms[it].share, self._added[it]))
        shown = (it for it in self._scorer.all_keys if it[0] in (self._scorer.main, None))
        self._keys: list[Key] = [*dict.fromkeys([*self._scorer.keys, *shown])]
        required = {it[1:] for it in self._scorer.standard.requirements}
        self._required = [it for it in self._scorer.conditions if it[1:] in required]
        self._tried: dict[frozenset[Piece], Point] = {}
        self._noisy: set[frozenset[Piece]] = set()

    @property
    def curve(self) -> list[Point]:
        return [*self._tried.values()]

    def candidates(self) -> list[set[Piece]]:
        """Return the best choice, and ever larger ones in case all the samples find it wanting."""
        order, found = self._order, []
        if (count := self._fewest_in_order()) is not None:
            chosen = order[:count]
            is_noisy = self._at_risk.union(chosen) in self._noisy  # a trim would only pick luck
            chosen = chosen if is_noisy else self._cheapened(self._pruned(chosen))
            found.append(self._lightened(chosen))
            while (count := math.ceil(count * _GROWTH) or 1) < len(order):
                found.append(order[:count])
        return [self._at_risk.union(it) for it in (*found, order)]

    def _fewest_in_order(self) -> int | None:
        order, too_few, enough = self._order, 0, 1
        if self._suffices([]) and self._at_risk:
            return 0
        while not self._suffices(order[:enough]):
            if enough >= len(order):
                return None
            too_few, enough = enough, min(2 * enough, len(order))
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (
                (too_few, middle) if self._suffices(order[:middle]) else (middle, enough)
            )
        return enough

    def _pruned(self, chosen: list[Piece]) -> list[Piece]:
        """Drop the pieces that came first only by an estimate, or by a little."""
        if len(chosen) < 2:
            return chosen
        harms, least = self._harms, _SURELY_NEEDED * self._harms[chosen[-1]].share
        doubtful = [it for it in chosen[:-1] if harms[it].alone is None or harms[it].share < least]
        pending = deque([sorted(doubtful, key=lambda it: harms[it].share)] if doubtful else [])
        for _ in range(4 * round(math.log2(len(chosen)))):
            if not pending:
                break
            group = pending.popleft()
            if self._suffices(rest := [it for it in chosen if it not in group]):
                chosen = rest
            elif half := len(group) // 2:
                pending.appendleft(group[:half])
                pending.append(group[half:])
        return chosen

    def _cheapened(self, chosen: list[Piece]) -> list[Piece]:
        """Swap the largest pieces for the next smaller ones, where those do about as much."""
        harms, added = self._harms, self._added
        for large in sorted(chosen, key=added.__getitem__, reverse=True)[:_MOST_SWAPS]:
            most = added[large] - _WORTH_A_SWAP * self._costs.size(())
            smaller = (it for it in self._order if it not in chosen and added[it] < most)
            other = next(smaller, None)
            if other and harms[other].share > harms[large].share / _MOST_LOST_IN_A_SWAP:
                swapped = [other if it is large else it for it in chosen]
                chosen = swapped if self._suffices(swapped) else chosen
        return chosen

    def _lightened(self, chosen: list[Piece]) -> list[Piece]:
        """Give up a piece that is much of the model, such as a head, for a few small ones."""
        much = _MUCH * self._costs.size(())
        for large in [it for it in chosen if self._added[it] > much][::-1][:_MOST_SWAPS]:
            rest = [it for it in chosen if it is not large]
            small = self._added[large] / (2 * _MOST_FOR_ONE)
            others = [it for it in self._order if it not in chosen and self._added[it] < small]
            if self._suffices(rest + others[:_MOST_FOR_ONE]):
                choices = (rest + others[:count] for count in range(_MOST_FOR_ONE + 1))
                chosen = next(filter(self._suffices, choices))
        return chosen

    def _suffices(self, restored: Sequence[Piece]) -> bool:
        if (key := frozenset((*restored, *self._at_risk))) not in self._tried:
            ours = [it for it in self._order if it not in key]
            (readings,) = self._bench.readings([ours], self._keys, self._bench.all)
            numbers = pooled(readings)
            errors = standard_errors(readings) if len(readings) >= FEWEST_SAMPLES else {}
            holds = not self._scorer.unmet(numbers)
            is_met = holds and self._is_safe(numbers, errors)
            if any(it.is_blurred_by(errors.get(it[:2], 0)) for it in self._required):
                self._noisy.add(key)
            self._tried[key] = Point(
                len(key),
                self._costs.size(key),
                self._scorer.by_name(numbers),
                is_met,
                holds and not is_met,
            )
        return self._tried[key].is_met

    def _is_safe(self, numbers: dict[Key, float], errors: dict[Key, float]) -> bool:
        """Return whether the requirements would hold on samples that the search did not see."""
        return all(
            it.holds(numbers[it[:2]] + side * _MARGIN * errors.get(it[:2], 0))
            for it in self._required
            for side in (-1, 1)
        )
