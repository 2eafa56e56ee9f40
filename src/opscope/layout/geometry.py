"""What a layout engine is given and what it returns. Units are points, and y grows downwards."""

from typing import NamedTuple

from msgspec import Struct

ROOT = -1

BOX_GAP = 20.0
LINE_GAP = 11.0
RANK_GAP = 15.0
GROUP_PADDING = 10.0
LABEL_HEIGHT = 13.0
LABEL_OFFSET = 4.0
ARROW_LENGTH = 6.0
PORT_PITCH = 28.0


class Box(Struct, gc=False):
    """A box to lay out. A group is sized by its children, and its own size is its title's."""

    width: float
    height: float
    parent: int = ROOT
    """The index of its group, which comes earlier in the list."""

    group: bool = False

    ordered: bool = True
    """Whether ports keep their order from left to right. A group's need `keeps_ports`."""

    labels: tuple[float, ...] = ()
    """The width to keep free below each output port, to the right of its edge."""

    headroom: float = 0.0
    """The height to keep free above it, beside the edges that arrive."""

    footroom: float = LABEL_HEIGHT
    """The height to keep free below it, if it has labels."""

    title_beside: bool = False
    """Whether a group's title runs down its left side, as it does before the axes are swapped."""

    follows: tuple[int, ...] = ()
    """The indices of earlier boxes that it must lie below, although no edge says so."""

    column: int = 0
    """The column of a wrapped picture that holds it, if it is in no group."""

    keeps_ports: bool = False
    """Whether a group's ports are in the order of the first edges through them."""


class Edge(Struct, gc=False):
    """An edge between two ports, which each box numbers from 0. A port's edges share a trunk."""

    source: int
    source_port: int
    target: int
    target_port: int


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float


Route = list[tuple[float, ...]]
"""A start point, then lines `(x, y)` and cubic curves `(x1, y1, x2, y2, x, y)`."""


class Layout(Struct):
    width: float
    height: float
    rects: list[Rect]
    routes: list[Route]


def port_offsets(width: float, count: int, labels: tuple[float, ...] = ()) -> list[float]:
    """Return the offsets of a box's ports from its left side, centred, with room for labels."""
    if count == 1:
        return [width / 2]
    wanted = max(PORT_PITCH, max(labels, default=0) + 3 * LABEL_OFFSET)
    pitch = min(wanted, width / max(count, 1))
    return [width / 2 + (index - (count - 1) / 2) * pitch for index in range(count)]
