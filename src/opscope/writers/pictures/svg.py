"""SVG, with real text and plain attributes, which every editor and renderer understands."""

import html
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import starmap

from opscope.layout import Rect, Route
from opscope.scene import fonts
from opscope.scene.cards.card import TEXT_SIZE, Card, Line, Text
from opscope.scene.picture import Picture, Stroke
from opscope.scene.scene import Box, Edge, depths_of
from opscope.scene.theme import Theme
from opscope.support.errors import warn
from opscope.support.words import quoted, visible, visible_lines
from opscope.writers.pictures.markup import DASHES, EDGE_WIDTH, Markup, Shape, arrowhead, short


def write(picture: Picture, *, standalone: bool = True) -> str:
    """Return the SVG. Unless `standalone`, it relies on our font and has no tooltips or links."""
    return "".join(lines(picture, standalone=standalone))


def lines(picture: Picture, *, standalone: bool = True) -> Iterator[str]:
    """Yield what `write` returns an element at a time, so that a large one is never held whole."""
    scene, theme = picture.scene, picture.scene.theme
    painter = _Painter(theme, standalone, {box.link for box in scene.boxes})
    depths = depths_of(scene)
    width, height = short(picture.width), short(picture.height)
    shown = short(picture.width * picture.zoom), short(picture.height * picture.zoom)
    families = (*fonts.LOOKALIKES, "sans-serif") if standalone else (fonts.FAMILY,)
    colours = [theme.edge, *([theme.link] if any(edge.is_link for edge in scene.edges) else [])]
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{shown[0]}" height="{shown[1]}" '
        f'viewBox="0 0 {width} {height}" font-family="{", ".join(families)}" '
        f'font-size="{TEXT_SIZE}">\n'
        f"<defs>{''.join(_printed(arrowhead(_arrow_id(c), c)) for c in colours)}</defs>\n"
        f'<rect width="{width}" height="{height}" fill="{theme.background}"/>\n'
    )
    yield from map(painter.text, picture.headings)
    yield f'<g transform="translate({short(picture.origin[0])} {short(picture.origin[1])})">\n'
    for box, rect in zip(scene.boxes, picture.layout.rects, strict=True):
        if box.children is not None:
            yield painter.box(box, rect, depths[box])
    yield (
        f'<g fill="none" stroke="{theme.edge}" stroke-width="{EDGE_WIDTH}" '
        f'marker-end="url(#{_arrow_id(theme.edge)})">\n'
    )
    yield from map(painter.edge, scene.edges, picture.layout.routes)
    yield "</g>\n"
    yield from map(_stroke, picture.strokes)
    yield from map(painter.text, picture.labels)
    for box, rect in zip(scene.boxes, picture.layout.rects, strict=True):
        if box.children is None:
            yield painter.box(box, rect)
    yield from starmap(painter.box, picture.swatches)
    yield "</g>\n</svg>\n"


def needs_other_fonts(source: str, format: str) -> bool:
    """Return whether the SVG has text that the bundled font lacks, and warn if so."""
    missing = "".join(sorted(fonts.missing_characters(source) - {"\n"}))
    if missing:
        warn(f"{quoted(missing[:8])} shows in the {format} only if this machine has a font for it")
    return bool(missing)


class _Painter:
    """Prints each box, edge and text as one element and a line break."""

    def __init__(self, theme: Theme, standalone: bool, link_targets: set[str]) -> None:
        self._theme, self._standalone, self._link_targets = theme, standalone, link_targets
        self._markup = Markup(theme, any_font=standalone)
        # Large graphs have few distinct cards and labels.
        self._card = cache(self._paint_card)
        self._line = cache(self._paint_line)

    def box(self, box: Box, rect: Rect, depth: int = 0) -> str:
        x, y, width, height = rect
        content = self._card(box.card, round(width, 1), round(height, 1), box.marked, depth % 2)
        attributes = f'class="{box.kind}" data-id="{box.id}"'
        if box.kind == "op":
            attributes += f' data-op="{_escape(box.op)}"'
        if box.idiom:
            attributes += f' data-idiom="{box.idiom}"'
        if box.marked:
            attributes += ' data-marked="true"'
        if box.id in self._link_targets:
            attributes += f' id="{box.id}"'
        if box.tooltip and self._standalone:
            content += f"<title>{_escape_lines(box.tooltip)}</title>"
        group = f'<g {attributes} transform="translate({short(x)} {short(y)})">{content}</g>'
        if box.link and self._standalone:
            return f'<a href="#{box.link}">{group}</a>\n'
        return group + "\n"

    def edge(self, edge: Edge, route: Route) -> str:
        x, y = route[0]
        path = f"M{short(x)} {short(y)}"
        for step in route[1:]:
            if len(step) > 2:
                path += f"C{' '.join(map(short, step))}"
            else:
                path += (
                    f"V{short(step[1])}" if step[0] == x else f"L{short(step[0])} {short(step[1])}"
                )
            x = step[-2]
        ends = f'data-from="{edge.source.edge_id}" data-to="{edge.target.edge_id}"'
        look = f' stroke-dasharray="{DASHES}"' if edge.dashed else ""
        if edge.is_link:
            look += f' stroke="{self._theme.link}" marker-end="url(#{_arrow_id(self._theme.link)})"'
        return f'<path class="edge" {ends} d="{path}"{look}/>\n'

    def text(self, text: Text) -> str:
        if not self._standalone:
            return _printed(self._markup.text(text)) + "\n"
        return f'<text x="{short(text.x)}" y="{short(text.y)}"{self._line(text.line)}\n'

    def _paint_line(self, line: Line) -> str:
        return _printed(self._markup.line(line)).removeprefix("<text")

    def _paint_card(self, card: Card, width: float, height: float, marked: bool, shade: int) -> str:
        return "".join(map(_printed, self._markup.card(card, width, height, marked, shade)))


def _stroke(stroke: Stroke) -> str:
    places = [f"{short(x)} {short(y)}" for x, y in stroke.points]
    path = f"M{places[0]}L{' '.join(places[1:] or places)}"
    dashes = f' stroke-dasharray="{DASHES}"' if stroke.dashed else ""
    look = f'stroke="{stroke.colour}" stroke-width="{stroke.width}" stroke-linecap="round"'
    return f'<path d="{path}" fill="none" {look}{dashes}/>\n'


def _printed(shape: Shape) -> str:
    tag, attributes, content = shape.tag, shape.attributes, shape.content
    start = "".join([f"<{tag}", *[f' {name}="{value}"' for name, value in attributes.items()]])
    inside = _escape(content) if isinstance(content, str) else "".join(map(_printed, content))
    return f"{start}>{inside}</{tag}>" if inside or tag in ("text", "tspan") else f"{start}/>"


def _arrow_id(colour: str) -> str:
    return f"arrow{colour[1:]}"


@lru_cache(maxsize=4096)
def _escape(text: str) -> str:
    return _as_entities(visible(text))


def _escape_lines(text: str) -> str:
    return _as_entities(visible_lines(text))


def _as_entities(text: str) -> str:
    """Return text that can stand in an element or in double quotes. Apostrophes stay legible."""
    return html.escape(text, quote=False).replace('"', "&quot;")
