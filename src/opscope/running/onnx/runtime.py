"""Sessions of onnxruntime, and its failures as one clear line."""

import re
from types import ModuleType
from typing import Any

from opscope.running.engine import Failures
from opscope.running.onnx.file import OnnxFile
from opscope.support.errors import import_extra

Provider = tuple[str, dict[str, int]]
"""The name of an execution provider, and its options."""

CPU: Provider = "CPUExecutionProvider", {}
FAILURES = Failures(
    "onnxruntime",
    re.compile(
        r"\[ONNXRuntimeError\] : \d+ : \w+ : "
        r"|Non-zero status code returned while running .*? Status Message: "
        r"|\S+\.(?:cc|h|cpp):\d+ (?:[^()]*\((?:[^()]|\([^()]*\))*\)( const)?( \[with .*?\])?)?"
    ),
)
running, explained = FAILURES.running, FAILURES.explained

_FATAL_ONLY = 4


def onnxruntime() -> ModuleType:
    return import_extra("onnxruntime", "run", "running an ONNX model")


def session_options(is_optimised: bool = False) -> Any:
    """Return options under which nothing is logged, and by default each op runs as written."""
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    if not is_optimised:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    return options


def session(model: str | bytes, options: Any, provider: Provider = CPU) -> Any:
    """Return a session on a provider. No library of custom ops is loaded."""
    made = onnxruntime().InferenceSession(model, options, providers=[provider])
    if provider[0] not in made.get_providers():  # it would run on the CPU without a word
        raise RuntimeError(f"{provider[0]} did not start")
    made.disable_fallback()
    return made


def whole_session(
    file: OnnxFile, options: Any, additions: bytes = b"", provider: Provider = CPU
) -> Any:
    """Return a session for a whole model, with a model of `additions` merged into it."""
    source = file.source
    if not additions and getattr(source.stream(), "name", None) == source.name:
        return session(source.name, options, provider)
    folder = str(source.folder)  # it came from memory or through gzip
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    return session(source.stream().read() + additions, options, provider)
