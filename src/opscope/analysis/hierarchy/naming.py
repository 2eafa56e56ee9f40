"""Finds in the names of a repeat's ops the number that counts its blocks."""

import re
from typing import NamedTuple

from opscope.analysis.hierarchy.tree import Group, Item
from opscope.ir import Model, Node

_NUMBER = re.compile(r"([0-9]{1,9})")


class Counter(NamedTuple):
    stem: str
    """The name up to the end of the number."""
    number: int


def first_op(item: Item) -> Node | None:
    while isinstance(item, Group):
        if not item.children:
            return None
        item = item.children[0]
    return item


def name_below(model: Model, scope: int, op: Node | None) -> str:
    """Return the path of an op's module inside a scope, or in a model without any its own name."""
    if op is None or len(model.scopes) == 1:
        return op.name if op else ""
    chain = model.scope_chain(op.scope)[len(model.scope_chain(scope)) :]
    return "/".join(model.scopes[level].name for level in chain)


def counter_of(name: str, other: str) -> Counter | None:
    """Return the first number in which a name differs from its counterpart in another block."""
    parts, others = _NUMBER.split(name), _NUMBER.split(other)
    for at, (part, counterpart) in enumerate(zip(parts, others, strict=False)):
        if part != counterpart:
            return Counter("".join(parts[: at + 1]), int(part)) if at % 2 else None
    return None


def block_name(names: list[str], others: list[str]) -> str:
    """Return what the author calls a block, given its ops' names and those in another block."""
    counters = {it for it in map(counter_of, names, others) if it}
    if len({it.number for it in counters}) != 1:
        return ""
    (stem, number), *more = counters
    return f"block {number}" if more else stem
