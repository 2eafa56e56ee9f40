"""A slice of a model that runs by itself, with the values that reach it in a run of the whole."""

from opscope.ir import Node
from opscope.running.program import Program, Slice
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring, border_of, results
from opscope.support.errors import OpscopeError


def files_of_slice(
    program: Program, chosen: set[int], inputs: dict[int, Array], stem: str
) -> dict[str, bytes]:
    """Return the files of these ops, with the ops that compute their constants and weights."""
    wiring = program.wiring
    ops = _with_constant_operands(wiring, [op for op in wiring.ops if op.id in chosen])
    if not ops:
        raise OpscopeError("the slice holds only constants; choose an op that computes something")
    inside, outputs = {op.id for op in ops}, set(wiring.outputs)
    leaving: list[int] = []
    for op in (op for op in ops if op.id in chosen):
        used = [id for id in results(op) if wiring.users.get(id, []) or id in outputs]
        leaving += (
            id
            for id in used or results(op)
            if id in outputs
            or not used
            or any(it.id not in inside for it in wiring.users.get(id, []))
        )
    leaving = [id for id in leaving if id in wiring.varying] or leaving
    border = border_of(wiring, ops)
    wanted = {*border, *leaving}
    seen = {id: it for id, it in program.values(inputs, wiring.behind(wanted)) if id in wanted}
    part = Slice(
        ops,
        {id: seen[id] for id in border if id in wiring.varying},
        {id: seen[id] for id in border if id not in wiring.varying},
        {id: seen[id] for id in leaving},
    )
    return program.files(part, stem)


def _with_constant_operands(wiring: Wiring, ops: list[Node]) -> list[Node]:
    constant = wiring.from_literals.intersection(border_of(wiring, ops))
    return wiring.in_order(ops + wiring.behind(constant))
