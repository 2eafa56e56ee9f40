"""The few drawing primitives that every style is made of."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from opscope.layout.geometry import port_offsets
from opscope.scene.fonts import text_width
from opscope.scene.theme import Ink, Tone
from opscope.words import shorten, visible

HEAD_SIZE = 12.0
TEXT_SIZE = 10.5
LABEL_SIZE = 9.5

_HEAD_HEIGHT = 22.0
_SLIM_HEIGHT = 17.0
_ROW_HEIGHT = 14.0
_ROW_MARGIN = 3.0
_PORTS_HEIGHT = 9.0
_NOTE_GAP = 10.0
_NARROWEST = 56.0

Outline = Literal["box", "pill", "tag", "frame"]
_PADDING: dict[Outline, float] = {"box": 8, "pill": 12, "tag": 7, "frame": 9}


class Span(NamedTuple):
    text: str
    ink: Ink = "text"
    size: float = TEXT_SIZE
    bold: bool = False

    @property
    def width(self) -> float:
        return text_width(self.text, self.size, self.bold)


Line = tuple[Span, ...]


def fit(text: str, limit: int = 40) -> str:
    """A model's text as it may go on a card."""
    return shorten(visible(shorten(text, limit)), limit)


def line_width(line: Line) -> float:
    return sum([span.width for span in line])


def line_text(line: Line) -> str:
    return "".join([span.text for span in line])


class Text(NamedTuple):
    """A line set at a place: `x` is its left end and `y` its baseline."""

    x: float
    y: float
    line: Line


class Card(Struct, frozen=True, cache_hash=True):
    """A coloured head over plain rows. An open group's card is just its title, in a frame."""

    outline: Outline
    tone: Tone
    head: Line
    rows: tuple[Line, ...] = ()

    note: Line = ()
    """At the right end of the head."""

    ports: tuple[str, ...] = ()
    """A label under each arriving edge."""

    dashed: bool = False

    stacked: bool = False
    """Drawn as the top of a pile, because it stands for several."""

    @property
    def head_height(self) -> float:
        slim = self.outline == "tag"
        return (_SLIM_HEIGHT if slim else _HEAD_HEIGHT) + _PORTS_HEIGHT * bool(self.ports)

    @property
    def height(self) -> float:
        if self.outline == "pill":
            return self.head_height + _ROW_HEIGHT * len(self.rows)
        return self.head_height + (_ROW_HEIGHT * len(self.rows) + 2 * _ROW_MARGIN) * bool(self.rows)

    @property
    def width(self) -> float:
        head = line_width(self.head) + (line_width(self.note) + _NOTE_GAP if self.note else 0)
        widest = max([head, *map(line_width, self.rows)]) + 2 * _PADDING[self.outline]
        return float(round(max(widest, _NARROWEST if self.outline == "box" else 0) + 0.5))

    def texts(self, width: float) -> Iterator[Text]:
        """Typeset in a box of this width, which is at least the card's own."""
        padding = _PADDING[self.outline]
        centred = self.outline in ("pill", "tag") or not (self.rows or self.note)
        centred = centred and self.outline != "frame"

        def left(line: Line) -> float:
            return (width - line_width(line)) / 2 if centred else padding

        for port, x in zip(self.ports, port_offsets(width, len(self.ports)), strict=True):
            label = Span(port, "muted", LABEL_SIZE - 1)
            yield Text(x - label.width / 2, _PORTS_HEIGHT + 0.5, (label,))
        baseline = self.head_height - (5.2 if self.outline == "tag" else 6.8)
        yield Text(left(self.head), baseline, self.head)
        if self.note:
            yield Text(width - padding - line_width(self.note), baseline, self.note)
        top = self.head_height + (-3 if self.outline == "pill" else _ROW_MARGIN)
        for index, row in enumerate(self.rows):
            yield Text(left(row), top + index * _ROW_HEIGHT + 10.6, row)
