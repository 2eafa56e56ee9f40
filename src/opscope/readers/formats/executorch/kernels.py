"""Kernels as the ops that a program was exported from: `aten::add.out` is `aten.add.Tensor`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from opscope.readers.formats.executorch import schema
from opscope.readers.formats.torch.ops import schemas

COPY_INDEX = "executorch_prim.et_copy_index.tensor"
VIEW = "aten.view.default"

_FROM_OUT = ("dtype", "layout", "device", "pin_memory", "requires_grad")
"""The arguments that an out variant may lack, as the tensor that it fills says as much."""

_ENUMS = {
    "memory_format": {0: "contiguous_format", 1: "preserve_format"},
    "layout": {0: "strided", 1: "sparse_coo"},
}


class Kernel(NamedTuple):
    name: str
    """As the runtime registers it."""
    op: str
    is_out: bool = False
    """Whether it may take its results as its last arguments."""


@lru_cache(maxsize=1024)
def named(name: str, overload: str) -> Kernel:
    packet, registered = name.replace("::", "."), f"{name}.{overload}".rstrip(".")
    library, _, bare = packet.partition(".")
    op = f"{packet}.{overload or 'default'}"
    if packet == "executorch_prim.et_view":
        return Kernel(registered, VIEW)
    if library == "executorch_prim":  # those on scalars are Python's operators
        return Kernel(registered, bare if overload == "Scalar" else op)
    if bare.endswith("_") or not overload:
        return Kernel(registered, op)
    return Kernel(registered, next(_functional(op), op), is_out=True)


def names(op: str, count: int) -> list[str]:
    """Return the names of a kernel's arguments, which are empty if they are not known."""
    listed = known.arguments if (known := schemas.known(op)) else ()
    fitting = list(listed), [name for name in listed if name not in _FROM_OUT]
    return next((it for it in fitting if len(it) == count), [""] * count)


def spelled(name: str, argument: Any) -> Any:
    """Return an argument with the name that PyTorch has for it, if it is a member of an enum."""
    if type(argument) is not int:
        return argument
    if name.endswith("dtype"):
        return schema.dtype(argument)
    return _ENUMS.get(name, {}).get(argument, argument)


def _functional(op: str) -> Iterator[str]:
    """Yield the overloads that return what an out variant writes, the likeliest first."""
    packet, _, overload = op.rpartition(".")
    stem = "default" if overload == "out" else overload.removesuffix("_out")
    likely = [f"{packet}.{it}" for it in (stem, stem.lower())]
    if not (own := schemas.known(op)):  # ExecuTorch has added this variant
        yield from filter(schemas.known, likely)
        return
    taken = list(own.arguments)
    while taken and taken[-1] in own.writes:
        taken.pop()
    on_tensors = f"{packet}.{overload.replace('out', 'Tensor')}"
    for other in (*likely, on_tensors, *schemas.overloads().get(packet, ())):
        if its := schemas.known(other):
            shared = [name for name in its.arguments if name in taken or name not in _FROM_OUT]
            yield from [other] if shared == taken else []
