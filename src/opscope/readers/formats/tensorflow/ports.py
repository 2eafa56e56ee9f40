"""How nodes refer to each other's results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from opscope.readers.common.protobuf import text, texts

CONTROL = -1
"""The number of the port that a node waits for without taking a result."""


class Port(NamedTuple):
    """A result of a node. Only inside a function does it go by the name of its argument."""

    node: str
    number: int
    argument: str = ""

    @classmethod
    def of(cls, reference: str) -> "Port":
        if reference.startswith("^"):
            return cls(reference[1:], CONTROL)
        node, *rest = reference.split(":")
        index = rest.pop() if rest and rest[-1].isascii() and rest[-1].isdigit() else "0"
        return cls(node, int(index[:9]), ":".join(rest))


def operands_by_node(nodes: Iterable[Any]) -> dict[str, list[Port]]:
    return {text(node.name): list(map(Port.of, texts(node.input))) for node in nodes}


def upstream(operands: Mapping[str, Sequence[Port]], ports: Iterable[Port]) -> set[str]:
    """Return the nodes of these ports, and all that they need."""
    found, pending = set[str](), list(ports)
    while pending:
        if (node := pending.pop().node) not in found:
            found.add(node)
            pending += operands.get(node, ())
    return found
