"""Cuts groups with too many children into parts, at places where few values cross."""

from itertools import accumulate, groupby, pairwise

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.tree import Group, Item, groups_in, is_one_card, ops_in
from opscope.ir import Node

_OPS_IN_A_PART = 60
_PARTS_IN_A_PART = 12
_FEWEST_LOOSE = 5
_FAR = 64  # a value that travels further becomes a tag, so it costs a cut nothing


def cut_into_parts(root: Group, folding: Folding, most_children: int) -> None:
    for group in groups_in([root]):
        if len(group.children) <= most_children or group.kind in ("op", "idiom"):
            continue
        items, costs = group.children, _crossing_values(group.children, folding)
        size = max(2, min(_OPS_IN_A_PART, most_children * 2 // 5))
        most = 2 * size
        while len(items) > most:
            cuts = _cuts(costs, size)
            items = [Group("part", group.scope, items[a:b]) for a, b in pairwise(cuts)]
            costs = [costs[cut] for cut in cuts]
            most = min(most, 2 * _PARTS_IN_A_PART)
            size = max(2, min(most // 2, len(items) // _PARTS_IN_A_PART))  # leave enough on top
        group.children = items
        _number(group)


def gather_loose_ops(root: Group, budget: int) -> None:
    """Make a part of each long run of ops between the modules of a crowded group.

    Otherwise the modules, which are what a reader looks for, are lost among them.
    """
    for group in groups_in([root]):
        modules = sum(
            isinstance(child, Group) and child.kind == "scope" for child in group.children
        )
        if modules < 2 or len(group.children) <= budget // 5:
            continue
        children: list[Item] = []
        for is_loose, items in groupby(group.children, is_one_card):
            run = list(items)
            children += (
                [Group("part", group.scope, run)] if is_loose and len(run) >= _FEWEST_LOOSE else run
            )
        group.children = children
        _number(group)


def dissolve_parts(root: Group) -> None:
    """Put the contents of every part back in its place."""
    for group in reversed(groups_in([root])):
        group.children = [
            item
            for child in group.children
            for item in (
                child.children if isinstance(child, Group) and child.kind == "part" else [child]
            )
        ]


def _crossing_values(items: list[Item], folding: Folding) -> list[int]:
    """Count the values that cross each place before, between and after the items."""
    index_of = {
        node.id: index
        for index, item in enumerate(items)
        for node in ([item] if isinstance(item, Node) else ops_in([item], copies=True))
    }
    spans: dict[int, tuple[int, int]] = {}
    edges, source_of = folding.edges, folding.source
    for id, end in index_of.items():
        for _, value in edges[id]:
            source = source_of(value.id)
            if (
                source.producer in index_of
                and 0 < end - (start := index_of[source.producer]) <= _FAR
            ):
                spans[source.id] = start, end
    changes = [0] * (len(items) + 1)
    for start, end in spans.values():
        changes[start + 1] += 1
        changes[end + 1] -= 1
    return list(accumulate(changes))


def _cuts(costs: list[int], size: int) -> list[int]:
    """Choose the cheapest cuts that leave each part between 0.5 and 1.5 times `size` items."""
    count, cuts = len(costs) - 1, [0]
    while count - cuts[-1] > size * 3 // 2:
        ideal = cuts[-1] + size
        window = range(
            max(ideal - size // 2, cuts[-1] + 2), min(ideal + size // 2, count - size // 2) + 1
        )
        cuts.append(min(window, key=lambda at: (costs[at], abs(at - ideal))))
    return [*cuts, count]


def _number(group: Group) -> None:
    pending = [(group, "")]
    while pending:
        parent, prefix = pending.pop()
        parts = (c for c in parent.children if isinstance(c, Group) and c.kind == "part")
        for number, part in enumerate(parts, 1):
            part.name = f"{prefix}{number}"
            pending.append((part, f"{part.name}."))
