"""What a trace must know of `torch.distributed`. A trace is of one rank, with its local shapes."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn import Module

from opscope.readers.formats.torch import groups, internals, ops
from opscope.readers.formats.torch.dtensors import WRAPPERS, is_wrapper
from opscope.readers.formats.torch.eager import nests
from opscope.support.errors import OpscopeError

_PLANNERS = ("_sharding_prop.py", "device_mesh.py", "_mesh_layout.py")
"""The files that run ops only to work out shapes and ranks."""
_FSDP = "torch.distributed.fsdp"


def local(tensor: torch.Tensor) -> torch.Tensor:
    """Return the plain tensor that holds this rank's part of a tensor."""
    while is_wrapper(type(tensor)):
        tensor = getattr(tensor, WRAPPERS[type(tensor).__name__])
    return tensor


def identity(tensor: torch.Tensor) -> int:
    """Return a number that a tensor shares with its wrappers."""
    return internals.identity(local(tensor))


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
    return groups.is_running() and (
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
