"""What a trace must know of `torch.distributed`. A trace is of one rank, with its local shapes."""

import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn import Module

from opscope.ir.model import RANK
from opscope.readers.formats.torch import internals, ops
from opscope.readers.formats.torch.eager import nests
from opscope.support.errors import OpscopeError

_WRAPPERS = {"DTensor": "_local_tensor", "AsyncCollectiveTensor": "elem"}
_PLANNERS = ("_sharding_prop.py", "device_mesh.py", "_mesh_layout.py")
"""The files that run ops only to work out shapes and ranks."""
_FSDP = "torch.distributed.fsdp"


def is_wrapper(cls: type) -> bool:
    """Return whether tensors of this class turn their ops into local ones and collectives."""
    return cls.__name__ in _WRAPPERS and cls.__module__.startswith("torch.distributed.")


def local(tensor: torch.Tensor) -> torch.Tensor:
    """Return the plain tensor that holds this rank's part of a tensor."""
    while is_wrapper(type(tensor)):
        tensor = getattr(tensor, _WRAPPERS[type(tensor).__name__])
    return tensor


def identity(tensor: torch.Tensor) -> int:
    """Return a number that a tensor shares with its wrappers."""
    return internals.identity(local(tensor))


def is_running() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())


def is_planning() -> bool:
    """Return whether the running op is one of DTensor's own, which is no part of the program."""
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.endswith(_PLANNERS):
        frame = frame.f_back
    return frame is not None and "torch" in frame.f_code.co_filename


def waiting() -> dict[str, bool]:
    """Return a detail for the op of `send` or `recv`, which `isend` and `irecv` dispatch too."""
    codes = (frame.f_code for frame, _ in traceback.walk_stack(None))
    own = {it.co_name for it in codes if it.co_filename.endswith("distributed_c10d.py")}
    return {ops.BLOCKS: True} if own & {"send", "recv"} else {}


def is_parallel(root: Module, arguments: nests.Arguments) -> bool:
    """Return whether a module communicates through hooks or DTensors, which export cannot see."""
    return is_running() and (
        any(is_wrapper(type(it)) for it in root.parameters())
        or any(is_wrapper(type(it)) for _, it in nests.tensors_in({"": arguments}))
        or any(is_replicated(it) or is_sharded(it) or _has_its_hooks(it) for it in root.modules())
    )


def _has_its_hooks(module: Module) -> bool:
    hooks = module._forward_pre_hooks.values()
    return any(getattr(it, "__module__", "").startswith("torch.distributed") for it in hooks)


def is_replicated(module: object) -> bool:
    return isinstance(module, torch.nn.parallel.DistributedDataParallel)


@contextmanager
def reducer_kept(ddp: Any, *, trains: bool) -> Iterator[None]:
    """Leave DDP expecting what it expected. Its other attributes mirror state in C++, and stay."""
    if trains and ddp.static_graph and not ddp._static_graph_delay_allreduce_enqueued:
        raise OpscopeError(
            "DDP with static_graph=True learns from its first backward pass, which cannot be "
            "undone; train one step first, or record that step with opscope.trace()"
        )
    flags = ddp.require_backward_grad_sync, ddp.require_forward_param_sync
    ddp.require_backward_grad_sync &= trains  # or it waits for a backward pass that never comes
    try:
        yield
    finally:
        ddp.require_backward_grad_sync, ddp.require_forward_param_sync = flags


def setting(argument: Any) -> str | None:
    """Return the name of a process group or a reduction, and None for any other argument."""
    if isinstance(argument, torch.distributed.ProcessGroup):
        return str(argument.group_name)
    match internals.script_class(argument):
        case "c10d.ProcessGroup":
            return str(torch.distributed.ProcessGroup.unbox(argument).group_name)
        case "c10d.ReduceOp":
            return str(torch.distributed.ReduceOp.RedOpType(argument.op()).name.lower())
    return None


def details_of_group(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return who is in the group that a collective names, and the axis of a mesh that it is."""
    name = settings.get("process_group", settings.get("group_name"))
    if not (name and isinstance(name, str) and is_running()):
        return {}
    try:
        group = internals.private("torch._C._distributed_c10d:_resolve_process_group")(name)
    except RuntimeError:  # a graph may outlive its groups
        return {}
    axis = re.fullmatch(r"mesh_(?!dim_\d)(.+)", group.group_desc)
    ranks = {"ranks": list(torch.distributed.get_process_group_ranks(group))}
    return ranks | ({ops.MESH_AXIS: axis[1]} if axis else {})


def metadata() -> dict[str, str]:
    return {RANK: str(torch.distributed.get_rank())} if is_running() else {}


def placement(tensor: object) -> str:
    """Return how a DTensor is spread over its mesh, and nothing for another tensor."""
    if (mesh := getattr(tensor, "device_mesh", None)) is None or not is_wrapper(type(tensor)):
        return ""
    names = [f"{it}=" for it in mesh.mesh_dim_names or ()] or [""] * mesh.ndim
    axes = zip(tensor.placements, names, mesh.shape, strict=True)  # type: ignore[attr-defined]
    text = ", ".join(f"{placed!r} over {name}{size}" for placed, name, size in axes)
    return text if _is_even(tensor) else f"{text}, unevenly of {list(tensor.shape)}"  # type: ignore[attr-defined]


def _is_even(tensor: Any) -> bool:
    counts = [1] * tensor.ndim
    for placed, size in zip(tensor.placements, tensor.device_mesh.shape, strict=True):
        if hasattr(placed, "dim"):
            counts[placed.dim] *= size
    return not any(type(it) is int and it % n for it, n in zip(tensor.shape, counts, strict=True))


def shards_in(root: Module) -> Iterator[tuple[Module, str, torch.Tensor, torch.Tensor | None]]:
    """Yield each parameter that FSDP manages: its module, name, shard and gathered form."""
    for module in root.modules() if _FSDP in sys.modules else ():
        for group in _fsdp_groups(module):
            for it in group.fsdp_params:
                owner, gathered = it._module_info, getattr(it, "_unsharded_param", None)
                yield owner.module, owner.param_name, it.sharded_param, gathered


@contextmanager
def sharding_kept(module: Module) -> Iterator[None]:
    """Leave a module of FSDP's sharded or gathered, as it was, and ready for its next step."""
    was_gathered = any(group.is_unsharded for group in _fsdp_groups(module))
    try:
        yield
    except BaseException:
        if module._get_fsdp_state()._is_root:
            module.reset_iter_state()
        raise
    finally:
        module.reshard()
        if was_gathered:
            module.unshard()


def is_sharded(module: Module) -> bool:
    return _FSDP in sys.modules and isinstance(module, sys.modules[_FSDP].FSDPModule)


def _fsdp_groups(module: Module) -> list[Any]:
    return module._get_fsdp_state()._fsdp_param_groups if is_sharded(module) else []
