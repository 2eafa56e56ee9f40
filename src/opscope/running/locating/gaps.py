"""What a comparison of two runs has left unjudged."""

from opscope.ir import Node
from opscope.running.findings import Findings
from opscope.running.locating.matching import MatchedRun
from opscope.support.words import plural, some


def note_the_gaps(found: Findings, run: MatchedRun, ops: list[Node], hidden: list[int]) -> None:
    """Add to the findings all that a run of these ops could not judge."""
    _note_ops(found, run, ops, hidden)
    _note_namesakes(found, run)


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
