"""The ranking of a verification: each piece with its effect on the outputs, and the reason."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from opscope.ir import Node
from opscope.running.findings import Culprit, Method
from opscope.running.locating.causes import Cause, Wording, cause_of
from opscope.running.locating.exhibits import Exhibit
from opscope.running.locating.hints import Hints
from opscope.running.locating.hybrids.bench import Bench
from opscope.running.locating.hybrids.partition import Partition, Piece
from opscope.running.locating.hybrids.ranking import ranked
from opscope.running.locating.hybrids.sensitivity import Sensitivity, sensitivity
from opscope.running.locating.reference import Reference
from opscope.running.program import Program
from opscope.running.standard import Standard
from opscope.running.tensors import Array
from opscope.running.wiring import results

_MOST_EXPLAINED = 10
_NOTICEABLE, _MATTERS = 0.01, 0.05  # of the outputs' error
_WORTH_ADVICE = 0.1
_AS_MUCH = 2


class Aim(NamedTuple):
    """What pieces are ranked by, and on which of the reference's inputs."""

    standard: Standard
    samples: Sequence[dict[int, Array]]
    is_missed: bool = True
    """Whether the outputs fall short of the standard."""


class Harms:
    def __init__(
        self,
        subject: Program,
        reference: Reference,
        inputs: dict[int, Array],
        hints: Hints,
        aim: Aim,
        folder: Path,
    ) -> None:
        self.partition = partition = Partition(subject, reference, inputs, hints)
        self.bench = Bench(partition, hints, aim.standard, aim.samples, folder)
        self.ranking = ranked(self.bench)
        self._is_missed = aim.is_missed
        self._has_edits = bool(hints.edited_ops)
        self._tolerance, self._sensitivity = aim.standard.tolerance, cache(self._study)
        self.entries = {
            it.piece: self._entry(it.piece, it.share, it.alone) for it in self.ranking.harms
        }
        """The worst first."""
        self._owners = {op.id: it for it in reversed(self.entries) for op in it.ours}
        self._owners |= {
            subject.wiring.producer[id].id: it
            for it in self.entries
            for link in it.links
            for id in (link.entry, *link.exits)
        }

    def explained(self, pieces: Sequence[Piece] | None = None) -> Method:
        """Give these pieces their reasons, or the worst ones. Return how they were ranked."""
        advice = Counter[str]()
        for piece in [*self.entries][:_MOST_EXPLAINED] if pieces is None else pieces:
            entry, found = self.entries[piece], self._sensitivity(piece)
            entry.why = found.why
            if not found.is_rounding and self._is_beyond_its_tolerance(piece):
                entry.why, entry.largest = cause_of(self.exhibit(piece), Wording()) or Cause("")
            advice[found.advice] += entry.effect or 0  # type: ignore[assignment]
        for piece in self.bench.headroom.overflown:
            entry = self.entries[piece]
            entry.why = entry.why or "it overflows float16 on some of the samples"
        worthwhile = [it for it in advice.most_common() if it[0] and it[1] >= _WORTH_ADVICE]
        return Method(*self.ranking.measure, self.ranking.runs, self.ranking.samples, [*worthwhile])

    def explain_all(self) -> bool:
        """Return whether rounding alone spoils the outputs, so that no fault is left to find."""
        harms = self.ranking.harms
        telling = [it.piece for it in harms if it.share >= _NOTICEABLE]
        doubtful = [it.piece for it in harms if self._is_beyond_its_tolerance(it.piece)]
        return (
            self._is_missed
            and bool(telling)
            and not self._has_edits
            and all(self._sensitivity(it).is_rounding for it in telling + doubtful)
        )

    def entry_of(self, op: Node) -> Culprit | None:
        return self.entries[self._owners[op.id]] if op.id in self._owners else None

    def only_rounds(self, op: Node, error: float) -> bool:
        """Return whether an error of an op's result is no more than its piece's integers make.

        A range that does not fit is to blame by itself, unless the ranking tells what is.
        """
        piece = self._owners.get(op.id)
        if piece is None or error > _AS_MUCH * piece.worst.error:
            return False
        found = self._sensitivity(piece)
        return found.is_rounding and (self._is_missed or found.misfit is None)

    def guilty(self, named: Collection[Node]) -> Iterator[tuple[Piece, Culprit]]:
        """Yield further pieces that matter, and are too far off or spoil the outputs alone.

        Once a search has named faults, only harm from rounding is left to add.
        """
        told = {self._owners.get(op.id) for op in named}
        for piece, share, _, fails_alone in self.ranking.harms if self._is_missed else ():
            is_bad = share >= _MATTERS and (fails_alone or self._is_beyond_its_tolerance(piece))
            if is_bad and piece not in told and (not named or self._sensitivity(piece).is_rounding):
                yield piece, self._narrowed(piece)

    def _narrowed(self, piece: Piece) -> Culprit:
        """Return just the pair that holds a range, if that is what is wrong with a piece."""
        partition, misfit = self.partition, self._sensitivity(piece).misfit
        link, converters = partition.link_to(-1 if misfit is None else misfit), partition.converters
        family = set(converters.family(link.entry)[1:] if link else ())
        pair = [op for op in piece.ours if not family.isdisjoint(results(op))]
        entry = self.entries[piece]
        return replace(entry, old=[], new=pair) if pair and link not in piece.links else entry

    def exhibit(self, piece: Piece) -> Exhibit:
        return self.partition.exhibit(piece, self._tolerance)

    def _study(self, piece: Piece) -> Sensitivity:
        return sensitivity(self.exhibit(piece), self.partition.forms)

    def _is_beyond_its_tolerance(self, piece: Piece) -> bool:
        return piece.worst.error > (self._tolerance.rtol or piece.precision.piece)

    def _entry(self, piece: Piece, share: float, alone: float | None) -> Culprit:
        """Return a piece without the ops that only convert a tensor or prepare a weight."""
        partition, link = self.partition, piece.worst
        old, new = partition.original.wiring, partition.subject.wiring
        theirs = [op for op in piece.theirs if old.from_literals.isdisjoint(results(op))]
        ours = [
            op
            for op in piece.ours
            if op not in partition.converters and new.from_literals.isdisjoint(results(op))
        ]
        name = old.name(link.theirs)
        return Culprit(
            theirs, ours or piece.ours, name, link.deviation, piece.precision.name, share, alone
        )
