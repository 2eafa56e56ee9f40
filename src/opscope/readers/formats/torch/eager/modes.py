"""The modes through which PyTorch reports each function and each op that it runs."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from opscope.readers.formats.torch import dtensors, internals

Handler = Callable[[Any, Any, dict[str, Any]], Any]
"""Runs a function or an op on its arguments."""


class Functions(TorchFunctionMode):  # type: ignore[misc]
    """Sees the calls that dispatch no op. It also turns off fast paths that fuse whole layers."""

    def __init__(self, handle: Handler) -> None:
        super().__init__()
        self._handle = handle

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handle(func, args, kwargs or {})


class Dispatches(internals.dispatch_mode()):  # type: ignore[misc]
    """Sees each op. It goes into control flow, and leaves wrappers to their own class."""

    supports_higher_order_operators = True

    def __init__(
        self,
        handle: Handler,
        on_wrappers: Callable[[Any, dict[str, Any]], None],
        on_untaken: Callable[[Callable[[], Any]], None],
    ) -> None:
        super().__init__()
        self._handle, self._on_wrappers, self._on_untaken = handle, on_wrappers, on_untaken

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled during a trace, and to guard against it imports Dynamo

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.higher_order.cond:
            with self:
                predicate, then, otherwise, operands = args
                taken, untaken = (then, otherwise) if predicate else (otherwise, then)
                self._on_untaken(lambda: untaken(*operands))
                return taken(*operands)
        if op is torch.ops.higher_order.while_loop:
            with self:
                goes_on, body, carried, others = args
                while goes_on(*carried, *others):
                    carried = body(*carried, *others)
                return tuple(carried)
        if any(map(dtensors.is_wrapper, types)):
            self._on_wrappers(args, kwargs or {})
            return NotImplemented  # this mode then sees the local ops and the collectives
        return self._handle(op, args, kwargs or {})
