"""`opscope.memory`: what is in memory at a run's peak, and what would make it fit."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

from msgspec.structs import replace

from opscope.analysis.query import find, why_nothing_matches
from opscope.analysis.training import FORWARD
from opscope.api.inputs import of_models
from opscope.api.measuring.models import counted, served
from opscope.api.output import Destination, Output, Writers, file_name, report_writers
from opscope.ir import Model
from opscope.measure.memory import sizing
from opscope.measure.memory.checkpoints import Forecast, forecast
from opscope.measure.memory.usage import Usage
from opscope.readers.input.options import ReadOptions, TraceMode
from opscope.scene.options import DEFAULT_THEME, Options, ThemeName
from opscope.scene.theme import THEMES
from opscope.scene.timeline import timeline
from opscope.shapes.pinning import checked, needed_sizes
from opscope.support import collector
from opscope.support.errors import OpscopeError, collecting_warnings
from opscope.support.words import any_layer, quoted
from opscope.writers.reports.memory_report import MemoryReport

_SIZE = re.compile(r"(?i)(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(i?)b?")
_USUAL_LENGTH = 128


class Memory(Output):
    """What `memory` returns. Its formats are txt, ansi, md, json, html, and svg and png."""

    def __init__(self, report: MemoryReport, name: str, options: Options) -> None:
        super().__init__(options)
        self._report, self._usage, self._name = report, report.usage, name

    @property
    def peak_bytes(self) -> int:
        """The most bytes that one device holds at once, with the weights."""
        return self._usage.peak_bytes

    @property
    def saved_bytes(self) -> int:
        """What the forward pass keeps for the backward pass, without weights and inputs."""
        return self._usage.saved_bytes

    @property
    def at_peak(self) -> dict[str, int]:
        """The bytes of each category at the peak."""
        return self._report.by_category()

    @cached_property
    def live(self) -> list[dict[str, Any]]:
        """The tensors at the peak, the largest first, as in the JSON."""
        return self._report.live()

    @property
    def checkpointed_peak_bytes(self) -> int | None:
        """With `checkpoint`, the peak that it would give."""
        return it.usage.peak_bytes if (it := self._report.forecast) else None

    @property
    def added_flops(self) -> int | None:
        """With `checkpoint`, the arithmetic that it would add."""
        return it.added_flops if (it := self._report.forecast) else None

    @property
    def fits(self) -> bool:
        """Whether the peak, with any checkpoints, is within the `budget`."""
        return self._report.fits

    @property
    def largest(self) -> dict[str, int]:
        """With `budget`, the largest number that fits for each open size."""
        return dict(self._report.largest)

    def _chart(self, *, standalone: bool = True) -> str:
        from opscope.writers.pictures import timeline as chart

        title = self._options.title or f"{self._name}: {self._report.headline}"
        found, theme = timeline(self._usage, chart.COLUMNS), THEMES[self._options.theme]
        return chart.write(found, title, theme, standalone=standalone)

    def _png(self) -> bytes:
        from opscope.writers.pictures import png

        return png.of_svg(self._chart(standalone=False))

    def _page(self) -> str:
        from opscope.scene.heat.scale import held_heat
        from opscope.scene.overlays import marks
        from opscope.writers import html

        flow = self._usage.costs.flow
        overlay = replace(marks(flow.model), heat=held_heat(self._usage))
        return html.memory_page(self._report, self._options, overlay, self._name)

    def _repr_markdown_(self) -> str:
        return self.text("md")

    _writers: ClassVar[Writers] = {
        **report_writers(lambda self: self._report.blocks()),
        "json": lambda self: self._report.json(),
        "html": _page,
        "svg": _chart,
        "png": _png,
    }


def memory(
    source: object,
    output: Destination | None = None,
    *,
    checkpoint: str | Sequence[str] | None = None,
    budget: int | str | None = None,
    format: str | None = None,
    full: bool = False,
    title: str = "",
    theme: ThemeName = DEFAULT_THEME,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    trace: TraceMode | None = None,
    backward: bool = False,
    input_format: str | None = None,
    step: int | str | None = None,
    dims: Mapping[str, int] | None = None,
) -> Memory:
    """Say what is in memory at the peak of a run, and save the report if `output` is given.

    Args:
        source: A model, or anything that `load` reads.
        output: A path or an open file to save to. An SVG or a PNG is the timeline.
        checkpoint: Forecast the peak if the modules that match these queries were recomputed.
        budget: The bytes that it must fit in, or a text such as "24GiB".
        format: The format to save in. By default the extension of `output` gives it.
        full: Whether the text lists every module and tensor.
        title: The heading of the timeline.
        theme: "light" or "dark".
        args: Example inputs with which to trace a live module, as for `load`.
        kwargs: Example inputs by keyword.
        trace: How to trace PyTorch code, as for `load`: "export" or "eager".
        backward: Whether to trace its backward pass too.
        input_format: The name of the file's format, in place of detection.
        step: The dump to read from a log, by its number or its pass.
        dims: Numbers for symbolic sizes. By default a batch is 1, and any other 128.

    Returns:
        The peak and what is alive then, as numbers, as a report and as a timeline.

    Raises:
        OpscopeError: The source cannot be read, an option is bad, or the output cannot be written.

    Example:
        >>> print(opscope.memory("bert.onnx", budget="1GB"))
    """
    options, limit = Options(title=title, theme=theme).checked(), _bytes_in(budget)
    model = served(source, ReadOptions(args, kwargs, trace, backward, input_format, step))
    name = file_name(source) or model.main.name
    sizes = _usual_sizes(model) | {**checked(dims or {})}
    if not model.nodes:
        raise OpscopeError(f"{name} has no ops")
    queries = [checkpoint] if isinstance(checkpoint, str) else checkpoint or ()
    with collector.paused():
        usage = Usage(counted(model, sizes))
        formula = sizing.formula(usage, model, sizes) if sizes else None
        fits = partial(_fits, model, sizes, queries, limit or 0)
        open = sizes.items() if limit is not None and not usage.unsized else ()
        largest = {it: sizing.largest(partial(fits, it), size) for it, size in open}
        planned = _forecast(usage, queries)
        report = MemoryReport(usage, full, planned, sizes, formula, limit, largest)
    return Memory(report, name, options)._deliver(of_models(source), output, format)


def _bytes_in(budget: int | str | None) -> int | None:
    if budget is None:
        return None
    if not (found := _SIZE.fullmatch(str(budget).strip())):
        raise OpscopeError(f"the budget {quoted(str(budget))} is no size; give one such as 24GiB")
    power = " kmgt".index(found[2].lower() or " ")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def _usual_sizes(model: Model) -> dict[str, int]:
    shapes = (getattr(model.values[id].type, "shape", None) for id in model.main.inputs)
    batches = {it[0] for it in shapes if it}
    return {
        it: 1 if it in batches or "batch" in it else _USUAL_LENGTH for it in needed_sizes(model)
    }


def _forecast(usage: Usage, queries: Sequence[str]) -> Forecast | None:
    if not queries:
        return None
    if not usage.trains:
        raise OpscopeError(
            "a checkpoint needs a backward pass, and none is marked in this graph; "
            "trace with backward=True, or print JAX's with debug_info=True"
        )
    return forecast(usage, {id for it in queries for id in _forward_ops(usage, it)})


def _forward_ops(usage: Usage, query: str) -> list[int]:
    """Return those that match a query, or that are in the modules with a name from the advice."""
    model = usage.flow.model
    paths = map(model.scope_path, range(len(model.scopes)))
    advised = {at for at, it in enumerate(paths) if "*" in query and any_layer(it, 1) == query}
    inside = (it for it in usage.nodes if not advised.isdisjoint(model.scope_chain(it.scope)))
    ops = inside if advised else find(model, query)
    if not (found := [it.id for it in ops if usage.phase_of.get(it.id) == FORWARD]):
        raise OpscopeError(f"in the forward pass, {why_nothing_matches(query)}")
    return found


def _fits(
    model: Model,
    sizes: dict[str, int],
    queries: Sequence[str],
    budget: int,
    name: str,
    size: int,
) -> bool:
    """A size that the model cannot take, such as one beyond its positions, leaves shapes open."""
    try:
        with collecting_warnings([]):
            usage = Usage(counted(model, sizes | {name: size}))
    except OpscopeError:
        return False
    return MemoryReport(usage, forecast=_forecast(usage, queries), budget=budget).fits
