"""`opscope.verify`: where the numbers of two models part, or those of one stop being numbers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from opscope.analysis.flow import Flow
from opscope.analysis.slicing import without_source_lines
from opscope.api import bug_folder
from opscope.api import inputs as input_files
from opscope.api.drawing import Drawing
from opscope.api.output import Destination, report_writers
from opscope.api.picture_output import PICTURE_WRITERS
from opscope.running.case import Case
from opscope.running.closeness import Tolerance
from opscope.running.findings import Culprit, Findings, OutputError, Statistics, Unjudged, Wanted
from opscope.running.inputs.feeds import GivenInputs
from opscope.running.runnable import Given
from opscope.running.standard import Metric, standard_of
from opscope.scene.errors import errors
from opscope.scene.options import DEFAULT_THEME, Depth, Detail, Options, StyleName, ThemeName
from opscope.support import files
from opscope.writers.reports.verify_report import Report


class Verification(Drawing):
    """What `verify` returns. Its formats are txt, ansi, md, json, and those of a picture."""

    def __init__(self, case: Case, found: Findings, options: Options, no_source: bool) -> None:
        self._case, self._found, self._no_source = case, found, no_source
        self._report = Report(case, found, no_source=no_source)
        flow = case.comparison.new_flow if case.comparison else case.new.flow
        super().__init__(
            Flow(without_source_lines(flow.model)) if no_source else flow,
            options._replace(title=options.title or self._report.headline),
            errors(found, flow.model, is_single=case.is_single),
            Path(case.new.name).name,
        )

    @property
    def agree(self) -> bool:
        """Whether the numbers agree; for one model, whether no op makes NaN or infinity."""
        return self._found.agree

    @property
    def outputs(self) -> list[OutputError]:
        """How far each output is from its counterpart."""
        return self._found.outputs

    @property
    def culprits(self) -> list[Culprit]:
        """The smallest pieces that are wrong by themselves, in flow order or else as ranked."""
        return self._found.culprits

    @property
    def ranking(self) -> list[Culprit]:
        """In a float16 or quantized model, the pieces by their effect on the outputs."""
        return self._found.ranking

    @property
    def metrics(self) -> dict[str, float]:
        """The measures over all samples by name, if there was a data set or a requirement."""
        return self._found.measured.metrics if self._found.measured else {}

    @property
    def not_judged(self) -> list[Unjudged]:
        """What the run could not judge."""
        return self._found.unjudged

    def save(self, destination: Destination, format: str | None = None) -> None:
        """Write the result, whole or not at all.

        Args:
            destination: A path or an open file. A folder, or a name without an extension, gets
                the report and a runnable slice of each culprit, for which the models run again.
            format: The format to write. By default the destination's extension gives it.

        Raises:
            OpscopeError: The format is unknown, or the path is an input or cannot be written.
        """
        if not (isinstance(destination, str | os.PathLike) and is_folder(destination, format)):
            super().save(destination, format)
            return
        wanted = Wanted(effects=self._found.method is not None, slices=True)
        slices = self._case.run(wanted).files if self.culprits else {}
        contents = {"report.txt": self.bytes("txt"), "report.json": self.bytes("json")} | slices
        bug_folder.write(Path(destination), contents, self._inputs.protect_from)

    @cached_property
    def _statistics(self) -> tuple[dict[int, Statistics], dict[int, Statistics]]:
        """The numbers in each value of the old and of the new model, by id. They take a run."""
        found = self._case.run(Wanted(effects=False, statistics=True))
        return found.old_values, found.new_values

    def _page(self) -> str:
        from opscope.writers import html

        (old_values, new_values), comparison = self._statistics, self._case.comparison
        new, old = html.Side(self._flow, self._name, new_values, self._overlay), None
        if comparison and (self.culprits or self.ranking):
            flow = comparison.old_flow
            flow = Flow(without_source_lines(flow.model)) if self._no_source else flow
            old = html.Side(flow, Path(self._case.old.name).name, old_values), comparison
        return html.verify_page(self._report, new, old, self._options)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": self.text()}

    _writers = PICTURE_WRITERS | {
        **report_writers(lambda self: self._report.blocks()),
        "json": lambda self: self._report.json(),
    }


def verify(
    old: object,
    new: object = None,
    output: Destination | None = None,
    *,
    inputs: GivenInputs | Iterable[Any] = None,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    backward: bool = False,
    dims: Mapping[str, int] | None = None,
    on: str | None = None,
    require: str | Iterable[str] | None = None,
    metrics: Mapping[str, Metric] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    format: str | None = None,
    style: StyleName = "model",
    depth: Depth = None,
    detail: Detail = "normal",
    title: str = "",
    theme: ThemeName = DEFAULT_THEME,
    no_source: bool = False,
) -> Verification:
    """Run two models in several trials, and say at which ops their numbers part, and why.

    With one model, name the ops that make NaN or infinity.

    Args:
        old: An ONNX, OpenVINO or TFLite model, a PyTorch module or function, or tensors by name
            that another runtime computed for the other: an .npz or safetensors file, or a dict.
        new: The model that should agree with it, in any of those forms.
        output: A path or an open file to save to. A folder gets a slice of each culprit.
        inputs: An .npz or safetensors file or a dict of tensors by name; or a data set, as a
            folder of such files or any iterable of samples. What they lack is seeded and random.
        args: The inputs of a live PyTorch program. The other model gets the same.
        kwargs: Its inputs by keyword.
        backward: Whether the gradients of its parameters and inputs are outputs too.
        dims: Numbers for the open sizes that all trials keep, such as `{"batch": 4}`.
        on: `RUNTIME[:DEVICE][:PRECISION]`, such as "openvino:GPU", to run NEW as that does by
            default. With one model, that is held to the reference.
        require: What is good enough, in place of the tolerances, such as "kl<0.05".
        metrics: Measures of your own by name, for `require`. Each is a function of OLD's and
            NEW's outputs on one sample, as dicts by name.
        rtol: The error to allow in each element, relative to its size. By default the
            dtypes decide.
        atol: The error to allow besides. The default is `rtol` times the tensor's typical size.
        format: The format to save in. By default the extension of `output` gives it.
        style: The look: "model", "dag", "ir", "bipartite" or "tensors".
        depth: How many levels of groups to open, or "all".
        detail: How much cards say: "low", "normal" or "full".
        title: A heading.
        theme: "light" or "dark". Unless it is given, the page follows the system.
        no_source: Whether to leave out the files and lines that made the ops.

    Returns:
        The culprits and the outputs' errors, as data, as text and as a picture.

    Raises:
        OpscopeError: A model cannot be read or run, the inputs do not fit it, or the output
            cannot be written.

    Example:
        >>> print(opscope.verify("model.onnx", "optimized.onnx"))
        >>> print(opscope.verify(module, "model.onnx", args=(x,)))
    """
    options = Options(style=style, depth=depth, detail=detail, title=title, theme=theme).checked()
    standard = standard_of(Tolerance(rtol, atol), require, metrics)
    case = Case(old, new, Given(inputs, dims, args, kwargs, backward=backward, on=on), standard)
    result = Verification(case, case.run(Wanted()), options, no_source)
    return result._deliver(input_files.of_models(old, new, inputs), output, format)


def is_folder(path: files.AnyPath, format: str | None) -> bool:
    """Return whether an output is meant as a folder for slices."""
    return Path(path).is_dir() or not (format or Path(path).suffix or os.fspath(path) == "-")
