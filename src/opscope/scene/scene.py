"""What a picture shows, before it has coordinates."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from opscope.ir import Value
from opscope.scene.cards.card import Card
from opscope.scene.heat.scale import Legend
from opscope.scene.options import Direction
from opscope.scene.theme import Theme
from opscope.support.words import without_home

# Ports that no operand or result has, in the order in which they sort.
GROUP_PORTS, LINK_PORT, BUNDLE_PORTS = 1 << 40, 1 << 41, 1 << 42


class Box(Struct, eq=False):
    id: str
    kind: Literal["op", "group", "value", "tag", "note"]
    card: Card
    parent: Box | None = None

    children: list[Box] | None = None
    """The contents of an open group, and None for any other box."""

    op: str = ""
    """The op's type; for a value, what kind it is."""

    tooltip: str = ""

    hidden: Sequence[int] = ()
    """The ops that are folded into this box, which its card says."""

    marked: bool = False

    ordered: bool = True
    """Whether edges arrive and leave in a meaningful order."""

    link: str = ""
    """The id of the box that a click leads to."""

    value: Value | None = None
    """What a pill or a tag stands for."""

    idiom: str = ""
    """The name of the idiom that a group is."""

    column: int = 0
    """The column of a wrapped picture that holds the box."""

    continues: Box | None = None
    """The first piece of a frame that a wrap has split, if this is a later one."""

    @property
    def edge_id(self) -> str:
        """The id by which edges know it. The results of an op with bodies leave from its frame."""
        whole = self.continues or self
        if not (whole.op and whole.children):
            return whole.id
        return next((child.id for child in whole.children if child.kind == "op"), whole.id)


class Edge(Struct, eq=False):
    """An edge between two ports, which until `number_ports` are any numbers from left to right."""

    source: Box
    source_port: int
    target: Box
    target_port: int
    value: Value | None = None

    label: str = ""
    """The text under the source, written once for all edges from one port."""

    dashed: bool = False

    port_label: str = ""
    """The text in the target's card, under the arrowhead."""

    head_label: str = ""
    """The text beside the arrowhead."""

    role: str = ""
    """What its value is to the op or the idiom that takes it, such as `mask`."""

    name: str = ""
    """What a tag calls its value, if not by the value's own name."""

    block: str = ""
    """The block of a repeat that it leaves, if that is not the last, nor each of them."""

    is_write: bool = False
    """Whether it leads from an in-place op to one that later reads what it wrote."""
    is_link: bool = False
    """Whether it leads from a function's name to the function."""


class Scene(Struct):
    boxes: list[Box]
    """All boxes, each group before its contents and producers before their users."""

    edges: list[Edge]
    theme: Theme
    title: str
    caption: str
    direction: Direction = "down"
    legend: Legend | None = None

    def __post_init__(self) -> None:
        self.caption = without_home(self.caption)
        for box in self.boxes:
            box.tooltip = without_home(box.tooltip)


def each_box(top: Iterable[Box]) -> Iterator[Box]:
    stack = list(top)[::-1]
    while stack:
        box = stack.pop()
        yield box
        if box.children:
            stack += reversed(box.children)


def frames_around(box: Box) -> Iterator[Box]:
    while box.parent:
        yield (box := box.parent)


def depths_of(scene: Scene) -> dict[Box | None, int]:
    """Return how many groups are around each open group."""
    depths: dict[Box | None, int] = {None: -1}
    for box in scene.boxes:
        if box.children is not None:
            depths[box] = depths[box.parent] + 1
    return depths


def insert_beside(before: Mapping[Box, Sequence[Box]], after: Mapping[Box, Sequence[Box]]) -> None:
    """Put new boxes into the groups of existing ones, next to them in reading order."""
    for parent in {box.parent for box in (*before, *after) if box.parent}:
        parent.children = [
            box
            for child in parent.children or ()
            for box in (*before.get(child, ()), child, *after.get(child, ()))
        ]
        for child in parent.children:
            child.parent = parent


def remove(boxes: Collection[Box]) -> None:
    for parent in {box.parent for box in boxes if box.parent}:
        parent.children = [child for child in parent.children or () if child not in boxes]


def nested(scene: Scene) -> Iterator[tuple[int, Box | None]]:
    """Yield each box with its depth, and None where an open group ends."""
    open_groups: list[Box] = []
    for box in [*scene.boxes, None]:
        while open_groups and (box is None or box.parent is not open_groups[-1]):
            open_groups.pop()
            yield len(open_groups), None
        if box is not None:
            yield len(open_groups), box
            if box.children is not None:
                open_groups.append(box)
