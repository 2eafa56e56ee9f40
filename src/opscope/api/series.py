"""`opscope.passes`: what each pass of a compiler did to a graph."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from opscope.api.inputs import of_series
from opscope.api.output import Destination, Output, Writers, report_writers
from opscope.measure.costs import Costs
from opscope.scene.options import DEFAULT_THEME, Detail, Options, StyleName, ThemeName
from opscope.series.blame import History
from opscope.series.reading import How
from opscope.series.result import Series, read_series
from opscope.series.steps import Step
from opscope.support import collector
from opscope.support.errors import OpscopeError
from opscope.support.files import AnyPath, as_paths
from opscope.support.tasks import Progress
from opscope.support.words import quoted
from opscope.writers.reports import passes_json, passes_text
from opscope.writers.reports.document import Block, Line, warning_lines

if TYPE_CHECKING:
    from opscope.api.verifying import Verification
    from opscope.running.bisection import Verdict


class Passes(Output):
    """What `passes` returns. Its formats are html, txt, ansi and json."""

    def __init__(
        self,
        series: Series,
        options: Options,
        full: bool,
        no_source: bool,
        costs: Mapping[Step, Costs] = {},
        verdict: "Verdict | None" = None,
    ) -> None:
        super().__init__(options)
        self._series, self._full, self._no_source = series, full, no_source
        self._costs, self._verdict = costs, verdict

    @property
    def steps(self) -> list[Step]:
        """The dumps of the graph, in pass order."""
        return self._series.steps

    @property
    def graphs(self) -> list[str]:
        """The names of all graphs in the dumps, starting with this one."""
        return [graph.name for graph in (self._series.graph, *self._series.other_graphs)]

    @property
    def histories(self) -> list[History]:
        """The history of each op that matches `blame`."""
        return self._series.histories

    @property
    def wrong_step(self) -> Step | None:
        """With `verify`, the first step that changes the numbers, if one does."""
        verdict = self._verdict
        return verdict.after if verdict and not verdict.found.agree else None

    @cached_property
    def verification(self) -> "Verification | None":
        """With `verify`, what `opscope.verify` finds in that step, or else in the last ones."""
        from opscope.api.verifying import Verification

        if not (verdict := self._verdict):
            return None
        return Verification(verdict.case, verdict.found, self._options, self._no_source)

    def _blocks(self) -> Iterator[Block]:
        yield from passes_text.report(self._series, self._costs, full=self._full)
        yield from self._verdict_blocks()

    def _verdict_blocks(self) -> Iterator[Block]:
        if self._verdict:
            from opscope.writers.reports import verify_passes

            yield from (Line(), *verify_passes.report(self._verdict, no_source=self._no_source))

    def _json(self) -> str:
        more = {}
        if self._verdict:
            from opscope.writers.reports import verify_passes

            more["verify"] = verify_passes.data(self._verdict, no_source=self._no_source)
        return passes_json.write(self._series, self._costs, more)

    def _page(self) -> str:
        from opscope.writers import html

        series = self._series
        if self._no_source:
            series = replace(series, graph=series.graph.without_source_lines())
        report = (
            *warning_lines(series.warnings),
            *self._verdict_blocks(),
            *passes_text.beside_the_steps(series, self._costs),
        )
        step, found = self.wrong_step, self.verification
        wrong = (step, found._report) if step and found else None
        return html.passes_page(series, self._options, self._no_source, report, wrong)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """Show the page in a notebook, or else the text, which tells more than one picture."""
        return {"text/html": self._framed_page(), "text/plain": self.text()}

    _writers: ClassVar[Writers] = {
        "html": _page,
        **report_writers(_blocks),
        "json": _json,
    }


def passes(
    paths: AnyPath | Iterable[AnyPath],
    output: Destination | None = None,
    *,
    format: str | None = None,
    blame: str | None = None,
    graph: str | None = None,
    full: bool = False,
    weights: bool = True,
    style: StyleName = "model",
    detail: Detail = "normal",
    title: str = "",
    theme: ThemeName = DEFAULT_THEME,
    no_source: bool = False,
    input_format: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    cost: bool = False,
    dims: Mapping[str, int] | None = None,
    verify: bool = False,
    inputs: AnyPath | Mapping[str, Any] | None = None,
    on: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Passes:
    """Follow a graph through a compiler's passes, and save the result if `output` is given.

    Args:
        paths: A folder of dumps, a log, or several files in pass order.
        output: A path or an open file to save to.
        format: The format to save in. By default the extension of `output` gives it.
        blame: A query for the ops whose histories to trace.
        graph: The name of one of several graphs. The default is the latest run's main one.
        full: Whether the text lists every step and every rewrite.
        weights: Whether the contents of weights count, where they can be had.
        style: The look: "model", "dag", "ir", "bipartite" or "tensors".
        detail: How much cards say: "low", "normal" or "full".
        title: A heading.
        theme: "light" or "dark". Unless it is given, the page follows the system.
        no_source: Whether to leave out the files and lines that made the ops.
        input_format: The name of the dumps' format, in place of detection.
        executor: Workers among which to share the dumps.
        progress: A function to call with the number of dumps done and the number of all.
        cost: Whether the reports also give the counted cost at each step.
        dims: Numbers for symbolic sizes, by name, with which to count that or to verify.
        verify: Whether to run the graphs, and find the first pass that changes the numbers. They
            must be ONNX files, or those of a `torch.compile` whose recorder is given as `paths`.
        inputs: The inputs of those runs, as for `opscope.verify`.
        on: The runtime on which the passes must keep the numbers, as for `opscope.verify`.
        rtol: The relative error to allow in them. By default the dtypes decide.
        atol: The error to allow besides.

    Returns:
        The steps, what each changed, and the blamed ops' histories.

    Raises:
        OpscopeError: No dump can be read, `graph` names none, or the output cannot be written.

    Example:
        >>> print(opscope.passes("dumps/", blame="op:fc"))
    """
    options = Options(style=style, detail=detail, title=title, theme=theme).checked()
    if dims and not (cost or verify):
        raise OpscopeError(
            "the sizes of --dim are for counting or running; give --cost or --verify"
        )
    if not verify and any(it is not None for it in (inputs, on, rtol, atol)):
        raise OpscopeError("inputs, a runtime and tolerances are for running; give --verify too")
    kept = getattr(paths, "_kept", {})  # by a recorder
    paths = as_paths(paths)
    how = How(input_format, weights)
    read = partial(read_series, paths, how=how, executor=executor, progress=progress)
    with collector.paused():
        series = read(graph=graph, query=blame)
        costs = _costs(series.steps, dims) if cost else {}
    verdict = None
    if verify:
        from opscope.api.verifying_passes import verify_steps

        verdict = verify_steps(series.steps, kept, inputs, dims, on, rtol, atol)
        for other in series.found.latest_run if kept and graph is None else ():
            if (
                verdict.found.agree and other.name != series.graph.name
            ):  # such as the backward graph
                its_series = read(graph=other.name, query=None)
                try:
                    its_verdict = verify_steps(its_series.steps, kept, inputs, dims, on, rtol, atol)
                except OpscopeError as error:
                    verdict.unjudged.append(f"the graph {quoted(other.name)}: {error}")
                    continue
                if not its_verdict.found.agree:
                    series, verdict, costs = its_series, its_verdict, {}
                else:
                    verdict.found.notes.append(f"the numbers are also kept in {quoted(other.name)}")
    result = Passes(series, options, full, no_source, costs, verdict)
    return result._deliver(of_series(*paths, inputs), output, format)


def _costs(steps: list[Step], dims: Mapping[str, int] | None) -> dict[Step, Costs]:
    """Return the costs of the steps that have a model of their own."""
    from opscope.api.measuring.models import recount

    own = [step for step in steps if step.comparison or step is steps[0]]
    return dict(zip(own, recount([step.model for step in own], dims), strict=True))
