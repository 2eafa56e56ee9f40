"""The hierarchy of a model's shown ops."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from opscope.analysis.abridging.omission import Gap
from opscope.analysis.hierarchy.variations import Variations
from opscope.analysis.idioms import Idiom
from opscope.ir import Graph, Node


@dataclass(eq=False, slots=True)
class Group:
    """Ops and further groups, in an order in which values flow forwards but for cycles.

    - scope: a module, or one visit to it
    - op: an op with bodies; its children are the op, then a graph group for each body
    - graph: the main graph, a body or a function
    - block: consecutive items that repeat together
    - part: a stretch of a graph too large to show at once
    - idiom: ops that their author wrote as one, such as a LayerNorm
    - repeat: the blocks of a repeat, where all of them are in the tree
    """

    kind: Literal["scope", "op", "graph", "block", "part", "repeat", "idiom"]
    scope: int
    children: list[Item] = field(default_factory=list)
    graph: Graph | None = None

    name: str = ""
    """A body's role, or the number of a part or of an unfolded block."""

    copies: list[Group] = field(default_factory=list)
    """The repeats that follow this group. They are nowhere else in the tree."""

    variations: Variations | None = None
    """What differs between this group and its copies, if they are only near copies."""

    idiom: Idiom | None = None

    folded: Group | None = None
    """The first block of a repeat group, with the others as its copies."""
    omitted: Omitted | None = None
    """What a block stands for that an abridged model lacks."""

    @property
    def is_small(self) -> bool:
        """Whether it is a module of so few ops that their cards can name it, without a frame."""
        is_one_module = self.kind == "scope" and not (self.copies or self.omitted)
        return is_one_module and len(self.children) <= 2 and all(map(is_one_card, self.children))


class Omitted(NamedTuple):
    like: Group
    gap: Gap
    number: int
    """Which of the gap's blocks it is in."""


Item = Node | Group


def is_one_card(item: Item) -> bool:
    """Return whether the item is an op, or an idiom, which reads as one."""
    return isinstance(item, Node) or (item.kind == "idiom" and not item.copies)


def is_a_fusion(group: Group) -> bool:
    first = group.children[0] if group.kind == "op" and group.children else None
    return isinstance(first, Node) and first.meaning.is_fused


def walk(items: Iterable[Item], *, copies: bool = False) -> list[Item]:
    """Return every item, each group before its contents."""
    found: list[Item] = []
    stack = [iter(items)]
    while stack:
        for item in stack[-1]:
            found.append(item)
            if type(item) is Group:
                stack.append(iter(item.children + item.copies if copies else item.children))
                break
        else:
            stack.pop()
    return found


def ops_in(items: Iterable[Item], *, copies: bool = False) -> list[Node]:
    return [item for item in walk(items, copies=copies) if type(item) is Node]


def groups_in(items: Iterable[Item]) -> list[Group]:
    """Return every group but the copies, each before those in it."""
    found: list[Group] = []
    pending = [item for item in items if type(item) is Group][::-1]
    while pending:
        found.append(group := pending.pop())
        pending += [item for item in reversed(group.children) if type(item) is Group]
    return found
