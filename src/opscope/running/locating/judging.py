"""From a model and a reference to the findings."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opscope.running import classes
from opscope.running.closeness import (
    FLOAT32,
    INT8,
    Precision,
    Tolerance,
    deviation,
    error_of,
    is_overflown,
    lost_group,
    precision_of,
)
from opscope.running.findings import (
    Culprit,
    Findings,
    OutputError,
    Wanted,
    statistics_of,
)
from opscope.running.locating.causes import Cause, Wording, cause_of, settings
from opscope.running.locating.chance import have_one_distribution
from opscope.running.locating.effects import FreeRuns
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.locating.forcing import Untested, forced
from opscope.running.locating.gaps import note_the_gaps
from opscope.running.locating.harms import Aim, Harms
from opscope.running.locating.hints import Hints
from opscope.running.locating.matching import MatchedRun
from opscope.running.locating.pieces import Piece, Pieces
from opscope.running.locating.reference import Reference
from opscope.running.locating.substituting import Substituter
from opscope.running.outputs import judged
from opscope.running.precisions import coarsest, precision_of_op
from opscope.running.program import Program, Slice, Tensor
from opscope.running.tensors import Array, as_npz
from opscope.running.wiring import border_of, results
from opscope.support.errors import OpscopeError

_OTHER_DISTRIBUTION = "its random numbers have another distribution"
_LONGEST_RANKING = 10
_MOST_SLICES = 20
_MOST_OPS_LEFT_TO_CHANCE = 10
_FEWEST_EFFECTS, _MOST_EFFECTS = 4, 40
_WORK_FOR_EFFECTS = 3e8  # in elements of values; each effect takes a run
_WORK_OF_AN_OP = 20_000


class Question(NamedTuple):
    inputs: dict[int, Array]
    hints: Hints
    tolerance: Tolerance
    wanted: Wanted
    sides: tuple[str, str]
    """What the user calls the reference and the subject: `old` and `new`, in either order."""
    aim: Aim | None = None


def judge(subject: Program, reference: Reference, question: Question, folder: Path) -> Findings:
    """Return where the subject's numbers part from the reference's."""
    return _Judge(subject, reference, question, folder).findings()


class _Judge:
    def __init__(
        self, subject: Program, reference: Reference, question: Question, folder: Path
    ) -> None:
        self._subject, self._reference, self._question = subject, reference, question
        self._wiring, self._folder, hints = subject.wiring, folder, question.hints
        ends = [id for id, _ in hints.outputs] + ([*hints.trusted] if hints.is_complete else [])
        self._ops = self._wiring.behind(ends)
        self._their_dtypes = {id: record.dtype.name for id, record in reference.records.items()}
        theirs = coarsest(reference.wiring, reference.wiring.ops, self._their_dtypes)
        self._run = MatchedRun(
            subject, question.inputs, reference, hints, question.tolerance, folder
        )
        self._free = FreeRuns(self._run, self._ops, question.inputs)
        self._found = Findings(precision=theirs)
        self._named: list[tuple[Piece, Culprit]] = []
        self._exhibits: dict[Culprit, Exhibit] = {}
        """Of the culprits that the ranking found."""
        self._wording = Wording(is_swapped=question.sides[0] == "new")

    def findings(self) -> Findings:
        found, wanted = self._found, self._question.wanted
        harms = self._harms() if wanted.effects else None
        if harms and harms.explain_all() and not wanted.statistics:
            found.pieces = sum(len(it.links) for it in harms.partition.pieces)
            found.precision = max(found.precision, *(it.precision for it in harms.entries))
            self._rank_by_effect(harms)
            self._add_slices()
            return found
        return self._searched(harms)

    def _searched(self, harms: Harms | None) -> Findings:
        run, found, wanted = self._run, self._found, self._question.wanted
        outputs = self._free.outputs(watch=self._note_dtype)
        found.precision = max(found.precision, coarsest(self._wiring, self._ops, run.dtypes))
        outputs_agree = all(it.agrees for it in self._output_errors(outputs))
        run.has_lost_groups = not outputs_agree
        only_rounds = harms.only_rounds if harms else lambda *_: wanted.statistics
        substituter = Substituter(run, self._ops, outputs_agree, only_rounds)
        substituter.substitute_all()
        self._pieces = Pieces(run, substituter.substituted)
        self._sort_out(substituter.substituted, harms)
        outputs = self._free.outputs() if self._free.pinned else outputs
        found.outputs = list(self._output_errors(outputs))
        found.pieces = sum(id in run.matches for op in self._ops for id in op.results)
        if harms:
            self._rank_by_effect(harms)
        else:
            self._rank(set(substituter.substituted))
        note_the_gaps(found, run, self._ops, substituter.hidden)
        if wanted.effects and not harms:
            self._measure_effects(self._free.error(outputs))
        if wanted.statistics:
            self._add_statistics()
        self._add_slices()
        self._force()
        return found

    def _harms(self) -> Harms | None:
        """Return the effect of each piece, if all are a little off and both sides can be run."""
        question, reference = self._question, self._reference
        if (
            not (question.aim and reference.program)
            or reference.wiring.random
            or self._wiring.random
        ):
            return None
        try:
            return Harms(
                self._subject,
                reference,
                question.inputs,
                question.hints,
                question.aim,
                self._folder,
            )
        except OpscopeError as error:
            self._found.notes.append(f"not ranked by effect: {error}")
            return None

    def _rank_by_effect(self, harms: Harms) -> None:
        found = self._found
        found.method, found.ranking = harms.explained(), [*harms.entries.values()]
        for culprit in found.culprits:
            if entry := harms.entry_of(culprit.new[-1]):
                culprit.effect, culprit.alone = entry.effect, entry.alone
                if not culprit.why and math.isclose(culprit.error, entry.error, rel_tol=0.2):
                    culprit.why = entry.why
        for piece, entry in harms.guilty([op for it in found.culprits for op in it.new]):
            found.culprits.append(entry)
            self._exhibits[entry] = harms.exhibit(piece)
        found.culprits.sort(key=lambda it: -(it.effect or 0))

    def _force(self) -> None:
        """Add the culprits that show only beyond a bound or in a branch that was not reached."""
        found, wanted = self._found, self._question.wanted
        ours = {*wanted.known, *(op.id for it in found.culprits for op in it.new)}
        theirs = {op.id for it in found.culprits for op in it.old}
        for outcome in (
            forced(self._run, found.precision, ours, theirs) if wanted.first_number == 1 else ()
        ):
            if isinstance(outcome, Untested):
                found.leave_unjudged(*outcome)
                found.is_undecided = True
            else:
                self._add_forced(*outcome)

    def _add_forced(self, exhibit: Exhibit, how: str) -> None:
        ours, theirs, culprits = exhibit.ours, exhibit.theirs, self._found.culprits
        name, off = self._wiring.name(ours.value), deviation(exhibit.expected, exhibit.actual)
        culprits.append(
            Culprit(theirs.ops, ours.ops, name, off, exhibit.precision.name, facts=[how])
        )
        self._explain(culprits[-1], exhibit)
        if self._question.wanted.slices and ours.ops:
            self._add_slice_of(len(culprits) - 1, exhibit)

    def _add_slice_of(self, index: int, exhibit: Exhibit) -> None:
        right = {self._wiring.name(exhibit.ours.value): exhibit.expected}
        self._add_slice(index, exhibit.ours.as_slice(), exhibit.theirs.as_slice(), right)

    def _explain(self, culprit: Culprit, exhibit: Exhibit) -> None:
        if not self._question.hints.is_complete or exhibit.precision.is_coarse:
            culprit.why, culprit.largest = cause_of(exhibit, self._wording) or Cause("")

    def _exhibit(self, piece: Piece) -> Exhibit:
        run, reference, match = self._run, self._reference, self._run.matches[piece.value]
        border = border_of(reference.wiring, piece.theirs) if piece.theirs else [match.theirs]
        their_fed = {id: reference[id] for id in border if id in reference.records}
        program = reference.program if len(their_fed) == len(border) else None
        return Exhibit(
            Half(
                self._wiring,
                self._subject,
                piece.ours,
                {id: run.fed(id) for id in piece.inputs},
                piece.value,
            ),
            Half(reference.wiring, program, piece.theirs, their_fed, match.theirs),
            *self._compared(piece.value),
            match.layout,
            run.tolerance,
            max(self._precision(piece), FLOAT32),
        )

    def _note_dtype(self, id: int, tensor: Tensor) -> None:
        if isinstance(tensor, np.ndarray):
            self._run.dtypes[id] = tensor.dtype.name

    def _output_errors(self, outputs: dict[int, Array]) -> Iterator[OutputError]:
        tolerance, precision = self._question.tolerance, self._found.precision
        hints, wiring = self._question.hints, self._reference.wiring
        for name, (ours, theirs) in zip(hints.output_names, hints.outputs, strict=True):
            expected = self._reference[theirs]
            are_scores = classes.are_scores(wiring, theirs, name, expected)
            yield judged(
                name,
                expected,
                outputs[ours],
                tolerance,
                precision,
                are_scores=are_scores,
                keeps_dtypes=False,
                counts_flips=hints.counts_flips,
            )

    def _sort_out(self, substituted: list[int], harms: Harms | None) -> None:
        """Make a culprit of each substituted value, unless chance or rounding explains it."""
        run, found, theirs = self._run, self._found, self._reference.wiring
        by_op: dict[int, Culprit] = {}
        known = set(self._question.wanted.known)
        for piece in map(self._pieces.of, substituted):
            our_random_ops = tuple(op for op in piece.ours if op.id in self._wiring.random)
            their_random_ops = tuple(op for op in piece.theirs if op.id in theirs.random)
            expected, actual = self._compared(piece.value)
            precision, is_random = self._precision(piece), bool(our_random_ops or their_random_ops)
            if is_random and self._is_left_to_chance(
                piece, bool(our_random_ops and their_random_ops)
            ):
                continue
            is_within = run.tolerance.allows(expected, actual, precision.piece, precision)
            is_lost = piece.value in run.outputs and run.loses_a_group(expected, actual, precision)
            if (is_within and not is_lost) or not known.isdisjoint(op.id for op in piece.ours):
                continue
            if self._inherits_an_overflow(piece):
                continue
            may_round, error = precision >= INT8 and not is_lost, error_of(expected, actual)
            if may_round and harms and harms.only_rounds(piece.ours[-1], error):
                continue
            culprit = self._culprit(piece)
            if by_op.setdefault(piece.ours[-1].id, culprit) is culprit:  # once for all its results
                if is_random:
                    culprit.why = self._other_setting(piece) or _OTHER_DISTRIBUTION
                elif is_within:
                    culprit.why = (
                        f"one scale serves all, so {lost_group(expected, actual, precision.output)}"
                    )
                else:
                    self._explain(culprit, self._exhibit(piece))
                found.culprits.append(culprit)
                self._named.append((piece, culprit))
        random_ops = (op for op in self._ops if op.id in self._wiring.random)
        lucky = {id for op in random_ops for id in results(op) if id in run.matches} - {
            *substituted
        }
        self._free.pinned |= lucky

    def _inherits_an_overflow(self, piece: Piece) -> bool:
        """Return whether the reference's value for an operand is too large for the operand."""
        run = self._run
        produced = (id for id in piece.inputs if id in self._wiring.producer and id in run.matches)
        return any(
            is_overflown(run.fed(id)) and not is_overflown(self._reference[run.matches[id].theirs])
            for id in produced
        )

    def _is_left_to_chance(self, piece: Piece, on_both_sides: bool) -> bool:
        """Excuse a piece that draws, unless its draws can be shown to be spread otherwise."""
        found, hints = self._found, self._question.hints
        if not on_both_sides:
            found.is_undecided = True
            found.leave_unjudged(
                "pieces that draw random numbers on one side only", piece.theirs, piece.ours
            )
            return True
        exhibit = self._exhibit(piece)
        is_alike = have_one_distribution(
            exhibit.ours, exhibit.actual, exhibit.theirs, exhibit.expected
        )
        if is_alike is False or self._other_setting(piece):
            return False
        self._free.pinned.add(piece.value)
        inner = [it for op in piece.ours for it in self._wiring.within(op)]
        is_changed = any(op.id in hints.changed for op in inner)
        has_more = any(op.id not in self._wiring.random or op.bodies for op in piece.ours)
        if is_changed and (is_alike is None or len(inner) > _MOST_OPS_LEFT_TO_CHANCE):
            found.is_undecided = True
            found.leave_unjudged(
                "changed pieces that draw random numbers", piece.theirs, piece.ours
            )
        elif has_more:
            rest = [op for op in piece.ours if op.id not in self._wiring.random or op.bodies]
            found.leave_unjudged(
                "ops next to a random one, but for the spread of their result", (), rest
            )
        return True

    def _other_setting(self, piece: Piece) -> str:
        """Return the attribute other than a seed with which a piece draws as its counterpart."""
        causes = settings.attributes(self._exhibit(piece), self._wording)
        return next((it.text for it in causes if not it.text.startswith("seed ")), "")

    def _compared(self, value: int) -> tuple[Array, Array]:
        match = self._run.matches[value]
        return self._reference[match.theirs], match.layout.seen(self._run.own(value))

    def _precision(self, piece: Piece) -> Precision:
        """Return the coarsest format in either side of a piece."""
        kept = {self._question.hints.kept_ops.get(op.id) for op in piece.ours}
        wiring, dtypes = self._reference.wiring, self._their_dtypes
        theirs = (
            precision_of_op(wiring, op, dtypes, with_quantizing=op.id not in kept)
            for op in piece.theirs
        )
        result = precision_of(dtypes[self._run.matches[piece.value].theirs])
        if self._run.matches[piece.value].layout.scaling:
            result = max(result, INT8)
        return max(
            self._run.precision(piece.value, self._run.matches[piece.value].theirs), result, *theirs
        )

    def _culprit(self, piece: Piece) -> Culprit:
        return Culprit(
            piece.ours if self._question.hints.is_complete else piece.theirs,
            piece.ours,
            self._wiring.name(piece.value),
            deviation(*self._compared(piece.value)),
            self._precision(piece).name,
        )

    def _rank(self, substituted: set[int]) -> None:
        """List the pieces that are off the most, where all are a little off or none is to blame."""
        found, matches = self._found, self._run.matches
        has_culprits = found.culprits or self._question.wanted.known
        is_unexplained = not (found.agree or has_culprits or found.is_undecided)
        if not (found.precision.is_coarse or self._question.tolerance.is_given or is_unexplained):
            return
        least = 0 if is_unexplained else FLOAT32.piece / 10
        made = (
            id for op in self._ops for id in results(op) if id in matches and id not in substituted
        )
        off = sorted(
            (id for id in made if matches[id].error > least), key=lambda id: -matches[id].error
        )
        for piece in map(self._pieces.of, off[: self._affordable_runs() + _LONGEST_RANKING]):
            self._named.append((piece, self._culprit(piece)))
        ranked = sorted((it for _, it in self._named), key=lambda it: -it.error)
        found.ranking = (
            [it for it in ranked if it.error < math.inf][:_LONGEST_RANKING] if off else []
        )

    def _affordable_runs(self) -> int:
        made = sum(math.prod(record.shape) for record in self._reference.records.values())
        work = self._wiring.elements + made + _WORK_OF_AN_OP * (len(self._ops) + 1)
        return min(max(int(_WORK_FOR_EFFECTS / work), _FEWEST_EFFECTS), _MOST_EFFECTS)

    def _measure_effects(self, error: float) -> None:
        found = self._found
        count = len(found.culprits)
        culprits = sorted(self._named[:count], key=lambda named: -named[1].error)
        # Rounding differs from run to run, so only the reference's own ops can take it out.
        others = self._named[count:] if self._reference.program else []
        for piece, culprit in (culprits + others)[: self._affordable_runs()] if error else ():
            culprit.effect = self._free.effect(piece, error)
        # A piece with a small error of its own may still matter the most.
        measured = [it for _, it in self._named if it.effect and it not in found.ranking]
        measured.sort(key=lambda it: -(it.effect or 0))
        bar = sorted((it.effect or 0 for it in found.ranking), reverse=True)[2:3]
        found.ranking += [it for it in measured[:3] if bar and [it.effect or 0] > bar]

    def _add_statistics(self) -> None:
        run, reference, found = self._run, self._reference, self._found
        errors: dict[int, tuple[float, float]] = {}

        def watch(id: int, tensor: Tensor) -> None:
            if not isinstance(tensor, np.ndarray):
                return
            found.new_values[id] = statistics_of(tensor)
            if match := run.matches.get(id):
                error = error_of(reference[match.theirs], match.layout.seen(tensor))
                found.new_values[id] = found.new_values[id]._replace(
                    error=error, own_error=match.error
                )
                errors.setdefault(reference.first(match.theirs), (error, match.error))

        self._free.outputs(watch=watch)
        for first, twins in reference.twins.items():
            error, own_error = errors.get(first, (None, None))
            shared = statistics_of(reference[first])._replace(error=error, own_error=own_error)
            found.old_values |= dict.fromkeys(twins, shared)

    def _add_slices(self) -> None:
        pieces = {culprit: piece for piece, culprit in self._named}
        wanted = self._found.culprits[:_MOST_SLICES] if self._question.wanted.slices else []
        for index, culprit in enumerate(wanted):
            if (piece := pieces.get(culprit)) is None:
                self._add_slice_of(index, self._exhibits[culprit])
                continue
            ours = self._pieces.our_slice(piece)
            right = {self._wiring.name(id): self._run.fed(id) for id in ours.outputs}
            has_theirs = piece.theirs and not self._question.hints.is_complete
            theirs = self._pieces.their_slice(piece, ours) if has_theirs else None
            self._add_slice(index, ours, theirs, right)

    def _add_slice(
        self, index: int, ours: Slice, theirs: Slice | None, right: dict[str, Array]
    ) -> None:
        found, (their_side, our_side) = self._found, self._question.sides
        folder = f"culprit_{index + self._question.wanted.first_number}"
        files = self._subject.files(ours, our_side) | {f"{their_side}.outputs.npz": as_npz(right)}
        if theirs and theirs.ops and self._reference.program:
            files |= self._reference.program.files(theirs, their_side)
        elif theirs and theirs.ops:
            found.unsaved[f"{folder}/{their_side}"] = theirs
        found.files |= {f"{folder}/{name}": content for name, content in files.items()}
