"""Runs the subject so that no op inherits an error that can be taken from it.

A result that agrees with a value of the reference is *matched*, and its users get the reference's
tensor in its place. Any other is *unmatched*: it is either a step inside a rewrite, or wrong.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.running.closeness import (
    FLOAT32,
    FLOAT64,
    INT8,
    Precision,
    Tolerance,
    error_of,
    is_overflown,
    is_real,
    is_text,
    is_unharmed,
    lost_group,
    magnitude,
    name_of,
    precision_of,
)
from opscope.running.locating.hints import Hints
from opscope.running.locating.layouts import Layout, layouts
from opscope.running.locating.reference import Reference
from opscope.running.precisions import Scaling, precision_of_op, scalings
from opscope.running.program import Program, Tensor, flattened
from opscope.running.store import Store
from opscope.running.tensors import Array
from opscope.running.wiring import results
from opscope.support.errors import OpscopeError

_MOST_CANDIDATES = 32
_MOST_SOURCES = 4
_SAMPLE = 48
_SCATTERED = np.arange(_SAMPLE) * 2654435761
_UNRELATED = 0.7  # an error that no tolerance comes near
_FEWEST_ELEMENTS_TO_GUESS = 16  # fewer can agree by chance, at a coarse precision
_MOST_GROWTH = 4  # of the tolerance, along a row of unmatched values


class Match(NamedTuple):
    """A value's counterpart in the reference."""

    theirs: int
    layout: Layout
    error: float = 0.0
    """The relative error of the piece that made the value."""
    is_ambiguous: bool = False
    """Whether another value of the reference was near enough too."""


class Trail(NamedTuple):
    """What lies between a value and the matches before it."""

    precision: Precision = FLOAT64
    depth: int = 0
    sources: tuple[int, ...] = ()
    """The last few of those matches' counterparts."""
    has_overflow: bool = False


class MatchedRun:
    """The subject's values, each computed when it is first asked for."""

    def __init__(
        self,
        program: Program,
        inputs: dict[int, Array],
        reference: Reference,
        hints: Hints,
        tolerance: Tolerance,
        folder: Path,
    ) -> None:
        self.program, self.wiring = program, program.wiring
        self.reference, self.hints, self.tolerance = reference, hints, tolerance
        self.outputs = dict(reversed(hints.outputs))
        self.matches: dict[int, Match] = {}
        self.trails: dict[int, Trail] = {}
        self.dtypes = {id: name_of(array.dtype) for id, array in inputs.items()}
        self.has_lost_groups = False
        """Whether the outputs differ, so that an op that wipes out a channel is to blame."""
        self.failed: set[int] = set()
        """The values that could not be computed from what their producers were fed."""
        self.imposed: dict[int, Match | None] = {}
        """The values whose match is decided, whatever their numbers say."""
        self._done = set[int]()
        self._their_precisions = self._coarse_ops_of_the_reference()
        self._their_coarsest = max(self._their_precisions.values(), default=FLOAT64)
        self._own, self._scalings = Store(folder), scalings(self.wiring)
        for id, array in inputs.items():
            self._own[id], self.trails[id] = array, Trail()
            if (theirs := hints.inputs.get(id)) in reference.records:
                self.matches[id] = Match(theirs, Layout(array.shape, array.dtype, array.shape))

    def fed(self, value: int) -> Tensor:
        """Return the tensor that a value's users get."""
        match = self.matches.get(value)
        return match.layout.fed(self.reference[match.theirs]) if match else self._own[value]

    def own(self, value: int) -> Tensor:
        """Return the tensor that a value's producer made."""
        return self._own[value] if value in self._own else self.fed(value)

    def evaluate(self, op: Node) -> None:
        """Compute an op's results, and whatever they need that is not there yet."""
        wiring = self.wiring
        missing = wiring.upstream(
            wiring.needs[op.id], lambda id: wiring.producer[id].id in self._done
        )
        for one in wiring.in_order([op, *missing]) if op.id not in self._done else ():
            self._compute(one)

    def impose(self, value: int, match: Match | None) -> None:
        """Match a value here, or nowhere, and forget all that was computed from it."""
        self._own[value], self.imposed[value] = self.own(value), match
        self._set(value, match)

    def withdraw(self, value: int, match: Match | None) -> None:
        """Undo `impose`, for a value that had this match before."""
        del self.imposed[value]
        self._set(value, match)

    def firsts(self, values: Iterable[int]) -> dict[int, int]:
        """Map the first of each group of equal reference values to the value that matches it."""
        first = self.reference.first
        return {first(self.matches[id].theirs): id for id in values if id in self.matches}

    def only_passes_on(self, value: int) -> bool:
        """Return whether an op returns its operand, where neither its kind nor the diff say so."""
        producer, first = (
            self.wiring.producer[value],
            self.reference.first(self.matches[value].theirs),
        )
        operand = self.firsts(self.wiring.needs[producer.id]).get(first)
        if operand is None or self.wiring.kind(producer) == Kind.RESHAPE:
            return False
        counterpart = self.reference.wiring.model.nodes.get(
            self.hints.kept_ops.get(producer.id, -1)
        )
        records = (
            (self.reference.records.get(id) for id in results(counterpart)) if counterpart else ()
        )
        does_the_same = any(record and record.first == first for record in records)
        return (
            not does_the_same
            and self.dtypes[value] == self.dtypes[operand]
            and self.wiring.kind(producer) != Kind.DEQUANTIZE
        )

    def scaling(self, value: int, array: Array) -> Scaling | None:
        return self._scalings.get(value) if array.dtype.kind in "iu" else None

    def precision(self, value: int, theirs: int) -> Precision:
        """Return the coarsest format between a value or its counterpart and the last matches."""
        trail, reference, wiring = self.trails[value], self.reference, self.reference.wiring
        own = max(trail.precision, precision_of(name_of(reference.records[theirs].dtype)))
        if not self._their_precisions:
            return own
        sources = {reference.first(id) for id in trail.sources}
        start = min(map(reference.position, trail.sources), default=-1)

        def is_behind(id: int) -> bool:
            is_source = id in reference.records and reference.first(id) in sources
            return id != theirs and (
                is_source or (id in wiring.varying and reference.position(id) <= start)
            )

        ops = islice(wiring.upstream([theirs], is_behind), _MOST_CANDIDATES)
        return max([own, *(self._their_precisions.get(op.id, own) for op in ops)])

    def allows(self, value: int, theirs: int, actual: Array) -> bool:
        trail, expected = self.trails[value], self.reference[theirs]
        precision = self.precision(value, theirs)
        if self.outputs.get(value) == theirs and self.loses_a_group(expected, actual, precision):
            return False
        if trail.has_overflow and not (
            self.tolerance.is_given or is_unharmed(expected, actual, precision)
        ):
            return False
        growth = min(math.sqrt(max(trail.depth / 4, 1)), _MOST_GROWTH)
        rtol = min(precision.piece * growth, precision.output)
        return self.tolerance.allows(expected, actual, rtol, precision)

    def loses_a_group(self, expected: Array, actual: Array, precision: Precision) -> bool:
        """Return whether quantizing an output wipes out a channel, which its norm would hide."""
        is_judged = precision >= INT8 and not self.tolerance.is_given and is_real(expected.dtype)
        return (
            is_judged
            and self.has_lost_groups
            and expected.shape == actual.shape
            and bool(lost_group(expected, actual, precision.output))
        )

    def _coarse_ops_of_the_reference(self) -> dict[int, Precision]:
        wiring, kept = self.reference.wiring, set(self.hints.kept_ops.values())
        dtypes = {id: name_of(record.dtype) for id, record in self.reference.records.items()}
        found = (
            (op.id, precision_of_op(wiring, op, dtypes, with_quantizing=op.id not in kept))
            for op in wiring.ops
        )
        return {id: precision for id, precision in found if precision.is_coarse}

    def layouts(self, value: int, array: Array, theirs: int) -> Iterator[Layout]:
        record = self.reference.records[theirs]
        if self.outputs.get(value) == theirs:  # its callers would not undo another layout
            if array.shape == record.shape:
                yield Layout(array.shape, array.dtype, array.shape)
        else:
            yield from layouts(array, record.shape, record.dtype, self.scaling(value, array))

    def _set(self, value: int, match: Match | None) -> None:
        self.matches.pop(value, None)
        self.matches.update({value: match} if match else {})
        stale = [value]
        while stale:
            for user in self.wiring.users.get(stale.pop(), []):
                if user.id in self._done:
                    self._done.remove(user.id)
                    stale += results(user)

    def _compute(self, op: Node) -> None:
        needs, made = self.wiring.needs[op.id], dict[int, Tensor]()
        self._done.add(op.id)
        if self.failed.isdisjoint(needs):
            try:
                made = self.program.run(op, {id: self.fed(id) for id in needs})
            except OpscopeError:  # it ran on its own values, so one that was tried does not fit
                made = {}
        self.dtypes |= {
            id: name_of(it.dtype) for id, it in made.items() if isinstance(it, np.ndarray)
        }
        trail = self._trail(op)
        if trail.precision.is_coarse and any(map(is_overflown, made.values())):
            trail = trail._replace(has_overflow=True)
        for id in results(op):
            self.trails[id] = trail
            self.matches.pop(id, None)
            self._own.discard(id)
            if id not in made:
                self.failed.add(id)
                continue
            self.failed.discard(id)
            is_last = id in self.outputs and not self.wiring.users.get(id, [])
            tensor = flattened(made[id]) if is_last else made[id]
            if match := self.imposed[id] if id in self.imposed else self._match(id, tensor):
                self.matches[id] = match
            if not match or match.error or id in self.imposed:
                self._own[id] = tensor

    def _trail(self, op: Node) -> Trail:
        # An op that the reference has too must compute the very same, even if it quantizes.
        is_new = op.id not in self.hints.kept_ops
        precision = precision_of_op(self.wiring, op, self.dtypes, with_quantizing=is_new)
        depth, sources = 0, set[int]()
        shape_operands = self.wiring.model.traits_of(op).shape_operands
        only_shapes = {id for at, id in enumerate(op.operands) if at in shape_operands}
        for id in self.wiring.needs[op.id]:
            match, trail = self.matches.get(id), self.trails[id]
            if not match or match.is_ambiguous or match.layout.scaling:
                precision = max(precision, trail.precision)
            depth = depth if match else max(depth, trail.depth)
            if id not in only_shapes:
                sources.update([match.theirs] if match else trail.sources)
        latest = sorted(sources, key=self.reference.position, reverse=True)[:_MOST_SOURCES]
        unmatched = (self.trails[id] for id in self.wiring.needs[op.id] if id not in self.matches)
        return Trail(precision, depth + 1, tuple(latest), any(it.has_overflow for it in unmatched))

    def _match(self, value: int, array: Tensor) -> Match | None:
        """Return the nearest of the reference's values that agree with this one."""
        if not isinstance(array, np.ndarray):
            return None
        reference, records = self.reference, self.reference.records
        likely = (
            [self.outputs[value]] if value in self.outputs else self.hints.likely.get(value, [])
        )
        candidates = likely = [id for id in likely if id in records]
        if not (value in self.outputs or self.hints.is_complete):
            size = magnitude(array)
            first = reference.identical(array, size)
            hinted = [id for id in likely if reference.first(id) == first]
            if first is not None and (hinted or self._is_plausible(value, first)):
                same = hinted + reference.in_each_shape(first, array.shape)
                theirs = min(same, key=lambda id: records[id].shape != array.shape)
                return Match(theirs, Layout(array.shape, array.dtype, records[theirs].shape))
            candidates = likely + self._as_large(value, array, size)
        found: dict[int, Match] = {}
        for theirs in candidates:
            if reference.first(theirs) not in found and (
                match := self._agreeing(value, array, theirs)
            ):
                is_safe = theirs in likely or array.size >= _FEWEST_ELEMENTS_TO_GUESS
                if is_safe or match.error <= FLOAT32.piece:
                    found[reference.first(theirs)] = match
        if not found:
            return None
        best = min(
            found.values(), key=lambda it: (float(f"{it.error:.1e}"), not it.layout.is_direct)
        )
        rivals = [
            it for it in found.values() if not math.isclose(it.error, best.error, rel_tol=0.01)
        ]
        return best._replace(is_ambiguous=bool(rivals) and best.error > FLOAT32.piece)

    def _is_plausible(self, value: int, theirs: int) -> bool:
        """Return whether the reference makes a value no sooner than what this one is made of.

        If a branch wrongly gives zeros, the sum after it equals a value from before the branch.
        """
        reference = self.reference
        if value in self.hints.trusted and reference.first(theirs) not in reference.telling:
            return False  # a mask that equals another than its counterpart does so by chance
        sources = (
            reference.first(id)
            for id in self.trails[value].sources
            if id in reference.wiring.varying
        )
        latest = max(
            (reference.position(id) for id in sources if id in reference.telling), default=-1
        )
        return reference.position(reference.twins[reference.first(theirs)][-1]) >= latest

    def _as_large(self, value: int, array: Array, size: float) -> list[int]:
        """Return the values whose norm suits this one, starting where the reference has got to."""
        reference, trail = self.reference, self.trails[value]
        coarsest = max([trail.precision, FLOAT32, self._their_coarsest])
        slack = 2 * max(coarsest.output, self.tolerance.rtol or 0)
        found = reference.about_as_large(array, size, slack)
        if scaling := self.scaling(value, array):
            real = scaling.real(array)
            found += reference.about_as_large(real, magnitude(real), slack)
        here = max(map(reference.position, trail.sources), default=0)
        found = [
            id
            for id in found
            if array.size / 16 <= math.prod(reference.records[id].shape) <= array.size
        ]
        found.sort(key=lambda id: abs(reference.position(id) - here))
        plausible = islice((id for id in found if self._is_plausible(value, id)), _MOST_CANDIDATES)
        return [id for first in plausible for id in reference.in_each_shape(first, array.shape)]

    def _agreeing(self, value: int, array: Array, theirs: int) -> Match | None:
        found = None
        for layout in self.layouts(value, array, theirs):
            expected, actual = self.reference[theirs], layout.seen(array)
            if not self.tolerance.is_given and _are_plainly_unlike(expected, actual):
                continue
            if self.allows(value, theirs, actual):
                match = Match(theirs, layout, error_of(expected, actual))
                found = match if not found or match.error < found.error else found
                if match.error <= FLOAT32.piece:
                    break
        return found


def _are_plainly_unlike(expected: Array, actual: Array) -> bool:
    """Tell by a few elements, which spares most candidates a look at all."""
    if expected.size < 16 * _SAMPLE or is_text(expected):
        return False
    places = _SCATTERED % expected.size
    a, b = expected.flat[places], actual.flat[places]
    is_dense = min(np.count_nonzero(a), np.count_nonzero(b)) > _SAMPLE / 4
    return bool(is_dense) and _UNRELATED < error_of(a, b) < math.inf
