"""Picks, from the nested ops of a trace, the calls that are at the level of the graph."""

import re
from collections.abc import Container, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

from opscope.measure.profiles.events import Event

_BACKEND = re.compile(r"^(native|cudnn|miopen|mkldnn)_|_legit(_no_training|_functional)?$")
_ATTENTION = re.compile(r"scaled_dot_product_\w+_attention(_for_cpu)?")
_AUTOGRAD_NODE = re.compile(r"(torch::)?autograd::.*|\w+Backward\d*")


class Call(NamedTuple):
    type: str
    event: Event
    is_backward: bool
    is_opened: bool
    """Whether the graph has ops that this one calls in its place, which are calls of their own."""

    @property
    def input_dims(self) -> list[Any]:
        """The sizes of each argument, if the profiler recorded shapes."""
        dims = self.event.arg("Input Dims") or self.event.arg("Input dims")
        return dims if isinstance(dims, list) else []


@lru_cache(maxsize=1 << 12)
def plain_type(name: str) -> str:
    """Return an op's type, the same in place or not, and whichever library computes it."""
    name = _BACKEND.sub("", name.rpartition("::")[2].strip("_"))
    return _ATTENTION.sub("scaled_dot_product_attention", name)


def calls_in(
    ops: list[Event], above: list[int | None], known: Container[str]
) -> tuple[list[Call], list[int]]:
    """Return the outermost ops of the known types and those around them, and each op's call."""
    types = [plain_type(op.name) if "::" in op.name else "" for op in ops]
    holds_known = [False] * len(ops)
    for index in reversed(range(len(ops))):
        if (parent := above[index]) is not None:
            holds_known[parent] |= holds_known[index] or types[index] in known
    calls: list[Call] = []
    call_of: list[int] = []
    is_autograds: dict[Hashable, bool] = {}  # on a GPU, the backward pass has threads of its own
    for op, type, parent, holds in zip(ops, types, above, holds_known, strict=True):
        outer = None if parent is None else calls[call_of[parent]]
        if parent is not None and outer and not outer.is_opened:
            call_of.append(call_of[parent])
            continue
        is_node = bool(_AUTOGRAD_NODE.fullmatch(op.name))
        is_backward = is_node or bool(outer and outer.is_backward)
        is_backward |= is_autograds.setdefault(op.thread, is_node) and len(is_autograds) > 1
        call_of.append(len(calls))
        calls.append(Call(type, op, is_backward, holds and type not in known))
    return calls, call_of
