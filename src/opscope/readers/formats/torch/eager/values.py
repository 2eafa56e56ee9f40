"""Which value each tensor of a run holds, and which tensors share memory."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch

from opscope.ir import Type
from opscope.ir.model import KEPT_AS, STORED_BYTES
from opscope.readers.formats.torch import fx, internals
from opscope.readers.formats.torch.eager import distributed

Hook = Callable[[torch.Tensor, bool], Any]
"""Gets each tensor of the run and whether an op made it, and returns what to keep of it."""

_Description = tuple[Type | None, dict[str, Any]]


@dataclass(eq=False, slots=True)
class Seen:
    """One value: a tensor as it was between two writes."""

    key: str
    type: Type | None
    placement: dict[str, Any]
    storage: Hashable = None
    offset: int = 0
    """Where it starts in its storage, in elements."""
    outside: torch.Tensor | None = None
    """The tensor, if no op made it."""
    is_literal: bool = False
    """It was made from Python's numbers, as by `torch.tensor`."""
    follows_a_write: bool = False
    """It is from outside, but the run wrote to its storage before it was first read."""
    kept: Any = None
    """What the hook returned for it."""


class Values:
    def __init__(self, hook: Hook | None) -> None:
        self.all: dict[str, Seen] = {}
        self.written: set[Hashable] = set()
        """The storages from outside that the run has written."""
        self._hook, self._serials = hook, count()
        self._current: dict[int, Seen] = {}
        self._reserved: list[object] = []
        self._descriptions: dict[Hashable, _Description] = {}
        self._producers: dict[Hashable, Seen | None] = {}
        """For each storage, the result that first had it. None is for memory from outside."""
        self._from_outside: dict[Hashable, Seen] = {}
        self._by_memory: dict[Hashable, Seen] = {}

    def known(self, tensor: torch.Tensor) -> Seen | None:
        return self._current.get(distributed.identity(tensor))

    def first_in(self, storage: Hashable) -> Seen | None:
        """Return the result that first had a storage, or None if that is from outside."""
        return self._producers.get(storage)

    def twin_of(self, seen: Seen) -> Seen | None:
        """Return the latest result that has the very same elements."""
        return self._by_memory.get((seen.storage, seen.offset, seen.type))

    def new(self, tensor: torch.Tensor) -> Seen:
        """Return a value with a tensor's type and memory, which is not yet part of the run."""
        tensor = distributed.local(tensor)
        storage = internals.storage_identity(tensor)
        offset = 0 if storage is None else tensor.storage_offset()
        key = f"%{next(self._serials)}"
        return Seen(key, *self._described(tensor), storage, offset if type(offset) is int else 0)

    def add(self, seen: Seen, tensor: torch.Tensor, *, is_result: bool) -> Seen:
        """Make a new value part of the run, as the one that this tensor holds."""
        self.all[seen.key] = seen
        if seen.storage is not None:
            self._producers.setdefault(seen.storage, seen if is_result else None)
        if is_result:
            self._by_memory[seen.storage, seen.offset, seen.type] = seen
        else:
            self._from_outside.setdefault(seen.storage, seen)
            seen.outside, seen.follows_a_write = tensor, seen.storage in self.written
        if self._hook:
            seen.kept = self._hook(distributed.local(tensor), is_result)
        return self.hold(tensor, seen)

    def note_kept(self, tensor: object, role: str) -> None:
        """Say what an optimizer holds a tensor's memory as."""
        if isinstance(tensor, torch.Tensor) and (seen := self.known(tensor)):
            first = self.first_in(seen.storage) or self._from_outside.get(
                seen.storage or seen, seen
            )
            first.placement = first.placement | {KEPT_AS: role}

    def hold(self, tensor: torch.Tensor, seen: Seen) -> Seen:
        tensor = distributed.local(tensor)
        self._current[internals.identity(tensor)] = seen
        self._reserved.append(internals.reserve_identity(tensor))
        return seen

    def _described(self, tensor: torch.Tensor) -> _Description:
        """Return a tensor's type and placement, which most share with an earlier one."""
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_nested
        if tensor.is_sparse and not tensor.is_meta:
            stored = {STORED_BYTES: tensor._indices().nbytes + tensor._values().nbytes}
            return fx.type_of(tensor), fx.placement_of(tensor) | stored
        if not (is_plain and tensor.layout == torch.strided):
            return fx.type_of(tensor), fx.placement_of(tensor)
        form = tensor.dtype, tensor.shape, tensor.stride(), tensor.device
        if form not in self._descriptions:
            self._descriptions[form] = fx.type_of(tensor), fx.placement_of(tensor)
        return self._descriptions[form]
