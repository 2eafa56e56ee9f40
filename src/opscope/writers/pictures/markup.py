"""Cards and lines of text as SVG elements, for the SVG writer to print and the page to build."""

from functools import lru_cache

from msgspec import Struct

from opscope.layout.geometry import ARROW_LENGTH
from opscope.scene import fonts
from opscope.scene.cards.card import (
    BOX_CORNER,
    TEXT_SIZE,
    Card,
    Line,
    Span,
    Text,
    line_text,
    line_width,
)
from opscope.scene.theme import Theme
from opscope.writers.pictures import scripts

DASHES = "4 3"
EDGE_WIDTH = "1.1"
_STACK_STEPS = (6, 3)


class Shape(Struct, frozen=True, gc=False):
    """An element of SVG."""

    tag: str
    attributes: dict[str, str]
    content: "str | list[Shape]" = ""


class Markup:
    """Turns cards and text into shapes. With `any_font`, text keeps its length in any font."""

    def __init__(self, theme: Theme, any_font: bool = True) -> None:
        self._theme, self._any_font = theme, any_font
        self.text = lru_cache(maxsize=4096)(self._text)

    def card(
        self, card: Card, width: float, height: float, marked: bool, shade: int
    ) -> list[Shape]:
        """Return the shapes of a card, of which its outline is the first."""
        theme = self._theme
        fill, stroke = card.paint(theme, shade)
        corner = card.corner(height)
        tag, outline = "rect", {"width": width, "height": height, "rx": corner}
        if card.outline == "ellipse":
            x, y = width / 2, height / 2
            tag, outline = "ellipse", {"cx": x, "cy": y, "rx": x, "ry": y}
        shape = {name: short(value) for name, value in outline.items()}
        dashes = {"stroke-dasharray": DASHES} if card.dashed else {}
        elements = [Shape(tag, shape | {"fill": fill, "stroke": stroke} | dashes)]
        if card.has_band:
            elements.append(_head_band(width, card.head_height, theme.tones[card.tone].fill))
        if card.stacked:
            elements += [_stack_edge(width, height, corner, step, stroke) for step in _STACK_STEPS]
        if emphasis := card.emphasis(theme, marked):
            thick = {"fill": "none", "stroke": emphasis, "stroke-width": "3"}
            elements.append(Shape(tag, shape | thick))
        return elements + [self.text(text) for text in card.texts(width) if text.line]

    def _text(self, text: Text) -> Shape:
        if self._any_font or not fonts.missing_characters(line_text(text.line)):
            return self._placed(text)
        return Shape("g", {}, [self._placed(*piece) for piece in scripts.by_script(text)])

    def _placed(self, text: Text, families: str = "") -> Shape:
        line, place = self.line(text.line), {"x": short(text.x), "y": short(text.y)}
        font = {"font-family": families} if families else {}
        return Shape("text", place | line.attributes | font, line.content)

    def line(self, line: Line) -> Shape:
        """Return the shape of a line of text, without a position."""
        attributes = {}
        if self._any_font:
            attributes = {"textLength": short(line_width(line)), "lengthAdjust": "spacingAndGlyphs"}
        if "  " in (text := line_text(line)) or text != text.strip():
            attributes["xml:space"] = "preserve"  # browsers do not inherit this
        if len(line) == 1:
            return Shape("text", attributes | self._font(line[0]), line[0].text)
        return Shape("text", attributes, [Shape("tspan", self._font(s), s.text) for s in line])

    def _font(self, span: Span) -> dict[str, str]:
        size = {} if span.size == TEXT_SIZE else {"font-size": f"{span.size:g}"}
        weight = {"font-weight": "bold"} if span.bold else {}
        return {"fill": self._theme.inks[span.ink]} | size | weight


def arrowhead(id: str, colour: str) -> Shape:
    tip = ARROW_LENGTH
    size = {"markerUnits": "userSpaceOnUse", "markerWidth": str(tip), "markerHeight": "6"}
    place = {"refX": str(tip - 0.5), "refY": "3", "orient": "auto"}
    shape = Shape("path", {"d": f"M0 .3L{tip} 3L0 5.7z", "fill": colour})
    return Shape("marker", {"id": id} | size | place, [shape])


@lru_cache(maxsize=16384)  # the points of an edge, and edges in a row, share coordinates
def short(number: float) -> str:
    text = f"{number:z.1f}"
    return text[:-2] if text[-1] == "0" else text


def _head_band(width: float, height: float, fill: str) -> Shape:
    r = BOX_CORNER - 0.5
    path = (
        f"M.5 {short(height)}V{BOX_CORNER}a{r} {r} 0 0 1 {r}-{r}H{short(width - BOX_CORNER)}"
        f"a{r} {r} 0 0 1 {r} {r}V{short(height)}z"
    )
    return Shape("path", {"d": path, "fill": fill})


def _stack_edge(width: float, height: float, corner: float, step: int, stroke: str) -> Shape:
    """Return what shows of a sheet that lies under a card, a little to the right."""
    r, right = short(corner), width + step
    path = (
        f"M{short(right - corner - 3)} 0h3a{r} {r} 0 0 1 {r} {r}V{short(height - corner)}"
        f"a{r} {r} 0 0 1-{r} {r}h-3"
    )
    return Shape("path", {"d": path, "fill": "none", "stroke": stroke})
