"""SVG, with real text and plain attributes, which every editor and renderer understands."""

from functools import cache

from opscope.errors import warn
from opscope.layout import Rect, Route
from opscope.layout.geometry import ARROW_LENGTH
from opscope.scene import fonts
from opscope.scene.cards import BOX_CORNER, TEXT_SIZE, Card, Line, Span, Text, line_text, line_width
from opscope.scene.picture import Picture
from opscope.scene.scene import Box, Edge
from opscope.scene.theme import Theme
from opscope.words import quoted, visible

_PILE_STEPS = (6, 3)
_DASHES = ' stroke-dasharray="4 3"'


def write(picture: Picture, *, standalone: bool = True) -> str:
    """Without `standalone`, it is for a renderer that has our font and shows no tooltips."""
    scene, theme = picture.scene, picture.scene.theme
    painter = _Painter(theme, standalone, {box.link for box in scene.boxes})
    frames, cards = [], []
    depths: dict[Box | None, int] = {None: -1}
    for box, rect in zip(scene.boxes, picture.layout.rects, strict=True):
        if box.children is None:
            cards.append(painter.box(box, rect))
        else:
            depths[box] = depths[box.parent] + 1
            frames.append(painter.box(box, rect, depths[box]))
    width, height = _n(picture.width), _n(picture.height)
    families = (*fonts.LOOKALIKES, "sans-serif") if standalone else (fonts.FAMILY,)
    colours = [theme.edge, *[theme.link] * any(edge.is_link for edge in scene.edges)]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{", ".join(families)}" '
            f'font-size="{TEXT_SIZE}">',
            f"<defs>{''.join(map(_arrowhead, colours))}</defs>",
            f'<rect width="{width}" height="{height}" fill="{theme.background}"/>',
            *map(painter.text, picture.headings),
            f'<g transform="translate({_n(picture.origin[0])} {_n(picture.origin[1])})">',
            *frames,
            f'<g fill="none" stroke="{theme.edge}" stroke-width="1.1" '
            f'marker-end="url(#{_arrow_id(theme.edge)})">',
            *map(painter.edge, scene.edges, picture.layout.routes),
            "</g>",
            *map(painter.text, picture.labels),
            *cards,
            "</g>",
            "</svg>\n",
        ]
    )


def needs_other_fonts(source: str, format: str) -> bool:
    """Whether the SVG has text that the bundled font lacks, which is worth a warning."""
    missing = "".join(sorted(fonts.missing_characters(source) - {"\n"}))
    if missing:
        warn(f"{quoted(missing[:8])} shows in the {format} only if this machine has a font for it")
    return bool(missing)


class _Painter:
    def __init__(self, theme: Theme, standalone: bool, link_targets: set[str]) -> None:
        self._theme, self._standalone, self._link_targets = theme, standalone, link_targets
        # Large graphs have few distinct cards and labels.
        self._card = cache(self._paint_card)
        self._line = cache(self._paint_line)

    def box(self, box: Box, rect: Rect, depth: int = 0) -> str:
        content = self._card(
            box.card, round(rect.width, 1), round(rect.height, 1), box.marked, depth % 2
        )
        attributes = f'class="{box.kind}" data-id="{box.id}"'
        if box.kind == "op":
            attributes += f' data-op="{_escape(box.op)}"'
        if box.marked:
            attributes += ' data-marked="true"'
        if box.id in self._link_targets:
            attributes += f' id="{box.id}"'
        if box.tooltip and self._standalone:
            content += f"<title>{_escape_lines(box.tooltip)}</title>"
        group = f'<g {attributes} transform="translate({_n(rect.x)} {_n(rect.y)})">{content}</g>'
        return f'<a href="#{box.link}">{group}</a>' if box.link and self._standalone else group

    def edge(self, edge: Edge, route: Route) -> str:
        x, y = route[0]
        path = f"M{_n(x)} {_n(y)}"
        for step in route[1:]:
            if len(step) > 2:
                path += f"C{' '.join(map(_n, step))}"
            else:
                path += f"V{_n(step[1])}" if step[0] == x else f"L{_n(step[0])} {_n(step[1])}"
            x = step[-2]
        ends = f'data-from="{edge.source.edge_id}" data-to="{edge.target.edge_id}"'
        look = _DASHES if edge.dashed else ""
        if edge.is_link:
            look += f' stroke="{self._theme.link}" marker-end="url(#{_arrow_id(self._theme.link)})"'
        return f'<path class="edge" {ends} d="{path}"{look}/>'

    def text(self, text: Text) -> str:
        return f'<text x="{_n(text.x)}" y="{_n(text.y)}"{self._line(text.line)}</text>'

    def _paint_line(self, line: Line) -> str:
        # A fixed length keeps text inside its card in whichever font the viewer has.
        length = f' textLength="{_n(line_width(line))}" lengthAdjust="spacingAndGlyphs"'
        length = length if self._standalone else ""
        if "  " in (text := line_text(line)) or text != text.strip():
            length += ' xml:space="preserve"'  # browsers do not inherit this
        if len(line) == 1:
            return f"{length}{self._font(line[0])}>{_escape(line[0].text)}"
        spans = (f"<tspan{self._font(span)}>{_escape(span.text)}</tspan>" for span in line)
        return f"{length}>{''.join(spans)}"

    def _font(self, span: Span) -> str:
        size = "" if span.size == TEXT_SIZE else f' font-size="{span.size:g}"'
        weight = ' font-weight="bold"' if span.bold else ""
        return f' fill="{self._theme.inks[span.ink]}"{size}{weight}'

    def _paint_card(self, card: Card, width: float, height: float, marked: bool, shade: int) -> str:
        theme = self._theme
        fill, stroke = card.paint(theme, shade)
        head = (
            _head_band(width, card.head_height, theme.tones[card.tone].fill)
            if card.has_band
            else ""
        )
        corner = card.corner(height)
        outline = f'rect width="{_n(width)}" height="{_n(height)}" rx="{_n(corner)}"'
        if card.outline == "ellipse":
            x, y = _n(width / 2), _n(height / 2)
            outline = f'ellipse cx="{x}" cy="{y}" rx="{x}" ry="{y}"'
        dashes = _DASHES if card.dashed else ""
        shapes = [f'<{outline} fill="{fill}" stroke="{stroke}"{dashes}/>', head]
        if card.stacked:
            shapes += [_pile_edge(width, height, corner, step, stroke) for step in _PILE_STEPS]
        if emphasis := card.emphasis(theme, marked):
            shapes.append(f'<{outline} fill="none" stroke="{emphasis}" stroke-width="3"/>')
        return "".join([*shapes, *(self.text(text) for text in card.texts(width) if text.line)])


def _arrow_id(colour: str) -> str:
    return f"arrow{colour[1:]}"


def _arrowhead(colour: str) -> str:
    tip = ARROW_LENGTH
    return (
        f'<marker id="{_arrow_id(colour)}" markerUnits="userSpaceOnUse" markerWidth="{tip}" '
        f'markerHeight="6" refX="{tip - 0.5}" refY="3" orient="auto">'
        f'<path d="M0 .3L{tip} 3L0 5.7z" fill="{colour}"/></marker>'
    )


def _head_band(width: float, height: float, fill: str) -> str:
    r = BOX_CORNER - 0.5
    return (
        f'<path d="M.5 {_n(height)}V{BOX_CORNER}a{r} {r} 0 0 1 {r}-{r}H{_n(width - BOX_CORNER)}'
        f'a{r} {r} 0 0 1 {r} {r}V{_n(height)}z" fill="{fill}"/>'
    )


def _pile_edge(width: float, height: float, corner: float, step: int, stroke: str) -> str:
    """What shows of a sheet that lies under this one, a little to the right."""
    r, right = _n(corner), width + step
    return (
        f'<path d="M{_n(right - corner - 3)} 0h3a{r} {r} 0 0 1 {r} {r}V{_n(height - corner)}'
        f'a{r} {r} 0 0 1-{r} {r}h-3" fill="none" stroke="{stroke}"/>'
    )


def _n(number: float) -> str:
    text = f"{number:.1f}"
    return text[:-2] if text[-1] == "0" else text


def _escape(text: str) -> str:
    text = visible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace('"', "&quot;")


def _escape_lines(text: str) -> str:
    return "\n".join(map(_escape, text.split("\n")))
