"""The blocks of a page that are copies of another: its boxes, for other ops and with other names.

They are the blocks in the gaps of an abridged model. Each is a frame without contents, and the
block after its gap is the original, whose inside the page repeats.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.analysis.hierarchy.gaps import Filling
from opscope.scene.boxes import Boxes
from opscope.scene.cards.card import Card
from opscope.scene.scene import Box, Edge, each_box


class Copies(NamedTuple):
    filling: Filling
    original: Box
    frames: list[Box]
    names: dict[str, list[str]]
    """For each name in the original that differs from block to block, the name in each copy."""


class NoCopyError(Exception):
    """The blocks around a gap differ in more than names, so those in it must be drawn too."""


def add_copies(
    boxes: Boxes, closed: dict[Box, Card], edges: list[Edge], filling: Filling
) -> Copies:
    """Give the frames in a gap their cards, and lead the edges through them."""
    frame_of = {group: frame for frame, (group, _) in boxes.opened.items()} | boxes.omitted
    before, *frames, after = map(frame_of.__getitem__, filling.blocks)
    copies = Copies(filling, after, frames, _own_names(filling, _texts(before, after, closed)))
    for frame in frames:
        frame.card, frame.tooltip, closed[frame] = after.card, after.tooltip, closed[after]
    edges[:] = _through_copies(edges, before, copies)
    columns = list(map(filling.gap.ops_like, filling.gap.before.places))
    for frame, near, real in (before, -1, 1), (after, 0, -2):  # a card may absorb a neighbour's op
        ids = {column[near].id: column[real].id for column in columns}
        for box in each_box([frame]):
            box.hidden = [ids.get(id, id) for id in box.hidden]
    return copies


def _through_copies(edges: list[Edge], before: Box, copies: Copies) -> Iterator[Edge]:
    """Yield the edges, with those into the original repeated for each of its copies.

    Ports are numbered in the order of their first edges, as layout numbers those of the original.
    """
    earlier, later = set(each_box([before])), set(each_box([copies.original]))
    entries, exits, repeated = dict[object, int](), dict[object, int](), set[object]()
    for edge in edges:
        is_entering = edge.target in later and edge.source not in later
        if not is_entering and (edge.source not in earlier or edge.target in earlier):
            yield edge
            continue
        if not (is_entering and edge.value) or {edge.source, edge.target} & {
            before,
            copies.original,
        }:
            raise NoCopyError
        trunk = edge.source, edge.source_port
        sources = [trunk] * (len(copies.frames) + 1)
        if edge.source in earlier:
            exit = exits.setdefault(trunk, len(exits))
            sources[1:] = [(frame, exit) for frame in copies.frames]
        values = copies.filling.gap.operands_like(edge.value)
        if (trunk, edge.dashed) not in repeated:
            repeated.add((trunk, edge.dashed))
            entry = entries.setdefault(trunk, len(entries))
            for source, frame, value in zip(sources, copies.frames, values, strict=False):
                yield Edge(*source, frame, entry, value, edge.label, edge.dashed)
        yield replace(edge, source=sources[-1][0], source_port=sources[-1][1], value=values[-1])


def _texts(before: Box, after: Box, closed: Mapping[Box, Card]) -> set[tuple[str, str]]:
    """Return the texts of two blocks in pairs, if the blocks are alike in all else."""
    earlier, later = list(each_box([before])), list(each_box([after]))
    counterparts = {a.id: b.id for a, b in zip(earlier, later, strict=False)}

    def texts(box: Box) -> list[str]:
        lines = (
            it
            for card in (box.card, closed.get(box))
            if card
            for it in (card.head, card.note, *card.rows)
        )
        return [
            box.tooltip * (box.children is not None),
            *(span.text for line in lines for span in line),
        ]

    outline = [(it.kind, counterparts.get(it.link, it.link), len(texts(it))) for it in earlier]
    if outline != [(it.kind, it.link, len(texts(it))) for it in later]:
        raise NoCopyError
    both = ([text for box in boxes for text in texts(box)] for boxes in (earlier, later))
    return set(zip(*both, strict=True))


def _own_names(filling: Filling, texts: set[tuple[str, str]]) -> dict[str, list[str]]:
    """Return the names by which the texts of the blocks differ. The page renames likewise."""
    differing = "\n".join(later for earlier, later in texts if earlier != later)
    varying = _names(filling, lambda first, last: first != last and last in differing)
    columns = {names[-1]: names for names in varying}
    longest_first = sorted(filter(None, columns), key=len, reverse=True)
    pattern = rf"(?<![0-9])(?:{'|'.join(map(re.escape, longest_first))})(?![0-9])"
    renamed = partial(re.sub, pattern, lambda name: columns[name[0]][0]) if longest_first else str
    if any(renamed(later) != earlier for earlier, later in texts):
        raise NoCopyError
    return {name: list(columns[name][1:-1]) for name in longest_first}


def _names(filling: Filling, matter: Callable[[str, str], bool]) -> Iterator[list[str]]:
    """Yield the names of each thing in a block across the gap, if its first and last matter."""
    gap = filling.gap
    model = gap.listing.model

    def names(things: Sequence[Any], table: Any = None) -> Iterator[list[str]]:
        def name(thing: Any) -> str:
            return str((thing if table is None else table[thing]).name)

        if matter(name(things[0]), name(things[-1])):
            yield list(map(name, things))

    yield from names(filling.blocks)
    for scope in dict.fromkeys(gap.before.scopes):
        yield from names([gap.scope_like(scope, at) for at in range(gap.blocks + 2)], model.scopes)
    for ops in map(gap.ops_like, gap.before.places):
        yield from names(ops)
        for role in ops[0].bodies:
            yield from names([op.bodies[role] for op in ops], model.graphs)
    for ids in map(gap.values_like, gap.before.numbers):
        yield from names(ids, model.values)
