"""A repair from start to end."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from opscope.ir import Node
from opscope.running import jobs, pairing, tables
from opscope.running.feeding import feeding_of
from opscope.running.findings import Culprit, Findings, Measured, Method
from opscope.running.inputs.samples import data_set
from opscope.running.locating.harms import Aim, Harms
from opscope.running.locating.reference import Reference
from opscope.running.program import Program
from opscope.running.registry import runnable
from opscope.running.repairing.choosing import Chooser, Point
from opscope.running.repairing.costs import Costs
from opscope.running.repairing.splicing import spliced, unchanged
from opscope.running.runnable import Given
from opscope.running.splice import Splice
from opscope.running.standard import Standard
from opscope.running.survey import Survey, survey_as_deployed
from opscope.running.verdict import note_what_one_side_lacks
from opscope.support.child import progress
from opscope.support.errors import OpscopeError

_MOST_EXPLAINED = 20
_EXACT = "float32", "float64"


@dataclass
class Repaired:
    before: Measured
    after: Measured
    """Of the model that was written, or if the standard is not met, of the best one."""
    sizes: tuple[int, int, int]
    """The bytes of the weights of OLD, NEW and that model."""
    restored: list[Culprit] = field(default_factory=list)
    exclusions: dict[str, list[str]] = field(default_factory=dict)
    """The option of the converter that keeps ops in float, with their names."""
    pieces: int = 0
    method: Method | None = None
    curve: list[Point] = field(default_factory=list)
    runs: int = 0

    @property
    def restored_ops(self) -> list[Node]:
        return [*{op.id: op for piece in self.restored for op in piece.old}.values()]


class _Candidate(NamedTuple):
    splice: Splice
    restored: list[Culprit]
    size: int


class Repairer:
    def __init__(self, old: object, new: object, given: Given, standard: Standard) -> None:
        if any(callable(it) and not hasattr(it, "model_proto") for it in (old, new)):
            raise OpscopeError("repair takes two ONNX models; export the program first")
        self._given, self.standard = given._replace(inputs=data_set(given.inputs)), standard
        self.old, self.new = runnable(old, self._given), runnable(new, self._given)
        if odd := [it.name for it in (self.old, self.new) if it.suffix != ".onnx"]:
            raise OpscopeError(f"{odd[0]}: repair takes two ONNX models")
        self._feeding = feeding_of([self.old, self.new], self._given)
        self._pairing, _ = pairing.of_models(self.old, self.new)
        note_what_one_side_lacks(found := Findings(), self._pairing, self._feeding)
        if found.is_undecided:
            raise OpscopeError(
                f"{self.new.name}: cannot be repaired without {found.unjudged[-1].what}"
            )
        for side in (it for it in (self.old, self.new) if it.wiring.random):
            op = side.wiring.model.nodes[min(side.wiring.random)]
            raise OpscopeError(
                f"{side.name}: {op.op} draws random numbers, so no two runs compare; "
                "export the model with its noise as an input"
            )

    def run(self, path: Path) -> Repaired:
        """Write the repaired model, with any file of weights beside it."""
        return jobs.where_they_run([self.old, self.new], self._repaired, path)

    def _repaired(self, path: Path) -> Repaired:
        before, used = survey_as_deployed(self._pairing, self._feeding, self.standard)
        sizes = [
            sum(map(it.bytes_of, it.literals(it.ops))) for it in (self.old.wiring, self.new.wiring)
        ]
        found = Repaired(before.measured, before.measured, (sizes[0], sizes[1], sizes[1]))
        with self.old.opened() as old, used.new.opened() as new:
            if before.measured.is_met:
                new.write(unchanged(new.wiring), old, path)
                return found
            for splice, restored, size in self._candidates(old, new, before, found):
                found.restored = restored
                progress(f"writing {path.name}")
                new.write(splice, old, path)
                found.after, found.sizes = self._measured(path), (sizes[0], sizes[1], size)
                if found.after.is_met:
                    break
            if any(it.precision not in _EXACT for it in found.restored):
                found.exclusions = new.exclusions([(it.old, it.new) for it in found.restored])
        after = found.after
        final = Point(len(found.restored), found.sizes[2], after.metrics, after.is_met)
        points = [final, *(it for it in found.curve if it[:2] != final[:2])]
        found.curve = sorted(points, key=lambda it: (it.pieces > 0, it.size, it.pieces))
        return found

    def _candidates(
        self, old: Program, new: Program, before: Survey, found: Repaired
    ) -> Iterator[_Candidate]:
        """Search, and note how in what is `found`. The pieces' sessions are gone on return."""
        folder, (theirs, ours), hints = (
            jobs.scratch_folder(),
            before.samples[0].inputs,
            self._pairing.hints,
        )
        progress("pairing the values of both models")
        hints.changed_tables = tables.changed(self._pairing)
        aim = Aim(self.standard, [it.inputs[0] for it in before.samples])
        harms = Harms(
            new, Reference(old.wiring, old.values(theirs), folder, old), ours, hints, aim, folder
        )
        partition, entries, costs = harms.partition, harms.entries, Costs(harms.partition)
        chooser = Chooser(harms, costs)
        choices = [[it for it in entries if it in chosen] for chosen in chooser.candidates()]
        found.method = harms.explained(choices[0][:_MOST_EXPLAINED])
        Findings(ranking=[*entries.values()]).give_equal_causes_one_text()
        found.pieces, found.curve, found.runs = len(entries), chooser.curve, harms.bench.runs
        return (
            _Candidate(spliced(partition, it), [entries[one] for one in it], costs.size(set(it)))
            for it in choices
        )

    def _measured(self, path: Path) -> Measured:
        written = runnable(path, self._given)
        feeding = replace(self._feeding, names=feeding_of([self.old, written], self._given).names)
        pair = pairing.of_outputs(self.old, written)
        return survey_as_deployed(pair, feeding, self.standard)[0].measured
