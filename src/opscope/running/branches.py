"""Which branches of a model's conditionals no trial has taken."""

from collections.abc import Iterable, Iterator

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.op import operand_of
from opscope.running.whole import Run
from opscope.running.wiring import Wiring


def conditions(wiring: Wiring) -> list[int]:
    """Return the values to watch in a run, to tell which branches it took."""
    found = (operand_of(op, "condition") for op in wiring.ops if _is_open(op))
    return [id for id in found if id is not None and id in wiring.passed]


def unrun(wiring: Wiring, runs: Iterable[Run], changed: set[int]) -> dict[int, bool]:
    """Return the conditionals with a branch that may not have run, and whether that is changed."""
    found, values = {}, [run.values for run in runs if not run.failure]
    for op in (op for op in wiring.ops if op.bodies):
        condition = operand_of(op, "condition") if _is_open(op) else None
        taken = {bool(np.ravel(it[condition])[0]) for it in values if condition in it}
        for role in ("then", "else") if taken else ():
            if (role == "then") not in taken and role in op.bodies:
                found[op.id] = op.id in changed or _holds_any(wiring, op.bodies[role], changed)
        for inner in _inner_conditionals(wiring, op):  # no run shows which way these go
            if any(_holds_any(wiring, body, changed) for body in inner.bodies.values()):
                found[inner.id] = True
    return found


def _is_open(op: Node) -> bool:
    return op.meaning.kind is Kind.IF and not op.meaning.arguments.get("taken")


def _inner_conditionals(wiring: Wiring, op: Node) -> Iterator[Node]:
    return (inner for inner in wiring.within(op) if inner is not op and _is_open(inner))


def _holds_any(wiring: Wiring, graph: int, ops: set[int]) -> bool:
    nodes = map(wiring.model.nodes.__getitem__, wiring.model.graphs[graph].nodes)
    return any(inner.id in ops for node in nodes for inner in wiring.within(node))
