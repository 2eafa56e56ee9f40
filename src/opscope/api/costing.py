"""`opscope.cost`: where a model's arithmetic, memory and time go."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from opscope.analysis.flow import Flow
from opscope.analysis.query import find, why_nothing_matches
from opscope.analysis.selection import select
from opscope.analysis.slicing import cut_out
from opscope.api.inputs import of_models
from opscope.api.measuring.models import measure
from opscope.api.measuring.timer import Timer
from opscope.api.output import Destination, Output, Writers, file_name, report_writers
from opscope.api.picture_output import PICTURE_WRITERS
from opscope.measure.breakdown import Grouping
from opscope.measure.costs import total
from opscope.measure.units import MEASURES
from opscope.readers.input.options import ReadOptions, TraceMode
from opscope.scene.options import DEFAULT_THEME, Options, ThemeName
from opscope.support import collector
from opscope.support.errors import OpscopeError
from opscope.writers.reports.cost import data, tables
from opscope.writers.reports.cost.report import Report

if TYPE_CHECKING:
    from opscope.api.drawing import Drawing


class Cost(Output):
    """What `cost` returns. Its formats are txt, ansi, md, csv, json, and those of a picture.

    The totals are those of the ops that could be counted; `uncounted` has the others.
    """

    def __init__(self, report: Report, shown: Flow, options: Options) -> None:
        super().__init__(options)
        self._report, self._costs, self._shown = report, report.costs, shown

    @property
    def macs(self) -> int:
        """The multiply-adds of matmuls, convolutions, attention and recurrences."""
        return int(total(self._costs.ops, "macs"))

    @property
    def flops(self) -> int:
        """Two for each multiply-add, and the arithmetic of all other ops."""
        return int(total(self._costs.ops, "flops"))

    @property
    def parameters(self) -> int:
        """The elements of the weights, without buffers, and with tied weights once."""
        return self._costs.stored.parameters

    @property
    def weight_bytes(self) -> int:
        """The bytes of the parameters."""
        return self._costs.stored.weight_bytes

    @property
    def peak_activation_bytes(self) -> int:
        """The most bytes of activations that exist at once, if the ops run in program order."""
        return peak.live if (peak := self._costs.peak) else 0

    @property
    def uncounted(self) -> dict[str, int]:
        """How many ops of each type could not be counted in full."""
        return self._costs.uncounted

    @property
    def time_us(self) -> float | None:
        """The microseconds of one run, if there is a profile."""
        return self._report.time if self._costs.timed else None

    @property
    def ops(self) -> list[dict[str, Any]]:
        """Each op with its numbers, as in the JSON."""
        return data.ops(self._costs)

    @cached_property
    def _drawing(self) -> "Drawing":
        from opscope.api.drawing import Drawing
        from opscope.api.measuring.heat import painted_by
        from opscope.scene.heat.scale import heat_of
        from opscope.scene.overlays import marks

        heat = heat_of(self._costs, self._report.sort)
        overlay = painted_by(marks(self._shown.model), heat, self._costs)
        return Drawing(self._shown, self._options, overlay, self._report.name)

    def _picture(self, format: str) -> Any:
        return PICTURE_WRITERS[format](self._drawing)

    def _page(self) -> str:
        return self._drawing.text("html")

    def _repr_markdown_(self) -> str:
        return self.text("md")

    _writers: ClassVar[Writers] = {
        **report_writers(lambda self: tables.blocks(self._report)),
        "csv": lambda self: data.as_csv(self._report),
        "json": lambda self: data.as_json(self._report),
    } | {format: methodcaller("_picture", format) for format in PICTURE_WRITERS}


def cost(
    source: object,
    output: Destination | None = None,
    *,
    format: str | None = None,
    query: str | None = None,
    by: Grouping | None = None,
    sort: str | None = None,
    full: bool = False,
    profile: object = None,
    optimized: object = None,
    run: bool = False,
    inputs: Any = None,
    on: str | None = None,
    scope: str | None = None,
    around: str | None = None,
    radius: int = 3,
    from_: str | None = None,
    to: str | None = None,
    title: str = "",
    theme: ThemeName = DEFAULT_THEME,
    fit: str | None = None,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    trace: TraceMode | None = None,
    backward: bool = False,
    input_format: str | None = None,
    step: int | str | None = None,
    dims: Mapping[str, int] | None = None,
) -> Cost:
    """Count what each op costs, add measured times, and save the report if `output` is given.

    Args:
        source: A model, or anything that `load` reads.
        output: A path or an open file to save to. A picture shows the `sort` measure as heat.
        format: The format to save in. By default the extension of `output` gives it.
        query: Keep only the ops that match this query.
        by: The rows: "scope" for a tree of modules, "type" or "op". The default is "scope", or
            "type" for a model without modules.
        sort: The measure that ranks the rows: "time", "flops", "params" or "memory". The default
            is the first of these that is known.
        full: Whether text and Markdown list the small rows too.
        profile: A file with the times of ops, from ONNX Runtime, PyTorch, XLA or TFLite, or a CSV.
        optimized: The optimised graph that the profile is of, if that is not `source`.
        run: Whether to time an ONNX, OpenVINO or TFLite model here, in a child process.
        inputs: The inputs of that run: a file, or tensors by name. The default is random ones.
        on: Its runtime, as for `verify`. By default that of the model's format.
        scope: Keep only the modules with this path, such as "layers.3.mlp".
        around: Keep only the ops within `radius` steps of those that match this query.
        from_: Keep only what the ops that match this query lead to.
        to: Keep only what leads to the ops that match this query.
        title: The heading of a picture.
        theme: The colours of a picture: "light" or "dark".
        fit: The size of a picture, as for `draw`.
        args: Example inputs with which to trace a live module, as for `load`.
        kwargs: Example inputs by keyword.
        trace: How to trace PyTorch code, as for `load`: "export" or "eager".
        backward: Whether to trace its backward pass too.
        input_format: The name of the file's format, in place of detection.
        step: The dump to read from a log, by its number or its pass.
        dims: Numbers for symbolic sizes, by name, such as `{"batch": 1}`.

    Returns:
        The costs, as numbers, as a report and as a picture.

    Raises:
        OpscopeError: A file cannot be read, the profile is of another model, the run fails, an
            option is bad, no op is left, or the output cannot be written.

    Example:
        >>> print(opscope.cost("bert.onnx", dims={"batch": 1, "sequence": 128}, run=True))
    """
    options = Options(title=title, theme=theme, fit=fit).checked()
    timer = Timer(profile, optimized, run, inputs, on).checked()
    for name, given, known in ("by", by, get_args(Grouping)), ("sort", sort, tuple(MEASURES)):
        if given not in (None, *known):
            raise OpscopeError(f"unknown {name} {given!r}; choose from {', '.join(known)}")
    if sort == "time":
        timer.require()
    reading = ReadOptions(args, kwargs, trace, backward, input_format, step, dims)
    costs = measure(source, reading, timer)
    shown, model = costs.flow, costs.flow.model
    with collector.paused():
        if scope or around or from_ or to:
            folding, chosen, _ = select(
                shown, scope=scope, around=around, radius=radius, start=from_, end=to
            )
            shown = Flow(cut_out(folding, chosen))
            costs = costs.of_part(shown.model, scope, is_cut_further=bool(around or from_ or to))
        if query is not None:
            costs = costs.of_ops({node.id for node in find(model, query)})
            if not costs.ops:
                raise OpscopeError(why_nothing_matches(query))
        report = Report(file_name(source) or model.main.name, costs, by, sort, full)
    return Cost(report, shown, options)._deliver(of_models(source, *timer.files), output, format)
