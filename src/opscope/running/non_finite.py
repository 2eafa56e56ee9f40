"""Finds the ops of one model that make NaN or infinity, and the values that float16 cannot hold."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from opscope.ir import Node, TensorType
from opscope.ir.kinds import Kind
from opscope.running.closeness import UNLIKE, Deviation, is_real, numbers
from opscope.running.feeding import Feeding
from opscope.running.findings import (
    Culprit,
    Findings,
    OutputError,
    Overflow,
    Statistics,
    Unjudged,
    Wanted,
    statistics_of,
)
from opscope.running.inputs.feeds import Sample
from opscope.running.program import Program, Slice, Tensor, flattened
from opscope.running.runnable import Runnable
from opscope.running.tensors import Array
from opscope.running.whole import attempt
from opscope.running.wiring import Wiring
from opscope.support.child import progress
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_LARGEST_FLOAT16 = 65504.0
_MOST_SLICES = 20


def inspect(program: Program, inputs: dict[int, Array], wanted: Wanted) -> Findings:
    """Run a model, and return the ops that make NaN or infinity without inheriting it."""
    return _Inspector(program, wanted).findings(inputs)


def first_sample(program: Program, side: Runnable, feeding: Feeding) -> tuple[Sample, str]:
    """Return the first sample whose outputs are not finite, or else the first, with a note."""
    first = None
    for number, fed in enumerate(feeding.each_sample([side]), 1):
        assert fed.sample
        progress(feeding.progress(number))
        run, first = attempt(program.run_rounded, fed.inputs[0]), first or fed.sample
        if run.failure:
            raise OpscopeError(f"{fed.name}: {run.failure}")
        if not are_finite(run.values.values()):
            return fed.sample, f"the first sample whose outputs are not finite is {fed.name}"
    assert first
    return first, f"the outputs are finite on {feeding.origin_of(number)}"


def are_finite(tensors: Iterable[Tensor]) -> bool:
    arrays = (it for it in map(flattened, tensors) if is_real(it.dtype))
    return all(np.isfinite(numbers(it)).all() for it in arrays)


def with_nan(wiring: Wiring, outputs: dict[int, Tensor]) -> list[OutputError]:
    arrays = ((wiring.name(id), flattened(outputs[id])) for id in wiring.outputs)
    spoiled = ((name, it) for name, it in arrays if statistics_of(it, with_histogram=False).nan)
    return [OutputError(name, _non_finite(it), False) for name, it in spoiled]


class _Inspector:
    def __init__(self, program: Program, wanted: Wanted) -> None:
        self._program, self._wiring, self._wanted = program, program.wiring, wanted
        self._found = Findings()
        self._seen: dict[int, Statistics] = {}
        self._spoiled: set[int] = set()
        """The values with NaN or infinity that nobody meant, as against that of a mask."""
        self._blamed: dict[int, int] = {}

    def findings(self, inputs: dict[int, Array]) -> Findings:
        wiring, found = self._wiring, self._found
        outputs = set(wiring.outputs)
        for id, tensor in self._program.values(inputs):
            array = flattened(tensor)
            self._seen[id] = statistics_of(array, with_histogram=self._wanted.statistics)
            if (op := wiring.producer.get(id)) and is_real(array.dtype):
                self._look_at(op, id, array)
            elif id in inputs and self._seen[id].nan:
                self._spoiled.add(id)
                found.notes.append(f"the input {quoted(wiring.name(id))} holds NaN")
            if id in outputs:
                is_sound = id not in self._spoiled and not self._seen[id].nan
                its_deviation = Deviation() if is_sound else _non_finite(array)
                found.outputs.append(OutputError(wiring.name(id), its_deviation, is_sound))
                if is_sound and self._seen[id].infinite:
                    name = quoted(wiring.name(id))
                    found.notes.append(
                        f"the output {name} holds infinity, from a constant or an input"
                    )
        if with_bodies := tuple(op for op in wiring.ops if op.bodies):
            what = "the values inside ops with bodies, of which only the results were looked at"
            found.unjudged.append(Unjudged(what, (), with_bodies))
        found.pieces = len(self._seen)
        found.new_values = self._seen if self._wanted.statistics else {}
        if self._wanted.slices:
            self._add_slices(inputs)
        return found

    def _look_at(self, op: Node, value: int, array: Array) -> None:
        made, found = self._seen[value], self._found
        given = [self._seen[id] for id in self._wiring.needs[op.id]]
        if (
            self._wiring.kind(op) == Kind.FILL
        ):  # it holds what it was told to, or is not yet written
            return
        if _largest(made) > _LARGEST_FLOAT16 >= max(map(_largest, given), default=0):
            found.overflows.append(Overflow(op, self._wiring.name(value), _largest(made)))
        if not (made.nan or made.infinite):
            return
        if self._spoiled.isdisjoint(self._wiring.needs[op.id]):
            operands = list(self._operands(op))
            settings = [it for it in op.attributes.values() if isinstance(it, float)]
            is_meant = any(it.infinite for *_, it in operands) or any(map(math.isinf, settings))
            is_meant &= op.meaning.kind.category not in ("contraction", "normalization") and (
                op.meaning.kind not in (Kind.MUL, Kind.DIV)
                or all(it.infinite <= 1 or not it.least for *_, it in operands)
            )
            if is_meant and not made.nan:
                return
            if op.id not in self._blamed:
                self._blamed[op.id] = value
                facts = [f"{role}: {its_type}, {in_words(it)}" for role, its_type, it in operands]
                name = self._wiring.name(value)
                found.culprits.append(Culprit([], [op], name, _non_finite(array), facts=facts))
        self._spoiled.add(value)

    def _operands(self, op: Node) -> Iterator[tuple[str, str, Statistics]]:
        """Yield the role, the type and the numbers of all that an op reads."""
        roles = {id: op.role(at) for at, id in enumerate(op.operands)}
        for id in self._wiring.taken(op):
            value = self._wiring.model.values[id]
            role = f"{roles.get(id, 'captured')} {quoted(value.name)}"
            if id in self._seen:
                yield role, str(value.type or "tensor"), self._seen[id]
            elif (literal := self._program.literal(id)) is not None:
                its_type = TensorType(literal.dtype.name, literal.shape)
                yield role, str(its_type), statistics_of(literal, with_histogram=False)

    def _add_slices(self, inputs: dict[int, Array]) -> None:
        wiring, blamed = self._wiring, list(self._blamed.values())[:_MOST_SLICES]
        ops = [wiring.producer[id] for id in blamed]
        wanted = {*blamed, *(id for op in ops for id in wiring.needs[op.id])}
        run = self._program.values(inputs, wiring.behind(blamed))
        kept: dict[int, Tensor] = {id: tensor for id, tensor in run if id in wanted}
        for number, (op, value) in enumerate(zip(ops, blamed, strict=True), 1):
            part = Slice(
                [op], {id: kept[id] for id in wiring.needs[op.id]}, {}, {value: kept[value]}
            )
            for name, content in self._program.files(part, "new").items():
                self._found.files[f"culprit_{number}/{name}"] = content


def in_words(statistics: Statistics) -> str:
    least, greatest = statistics.least, statistics.greatest
    parts = [] if least is None else [f"from {least:.4g} to {greatest:.4g}"]
    parts = [f"all {least:.4g}"] if parts and least == greatest else parts
    if statistics.nan:
        parts.append(f"{statistics.nan:,} NaN")
    if statistics.infinite:
        parts.append(f"{statistics.infinite:,} infinite")
    return ", ".join(parts) or "empty"


def _largest(statistics: Statistics) -> float:
    return max(abs(statistics.least or 0), abs(statistics.greatest or 0))


def _non_finite(array: Array) -> Deviation:
    row = numbers(array)
    places = np.flatnonzero(~np.isfinite(row))
    first = int(places[0]) * array.size // row.size
    index = tuple(map(int, np.unravel_index(first, array.shape)))
    return UNLIKE._replace(place=index, actual=float(row[places[0]]), non_finite=len(places))
