"""Which module and which line of the user's code each op of a run belongs to."""

import inspect
import threading
from bisect import bisect_right
from types import CodeType
from typing import NamedTuple

from torch.autograd.function import BackwardCFunction
from torch.nn import Module

from opscope.readers.formats.torch import internals
from opscope.readers.formats.torch.eager.owners import NOT_THE_USERS


class Place(NamedTuple):
    modules: tuple[Module, ...]
    source: str
    is_backward: bool = False
    is_update: bool = False


NOWHERE = Place((), "")


class _Calls(threading.local):
    stack: tuple[Module, ...] = ()


class Places:
    def __init__(self, boundary: CodeType | None) -> None:
        """Take the code that starts the run, beyond which no line is the source of an op."""
        self.called: dict[int, tuple[Module, ...]] = {}
        """For each module that was called, the stack of its first call."""
        self.is_updating = False
        """Whether an optimizer is taking its step."""
        self._boundary = boundary
        self._calls, self._thread = _Calls(), threading.get_ident()
        self._latest = NOWHERE
        self._serials: list[int] = []
        self._differentiable: list[Place] = []
        """The places of the ops that autograd follows, in step with their nodes' `_serials`."""

    def is_ours(self) -> bool:
        """Return whether this thread is the traced one, or runs its backward pass."""
        return threading.get_ident() == self._thread or bool(internals.running_autograd_node())

    def enter(self, module: Module) -> None:
        self._calls.stack += (module,)
        self.called.setdefault(id(module), self._calls.stack)

    def leave(self, module: Module, *_: object) -> None:
        if self._calls.stack and self._calls.stack[-1] is module:
            self._calls.stack = self._calls.stack[:-1]

    def of_op(self, *, is_differentiable: bool = False) -> Place:
        """Return where the running op belongs. A gradient's op has the place of its forward op."""
        self._latest = place = self._place()
        if is_differentiable and threading.get_ident() == self._thread:
            serial = internals.autograd_nodes_made()
            if [serial] > self._serials[-1:]:
                self._serials.append(serial)
                self._differentiable.append(place)
        return place

    def _place(self) -> Place:
        node, stack = internals.running_autograd_node(), self._calls.stack
        if node is None:
            return Place(stack, self._source(), is_update=self.is_updating and not stack)
        if stack:  # a checkpoint calls its modules again
            return Place(self.called[id(stack[-1])], self._source(), is_backward=True)
        if hasattr(node, "variable"):  # it stores the gradient that was just made
            return self._latest._replace(is_backward=True)
        at = bisect_right(self._serials, internals.serial_of(node))
        place = self._differentiable[at - 1] if at else NOWHERE
        source = self._source() if isinstance(node, BackwardCFunction) else ""  # the user wrote it
        return Place(place.modules, source or place.source, is_backward=True)

    def _source(self) -> str:
        frame = inspect.currentframe()
        while frame and frame.f_code is not self._boundary:
            if not frame.f_code.co_filename.startswith(NOT_THE_USERS):
                return f"{frame.f_code.co_filename}:{frame.f_lineno}"
            frame = frame.f_back
        return ""
