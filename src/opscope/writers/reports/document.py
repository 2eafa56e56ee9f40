"""A report as lines and tables, which prints as text, with or without colour, and as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from opscope.support.words import visible

PLAIN, BOLD, DIM, RED, GREEN, YELLOW = "", "bold", "dim", "red", "green", "yellow"

_FIRST_COMBINING_MARK = "\u0300"
_NARROW = str.maketrans("", "", "…≥")
_OWN_WORDS = re.compile(r"(?:[\w ,.;'%×→≥?…/+()\-█▏▎▍▌▋▊▉]|: |<\d)*")
_MARKUP = re.compile(r"_|\w\.[^\W\d]|^\s*(?:[-+]|\d+[.)])\s|[0-9a-f]{7}")


class Span(NamedTuple):
    text: str
    style: str = PLAIN
    """One of rich's, in the terminal's own palette."""


Words = str | Span | Sequence[Span]


class Line(NamedTuple):
    words: Words = ""
    indent: int = 0
    is_heading: bool = False


class Column(NamedTuple):
    heading: str = ""
    is_numeric: bool = False
    width: int | None = None
    """Cells are padded to this, and a longer one moves only its own row. By default all line up."""
    gap: int = 2
    """The spaces before it."""


class Table(NamedTuple):
    columns: list[Column]
    rows: list[Sequence[Words] | Line]
    """A `Line` is a remark on the row before it."""
    indent: int = 0
    heading_style: str | None = None
    """Without one, text leaves the headings out."""


Block = Line | Table


def heading(words: str, colour: str = PLAIN) -> Line:
    return Line(Span(words, f"{BOLD} {colour}".strip()), is_heading=True)


def warning_lines(messages: Iterable[str]) -> list[Line]:
    return [Line(Span(f"warning: {message}", YELLOW)) for message in messages]


def as_text(blocks: Iterable[Block], *, colour: bool = False) -> str:
    lines = (line for block in blocks for line in _lines(block))
    return "".join(
        f"{' ' * it.indent}{painted(it.words, colour)}".rstrip(" ") + "\n" for it in lines
    )


def painted(words: Words, colour: bool) -> str:
    """Return words for a terminal, with their control characters spelled out."""
    if not colour:
        return visible(_plain(words))
    from rich.style import Style

    return "".join(
        Style.parse(style).render(visible(text)) if style else visible(text)
        for text, style in _spans(words)
    )


def as_markdown(blocks: Iterable[Block]) -> str:
    """Return a report in which any text that could be markup is code."""
    paragraphs: list[str] = []
    for is_item, group in groupby(blocks, lambda it: isinstance(it, Line) and not it.is_heading):
        if is_item:
            paragraphs.append("\n".join(_items([it for it in group if isinstance(it, Line)])))
        else:
            paragraphs += (
                _markdown_table(it) if isinstance(it, Table) else f"**{_literal(it.words)}**"
                for it in group
            )
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _spans(words: Words) -> Sequence[Span]:
    return (
        [Span(words)] if isinstance(words, str) else [words] if isinstance(words, Span) else words
    )


def _plain(words: Words) -> str:
    return "".join(span.text for span in _spans(words))


def _width(words: Words) -> int:
    """Return how many columns words take, where a character may take two or none."""
    text = visible(words if type(words) is str else _plain(words))
    if text.isascii() or max(text.translate(_NARROW), default="") < _FIRST_COMBINING_MARK:
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _lines(block: Block) -> Iterator[Line]:
    if isinstance(block, Line):
        yield block
        return
    columns, rows, indent, style = block
    if style is not None:
        rows = [[Span(column.heading, style) for column in columns], *rows]
    cells = [row for row in rows if not isinstance(row, Line)]
    widths = [
        max((_width(row[at]) for row in cells), default=0) if column.width is None else column.width
        for at, column in enumerate(columns)
    ]
    for row in rows:
        if isinstance(row, Line):
            yield row._replace(indent=indent + row.indent)
            continue
        spans: list[Span] = []
        for column, width, cell in zip(columns, widths, row, strict=True):
            room = [Span(" " * (width - _width(cell)))]
            spans += [Span(" " * column.gap)] if spans else []
            spans += [*room, *_spans(cell)] if column.is_numeric else [*_spans(cell), *room]
        yield Line(spans, indent)


def _literal(words: Words, is_a_name: bool = False) -> str:
    """Return words that Markdown shows as they are. A name is code, but for the asides after it."""
    parts = groupby(_spans(words), lambda span: span.style == DIM)
    texts = (visible("".join(span.text for span in part)).strip() for _, part in parts)
    found = ""
    for text in filter(None, texts):
        written = _code(text) if (is_a_name and not found) or _is_markup(text) else text
        found += f" {written}" if found and not written.startswith(";") else written
    return found


def _is_markup(text: str) -> bool:
    return not _OWN_WORDS.fullmatch(text) or bool(_MARKUP.search(text))


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _items(lines: list[Line]) -> Iterator[str]:
    levels = sorted({line.indent for line in lines if line.words})
    depth = -1
    for line in lines:
        if text := _literal(line.words):
            depth = min(levels.index(line.indent), depth + 1)
            yield f"{'  ' * depth}- {text}"


def _markdown_table(table: Table) -> str:
    def cell(words: Words, column: Column) -> str:
        text = _plain(words)
        indent = "&emsp;" * ((len(text) - len(text.lstrip(" "))) // 2) if text.strip() else ""
        return indent + _literal(words, bool(column.heading) and not column.is_numeric).replace(
            "|", "\\|"
        )

    rows = [[column.heading for column in table.columns]]
    rows.append(["--:" if column.is_numeric else "---" for column in table.columns])
    for row in table.rows:
        if isinstance(row, Line):
            rows[-1][0] += f" {cell(row.words, table.columns[0])}"
        else:
            rows.append(list(map(cell, row, table.columns)))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) if table.rows else ""
