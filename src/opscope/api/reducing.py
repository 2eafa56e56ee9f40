"""`opscope.reduce`: the smallest part of a model on which something still fails."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from opscope.api import inputs as input_files
from opscope.api.output import Output, report_writers
from opscope.ir import Node
from opscope.running.feeding import first_inputs
from opscope.running.inputs.feeds import GivenInputs
from opscope.running.reducing.commands import Command
from opscope.running.reducing.reduction import Reduced, Reducer
from opscope.running.reducing.values import values_of
from opscope.running.registry import runnable
from opscope.running.runnable import Given
from opscope.scene.options import Options
from opscope.support import files
from opscope.support.errors import OpscopeError
from opscope.writers.reports.reduce_report import ReduceReport


class Reduction(Output):
    """What `reduce` returns. Its formats are txt, ansi, md and json."""

    def __init__(self, report: ReduceReport, found: Reduced) -> None:
        super().__init__(Options())
        self._report, self._found = report, found

    @property
    def ops(self) -> list[Node]:
        """The ops that are left."""
        return self._found.ops

    @property
    def tries(self) -> int:
        """How often the command or the predicate ran."""
        return self._found.tries

    @property
    def paths(self) -> list[Path]:
        """The files that were written: the model or the script, and what it reads."""
        return self._found.paths

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": self.text()}

    _writers = report_writers(lambda self: self._report.blocks()) | {
        "json": lambda self: self._report.json(),
    }


def reduce(
    source: object,
    output: files.AnyPath,
    fails: Callable[..., object] | Sequence[object],
    *,
    match: str | None = None,
    timeout: float = 300,
    inputs: GivenInputs = None,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
) -> Reduction:
    """Shrink a model for as long as a command still fails on it, or a predicate holds.

    Args:
        source: An ONNX, OpenVINO or TFLite model, or a PyTorch module or function.
        output: The path of the result, in the same format; for a live program a .py script. The
            inputs of `small.onnx` go to `small.inputs.npz`.
        fails: A command as a list of words, in which `{}` stands for the candidate and
            `{inputs}` for its inputs. Or a function that says whether a candidate still shows
            the bug: it is given the path, or for a live program a function and its arguments.
        match: A regular expression that the command's output must still hold.
        timeout: The seconds that each run of the command may take.
        inputs: The inputs of the whole model, as for `verify`. By default they are random.
        args: The inputs of a live PyTorch program.
        kwargs: Its inputs by keyword.
        dims: Numbers for the symbolic sizes of random inputs, such as `{"batch": 4}`.

    Returns:
        The ops that are left, and the files that hold them.

    Raises:
        OpscopeError: The model cannot be read, it does not fail to begin with, or the output
            cannot be written.

    Example:
        >>> print(opscope.reduce("model.onnx", "small.onnx", lambda it: b"Erf" in it.read_bytes()))
    """
    path, given = Path(output), Given(inputs, dims, args, kwargs)
    if isinstance(fails, str | bytes) or (callable(fails) and match is not None):
        raise OpscopeError("give a command as a list of words, and `match` only with a command")
    judge: Callable[..., object] = fails if callable(fails) else Command(fails, match, timeout)
    files.check_writable(path)
    side, sources = runnable(source, given), input_files.of_models(source, inputs)
    if path.suffix != side.suffix:
        raise OpscopeError(f"{path}: end the name in {side.suffix}")
    sources.protect_from([path, path.with_suffix(".inputs.npz"), Path(f"{path}.data")])
    command = judge if isinstance(judge, Command) else None
    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        values = values_of(side, first_inputs(side, given)[0], Path(folder))
        with side.opened() as program:
            test = command or (lambda it: bool(judge(*side.slice_for_a_predicate(it))))
            found = Reducer(program, values, test, path, Path(folder)).run()
    report = ReduceReport(side.wiring, found, command)
    return Reduction(report, found)._deliver(sources, None, None)
