"""From whole runs of two models to the verdict, with a search for culprits where it is needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from opscope.running import branches, classes, jobs, outputs, tables
from opscope.running.closeness import FLOAT32, Deviation, Precision, Tolerance, precision_of
from opscope.running.dumps import Recorded
from opscope.running.feeding import Feeding, Inputs
from opscope.running.findings import ONLY_ROUNDING, Findings, OutputError, Trial, statistics_of
from opscope.running.gradients import largest, noise_levels_of
from opscope.running.locating.reference import is_telling
from opscope.running.non_finite import are_finite
from opscope.running.pairing import Pairing
from opscope.running.precisions import precisions_of_outputs
from opscope.running.program import flattened
from opscope.running.runnable import Runnable
from opscope.running.whole import Run, first_runs, further_runs
from opscope.running.wiring import GRADIENT
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted, some


@dataclass(eq=False)
class Outcome:
    """What two models made of one trial."""

    trial: Trial
    inputs: Inputs
    outputs: list[OutputError]


@dataclass
class WholeRuns:
    found: Findings
    outcomes: list[Outcome]
    needs_a_closer_look: bool


def run_whole(pairing: Pairing, feeding: Feeding, tolerance: Tolerance) -> WholeRuns:
    """Run both models on every trial, and compare their outputs."""
    found, old, new = Findings(), pairing.old, pairing.new
    sizes, old_runs, new_runs = _runs(pairing, feeding, found)
    precisions = precisions_of_outputs(old.wiring, new.wiring, pairing.outputs)
    found.precision = max(precisions, default=FLOAT32)
    outcomes = []
    noise = cache(lambda: jobs.on_program(old, noise_levels_of, old.own_inputs or {}))
    for its_sizes, before, after in zip(sizes, old_runs, new_runs, strict=True):
        errors = [] if after.failure else [*_errors(pairing, before, after, tolerance, precisions)]
        for at, (name, a, b) in enumerate(pairing.outputs if errors else ()):
            is_doubtful = old.is_live and name.endswith(GRADIENT) and not errors[at].agrees
            if is_doubtful and largest(after.values[b]) < noise().get(a, 0):
                errors[at] = OutputError(name, Deviation(), True, remarks=(ONLY_ROUNDING,))
        errors = _left_to_chance(pairing, errors, before, after)
        agree = not after.failure and all(it.agrees for it in errors)
        outcomes.append(
            Outcome(Trial(its_sizes, agree, after.failure), (before.inputs, after.inputs), errors)
        )
    note_what_one_side_lacks(found, pairing, feeding)
    _note_outputs_without_numbers(found, pairing, old_runs[0], outcomes[0].outputs)
    _note_untaken_branches(found, pairing, tolerance)
    hints, order = pairing.hints, -1 if pairing.is_swapped else 1
    their_runs, our_runs = (old_runs, new_runs)[::order]
    hints.unrun_branches = branches.unrun(pairing.subject.wiring, our_runs, hints.changed)
    hints.their_unrun_branches = branches.unrun(
        pairing.reference.wiring, their_runs, hints.their_changed
    )
    hints.changed_tables = tables.changed(pairing)
    if all(it.trial.agree for it in outcomes) and not (hints.is_complete or new.plain is old):
        _note_converted_tables(found, pairing)
    worst = max((it.deviation.error for one in outcomes for it in one.outputs), default=0)
    shows_all = all(is_telling(flattened(old_runs[0].values[id])) for _, id, _ in pairing.outputs)
    is_plain = shows_all and not (found.precision.is_coarse and (worst or not hints.is_unchanged))
    has_own_draws = not (old.is_live and new.is_live) and (old.wiring.random or new.wiring.random)
    is_random = any(it.is_random for one in outcomes for it in one.outputs)
    has_doubts = hints.has_edits or hints.is_complete or has_own_draws or is_random
    is_settled = is_plain and worst <= FLOAT32.piece / 10 and all(it.trial.agree for it in outcomes)
    is_settled &= not (has_doubts or hints.has_gaps)
    return WholeRuns(found, outcomes, not is_settled)


def _runs(
    pairing: Pairing, feeding: Feeding, found: Findings
) -> tuple[list[dict[str, int]], list[Run], list[Run]]:
    old, new = pairing.old, pairing.new
    if dump := next((it for it in (old, new) if isinstance(it, Recorded)), None):
        model, inputs = new if dump is old else old, dict(dump.own_inputs or {})
        (own,), runtime = jobs.on_program(model, further_runs, [inputs], ())
        if own.failure and model is old:
            raise OpscopeError(own.failure)
        found.runtimes = [runtime]
        dumped = Run(inputs, {id: dump.values[id] for _, id, _ in pairing.outputs})
        return [{}], *([[dumped], [own]] if dump is old else [[own], [dumped]])  # type: ignore[return-value]
    first = jobs.on_program(old, first_runs, old, feeding, branches.conditions(old.wiring))
    found.notes += (f"skipped, as OLD fails there: {it}" for it in first.skipped)
    trials = [feeding.inputs(1, new, recipe, feeds) for recipe, feeds, _ in first.runs]
    new_runs, runtime = jobs.on_program(new, further_runs, trials, branches.conditions(new.wiring))
    found.runtimes = [first.runtime, runtime]
    return (
        [dict(feeds.dims) for _, feeds, _ in first.runs],
        [run for *_, run in first.runs],
        new_runs,
    )


def _errors(
    pairing: Pairing, before: Run, after: Run, tolerance: Tolerance, precisions: list[Precision]
) -> Iterator[OutputError]:
    old = pairing.old.wiring
    for (name, a, b), precision in zip(pairing.outputs, precisions, strict=True):
        expected, actual = before.values[a], after.values[b]
        array = flattened(expected)
        yield outputs.judged(
            *(name, expected, actual, tolerance, max(precision, precision_of(array.dtype.name))),
            are_scores=classes.are_scores(old, a, name, array),
            keeps_dtypes=not pairing.hints.is_complete,
            counts_flips=pairing.hints.counts_flips,
        )


def _left_to_chance(
    pairing: Pairing, errors: list[OutputError], before: Run, after: Run
) -> list[OutputError]:
    """Excuse the numbers of the outputs that depend on chance, which take a closer look.

    Live programs start from one seed. If those outputs agree, both drew the same numbers, and
    their gradients must agree too.
    """
    old, new = pairing.old.wiring.left_to_chance, pairing.new.wiring.left_to_chance
    drawn = [
        at for at, (_, a, b) in enumerate(pairing.outputs) if errors and (a in old or b in new)
    ]
    forward = [errors[at] for at in drawn if not errors[at].name.endswith(GRADIENT)]
    if pairing.old.is_live and pairing.new.is_live and forward and all(it.agrees for it in forward):
        return errors
    found = [*errors]
    for at in drawn:
        _, a, b = pairing.outputs[at]
        expected, actual = flattened(before.values[a]), flattened(after.values[b])
        if expected.ndim == actual.ndim and (are_finite([actual]) or not are_finite([expected])):
            found[at] = errors[at]._replace(agrees=expected.shape == actual.shape, is_random=True)
    return found


def _note_converted_tables(found: Findings, pairing: Pairing) -> None:
    if lookups := tables.converted_badly(pairing, found.precision):
        sides = (lookups, []) if pairing.is_swapped else ([], lookups)
        found.leave_unjudged("changed rows of a table that no trial looked up", *sides)
        found.is_undecided = True


def _note_untaken_branches(found: Findings, pairing: Pairing, tolerance: Tolerance) -> None:
    """Compare what the branches that two traces leave out would have made."""
    old, new = pairing.old.untaken, pairing.new.untaken
    pairs = [it for both in zip(old, new, strict=False) for it in zip(*both, strict=False)]
    precision = max(found.precision, FLOAT32)
    if [*map(len, old)] != [*map(len, new)] or not all(old):
        found.leave_unjudged("a branch of torch.cond that never ran")
    elif not all(tolerance.allows_output(a, b, precision) for a, b in pairs):
        found.leave_unjudged("a changed branch of torch.cond that never ran")
        found.is_undecided = True


def note_what_one_side_lacks(found: Findings, pairing: Pairing, feeding: Feeding) -> None:
    """Name such sizes and outputs. A dump may lack some outputs, but NEW none of OLD's."""
    if feeding.narrowed:
        found.leave_unjudged(
            f"other sizes, which OLD takes and NEW does not: NEW has {feeding.narrowed}"
        )
    sides: list[tuple[Runnable, int, str]] = [(pairing.old, 1, "NEW"), (pairing.new, 2, "OLD")]
    is_of_a_dump = pairing.hints.is_complete
    for side, at, other in sides[:1] if is_of_a_dump else sides:
        paired = {output[at] for output in pairing.outputs}
        named = zip(side.output_names, side.wiring.outputs, strict=True)
        if alone := {name: id for name, id in named if id not in paired}:
            lacking = "the dump" if is_of_a_dump else other
            found.leave_unjudged(f"the output {some(list(alone))}, which {lacking} lacks")
            is_needed = any(id not in side.optional_outputs for id in alone.values())
            found.is_undecided |= is_needed and other == "NEW" and not is_of_a_dump
    if not pairing.outputs:
        found.leave_unjudged("any output, since the two have none in common")
        found.is_undecided = True


def _note_outputs_without_numbers(
    found: Findings, pairing: Pairing, run: Run, errors: list[OutputError]
) -> None:
    arrays = [flattened(run.values[id]) for _, id, _ in pairing.outputs]
    for output, array in zip(errors, arrays, strict=False):
        numbers = statistics_of(array, with_histogram=False)
        is_void = numbers.least is None and bool(numbers.nan or numbers.infinite)
        if output.agrees and (numbers.nan or is_void or not array.size):
            count = numbers.nan + numbers.infinite
            what = "not finite" if numbers.infinite else "NaN"
            where = f"{count:,} of {array.size:,} numbers are {what}" if count else "it is empty"
            found.leave_unjudged(f"the output {quoted(output.name)}, where {where} on both sides")
            found.is_undecided |= is_void
    found.is_undecided |= bool(arrays) and not any(np.size(array) for array in arrays)
