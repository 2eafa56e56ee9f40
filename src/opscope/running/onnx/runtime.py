"""Sessions of onnxruntime, and its failures as one clear line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from opscope.running.onnx.file import OnnxFile
from opscope.support.child import announce
from opscope.support.errors import OpscopeError, import_extra
from opscope.support.words import shorten

_FATAL_ONLY = 4
_NO_MEMORY = re.compile(r"bad_alloc|bad allocation|Failed to allocate memory")
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|Non-zero status code returned while running .*? Status Message: "
    r"|\S+\.(?:cc|h|cpp):\d+ (?:[^()]*\((?:[^()]|\([^()]*\))*\)( const)?( \[with .*?\])?)?"
)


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


def session(model: str | bytes, options: Any) -> Any:
    """Return a session on the CPU. No library of custom ops is loaded."""
    return onnxruntime().InferenceSession(model, options, providers=["CPUExecutionProvider"])


def whole_session(file: OnnxFile, options: Any, additions: bytes = b"") -> Any:
    """Return a session for a whole model, with a model of `additions` merged into it."""
    source = file.source
    if not additions and getattr(source.stream(), "name", None) == source.name:
        return session(source.name, options)
    folder = str(source.folder)  # it came from memory or through gzip
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    return session(source.stream().read() + additions, options)


@contextmanager
def running(doing: str) -> Iterator[None]:
    """Say what onnxruntime is about to do, and put that in front of its error or its crash."""
    announce(doing)
    with explained(doing):
        yield


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except (OpscopeError, MemoryError):
        raise
    except Exception as error:  # its classes share no base
        if _NO_MEMORY.search(str(error)):
            raise MemoryError from None
        cause = " ".join((_NOISE.sub("", str(error)).strip() or str(error)).split())
        raise OpscopeError(f"{doing}: onnxruntime failed: {shorten(cause, 400)}") from None
