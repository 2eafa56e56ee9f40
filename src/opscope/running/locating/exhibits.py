"""Ops of both models with operands on which they differ, to be run again with changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from opscope.ir import Node
from opscope.running.closeness import Precision, Tolerance
from opscope.running.locating.layouts import Layout
from opscope.running.program import Patch, Program, Slice, Tensor, flattened
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring, results
from opscope.support.errors import OpscopeError


@dataclass
class Half:
    """One model's ops in an exhibit. Those of a record of a run have no `program`."""

    wiring: Wiring
    program: Program | None
    ops: list[Node]
    fed: dict[int, Tensor]
    value: int

    def run(
        self,
        ops: list[Node] | None = None,
        fed: Mapping[int, Tensor] = {},
        patch: Patch | None = None,
    ) -> dict[int, Tensor] | None:
        """Return all values, with other ops, operands or literals. None if that cannot be run."""
        if self.program is None:
            return None
        try:
            return dict(
                self.program.values(self.fed | {**fed}, self.ops if ops is None else ops, patch)
            )
        except OpscopeError:
            return None

    @cached_property
    def values(self) -> dict[int, Tensor]:
        return self.run() or self.fed

    def stored(self, literal: Callable[[int], Tensor]) -> dict[int, Array]:
        """Return the weights and constants that the ops take, also those that others computed."""
        ids = (id for op in self.ops for id in op.operands if id is not None)
        fixed = [id for id in dict.fromkeys(ids) if id not in self.wiring.varying]
        made = {id for op in self.ops for id in results(op)}
        found = {
            id: self.fed[id] if id in self.fed else literal(id) for id in fixed if id not in made
        }
        return {id: it for id, it in found.items() if hasattr(it, "dtype") and it.dtype.kind != "O"}

    def as_slice(self) -> Slice:
        inputs = {id: it for id, it in self.fed.items() if id in self.wiring.varying}
        fixed = {id: it for id, it in self.fed.items() if id not in inputs}
        return Slice(self.ops, inputs, fixed, {self.value: self.values.get(self.value)})


@dataclass
class Exhibit:
    ours: Half
    theirs: Half
    expected: Array
    actual: Array
    """Our result, as the reference would hold it."""
    layout: Layout
    tolerance: Tolerance
    precision: Precision

    def agree(self, expected: Array, actual: Array) -> bool:
        return self.tolerance.allows(expected, actual, self.precision.piece, self.precision)

    def is_fixed_by(
        self,
        ops: list[Node] | None = None,
        fed: Mapping[int, Tensor] = {},
        patch: Patch | None = None,
    ) -> bool:
        """Return whether our ops give the expected result after a change."""
        made = self.ours.run(ops, fed, patch)
        return bool(made) and self.agree(self.expected, self.seen((made or {})[self.ours.value]))

    def seen(self, tensor: Tensor) -> Array:
        return self.layout.seen(flattened(tensor))
