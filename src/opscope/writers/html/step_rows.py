"""A series' steps and the life of each op, as the page's timeline and history read them."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.ir import Node
from opscope.series import steps as dumps
from opscope.series.blame import MOST_ANCESTORS
from opscope.series.lineage import Event, Life
from opscope.series.result import Series
from opscope.support.words import plural
from opscope.writers.html.change_rows import RowsById, comparison_data
from opscope.writers.html.culprit_rows import culprit_patterns
from opscope.writers.html.model_rows import ModelRows
from opscope.writers.html.schema import NONE, ComparisonData, EventRow, SeriesData, Step
from opscope.writers.html.tables import differences, shown
from opscope.writers.reports import blame_text, passes_text

if TYPE_CHECKING:
    from opscope.writers.reports.verify_report import Report


def graph_name(series: Series) -> str:
    """Return the name of a series' graph, with the frame that it was compiled from."""
    graph = series.graph
    if not (frame := graph.compile) or not frame.function:
        return graph.name
    place = frame.source and f" at {PurePath(frame.source).name}"
    return f"{graph.name} · {frame.function}{place}"


class StepRows:
    """Adds the graph of each dump that differs from the one before, if only in its names."""

    def __init__(self, series: Series, add_graph: Callable[[Flow], ModelRows]) -> None:
        self._series = series
        self._graphs: dict[dumps.Step, int] = {}
        self._rows: list[RowsById] = []
        self._lives: list[list[Life]] = []
        self.comparisons: list[ComparisonData] = []
        self._wrong: int | None = None
        latest = None
        for step in series.steps:
            if step.read is not latest:
                latest = step.read
                self._add(step, add_graph(step.flow if latest is step.model else Flow(latest)))
            self._graphs[step] = len(self._rows) - 1

    def blame(self, step: dumps.Step, report: "Report") -> None:
        """List the culprits of a verification first among the changes of their step."""
        self._wrong, ops = self._series.steps.index(step), step.model.nodes

        def is_here(op: Node) -> bool:  # a recording is traced anew to be run
            return op.id in ops and (ops[op.id].op, ops[op.id].name) == (op.op, op.name)

        if step.comparison:
            at = sum(bool(it.comparison) for it in self._series.steps[: self._wrong])
            entries = (it for it in report.entries() if all(map(is_here, it.culprit.new)))
            first, data = (
                culprit_patterns(entries, None, self._rows[self._graphs[step]]),
                self.comparisons[at],
            )
            self.comparisons[at] = replace(
                data, heading=shown(report.headline), patterns=[*first, *data.patterns]
            )

    def as_data(self) -> SeriesData:
        series, graphs = self._series, self._graphs
        places = {step: place for place, step in enumerate(series.steps)}
        numbers: dict[Life, int] = {}
        lives = [
            differences(numbers.setdefault(life, len(numbers)) for life in of_a_graph)
            for of_a_graph in self._lives
        ]
        kin: dict[int, tuple[int, list[int]]] = {}  # a rewrite's events share their lists

        def kin_of(others: Sequence[Life]) -> int:
            if id(others) not in kin:
                kin[id(others)] = len(kin), [numbers[life] for life in others]
            return kin[id(others)][0]

        def event_row(event: Event) -> EventRow:
            op = self._rows[graphs[event.step] - (event.kind == "removed")].ops[event.node.id]
            closest = numbers[event.closest] if event.closest else NONE
            what = list(map(shown, event.what))
            return EventRow(places[event.step], event.kind, op, kin_of(event.others), closest, what)

        events = [[event_row(e) for e in life.events if e.kind != "present"] for life in numbers]
        comparisons = count()
        return SeriesData(
            steps=[self._step(it, next(comparisons) if it.comparison else NONE) for it in graphs],
            lives=lives,
            events=events,
            kin=[lives for _, lives in kin.values()],
            most_ancestors=MOST_ANCESTORS,
            blamed=numbers[series.histories[0].life] if series.histories else None,
            wrong_step=self._wrong,
            gaps=list(map(shown, series.gaps.lines())),
        )

    def _add(self, step: dumps.Step, rows: ModelRows) -> None:
        """Note a graph's rows and lives by the ids that lineage and comparisons know."""
        ids = {id: step.counterparts[id].id for id in step.read.nodes}
        lives = self._series.lineage.lives[step]
        self._lives.append([lives[id] for id in ids.values()])
        self._rows.append(RowsById({ids[id]: row for id, row in rows.ops.items()}, rows.values))
        if step.comparison:
            data = comparison_data(step.comparison, *self._rows[-2:], stands_alone=False)
            self.comparisons.append(data)

    def _step(self, step: dumps.Step, comparison: int) -> Step:
        if step.comparison:
            headline = passes_text.summary(step, is_first=False).text
        elif step.renamed:
            headline = f"This pass only renamed {plural(len(step.renamed), 'op')}"
        else:
            is_first = step is self._series.steps[0]
            headline = "The first dump" if is_first else "This pass changed nothing"
        name = shown(blame_text.title(step))
        return Step(step.number, name, headline, step.ops, self._graphs[step], comparison)
