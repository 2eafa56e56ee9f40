"""Splits nested boxes into flat levels, and edges into one link for each level they cross."""

from collections.abc import Sequence
from typing import NamedTuple

from opscope.layout.geometry import ROOT, Box, Edge

BORDER = -1

Link = tuple[int, int, int, int]
"""A link is its source item and port, then its target's. An item is a child's index or BORDER."""


class Level(NamedTuple):
    """The inside of one group, free of sizes and identities so that equal groups compare equal."""

    ordered: tuple[bool, ...]
    groups: frozenset[int]
    links: tuple[Link, ...]
    entries: int
    exits: int
    orders: tuple[tuple[int, int], ...] = ()
    """Pairs of items of which the first must lie above the second."""


class PortOrder(NamedTuple):
    """A box's ports from left to right."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Nesting:
    """A graph cut into levels, parents first. `hops` has each edge's (group, link) pairs."""

    def __init__(self, boxes: Sequence[Box], edges: Sequence[Edge]) -> None:
        self._parents = [box.parent for box in boxes]
        self.children: dict[int, list[int]] = {ROOT: []}
        self._items: list[int] = []
        self._depths: list[int] = []
        for index, box in enumerate(boxes):
            siblings = self.children[box.parent]
            self._items.append(len(siblings))
            self._depths.append(0 if box.parent == ROOT else self._depths[box.parent] + 1)
            siblings.append(index)
            if box.group:
                self.children[index] = []

        # A group's ports: first those of edges that end on it, then one for each trunk through it.
        self._entries: dict[int, dict[object, int]] = {group: {} for group in self.children}
        self._exits: dict[int, dict[object, int]] = {group: {} for group in self.children}
        for edge in edges:
            if edge.source in self.children:
                self._exits[edge.source] |= {port: port for port in range(edge.source_port + 1)}
            if edge.target in self.children:
                self._entries[edge.target] |= {port: port for port in range(edge.target_port + 1)}

        self._links: dict[int, dict[Link, int]] = {group: {} for group in self.children}
        self.hops = [self._split(edge) for edge in edges]
        orders = self._orders(boxes)
        self.levels = {
            group: Level(
                tuple(_is_ordered(boxes[child]) for child in children),
                frozenset(item for item, child in enumerate(children) if boxes[child].group),
                tuple(self._links[group]),
                len(self._entries[group]),
                len(self._exits[group]),
                tuple(orders.get(group, ())),
            )
            for group, children in self.children.items()
        }

    def _orders(self, boxes: Sequence[Box]) -> dict[int, dict[tuple[int, int], None]]:
        """Return each `follows` as a pair of items of the innermost group that holds both boxes."""
        parents, items, depths = self._parents, self._items, self._depths
        orders: dict[int, dict[tuple[int, int], None]] = {}
        for index, box in enumerate(boxes):
            for upper in box.follows:
                lower = index
                while parents[upper] != parents[lower]:
                    if depths[upper] >= depths[lower]:
                        upper = parents[upper]
                    else:
                        lower = parents[lower]
                if items[upper] < items[lower]:
                    orders.setdefault(parents[upper], {})[items[upper], items[lower]] = None
        return orders

    def _split(self, edge: Edge) -> list[tuple[int, int]]:
        parents, items, depths = self._parents, self._items, self._depths
        source, out_port = edge.source, edge.source_port
        target, in_port = edge.target, edge.target_port
        trunk = source, out_port
        leaving, entering = [], []
        while parents[source] != parents[target]:
            if depths[source] >= depths[target]:
                group = parents[source]
                port = self._exits[group].setdefault(trunk, len(self._exits[group]))
                leaving.append(self._hop(group, (items[source], out_port, BORDER, port)))
                source, out_port = group, port
            else:
                group = parents[target]
                port = self._entries[group].setdefault(trunk, len(self._entries[group]))
                entering.append(self._hop(group, (BORDER, port, items[target], in_port)))
                target, in_port = group, port
        across = self._hop(parents[source], (items[source], out_port, items[target], in_port))
        return [*leaving, across, *reversed(entering)]

    def _hop(self, group: int, link: Link) -> tuple[int, int]:
        links = self._links[group]
        return group, links.setdefault(link, len(links))


def _is_ordered(box: Box) -> bool:
    return box.keeps_ports if box.group else box.ordered
