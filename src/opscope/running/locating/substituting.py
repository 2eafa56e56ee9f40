"""Tells wrong values from those inside a rewrite, and substitutes the reference's for them.

A rewrite is honest if its values *settle*: each way on from them leads to a match. For a value
that does not, the counterpart is the one with which the ops after it agree again.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.traits import category
from opscope.running.closeness import FLOAT32, INT8, Precision, deviation, is_overflown, is_real
from opscope.running.locating.candidates import candidates, certain
from opscope.running.locating.matching import Match, MatchedRun
from opscope.running.wiring import results

_HORIZON = 48
"""How many ops a rewrite may take to settle, where the outputs show that something is wrong."""
_LIFE_OF_AN_INFINITY = 6
"""Within so many ops a harmless one is gone, as that of `1 / (1 + exp(-x))` is."""
_OPS_IN_A_TRIAL = 16
_DEEPEST_SEARCH = 24  # further from any match, only hints are tried
_ALIKE = 0.9  # a cosine
_PLAINLY_THE_SAME = 0.5  # an error
_UNSCALED = 30  # the error of a product of integers that still lacks its scales


class _Outlook(NamedTuple):
    """What becomes of an unmatched value."""

    settles: bool
    unmatched: list[int]
    exits: dict[int, Match]
    """The matches that it leads to, but for those that are too plain to vouch for it."""
    is_hidden: bool
    """Whether it leads to a match of that plain kind."""

    @property
    def error(self) -> float:
        return max((match.error for match in self.exits.values()), default=0)


class Substituter:
    def __init__(
        self,
        run: MatchedRun,
        ops: list[Node],
        outputs_agree: bool,
        only_rounds: Callable[[Node, float], bool],
    ) -> None:
        self._only_rounds = only_rounds
        self._run, self._wiring, self._ops = run, run.wiring, ops
        self._wanted = {op.id for op in ops}
        self._outputs_agree = outputs_agree
        self._horizon = math.inf if outputs_agree else _HORIZON
        self._settled: set[int] = set()
        self._taken: set[int] = set()
        """The reference's values that earlier values are matched to, as they go by."""
        self.substituted: list[int] = []
        """The values that were wrong, in flow order. Each is now matched to its counterpart."""
        self.hidden: list[int] = []
        """The values without a counterpart, of which only something as plain as a class agrees."""

    def substitute_all(self) -> None:
        run = self._run
        for op in self._ops:
            run.evaluate(op)
            for value in results(op):
                if value in run.failed:
                    continue
                if value in run.matches:
                    self._unmatch_if_early(value)
                if (
                    match := self._better(value)
                    if value in run.matches
                    else self._counterpart(value)
                ):
                    run.impose(value, match)
                    self.substituted.append(value)
                    self._settled.clear()
                if value in run.matches:
                    self._taken.add(run.reference.first(run.matches[value].theirs))

    def _counterpart(self, value: int) -> Match | None:
        """Return the counterpart of an unmatched value, if the value can be told to be wrong."""
        run, hints = self._run, self._run.hints
        if value in self._settled or not isinstance(array := run.own(value), np.ndarray):
            return None
        if value in run.outputs:
            return certain(run, value, run.outputs[value])
        if hints.is_complete:
            return certain(run, value, value) if value in hints.trusted else None
        hinted = [id for id in hints.likely.get(value, ()) if id in run.reference.records]
        has_overflown = hinted and is_overflown(array) and self._is_namesake(value, hinted[0])
        if has_overflown and not self._look(value, _LIFE_OF_AN_INFINITY).settles:
            return certain(run, value, hinted[0])
        touching = self._wiring.producer[value], *self._wiring.users.get(value, [])
        if list(map(self._wiring.kind, touching)) == ["quantize", "dequantize"]:
            return None  # they share a scale, so they are judged as one
        if hinted and run.trails[value].precision >= INT8:
            nearest = min((certain(run, value, id) for id in hinted), key=lambda it: it.error)
            # Trials among rounded values are slow and blunt, and can only clear a rewrite.
            is_no_rewrite = not self._outputs_agree or self._only_rounds(touching[0], nearest.error)
            if nearest.error < _PLAINLY_THE_SAME and is_no_rewrite:
                return nearest
        outlook = self._look(value, self._horizon)
        if not outlook.settles:
            self._horizon = _HORIZON
            return self._by_trial(value) or self._by_trust(value)
        exits = (run.precision(id, match.theirs) for id, match in outlook.exits.items())
        precision = max(run.trails[value].precision, FLOAT32, *exits)
        if outlook.exits and outlook.error <= _noise(precision):
            self._settled.update(outlook.unmatched)
        elif is_real(array.dtype) and (outlook.exits or outlook.is_hidden):
            return self._by_fading(value, outlook, precision)
        return None

    def _better(self, value: int) -> Match | None:
        """Return another counterpart, if a value's match is doubtful and trouble follows it.

        A wrong transposition still has the right numbers, and a wrong op may equal its operand.
        """
        run, match = self._run, self._run.matches[value]
        if self._outputs_agree or value in run.outputs or run.hints.is_complete:
            return None
        first, trusted = run.reference.first, run.hints.trusted.get(value)
        is_unexpected = trusted in run.reference.records and first(trusted) != first(match.theirs)
        traits = self._wiring.model.traits_of(self._wiring.producer[value])
        if category(traits) == "quantization":  # it should equal what it was made of
            is_unexpected |= first(match.theirs) not in map(first, run.trails[value].sources)
        if not (is_unexpected or any(match.layout.rearrangement) or run.only_passes_on(value)):
            return None
        is_worth_a_trial = any(match.layout.rearrangement) or self._is_troubled(value)
        return self._by_trial(value) if is_worth_a_trial else None

    def _is_troubled(self, value: int) -> bool:
        """Return whether a user of a value makes one that does not settle."""
        made = (id for op in self._onward([value]) for id in results(op))
        unmatched = (id for id in made if id not in self._run.matches)
        return any(not self._look(id, _HORIZON).settles for id in unmatched)

    def _by_trial(self, value: int) -> Match | None:
        """Return the candidate with which the most of the next ops are matched, if any helps."""
        run, before = self._run, self._run.matches.get(value)
        best, most = None, self._score(value)
        is_near = run.trails[value].depth <= _DEEPEST_SEARCH
        for match in candidates(run, value, self._taken, widely=is_near):
            if before and match.error <= before.error + FLOAT32.piece:
                continue
            run.impose(value, match)
            score = 0 if self._is_made_again(value) else self._score(value)
            is_certain = self._is_namesake(value, match.theirs) and not self._is_troubled(value)
            run.withdraw(value, before)
            if score > most:
                best, most = match, score
                if is_certain:
                    break
        return best

    def _by_trust(self, value: int) -> Match | None:
        """Return the diff's counterpart. By their wiring alone, ops on shapes are all alike."""
        run = self._run
        theirs = run.hints.trusted.get(value, -1)
        if theirs not in run.reference.records:
            return None
        is_believed = self._is_namesake(value, theirs) or value in self._wiring.varying
        return certain(run, value, theirs) if is_believed else None

    def _by_fading(self, value: int, outlook: _Outlook, precision: Precision) -> Match | None:
        """Return the counterpart of a value whose error fades or is hidden before the matches."""
        run = self._run
        for match in candidates(run, value, self._taken, widely=True):
            if precision.is_coarse and not self._resembles(value, match):
                continue  # with so many steps of rewrites to look at, trials must be few
            run.impose(value, match)
            after = self._look(value, _HORIZON)
            reached = self._score(value)
            if outlook.exits:
                for exit in outlook.exits:
                    run.evaluate(self._wiring.producer[exit])
                left = (
                    run.matches[id].error if id in run.matches else math.inf for id in outlook.exits
                )
                helps = max(left) < outlook.error / 2
            else:
                helps = bool(reached) or match.theirs in run.hints.likely.get(value, ())
            run.withdraw(value, None)
            if after.settles and helps:
                return match
        if not outlook.exits:
            self.hidden.append(value)
        return None

    def _unmatch_if_early(self, value: int) -> None:
        """Unmatch a value that is near its counterpart but still lacks a small bias or factor."""
        run, match = self._run, self._run.matches[value]
        if match.error <= FLOAT32.piece or value in run.outputs or run.hints.is_complete:
            return
        match self._wiring.users.get(value, []):
            case [user] if self._wiring.kind(user) in (Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV):
                run.impose(value, None)
                run.evaluate(user)
                later, first = run.matches.get(results(user)[0]), run.reference.first
                if not (
                    later
                    and first(later.theirs) == first(match.theirs)
                    and later.error < match.error
                ):
                    run.withdraw(value, match)

    def _resembles(self, value: int, match: Match) -> bool:
        run = self._run
        if _UNSCALED < match.error < math.inf:
            return False
        if match.theirs in run.hints.likely.get(value, ()):
            return True
        seen = match.layout.seen(run.own(value))
        return deviation(run.reference[match.theirs], seen).cosine > _ALIKE

    def _is_namesake(self, value: int, theirs: int) -> bool:
        is_hinted = theirs in self._run.hints.likely.get(value, ())
        return is_hinted and self._wiring.name(value) == self._run.reference.wiring.name(theirs)

    def _look(self, value: int, horizon: float) -> _Outlook:
        run, unmatched, exits, is_hidden = self._run, [value], dict[int, Match](), False
        for count, op in enumerate(self._onward(unmatched)):
            if count >= horizon:
                return _Outlook(False, unmatched, exits, is_hidden)
            for id in results(op):
                if (match := run.matches.get(id)) is None:
                    unmatched.append(id)
                    if id in run.failed or id in run.outputs:
                        return _Outlook(False, unmatched, exits, is_hidden)
                elif run.reference.first(match.theirs) in run.reference.telling:
                    exits[id] = match
                elif self._wiring.kind(op) != Kind.SHAPE and self._is_used(id):
                    is_hidden = True
        return _Outlook(True, unmatched, exits, is_hidden)

    def _score(self, value: int) -> int:
        """Return how many of the reference's values the next few ops arrive at."""
        run, reached = self._run, [value]
        for op in islice(self._onward(reached), _OPS_IN_A_TRIAL):
            reached += results(op) if self._wiring.kind(op) != Kind.SHAPE else ()
        return len((run.firsts(reached).keys() - run.firsts([value])) & run.reference.telling)

    def _is_made_again(self, value: int) -> bool:
        """Return whether later ops compute a value's counterpart, as a norm does of a norm."""
        run, reached = self._run, [value]
        for op in islice(self._onward(reached), _OPS_IN_A_TRIAL):
            reached += results(op)
            is_computed = any(id not in run.matches for id in self._wiring.needs[op.id])
            if is_computed and run.firsts(results(op)).keys() & run.firsts([value]).keys():
                return True
        return False

    def _is_used(self, value: int) -> bool:
        return bool(self._wiring.users.get(value, [])) or value in self._run.outputs

    def _onward(self, values: list[int]) -> Iterator[Node]:
        """Evaluate and yield the users of these values in order. The list may grow meanwhile."""
        ahead: list[int] = []
        seen, followed = set(), 0
        while True:
            for user in self._users(values[followed:]):
                if user.id not in seen:
                    seen.add(user.id)
                    heappush(ahead, self._wiring.position[user.id])
            followed = len(values)
            if not ahead:
                return
            self._run.evaluate(op := self._wiring.ops[heappop(ahead)])
            yield op

    def _users(self, values: Iterable[int]) -> Iterator[Node]:
        return (
            op for id in values for op in self._wiring.users.get(id, []) if op.id in self._wanted
        )


def _noise(precision: Precision) -> float:
    """Return the error at a match that need not be a faded fault. Quantizing can hide any."""
    is_rounded = precision.is_coarse and precision < INT8
    return precision.piece / 5 if is_rounded else FLOAT32.piece / 30
