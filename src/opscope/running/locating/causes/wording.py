"""Words for causes, which speak of NEW against OLD whichever of the two is the reference."""

from typing import Any, NamedTuple

import numpy as np

from opscope.support.words import shorten


class Cause(NamedTuple):
    text: str
    """Equal for all culprits with this cause."""
    largest: float | None = None
    """For an overflow, the number that does not fit."""


class Wording(NamedTuple):
    is_swapped: bool = False
    """Whether the reference is NEW."""

    def in_order(self, theirs: Any, ours: Any) -> tuple[Any, Any]:
        return (ours, theirs) if self.is_swapped else (theirs, ours)

    def change(self, theirs: Any, ours: Any) -> str:
        old, new = self.in_order(theirs, ours)
        return f"went from {spelled(old)} to {spelled(new)}"

    def lone(self, what: str, *, is_ours: bool) -> Cause:
        return Cause(f"{what} is {'extra' if is_ours != self.is_swapped else 'missing'}")


def spelled(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.item() if value.size == 1 else value.ravel().tolist()
    if isinstance(value, list | tuple):
        return shorten(f"[{', '.join(map(spelled, value))}]", 60)
    return "nothing" if value is None else f"{value:.6g}" if type(value) is float else str(value)
