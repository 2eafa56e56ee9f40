"""Runs conditionals under the condition that no trial gave them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from opscope.ir import Node
from opscope.ir.op import operand_of
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.locating.forcing.sides import Forced, Side, Sides, Untested, has_run
from opscope.running.wiring import results

_NEVER_RAN = "a changed branch that never ran"


def forced(sides: Sides, blamed: Collection[int]) -> Iterator[Forced | Untested]:
    hints, their_nodes = sides.run.hints, sides.theirs.wiring.model.nodes
    changed = {id for id, is_changed in hints.their_unrun_branches.items() if is_changed}
    for id, is_changed in hints.unrun_branches.items():
        op, other = sides.ours.wiring.model.nodes[id], their_nodes.get(hints.kept_ops.get(id, -1))
        if id in blamed:
            continue
        if (exhibits := _flipped(sides, op, other) if other else None) is not None:
            yield from (
                Forced(it, "it shows in the branch that no trial took") for it in exhibits[:1]
            )
        elif is_changed or (other and other.id in changed):
            yield sides.untested(_NEVER_RAN, sides.ours, op)
    for id in sorted(changed - {*hints.kept_ops.values()}):
        yield sides.untested(_NEVER_RAN, sides.theirs, their_nodes[id])


def _flipped(sides: Sides, op: Node, other: Node) -> list[Exhibit] | None:
    """Return how two conditionals differ under the other condition, if both run under it."""
    ours, theirs = _with_other_condition(sides.ours, op), _with_other_condition(sides.theirs, other)
    if not (ours and theirs and has_run(ours) and has_run(theirs)):
        return None
    pairs = zip(results(op), results(other), strict=False)
    found = (sides.differing(replace(ours, value=a), replace(theirs, value=b)) for a, b in pairs)
    return list(filter(None, found))


def _with_other_condition(side: Side, op: Node) -> Half | None:
    condition = operand_of(op, "condition")
    if condition is None or op.id not in side.wiring.position or side.tensor(condition) is None:
        return None
    half = side.half([op], results(op)[0])
    half.fed[condition] = np.asarray(np.logical_not(side.tensor(condition)))
    return half
