"""A report, as a panel of the page."""

from collections.abc import Iterable, Iterator

from opscope.writers.html.schema import ReportLine
from opscope.writers.html.tables import shown
from opscope.writers.reports.document import PLAIN, Block, Span, Table, as_text


def report_lines(blocks: Iterable[Block]) -> Iterator[ReportLine]:
    for block in blocks:
        if isinstance(block, Table):
            yield ReportLine(shown(as_text([block._replace(indent=0)]).rstrip()), "table", 0)
        elif text := as_text([block]).rstrip():
            style = block.words.style if isinstance(block.words, Span) else PLAIN
            yield ReportLine(shown(text.lstrip()), style, len(text) - len(text.lstrip()))
