"""Puts back what a run changes: objects, variables, tensors, gradients and random states."""

import operator
import random
import sys
from collections.abc import Hashable, Iterable
from contextlib import ExitStack
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any, Self

import torch
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.parameter import is_lazy

from opscope.readers.formats.torch import internals
from opscope.readers.formats.torch.eager import distributed, nests, reachable

_IMMUTABLE = frozenset({bool, int, float, str, bytes, type(None), ModuleType})


class Undo(ExitStack):
    """A context at whose end all that was kept in it is as it was."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: dict[Hashable, object] = {}

    def __enter__(self) -> Self:
        devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
        self.enter_context(torch.random.fork_rng(devices, device_type="cuda"))
        self.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            self.callback(numpy.random.set_state, numpy.random.get_state())
        # Autocast's copies of weights would hide them from this run, or lack history after it.
        torch.clear_autocast_cache()
        self.callback(torch.clear_autocast_cache)
        return self

    def keep(self, *roots: object) -> None:
        """Keep these objects and the state that they lead to, such as a step's optimizer."""
        pending: list[Any] = list(roots)
        containers = []
        for thing in pending:
            cls: type = type(thing)
            if cls in _IMMUTABLE or id(thing) in self._kept:
                continue
            if issubclass(cls, torch.Tensor):
                self.keep_attributes(thing)
                continue
            self._kept[id(thing)] = thing
            if issubclass(cls, reachable.CONTAINERS):
                containers.append((thing, _items(thing)))
            elif cls is FunctionType:
                pending += self._keep_variables(thing)
            if reachable.holds_state(cls):
                pending += self._keep_object(thing)
            pending += reachable.inside(thing)
        if containers:
            self.callback(_refill, containers)

    def keep_arguments(self, arguments: nests.Arguments) -> None:
        """Keep the objects among a call's arguments, of whatever class, such as a cache."""
        things = [thing for _, thing in nests.walk({"": arguments})]
        self.keep(*things, *(getattr(it, "__dict__", None) for it in things if nests.is_open(it)))

    def keep_generator(self, generator: torch.Generator) -> None:
        self.callback(generator.set_state, generator.get_state())

    def keep_attributes(self, tensor: torch.Tensor) -> None:
        """Keep a leaf's gradient, and whether it needs one."""
        if not is_lazy(tensor) and self._is_new(id(tensor), tensor) and tensor.is_leaf:
            self.callback(_reset, tensor, tensor.requires_grad, tensor.grad)

    def keep_memory(self, tensor: torch.Tensor) -> None:
        """Keep the memory of a tensor whose `data` is about to be assigned."""
        if not is_lazy(tensor):
            self.callback(setattr, tensor, "data", tensor.data)

    def keep_contents(self, tensor: torch.Tensor) -> None:
        """Keep the contents and the shape of a tensor that is about to be written."""
        key = id(tensor), internals.storage_identity(tensor)
        if internals.has_contents(tensor) and self._is_new(key, tensor):
            self.callback(internals.version_setter(tensor))
            self.callback(_restore, tensor, tensor.data, tensor.data.clone())

    def _keep_object(self, thing: Any) -> list[Any]:
        """Keep an object's slots, and return what else there is to keep of it."""
        if isinstance(thing, LazyModuleMixin) or distributed.keeps_own_state(thing):
            return list(thing.children())  # a lazy one stays initialised
        if distributed.is_sharded(thing):
            self.enter_context(distributed.sharding_kept(thing))
        slots = nests.slots_of(thing)
        for name, value in slots:
            self.callback(_assign, thing, name, value)
        return [getattr(thing, "__dict__", None), type(thing), *(value for _, value in slots)]

    def _keep_variables(self, function: FunctionType) -> Iterable[Any]:
        variables = list(reachable.variables_of(function))
        for variable in variables:
            self.callback(_assign, *variable)
        return (value for _, _, value in variables)

    def _is_new(self, key: Hashable, thing: object) -> bool:
        is_new = key not in self._kept
        self._kept[key] = thing
        return is_new


def _items(container: Any) -> list[Any]:
    """Return what a container holds. For a dict, that is each key followed by its value."""
    if not container:
        return []
    return list(chain(*container.items()) if isinstance(container, dict) else container)


def _refill(kept: list[tuple[Any, list[Any]]]) -> None:
    for container, items in kept:
        now = _items(container)
        if len(now) == len(items) and all(map(operator.is_, now, items)):
            continue
        container.clear()
        if isinstance(container, dict):
            for key, value in zip(items[::2], items[1::2], strict=True):
                container[key] = value
        else:
            (container.update if isinstance(container, set) else container.extend)(items)


def _assign(holder: Any, name: str, value: Any) -> None:
    if isinstance(holder, dict):
        holder[name] = value
    elif getattr(holder, name, None) is not value:
        setattr(holder, name, value)


def _reset(tensor: torch.Tensor, requires_grad: bool, gradient: torch.Tensor | None) -> None:
    if tensor.is_leaf:
        if tensor.requires_grad != requires_grad:
            tensor.requires_grad = requires_grad
        if tensor.grad is not gradient:
            tensor.grad = gradient


def _restore(tensor: torch.Tensor, memory: torch.Tensor, contents: torch.Tensor) -> None:
    if internals.has_contents(memory):  # FSDP frees what it has gathered
        with torch.inference_mode(memory.is_inference()):
            tensor.data = memory.copy_(contents)
