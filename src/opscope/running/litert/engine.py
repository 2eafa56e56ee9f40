"""LiteRT's interpreter on the CPU, with or without the XNNPACK delegate."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from opscope.running.closeness import FLOAT32
from opscope.running.engine import Engine, Failures, Loaded, Settings
from opscope.running.tensors import Array
from opscope.support.errors import OpscopeError, import_extra


class LiteRtEngine(Engine):
    failures = Failures("LiteRT")

    def __init__(self, settings: Settings) -> None:
        if settings.device.upper() not in ("", "CPU", "XNNPACK"):
            raise OpscopeError(
                "LiteRT's interpreter runs only on the CPU here; leave out the device"
            )
        if settings.precision not in ("", FLOAT32.name):
            raise OpscopeError("LiteRT computes in a model's dtypes; convert the model")
        import_extra("ai_edge_litert", "litert", "running a TFLite model")
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        kernels = plain if settings.is_plain else OpResolverType.AUTO
        self._interpreter = partial(Interpreter, experimental_op_resolver_type=kernels)
        delegate = "without" if settings.is_plain else "with"
        self.where = f"LiteRT {version('ai-edge-litert')} {delegate} XNNPACK, on CPU"

    def load(self, path: Path) -> Loaded:
        return partial(_run, self._interpreter(str(path)))

    def bare_run(self, path: Path, arrays: dict[str, Array]) -> Callable[[], object]:
        _run(interpreter := self._interpreter(str(path)), arrays)
        return interpreter.invoke  # type: ignore[no-any-return]


def _run(interpreter: Any, arrays: dict[str, Array]) -> list[Array]:
    pairs = [*zip(interpreter.get_input_details(), arrays.values(), strict=True)]
    for details, array in pairs:
        if tuple(details["shape"]) != array.shape:
            interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    interpreter.reset_all_variables()
    for details, array in pairs:
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return [np.asarray(interpreter.get_tensor(it["index"])) for it in outputs]
