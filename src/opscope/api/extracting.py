"""`opscope.extract`: a slice of a model that runs by itself."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from opscope.analysis.selection import select
from opscope.analysis.slicing import cut_out
from opscope.api import inputs as input_files
from opscope.running import jobs
from opscope.running.feeding import first_inputs
from opscope.running.inputs.feeds import GivenInputs
from opscope.running.registry import runnable
from opscope.running.runnable import Given
from opscope.running.slices import files_of_slice
from opscope.support import files
from opscope.support.errors import OpscopeError


def extract(
    source: object,
    output: files.AnyPath,
    *,
    scope: str | None = None,
    around: str | None = None,
    radius: int = 3,
    from_: str | None = None,
    to: str | None = None,
    inputs: GivenInputs = None,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
) -> list[Path]:
    """Save a slice of a model with its weights, and beside it the inputs that reach it in a run.

    Args:
        source: An ONNX model, or a PyTorch module or function.
        output: The path of the slice: an .onnx file, or for a live program a .py script. The
            inputs of `part.onnx` go to `part.inputs.npz`.
        scope: Keep only the modules with this path, such as "layers.3.mlp".
        around: Keep only the ops within `radius` steps of those that match this query.
        from_: Keep only what the ops that match this query lead to.
        to: Keep only what leads to the ops that match this query.
        inputs: The inputs of the whole model, as for `verify`. By default they are random.
        args: The inputs of a live PyTorch program.
        kwargs: Its inputs by keyword.
        dims: Numbers for the symbolic sizes of random inputs, such as `{"batch": 4}`.

    Returns:
        The paths of the files that were written.

    Raises:
        OpscopeError: The model cannot be read or run, the slice is empty, or the output cannot
            be written.

    Example:
        >>> opscope.extract("bert.onnx", "part.onnx", around="op:Softmax", radius=1)
    """
    path, given = Path(output), Given(inputs, dims, args, kwargs)
    if not (scope or around or from_ or to):
        raise OpscopeError("say which ops to extract, with --scope, --around, --from or --to")
    files.check_writable(path)
    side = runnable(source, given)
    if path.suffix != side.suffix:
        raise OpscopeError(f"{path}: end the name in {side.suffix}")
    flow = side.flow
    chosen = select(flow, scope=scope, around=around, radius=radius, start=from_, end=to)
    ops = {op.id for op in cut_out(chosen.folding, chosen.ops).nodes.values()}
    made = jobs.on_program(side, files_of_slice, ops, first_inputs(side, given)[0], path.stem)
    placed = {path.with_name(name): content for name, content in made.items()}
    input_files.of_models(source, inputs).protect_from(placed)
    files.write_all(placed)
    return list(placed)
