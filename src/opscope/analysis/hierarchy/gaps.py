"""Puts the blocks that an abridged model lacks into their repeats, as groups without contents."""

from opscope.analysis.abridging.omission import Gap
from opscope.analysis.hierarchy.tree import Group, Omitted, groups_in, ops_in
from opscope.ir import Node


def fill_gaps(root: Group, gaps: list[Gap], shown: list[Node]) -> bool:
    """Return False if the blocks around a gap are not in one repeat, as the gap may then differ."""
    repeats = [group for group in groups_in([root]) if group.copies]
    ids = {op.id for op in shown}
    return all(any(_filled(repeat, gap, ids) for repeat in repeats) for gap in gaps)


def _filled(repeat: Group, gap: Gap, shown: set[int]) -> bool:
    copies = repeat.copies
    place = {op.id: at for at, copy in enumerate(copies) for op in ops_in([copy], copies=True)}
    pairs = [(a.id, b.id) for a, b in zip(gap.before.ops, gap.after.ops, strict=True)]
    pairs = [pair for pair in pairs if not shown.isdisjoint(pair)]
    if not pairs or not all(a in place and b in place for a, b in pairs):
        return False
    stride, *others = {place[b] - place[a] for a, b in pairs}
    start = max(place[a] for a, _ in pairs) + 1
    originals = copies[start - stride : start]
    if others or len(pairs) != len(ops_in(originals, copies=True)):
        return False
    copies[start:start] = [
        Group(like.kind, like.scope, omitted=Omitted(like, gap, number))
        for number in range(gap.blocks)
        for like in originals
    ]
    return True
