"""`opscope.comms`: what a program's devices say to each other."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.api.inputs import of_series
from opscope.api.output import Destination, Output, Writers, file_name, report_writers
from opscope.api.picture_output import PICTURE_WRITERS
from opscope.ir import Model
from opscope.measure.comms import programs
from opscope.measure.comms.collectives import Collective
from opscope.measure.comms.programs import Program, Reading
from opscope.measure.comms.ranks import Difference
from opscope.readers import read
from opscope.readers.distribution import distribution_of
from opscope.readers.input.live import class_names
from opscope.readers.input.options import ReadOptions
from opscope.scene.options import DEFAULT_THEME, Options, ThemeName
from opscope.shapes.pinning import checked
from opscope.support import collector
from opscope.support.errors import OpscopeError
from opscope.support.tasks import Progress
from opscope.writers.reports.comms_report import CommsReport

if TYPE_CHECKING:
    from opscope.api.drawing import Drawing


class Comms(Output):
    """What `comms` returns. Its formats are txt, ansi, md, json, and those of a picture."""

    def __init__(
        self, report: CommsReport, live: Model | None, reading: Reading, options: Options
    ) -> None:
        super().__init__(options)
        self._report, self._live, self._reading = report, live, reading

    @property
    def collectives(self) -> list[Collective]:
        """Those of the first rank, in the order in which it issues them."""
        return self._report.first.collectives

    @property
    def agree(self) -> bool:
        """Whether the ranks issue the same."""
        return self._report.difference is None

    @property
    def first_difference(self) -> Difference | None:
        """What differs, and its `sides`, each with some `ranks` and their `collective`."""
        return self._report.difference

    @property
    def grown(self) -> list[Collective]:
        """With `against`, the collectives that are new or larger."""
        return [it.collective for it in self._report.grown]

    @cached_property
    def _drawing(self) -> "Drawing":
        """The first rank's graph with the most traffic."""
        from opscope.api.drawing import Drawing
        from opscope.scene.heat.scale import traffic_heat
        from opscope.scene.overlays import marks

        first = self._report.first
        totals = dict.fromkeys(first.dumps or [""], 0)
        for it in first.collectives:
            totals[it.graph] += it.traffic
        graph = max(totals, key=totals.__getitem__)
        model = self._live or self._reading.model(first.dumps[graph])
        flow = Flow(distribution_of(model, first.mesh).with_its_mesh())
        own = [it for it in first.collectives if it.graph == graph]
        sides = self.first_difference.sides if self.first_difference else ()
        suspects = {*self.grown, *(it.collective for it in sides)}
        flagged = (it.id for it in own if it.waste or it in suspects)
        overlay = replace(marks(flow.model, flagged), heat=traffic_heat(flow, own))
        return Drawing(
            flow, self._options, overlay, Path(first.name).name, [*self._report.blocks()]
        )

    def _picture(self, format: str) -> Any:
        return PICTURE_WRITERS[format](self._drawing)

    def _repr_markdown_(self) -> str:
        return self.text("md")

    _writers: ClassVar[Writers] = {
        **report_writers(lambda self: self._report.blocks()),
        "json": lambda self: self._report.json(),
    } | {format: methodcaller("_picture", format) for format in PICTURE_WRITERS}


def comms(
    source: object,
    output: Destination | None = None,
    *,
    against: object = None,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    backward: bool = False,
    format: str | None = None,
    dims: Mapping[str, int] | None = None,
    full: bool = False,
    title: str = "",
    theme: ThemeName = DEFAULT_THEME,
    input_format: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Comms:
    """List a program's collectives and their causes, and check that its ranks agree.

    Args:
        source: Anything that `load` reads, a folder of dumps or a recording; or a list of those,
            which are ranks. One in the list may be the program before it was partitioned.
        output: A path or an open file to save to.
        against: An earlier program, in the same forms, for what is new or larger.
        args: Example inputs with which to trace a live module or function.
        kwargs: Example inputs by keyword.
        backward: Whether to trace its backward pass too.
        format: The format to save in. By default the extension of `output` gives it.
        dims: Numbers for symbolic sizes, by name, such as `{"batch": 1}`.
        full: Whether the text lists every collective.
        title: A heading for a picture.
        theme: "light" or "dark".
        input_format: The name of the files' format, in place of detection.
        executor: Workers among which to share the ranks.
        progress: A function to call with the number of ranks done and the number of all.

    Returns:
        The collectives, and the first difference between the ranks.

    Raises:
        OpscopeError: A program cannot be read, or the output cannot be written.

    Example:
        >>> print(opscope.comms("step.hlo"))
    """
    options = Options(title=title, theme=theme).checked()
    reading = Reading(input_format, checked(dims or {}))
    live = ReadOptions(args, kwargs, None, backward, input_format, None, dims, "nothing")
    with collector.paused():
        new, model = _ranks(source, reading, live, executor, progress)
        old = None if against is None else _ranks(against, reading, live, executor, None)[0]
    if old and len({next(iter(it.values())).is_partitioned for it in (old, new)}) > 1:
        raise OpscopeError("only one of the two programs is partitioned; give both as compiled")
    result = Comms(CommsReport(new, old, full), model, reading, options)
    return result._deliver(of_series(*_listed(source), *_listed(against)), output, format)


def _listed(source: object) -> Sequence[Any]:
    return source if isinstance(source, list | tuple) else [source]


def _ranks(
    source: object,
    reading: Reading,
    live: ReadOptions,
    executor: Executor | None,
    progress: Progress | None,
) -> tuple[dict[int, Program], Model | None]:
    """Return each rank's program, and the first one's model if it cannot be read again."""
    if not (given := _listed(source)):
        raise OpscopeError("no program given; name a file, a folder, or one for each rank")
    if all(isinstance(it, str | os.PathLike) and it != "-" for it in given):
        places = programs.places_of_ranks([*map(Path, given)])
        found = programs.read(places, reading, executor, progress)
        return programs.by_rank(programs.with_their_sources(found, reading)), None
    forms = [_forms(it, live) for it in given]
    named = zip(forms, given, strict=True)
    found = [programs.of_model(it, file_name(one) or it.main.name, was) for (it, was), one in named]
    ranks = programs.by_rank(found)
    first = next(iter(ranks.values()))
    return ranks, next(model for (model, _), it in zip(forms, found, strict=True) if it is first)


def _forms(source: object, live: ReadOptions) -> tuple[Model, Model | None]:
    """Return a program as its devices run it, and as it was before if JAX has to compile it."""
    if hasattr(source, "lower") and any(it.startswith("jax") for it, _ in class_names(source)):
        source = source.lower(*live.args or (), **live.kwargs or {})
        live = live._replace(args=None, kwargs=None)
    if ("jax", "Lowered") in class_names(source):
        return read(source.compile(), live), read(source, live)  # type: ignore[attr-defined]
    return read(source, live), None
