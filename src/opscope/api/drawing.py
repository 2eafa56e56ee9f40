"""`opscope.draw`: from anything loadable to a picture in any format."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.analysis.placement import is_split, partitioning
from opscope.analysis.query import find, find_values
from opscope.analysis.selection import select
from opscope.analysis.slicing import cut_out, without_source_lines
from opscope.api.inputs import of_models
from opscope.api.measuring.timer import Timer
from opscope.api.output import Destination, file_name
from opscope.api.picture_output import PICTURE_WRITERS, PictureOutput
from opscope.api.placement import placed
from opscope.ir import storage
from opscope.readers.input.options import ReadOptions, TraceMode
from opscope.scene.devices import DeviceColours
from opscope.scene.fitting import fit_picture, is_fitted
from opscope.scene.options import (
    DEFAULT_THEME,
    Depth,
    Detail,
    Direction,
    Engine,
    Options,
    StyleName,
    ThemeName,
)
from opscope.scene.overlays import Overlay, marks
from opscope.scene.picture import Picture
from opscope.scene.pipeline import compose
from opscope.scene.scene import Scene
from opscope.support import collector
from opscope.support.errors import OpscopeError, remembering_warnings, warn
from opscope.support.words import quoted
from opscope.writers.reports import text
from opscope.writers.reports.document import Block, warning_lines

_MOST_MATCHES_MARKED = 3


class Drawing(PictureOutput):
    """What `draw` returns. Its formats are html, svg, png, pdf, dot, mmd, json, txt and ansi."""

    def __init__(
        self,
        flow: Flow,
        options: Options,
        overlay: Overlay,
        name: str,
        report: Sequence[Block] = (),
    ) -> None:
        super().__init__(options)
        self._blocks = report
        self._flow, self._overlay, self._name = flow, overlay, name

    def _compose(self) -> Scene:
        if self._options.fit not in (None, "none"):  # the same groups are open in every format
            return self._fitted[0]
        return compose(self._flow, self._options, self._overlay)

    def _arrange(self) -> Picture:
        return self._fitted[1] if is_fitted(self._options) else super()._arrange()

    @cached_property
    def _fitted(self) -> tuple[Scene, Picture]:
        return fit_picture(self._flow, self._options, self._overlay)

    def _page(self) -> str:
        from opscope.writers import html

        return html.model_page(self._flow, self._options, self._overlay, self._name, self._blocks)

    _writers = PICTURE_WRITERS | {
        "json": lambda self: storage.encode(self._flow.model).decode(),
        "txt": lambda self: text.write(self._scene),
        "ansi": lambda self: text.write(self._scene, colour=True),
    }


def draw(
    source: object,
    output: Destination | None = None,
    *,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    trace: TraceMode | None = None,
    backward: bool = False,
    format: str | None = None,
    style: StyleName = "model",
    depth: Depth = None,
    detail: Detail = "normal",
    scope: str | None = None,
    around: str | None = None,
    radius: int = 3,
    from_: str | None = None,
    to: str | None = None,
    mark: str | None = None,
    title: str = "",
    theme: ThemeName = DEFAULT_THEME,
    engine: Engine = "opscope",
    no_source: bool = False,
    input_format: str | None = None,
    step: int | str | None = None,
    fit: str | None = None,
    direction: Direction | None = None,
    hide: str | None = None,
    dims: Mapping[str, int] | None = None,
    heat: str | os.PathLike[str] | Mapping[Any, float] | None = None,
    profile: object = None,
    optimized: object = None,
    run: bool = False,
    inputs: Any = None,
    on: str | None = None,
) -> Drawing:
    """Draw a graph, and save the picture if `output` is given.

    Args:
        source: A model, or anything that `load` reads.
        output: A path or an open file to save to.
        format: The format to save in. By default the extension of `output` gives it.
        args: Example inputs with which to trace a live module, as for `load`.
        kwargs: Example inputs by keyword.
        trace: How to trace PyTorch code, as for `load`: "export" or "eager".
        backward: Whether to trace its backward pass too.
        depth: How many levels of groups to open, or "all". By default about 150 boxes show.
        scope: Keep only the modules with this path, such as "layers.3.mlp".
        around: Keep only the ops within `radius` steps of those that match this query.
        from_: Keep only what the ops that match this query lead to.
        to: Keep only what leads to the ops that match this query.
        mark: Highlight the ops that match this query.
        style: The look: "model", "dag", "ir", "bipartite" or "tensors".
        detail: How much cards say: "low", "normal" or "full".
        title: A heading.
        theme: "light" or "dark". Unless it is given, the page follows the system.
        no_source: Whether to leave out the files and lines that made the ops.
        engine: Who lays the picture out: "opscope", or "dot" for Graphviz.
        input_format: The name of the file's format, in place of detection.
        step: The dump to read from a log, by its number or its pass.
        fit: "slide", "page", a size in points such as "800x600", or "none". Without it or a
            `depth`, a picture wraps to stay within 3,000 points and 1:3.
        direction: Which way the flow runs: "down" or "right".
        hide: Leave out the ops that match this query, and bridge the edges over them.
        dims: Numbers for symbolic sizes, by name, such as `{"batch": 1}`.
        heat: Colour the cards by "flops", "params", "memory", "held", "comms", "time" or
            "device", or by your numbers: a CSV file, or a mapping from modules, op names or ids.
        profile: A runtime's profile, for the heat "time" or "device", as for `cost`.
        optimized: The optimised graph that the profile is of.
        run: Whether to take the times from a run of the model.
        inputs: The inputs of that run: a file, or tensors by name.
        on: Its runtime, as for `verify`. By default that of the model's format.

    Returns:
        The drawing, which displays in a notebook and can be saved in further formats.

    Raises:
        OpscopeError: The source cannot be read, an option is bad, a slice is empty, or the
            output cannot be written.

    Example:
        >>> opscope.draw("bert.onnx", "layer.svg", scope="layer.3", depth="all")
    """
    options = Options(
        style=style,
        depth=depth,
        detail=detail,
        title=title,
        theme=theme,
        engine=engine,
        fit=fit,
        direction=direction,
        hide=hide,
    ).checked()
    reading = ReadOptions(args, kwargs, trace, backward, input_format, step, dims)
    timer = Timer(profile, optimized, run, inputs, on).checked()
    by_device = heat == "device"
    heat = None if by_device else heat
    if not by_device and (heat is not None or timer.is_set):
        from opscope.api.measuring.heat import checked_heat
        from opscope.api.measuring.models import measure

        heat = checked_heat(heat, timer)
    with remembering_warnings() as warnings:
        costs = measure(source, reading, timer) if heat is not None else None
        flow = costs.flow if costs else placed(source, reading, timer)
    if by_device and not any(op.device for op in flow.model.nodes.values()):
        raise OpscopeError("the file does not say where ops run; give --profile FILE or --run")
    by_device |= heat is None and style == "model" and is_split(flow.model)
    marked: set[int] = set()
    marked_values: list[int] = []
    with collector.paused():
        if scope or around or from_ or to:
            folding, chosen, marked = select(
                flow, scope=scope, around=around, radius=radius, start=from_, end=to
            )
            flow = Flow(cut_out(folding, chosen))
            if costs:
                costs = costs.of_part(flow.model, scope, is_cut_further=bool(around or from_ or to))
            marked = marked if len(marked) <= _MOST_MATCHES_MARKED else set()
        if mark:
            if not (found := find(flow.model, mark)):
                warn(f"nothing to mark: no op matches {quoted(mark)}")
            marked |= {node.id for node in found}
            marked_values = [value.id for value in find_values(flow.model, mark)]
        if no_source:
            flow = Flow(without_source_lines(flow.model))
    overlay = marks(flow.model, marked, marked_values)
    if costs and heat is not None:
        from opscope.api.measuring.heat import with_heat

        overlay = with_heat(overlay, costs, heat)
    elif by_device and (parts := partitioning(flow)).devices:
        overlay = replace(overlay, devices=DeviceColours(parts))
    name = file_name(source) or flow.model.main.name
    drawing = Drawing(flow, options, overlay, name, [*warning_lines(warnings)])
    return drawing._deliver(of_models(source, heat, *timer.files), output, format)
