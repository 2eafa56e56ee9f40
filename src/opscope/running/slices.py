"""A slice of a model that runs by itself, with the values that reach it in a run of the whole."""

from collections.abc import Mapping

from opscope.ir import Node
from opscope.running.program import Program, Slice, Tensor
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
    wanted = {*border_of(wiring, ops), *(leaving := _leaving(wiring, ops, chosen))}
    seen = {id: it for id, it in program.values(inputs, wiring.behind(wanted)) if id in wanted}
    leaving = [id for id in leaving if id in wiring.varying] or leaving
    return program.files(_slice(wiring, ops, leaving, seen, keeps_sizes_open=False), stem)


def slice_of(
    wiring: Wiring, ops: list[Node], values: Mapping[int, Tensor], keeps_sizes_open: bool
) -> Slice:
    """Return these ops with as few outputs as keep them all alive, which leaves them to fuse."""
    read = {id for op in ops for id in wiring.needs[op.id]}
    ends = _leaving(wiring, ops, {op.id for op in ops})
    leaving = [id for id in ends if id not in read or id in wiring.outputs]
    return _slice(wiring, ops, leaving, values, keeps_sizes_open)


def _slice(
    wiring: Wiring,
    ops: list[Node],
    leaving: list[int],
    values: Mapping[int, Tensor],
    keeps_sizes_open: bool,
) -> Slice:
    border = {id: values[id] for id in border_of(wiring, ops)}
    fed = border.keys() - wiring.from_literals if keeps_sizes_open else wiring.varying
    return Slice(
        ops,
        {id: it for id, it in border.items() if id in fed},
        {id: it for id, it in border.items() if id not in fed},
        {id: values[id] for id in leaving},
        keeps_sizes_open,
    )


def _leaving(wiring: Wiring, ops: list[Node], chosen: set[int]) -> list[int]:
    """Return the results of the chosen ops that are used beyond all the ops, or not at all."""
    inside, outputs, leaving = {op.id for op in ops}, set(wiring.outputs), list[int]()
    for op in (op for op in ops if op.id in chosen):
        used = [id for id in results(op) if wiring.users.get(id, []) or id in outputs]
        leaving += (
            id
            for id in used or results(op)
            if id in outputs
            or not used
            or any(it.id not in inside for it in wiring.users.get(id, []))
        )
    return leaving


def _with_constant_operands(wiring: Wiring, ops: list[Node]) -> list[Node]:
    constant = wiring.from_literals.intersection(border_of(wiring, ops))
    return wiring.in_order(ops + wiring.behind(constant))
