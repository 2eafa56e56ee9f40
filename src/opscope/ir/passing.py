"""Attributes that an op in a function takes from the call, which it spells `@name`."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from opscope.ir.model import Node

PASSED = "@"


def passed_on(node: Node, of_the_call: Mapping[str, Any]) -> Node:
    """Return an op with the attributes that a call passes to it, or itself if it takes none."""
    names = {
        name: value.removeprefix(PASSED)
        for name, value in node.attributes.items()
        if type(value) is str and value.startswith(PASSED)
    }
    if of_the_call.keys().isdisjoint(names.values()):
        return node
    own = {name: value for name, value in node.attributes.items() if name not in names}
    given = {name: of_the_call[it] for name, it in names.items() if it in of_the_call}
    return replace(node, attributes=own | given)
