"""Puts heat on cards: a colour, and the number with its share."""

from collections.abc import Iterable

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.tree import Group, groups_in, ops_in
from opscope.ir import Node
from opscope.measure.units import outlier, share_text
from opscope.scene.cards.card import Card, Line, Span
from opscope.scene.heat.scale import Heat


class HeatCards:
    """In a repeat that shows one block for all, each card has the sum over all the blocks."""

    def __init__(self, heat: Heat, folding: Folding) -> None:
        self._heat = heat
        self._numbers = _with_folded_ops(heat, folding)
        self._unknown = {
            node.id
            for node in (folding.shown if heat.unknown else ())
            if any(op.id in heat.unknown for op in (node, *folding.absorbed.get(node.id, ())))
        }
        self._blocks: dict[int, int] = {}

    def on_op(self, card: Card, node: Node) -> Card:
        return self._painted(card, [node], ())

    def on_closed(self, card: Card, group: Group) -> Card:
        return self._painted(card, ops_in([group], copies=True), self._uneven(group))

    def open(self, card: Card, group: Group) -> Card:
        """Return a frame's title with its sum. Call it before making the cards inside."""
        words = self._words(ops_in([group], copies=True))
        extras = (line for line in (words[:2], self._uneven(group)) if line)
        spans = [span for line in extras for span in (Span("   "), *line)]
        for twin in _add_copies(self._numbers, group):
            self._blocks[twin.id] = self._blocks.get(twin.id, 1) * (1 + len(group.copies))
        return replace(card, head=(*card.head, *spans)) if card.head else card

    def _painted(self, card: Card, ops: list[Node], note: Line) -> Card:
        rows = tuple(line for line in (self._words(ops), note) if line)
        # On the hottest colours, only the darkest ink can be read.
        head, corner = ([span._replace(ink="text") for span in it] for it in (card.head, card.note))
        tone = self._heat.tone(self._sum(ops))
        return replace(card, tone=tone, head=(*head,), note=(*corner,), rows=(*rows, *card.rows))

    def _sum(self, ops: Iterable[Node]) -> float:
        return sum(self._numbers.get(node.id, 0) for node in ops)

    def _words(self, ops: list[Node]) -> Line:
        number, is_partial = self._sum(ops), any(node.id in self._unknown for node in ops)
        if not number:
            return (Span("not counted", "accent"),) if is_partial else ()
        words = [
            Span(f"{'≥ ' if is_partial else ''}{self._heat.text(number)}", bold=True),
            Span(f" · {share_text(self._heat.share(number))}"),
        ]
        if blocks := self._blocks.get(ops[0].id):
            words.append(Span(f" in all {blocks:,}", "muted"))
        return tuple(words)

    def _uneven(self, group: Group) -> Line:
        repeat = group.folded or group
        blocks = [repeat, *repeat.copies] if repeat.copies else []
        sums = [abs(self._sum(ops_in(block.children, copies=True))) for block in blocks]
        if not (sums and (found := outlier(sums))):
            return ()
        return (Span(f"uneven: block {found[0] + 1:,} of {len(sums):,} has {found[1]}", "accent"),)


def shares_of_groups(heat: Heat, root: Group, folding: Folding) -> dict[Group, float]:
    """Return the share of the heat that each group shows, with that of the repeats around it."""
    numbers = _with_folded_ops(heat, folding)
    groups = groups_in([root])
    for group in groups:
        _add_copies(numbers, group)
    shares: dict[Group, float] = {}
    for group in reversed(groups):
        shares[group] = sum(
            shares[child] if isinstance(child, Group) else heat.share(numbers.get(child.id, 0))
            for child in group.children
        )
    return shares if heat.total else {}


def _add_copies(numbers: dict[int, float], group: Group) -> list[Node]:
    """Add the numbers of a repeat's hidden blocks to those of its first, and return its ops."""
    shown = ops_in(group.children, copies=True) if group.copies else []
    for copy in group.copies:
        for twin, node in zip(shown, ops_in([copy], copies=True), strict=True):
            numbers[twin.id] = numbers.get(twin.id, 0) + numbers.get(node.id, 0)
    return shown


def _with_folded_ops(heat: Heat, folding: Folding) -> dict[int, float]:
    numbers = dict(heat.numbers)
    for id, absorbed in folding.absorbed.items():
        numbers[id] = numbers.get(id, 0) + sum(heat.numbers.get(op.id, 0) for op in absorbed)
    return numbers
