"""Turns a level into rows of vertices in which every segment joins two neighbouring rows.

A value gets one trunk, with a vertex in each row it passes, and its consumers tap that trunk
(after Eiglsperger, Siebenhaller and Kaufmann, 2005).
"""

from dataclasses import dataclass

from opscope.layout.levels import BORDER, Level, Link
from opscope.layout.planning.cycles import back_links
from opscope.layout.planning.ranks import assign_ranks

Segment = tuple[int, int, int, int]
"""A segment is its upper vertex and port, then its lower vertex and port."""

Leg = tuple[int, int, list[int], int, int]
"""A leg is its source and port, the trunk's vertices down to the tap, and its target and port."""


@dataclass
class Layers:
    """A level in rows. Its vertices are items, turns, entries, exits, then points of trunks."""

    items: int
    turns: range
    entries: range
    exits: range
    """The vertex of each port on the border."""

    ranks: list[int]
    """The row of each vertex. Entries have row 0 to themselves, and exits the last."""

    row_count: int
    segments: list[Segment]

    legs: list[list[Leg]]
    """The legs of each link: one, or three if it runs upwards (down, up and down again)."""


def count_ports(layers: Layers) -> tuple[list[int], list[int]]:
    """Return how many inputs each vertex has, and how many outputs."""
    inputs, outputs = [0] * len(layers.ranks), [0] * len(layers.ranks)
    for upper, out_port, lower, in_port in layers.segments:
        if out_port >= outputs[upper]:
            outputs[upper] = out_port + 1
        if in_port >= inputs[lower]:
            inputs[lower] = in_port + 1
    return inputs, outputs


def make_layers(level: Level) -> Layers:
    items = len(level.ordered)
    upward = back_links(items, level.links)
    turns = range(items, items + 2 * len(upward))
    entries = range(turns.stop, turns.stop + level.entries)
    exits = range(entries.stop, entries.stop + level.exits)

    # An upward link becomes three downward ones, between a turn below and a turn above.
    free_turns = iter(turns)
    parts: list[list[Link]] = []
    for index, (source, out_port, target, in_port) in enumerate(level.links):
        if source == BORDER:
            source, out_port = entries[out_port], 0
        if target == BORDER:
            target, in_port = exits[in_port], 0
        if index in upward:
            top, bottom = next(free_turns), next(free_turns)
            parts.append(
                [(source, out_port, bottom, 0), (top, 1, bottom, 1), (top, 0, target, in_port)]
            )
        else:
            parts.append([(source, out_port, target, in_port)])

    links = [link for part in parts for link in part]
    # Orders run forwards, so they make no cycle as long as the links do too.
    is_forward = all(a < b for a, _, b, _ in level.links if BORDER not in (a, b))
    orders = level.orders if is_forward else ()
    ranks, row_count = assign_ranks(
        turns.stop, len(entries), len(exits), links, level.groups, orders
    )
    segments: list[Segment] = []
    trunks: dict[tuple[int, int], list[int]] = {}

    def tap(link: Link) -> Leg:
        source, out_port, target, in_port = link
        length = ranks[target] - ranks[source] - 1
        if not length:
            segments.append(link)
            return source, out_port, [], target, in_port
        trunk = trunks.setdefault((source, out_port), [])
        while len(trunk) < length:
            above, port = (trunk[-1], 0) if trunk else (source, out_port)
            trunk.append(len(ranks))
            ranks.append(ranks[above] + 1)
            segments.append((above, port, trunk[-1], 0))
        segments.append((trunk[length - 1], 0, target, in_port))
        return source, out_port, trunk[:length], target, in_port

    legs = [[tap(link) for link in part] for part in parts]
    return Layers(items, turns, entries, exits, ranks, row_count, segments, legs)
