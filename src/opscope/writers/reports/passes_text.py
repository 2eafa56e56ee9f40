"""A graph's passes as a report."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from opscope.compare.explaining import patterns
from opscope.compare.result import Change, Comparison
from opscope.measure.costs import Costs
from opscope.series.result import Series
from opscope.series.steps import Step
from opscope.support.words import plural, shorten
from opscope.writers.reports import blame_text, compiles_text
from opscope.writers.reports.cost import changes
from opscope.writers.reports.diff_report import pattern_table
from opscope.writers.reports.document import (
    BOLD,
    DIM,
    YELLOW,
    Block,
    Line,
    Span,
    heading,
)

_MOST_PATTERNS = 4
_MOST_INTERFACE_LINES = 2
_MOST_GRAPHS = 6
_WIDEST_NAME_COLUMN = 52


def report(series: Series, costs: Mapping[Step, Costs], *, full: bool) -> Iterator[Block]:
    if series.query is None:
        yield from (heading(_headline(series)), *_steps(series.steps, full))
    else:
        yield from blame_text.lines(series, full)
    if costs:
        yield from (Line(), *changes.by_step(costs))
    if series.graph.compiles and series.query is None:
        yield from (Line(), *compiles_text.lines(series.graph.compiles, full))
    if notes := list(_notes(series, full)):
        yield from (Line(), *(Line(Span(note, DIM)) for note in notes))


def beside_the_steps(series: Series, costs: Mapping[Step, Costs]) -> Iterator[Block]:
    """Yield the report without the steps and histories, which a page has in its own form."""
    if series.query is not None and not series.histories:
        yield from blame_text.lines(series, full=True)
    if series.graph.compiles:
        yield from compiles_text.lines(series.graph.compiles, full=True)
    if costs:
        yield from changes.by_step(costs)
    yield from (Line(Span(note, DIM)) for note in _notes(replace(series, query=None), full=True))


def _headline(series: Series) -> str:
    first, last = series.steps[0], series.steps[-1]
    changed = sum(step.changed for step in series.steps)
    steps = f"{series.graph.name}: {plural(len(series.steps), 'step')}"
    if first is last:
        return f"{steps}, so there is nothing to compare"
    if not changed:
        gaps = series.gaps
        what = "structure" if gaps.lacks_contents else "graph"
        return f"{steps}, and none changed the {what}{gaps.condition}"
    return (
        f"{steps}, of which {changed:,} changed the graph; {first.ops:,} → {plural(last.ops, 'op')}"
    )


def _steps(steps: list[Step], full: bool) -> Iterator[Block]:
    def is_listed(step: Step) -> bool:
        return full or step.comparison is not None or step is steps[0]

    digits = len(str(steps[-1].number))
    width = min(max(len(step.name) for step in steps if is_listed(step)), _WIDEST_NAME_COLUMN)
    for listed, group in groupby(steps, is_listed):
        if not listed:
            yield Line(Span(f"… {len(list(group)):,} unchanged", DIM), digits + 2)
            continue
        for step in group:
            name = Span(blame_text.title(step).ljust(width), BOLD if step.changed else DIM)
            number = Span(f"{step.number:>{digits}}  ")
            yield Line([number, name, Span("  "), summary(step, is_first=step is steps[0])])
            if step.comparison:
                yield from _details(step.comparison, full, digits + 4)


def summary(step: Step, is_first: bool) -> Span:
    if step.comparison and step.changed:
        return Span(patterns.headline(step.comparison))
    if step.comparison:
        counts = f"{len(step.comparison.old.nodes):,} → {plural(step.ops, 'op')}"
        return Span(f"{counts}, the same but for where constants are defined", DIM)
    return Span(plural(step.ops, "op")) if is_first else Span("unchanged", DIM)


def _details(comparison: Comparison, full: bool, indent: int) -> Iterator[Block]:
    interface = patterns.interface_lines(comparison)
    found = patterns.rewrite_patterns(comparison) + patterns.change_patterns(comparison)
    shown = found if full else list(map(_brief, found[:_MOST_PATTERNS]))
    shown_interface = interface if full else interface[:_MOST_INTERFACE_LINES]
    yield pattern_table(shown, indent)
    yield from (Line(Span(line, YELLOW), indent) for line in shown_interface)
    if more := len(found) - len(shown) + len(interface) - len(shown_interface):
        yield Line(Span(f"and {more:,} more; see --full", DIM), indent)


def _brief(pattern: patterns.Pattern) -> patterns.Pattern:
    is_change = isinstance(pattern.occurrences[0], Change)
    text = shorten(pattern.text, blame_text.LONGEST_CHANGE) if is_change else pattern.text
    return replace(pattern, text=text, notes=[])


def _notes(series: Series, full: bool) -> Iterator[str]:
    if series.query is None:
        yield from series.gaps.lines()
    if others := series.other_graphs:
        yield f"{plural(len(others), 'other graph')}; choose with --graph NAME"
        shown = others if full else others[:_MOST_GRAPHS]
        yield from (f"  {graph.name}  ({plural(len(graph.dumps), 'dump')})" for graph in shown)
        if len(shown) < len(others):
            yield f"  and {len(others) - len(shown):,} more; see --full"
    if skipped := series.found.skipped:
        yield f"{plural(skipped, 'file')} skipped: not a graph, or a poorer form of one"
