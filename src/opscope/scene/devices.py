"""The overlay of placement: each card has the colour of the device that its ops run on."""

from collections import Counter
from collections.abc import Iterable
from itertools import cycle

from msgspec.structs import replace

from opscope.analysis.placement import Partitioning
from opscope.ir import Node
from opscope.scene.cards.card import LABEL_SIZE, Card, Span, fit
from opscope.scene.heat.scale import Legend
from opscope.scene.theme import Tone
from opscope.support.words import plural

_TAKEN: tuple[Tone, ...] = "linear", "normalization", "control", "pooling"
_FALLEN_BACK: tuple[Tone, ...] = "changed", "communication"
_MOST_NAMED = 6


class DeviceColours:
    def __init__(self, found: Partitioning) -> None:
        self._found, self._main = found, next(iter(found.devices))
        tones = cycle(_TAKEN), cycle(_FALLEN_BACK)
        self._tones = {it: next(tones[it in found.fallbacks]) for it in found.devices}
        self.in_view = {op.id for op in found.splitting}
        """The ops that must not fold into another's card."""

    def on_card(self, card: Card, ops: Iterable[Node]) -> Card:
        """Return a card in the colour of its ops, with words for all but the main device."""
        counts = Counter(op.device for op in ops if op.device)
        is_mixed, others = len(counts) > 1, [it for it in counts if it != self._main]
        words = (f"{counts[it]:,} on {it}" if is_mixed else f"on {it}" for it in others)
        rows = ((Span(fit(it, 48), "accent", bold=True),) for it in words)
        tone = "other" if is_mixed or not counts else self._tones[next(iter(counts))]
        return replace(card, tone=tone, rows=(*rows, *card.rows))

    def legend(self) -> Legend:
        swatches = [
            Card("tag", self._tones[it], (Span(f"{fit(it, 40)}: {count:,}", size=LABEL_SIZE),))
            for it, count in self._found.devices.items()
        ]
        title = f"Where ops run, in {plural(len(self._found.partitions), 'partition')}"
        return Legend(title, swatches[:_MOST_NAMED])
