"""Every value of a run, also of a model on which the runtime itself fails."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opscope.ir import Node, TensorType
from opscope.running import jobs
from opscope.running.inputs.sizes import sizes_in
from opscope.running.program import Program, Tensor, flattened
from opscope.running.runnable import Runnable
from opscope.running.store import Store
from opscope.running.tensors import Array, dtype_named
from opscope.running.wiring import results
from opscope.support.child import progress
from opscope.support.errors import OpscopeError

_MOST_CRASHES = 5
_OPS_BETWEEN_NEWS = 500


class Values(NamedTuple):
    tensors: Store
    unrun: list[Node]
    """The ops that the runtime fails on, whose results are made up."""


def values_of(side: Runnable, inputs: Mapping[int, Array], folder: Path) -> Values:
    """Run a model op by op. After a crash, run it again without ops of that type."""
    marker, skipped = folder / "running", list[str]()
    while True:
        marker.write_text("")
        try:
            return jobs.on_program(side, _values, inputs, folder, marker, skipped)
        except OpscopeError:
            if not (id := marker.read_text().strip()) or len(skipped) == _MOST_CRASHES:
                raise
            skipped.append(side.wiring.model.nodes[int(id)].op)


def _values(
    program: Program,
    inputs: Mapping[int, Array],
    folder: Path,
    marker: Path,
    skipped: Collection[str],
) -> Values:
    wiring, found = program.wiring, Values(Store(folder), [])
    dims: dict[str, int] = {}
    for id, array in inputs.items():
        found.tensors[id] = array
        dims |= dict(sizes_in(wiring.model.values[id], array.shape))
    with marker.open("w") as file:
        for number, op in enumerate(wiring.ops):
            if not number % _OPS_BETWEEN_NEWS:
                progress(f"op {number + 1:,} of {len(wiring.ops):,}")
            file.seek(0)
            print(f"{op.id:20}", file=file, flush=True)
            operands = {id: found.tensors[id] for id in wiring.needs[op.id]}
            if (made := None if op.op in skipped else _attempt(program, op, operands)) is None:
                found.unrun.append(op)
                like = flattened(next(iter(operands.values()), np.zeros(1, np.float32)))
                made = {
                    id: _made_up(wiring.model.values[id].type, dims, like) for id in results(op)
                }
            for id, tensor in made.items():
                found.tensors[id] = tensor
    return found


def _attempt(program: Program, op: Node, operands: dict[int, Tensor]) -> dict[int, Tensor] | None:
    try:
        return program.run(op, operands)
    except OpscopeError:
        return None


def _made_up(type: object, dims: Mapping[str, int], like: Array) -> Array:
    """Return a tensor of a type. What that leaves open is as in another tensor."""
    if not isinstance(type, TensorType):
        return like
    others = like.shape if type.shape is None or len(type.shape) == like.ndim else ()
    shape = [
        size if isinstance(size, int) else dims.get(str(size), others[axis] if others else 1)
        for axis, size in enumerate(like.shape if type.shape is None else type.shape)
    ]
    return np.random.default_rng(0).random(shape).astype(dtype_named(type.dtype or like.dtype.name))
