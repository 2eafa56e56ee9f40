"""Running ONNX models in onnxruntime. All of it belongs in a child; see `running/capped.py`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from google.protobuf.message import EncodeError

from opscope.analysis.flow import Flow
from opscope.ir.kinds import Kind
from opscope.readers import read
from opscope.readers.input.options import STRUCTURE_ONLY
from opscope.readers.input.source import name_of, opened
from opscope.readers.recognition import main_file
from opscope.running.program import Program
from opscope.running.runtime import Given, Runnable, Runtime
from opscope.support.errors import OpscopeError


class _OnnxModel(Runnable):
    suffix = ".onnx"

    def __init__(
        self, flow: Flow, name: str, content: str | bytes, is_optimised: bool = False
    ) -> None:
        super().__init__(flow, name)
        self._content, self._is_optimised = content, is_optimised

    def optimised(self) -> Self | None:
        """Ops between Dequantize and Quantize then become integer kernels, which may saturate."""
        fuses = any(it.kind == Kind.DEQUANTIZE for it in self.flow.model.traits.values())
        return type(self)(self.flow, self.name, self._content, True) if fuses else None

    @contextmanager
    def opened(self) -> Iterator[Program]:
        from opscope.running.onnx.file import open_onnx
        from opscope.running.onnx.program import OnnxProgram

        with open_onnx(self._content) as file:
            yield OnnxProgram(self.wiring, self.name, file, self._is_optimised)


def _accepts(source: object) -> bool:
    is_held = any(hasattr(source, it) for it in ("model_proto", "SerializeToString", "read"))
    return is_held or isinstance(source, str | os.PathLike | bytes | bytearray)


def _load(source: Any, _: Given) -> Runnable:
    source = getattr(source, "model_proto", source)
    name, content = name_of(source), _content(source)
    file: Any = content
    if isinstance(content, bytes):
        file = io.BytesIO(content)
        file.name = name = "the model" if name == "<bytes>" else name
    model = read(file, STRUCTURE_ONLY)
    if model.format != "onnx" or _is_saved(content):
        raise OpscopeError(
            f"{name}: only ONNX files are run, and this is none; "
            "dump its tensors by name, or from Python, pass the live PyTorch module"
        )
    return _OnnxModel(Flow(model), name, content)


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


ONNX_RUNTIME = Runtime("onnxruntime", _accepts, _load)
