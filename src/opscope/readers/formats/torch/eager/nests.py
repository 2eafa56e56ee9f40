"""The tensors in inputs and outputs of any nesting."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from types import ModuleType
from typing import Any

import torch

from opscope.readers.formats.torch import internals

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_OPAQUE = (torch.Tensor, torch.nn.Module, ModuleType, type, Enum)


def is_open(thing: object) -> bool:
    """Return whether a thing may be a container or a plain object."""
    return not (isinstance(thing, _OPAQUE) or inspect.isroutine(thing))


def walk(
    named: Mapping[str, Any], opens: Callable[[object], bool] = is_open
) -> Iterator[tuple[str, Any]]:
    """Yield all that containers and plain objects hold, in order, each with a path to it."""
    pending, seen = list(named.items())[::-1], {}
    while pending:
        path, thing = pending.pop()
        yield path, thing
        if id(thing) not in seen and opens(thing):
            seen[id(thing)] = thing
            pending += [(f"{path}.{key}".lstrip("."), it) for key, it in _parts(thing)][::-1]


def _parts(thing: Any) -> list[tuple[Any, Any]]:
    if isinstance(thing, Mapping):
        return list(thing.items())
    if isinstance(thing, list | tuple | set | frozenset):
        return list(zip(getattr(thing, "_fields", range(len(thing))), thing, strict=True))
    return [*getattr(thing, "__dict__", {}).items(), *slots_of(thing)]


def slots_of(thing: object) -> list[tuple[str, Any]]:
    names = (name for cls in type(thing).__mro__ for name in vars(cls).get("__slots__", ()))
    return [(name, getattr(thing, name, None)) for name in names if not name.startswith("__")]


def tensors_in(named: Mapping[str, Any]) -> list[tuple[str, torch.Tensor]]:
    return [(path, it) for path, it in walk(named) if isinstance(it, torch.Tensor)]


def by_name(program: Callable[..., Any], arguments: Arguments) -> dict[str, Any]:
    """Return a call's arguments under the names that the program has for them."""
    (args, kwargs), own = arguments, internals.uncompiled(program)
    try:
        signature = inspect.signature(getattr(own, "forward", own))
        return dict(signature.bind_partial(*args).arguments) | kwargs
    except (TypeError, ValueError):  # as for a built-in function
        return {"input": args[0] if len(args) == 1 else args} | kwargs


def by_place(arguments: Arguments) -> dict[str, Any]:
    """Return a call's arguments under names that are the same for any program."""
    args, kwargs = arguments
    return {f"argument {key}": it for key, it in (*enumerate(args), *kwargs.items())}


def told_apart(arguments: Arguments) -> Arguments:
    """Return the arguments with a tensor object of its own in each place, and no history."""

    def alias(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().requires_grad_() if tensor.requires_grad else tensor.detach()

    distinct: Arguments = internals.pytree().tree_map_only(torch.Tensor, alias, arguments)
    return distinct
