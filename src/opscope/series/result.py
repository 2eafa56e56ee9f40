"""All that `opscope passes` finds out."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from opscope.analysis.signatures import contents, literals
from opscope.compare.explaining.footnotes import Gaps
from opscope.compare.result import Uncompared
from opscope.ir import Model
from opscope.series import reading
from opscope.series.blame import History, blame
from opscope.series.discovery.dumps import DumpedGraph
from opscope.series.discovery.search import Discovery, discover
from opscope.series.discovery.tarballs import unpacked
from opscope.series.lineage import Lineage
from opscope.series.steps import Step, steps_of
from opscope.support import tasks
from opscope.support.errors import OpscopeError, remembering_warnings
from opscope.support.words import quoted


@dataclass
class Series:
    """The steps of one graph through a compiler, and the histories of the blamed ops."""

    found: Discovery

    graph: DumpedGraph
    """The graph that the steps are of."""

    steps: list[Step]

    structure_only: bool
    query: str | None = None
    histories: list[History] = field(default_factory=list)

    warnings: list[str] = field(default_factory=list)
    """What was amiss in finding and reading the dumps."""

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.steps)

    @cached_property
    def gaps(self) -> Gaps:
        """What a pass may have changed in a step that seems unchanged."""
        models = list({id(step.read): step.read for step in self.steps}.values())
        if len(self.steps) == 1:
            return Gaps(Uncompared(), [], False)
        most = max(map(_unknown_literals, models), key=lambda it: len(it.weights | it.constants))
        return Gaps(most, models, self.structure_only)

    @property
    def other_graphs(self) -> list[DumpedGraph]:
        return [graph for graph in self.found.graphs if graph.dumps is not self.graph.dumps]


def _unknown_literals(model: Model) -> Uncompared:
    found = Uncompared()
    for value in map(model.values.__getitem__, literals(model)):
        if not contents(value):
            found.add_literal(value)
    return found


def read_series(
    paths: Sequence[Path],
    *,
    graph: str | None,
    query: str | None,
    how: reading.How,
    executor: Executor | None,
    progress: tasks.Progress | None,
) -> Series:
    """Read the dumps of one graph. A query that the main one cannot answer tries the others."""
    with remembering_warnings() as warnings, unpacked(paths) as places:
        series = _read(discover(places, how.input_format), graph, query, how, executor, progress)
        for given, place in zip(paths, places, strict=True):
            warnings[:] = [message.replace(str(place), str(given), 1) for message in warnings]
            for step in series.steps:
                step.file = step.file.replace(str(place), str(given), 1)
    series.warnings = warnings
    return series


def _read(
    found: Discovery,
    graph: str | None,
    query: str | None,
    how: reading.How,
    executor: Executor | None,
    progress: tasks.Progress | None,
) -> Series:
    candidates = found.latest_run if graph is None else [found.named(graph)]
    main = None
    for candidate in candidates:
        readings = reading.read(candidate.dumps, how, executor, progress)
        if steps := steps_of(candidate.dumps, readings):
            series = Series(found, candidate, steps, not how.weights, query)
            if query is not None:
                series.histories = blame(series.lineage, query)
            if query is None or series.histories:
                return series
            main = main or series
    if main is None:
        raise OpscopeError(f"none of the dumps of {quoted(candidates[0].name)} can be read")
    return main
