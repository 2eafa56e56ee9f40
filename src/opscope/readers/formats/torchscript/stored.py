"""What a graph only refers to: its module's attributes, and the constants too large to print."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from opscope.ir import Type
from opscope.readers.common.tensors import Contents
from opscope.support.words import quoted


class Stored(NamedTuple):
    type: Type
    contents: Contents = Contents()
    details: Mapping[str, Any] = {}
    memory: object = None
    """It is equal for tied tensors, and None where that is unknown."""
    origin: str = ""
    """The attribute that holds the value, if nothing else tells it from another."""


class Values:
    """The values of a printed graph, of which none is known. `gaps` says which were asked for."""

    def __init__(self) -> None:
        self.gaps: list[str] = []

    def attribute(self, path: str, type: Type) -> Stored:
        """Return the attribute at a dotted path from the module."""
        self.gaps.append(f"the graph lacks the value of {quoted(path or 'self')}")
        return Stored(type, origin=path)

    def constant(self, name: str, type: Type) -> Stored:
        """Return a tensor or an object that is printed without its contents."""
        self.gaps.append(f"the graph lacks the value of %{name}")
        return Stored(type)

    def digest(self, name: str) -> str:
        """Return a hash of a constant whose tensors are printed rounded, or not at all."""
        self.gaps.append(f"the graph has only the first digits of %{name}")
        return ""
