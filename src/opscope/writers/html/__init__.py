"""The interactive page. Python decides what is shown; `viewer/` places and paints it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.analysis.slicing import without_source_lines
from opscope.scene import fonts
from opscope.scene.cards.card import TEXT_SIZE, fit
from opscope.scene.options import Options, Unchosen
from opscope.scene.overlays import Overlay, marks
from opscope.scene.pipeline import compose_foldable
from opscope.scene.theme import LIGHT_AND_DARK
from opscope.support.phases import phase
from opscope.writers.html import schema
from opscope.writers.html.document import document
from opscope.writers.html.model_rows import ModelRows
from opscope.writers.html.number_rows import measure_data, range_rows
from opscope.writers.html.report_rows import report_lines
from opscope.writers.html.scene_rows import SceneRows, SceneWriter
from opscope.writers.html.tables import Columns, encode, shown
from opscope.writers.pictures import markup, png
from opscope.writers.reports.document import Block

if TYPE_CHECKING:
    from opscope.compare.result import Comparison
    from opscope.running.findings import Statistics
    from opscope.series.result import Series
    from opscope.series.steps import Step
    from opscope.writers.reports.memory_report import MemoryReport
    from opscope.writers.reports.verify_report import Report

_Statistics = Mapping[int, "Statistics"] | None
_EXTENSIONS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]*)+(?= |$)")


class Side(NamedTuple):
    """A model of a verification, with the numbers in its values."""

    flow: Flow
    name: str
    statistics: _Statistics
    overlay: Overlay | None = None


def model_page(
    flow: Flow, options: Options, overlay: Overlay, name: str, report: Iterable[Block] = ()
) -> str:
    """Return a model's page. With heat, it has a scene for each measure that the model has."""
    page = _Page(options)
    page.add_graph(flow, name, overlay, is_alone=not overlay.heat)
    for heat in overlay.other_heats() if overlay.heat else ():
        page.add_graph(flow, name, replace(overlay, heat=heat))
    return page.text(name, report=report)


def memory_page(report: "MemoryReport", options: Options, overlay: Overlay, name: str) -> str:
    from opscope.writers.html.moment_rows import timeline_data

    page = _Page(options)
    page.add_graph(report.usage.costs.flow, name, overlay)
    return page.text(name, report=report.blocks(has_strips=False), timeline=timeline_data(report))


def verify_page(
    report: "Report", new: Side, old: tuple[Side, "Comparison"] | None, options: Options
) -> str:
    """Return the page of a verification, with the old model too if that is given."""
    from opscope.writers.html.change_rows import RowsById, pairs_of
    from opscope.writers.html.culprit_rows import culprit_patterns

    page = _Page(options)

    def rows_of(side: Side) -> RowsById:
        rows = page.add_graph(side.flow, side.name, side.overlay, side.statistics)
        return RowsById(rows.ops, rows.values)

    old_rows, new_rows = old and rows_of(old[0]), rows_of(new)
    patterns = culprit_patterns(report.entries(), old_rows, new_rows)
    pairs = pairs_of(old[1], old_rows, new_rows) if old and old_rows else []
    data = schema.ComparisonData(
        shown(report.headline), "", [], patterns, Columns(schema.Pair, pairs)
    )
    return page.text(new.name, [data], report=report.blocks())


def diff_page(
    comparison: "Comparison", options: Options, names: tuple[str, str], report: Iterable[Block]
) -> str:
    from opscope.writers.html.change_rows import RowsById, comparison_data

    page = _Page(options)
    sides = map(page.add_graph, (comparison.old_flow, comparison.new_flow), names)
    rows = (RowsById(side.ops, side.values) for side in sides)
    data = comparison_data(comparison, *rows, stands_alone=True)
    return page.text(" → ".join(names), comparisons=[data], report=report)


def passes_page(
    series: "Series",
    options: Options,
    no_source: bool,
    report: Iterable[Block],
    wrong: tuple["Step", "Report"] | None = None,
) -> str:
    """Return the page of a series, in which one step may have been found to be `wrong`."""
    from opscope.writers.html.step_rows import StepRows, graph_name

    def add_graph(flow: Flow) -> ModelRows:
        flow = Flow(without_source_lines(flow.model)) if no_source else flow
        return page.add_graph(flow, graph_name(series))

    page = _Page(options)
    steps = StepRows(series, add_graph)
    if wrong:
        steps.blame(*wrong)
    return page.text(series.graph.name, steps.comparisons, steps.as_data(), report)


class _Page:
    def __init__(self, options: Options) -> None:
        self._options, self._tables = options, schema.Tables()
        self._scenes = SceneWriter(self._tables)
        self._graphs: list[schema.GraphData] = []

    def add_graph(
        self,
        flow: Flow,
        name: str,
        overlay: Overlay | None = None,
        statistics: _Statistics = None,
        *,
        is_alone: bool = False,
    ) -> ModelRows:
        """Add a model and its scene. One that shares no rows holds a repeated block once."""
        foldable = compose_foldable(flow, self._options, overlay, may_copy=is_alone)
        rows = ModelRows(flow, self._tables, foldable)
        with phase("laying out"):
            scene = SceneRows(foldable, rows, self._scenes)
        # The page starts on a mark that the user asked for, but not on one that the file has.
        asked = bool(overlay and (overlay.ops or overlay.values) and overlay != marks(flow.model))
        measure = measure_data(overlay.heat, foldable, rows) if overlay and overlay.heat else None
        data = rows.as_data(), scene.as_data(asked), measure, range_rows(statistics or {}, rows)
        self._graphs.append(schema.GraphData(fit(name, 80), *data))
        return rows

    def text(
        self,
        name: str,
        comparisons: Sequence[schema.ComparisonData] = (),
        series: schema.SeriesData | None = None,
        report: Iterable[Block] = (),
        timeline: schema.TimelineData | None = None,
    ) -> str:
        title, name = fit(self._options.title, 200), fit(name, 200)
        stem = re.sub(r"[^\w.-]+", "_", title or _EXTENSIONS.sub("", name)).strip("._") or "graph"
        look, graphs, lines = _look(self._options), self._graphs, list(report_lines(report))
        payload = schema.PayloadData(
            title, stem, look, self._tables, graphs, comparisons, series, lines, timeline
        )
        return document(title or name, encode(payload))


def _look(options: Options) -> schema.Look:
    theme = LIGHT_AND_DARK
    names = ("background", "card", "edge", "link", "mark")
    return schema.Look(
        theme="system" if isinstance(options.theme, Unchosen) else options.theme,
        colours={name: getattr(theme, name) for name in names}
        | {"panel": theme.frames[0], "border": theme.frame_stroke}
        | {**theme.inks}
        | {tone: theme.tones[tone].stroke for tone in ("removed", "added", "changed")},
        font={
            "font-family": ", ".join((*fonts.LOOKALIKES, "sans-serif")),
            "font-size": str(TEXT_SIZE),
        },
        edge_width=markup.EDGE_WIDTH,
        dashes=markup.DASHES,
        png=schema.PngLimits(
            png.SCALE, png.SMALLEST_LEGIBLE_SCALE, png.LONGEST_SIDE, png.MOST_PIXELS
        ),
        arrowheads=[markup.arrowhead("edge", theme.edge), markup.arrowhead("link", theme.link)],
    )
