"""Sessions that take and give tensors of any dtype, also those that NumPy lacks."""

import os
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from opscope.readers.common.protobuf import text
from opscope.running.onnx import runtime
from opscope.running.onnx.cutting import EmptySequence, described
from opscope.running.onnx.file import OnnxFile, is_plain
from opscope.running.program import Tensor
from opscope.running.tensors import Array

_MOST_THREADS = 4  # each session has its own
_WIDENED = "/as float32"


class Session:
    """A session for a few ops. Results in dtypes that it cannot hand to NumPy travel as float32."""

    def __init__(self, content: bytes, is_large: bool, is_optimised: bool = False) -> None:
        options = runtime.session_options(is_optimised)
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.intra_op_num_threads = min(os.cpu_count() or 1, _MOST_THREADS) if is_large else 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = runtime.session(content, options)
        self._types = [output.type for output in self._session.get_outputs()]
        self._dtypes = list(map(_odd_dtype, self._types))
        if any(it is not None for it in self._dtypes):
            model = onnx.ModelProto.FromString(content)
            for output, dtype in zip(model.graph.output, self._dtypes, strict=True):
                if dtype is not None:
                    name, output.name = output.name, output.name + _WIDENED
                    cast = helper.make_node("Cast", [name], [output.name], to=TensorProto.FLOAT)
                    model.graph.node.append(cast)
            self._session = runtime.session(model.SerializeToString(), options)

    def run(self, feeds: dict[str, Tensor]) -> list[Tensor]:
        return list(map(_restored, self._session.run(None, feeds), self._types))


class WholeSession:
    """A session for a whole model, with any of its values as outputs."""

    def __init__(
        self,
        file: OnnxFile,
        outputs: list[str],
        is_optimised: bool,
        provider: runtime.Provider = runtime.CPU,
    ) -> None:
        self.outputs, additions = outputs, onnx.ModelProto()
        codes = {text(it.name): it.type.tensor_type.elem_type for it in file.proto.graph.output}
        self._names, self._types = [], []
        for name in outputs:
            code = codes.get(name)
            self._types.append(f"tensor({TensorProto.DataType.Name(code)})" if code else "")
            if _odd_dtype(self._types[-1]) is not None:
                cast = helper.make_node("Cast", [name], [name + _WIDENED], to=TensorProto.FLOAT)
                additions.graph.node.append(cast)
                name += _WIDENED
            if name not in codes:
                additions.graph.output.add(name=name)
            self._names.append(name)
        options = runtime.session_options(is_optimised)
        options.enable_cpu_mem_arena = False  # it would keep each trial's memory
        self._session = runtime.whole_session(
            file, options, additions.SerializeToString(), provider
        )

    def run(self, feeds: dict[str, Array]) -> list[Tensor]:
        made = self._session.run(self._names, {name: _fed(it) for name, it in feeds.items()})
        return list(map(_restored, made, self._types))


def _fed(array: Array) -> Any:
    if is_plain(array.dtype):
        return np.asarray(array, order="C")
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    bits = np.asarray(array, order="C").view(f"u{array.itemsize}")
    return runtime.onnxruntime().OrtValue.ortvalue_from_numpy_with_onnx_type(bits, code)


def _restored(tensor: Tensor, type_name: str) -> Tensor:
    """Return a result in the type that it has in the model."""
    if isinstance(tensor, list) and not tensor:
        tensor = EmptySequence()
        tensor.dtype = _element_type(type_name) or tensor.dtype
    elif isinstance(tensor, np.ndarray) and (dtype := _odd_dtype(type_name)) is not None:
        return tensor.astype(dtype)
    return tensor


def _element_type(type_name: str) -> int:
    name = text(type_name).rpartition("(")[2].rstrip(")").upper()
    return TensorProto.DataType.Value(name) if name in TensorProto.DataType.keys() else 0  # noqa: SIM118


@cache
def _odd_dtype(type_name: str) -> np.dtype[Any] | None:
    if not (type_name.startswith("tensor(") and (code := _element_type(type_name))):
        return None
    dtype = helper.tensor_dtype_to_np_dtype(code)
    return None if is_plain(dtype) else dtype


def declared(graph: onnx.GraphProto, name: str, tensor: Tensor) -> tuple[str, Tensor]:
    """Make a tensor an input of the graph, and return the name and the form in which to feed it."""
    if isinstance(tensor, np.ndarray) and not is_plain(tensor.dtype):
        dtype = helper.np_dtype_to_tensor_dtype(tensor.dtype)
        graph.node.insert(0, helper.make_node("Cast", [name + _WIDENED], [name], to=dtype))
        name, tensor = name + _WIDENED, as_declared(tensor)
    graph.input.append(described(name, tensor))
    return name, tensor


def as_declared(tensor: Tensor) -> Tensor:
    is_odd = isinstance(tensor, np.ndarray) and not is_plain(tensor.dtype)
    return tensor.astype(np.float32) if is_odd else tensor
