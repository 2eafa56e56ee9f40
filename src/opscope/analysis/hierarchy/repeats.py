"""Finds consecutive blocks whose ops, wiring, attributes and types all agree."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.naming import counter_of, first_op, name_below
from opscope.analysis.hierarchy.tree import Group, Item, is_one_card, ops_in
from opscope.analysis.hierarchy.wiring import OUTSIDE, BlockWiring, Input
from opscope.ir import Node

_PERIODS_TRIED = 16
_LONGEST_PERIOD = 400

# Below these, a repeat is more likely a coincidence, or costs more to read than it saves.
_FEWEST_OPS_IN_A_MODULE_REPEAT = 6
_FEWEST_OPS_IN_A_LOOSE_REPEAT = 24
_FEWEST_PARALLEL_COPIES = 4
_TELLING_ROW = _FEWEST_OPS_IN_A_LOOSE_REPEAT // 3


def fold_repeats(
    root: Group, folding: Folding, fingerprints: Fingerprints, *, inside_copies: bool = False
) -> None:
    """Move each repeat's later blocks out of the tree, into the `copies` of its first."""
    wiring = BlockWiring(root, folding, fingerprints)
    pending = [(root, False)]
    while pending:
        group, is_copy = pending.pop()
        if len(group.children) > 1 and group.kind not in ("op", "idiom"):
            group.children = Siblings(group, wiring, fingerprints).folded()
            if not is_copy:
                _merge_with_only_block(group)
        pending += [(child, False) for child in group.children if isinstance(child, Group)]
        if inside_copies:
            pending += [(copy, True) for copy in group.copies]


def _merge_with_only_block(group: Group) -> None:
    """Give a module that is called again and again one frame, not two."""
    block = group.children[0]
    if group.kind != "scope" or group.copies or len(group.children) > 1:
        return
    if isinstance(block, Group) and block.kind == "block":
        group.children = block.children
        group.copies = [Group("scope", group.scope, copy.children) for copy in block.copies]


def _may_start_a_repeat(prints: list[int], items: list[Item]) -> list[bool]:
    """Rule out each row of plain ops that occurs only once, as any repeat of those is longer."""
    rows = list(zip(*(prints[at:] for at in range(_TELLING_ROW)), strict=False))
    counts = Counter(rows)
    found = [counts[row] > 1 for row in rows] + [True] * (len(items) - len(rows))
    for at in (at for at, item in enumerate(items) if type(item) is Group):
        start = max(0, at + 1 - _TELLING_ROW)
        found[start : at + 1] = [True] * (at + 1 - start)
    return found


class Siblings:
    def __init__(self, parent: Group, wiring: BlockWiring, fingerprints: Fingerprints) -> None:
        self._parent, self._items, self._wiring = parent, parent.children, wiring
        self._model = wiring.model
        self._prints = list(map(fingerprints.of, self._items))
        sizes = [
            1 if type(item) is Node else len(ops_in([item], copies=True)) for item in self._items
        ]
        first = next(
            (
                ops_in([it], copies=True)[0]
                for it, size in zip(self._items, sizes, strict=True)
                if size
            ),
            None,
        )
        self._starts = list(accumulate(sizes, initial=wiring.position[first.id] if first else 0))
        self._next_alike = [len(self._items)] * len(self._items)
        latest: dict[int, int] = {}
        for index, print in enumerate(self._prints):
            if print in latest:
                self._next_alike[latest[print]] = index
            latest[print] = index
        self._may_start = _may_start_a_repeat(self._prints, self._items)

    def folded(self) -> list[Item]:
        items, children = self._items, []
        index = 0
        while index < len(items):
            period, count = self._longest_repeat(index) if self._may_start[index] else (1, 1)
            if count > 1 and period > 1 and (shift := self._shift_to_a_seam(index, period)):
                children += items[index : index + shift]
                index += shift
                count = self._count(index, period)
            end = index + period * count
            item = items[index]
            if count > 1:
                item, *copies = (self._block(at, period) for at in range(index, end, period))
                item.copies = copies
            children.append(item)
            index = end
        return children

    def _block(self, index: int, period: int) -> Group:
        item = self._items[index]
        if period == 1 and isinstance(item, Group) and item.kind != "idiom":
            return item
        return Group("block", self._parent.scope, self._items[index : index + period])

    def _shift_to_a_seam(self, index: int, period: int) -> int:
        """Return how many items later the author's block starts, as numbers in names tell."""

        def numbers(start: int) -> list[int | None]:
            items = self._items[start : start + 2 * period]
            names = [name_below(self._model, self._parent.scope, first_op(it)) for it in items]
            return [
                counter and counter.number for counter in map(counter_of, names, names[period:])
            ]

        own = numbers(index)
        known = [number for number in own if number is not None]
        if len(set(known)) != 2:
            return 0
        shift = own.index(known[-1])
        is_seam = len(set(numbers(index + shift)) - {None}) == 1
        return shift if is_seam and self._count(index + shift, period) > 1 else 0

    def _longest_repeat(self, index: int) -> tuple[int, int]:
        """Return the period and the count of the repeat that covers most from this item on."""
        prints = self._prints
        best = 1, 1
        alike = index
        for _ in range(_PERIODS_TRIED):
            alike = self._next_alike[alike] if alike < len(prints) else alike
            period = alike - index
            if period > _LONGEST_PERIOD or alike + period > len(prints):
                break
            last = alike + period - 1
            if prints[alike - 1] != prints[last] or prints[index:alike] != prints[alike : last + 1]:
                continue
            if best[1] > 1 and period % best[0] == 0 and period < best[0] * best[1]:
                continue
            count = self._count(index, period)
            if count > 1 and count * period > best[0] * best[1]:
                best = period, count
        return best

    def _count(self, index: int, period: int) -> int:
        prints, block = self._prints, self._prints[index : index + period]
        start, size = self._starts[index], self._starts[index + period] - self._starts[index]
        has_module = not all(map(is_one_card, self._items[index : index + period]))
        fewest = _FEWEST_OPS_IN_A_MODULE_REPEAT if has_module else _FEWEST_OPS_IN_A_LOOSE_REPEAT
        needed = -(-fewest // size) if size else 1
        if prints[index : index + needed * period] != block * needed:
            return 1
        count, chained = 1, False
        while size and prints[index + count * period : index + (count + 1) * period] == block:
            carried = self._carried(start, start + count * size, size)
            if carried is None or (count > 1 and carried != chained):
                break
            count, chained = count + 1, carried
        if count < needed or (not chained and count < _FEWEST_PARALLEL_COPIES):
            return 1
        return count

    def _carried(self, first: int, start: int, size: int) -> bool | None:
        """Compare the block at `start` with the one before it.

        Returns:
            None if they differ; otherwise whether this block takes a value from that one.
        """
        wiring, previous = self._wiring, start - size
        olds: dict[int, int] = {}
        news: dict[tuple[int, bool], int] = {}
        carried = scattered = False
        for offset in range(size):
            before, node = wiring.ops[previous + offset], wiring.ops[start + offset]
            inputs = self._inputs_side_by_side(before, node, range(previous, start))
            if inputs is None:
                return None
            for old, new in inputs:
                shifted = new.at == old.at + size and new.slot == old.slot and new.pick == old.pick
                if previous <= old.at < start or start <= new.at < start + size:
                    alike = shifted
                elif previous <= new.at < start:
                    alike, carried = shifted or previous == first, True
                elif first <= new.at < start:
                    alike = False
                elif not (alike := old == new):  # unless all share it, each needs its own
                    alike = (
                        wiring.are_named_alike(old, new)
                        and wiring.is_own(old, previous + offset, range(previous, start))
                        and wiring.is_own(new, start + offset, range(start, start + size))
                    )
                    scattered = scattered or self._item(old.at) != self._item(new.at)
                # Only the first block may get one value both as its own and as the carried one.
                part = old.value, previous <= new.at < start
                pair = olds.setdefault(new.value, old.value), news.setdefault(part, new.value)
                if not alike or pair != (old.value, new.value):
                    return None
        earlier = range(first, first + size), range(previous, start)
        if not self._types_agree(range(start, start + size), earlier):
            return None
        # Each block of a backward pass has its own activations; blocks side by side may not.
        return None if scattered and not carried else carried

    def _inputs_side_by_side(
        self, old: Node, new: Node, previous: range
    ) -> list[tuple[Input, Input]] | None:
        return self._wiring.inputs_side_by_side(old, new)

    def _types_agree(self, block: range, earlier: Iterable[range]) -> bool:
        return self._wiring.types_agree(block, earlier)

    def _item(self, position: int) -> int:
        inside = self._starts[0] <= position < self._starts[-1]
        return bisect_right(self._starts, position) if inside else OUTSIDE
