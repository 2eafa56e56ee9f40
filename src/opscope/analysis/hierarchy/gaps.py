"""Puts the blocks that an abridged model lacks into their repeats, as groups without contents."""

from typing import NamedTuple

from opscope.analysis.abridging.omission import Gap
from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.tree import Group, Omitted, groups_in, ops_in
from opscope.ir import Node


class Filling(NamedTuple):
    gap: Gap
    blocks: list[Group]
    """The groups in the gap, between the two real ones beside it."""

    @property
    def seam(self) -> Node:
        """The first op of a block of the repeat, at which those of the gap need not start."""
        return min(ops_in(self.blocks[:1], copies=True), key=lambda op: op.id)

    @property
    def is_aligned(self) -> bool:
        """Whether each block of the gap is one group."""
        own = {op.id for op in ops_in(self.blocks[:1], copies=True)}
        is_one_each = len(self.blocks) == self.gap.blocks + 2
        return is_one_each and own <= {op.id for op in self.gap.before.ops}


def fill_gaps(root: Group, folding: Folding, fingerprints: Fingerprints) -> list[Filling]:
    """Fill the gaps. Return nothing unless the whole model is sure to have the same repeats."""
    repeats = [group for group in groups_in([root]) if group.copies]
    nested = {inner for group in repeats for inner in groups_in(group.children)}
    outermost, ids = [it for it in repeats if it not in nested], {op.id for op in folding.shown}
    fillings = []
    for gap in folding.flow.gaps:
        if not (filling := next(filter(None, (_filled(it, gap, ids) for it in outermost)), None)):
            return []
        if _has_a_shorter_period(filling.blocks[0], fingerprints):
            return []  # its multiples vie to be the repeat, and the number of blocks decides
        fillings.append(filling)
    looks = [(len(it.copies), *map(fingerprints.of, it.children)) for it in repeats]
    filled = (
        look for look, it in zip(looks, repeats, strict=True) if any(c.omitted for c in it.copies)
    )
    return [] if any(looks.count(look) > 1 for look in filled) else fillings  # twins may repeat too


def _has_a_shorter_period(block: Group, fingerprints: Fingerprints) -> bool:
    text = "".join(f"{fingerprints.of(op)} " for op in ops_in([block], copies=True))
    return block.kind == "block" and f" {text}" in (text * 2)[:-1]


def _filled(repeat: Group, gap: Gap, shown: set[int]) -> Filling | None:
    copies = repeat.copies
    place = {op.id: at for at, copy in enumerate(copies) for op in ops_in([copy], copies=True)}
    pairs = [(a.id, b.id) for a, b in zip(gap.before.ops, gap.after.ops, strict=True)]
    pairs = [pair for pair in pairs if not shown.isdisjoint(pair)]
    if not pairs or not all(a in place and b in place for a, b in pairs):
        return None
    stride, *others = {place[b] - place[a] for a, b in pairs}
    start = max(place[a] for a, _ in pairs) + 1
    originals = copies[start - stride : start]
    if others or len(pairs) != len(ops_in(originals, copies=True)):
        return None
    omitted = [
        Group(like.kind, gap.scope_like(like.scope, number + 1), omitted=Omitted(like, gap, number))
        for number in range(gap.blocks)
        for like in originals
    ]
    copies[start:start] = omitted
    return Filling(gap, copies[start - 1 : start + len(omitted) + 1])
