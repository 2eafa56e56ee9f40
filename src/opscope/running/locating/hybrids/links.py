"""The values that both models have, at which one's ops can take over from the other's."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from opscope.ir import Node
from opscope.running.closeness import (
    FLOAT32,
    INT8,
    Deviation,
    deviation,
    error_of,
    is_real,
    numbers,
)
from opscope.running.locating.hints import Hints
from opscope.running.locating.hybrids.converters import Converters
from opscope.running.locating.reference import Reference
from opscope.running.precisions import Scaling, precision_of_op
from opscope.running.program import Program, Tensor, flattened
from opscope.running.tensors import Array

_ALIKE = 0.5
_ALIKE_WITHOUT_A_HINT = 0.3
_MOST_GUESSES = 12
_MOST_SOURCES = 2


class Form(NamedTuple):
    """How one of our values holds the numbers of one of theirs."""

    theirs: int
    dtype: np.dtype[Any]
    their_dtype: np.dtype[Any]
    scaling: Scaling | None = None

    @property
    def is_plain(self) -> bool:
        return self.dtype == self.their_dtype

    def seen(self, ours: Tensor) -> Tensor:
        if self.is_plain:
            return ours
        return np.asarray(self.scaling.real(ours) if self.scaling else ours, self.their_dtype)

    def fed(self, theirs: Tensor) -> Tensor:
        if self.is_plain:
            return theirs
        with np.errstate(all="ignore"):
            stored = self.scaling.stored(theirs, self.dtype) if self.scaling else theirs
            return np.asarray(stored, self.dtype)


class Link(NamedTuple):
    theirs: int
    entry: int
    """Our value as it is computed, which theirs replaces."""
    exits: list[int]
    """What the converters of its own op make of it."""
    deviation: Deviation

    @property
    def error(self) -> float:
        return self.deviation.error

    @property
    def exit(self) -> int:
        """Our value that replaces theirs."""
        return self.exits[0] if self.exits else self.entry


class Linker:
    """Runs the subject on the reference's values. The diff suggests, and the numbers decide."""

    def __init__(self, subject: Program, reference: Reference, hints: Hints) -> None:
        self._subject, self._reference, self._hints = subject, reference, hints
        wiring = self._wiring = subject.wiring
        self._ops = wiring.behind(id for id, _ in hints.outputs)
        self.converters = Converters(wiring, self._ops, hints.kept_ops)
        self.links: dict[int, Link] = {}
        """By entry."""
        self.forms: dict[int, Form] = {}
        """Of each entry and exit."""
        self.dtypes: dict[int, str] = {}
        self._own_dtypes: dict[int, np.dtype[Any]] = {}
        self._scalings = self.converters.scalings
        self._ends = {self.converters.root(ours): theirs for ours, theirs in hints.outputs}
        self._taken = {*self._ends.values(), *hints.inputs.values()}
        roots = (id for id in wiring.producer if self.converters.root(id) == id)
        self._hinted = {id: self._hints_for(id) for id in roots if id not in wiring.from_literals}
        self._claimed = {id for both in self._hinted.values() for ids in both for id in ids}
        self._sources: dict[int, tuple[int, ...]] = {}

    def link(self, inputs: Mapping[int, Array]) -> None:
        for _ in self._subject.values(inputs, self._ops, self._linked):
            pass

    def _linked(self, id: int, tensor: Tensor) -> Tensor:
        """Link a value if it is its family's turn, and return what the run goes on with."""
        self._own_dtypes[id] = flattened(tensor).dtype
        self.dtypes[id] = self._own_dtypes[id].name
        root = self.converters.root(id)
        if op := self._wiring.producer.get(id):
            sources = {
                it for need in self._wiring.needs[op.id] for it in self._sources.get(need, ())
            }
            self._sources[id] = tuple(
                sorted(sources, key=self._reference.position)[-_MOST_SOURCES:]
            )
        exits = self.converters.exits(root)
        is_whole = exits and self._stands_for_its_root(root, exits[0])
        if id == (exits[0] if is_whole else root) and (
            found := self._counterpart(root, id, tensor)
        ):
            theirs, error = found
            seen = self._form(id, theirs).seen(flattened(tensor))
            off = deviation(self._reference[theirs], seen) if error else Deviation()
            is_stored_alike = not is_real(self._reference.records[theirs].dtype)
            self.links[root] = Link(theirs, root, [] if is_stored_alike else exits, off)
            self.forms[root] = self._form(root, theirs)
            self._taken.add(theirs)
        if (link := self.links.get(root)) is None or (id != root and id not in link.exits):
            return tensor
        is_a_twin = id not in (root, link.exit) and id not in self._wiring.outputs
        if is_a_twin and self._error(id, tensor, link.theirs) > 2 * link.error + INT8.piece:
            link.exits.remove(id)  # it has another scale, for which its users answer
            return tensor
        form = self.forms[id] = self._form(id, link.theirs)
        self._sources[id] = (link.theirs,)
        return form.fed(self._reference[link.theirs]) if isinstance(tensor, np.ndarray) else tensor

    def _stands_for_its_root(self, root: int, exit: int) -> bool:
        """Return whether a value is only complete after its pair, which may also clip it."""
        return self._wiring.producer[exit].operands[0] != root and root not in self._wiring.outputs

    def _counterpart(self, root: int, id: int, tensor: Tensor) -> tuple[int, float] | None:
        if root in self._wiring.inputs:
            theirs = self._hints.inputs.get(root)
            return (theirs, 0) if theirs is not None and self._fits(root, theirs) else None
        if (end := self._ends.get(root)) is not None:
            is_free = all(it.theirs != end for it in self.links.values())
            is_made = end in self._reference.wiring.producer and self._fits(id, end)
            return (end, self._error(id, flattened(tensor), end)) if is_free and is_made else None
        if root not in self._hinted or not isinstance(tensor, np.ndarray):
            return None
        by_users, by_producer = self._hinted[root]
        found = self._nearest(root, id, tensor, [*by_users, *by_producer])
        is_vouched_for = found and found[0] in by_users
        if (
            found
            and (found[1] < _ALIKE or is_vouched_for)
            and not self._is_shuffled(tensor, *found)
        ):
            return found
        if root not in self._wiring.varying or not (is_real(tensor.dtype) or id in self._scalings):
            return None
        found = self._nearest(root, id, tensor, [*islice(self._guesses(id, tensor), _MOST_GUESSES)])
        precision = precision_of_op(self._wiring, self._wiring.producer[id], self.dtypes)
        most = _ALIKE_WITHOUT_A_HINT if precision.is_coarse else FLOAT32.output
        return found if found and found[1] < most else None

    def _nearest(
        self, root: int, id: int, array: Array, candidates: list[int]
    ) -> tuple[int, float] | None:
        records = self._reference.records
        errors = {
            it: self._error(id, array, it)
            for it in dict.fromkeys(candidates)
            if it in records and it not in self._taken and records[it].shape == array.shape
            if self._fits(id, it) and self._fits(root, it)
        }
        best = min(errors, key=errors.__getitem__, default=None)
        return None if best is None or self._overflows(root, best) else (best, errors[best])

    def _hints_for(self, root: int) -> tuple[list[int], list[int]]:
        """Return what the counterparts of a family's users take, and what its names suggest."""
        wiring, theirs = self._wiring, self._reference.wiring
        family = self.converters.family(root)
        by_users = [
            other.operands[op.operands.index(id)]
            for id in family
            for op in wiring.users.get(id, ())
            if (other := self._counterpart_of(op)) and id in op.operands[: len(other.operands)]
        ]
        by_producer = [it for id in family for it in self._hints.likely.get(id, ())]

        def computed(ids: list[Any]) -> list[int]:
            return [id for id in ids if id in theirs.producer and id not in theirs.from_literals]

        return computed(by_users), computed(by_producer)

    def _counterpart_of(self, op: Node) -> Node | None:
        return self._reference.wiring.model.nodes.get(self._hints.kept_ops.get(op.id, -1))

    def _guesses(self, id: int, array: Array) -> Iterator[int]:
        """Yield the values of this shape that the reference makes of the same operands."""
        reference = self._reference
        for source in reversed(self._sources[id]):
            for it in reference.soon_after(source):
                is_free = it not in self._taken and it not in self._claimed
                if (
                    is_free
                    and reference.records[it].shape == array.shape
                    and reference.first(it) in reference.telling
                ):
                    yield it

    def _form(self, id: int, theirs: int) -> Form:
        dtype, other = self._own_dtypes[id], self._reference.records[theirs].dtype
        is_scaled = dtype.kind in "iu" and is_real(other)
        return Form(theirs, dtype, other, self._scalings.get(id) if is_scaled else None)

    def _fits(self, id: int, theirs: int) -> bool:
        if theirs not in self._reference.records:
            return False
        form = self._form(id, theirs)
        return form.is_plain or (
            is_real(form.their_dtype) and bool(is_real(form.dtype) or form.scaling)
        )

    def _error(self, id: int, array: Array, theirs: int) -> float:
        return error_of(self._reference[theirs], self._form(id, theirs).seen(array))

    def _is_shuffled(self, array: Array, theirs: int, error: float) -> bool:
        """Return whether we hold their numbers in another order, as in blocks of channels."""
        if error < INT8.piece or array.dtype != self._reference.records[theirs].dtype:
            return False
        both = self._reference[theirs], array
        return error_of(*(np.sort(it, None) for it in both)) < FLOAT32.output

    def _overflows(self, root: int, theirs: int) -> bool:
        """Return whether their numbers do not fit our dtype, so that no cast could bring them."""
        form = self._form(root, theirs)
        if form.is_plain or form.scaling:
            return False
        row = numbers(self._reference[theirs])
        largest = np.abs(row[np.isfinite(row)]).max(initial=0)
        return not math.isfinite(float(form.fed(largest)))
