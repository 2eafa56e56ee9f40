"""onnxruntime with optimisations on, on any provider that is installed."""

from pathlib import Path
from typing import Any

from opscope.readers.common.protobuf import text
from opscope.running.closeness import FLOAT16, FLOAT32
from opscope.running.engine import Engine, Loaded, Profiled, Settings, repeat
from opscope.running.onnx import runtime
from opscope.running.onnx.file import open_onnx
from opscope.running.onnx.sessions import WholeSession
from opscope.running.tensors import Array
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_SUFFIX = "ExecutionProvider"
_REMOTE = "Azure"  # it sends the inputs to a service
_TF32 = FLOAT16._replace(name="tf32")
"""CUDA's default for products of float32, which has the digits of float16."""
_MOST_EVENTS = 200_000


class OnnxEngine(Engine):
    failures = runtime.FAILURES

    def __init__(self, settings: Settings) -> None:
        module = runtime.onnxruntime()
        known = [it.removesuffix(_SUFFIX) for it in module.get_available_providers()]
        known = [it for it in known if it != _REMOTE]
        wanted = settings.device.removesuffix(_SUFFIX) or "CPU"
        if not (device := next((it for it in known if it.lower() == wanted.lower()), None)):
            raise OpscopeError(
                f"onnxruntime has no provider {quoted(wanted)} here, only {', '.join(known)}"
            )
        if settings.precision not in ("", FLOAT32.name):
            raise OpscopeError("onnxruntime computes in a model's dtypes; convert the model")
        is_exact = bool(settings.precision)
        options = {"use_tf32": int(not is_exact)} if device == "CUDA" else {}
        self._provider = device + _SUFFIX, options
        self.precision = _TF32 if options and not is_exact else self.precision
        self.where = f"onnxruntime {module.__version__} with optimisations on, on {device}"

    def load(self, path: Path) -> Loaded:
        with open_onnx(path) as file:
            outputs = [text(it.name) for it in file.proto.graph.output]
            return WholeSession(file, outputs, True, self._provider).run

    def profile(self, path: Path, arrays: dict[str, Array], folder: Path) -> Profiled:
        options: Any = runtime.session_options(is_optimised=True)
        options.optimized_model_filepath = str(optimized := folder / "optimized.onnx")
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "weights"
        )
        with open_onnx(path) as file:
            runtime.whole_session(file, options, provider=self._provider)
            ops = len(file.proto.graph.node)
        # In a session of the saved file, the profile numbers unnamed ops as that file has them.
        options = runtime.session_options()
        options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
        session = runtime.session(str(optimized), options, self._provider)
        session.run(None, arrays)
        repeat(lambda: session.run(None, arrays), min(20, _MOST_EVENTS // (ops + 1)))
        return Profiled(Path(session.end_profiling()), optimized)
