"""What a comparison of two runs has left unjudged."""

from opscope.ir import Node
from opscope.running.findings import Findings, statistics_of
from opscope.running.locating.matching import MatchedRun
from opscope.support.words import plural, quoted, some


def note_the_gaps(
    found: Findings, run: MatchedRun, ops: list[Node], hidden: list[int], sides: tuple[str, str]
) -> None:
    """Add to the findings all that a run of these ops could not judge."""
    _note_lone_outputs(found, run, sides)
    _note_outputs_without_numbers(found, run)
    _note_ops(found, run, ops, hidden)
    _note_namesakes(found, run)


def _note_lone_outputs(found: Findings, run: MatchedRun, sides: tuple[str, str]) -> None:
    """Name the outputs that one side lacks. A dump may lack some, but NEW none of OLD's."""
    hints = run.hints
    theirs = run.reference.wiring, sides[0], sides[1], {id for _, id in hints.outputs}
    ours = run.wiring, sides[1], sides[0], {id for id, _ in hints.outputs}
    for wiring, side, other, paired in [ours] if hints.is_complete else [theirs, ours]:
        if alone := [wiring.name(id) for id in wiring.outputs if id not in paired]:
            lacking = "the dump" if hints.is_complete else other.upper()
            found.leave_unjudged(f"the output {some(alone)}, which {lacking} lacks")
            found.is_undecided |= side == "old" and not hints.is_complete
    if not (hints.outputs or hints.is_complete):
        found.leave_unjudged("anything, since the two have no output in common")
        found.is_undecided = True


def _note_outputs_without_numbers(found: Findings, run: MatchedRun) -> None:
    arrays = [run.reference[theirs] for _, theirs in run.hints.outputs]
    for output, array in zip(found.outputs, arrays, strict=True):
        numbers = statistics_of(array, with_histogram=False)
        is_void = numbers.least is None and bool(numbers.nan or numbers.infinite)
        if output.agrees and (numbers.nan or is_void or not array.size):
            count, what = (
                numbers.nan + numbers.infinite,
                "not finite" if numbers.infinite else "NaN",
            )
            where = f"{count:,} of {array.size:,} numbers are {what}" if count else "it is empty"
            found.leave_unjudged(f"the output {quoted(output.name)}, where {where} on both sides")
            found.is_undecided |= is_void
    found.is_undecided |= bool(arrays) and not any(array.size for array in arrays)


def _note_ops(found: Findings, run: MatchedRun, ops: list[Node], hidden: list[int]) -> None:
    ours, theirs, judged = run.wiring, run.reference.wiring, {op.id for op in ops}
    if beyond := [op for op in ours.behind(ours.outputs) if op.id not in judged]:
        found.leave_unjudged("ops that lead to nothing that both sides have", (), beyond)
    their_random_ops = [op for op in theirs.behind(theirs.outputs) if op.id in theirs.random]
    if (our_random_ops := [op for op in ops if op.id in ours.random]) or their_random_ops:
        found.leave_unjudged("ops that draw random numbers", their_random_ops, our_random_ops)
    if producers := [
        ours.producer[id] for id in hidden if id not in run.matches and id in ours.varying
    ]:
        what = "ops without a counterpart, of which only an index, a mask or a constant agrees"
        found.leave_unjudged(what, (), ours.in_order(producers))
    if failed := [op for op in ops if not run.failed.isdisjoint(op.results)]:
        found.leave_unjudged("ops that did not run on the other side's values", (), failed)
        found.is_undecided = True


def _note_namesakes(found: Findings, run: MatchedRun) -> None:
    ours, theirs = run.wiring, run.reference.wiring
    names = [
        ours.name(id)
        for id, other in run.hints.trusted.items()
        if id in run.trails and id not in run.matches and id in ours.varying
        if ours.name(id) == theirs.name(other) and "float" in run.dtypes.get(id, "")
    ]
    if names and not found.culprits:
        found.notes.append(
            f"{plural(len(names), 'value')} kept the name but not the numbers, "
            f"and later ops make up for it: {some(names)}"
        )
