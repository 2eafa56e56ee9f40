"""Replaces very long edges, and those of values used all over the graph, by a tag at each end."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from opscope.scene.cards import value_cards
from opscope.scene.cards.card import fit
from opscope.scene.scene import Box, Edge, Scene, each_box, insert_beside, remove

_MOST_PLACES = 8
_LONGEST = 64
_NEAR = 3
_MOST_IN_A_ROW = 3
_LONGEST_NAME = 30

Ends = Callable[[Edge], tuple[Box, Box]]
"""The boxes beside which an edge's tags go: its own ends, or groups around them."""


own_ends: Ends = attrgetter("source", "target")


class Tags:
    def __init__(self, prefix: str = "t") -> None:
        self._prefix = prefix
        self._added: list[Edge] = []
        self._before: dict[Box, list[Box]] = {}
        self._after: dict[Box, list[Box]] = {}
        self._names: Counter[str] = Counter()
        self._count = 0

    def cut(self, uses: list[Edge], ends_of: Ends = own_ends) -> None:
        """Lead these edges, which leave one port, from tags instead."""
        first = uses[0]
        origin = ends_of(first)[0]
        start = self._tag(first, origin, len(uses))
        self._after.setdefault(origin, []).append(start)
        self._added.append(
            Edge(
                first.source,
                first.source_port,
                start,
                0,
                first.value,
                first.label,
                block=first.block,
            )
        )
        ends: dict[Box, Box] = {}
        for edge in uses:
            user = ends_of(edge)[1]
            if (end := ends.get(user)) is None:
                card = value_cards.tag(start.card.head[0].text)
                end = ends[user] = replace(start, id=f"{start.id}.{len(ends)}", card=card)
                end.parent, end.column, end.link = user.parent, user.column, start.id
                self._before.setdefault(user, []).append(end)
            edge.source, edge.source_port, edge.label = end, 0, ""

    def cut_short(self, edge: Edge, *, keep_source: bool) -> None:
        """Leave one end of the edge, with a tag that leads to the other."""
        if keep_source:
            tag = self._tag(edge, edge.source)
            self._after.setdefault(edge.source, []).append(tag)
            tag.link, edge.target, edge.target_port, edge.port_label = edge.target.id, tag, 0, ""
        else:
            tag = self._tag(edge, edge.target)
            self._before.setdefault(edge.target, []).append(tag)
            tag.link, edge.source, edge.source_port, edge.label = edge.source.id, tag, 0, ""

    def cut_far(self, edges: Iterable[Edge], rows: dict[Box, int], ends_of: Ends) -> None:
        for uses in trunks(edges, ends_of):
            scattered = False
            if len(uses) > _MOST_PLACES:
                users = [ends_of(edge)[1] for edge in uses]
                scattered = len({(user.parent, rows[user]) for user in users}) > _MOST_PLACES
            if far := [edge for edge in uses if _is_far(*ends_of(edge), rows, scattered)]:
                self.cut(far, ends_of)

    def insert(self) -> list[Edge]:
        """Put the tags into their groups, and return the edges that lead to them."""
        insert_beside(self._before, self._after)
        return self._added

    def _tag(self, edge: Edge, beside: Box, uses: int = 0) -> Box:
        value = edge.value
        assert value is not None
        name = fit(edge.name or value.name, _LONGEST_NAME)
        self._names[name] += 1
        if self._names[name] > 1:  # two values may share a name, or shorten to one
            name = f"{name} ({self._names[name]})"
        self._count += 1
        card = value_cards.tag(name, uses)
        return Box(
            f"{self._prefix}{self._count}",
            "tag",
            card,
            beside.parent,
            column=beside.column,
            tooltip=value.name,
            value=value,
        )


def add_tags(canvas: Box, edges: list[Edge]) -> list[Edge]:
    tags = Tags()
    tags.cut_far(edges, estimate_rows(canvas, map(own_ends, edges), nested=True), own_ends)
    return edges + tags.insert()


def merge_tags(edges: list[Edge]) -> list[Edge]:
    """Replace each long row of tags before a box by one tag that lists them in order."""
    arriving: dict[Box, list[Edge]] = {}
    for edge in edges:
        arriving.setdefault(edge.target, []).append(edge)
    uses = Counter(edge.source for edge in edges)
    dropped: set[Edge] = set()
    for target, into in arriving.items():
        tagged = {edge for edge in into if edge.source.kind == "tag" and uses[edge.source] == 1}
        into.sort(key=lambda edge: (target.kind != "op" and edge in tagged, edge.target_port))
        for is_tagged, run in groupby(into, tagged.__contains__):
            *others, last = row = list(run)
            if is_tagged and len(row) > _MOST_IN_A_ROW:
                last.source.card = value_cards.tag_list([e.source.card.head[0].text for e in row])
                last.source.tooltip = ", ".join(edge.source.tooltip for edge in row)
                dropped.update(others)
    remove({edge.source for edge in dropped})
    return [edge for edge in edges if edge not in dropped]


def tagged_pairs(scene: Scene) -> Iterator[tuple[Box, Box]]:
    """Yield the two ends of each edge for which tags stand in, since it still orders them."""
    sources = {edge.target.id: edge.source for edge in scene.edges if edge.target.kind == "tag"}
    for edge in scene.edges if sources else ():
        if edge.source.kind == "tag" and (source := sources.get(edge.source.link)):
            yield source, edge.target


def trunks(edges: Iterable[Edge], ends_of: Ends = own_ends) -> Iterable[list[Edge]]:
    """Return the edges that carry a value, grouped by the port that they leave."""
    found: dict[tuple[Box, int, Box], list[Edge]] = {}
    for edge in edges:
        if edge.value is not None:
            found.setdefault((edge.source, edge.source_port, ends_of(edge)[0]), []).append(edge)
    return found.values()


def estimate_rows(canvas: Box, links: Iterable[tuple[Box, Box]], nested: bool) -> dict[Box, int]:
    """Estimate how far down each box will be.

    If `nested`, a group has its last row. Otherwise each group counts its own rows.
    """
    boxes = list(each_box(canvas.children or ()))
    sources: dict[Box, list[Box]] = {box: [] for box in boxes}
    targets: dict[Box, list[Box]] = {box: [] for box in boxes}
    for source, target in links:
        sources[target].append(source)
        targets[source].append(target)
    rows = {canvas: 0}
    for box in boxes:
        row = 1
        for source in sources[box]:
            if source in rows and rows[source] >= row:
                row = rows[source] + 1
        rows[box] = row
        while nested and box.parent and rows[box.parent] < row:
            box = box.parent
            rows[box] = row
    # Side inputs sink towards their consumers, but not out of their group.
    for box in reversed(boxes):
        if box.parent and targets[box] and box.children is None:
            lowest = min(map(rows.__getitem__, targets[box])) - 1
            if lowest > rows[box]:
                rows[box] = max(rows[box], min(lowest, rows[box.parent])) if nested else lowest
    return rows


def _is_far(source: Box, target: Box, rows: dict[Box, int], scattered: bool) -> bool:
    length = abs(rows[target] - rows[source])
    if scattered:
        return length > _NEAR or target.parent is not source.parent
    return length > _LONGEST
