"""Running OpenVINO's IR, and ONNX models, in OpenVINO."""

from pathlib import Path

from opscope.running.engine import Engine, Settings
from opscope.running.runtime import Runtime
from opscope.running.sliced import Cutter, SlicedFile


class _IrModel(SlicedFile):
    suffix = ".xml"

    def cutter(self, path: Path) -> Cutter:
        from opscope.running.openvino.cutter import IrCutter

        return IrCutter(self.wiring, path)

    def engine(self, settings: Settings) -> Engine:
        return _engine(settings)


def _engine(settings: Settings) -> Engine:
    from opscope.running.openvino.engine import OpenVinoEngine

    return OpenVinoEngine(settings)


OPENVINO = Runtime("openvino", ("openvino", "onnx"), _IrModel, _engine)
