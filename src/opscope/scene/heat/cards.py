"""Puts heat on cards: a colour, and the number with its share."""

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.tree import Group, groups_in, ops_in
from opscope.ir import Node
from opscope.measure.units import outlier, share_text
from opscope.scene.cards.card import Card, Line, Span
from opscope.scene.heat.amounts import Amount, Amounts
from opscope.scene.heat.scale import Heat

_ROUNDING = 1e-9


class HeatCards:
    """In a repeat that shows one block for all, each card has the sum over all the blocks."""

    def __init__(self, heat: Heat, folding: Folding, root: Group) -> None:
        self._heat, self.amounts = heat, Amounts(heat, folding, root)
        self._blocks: dict[int, int] = {}

    def on_op(self, card: Card, node: Node) -> Card:
        return self._painted(card, node, *self.amounts.of_card(node), ())

    def on_closed(self, card: Card, group: Group) -> Card:
        ops = ops_in([group], copies=True)
        own, on_cards = self.amounts.of_group(group), self.amounts.of_cards(ops)
        foreign = sum(it.number for it in on_cards) - own.number
        foreign = foreign if foreign > _ROUNDING * abs(own.number) else 0
        return self._painted(card, next(iter(ops), None), own, Amount(foreign), self._uneven(group))

    def open(self, card: Card, group: Group) -> Card:
        """Return a frame's title with its sum. Call it before making the cards inside."""
        words = self._words(self.amounts.of_group(group))
        extras = (line for line in (words, self._uneven(group)) if line)
        spans = [span for line in extras for span in (Span("   "), *line)]
        for twin in self.amounts.add_copies(group):
            self._blocks[twin.id] = self._blocks.get(twin.id, 1) * (1 + len(group.copies))
        return replace(card, head=(*card.head, *spans)) if card.head else card

    def _painted(
        self, card: Card, first: Node | None, own: Amount, foreign: Amount, note: Line
    ) -> Card:
        words = self._words(own)
        if own.number and first and (blocks := self._blocks.get(first.id)):
            words += (Span(f" in all {blocks:,}", "muted"),)
        others = f"+ {self._heat.text(foreign.number)} of other modules, folded in"
        rows = (words, (Span(others, "muted"),) if foreign.number else (), note)
        # On the hottest colours, only the darkest ink can be read.
        head, corner = ([span._replace(ink="text") for span in it] for it in (card.head, card.note))
        tone = self._heat.tone(own.number + foreign.number)
        return replace(
            card, tone=tone, head=(*head,), note=(*corner,), rows=(*filter(None, rows), *card.rows)
        )

    def _words(self, amount: Amount) -> Line:
        if not amount.number:
            return (Span("not counted", "accent"),) if amount.is_partial else ()
        share = share_text(self._heat.share(amount.number))
        text = amount_text(self._heat, amount)
        return (Span(text, bold=True), Span(f" · {share}"))[: 1 if text == share else 2]

    def _uneven(self, group: Group) -> Line:
        repeat = group.folded or group
        blocks = [repeat, *repeat.copies] if repeat.copies else []
        sums = [abs(self.amounts.of_group(block, copies=False).number) for block in blocks]
        if not (sums and (found := outlier(sums))):
            return ()
        return (Span(f"uneven: block {found[0] + 1:,} of {len(sums):,} has {found[1]}", "accent"),)


def amount_text(heat: Heat, amount: Amount) -> str:
    if not amount.number:
        return "?" if amount.is_partial else ""
    return f"{'≥ ' if amount.is_partial else ''}{heat.text(amount.number)}"


def shares_of_groups(heat: Heat, root: Group, folding: Folding) -> dict[Group, float]:
    """Return the share of the heat on each group's cards, with that of the repeats around it."""
    amounts, groups = Amounts(heat, folding, root), groups_in([root])
    for group in groups:
        amounts.add_copies(group)
    shares: dict[Group, float] = {}
    for group in reversed(groups):
        shares[group] = sum(
            shares[child]
            if isinstance(child, Group)
            else heat.share(sum(it.number for it in amounts.of_card(child)))
            for child in group.children
        )
    return shares if heat.total else {}
