"""Proves a trace: its ops, run on its inputs, must give the program's outputs.

Only the model's own words are used, and only the ops that it says the results depend on, so a
missing op, edge, setting or alias gives other numbers.
"""

from functools import cache
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode

from opscope.analysis.flow import Flow, reach
from opscope.ir import Model, Node, ScalarType, Value
from opscope.readers.formats.torch.eager import nests, runs
from opscope.readers.formats.torch.eager.assembly import Run
from opscope.running.torch import calls


def snapshot(tensor: torch.Tensor, _: bool = False) -> torch.Tensor:
    """Return a copy of a tensor with all of its storage, which views of it may reach into."""
    if tensor.layout != torch.strided or not tensor.untyped_storage().nbytes():
        return tensor.detach()
    memory = tensor.untyped_storage().clone()
    copy = torch.empty(0, dtype=tensor.dtype)
    return copy.set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())


def replays(program: Any, *args: Any, **kwargs: Any) -> bool:
    """Return whether the trace of a call gives exactly the tensors that the call gives."""
    run = runs.of_call(program, "program", (args, kwargs), hook=snapshot)
    with torch.random.fork_rng():
        replayed = [it for it in replay(run).outputs if isinstance(it, torch.Tensor)]
    with torch.no_grad():  # as the replay is; autograd picks kernels that round otherwise
        expected = [it for _, it in nests.tensors_in({"": program(*args, **kwargs)})]
    return len(replayed) == len(expected) and all(map(torch.equal, replayed, expected))


class Replay:
    def __init__(self, model: Model, tensors: dict[int, Any]) -> None:
        self.outputs = [tensors[id] for id in model.main.outputs]
        self.by_name = {model.values[id].name: it for id, it in tensors.items()}
        """Each value as it is at the end."""


def replay(run: Run) -> Replay:
    model = run.model
    given = (value for value in model.values.values() if value.producer is None)
    tensors = {value.id: _given(value, run.kept.get(value.id)) for value in given}
    needed = _needed(model)
    with torch.no_grad():
        for node in (node for node in model.nodes.values() if node.id in needed):
            made = _apply(node, tensors)
            tensors |= {
                id: it for id, it in zip(node.results, made, strict=False) if id is not None
            }
    return Replay(model, tensors)


def _given(value: Value, kept: torch.Tensor | None) -> Any:
    if isinstance(value.type, ScalarType):
        return value.data[0]
    if value.data is not None:
        stated = torch.tensor(value.data, dtype=getattr(torch, value.type.dtype))
        return snapshot(kept).copy_(stated.reshape(value.type.shape))
    return snapshot(kept)


def _needed(model: Model) -> set[int]:
    """Return the ops behind the outputs, the final writes and all effects."""
    flow = Flow(model)
    last = [model.values[id].producer for id in model.main.outputs]
    last += flow.writes.at_exit.get(model.main.id, {}).values()
    for node in model.nodes.values():
        if {"communication", "random"} & set(model.traits_of(node).effects):
            last.append(node.id)
    last = [id for id in last if id is not None]
    return {*last, *reach(flow, last, "upstream")}


def _apply(node: Node, tensors: dict[int, Any]) -> list[Any]:
    library, name, _ = node.op.split(".")
    operands = dict(zip(node.roles, map(tensors.__getitem__, node.operands), strict=True))
    result = calls.overload(node.op)(**dict(calls.arguments(node, operands, _as_object)))
    made = torch.utils._pytree.tree_leaves(result)
    if library == "c10d":
        for work in (it for it in made if isinstance(it, torch.ScriptObject)):
            work.wait()
        return [it for it in made if isinstance(it, torch.Tensor)]
    if library == "_c10d_functional":
        return list(map(torch.ops._c10d_functional.wait_tensor, made))
    if "empty" in name and made[0].is_floating_point():
        made[0].fill_(torch.nan)  # so that no result can come from memory that was never written
    return made


def _as_object(text: str, type: str) -> Any:
    if "ProcessGroup" in type:
        return dist.distributed_c10d._resolve_process_group(text).boxed()
    if "ReduceOp" in type:
        return _boxed(getattr(dist.ReduceOp, text.upper()))
    return calls.as_object(text, type)


@cache
def _boxed(reduction: Any) -> Any:
    """Return a reduction as c10d's ops take it, which Python gets only by watching one."""
    seen = []

    class Listening(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.extend(args[2:3])
            return op(*args, **kwargs)

    probe = torch.ones(1)
    with Listening():
        dist.all_reduce(probe, reduction)
    return seen[0]
