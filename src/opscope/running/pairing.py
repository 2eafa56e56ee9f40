"""Two models with what the diff says of them, and the search for culprits between the two."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from opscope.analysis.flow import Flow
from opscope.compare.comparison import compare
from opscope.compare.result import Comparison
from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.running import jobs
from opscope.running.closeness import Tolerance
from opscope.running.dumps import Recorded
from opscope.running.feeding import Inputs
from opscope.running.findings import Findings, Wanted
from opscope.running.locating.bounds import has_bounds, open_ends, stated_bounds
from opscope.running.locating.failures import culprit_of_failure
from opscope.running.locating.harms import Aim
from opscope.running.locating.hints import Hints, hints_for_dump, hints_from, paired
from opscope.running.locating.judging import Question, judge
from opscope.running.locating.reference import Reference
from opscope.running.program import Program
from opscope.running.runnable import Runnable
from opscope.running.store import Store
from opscope.running.tensors import Array
from opscope.running.wiring import GRADIENT, Wiring, results


@dataclass
class Pairing:
    """The subject is run op by op, and held against the values of the reference."""

    old: Runnable
    new: Runnable
    hints: Hints
    is_swapped: bool
    """Whether the reference is the new model."""

    @property
    def reference(self) -> Runnable:
        return self.new if self.is_swapped else self.old

    @property
    def subject(self) -> Runnable:
        return self.old if self.is_swapped else self.new

    @property
    def outputs(self) -> list[tuple[str, int, int]]:
        """The name of each output that both have, with its old and its new value."""
        pairs = (pair if self.is_swapped else pair[::-1] for pair in self.hints.outputs)
        return [(name, *pair) for name, pair in zip(self.hints.output_names, pairs, strict=True)]

    def located(
        self,
        inputs: Inputs,
        tolerance: Tolerance,
        wanted: Wanted,
        failure: str = "",
        aim: Aim | None = None,
    ) -> Findings:
        """Return where the numbers part, or which op is to blame for the subject's `failure`."""
        theirs, ours = inputs[:: -1 if self.is_swapped else 1]
        sides = ("new", "old") if self.is_swapped else ("old", "new")
        question = Question(ours, self.hints, tolerance, wanted, sides, aim)
        reference = self.reference
        if reference.is_live and not self.subject.is_live:  # its values go to the child
            values = jobs.on_program(reference, _all_values, theirs, jobs.scratch_folder())
            reference = Recorded(reference.flow, reference.name, values)
        found = jobs.on_program(self.subject, _locate, reference, theirs, question, failure)
        for stem, part in found.unsaved.items() if self.reference.is_live else ():
            place, _, stem = stem.partition("/")
            with self.reference.opened() as program:
                found.files |= {
                    f"{place}/{name}": it for name, it in program.files(part, stem).items()
                }
        if self.is_swapped:
            found.swap_sides()
        return found


def of_models(old: Runnable, new: Runnable) -> tuple[Pairing, Comparison | None]:
    if new.plain is old:
        return of_outputs(old, new), None
    # Next to a live program the subject must be the file, which runs in a child.
    is_swapped, comparison = new.is_live and not old.is_live, compare(old.flow, new.flow)
    order = -1 if is_swapped else 1
    reference, subject = (old, new)[::order]
    pairs = [(new, old) if is_swapped else (old, new) for old, new, _ in comparison.pairs]
    # The names in a trace only count its ops.
    hints = hints_from(pairs, reference.wiring, subject.wiring, by_name=not reference.is_live)
    _note_outputs(hints, reference, subject)
    hints.is_unchanged = comparison.same
    hints.has_edits = bool(comparison.changes)
    _note_changes(hints, comparison, is_swapped)
    hints.doubtful_bounds -= _dead(subject.wiring)
    hints.their_doubtful_bounds -= _dead(reference.wiring)
    return Pairing(old, new, hints, is_swapped), comparison


def of_outputs(old: Runnable, new: Runnable) -> Pairing:
    """Return enough of a pairing to compare whole runs."""
    _note_outputs(hints := Hints({}), old, new)
    return Pairing(old, new, hints, is_swapped=False)


def of_dump(old: Runnable, new: Runnable) -> Pairing:
    dump = new if isinstance(new, Recorded) else old
    assert isinstance(dump, Recorded)
    wiring = dump.wiring
    return Pairing(
        old, new, hints_for_dump(wiring, dump.values.keys() - wiring.inputs), dump is new
    )


def _note_outputs(hints: Hints, reference: Runnable, subject: Runnable) -> None:
    outputs = list(_paired_outputs(reference, subject))
    hints.output_names = [name for name, _, _ in outputs]
    hints.outputs = [(ours, theirs) for _, ours, theirs in outputs]


def _note_changes(hints: Hints, comparison: Comparison, is_swapped: bool) -> None:
    """Note the ops that the diff calls changed, and among them those whose bounds may differ."""
    old, new = comparison.old, comparison.new
    changed, doubtful = (set[int](), set[int]()), (set[int](), set[int]())
    pieces = [(it.removed, it.added) for it in comparison.rewrites]
    pieces += (([it.old], [it.new]) for it in comparison.changes)
    pieces += (
        (_takers(comparison.old_flow, it.old), _takers(comparison.new_flow, it.new))
        for it in comparison.changes
        if it.new.meaning.kind is Kind.CONSTANT
    )
    keeps_bounds = {*_bounds(old, old.nodes.values())} == {*_bounds(new, new.nodes.values())}
    for piece in pieces:
        its_bounds = [_bounds(model, ops) for model, ops in zip((old, new), piece, strict=True)]
        differ = its_bounds[0] != its_bounds[1] or math.inf in its_bounds[0]
        for at, model in enumerate((old, new)):
            changed[at].update(op.id for op in piece[at])
            bounded = (op for op in piece[at] if differ and stated_bounds(model, op))
            on_top = set(model.main.nodes) if differ else ()  # the others cannot be forced
            doubtful[at].update(op.id for op in bounded if op.id in on_top or not keeps_bounds)
    for change in comparison.changes:
        ends = open_ends(old, change.old), open_ends(new, change.new)
        if ends[0] and ends[1] and len(ends[0]) == len(ends[1]) and ends[0] != ends[1]:
            doubtful[not is_swapped].add((change.old if is_swapped else change.new).id)
    hints.their_changed, hints.changed = changed[:: -1 if is_swapped else 1]
    hints.their_doubtful_bounds, hints.doubtful_bounds = doubtful[:: -1 if is_swapped else 1]


def _dead(wiring: Wiring) -> set[int]:
    """Return the ops that lead to no output, such as a trace's checks of its inputs."""
    return wiring.position.keys() - {op.id for op in wiring.behind(wiring.outputs)}


def _takers(flow: Flow, op: Node) -> list[Node]:
    return [user for id in results(op) for user in flow.users.get(id, ())]


def _bounds(model: Model, ops: Iterable[Node]) -> list[float]:
    ops = [*ops]
    fused = filter(None, (op.meaning.arguments.get("activation_bound") for op in ops))
    return sorted(
        [*fused, *(it for op in ops if has_bounds(op) for it in stated_bounds(model, op))]
    )


def _paired_outputs(reference: Runnable, subject: Runnable) -> Iterator[tuple[str, int, int]]:
    """Yield each output's name and its two values: by name, key or field, and else in order."""
    if not reference.is_live:
        wirings = reference.wiring, subject.wiring
        for ours, theirs in paired(wirings[0], wirings[0].outputs, wirings[1], wirings[1].outputs):
            yield subject.wiring.name(ours), ours, theirs
        return
    own, others = _results(subject), _results(reference)
    if not subject.is_live and len(own) < len(others):
        others = {name: id for name, id in others.items() if id not in reference.optional_outputs}
    is_by_name = own.keys() <= others.keys() or (subject.is_live and own.keys() & others.keys())
    if is_by_name:
        yield from ((name, id, others[name]) for name, id in own.items() if name in others)
        lone = [
            [it for it in a if it.endswith(GRADIENT) and it not in b]
            for a, b in ((own, others), (others, own))
        ]
        if len(lone[0]) == len(lone[1]):
            yield from ((a, own[a], others[b]) for a, b in zip(*lone, strict=True))
    else:
        yield from (
            (name, id, it) for (name, id), it in zip(own.items(), others.values(), strict=False)
        )
    for place, ours in subject.arguments.items():
        theirs = reference.arguments.get(place, -1)
        if theirs >= 0 and not (
            ours in subject.wiring.inputs and theirs in reference.wiring.inputs
        ):
            yield place, ours, theirs


def _results(side: Runnable) -> dict[str, int]:
    named = zip(side.output_names, side.wiring.outputs, strict=True)
    return {name: id for name, id in named if name not in side.arguments}


def _all_values(program: Program, inputs: Mapping[int, Array], folder: Path) -> Store:
    store = Store(folder)
    for id, tensor in program.values(inputs):
        store[id] = tensor
    return store


def _locate(
    subject: Program, side: Runnable, inputs: dict[int, Array], question: Question, failure: str
) -> Findings:
    folder = jobs.scratch_folder()
    with ExitStack() as stack:
        if isinstance(side, Recorded):
            reference = Reference(side.wiring, side.values.items(), folder)
        else:
            program = stack.enter_context(side.opened())
            reference = Reference(side.wiring, program.values(inputs), folder, program)
        if not failure:
            return judge(subject, reference, question, folder)
        culprit = culprit_of_failure(subject, reference, question.inputs, question.hints, failure)
        return Findings(culprits=[culprit] if culprit else [])
