"""Chooses which groups are open."""

import heapq
from collections.abc import Collection
from itertools import count

from opscope.analysis.flow import Flow
from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.tree import Group, is_a_fusion, is_one_card, ops_in
from opscope.scene.heat.cards import shares_of_groups
from opscope.scene.overlays import Overlay
from opscope.scene.weighing import (
    applies_a_scalar_rule,
    helper_calls,
    is_tangled,
    later_lookalikes,
    shares_of_the_work,
    subgroups,
    that_communicate,
    weights_of,
)

BOX_BUDGET = 150
_ENOUGH_OPS = 10
_COLD = 0.03
_MOST_CULPRITS = 10


def to_depth(root: Group, depth: int) -> set[Group]:
    """Return the groups down to this depth, counting an op and its bodies as one level."""
    opened = {root}
    pending = [(root, depth)]
    while pending:
        group, levels = pending.pop()
        for child in subgroups(group):
            left = levels if group.kind == "op" else levels - 1
            if left >= 0:
                opened.add(child)
                pending.append((child, left))
    return opened


def within_budget(
    root: Group, folding: Folding, fingerprints: Fingerprints, overlay: Overlay, budget: int
) -> set[Group]:
    """Go down to real ops along the heaviest path, then open the heaviest groups that fit.

    Groups with marked ops come first, and those that look like an open one last. Under heat
    the hottest come next, whatever they look like, and cold ones stay closed.
    """
    weights = weights_of(root, folding.flow, overlay.ops)
    heat = shares_of_groups(overlay.heat, root, folding) if overlay.heat else {}
    shares = shares_of_the_work(root, folding, weights)
    helpers, lookalikes = helper_calls(root, folding.flow), later_lookalikes(root, weights)
    talkers = that_communicate(root, folding)
    opened: set[Group] = set()
    looks: set[int] = set()
    queue: list[tuple[tuple[bool, bool, float], int, Group]] = []
    serial = count()
    room = budget

    def priority(group: Group) -> tuple[bool, bool, float]:
        marks, _ = weights[group]
        if heat:
            return not marks, False, -heat[group]
        seen = group.kind == "scope" and fingerprints.of(group) in looks
        return not marks, seen, -shares[group] - (group in talkers)

    def worth_opening(group: Group) -> bool:
        if (is_a_fusion(group) or applies_a_scalar_rule(group, weights)) and not weights[group][0]:
            return False
        if heat and not weights[group][0]:
            return heat[group] >= _COLD
        if weights[group][0] or group.kind == "part":
            return bool(weights[group][0] or _own_ops(group))
        is_minor = 2 * weights[group][1] < weights[root][1]
        return (
            (group not in helpers or group in talkers)
            and group not in lookalikes
            and not (is_minor and is_tangled(group, folding))
        )

    def open_group(group: Group) -> None:
        nonlocal room
        room -= len(group.children)
        opened.add(group)
        looks.add(fingerprints.of(group))
        small = [it for it in subgroups(group) if it.is_small and not heat]
        if len(small) <= room:  # all or none, or like modules would look unlike
            room -= len(small)
            opened.update(small)
        for child in (it for it in subgroups(group) if it not in small or weights[it][0]):
            heapq.heappush(queue, (priority(child), next(serial), child))

    heaviest: Group | None = root
    while heaviest and sum(map(_own_ops, opened)) < _ENOUGH_OPS:
        if opened and budget < BOX_BUDGET:
            break  # where room is short, the main parts matter more than real ops
        open_group(heaviest)
        ranked = sorted(subgroups(heaviest), key=priority)
        heaviest = next((g for g in ranked if g.kind == "part" or worth_opening(g)), None)
    while queue:
        queued_at, _, group = heapq.heappop(queue)
        if priority(group) != queued_at:
            heapq.heappush(queue, (priority(group), next(serial), group))
        elif group not in opened and len(group.children) <= room and worth_opening(group):
            open_group(group)
    return opened


def around_culprits(root: Group, flow: Flow, overlay: Overlay) -> set[Group]:
    """Return the groups that hold the first entries of a report, which show whatever that takes."""
    first = {id for id, it in overlay.ops.items() if it.pieces and it.pieces[0] <= _MOST_CULPRITS}
    weights = weights_of(root, flow, first) if first else {}
    return {group for group, (marks, _) in weights.items() if marks}


def marked_idioms(opened: set[Group], marked: Collection[int]) -> set[Group]:
    """Return the idioms to open: those in an open group that hold a marked op."""
    children = (child for group in opened for child in group.children) if marked else ()
    idioms = (child for child in children if isinstance(child, Group) and child.idiom)
    return {group for group in idioms if any(op.id in marked for op in ops_in([group]))}


def _own_ops(group: Group) -> int:
    return sum(map(is_one_card, group.children))
