"""Finds the ops with other constants or tables that gave the very same results in a trial."""

from collections.abc import Collection, Iterator

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.running.closeness import FLOAT32, precision_of
from opscope.running.locating.bounds import has_bounds
from opscope.running.locating.forcing.sides import Sides, Untested
from opscope.running.wiring import results

_SPELLED_IN_MANY_WAYS = "shape", "axes", "starts", "ends", "steps", "indices", "sizes", "scales"


def unshown(sides: Sides, blamed: Collection[int]) -> Iterator[Untested]:
    hints, ours, theirs = sides.run.hints, sides.ours.wiring, sides.theirs.wiring
    for id in sorted((hints.changed | hints.changed_tables) & hints.kept_ops.keys() - {*blamed}):
        op, other = ours.model.nodes[id], theirs.model.nodes[hints.kept_ops[id]]
        is_left_to_others = has_bounds(op) or op.bodies or id in ours.random
        if is_left_to_others or not _did_the_same(sides, op, other):
            continue
        if _has_other_settings(op, other) or _has_other_constants(sides, op, other):
            yield Untested("a changed constant or weight that no trial showed", [other], [op])


def _did_the_same(sides: Sides, op: Node, other: Node) -> bool:
    """Return whether both ops made equal results of equal operands, but for the constant ones."""
    run, varying = sides.run, sides.ours.wiring.varying
    made = list(zip(results(op), results(other), strict=False))
    if not all(id in run.matches for id, _ in made):
        return False
    tensors = [(run.own(id), theirs) for id, theirs in made]
    tensors += ((run.fed(id), it) for _, id, it in _operands(op, other) if id in varying)
    return all(np.array_equal(own, sides.theirs.tensor(theirs)) for own, theirs in tensors)


def _operands(op: Node, other: Node) -> Iterator[tuple[int, int, int]]:
    for at, (id, theirs) in enumerate(zip(op.operands, other.operands, strict=False)):
        if id is not None and theirs is not None:
            yield at, id, theirs


def _has_other_settings(op: Node, other: Node) -> bool:
    """Return whether an op of no known kind, such as a forest, holds something else."""
    shared = op.attributes.keys() & other.attributes.keys()
    differs = any(op.attributes[name] != other.attributes[name] for name in shared)
    return differs and op.meaning.kind is Kind.UNKNOWN


def _has_other_constants(sides: Sides, op: Node, other: Node) -> bool:
    spelled = {at for term in _SPELLED_IN_MANY_WAYS for at in op.meaning.positions(term)}
    for at, id, their_id in _operands(op, other):
        if at not in spelled and id not in sides.ours.wiring.varying:
            own, expected = sides.ours.tensor(id), sides.theirs.tensor(their_id)
            are_alike = isinstance(own, np.ndarray) and isinstance(expected, np.ndarray)
            if are_alike and (own.shape, own.dtype) == (expected.shape, expected.dtype):
                precision = max(FLOAT32, precision_of(own.dtype.name))
                if not sides.run.tolerance.allows(expected, own, precision.piece, precision):
                    return op.attributes == other.attributes
    return False
