"""The histories of blamed ops as text. Ops with the same history share one."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from opscope.compare.explaining.patterns import op_list
from opscope.series.blame import History
from opscope.series.lineage import Event, Kind, Life
from opscope.series.result import Series
from opscope.series.steps import Step
from opscope.support.words import plural, quoted, shorten
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    GREEN,
    PLAIN,
    RED,
    YELLOW,
    Block,
    Column,
    Line,
    Span,
    Table,
    heading,
)

_MOST_HISTORIES = 12
_MOST_LISTED = 3
LONGEST_CHANGE = 110
_COSMETIC = ("renamed", "moved")
_COLOURS: dict[Kind, str] = {
    "present": PLAIN,
    "made": GREEN,
    "changed": YELLOW,
    "moved": YELLOW,
    "renamed": DIM,
    "removed": RED,
}


class _Row(NamedTuple):
    number: int
    name: str
    kind: Kind
    words: str


def lines(series: Series, full: bool) -> Iterator[Block]:
    query = quoted(series.query or "")
    if not series.histories:
        yield heading(f"no op matches {query} at any step")
        return
    count = len(series.histories)
    verb = "matches" if count == 1 else "match"
    yield heading(f"{series.graph.name}: {plural(count, 'op')} {verb} {query}")
    alike: dict[tuple[str, tuple[_Row, ...]], list[History]] = {}
    for history in series.histories:
        alike.setdefault((history.life.latest.node.op, tuple(_rows(history))), []).append(history)
    shown = list(alike.items())[: None if full else _MOST_HISTORIES]
    digits = len(str(series.steps[-1].number))
    for (op, rows), histories in shown:
        times = f"{len(histories):,}× " if len(histories) > 1 else ""
        labels = _few([_label(history.life.latest) for history in histories], full)
        yield from (Line(), Line([Span(times + op, BOLD), Span(f"  {labels}", DIM)]))
        columns = [Column("step", is_numeric=True, width=digits), Column("pass"), Column("what")]
        cells = (
            [Span(str(it.number)), Span(it.name), Span(it.words, _COLOURS[it.kind])] for it in rows
        )
        yield Table(columns, [*cells], 2)
        if sources := [line for history in histories for line in history.source_lines]:
            yield Line(f"from {_few(sources, full)}", 2)
        if not all(history.complete for history in histories):
            yield Line(Span("it has more ancestors than these", DIM), 2)
    if left_out := count - sum(len(histories) for _, histories in shown):
        advice = f"and {plural(left_out, 'more op')}; narrow the query, or see --full"
        yield from (Line(), Line(Span(advice, DIM)))


def title(step: Step) -> str:
    if step.unread and step.changed:
        return f"{step.name} (or {plural(step.unread, 'unreadable step')} before it)"
    return step.name


def _rows(history: History) -> Iterator[_Row]:
    """Yield a row for each kind of thing that a step did, but for an ancestor's cosmetics."""
    events = [
        event for event in history.events if event.kind not in _COSMETIC or history.is_own(event)
    ]
    for step, its_events in groupby(events, key=lambda event: event.step):
        kinds: dict[Kind, list[Event]] = {}
        for event in its_events:
            kinds.setdefault(event.kind, []).append(event)
        for kind, alike in kinds.items():
            yield _Row(step.number, title(step), kind, _words(kind, alike))


def _words(kind: Kind, events: list[Event]) -> str:
    ops = op_list(sorted((event.node for event in events), key=lambda node: node.id))
    shared = {id(event.others): event.others for event in events}.values()
    others = list(dict.fromkeys(life for lives in shared for life in lives))
    match kind:
        case "present":
            return f"already has {ops}"
        case "made":
            return f"made {ops} from {_ops(others)}" if others else f"inserted {ops}"
        case "removed":
            return f"replaced {ops} with {_ops(others)}" if others else f"removed {ops}"
    what = _few([text for event in events for text in event.what], False, "; ")
    return f"{kind} {ops}{' ' if kind == 'moved' else ': '}{shorten(what, LONGEST_CHANGE)}"


def _ops(lives: Sequence[Life]) -> str:
    return op_list([life.latest.node for life in lives])


def _label(event: Event) -> str:
    node, model = event.node, event.model
    results = (model.values[id].name for id in node.results if id is not None)
    name, scope = node.name or next(results, ""), model.scope_path(node.scope)
    return shorten(f"{name} in {scope}" if name and scope else name or scope, 80)


def _few(texts: list[str], full: bool, separator: str = ", ") -> str:
    texts = list(dict.fromkeys(filter(None, texts)))
    shown = texts if full else texts[:_MOST_LISTED]
    return separator.join(shown) + (
        f" and {len(texts) - len(shown):,} more" if shown != texts else ""
    )
