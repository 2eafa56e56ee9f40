"""`opscope.diff`: what changed between two graphs, in words, as data or as a picture."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from opscope.analysis.flow import Flow
from opscope.analysis.slicing import without_contents, without_source_lines
from opscope.api import inputs
from opscope.api.output import Destination, file_name, report_writers
from opscope.api.picture_output import PICTURE_WRITERS, PictureOutput
from opscope.compare.comparison import compare
from opscope.compare.explaining.footnotes import verdict
from opscope.compare.result import Change, Comparison, InterfaceChange, Pair, Rewrite
from opscope.ir.model import UNREAD, Model
from opscope.measure.savings import Savings
from opscope.readers import read
from opscope.readers.input.options import ReadOptions, TraceMode
from opscope.readers.input.source import Hashing
from opscope.readers.reading import lacks_weights
from opscope.scene.diff import compose_diff
from opscope.scene.options import DEFAULT_THEME, Detail, Engine, Options, StyleName, ThemeName
from opscope.scene.scene import Scene
from opscope.support import collector
from opscope.support.errors import OpscopeError, remembering_warnings
from opscope.writers.reports import diff_report
from opscope.writers.reports.document import warning_lines


class Diff(PictureOutput):
    """What `diff` returns. Its formats are txt, ansi, md, json, and those of a picture."""

    def __init__(
        self,
        comparison: Comparison,
        options: Options,
        names: tuple[str, str],
        savings: Savings | None = None,
        warnings: Sequence[str] = (),
    ) -> None:
        super().__init__(options)
        self._comparison, self._names, self._savings = comparison, names, savings
        self._warnings = warnings

    @property
    def same(self) -> bool:
        """Whether no difference was found. `verdict` says how far that goes."""
        return self._comparison.same

    @property
    def verdict(self) -> str:
        """The verdict: "different", "the same", or a weaker one such as "the same structure"."""
        return verdict(self._comparison)

    @property
    def interface(self) -> list[InterfaceChange]:
        """The changes to inputs, outputs and graph-wide settings."""
        return self._comparison.interface

    @property
    def rewrites(self) -> list[Rewrite]:
        """The ops that are gone, with the ops that took their place."""
        return self._comparison.rewrites

    @property
    def changed(self) -> list[Change]:
        """The paired ops that differ."""
        return self._comparison.changes

    @property
    def pairs(self) -> list[Pair]:
        """Each old op that has a counterpart, with that and the matcher that found it."""
        return self._comparison.pairs

    def _compose(self) -> Scene:
        return compose_diff(self._comparison, self._options)

    def _page(self) -> str:
        from opscope.writers import html

        report = *warning_lines(self._warnings), *diff_report.cost_lines(self._savings)
        return html.diff_page(self._comparison, self._options, self._names, report)

    _writers = PICTURE_WRITERS | {
        **report_writers(lambda self: diff_report.report(self._comparison, self._savings)),
        "json": lambda self: diff_report.as_json(self._comparison, self._savings),
    }


def diff(
    old: object,
    new: object,
    output: Destination | None = None,
    *,
    format: str | None = None,
    ignore: str | Iterable[str] = (),
    weights: bool | None = None,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    trace: TraceMode | None = None,
    backward: bool = False,
    style: StyleName = "model",
    detail: Detail = "normal",
    title: str = "",
    theme: ThemeName = DEFAULT_THEME,
    engine: Engine = "opscope",
    no_source: bool = False,
    input_format: str | None = None,
    step: int | str | Sequence[int | str] | None = None,
    cost: bool = False,
    dims: Mapping[str, int] | None = None,
) -> Diff:
    """Compare two graphs, and save the result if `output` is given.

    Args:
        old: A model, or anything that `load` reads.
        new: The graph to compare it with, in any format.
        output: A path or an open file to save to.
        format: The format to save in. By default the extension of `output` gives it.
        ignore: Rules for what to leave out, each `attr:NAME` or a query for ops.
        weights: By default the contents of weights are compared wherever they can be had. True
            makes it an error if they cannot, and False compares the structure alone.
        args: Example inputs with which to trace a live module, as for `load`.
        kwargs: Example inputs by keyword.
        trace: How to trace PyTorch code, as for `load`: "export" or "eager".
        backward: Whether to trace its backward pass too.
        style: The look: "model", "dag", "ir", "bipartite" or "tensors".
        detail: How much cards say: "low", "normal" or "full".
        title: A heading.
        theme: "light" or "dark". Unless it is given, the page follows the system.
        no_source: Whether to leave out the files and lines that made the ops.
        engine: Who lays the picture out: "opscope", or "dot" for Graphviz.
        input_format: The name of the files' format, in place of detection.
        step: The dump to read from both logs, or a pair with one for each.
        cost: Whether the reports also say what each rewrite saved, and give both graphs' costs.
        dims: Numbers for symbolic sizes, by name, with which to count those costs.

    Returns:
        What differs, as data, as text and as a picture.

    Raises:
        OpscopeError: A source cannot be read, an option is bad, or the output cannot be written.

    Example:
        >>> print(opscope.diff("model.onnx", "optimized.onnx", ignore="op:Identity"))
    """
    options = Options(style=style, detail=detail, title=title, theme=theme, engine=engine).checked()
    if dims and not cost:
        raise OpscopeError("the sizes of --dim are for counting; give --cost too")
    hashing: Hashing = "nothing" if weights is False else "everything"
    reading = ReadOptions(args, kwargs, trace, backward, input_format, hashing=hashing)
    steps = _both(step)
    with remembering_warnings() as warnings:
        before, after = (
            read(source, reading._replace(step=its_step))
            for source, its_step in zip((old, new), steps, strict=True)
        )
    reading.check_honoured_by(before, after)
    names = _names(old, new, steps)
    if weights is False:
        before, after = map(without_contents, (before, after))
    elif weights:
        _insist_on_weights(before, names[0])
        _insist_on_weights(after, names[1])
    with collector.paused():
        comparison = compare(
            Flow(before), Flow(after), [ignore] if isinstance(ignore, str) else ignore
        )
        comparison.structure_only = weights is False
        if no_source:  # only now, as source lines help to pair ops
            models = map(without_source_lines, (before, comparison.new))
            comparison.old_flow, comparison.new_flow = map(Flow, models)
        savings = None
        if cost:
            from opscope.api.measuring.models import recount

            savings = Savings(*recount([before, after], dims))
    result = Diff(comparison, options, names, savings, warnings)
    return result._deliver(inputs.of_models(old, new), output, format)


def _names(old: Any, new: Any, steps: Sequence[int | str | None]) -> tuple[str, str]:
    """Return the files' names, with no more of their folders than tells them apart."""
    names = [file_name(old) or "old", file_name(new) or "new"]
    if file_name(old) and names[0] == names[1]:
        folders = (reversed(Path(path).resolve().parent.parts) for path in (old, new))
        for depth, pair in enumerate(zip_longest(*folders, fillvalue="")):
            if pair[0] != pair[1]:
                names = [Path(it, "…" if depth else "", names[0]).as_posix() for it in pair]
                break
    first, second = (
        name if step is None else f"{name}, step {step}"
        for name, step in zip(names, steps, strict=True)
    )
    return first, second


def _insist_on_weights(model: Model, name: str) -> None:
    if UNREAD in model.metadata or lacks_weights(model):
        cause = model.metadata.get(UNREAD, "the contents of its weights are unknown")
        raise OpscopeError(f"{name}: {cause}; drop --weights to compare what there is")


def _both(step: int | str | Sequence[int | str] | None) -> Sequence[int | str | None]:
    steps: list[int | str | None] = [step] if isinstance(step, int | str | None) else [*step]
    if len(steps) > 2:
        raise OpscopeError(f"{len(steps)} steps for two graphs; give one for both, or one for each")
    return steps if len(steps) == 2 else (steps or [None]) * 2
