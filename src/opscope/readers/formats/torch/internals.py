"""The private parts of PyTorch that tracing and recording need. Any release may move them."""

import pkgutil
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

import torch

from opscope.support.errors import OpscopeError

_TESTED_VERSIONS = "2.13 and 2.14"


@cache
def private(path: str) -> Any:
    """Return what `module:name` stands for, or say that this version of PyTorch lacks it."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        raise OpscopeError(
            f"torch {torch.__version__} has no {path.replace(':', '.')}, which opscope needs "
            f"for this; it is tested with torch {_TESTED_VERSIONS}"
        ) from None


def dispatch_mode() -> Any:
    return private("torch.utils._python_dispatch:TorchDispatchMode")


def pytree() -> Any:
    return private("torch.utils._pytree")


def real_tensors() -> AbstractContextManager[Any]:
    """Return a context in which new tensors are real, even within a fake mode."""
    return private("torch._subclasses.fake_tensor:unset_fake_temporarily")()  # type: ignore[no-any-return]


def fake_mode_of(tensors: list[torch.Tensor]) -> Any:
    """Return the mode of the fake tensors among these, or None if there are none."""
    return private("torch._guards:detect_fake_mode")(tensors)


def new_fake_mode() -> Any:
    return private("torch._subclasses:FakeTensorMode")(allow_non_fake_inputs=True)


def without_autograd() -> AbstractContextManager[Any]:
    """Return a context in which a dispatch mode sees `linear`, and not `t` and `addmm`."""
    return private("torch._C:_AutoDispatchBelowAutograd")()  # type: ignore[no-any-return]


def is_overload(op: object) -> bool:
    """Return whether this is an op with a schema, such as `aten.add.Tensor`."""
    return isinstance(op, private("torch._ops:OpOverload"))


def is_overloaded(op: object) -> bool:
    """Return whether this stands for all overloads of an op, as `aten.add` does."""
    return isinstance(op, private("torch._ops:OpOverloadPacket"))


def qualified_name(function: object) -> str:
    return str(private("torch.fx.node:_get_qualified_name")(function))


def is_higher_order(op: object) -> bool:
    return isinstance(op, private("torch._ops:HigherOrderOperator"))


def identity(tensor: torch.Tensor) -> int:
    """Return a number for a tensor. Unlike `id`, it outlasts the Python object."""
    return int(tensor._cdata)


def is_freed(storage: Any) -> bool:
    """Return whether the memory with this `storage_identity` is gone."""
    return storage is not None and bool(storage.expired())


def storage_identity(tensor: torch.Tensor) -> Hashable:
    """Return a key for a tensor's memory, which is never reused and keeps none of it alive."""
    if tensor.layout != torch.strided or tensor.is_nested:
        return None
    key: Hashable = private("torch.multiprocessing.reductions:StorageWeakRef")(
        tensor.untyped_storage()
    )
    return key


def dispatches_in_python(tensor: torch.Tensor) -> bool:
    """Return whether a tensor's class computes its ops itself, so its storage is a stand-in."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def wrapped_by(tensor: torch.Tensor) -> list[torch.Tensor]:
    """Return the tensors inside a subclass such as DTensor, if it says which they are."""
    names = tensor.__tensor_flatten__()[0] if hasattr(tensor, "__tensor_flatten__") else ()
    return [it for name in names if isinstance(it := getattr(tensor, name), torch.Tensor)]


def has_contents(tensor: torch.Tensor) -> bool:
    """Return False for meta and fake tensors, and for those whose memory was freed, as by FSDP."""
    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        return False
    if tensor.layout != torch.strided or tensor.is_nested:
        return True
    storage = tensor.untyped_storage()
    is_freed = tensor.numel() and not storage.nbytes() and not dispatches_in_python(tensor)
    return storage.device.type != "meta" and not is_freed


def version_setter(tensor: torch.Tensor) -> Callable[[], None]:
    """Return what sets a tensor's count of writes, which autograd checks, to what it is now."""
    if tensor.is_inference():
        return lambda: None
    set_versions = private("torch._C._autograd:_unsafe_set_version_counter")
    return partial(set_versions, (tensor,), (tensor._version,))


def _hook_tables(tensor: torch.Tensor) -> list[dict[int, Any]]:
    return [it for it in (tensor._backward_hooks, tensor._post_accumulate_grad_hooks) if it]


def hook_ids(tensor: torch.Tensor) -> set[int]:
    return {id for table in _hook_tables(tensor) for id in table}


def remove_hooks_but(tensor: torch.Tensor, kept: set[int]) -> None:
    for table in _hook_tables(tensor):
        for id in table.keys() - kept:
            del table[id]


def script_class(thing: object) -> str:
    """Return the name of the C++ class of an argument such as a process group, or nothing."""
    if not isinstance(thing, torch.ScriptObject):
        return ""
    return str(thing._type().qualified_name()).removeprefix("__torch__.torch.classes.")


def state_of(script_object: Any) -> Any:
    """Return what an object of a C++ class would save of itself, or None."""
    return script_object.__getstate__() if script_object._has_method("__getstate__") else None


def reserve_identity(tensor: torch.Tensor) -> object:
    """Return an object during whose life no other tensor gets this one's `identity`."""
    return private("torch._C:_WeakTensorRef")(tensor)


def running_autograd_node() -> Any:
    """Return the node whose gradient is being computed, or None outside a backward pass."""
    return private("torch._C:_current_autograd_node")()


def autograd_nodes_made() -> int:
    return int(private("torch._C._autograd:_get_sequence_nr")())


def serial_of(autograd_node: Any) -> int:
    """Return how many autograd nodes had been made once this one was."""
    return int(autograd_node._sequence_nr()) + 1


def results_of(autograd_node: Any) -> list[Any]:
    """Return the shape and dtype of each result of the forward op that made an autograd node."""
    return list(getattr(autograd_node, "_input_metadata", ()))


def saved_by(autograd_node: Any) -> list[str]:
    """Return the names of the tensors that an autograd node may keep, without unpacking them."""
    prefix = "_raw_saved_"
    return [name.removeprefix(prefix) for name in dir(autograd_node) if name.startswith(prefix)]


def registered_in(module: torch.nn.Module) -> dict[str, Any]:
    """Return a module's own parameters and buffers, much faster than its methods do."""
    return {name: it for own in (module._parameters, module._buffers) for name, it in own.items()}


def uncompiled(program: Any) -> Any:
    """Return the module that `torch.compile` wraps, and anything else as it is."""
    return getattr(program, "_orig_mod", program)
