"""`opscope.repair`: from a converted model that is too far off to one that is good enough."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from opscope.api import inputs as input_files
from opscope.api.output import Output, report_writers
from opscope.api.picture_output import PICTURE_WRITERS
from opscope.ir import Node
from opscope.running.closeness import Tolerance
from opscope.running.inputs.feeds import GivenInputs
from opscope.running.repairing.repair import Repaired, Repairer
from opscope.running.runnable import Given
from opscope.running.standard import Metric, standard_of
from opscope.scene.options import DEFAULT_THEME, Options, ThemeName
from opscope.scene.picture import Picture
from opscope.scene.theme import THEMES
from opscope.support import files
from opscope.support.errors import OpscopeError
from opscope.writers.reports.repair_report import RepairReport


class Repair(Output):
    """What `repair` returns. Its formats are txt, ansi, md and json, and svg, png and pdf."""

    def __init__(
        self, report: RepairReport, found: Repaired, paths: list[Path], options: Options
    ) -> None:
        super().__init__(options)
        self._report, self._found = report, found
        self.paths = paths
        """The files that were written: the model, and any external data."""

    @property
    def met(self) -> bool:
        """Whether the model that was written is good enough. If not, none was."""
        return self._found.after.is_met

    @property
    def restored(self) -> list[Node]:
        """The ops of the old model that were put back, the worst first."""
        return self._found.restored_ops

    @property
    def before(self) -> dict[str, float]:
        """The new model's metrics by name."""
        return self._found.before.metrics

    @property
    def after(self) -> dict[str, float]:
        """The repaired model's metrics by name."""
        return self._found.after.metrics

    @property
    def exclusions(self) -> dict[str, list[str]]:
        """The argument by which onnxruntime's quantizer or converter leaves those ops out."""
        return self._found.exclusions

    @cached_property
    def _picture(self) -> Picture:
        return self._report.picture(THEMES[self._options.theme])

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": self.text(), "image/svg+xml": self.text("svg")}

    _writers = {format: PICTURE_WRITERS[format] for format in ("svg", "png", "pdf")} | {
        **report_writers(lambda self: self._report.blocks()),
        "json": lambda self: self._report.json(),
    }


def repair(
    old: object,
    new: object,
    output: files.AnyPath,
    *,
    inputs: GivenInputs | Iterable[Any] = None,
    require: str | Iterable[str] | None = None,
    metrics: Mapping[str, Metric] | None = None,
    dims: Mapping[str, int] | None = None,
    theme: ThemeName = DEFAULT_THEME,
) -> Repair:
    """Put the old model's ops back into the new one, in the fewest places that make it good enough.

    Args:
        old: The ONNX model as it was.
        new: What a quantizer, a converter to float16 or an optimiser made of it.
        output: The path of the repaired model. Nothing is written if the requirement can't be met.
        inputs: The samples to judge by, as for `verify`. By default they are random.
        require: What is good enough, such as "kl<0.05". By default, the tolerances of `verify`.
        metrics: Measures of your own by name, as for `verify`.
        dims: Numbers for open sizes, such as the batch in which to take a file's rows.
        theme: "light" or "dark", for the plot.

    Returns:
        What was restored, with the metrics before and after.

    Raises:
        OpscopeError: A model cannot be read or run, the inputs do not fit it, or the output
            cannot be written.

    Example:
        >>> print(opscope.repair("model.onnx", "quantized.onnx", "fixed.onnx", require="error<0.1"))
    """
    path, options = Path(output), Options(theme=theme).checked()
    standard, sources = (
        standard_of(Tolerance(), require, metrics),
        input_files.of_models(old, new, inputs),
    )
    if path.suffix.lower() != ".onnx":
        raise OpscopeError(f"{path}: end the name in .onnx")
    files.check_writable(path)
    sources.protect_from([path, path.with_name(f"{path.name}.data")])
    repairer = Repairer(old, new, Given(inputs, dims), standard)
    with files.staged(path) as draft:
        found = repairer.run(draft)
        paths = files.unstage(draft, path) if found.after.is_met else []
    return Repair(RepairReport(repairer, found), found, paths, options)._deliver(
        sources, None, None
    )
