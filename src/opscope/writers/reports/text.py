"""The scene as indented text, one box a line."""

import re

from opscope.scene.cards.card import line_text
from opscope.scene.scene import Box, Edge, Scene, nested
from opscope.scene.theme import Tone
from opscope.support.words import visible
from opscope.writers.reports.document import BOLD, DIM, PLAIN, Span, painted

# The terminal's own palette, which suits its background whichever that is.
_COLOURS: dict[Tone, str] = {
    "linear": "bold blue",
    "activation": "bold red",
    "normalization": "bold green",
    "pooling": "bold cyan",
    "elementwise": "bold yellow",
    "control": "bold magenta",
    "communication": "bold magenta",
    "quantization": "bold green",
    "broken": "bold red",
    "heat4": "bold yellow",
    "heat5": "bold red",
    "heat6": "bold reverse red",
}
_REVERSED = "bold reverse"
_LIKE_AN_ID = re.compile(r"^%(?=\d)")


def write(scene: Scene, *, colour: bool = False) -> str:
    printer = _Printer(scene, colour)
    lines = [printer.paint(scene.title, BOLD)] if scene.title else []
    for depth, box in nested(scene):
        if box is not None and box.kind != "tag":
            lines.append(printer.paint("│ " * depth, DIM) + printer.line(box))
    if scene.legend:
        lines.append(printer.paint(scene.legend.title, BOLD))
    if scene.caption:
        lines.append(printer.paint(scene.caption, DIM))
    return "".join(f"{line}\n" for line in lines)


def _goes_by_name(box: Box) -> bool:
    """Return whether a box is referred to by its heading. A constant's may be only its type."""
    return box.kind == "value" and box.op not in ("constant", "primitive")


def _apart(name: str) -> str:
    """Return a file's name for a value with `$` for the `%` that would make it an op's id."""
    return _LIKE_AN_ID.sub("$", name)


class _Printer:
    def __init__(self, scene: Scene, colour: bool) -> None:
        self._colour = colour
        self._arriving: dict[Box, list[Edge]] = {box: [] for box in scene.boxes}
        self._results: dict[Box, dict[int, str]] = {box: {} for box in scene.boxes}
        self._by_id = {box.id: box for box in scene.boxes}
        for edge in scene.edges:
            if edge.target.children is None:
                self._arriving[edge.target].append(edge)
                if not edge.block:
                    self._results[edge.source][edge.source_port] = edge.label

    def paint(self, text: str, style: str = PLAIN) -> str:
        return painted(Span(text, style), self._colour)

    def line(self, box: Box) -> str:
        card = box.card
        title = "".join(self.paint(span.text, BOLD if span.bold else DIM) for span in card.head)
        if box.children is not None:
            return f"▾ {title or visible(box.op)}"
        edges = sorted(self._arriving[box], key=lambda edge: edge.target_port)
        operands = ", ".join(self._operand(edge) for edge in edges if not edge.is_write)
        details = [f"after {self._reference(edge)}" for edge in edges if edge.is_write]
        details += map(line_text, card.rows)
        if box.kind == "value":
            name = "" if _goes_by_name(box) else f"%{box.id} "
            call = f"{self.paint(box.op, DIM)} {name}{_apart(title)}" + (
                f" = {operands}" if operands else ""
            )
        elif box.kind == "note":
            call = title
        elif box.kind == "op":
            op = self.paint(card.head[0].text, _COLOURS.get(card.tone, BOLD))
            call = f"%{box.id} = {op}({operands})"
            details += [line_text(card.head[1:]).strip(), line_text(card.note)]
        else:
            call = f"%{box.id} = ▸ {title} ({operands})"
            details.append(line_text(card.note))
        results = self._results[self._producer(box)]
        if types := ", ".join(filter(None, (results[port] for port in sorted(results)))):
            call += f" → {types}"
        if any(details):
            call += "   " + self.paint(" · ".join(filter(None, details)), DIM)
        call += "  ◀ root" if card.root else ""
        return call + (f"  {self.paint('◀ marked', _REVERSED)}" if box.marked else "")

    def _producer(self, box: Box) -> Box:
        """Return the box from which this one's results leave."""
        parent = box.parent
        return parent if parent and parent.edge_id == box.id else box

    def _operand(self, edge: Edge) -> str:
        is_named = edge.role and edge.role in (edge.port_label, edge.head_label)
        return f"{edge.role}={self._reference(edge)}" if is_named else self._reference(edge)

    def _reference(self, edge: Edge) -> str:
        if edge.source.kind == "tag":  # text has no long edges to avoid
            (edge,) = self._arriving[self._by_id[edge.source.link]]
        source = edge.source
        if _goes_by_name(source) and source.card.stacked and edge.value:  # one of a stack
            is_its_own = edge.value.kind == "input" or not source.value
            return _apart(visible((edge.value if is_its_own else source.value or edge.value).name))
        if _goes_by_name(source) and edge.label.startswith(f"{edge.name}: "):
            return _apart(visible(edge.name))  # one item of a loop's state
        if _goes_by_name(source):
            return _apart(source.card.head[0].text)
        if edge.block:
            return f"%{source.edge_id} of {visible(edge.block)}"
        several = len(self._results[source]) > 1
        return f"%{source.edge_id}" + (f".{edge.source_port}" if several else "")
