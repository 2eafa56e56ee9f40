"""OpenVINO on one device."""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opscope.running.closeness import BFLOAT16, FLOAT16, FLOAT32
from opscope.running.engine import Engine, Failures, Loaded, Profiled, Settings, repeat
from opscope.running.tensors import Array, dtype_named
from opscope.support.errors import OpscopeError, import_extra
from opscope.support.words import quoted

_PRECISIONS = {"f32": FLOAT32, "f16": FLOAT16, "bf16": BFLOAT16}
_HINT = "INFERENCE_PRECISION_HINT"
_NOISE = re.compile(
    r"(Exception from|Check '.*' failed at) \S+:\d+:|-- |FrontEnd API failed with \w+:"
    r"|To facilitate the conversion of unsupported(?s:.*)"
)


class OpenVinoEngine(Engine):
    failures = Failures("OpenVINO", _NOISE)

    def __init__(self, settings: Settings) -> None:
        if "openvino" not in sys.modules:  # importing its converter reports to its makers
            sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        self._module = import_extra("openvino", "openvino", "running a model in OpenVINO")
        core, device = self._module.Core(), settings.device.upper() or "CPU"
        if device != "CPU" and not any(it.startswith(device) for it in core.available_devices):
            known = ", ".join(core.available_devices)
            raise OpscopeError(f"OpenVINO has no device {quoted(device)} here, only {known}")
        self._core, self._device = core, device
        own = self._precision()
        asked = FLOAT32.name if settings.is_plain else settings.precision
        with self.failures.explained(f"asking for {asked}"):
            for hint in (hint for hint, it in _PRECISIONS.items() if it.name == asked):
                core.set_property(device, {_HINT: hint})
            if settings.is_plain:  # else it quantizes the operands of compressed weights
                core.set_property(device, {"EXECUTION_MODE_HINT": "ACCURACY"})
        self.precision = _PRECISIONS[self._precision()]
        if asked and asked != self.precision.name:
            raise OpscopeError(f"OpenVINO does not compute in {asked} on this {device}")
        self.where = f"OpenVINO {self._module.get_version().partition('-')[0]} on {device}"
        if settings.is_plain and own != "f32":
            self.remark = f" (by default in {_PRECISIONS[own].name}: check that with --on openvino)"

    def load(self, path: Path) -> Loaded:
        return partial(self._run, self._compiled(path))

    def profile(self, path: Path, arrays: dict[str, Array], folder: Path) -> Profiled:
        compiled = self._compiled(path, PERF_COUNT=True)
        repeat(partial(self._fed(compiled, arrays).infer))
        self._module.serialize(compiled.get_runtime_model(), graph := folder / "runtime.xml")
        return Profiled(graph)

    def _precision(self) -> str:
        name: str = self._core.get_property(self._device, _HINT).get_type_name()
        return name if name in _PRECISIONS else "f32"

    def _compiled(self, path: Path, **settings: object) -> Any:
        return self._core.compile_model(self._core.read_model(path), self._device, settings)

    def _fed(self, compiled: Any, arrays: dict[str, Array]) -> Any:
        """Return a new request, which has no state left from an earlier run."""
        request, in_order = compiled.create_infer_request(), [*arrays.values()]
        for at, port in enumerate(compiled.inputs):
            names = port.get_node().get_friendly_name(), *port.get_names()
            array = next((arrays[it] for it in names if it in arrays), in_order[at])
            request.set_input_tensor(at, self._tensor(array))
        return request

    def _tensor(self, array: Array) -> Any:
        if array.dtype.name == "bfloat16":
            return self._module.Tensor(
                array.view(np.uint16).copy(), array.shape, self._module.Type.bf16
            )
        return self._module.Tensor(
            np.array(array, str if array.dtype == object else None, order="C")
        )

    def _run(self, compiled: Any, arrays: dict[str, Array]) -> list[Array]:
        (request := self._fed(compiled, arrays)).infer()
        return [_array(it) for it in request.output_tensors]


def _array(tensor: Any) -> Array:
    type = tensor.element_type.get_type_name()
    if type == "string":
        return np.asarray(tensor.str_data, object)
    array = np.array(tensor.data)
    return array.view(dtype_named("bfloat16")) if type == "bf16" else array
