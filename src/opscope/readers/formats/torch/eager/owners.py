"""The names of modules and weights, from the variables through which the user's code has them."""

import contextlib
import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import torch
import typing_extensions
from torch.nn import Module

from opscope.readers.formats.torch import internals
from opscope.readers.formats.torch.eager import distributed

_OPSCOPE = Path(__file__).parents[4]
NOT_THE_USERS = (
    f"{Path(torch.__file__).parent}{os.sep}",
    f"{_OPSCOPE}{os.sep}",
    "<eval_with_key>",
    contextlib.__file__,
    str(typing_extensions.__file__),  # its `deprecated` wraps functions of PyTorch
)
"""How the files start whose lines are not the user's."""

Scope = tuple[tuple[str, str], ...]


class Weight(NamedTuple):
    path: str
    tensor: torch.Tensor
    is_registered: bool
    """It is a parameter or a buffer, and no mere attribute."""


class Owners:
    """The outermost modules that a run used. The only one with parameters adds nothing to paths."""

    def __init__(
        self, variables: Mapping[str, Any], called: Iterable[Module], read: Collection[int]
    ) -> None:
        """Take the modules that were `called`, and the identities of the tensors that were read."""
        roots = _roots(variables, {id(it): it for it in called}, read)
        learned = [name for name, root in roots.items() if any(True for _ in root.parameters())]
        if len(sole := learned or list(roots)) == 1:
            roots = {"": roots.pop(sole[0])} | roots
        self._paths: dict[int, str] = {}
        self._members: dict[int, dict[int, str]] = {}
        self._scopes: dict[tuple[int, ...], Scope] = {(): ()}
        self.weights: dict[int, Weight] = {}
        """The tensors of those modules, by identity."""
        self.gathered: dict[int, str] = {}
        """The paths of the whole parameters that FSDP gathers from their shards, by identity."""
        for name, root in roots.items():
            paths = {id(module): path for path, module in root.named_modules(prefix=name)}
            for owner, role, shard, whole in distributed.shards_in(root):
                path = f"{paths.get(id(owner), '')}.{role}".lstrip(".")
                self.weights[distributed.identity(shard)] = Weight(path, shard, True)
                if whole is not None:
                    self.gathered[distributed.identity(whole)] = path
            for path, module in root.named_modules(prefix=name):
                self._paths.setdefault(id(module), path)
                for weight in _weights(module, path):
                    if (identity := distributed.identity(weight.tensor)) not in self.gathered:
                        self.weights.setdefault(identity, weight)

    def scope(self, stack: tuple[Module, ...]) -> Scope:
        """Return the scope of an op within these calls. A module has the name its caller uses."""
        key = tuple(map(id, stack))
        if key not in self._scopes:
            levels = zip((None, *stack), stack, strict=False)
            named = ((self._name(caller, it), type(it).__name__) for caller, it in levels)
            self._scopes[key] = tuple(level for level in named if level[0])
        return self._scopes[key]

    def _name(self, caller: Module | None, module: Module) -> str:
        if caller is not None:
            path, outer = self._paths.get(id(module), ""), self._paths.get(id(caller))
            if path.startswith(f"{outer}."):
                return path.removeprefix(f"{outer}.")
            if id(caller) not in self._members:
                self._members[id(caller)] = {id(it): path for path, it in caller.named_modules()}
            if (name := self._members[id(caller)].get(id(module))) is not None:
                return name
        return self._paths.get(id(module), type(module).__name__)


def _roots(
    variables: Mapping[str, Any], called: Mapping[int, Module], read: Collection[int]
) -> dict[str, Module]:
    def is_used(root: Module) -> bool:
        tensors = map(distributed.identity, chain(root.parameters(), root.buffers()))
        return any(id(it) in called for it in root.modules()) or any(it in read for it in tensors)

    named = [(name, it) for name, it in modules_among(variables).items() if is_used(it)]
    candidates = [*named, *((type(it).__name__, it) for it in called.values())]
    inner: set[int] = set()
    for _, root in candidates:
        if id(root) not in inner:
            inner.update(id(it) for it in root.modules() if it is not root)
    roots: dict[str, Module] = {}
    for name, root in candidates:
        if id(root) not in inner:
            inner.add(id(root))
            roots[f"{name}_{len(roots)}" if name in roots else name] = root
    return roots


def _weights(module: Module, path: str) -> Iterator[Weight]:
    for is_registered, members in (True, internals.registered_in(module)), (False, vars(module)):
        for name, tensor in members.items():
            if issubclass(type(tensor), torch.Tensor) and not torch.nn.parameter.is_lazy(tensor):
                yield Weight(f"{path}.{name}".lstrip("."), tensor, is_registered)


def modules_among(variables: Mapping[str, Any]) -> dict[str, Module]:
    found = ((name, it) for name, it in variables.items() if issubclass(type(it), Module))
    return {name: internals.uncompiled(it) for name, it in found}


def tensors_among(variables: Mapping[str, Any]) -> dict[int, str]:
    """Return the first name of each tensor, by its identity."""
    found = ((name, it) for name, it in variables.items() if issubclass(type(it), torch.Tensor))
    return {distributed.identity(it): name for name, it in reversed(list(found))}


def variables_of(program: Callable[..., Any]) -> dict[str, Any]:
    """Return what a program can reach by name, which for a method includes its object."""
    while isinstance(program, partial):
        program = program.func
    owner = getattr(program, "__self__", program)
    if isinstance(owner, Module):
        return {type(owner).__name__: owner}
    found = dict(getattr(owner, "__dict__", {}))
    with contextlib.suppress(TypeError, ValueError):  # it is not written in Python
        closure = inspect.getclosurevars(inspect.unwrap(program))
        found |= {**closure.globals, **closure.nonlocals}
    return found


def users_frame() -> FrameType | None:
    """Return the frame of the code that called opscope."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(NOT_THE_USERS):
        frame = frame.f_back
    return frame


def variables_in(frame: FrameType | None) -> dict[str, Any]:
    """Return a frame's variables. Those such as a notebook's `_` are only second names."""
    found = {**frame.f_globals, **frame.f_locals} if frame else {}
    return {name: it for name, it in found.items() if not name.startswith("_")}
