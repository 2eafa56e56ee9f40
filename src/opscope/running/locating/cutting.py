"""Finds what a compiler gets wrong, by compiling ever smaller slices of a model.

Asking for a value inside a slice could undo the very fusion that is wrong. So each slice is fed the
values of a run op by op, and only what leaves it is compared.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from opscope.ir import Node
from opscope.running import jobs
from opscope.running.closeness import (
    FLOAT32,
    UNLIKE,
    Deviation,
    Precision,
    Tolerance,
    deviation,
)
from opscope.running.findings import Culprit, Findings, Trial, Wanted
from opscope.running.gradients import noise_levels
from opscope.running.precisions import coarsest
from opscope.running.program import Program, Slice, flattened
from opscope.running.reducing.search import smallest
from opscope.running.slices import slice_of
from opscope.running.store import Store
from opscope.running.tensors import Array, as_npz
from opscope.shapes.pinning import open_sizes
from opscope.support.child import progress
from opscope.support.errors import OpscopeError
from opscope.support.words import plural

_MOST_CULPRITS = 5
_MOST_TRIES = 80
"""For one culprit. Errors that only add up would take tries for each op."""


class _Fault(NamedTuple):
    part: Slice
    value: str
    deviation: Deviation
    failure: str = ""


class _TooManyTriesError(Exception):
    pass


def by_cutting(
    program: Program,
    inputs: Mapping[int, Array],
    trial: Trial,
    tolerance: Tolerance,
    wanted: Wanted,
) -> Findings:
    """Return the smallest slices that fail as the trial did, or else that give other numbers."""
    values = Store(jobs.scratch_folder())
    for id, tensor in program.values(inputs):
        values[id] = tensor
    if trial.failure or not (exact := program.in_float32()):
        found = _Cuts(program, values, tolerance, fails=bool(trial.failure)).findings(wanted)
        if not (found.culprits or found.notes or found.unjudged or trial.agree):
            found.notes.append("no slice of NEW goes wrong when it is compiled by itself")
        return found
    found = _Cuts(exact, values, tolerance).findings(wanted)
    if not (found.culprits or trial.agree):
        found = _Cuts(program, values, tolerance).findings(wanted)
        found.cause = f"the runtime computes in {program.wiring.computes_in.name}"
        for culprit in found.culprits:
            culprit.why = f"{found.cause}, and in float32 it agrees"
        found.notes.append("in float32 the runtime agrees; add :float32 to --on to judge that")
    return found


class _Cuts:
    def __init__(
        self, program: Program, values: Store, tolerance: Tolerance, *, fails: bool = False
    ) -> None:
        self._program, self._wiring, self._values = program, program.wiring, values
        self._tolerance, self._fails = tolerance, fails
        self._keeps_sizes_open, self._tries, self._failure = False, 0, ""

    def findings(self, wanted: Wanted) -> Findings:
        found, wiring = Findings(), self._wiring
        unwritten = (op.id for op in wiring.ops if self._program.leaves_unwritten(op))
        left_out = {*wanted.known, *wiring.random, *unwritten}
        noise = noise_levels(wiring, ((id, self._values[id]) for id in wiring.passed))
        ends = (id for id in wiring.outputs if id not in noise)
        ops = [op for op in wiring.behind(ends) if op.id not in left_out]
        for number, fault in enumerate(self._faults(ops, found), wanted.first_number):
            found.culprits.append(self._culprit(fault))
            if wanted.slices:
                right = {wiring.name(id): flattened(it) for id, it in fault.part.outputs.items()}
                files = self._program.files(fault.part, "new") | {"old.outputs.npz": as_npz(right)}
                found.files |= {f"culprit_{number}/{name}": it for name, it in files.items()}
        if self._failure and not found.culprits:
            found.leave_unjudged(f"slices that did not compile ({self._failure})")
        if random := [op for op in wiring.ops if op.id in wiring.random]:
            found.leave_unjudged("ops that draw random numbers", (), random)
        return found

    def _faults(self, ops: list[Node], found: Findings) -> Iterator[_Fault]:
        """Yield a smallest slice that is wrong, and then those among the other ops."""
        self._keeps_sizes_open = not (fault := self._fault(ops)) and bool(
            open_sizes(self._wiring.model)
        )
        fault = self._fault(ops) if self._keeps_sizes_open else fault
        suspects: list[Node] = []
        for _ in range(_MOST_CULPRITS):
            if not fault:
                return
            if not (fault := self._smallest(ops, fault, suspects)):
                found.notes.append("no few ops are wrong by themselves: small errors add up")
                return
            yield fault
            blamed, last = {op.id for op in fault.part.ops}, fault.part.ops[-1]
            ops = [op for op in ops if op.id not in blamed]
            suspects = [op for op in ops if op.op == last.op][:1]
            fault = self._fault(ops)
        if fault:
            found.notes.append("more ops are wrong, which were not looked for")

    def _smallest(self, ops: list[Node], fault: _Fault, suspects: list[Node]) -> _Fault | None:
        self._tries, faults = 0, {len(ops): fault}

        def is_wrong(candidate: Sequence[Node]) -> bool:
            if self._tries > _MOST_TRIES:
                raise _TooManyTriesError
            if found := self._fault(candidate):
                faults[len(candidate)] = found
            return bool(found)

        try:
            return faults[len(smallest(self._wiring, ops, is_wrong, suspects))]
        except _TooManyTriesError:
            return None

    def _fault(self, ops: Sequence[Node]) -> _Fault | None:
        if not ops:
            return None
        program, wiring = self._program, self._wiring
        self._tries += 1
        progress(f"compiling {plural(len(ops), 'op')}")
        part = slice_of(wiring, wiring.in_order(ops), self._values, self._keeps_sizes_open)
        try:
            made = program.run_slice(part)
        except OpscopeError as error:
            cause = str(error).removeprefix(f"{program.name}: ")
            self._failure = self._failure or cause
            return _Fault(part, "", UNLIKE, cause) if self._fails else None
        precision = self._precision(ops)
        rtol = min(precision.piece * math.sqrt(max(len(ops) / 4, 1)), precision.output)
        for id in () if self._fails else part.outputs:
            expected, actual = flattened(part.outputs[id]), flattened(made[id])
            if not self._tolerance.allows(expected, actual, rtol, precision):
                return _Fault(part, wiring.name(id), deviation(expected, actual))
        return None

    def _precision(self, ops: Sequence[Node]) -> Precision:
        return max(coarsest(self._wiring, ops, {}), self._wiring.computes_in, FLOAT32)

    def _culprit(self, fault: _Fault) -> Culprit:
        ops = [*fault.part.ops]
        precision = self._precision(ops).name
        found = Culprit([], ops, fault.value, fault.deviation, precision, is_the_runtimes=True)
        if fault.failure:
            found.why = fault.failure
        elif ops[1:]:
            found.why = "the runtime gets these ops wrong only together, as when it fuses them"
        else:
            found.why = "the runtime's kernel for this op gives other numbers"
        if self._keeps_sizes_open:
            found.facts.append("it shows only while the sizes are open")
        return found
