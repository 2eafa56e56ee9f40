"""A scene with coordinates."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from opscope import layout
from opscope.layout import Rect
from opscope.layout.direction import transposed
from opscope.layout.engine import Planner
from opscope.layout.geometry import LABEL_HEIGHT, LABEL_OFFSET, PORT_PITCH
from opscope.scene.cards.card import LABEL_SIZE, Card, Line, Span, Text, line_width
from opscope.scene.edges.tags import tagged_pairs
from opscope.scene.fonts import text_width
from opscope.scene.options import Direction, Engine
from opscope.scene.scene import Box, Scene

MARGIN = 16.0
HEADROOM = LABEL_HEIGHT - 4
"""The room before a card for the labels beside its arrowheads."""
_TITLE_SIZE = 16.0
_TITLE_HEIGHT = 32.0
_CAPTION_HEIGHT = 24.0
_LEGEND_HEIGHT = 48.0
_CLOSEST_PORTS = 11.0
_MOST_LABELLED_PORTS = 6
_NO_TITLE = 0.0, layout.geometry.GROUP_PADDING


class Stroke(NamedTuple):
    """A line of a plot. One through a single point is a dot."""

    points: list[tuple[float, float]]
    colour: str
    width: float = 1
    dashed: bool = False


class Picture(Struct):
    scene: Scene
    layout: layout.Layout
    width: float
    height: float

    origin: tuple[float, float]
    """Where the layout's top left corner goes."""

    labels: list[Text]
    """The labels of edges, in the layout's coordinates."""

    headings: list[Text]
    """The title and the caption, in the picture's coordinates."""

    zoom: float = 1
    """How much larger than `width` and `height` the picture is to be shown."""

    swatches: list[tuple[Box, Rect]] = []
    """The colours of the legend, in the layout's coordinates."""

    strokes: list[Stroke] = []


def arrange(scene: Scene, engine: Engine = "opscope", plan_once: Planner | None = None) -> Picture:
    boxes, edges = measure(scene)
    if engine == "dot":
        from opscope.layout import graphviz

        placed = graphviz.lay_out(boxes, edges)
    else:
        placed = layout.lay_out(boxes, edges, plan_once)
    if scene.direction == "right":
        placed = transposed(placed)

    lines = _title(scene), _caption(scene), _legend_title(scene)
    swatches = sum(card.width for card in scene.legend.swatches) if scene.legend else 0
    width = max([placed.width, swatches, *map(line_width, lines)]) + 2 * MARGIN
    height = placed.height + _TITLE_HEIGHT * bool(lines[0]) + _footer_height(scene)
    labels = list(_labels(scene, boxes, edges, placed.routes))
    return framed(Picture(scene, placed, 0, 0, (0, 0), labels, []), width, height + 2 * MARGIN)


def framed(picture: Picture, width: float, height: float, zoom: float = 1) -> Picture:
    """Return the picture in the middle of a canvas of this size, between its title and caption."""
    title, caption, placed = _title(picture.scene), _caption(picture.scene), picture.layout
    top = MARGIN + _TITLE_HEIGHT * bool(title)
    footer = height - MARGIN - _footer_height(picture.scene)
    x, y = (width - placed.width) / 2, (top + footer - placed.height) / 2
    headings = [
        Text(MARGIN, MARGIN + _TITLE_SIZE - 2, title),
        Text(MARGIN, footer + _CAPTION_HEIGHT, _legend_title(picture.scene)),
        Text(MARGIN, height - MARGIN, caption),
    ]
    swatches, left = [], MARGIN - x
    for card in picture.scene.legend.swatches if picture.scene.legend else ():
        rect = Rect(left, footer + _LEGEND_HEIGHT - card.height - y, card.width, card.height)
        swatches.append((Box(f"legend.{card.tone}", "note", card), rect))
        left += card.width
    return replace(
        picture,
        width=width,
        height=height,
        origin=(x, y),
        headings=[text for text in headings if text.line],
        zoom=zoom,
        swatches=swatches,
    )


def measure(scene: Scene) -> tuple[list[layout.Box], list[layout.Edge]]:
    """Return the scene as a layout engine sees it, with the flow running downwards."""
    index_of: dict[Box | None, int] = {box: index for index, box in enumerate(scene.boxes)}
    index_of[None] = layout.ROOT
    inputs = [0] * len(scene.boxes)
    outputs: list[dict[int, float]] = [{} for _ in scene.boxes]
    edges = []
    headroom = {edge.target: HEADROOM for edge in scene.edges if edge.head_label}
    for edge in scene.edges:
        source, target = index_of[edge.source], index_of[edge.target]
        edges.append(layout.Edge(source, edge.source_port, target, edge.target_port))
        if edge.target_port >= inputs[target]:
            inputs[target] = edge.target_port + 1
        label = text_width(edge.label, LABEL_SIZE)
        if label >= outputs[source].get(edge.source_port, 0):
            outputs[source][edge.source_port] = label

    @cache  # large graphs have few distinct cards
    def measured(
        card: Card, is_frame: bool, arriving: int, labels: tuple[float, ...], has_heads: bool
    ) -> layout.Box:
        size = card.width, card.height
        if is_frame:
            return frame_box(*size if card.head else _NO_TITLE, list(labels), scene.direction)
        numbered = bool(card.ports) or has_heads
        return card_box(*size, arriving, list(labels), scene.direction, numbered)

    boxes = []
    for box, arriving, leaving in zip(scene.boxes, inputs, outputs, strict=True):
        labels = tuple(map(leaving.__getitem__, range(len(leaving))))
        boxes.append(
            replace(
                measured(box.card, box.children is not None, arriving, labels, box in headroom),
                parent=index_of[box.parent],
                column=box.column,
                ordered=box.ordered,
                keeps_ports=box.ordered and bool(box.idiom),
                headroom=headroom.get(box, 0),
            )
        )
    for upper, lower in tagged_pairs(scene):
        boxes[index_of[lower]].follows += (index_of[upper],)
    return boxes, edges


def card_box(
    width: float,
    height: float,
    inputs: int,
    label_widths: list[float],
    direction: Direction,
    numbered: bool = False,
) -> layout.Box:
    """Return a card as a layout engine sees it, widened to keep its ports and labels apart."""
    box = _with_labels(width, height, label_widths, direction)
    ports = max(inputs, len(label_widths))
    box.width = max(box.width, (PORT_PITCH if numbered else _CLOSEST_PORTS) * ports)
    if len(box.labels) > 1:
        box.width = max(box.width, len(box.labels) * (max(box.labels) + 3 * LABEL_OFFSET))
    return box


def frame_box(
    width: float, height: float, label_widths: list[float], direction: Direction
) -> layout.Box:
    """Return an open group as a layout engine sees it, given the size of its title."""
    box = _with_labels(width, height, label_widths, direction)
    box.group, box.title_beside = True, direction == "right"
    return box


def _with_labels(
    width: float, height: float, widths: list[float], direction: Direction
) -> layout.Box:
    """Return a box with room for its outputs' labels, of which it has none if they are too many."""
    labels = tuple(widths) if any(widths) and len(widths) <= _MOST_LABELLED_PORTS else ()
    if direction == "down":
        return layout.Box(width, height, labels=labels)
    length = max(labels, default=0) + LABEL_OFFSET
    return layout.Box(height, width, labels=(LABEL_SIZE,) * len(labels), footroom=length)


def edge_label(text: str, direction: Direction, x: float = 0, y: float = 0) -> Text:
    """Return a label set just after the port at (x, y)."""
    below = LABEL_HEIGHT - (2 if direction == "down" else 2.5)
    return Text(x + LABEL_OFFSET, y + below, _muted(text))


@lru_cache(maxsize=4096)  # many edges have the same type
def _muted(text: str) -> Line:
    return (Span(text, "muted", LABEL_SIZE),)


def head_label(text: str, direction: Direction, x: float = 0, y: float = 0) -> Text:
    """Return a label set beside the arrowhead at (x, y)."""
    span = Span(text, "text", LABEL_SIZE)
    if direction == "down":
        return Text(x + LABEL_OFFSET + 1, y - 4, (span,))
    return Text(x - span.width - 2, y - 5, (span,))


def _title(scene: Scene) -> Line:
    return (Span(scene.title, "text", _TITLE_SIZE, True),) if scene.title else ()


def _caption(scene: Scene) -> Line:
    return _muted(scene.caption) if scene.caption else ()


def _legend_title(scene: Scene) -> Line:
    return (Span(scene.legend.title, bold=True),) if scene.legend else ()


def _footer_height(scene: Scene) -> float:
    return _CAPTION_HEIGHT * bool(scene.caption) + _LEGEND_HEIGHT * bool(scene.legend)


def _labels(
    scene: Scene, boxes: list[layout.Box], edges: list[layout.Edge], routes: list[layout.Route]
) -> Iterator[Text]:
    written = set()
    for edge, ends, route in zip(scene.edges, edges, routes, strict=True):
        if edge.head_label:
            yield head_label(edge.head_label, scene.direction, *route[-1][-2:])
        port = ends.source, ends.source_port
        if edge.label and boxes[ends.source].labels and port not in written:
            written.add(port)
            yield edge_label(edge.label, scene.direction, *route[0])
