"""Running ONNX models in onnxruntime. All of it belongs in a child; see `running/capped.py`."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from opscope.ir.kinds import Kind
from opscope.running.engine import Engine, Settings
from opscope.running.program import Program
from opscope.running.runtime import ModelFile, Runtime


class _OnnxModel(ModelFile):
    suffix = ".onnx"
    _is_optimised = False

    def optimised(self) -> Self | None:
        """Ops between Dequantize and Quantize then become integer kernels, which may saturate."""
        if not any(it.kind == Kind.DEQUANTIZE for it in self.flow.model.traits.values()):
            return None
        found = copy.copy(self)
        found._is_optimised = True
        return found

    @contextmanager
    def opened(self) -> Iterator[Program]:
        from opscope.running.onnx.file import open_onnx
        from opscope.running.onnx.program import OnnxProgram

        with open_onnx(self.content) as file:
            yield OnnxProgram(self.wiring, self.name, file, self._is_optimised)


def _engine(settings: Settings) -> Engine:
    from opscope.running.onnx.engine import OnnxEngine

    return OnnxEngine(settings)


ONNX_RUNTIME = Runtime("onnxruntime", ("onnx",), _OnnxModel, _engine)
