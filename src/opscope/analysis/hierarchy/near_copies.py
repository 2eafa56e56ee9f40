"""Finds consecutive blocks that have the same ops and wiring, and each its own numbers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.repeats import Siblings
from opscope.analysis.hierarchy.tree import Group, Item, ops_in, walk
from opscope.analysis.hierarchy.variations import (
    OddBlockError,
    Variations,
    is_a_setting,
    variations_of,
)
from opscope.analysis.hierarchy.wiring import BlockWiring, Input
from opscope.analysis.signatures import Signature
from opscope.ir import Node, Value
from opscope.ir.kinds import Kind

_FEWEST_BLOCKS, _FEWEST_OPS = 3, 5
_MOST_INNER_COPIES = 7
"""A longer repeat may be abridged, and then not all of its ops are there to compare."""
_MOST_OPS = 20_000


def fold_near_copies(
    root: Group, folding: Folding, pins: Mapping[int, Hashable], *, inside_copies: bool
) -> None:
    """Make repeats of them, in a tree whose exact repeats are folded."""
    visible = walk([root])
    if len(visible) > _MOST_OPS or not _has_recurring_ops(visible):
        return
    skeletons = _Skeletons(folding, root, pins)
    wiring = BlockWiring(root, folding, skeletons)
    groups = [it for it in walk([root], copies=inside_copies) if type(it) is Group]
    for group in reversed(groups):
        if len(group.children) >= _FEWEST_BLOCKS and group.kind not in ("op", "idiom"):
            group.children = _NearCopies(group, wiring, skeletons, folding).folded()


def _has_recurring_ops(items: list[Item]) -> bool:
    types = [item.op for item in items if type(item) is Node]
    rows = Counter(zip(*(types[at:] for at in range(_FEWEST_OPS)), strict=False))
    return max(rows.values(), default=0) >= _FEWEST_BLOCKS


class _Skeletons(Fingerprints):
    """Fingerprints without the numbers that `variations_of` compares."""

    def _signature(self, node: Node) -> Signature:
        signature = super()._signature(node)
        return signature if node.id in self._folding.folded else signature._replace(settings="")

    def _op(self, node: Node, pin: Hashable) -> Hashable:
        if node.meaning.kind is Kind.CONCAT and self._on_edges.issuperset(node.operands):
            return self._signature(node), pin
        return super()._op(node, pin)

    def _operand(self, user: Node, value: Value) -> Hashable:
        if user.id not in self._folding.folded and is_a_setting(value, self._folding):
            return self._element_type(value.id), value.details
        return super()._operand(user, value)

    def _literal(self, value: Value) -> Hashable:
        if value.kind == "weight":
            return self._element_type(value.id), tuple(name for name, _ in value.details)
        return super()._literal(value)

    def _copies(self, group: Group) -> Hashable:
        return len(group.copies) if len(group.copies) <= _MOST_INNER_COPIES else group


class _NearCopies(Siblings):
    def __init__(
        self, parent: Group, wiring: BlockWiring, skeletons: _Skeletons, folding: Folding
    ) -> None:
        super().__init__(parent, wiring, skeletons)
        self._folding = folding
        self._variations: dict[tuple[int, int], Variations] = {}
        self._odd_until: dict[int, int] = {}
        """For a period, the end of the last run of blocks among which one is odd."""

    def _count(self, index: int, period: int) -> int:
        size = self._starts[index + period] - self._starts[index]
        is_odd = any(index < end and period % it == 0 for it, end in self._odd_until.items())
        if size < _FEWEST_OPS or is_odd:
            return 1
        if (count := super()._count(index, period)) < _FEWEST_BLOCKS:
            return 1
        starts = range(index, index + count * period, period)
        blocks = [self._items[start : start + period] for start in starts]
        inside = [
            it for it in walk(self._items[index : starts.stop], copies=True) if type(it) is Group
        ]
        is_plain = not any(it.variations for it in inside) and not any(
            type(it) is Group and it.copies for it in blocks[0] if period == 1
        )
        idioms = {it.idiom.ops[-1].id: it.idiom for it in inside if it.idiom}
        with suppress(OddBlockError):
            ops = [ops_in(block, copies=True) for block in blocks]
            if is_plain and (found := variations_of(ops, self._folding, idioms)):
                self._variations[index, period] = found
                return count
        self._odd_until[period] = starts.stop
        return 1

    def _block(self, index: int, period: int) -> Group:
        block = super()._block(index, period)
        block.variations = self._variations.get((index, period))
        return block

    def _inputs_side_by_side(
        self, old: Node, new: Node, previous: range
    ) -> list[tuple[Input, Input]] | None:
        """Let each block join all that the one before it did and its result, as DenseNet does."""
        olds, news = self._wiring.inputs_of(old), self._wiring.inputs_of(new)
        if new.meaning.kind is Kind.CONCAT and news[:-1] == olds and news[-1].at in previous:
            earlier = replace(news[-1], value=olds[-1].value, at=news[-1].at - len(previous))
            return [(earlier, news[-1])]
        return super()._inputs_side_by_side(old, new, previous)

    def _types_agree(self, block: range, earlier: Iterable[range]) -> bool:
        return True
