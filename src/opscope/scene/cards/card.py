"""The few drawing primitives that every style is made of."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from opscope.layout.geometry import port_offsets
from opscope.scene.fonts import text_width
from opscope.scene.theme import Ink, Paint, Theme, Tone
from opscope.support.words import shorten, visible, without_home

HEAD_SIZE = 12.0
TEXT_SIZE = 10.5
LABEL_SIZE = 9.5
PORT_LABEL_SIZE = 8.5
BOX_CORNER = 5

_HEAD_HEIGHT = 22.0
_SLIM_HEIGHT = 17.0
_ROW_HEIGHT = 14.0
_ROW_MARGIN = 3.0
_PORTS_HEIGHT = 9.0
_NOTE_GAP = 10.0
_NARROWEST = 56.0

Outline = Literal["box", "pill", "ellipse", "tag", "frame"]
_PADDING: dict[Outline, float] = {"box": 8, "pill": 12, "ellipse": 3, "tag": 7, "frame": 9}


class Span(NamedTuple):
    text: str
    ink: Ink = "text"
    size: float = TEXT_SIZE
    bold: bool = False

    @property
    def width(self) -> float:
        return text_width(self.text, self.size, self.bold)


Line = tuple[Span, ...]


@lru_cache(maxsize=4096)
def fit(text: str, limit: int = 40) -> str:
    """Return a model's text as it may go on a card: visible, short and without a home folder."""
    return shorten(visible(shorten(without_home(text), limit)), limit)


def port_label(role: str) -> str:
    """Return a role as it fits between two ports."""
    return fit(role, 7)


@lru_cache(maxsize=4096)
def line_width(line: Line) -> float:
    return sum([span.width for span in line])


def line_text(line: Line) -> str:
    return "".join([span.text for span in line])


class Text(NamedTuple):
    """A line set at a place: `x` is its left end and `y` its baseline."""

    x: float
    y: float
    line: Line


class Card(Struct, frozen=True, cache_hash=True, dict=True):
    """A coloured head over plain rows. An open group's card is just its title, in a frame."""

    outline: Outline
    tone: Tone
    head: Line
    rows: tuple[Line, ...] = ()

    note: Line = ()
    """The text at the right end of the head."""

    ports: tuple[str, ...] = ()
    """A label under each arriving edge."""

    dashed: bool = False

    stacked: bool = False
    """Whether it is drawn as the top of a stack, because it stands for several."""

    root: bool = False
    """Whether it has the thick outline of the op at which a graph ends."""

    @property
    def head_height(self) -> float:
        slim = self.outline == "tag"
        return (_SLIM_HEIGHT if slim else _HEAD_HEIGHT) + _PORTS_HEIGHT * bool(self.ports)

    @property
    def height(self) -> float:
        if self.outline in ("pill", "ellipse"):
            return round((self.head_height + _ROW_HEIGHT * len(self.rows)) * self._roundness)
        return self.head_height + (_ROW_HEIGHT * len(self.rows) + 2 * _ROW_MARGIN) * bool(self.rows)

    @cached_property
    def width(self) -> float:
        head = line_width(self.head) + (line_width(self.note) + _NOTE_GAP if self.note else 0)
        widest = max([head, *map(line_width, self.rows)]) + 2 * _PADDING[self.outline]
        return float(
            round(max(widest * self._roundness, _NARROWEST if self.outline == "box" else 0) + 0.5)
        )

    @property
    def has_band(self) -> bool:
        """Whether only the head has the tone's colour."""
        return self.outline == "box" and bool(self.rows)

    def corner(self, height: float) -> float:
        return {"pill": min(height / 2, 16), "tag": 2, "frame": 8}.get(self.outline, BOX_CORNER)

    def paint(self, theme: Theme, shade: int = 0) -> Paint:
        """Return the colours of the whole outline. Nested frames alternate shades 0 and 1."""
        fill, stroke = theme.tones[self.tone]
        if self.outline == "frame":
            plain = self.tone == "group" and not self.stacked
            return Paint(theme.frames[shade], theme.frame_stroke if plain else stroke)
        return Paint(theme.card if self.has_band else fill, stroke)

    def emphasis(self, theme: Theme, marked: bool) -> str:
        """Return the colour of the card's thick outline, if it has one."""
        return theme.mark if marked else theme.root if self.root else ""

    @property
    def _roundness(self) -> float:
        """How much larger than its text an outline must be to hold the text's corners."""
        return 1.36 if self.outline == "ellipse" else 1.0

    def texts(self, width: float) -> Iterator[Text]:
        """Yield the card's lines, set in a box of this width, which is at least its own."""
        padding = _PADDING[self.outline]
        centred = self.outline in ("pill", "ellipse", "tag") or not (self.rows or self.note)
        centred = centred and self.outline != "frame"

        def left(line: Line) -> float:
            return (width - line_width(line)) / 2 if centred else padding

        margin = self.height * (1 - 1 / self._roundness) / 2
        baseline = margin + self.head_height - (5.2 if self.outline == "tag" else 6.8)
        yield Text(left(self.head), baseline, self.head)
        if self.note:
            yield Text(width - padding - line_width(self.note), baseline, self.note)
        top = margin + self.head_height + (_ROW_MARGIN if self.outline == "box" else -3)
        for index, row in enumerate(self.rows):
            yield Text(left(row), top + index * _ROW_HEIGHT + 10.6, row)
        for port, x in zip(self.ports, port_offsets(width, len(self.ports)), strict=True):
            label = Span(port, "muted", PORT_LABEL_SIZE)
            yield Text(x - label.width / 2, _PORTS_HEIGHT + 0.5, (label,))


shared_card = lru_cache(maxsize=4096)(Card)
"""Makes a card, or returns an equal one, which is hashed and measured already."""
