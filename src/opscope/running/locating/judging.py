"""From a model and a reference to the findings."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opscope.ir import TensorType
from opscope.running.closeness import (
    FLOAT32,
    FLOAT64,
    INT8,
    Precision,
    Tolerance,
    deviation,
    error_of,
    precision_of,
)
from opscope.running.findings import (
    Culprit,
    Findings,
    OutputError,
    Wanted,
    statistics_of,
)
from opscope.running.locating import weights
from opscope.running.locating.effects import FreeRuns
from opscope.running.locating.gaps import note_the_gaps
from opscope.running.locating.hints import Hints
from opscope.running.locating.matching import MatchedRun
from opscope.running.locating.pieces import Piece, Pieces, border_of
from opscope.running.locating.precisions import coarsest, precision_of_op
from opscope.running.locating.reference import Reference
from opscope.running.locating.substituting import Substituter
from opscope.running.program import Program, Tensor
from opscope.running.tensors import Array, as_npz
from opscope.running.wiring import results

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


def judge(subject: Program, reference: Reference, question: Question, folder: Path) -> Findings:
    """Return where the subject's numbers part from the reference's."""
    return _Judge(subject, reference, question, folder).findings()


class _Judge:
    def __init__(
        self, subject: Program, reference: Reference, question: Question, folder: Path
    ) -> None:
        self._subject, self._reference, self._question = subject, reference, question
        self._wiring, hints = subject.wiring, question.hints
        ends = [id for id, _ in hints.outputs] + ([*hints.trusted] if hints.is_complete else [])
        self._ops = self._wiring.behind(ends)
        self._their_dtypes = {id: record.dtype.name for id, record in reference.records.items()}
        theirs = coarsest(reference.wiring, reference.wiring.ops, self._their_dtypes)
        floor = theirs if theirs > coarsest(self._wiring, self._ops, {}) else FLOAT64
        self._run = MatchedRun(
            subject, question.inputs, reference, hints, question.tolerance, floor, folder
        )
        self._free = FreeRuns(self._run, self._ops, question.inputs)
        self._found = Findings(precision=theirs)
        self._named: list[tuple[Piece, Culprit]] = []

    def findings(self) -> Findings:
        run, found, wanted = self._run, self._found, self._question.wanted
        outputs = self._free.outputs(watch=self._note_dtype)
        found.precision = max(found.precision, coarsest(self._wiring, self._ops, run.dtypes))
        outputs_agree = all(it.agrees for it in self._output_errors(outputs))
        substituter = Substituter(run, self._ops, outputs_agree)
        substituter.substitute_all()
        self._pieces = Pieces(run, substituter.substituted)
        self._sort_out(substituter.substituted)
        outputs = self._free.outputs() if self._free.pinned else outputs
        found.outputs = list(self._output_errors(outputs))
        found.pieces = sum(id in run.matches for op in self._ops for id in op.results)
        self._rank(set(substituter.substituted))
        note_the_gaps(found, run, self._ops, substituter.hidden, self._question.sides)
        if wanted.effects:
            self._measure_effects(self._free.error(outputs))
        if wanted.statistics:
            self._add_statistics()
        if wanted.slices:
            self._add_slices()
        return found

    def _note_dtype(self, id: int, tensor: Tensor) -> None:
        if isinstance(tensor, np.ndarray):
            self._run.dtypes[id] = tensor.dtype.name

    def _output_errors(self, outputs: dict[int, Array]) -> Iterator[OutputError]:
        tolerance, precision = self._question.tolerance, self._found.precision
        for ours, theirs in self._question.hints.outputs:
            expected, actual = self._reference[theirs], outputs[ours]
            agrees = tolerance.allows(expected, actual, precision.output, precision)
            yield OutputError(self._wiring.name(ours), deviation(expected, actual), agrees)

    def _sort_out(self, substituted: list[int]) -> None:
        """Make a culprit of each substituted value, unless chance or rounding explains it."""
        run, found, theirs = self._run, self._found, self._reference.wiring
        by_op: dict[int, Culprit] = {}
        for piece in map(self._pieces.of, substituted):
            our_random_ops = tuple(op for op in piece.ours if op.id in self._wiring.random)
            their_random_ops = tuple(op for op in piece.theirs if op.id in theirs.random)
            if our_random_ops or their_random_ops:
                self._leave_to_chance(
                    piece, on_both_sides=bool(our_random_ops and their_random_ops)
                )
                continue
            expected, actual = self._compared(piece.value)
            precision = self._precision(piece)
            if run.tolerance.allows(expected, actual, precision.piece, precision):
                continue
            culprit = self._culprit(piece)
            if by_op.setdefault(piece.ours[-1].id, culprit) is culprit:  # once for all its results
                culprit.facts += self._weight_facts(piece)
                found.culprits.append(culprit)
                self._named.append((piece, culprit))
        random_ops = (op for op in self._ops if op.id in self._wiring.random)
        lucky = {id for op in random_ops for id in results(op) if id in run.matches} - {
            *substituted
        }
        self._free.pinned |= lucky

    def _leave_to_chance(self, piece: Piece, *, on_both_sides: bool) -> None:
        if on_both_sides:
            self._free.pinned.add(piece.value)
        if len(piece.ours) > _MOST_OPS_LEFT_TO_CHANCE or not on_both_sides:
            self._found.is_undecided = True
            where = "" if on_both_sides else " on one side only"
            what = f"pieces that draw random numbers{where}"
            self._found.leave_unjudged(what, piece.theirs, piece.ours)
        elif rest := tuple(op for op in piece.ours if op.id not in self._wiring.random):
            self._found.leave_unjudged("ops next to a random one", (), rest)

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
        return max(self._run.trails[piece.value].precision, result, *theirs)

    def _culprit(self, piece: Piece) -> Culprit:
        return Culprit(
            piece.ours if self._question.hints.is_complete else piece.theirs,
            piece.ours,
            self._wiring.name(piece.value),
            deviation(*self._compared(piece.value)),
            self._precision(piece).name,
        )

    def _weight_facts(self, piece: Piece) -> Iterator[str]:
        reference = self._reference
        if reference.program:
            border = border_of(reference.wiring, piece.theirs)
            folded = [id for id in border if id not in reference.wiring.varying]
            theirs = weights.weights_of(reference.program, piece.theirs) | weights.only_weights(
                {id: reference[id] for id in folded if id in reference.records}
            )
            are_paired = all(op.id in self._question.hints.kept_ops for op in piece.ours)
            yield from weights.differing_weights(self._subject, piece.ours, theirs, are_paired)

    def _rank(self, substituted: set[int]) -> None:
        """List the pieces that are off the most, where all are a little off or none is to blame."""
        found, matches = self._found, self._run.matches
        is_unexplained = not (found.agree or found.culprits or found.is_undecided)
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
        found.ranking = ranked[:_LONGEST_RANKING] if off else []

    def _affordable_runs(self) -> int:
        types = (value.type for value in self._wiring.model.values.values())
        stored = sum(it.size or 0 for it in types if isinstance(it, TensorType))
        made = sum(math.prod(record.shape) for record in self._reference.records.values())
        work = stored + made + _WORK_OF_AN_OP * (len(self._ops) + 1)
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
        found, (their_side, our_side) = self._found, self._question.sides
        for number, (piece, _) in enumerate(self._named[: len(found.culprits)][:_MOST_SLICES], 1):
            folder = f"culprit_{number}"
            ours = self._pieces.our_slice(piece)
            files = self._subject.files(ours, our_side)
            right = {self._wiring.name(id): self._run.fed(id) for id in ours.outputs}
            files[f"{their_side}.outputs.npz"] = as_npz(right)
            if piece.theirs and not self._question.hints.is_complete:
                theirs = self._pieces.their_slice(piece, ours)
                if self._reference.program:
                    files |= self._reference.program.files(theirs, their_side)
                else:
                    found.unsaved[f"{folder}/{their_side}"] = theirs
            found.files |= {f"{folder}/{name}": content for name, content in files.items()}
