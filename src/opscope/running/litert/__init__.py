"""Running TFLite models in LiteRT."""

from pathlib import Path

from opscope.running.engine import Engine, Settings
from opscope.running.runtime import Runtime
from opscope.running.sliced import Cutter, SlicedFile
from opscope.support.errors import import_extra


class _TfliteModel(SlicedFile):
    suffix = ".tflite"

    def cutter(self, path: Path) -> Cutter:
        import_extra("ai_edge_litert", "litert", "cutting a TFLite model")
        from opscope.running.litert.cutter import TfliteCutter

        return TfliteCutter(self.wiring, path)

    def engine(self, settings: Settings) -> Engine:
        return _engine(settings)


def _engine(settings: Settings) -> Engine:
    from opscope.running.litert.engine import LiteRtEngine

    return LiteRtEngine(settings)


LITERT = Runtime("litert", ("tflite",), _TfliteModel, _engine)
