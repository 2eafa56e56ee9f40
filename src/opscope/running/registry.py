"""The runtimes that opscope has, and which of them runs a model."""

import io
import os
import sys
from pathlib import Path
from typing import Any

from google.protobuf.message import EncodeError

from opscope.analysis.flow import Flow
from opscope.readers import read
from opscope.readers.input.options import STRUCTURE_ONLY
from opscope.readers.input.source import name_of, opened
from opscope.readers.recognition import main_file
from opscope.running import torch
from opscope.running.deployed import Deployed
from opscope.running.engine import Settings
from opscope.running.litert import LITERT
from opscope.running.onnx import ONNX_RUNTIME
from opscope.running.openvino import OPENVINO
from opscope.running.runnable import Given, Runnable
from opscope.running.runtime import ModelFile, Runtime
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_RUNTIMES = ONNX_RUNTIME, OPENVINO, LITERT
_PRECISIONS = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}


def runnable(source: Any, given: Given) -> Runnable:
    """Return a model in the runtime that is its reference."""
    if isinstance(source, Runnable):
        return source
    if torch.is_live(source):
        return torch.load(source, given)
    is_held = any(hasattr(source, it) for it in ("model_proto", "SerializeToString", "read"))
    if is_held or isinstance(source, str | os.PathLike | bytes | bytearray):
        return _model_file(getattr(source, "model_proto", source))
    raise OpscopeError(
        f"a {type(source).__name__} cannot be run; give a model's file or a PyTorch module"
    )


def deployed(side: Runnable, on: str | None) -> Deployed:
    """Return a model on `RUNTIME[:DEVICE][:PRECISION]`, by default on that of its format."""
    if not isinstance(side, ModelFile):
        raise OpscopeError(f"--on needs the file of a model, and {side.name} is none")
    format = side.flow.model.format
    name, *words = (on or "").split(":")
    own = (
        it for it in _RUNTIMES if name.lower() == it.name or (not on and it.formats[0] == format)
    )
    if (runtime := next(own, None)) is None:
        names = ", ".join(it.name for it in _RUNTIMES)
        raise OpscopeError(f"{quoted(name)} is no runtime; give one of {names}")
    if format not in runtime.formats:
        able = " or ".join(it.name for it in _RUNTIMES if format in it.formats)
        raise OpscopeError(f"{side.name}: {runtime.name} does not run this format; {able} does")
    last = _PRECISIONS.get(words[-1].lower(), words[-1].lower()) if words else ""
    precision = last if last in _PRECISIONS.values() else ""
    device = ":".join(words[:-1] if precision else words)
    return Deployed(side, runtime, Settings(device, precision))


def _model_file(source: Any) -> ModelFile:
    name, content = name_of(source), _content(source)
    file: Any = content
    if isinstance(content, bytes):
        file = io.BytesIO(content)
        file.name = name = "the model" if name == "<bytes>" else name
    model = read(file, STRUCTURE_ONLY)
    own: Runtime | None = next((it for it in _RUNTIMES if it.formats[0] == model.format), None)
    if own is None or _is_saved(content):
        suffixes = ", ".join(it.model_file.suffix for it in _RUNTIMES)
        raise OpscopeError(
            f"{name}: only {suffixes} files are run, and this is none; "
            "dump its tensors by name, or from Python, pass the live PyTorch module"
        )
    return own.model_file(Flow(model), name, content)


def _content(source: Any) -> str | bytes:
    """Return a path that the child can open again, or else the bytes."""
    if isinstance(source, str | os.PathLike) and source != "-":
        path = Path(source)
        if path.is_dir() and (main := main_file(path, None)):
            return str(main)
        return path.read_bytes() if path.is_fifo() else os.fspath(source)
    source = sys.stdin.buffer if isinstance(source, str) else source
    if hasattr(source, "SerializeToString"):
        try:
            return bytes(source.SerializeToString())
        except (ValueError, EncodeError):
            raise OpscopeError(
                "the model is over protobuf's 2 GB; save it, and give its path"
            ) from None
    return bytes(source.read() if hasattr(source, "read") else source)


def _is_saved(content: str | bytes) -> bool:
    """Return whether this is opscope's JSON of a model, which has no weights."""
    with opened(content) as source:
        return source.head.lstrip(b"\xef\xbb\xbf \r\t").startswith(b"{")
