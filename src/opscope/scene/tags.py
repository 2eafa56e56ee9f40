"""Replaces very long edges, and those of values used all over the graph, by a tag at each end."""

from collections import Counter

from opscope.scene import value_cards
from opscope.scene.cards import fit
from opscope.scene.scene import Box, Edge, each_box, insert_beside

_MOST_PLACES = 8
_LONGEST = 64
_NEAR = 3
_LONGEST_NAME = 30


def add_tags(canvas: Box, edges: list[Edge]) -> list[Edge]:
    rows = _estimate_rows(canvas, edges)
    trunks: dict[tuple[Box, int], list[Edge]] = {}
    for edge in edges:
        if edge.value is not None:
            trunks.setdefault((edge.source, edge.source_port), []).append(edge)

    added: list[Edge] = []
    before: dict[Box, list[Box]] = {}
    after: dict[Box, list[Box]] = {}
    names: Counter[str] = Counter()
    for (source, port), uses in trunks.items():
        scattered = (
            len(uses) > _MOST_PLACES < len({(e.target.parent, rows[e.target]) for e in uses})
        )
        far = [edge for edge in uses if _is_far(edge, rows, scattered)]
        if not far:
            continue
        value, label = far[0].value, far[0].label
        assert value is not None
        name = fit(value.name, _LONGEST_NAME)
        names[name] += 1
        if names[name] > 1:  # two values may share a name, or shorten to one
            name = f"{name} ({names[name]})"
        id = f"t{names.total()}"
        start = Box(id, "tag", value_cards.tag(name, len(far)), source.parent, tooltip=value.name)
        after.setdefault(source, []).append(start)
        added.append(Edge(source, port, start, 0, value, label))
        ends: dict[Box, Box] = {}
        for edge in far:
            if (end := ends.get(edge.target)) is None:
                card, parent = value_cards.tag(name), edge.target.parent
                end = Box(f"{id}.{len(ends)}", "tag", card, parent, tooltip=value.name, link=id)
                ends[edge.target] = end
                before.setdefault(edge.target, []).append(end)
            edge.source, edge.source_port, edge.label = end, 0, ""

    insert_beside(before, after)
    return edges + added


def _is_far(edge: Edge, rows: dict[Box, int], scattered: bool) -> bool:
    length = abs(rows[edge.target] - rows[edge.source])
    if scattered:
        return length > _NEAR or edge.target.parent is not edge.source.parent
    return length > _LONGEST


def _estimate_rows(canvas: Box, edges: list[Edge]) -> dict[Box, int]:
    """Roughly how far down each box will be. For a group, that is its last row."""
    boxes = list(each_box(canvas.children or ()))
    sources: dict[Box, list[Box]] = {box: [] for box in boxes}
    targets: dict[Box, list[Box]] = {box: [] for box in boxes}
    for edge in edges:
        sources[edge.target].append(edge.source)
        targets[edge.source].append(edge.target)
    rows = {canvas: 0}
    for box in boxes:
        row = rows[box] = 1 + max([rows.get(source, 0) for source in sources[box]], default=0)
        while box.parent and rows[box.parent] < row:
            box = box.parent
            rows[box] = row
    # Side inputs sink towards their consumers, but not out of their group.
    for box in reversed(boxes):
        if box.parent and targets[box] and box.children is None:
            lowest = min([rows[target] for target in targets[box]]) - 1
            rows[box] = max(rows[box], min(lowest, rows[box.parent]))
    return rows
