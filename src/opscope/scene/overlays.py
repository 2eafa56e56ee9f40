"""Overlays: tables of what to add to the cards of some ops, such as marks or a diff's colours."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from opscope.ir import Model
from opscope.scene.cards.card import Card, Span, fit
from opscope.scene.devices import DeviceColours
from opscope.scene.heat.scale import Heat, Legend
from opscope.scene.theme import Tone


class Highlight(NamedTuple):
    """What an overlay says of one op or value."""

    tone: Tone | None = None
    """A colour in place of the card's own."""
    badge: str = ""
    """A sign before the card's title, so that colour is not the only signal."""
    outlined: bool = False
    number: float = 1
    pieces: tuple[int, ...] = ()
    """The numbers of the entries in a report that it is part of. A closed group lists those."""


class Overlay(Struct, frozen=True):
    """Highlights by op id. Those ops never fold into a card or hide in a repeat."""

    ops: Mapping[int, Highlight]
    legend: str
    """What the numbers count, as in `3 marked`."""
    values: Mapping[int, Highlight] = {}
    rest: Tone | None = None
    """The colour of all other ops, if they should step back."""
    roll_up: Callable[[Iterable[float]], float] = sum
    """Makes the number of a closed group from those of its ops."""
    heat: Heat | None = None
    """Numbers by which to colour all cards. Their ops fold as they would without."""
    other_heats: Callable[[], list[Heat]] = list
    """Gives the other measures that the model has, for a page to switch to."""
    devices: DeviceColours | None = None

    @property
    def colours(self) -> Legend | None:
        """What the colours of all cards mean, if that is not their ops' families."""
        return scale.legend() if (scale := self.heat or self.devices) else None

    def of(self, ops: Iterable[int]) -> Highlight | None:
        """Return the highlight of a box that holds these ops."""
        found = [self.ops[id] for id in ops if id in self.ops] if self.ops else []
        if not found:
            return None
        pieces = tuple(sorted({piece for it in found for piece in it.pieces}))
        return found[0]._replace(number=self.roll_up(it.number for it in found), pieces=pieces)

    def on_op(self, card: Card, highlight: Highlight | None) -> Card:
        if highlight:
            return _painted(card, highlight)
        return replace(card, tone=self.rest) if self.rest else card

    def on_group(self, card: Card, highlight: Highlight | None) -> Card:
        if not highlight:
            return card
        words = f"{highlight.number:,} {self.legend}"
        if pieces := highlight.pieces:
            words = fit(f"{self.legend}{'s' * (len(pieces) > 1)} {', '.join(map(str, pieces))}")
            highlight = highlight._replace(badge="")
        total = Span(words, "accent", bold=True)
        return _painted(replace(card, rows=(*card.rows, (total,))), highlight)


def marks(model: Model, ops: Iterable[int] = (), values: Iterable[int] = ()) -> Overlay:
    """Return the overlay that outlines these ops and values, and those that the file marks."""
    mark = Highlight(outlined=True)
    ops = [*ops, *(node.id for node in model.nodes.values() if node.marked)]
    values = [*values, *(value.id for value in model.values.values() if value.marked)]
    return Overlay(dict.fromkeys(ops, mark), "marked", dict.fromkeys(values, mark))


def _painted(card: Card, highlight: Highlight) -> Card:
    head = card.head
    if highlight.badge and head:
        head = (head[0]._replace(text=f"{highlight.badge} {head[0].text}"), *head[1:])
    return replace(card, tone=highlight.tone or card.tone, head=head)
