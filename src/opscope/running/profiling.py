"""Profiles an ONNX model with onnxruntime, in a capped child."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from opscope.running.capped import in_child
from opscope.running.onnx import runtime
from opscope.running.onnx.file import open_onnx
from opscope.running.tensors import Array

_FEWEST_RUNS, _MOST_RUNS = 3, 20
_SECONDS = 2.0
_MOST_EVENTS = 200_000


class Profiled(NamedTuple):
    profile: Path
    optimized: Path
    """The graph that ran, which the profile is of."""
    runtime: str


def profile(
    given: str | os.PathLike[str] | bytes, arrays: dict[str, Array], folder: Path
) -> Profiled:
    """Run a model a few times, as onnxruntime optimises it, and leave the files in the folder."""
    version = runtime.onnxruntime().__version__
    optimized = folder / "optimized.onnx"
    written = in_child(_profile, given, arrays, optimized)
    return Profiled(Path(written), optimized, f"onnxruntime {version} on this CPU")


def _profile(
    given: str | os.PathLike[str] | bytes, arrays: dict[str, Array], optimized: Path
) -> str:
    options = runtime.session_options()
    options.graph_optimization_level = runtime.onnxruntime().GraphOptimizationLevel.ORT_ENABLE_ALL
    options.optimized_model_filepath = str(optimized)
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "weights"
    )
    with open_onnx(given) as file, runtime.running("optimising the model"):
        runtime.whole_session(file, options)
        ops = len(file.proto.graph.node)
    # In a session of the saved file, the profile numbers unnamed ops as that file has them.
    options = runtime.session_options()
    options.enable_profiling, options.profile_file_prefix = (
        True,
        str(optimized.with_name("profile")),
    )
    with runtime.running("running the model"):
        session = runtime.session(str(optimized), options)
        session.run(None, arrays)
        start = time.monotonic()
        for run in range(1, max(_FEWEST_RUNS, min(_MOST_RUNS, _MOST_EVENTS // (ops + 1))) + 1):
            session.run(None, arrays)
            if run >= _FEWEST_RUNS and time.monotonic() - start > _SECONDS:
                break
        return str(session.end_profiling())
