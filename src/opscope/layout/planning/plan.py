"""Every decision about a level that does not depend on the sizes of its boxes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from opscope.layout.levels import Level, PortOrder
from opscope.layout.planning.alignment import straight_segments, vertical_blocks
from opscope.layout.planning.layers import Layers, Segment, count_ports, make_layers
from opscope.layout.planning.ordering import order_rows
from opscope.layout.planning.untangling import untangled

# Searches are bounded by work, never by time, so that results repeat.
_SEARCH_BUDGET = 30_000
_MOST_EFFORT = 12

_FarEnds = dict[int, list[tuple[int, int]]]
"""For each port, the vertices and ports at the other ends of its segments."""


@dataclass
class Plan:
    layers: Layers
    rows: list[list[int]]

    ports: list[PortOrder]
    """The order of the ports of each item and turn."""

    border: PortOrder

    effort: int
    """How many tries each search may have."""

    @cached_property
    def straight(self) -> list[Segment]:
        return straight_segments(self.layers, self.rows, self.ports)

    @cached_property
    def blocks(self) -> list[list[int]]:
        return vertical_blocks(len(self.layers.ranks), self.rows, self.straight)

    @cached_property
    def forks(self) -> list[bool]:
        """For each row, whether edges fork or join below it."""
        ranks = self.layers.ranks
        bent = Counter([ranks[segment[0]] for segment in self.layers.segments])
        bent.subtract([ranks[segment[0]] for segment in self.straight])
        return [bent[rank] > 0 for rank in range(self.layers.row_count)]

    @cached_property
    def polished(self) -> "Plan":
        """The plan with fewer crossings if it can have them, and the same ports and border."""
        return replace(self, rows=untangled(self.layers, self.rows, self.ports))


def affordable_effort(work: int) -> int:
    return max(1, min(_MOST_EFFORT, _SEARCH_BUDGET // max(work, 1)))


def make_plan(
    level: Level, proposals: Sequence[PortOrder | None], border: PortOrder | None, effort: int
) -> Plan:
    """Return a level's plan, given its groups' `proposals`. Without `border`, any order will do."""
    layers = make_layers(level)
    effort = min(effort, affordable_effort(len(layers.segments)))  # a link may have many
    rows = order_rows(layers, level.ordered, proposals, border, effort)
    ports = _port_orders(layers, rows, level.ordered, proposals)
    border = PortOrder(
        tuple(vertex - layers.entries.start for vertex in rows[0]),
        tuple(vertex - layers.exits.start for vertex in rows[-1]),
    )
    return Plan(layers, rows, ports, border, effort)


@lru_cache(maxsize=256)
def _in_order(inputs: int, outputs: int) -> PortOrder:
    return PortOrder(tuple(range(inputs)), tuple(range(outputs)))


def _port_orders(
    layers: Layers,
    rows: list[list[int]],
    ordered: Sequence[bool],
    proposals: Sequence[PortOrder | None],
) -> list[PortOrder]:
    """Return the order of all ports. Free ones line up with the far ends of their segments."""
    boxes = layers.turns.stop
    inputs, outputs = count_ports(layers)
    orders = list(map(_in_order, inputs[:boxes], outputs[:boxes]))
    for item, proposal in enumerate(proposals):
        orders[item] = proposal or orders[item]
    free = [vertex for vertex in range(boxes) if vertex >= len(ordered) or not ordered[vertex]]
    if not free:
        return orders

    position = {vertex: index for row in rows for index, vertex in enumerate(row)}
    arriving: dict[int, _FarEnds] = {vertex: {} for vertex in free}
    leaving: dict[int, _FarEnds] = {vertex: {} for vertex in free}
    for upper, out_port, lower, in_port in layers.segments:
        if upper in leaving:
            leaving[upper].setdefault(out_port, []).append((lower, in_port))
        if lower in arriving:
            arriving[lower].setdefault(in_port, []).append((upper, out_port))

    def line_up(order: tuple[int, ...], ends: _FarEnds, far_side: int) -> tuple[int, ...]:
        def middle(port: int) -> tuple[int, int]:
            places = sorted(
                (position[vertex], orders[vertex][far_side].index(far) if vertex < boxes else 0)
                for vertex, far in ends.get(port, ())
            )
            return places[len(places) // 2] if places else (0, 0)

        return tuple(sorted(order, key=middle)) if len(order) > 1 else order

    for vertex in free:
        orders[vertex] = orders[vertex]._replace(
            outputs=line_up(orders[vertex].outputs, leaving[vertex], 0)
        )
    for vertex in free:
        orders[vertex] = orders[vertex]._replace(
            inputs=line_up(orders[vertex].inputs, arriving[vertex], 1)
        )
    return orders
