"""Fixed sizes that only follow from arithmetic on shapes, such as `Expand(x, Where(...))`.

onnx's inference takes the ops one at a time here, with the small tensors computed in between.
"""

import math
import re
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from opscope.support import guard

_LARGEST_COMPUTED = 256
_COMPUTED = frozenset(
    """Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Div Equal Expand
    Flatten Floor Gather Greater GreaterOrEqual Identity Less LessOrEqual Max Min Mod Mul Neg
    Not Or Range ReduceMax ReduceMin ReduceProd ReduceSum Reshape Slice Split Sqrt Squeeze
    Sub Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
# onnxruntime's own ops, which onnx has no schemas for.
_KEEPS_ITS_TYPE = re.compile(r"(Skip)?(Simplified)?LayerNormalization|(Bias|Fast|Quick)?Gelu")
_INFERRED_AS = {"FusedConv": "Conv", "FusedGemm": "Gemm", "FusedMatMul": "MatMul"}
_INFERRED_AS |= {
    "GreaterOrEqual": "Greater",
    "LessOrEqual": "Less",
}  # only functions, in old opsets


def complete(model: onnx.ModelProto, content: bytes) -> None:
    """Fill in the main graph's sizes. `content` is the model with numbers for its inputs' sizes."""
    work = partial(_infer, model.SerializeToString(), content)
    seconds = 10 + len(model.graph.node) / 200
    found = onnx.GraphProto.FromString(guard.contained(work, seconds=seconds, memory=10**9))
    own = {value.name: value for value in (*model.graph.value_info, *model.graph.output)}
    for value in found.value_info:
        (own.get(value.name) or model.graph.value_info.add()).CopyFrom(value)


def _infer(typed: bytes, pinned: bytes) -> bytes:
    model, given = map(onnx.ModelProto.FromString, (typed, pinned))
    return _Walk(model, given.graph).run().SerializeToString()


class _Walk:
    def __init__(self, model: onnx.ModelProto, pinned: onnx.GraphProto) -> None:
        graph = self._graph = model.graph
        self._opsets = {it.domain.removesuffix("ai.onnx"): it.version for it in model.opset_import}
        described = (*graph.value_info, *graph.output, *pinned.input)
        self._types = {value.name: value.type for value in described}
        self._data: dict[str, onnx.TensorProto] = {}
        for tensor in graph.initializer:
            self._keep(tensor.name, tensor)

    def run(self) -> onnx.GraphProto:
        """Return a graph that holds only the types that were found."""
        found = onnx.GraphProto()
        for node in self._graph.node:
            with suppress(Exception):  # the op's results stay as unknown as they were
                if lacking := [name for name in node.output if name and self._shape(name) is None]:
                    for name, type in self._infer(node).items():
                        if name in lacking and _fixed_shape(type) is not None:
                            self._types[name] = type
                            found.value_info.add(name=name, type=type)
                self._compute(node)
        return found

    def _shape(self, name: str) -> list[int] | None:
        return _fixed_shape(self._types[name]) if name in self._types else None

    def _keep(self, name: str, tensor: onnx.TensorProto) -> None:
        self._types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if math.prod(tensor.dims) <= _LARGEST_COMPUTED and tensor.data_location != tensor.EXTERNAL:
            self._data[name] = tensor

    def _infer(self, node: onnx.NodeProto) -> dict[str, onnx.TypeProto]:
        is_runtimes = node.domain == "com.microsoft"
        if node.domain and not is_runtimes:
            return {}
        if _KEEPS_ITS_TYPE.fullmatch(node.op_type):  # the fourth result is the sum before it
            return dict.fromkeys(node.output[::3], self._types[node.input[0]])
        op = (
            _INFERRED_AS[node.op_type]
            if is_runtimes
            else _INFERRED_AS.get(node.op_type, node.op_type)
        )
        schema = onnx.defs.get_schema(op, self._opsets[""])
        settings = [it for it in node.attribute if it.name in schema.attributes]
        if any(it.i and it.name.startswith("trans") for it in node.attribute if it not in settings):
            return {}
        operands = node.input[: schema.max_input]
        plain = onnx.NodeProto(op_type=op, input=operands, output=node.output, attribute=settings)
        types = {name: self._types[name] for name in operands if name}
        data = {name: self._data[name] for name in operands if name in self._data}
        opsets = [helper.make_opsetid("", self._opsets[""])]
        return shape_inference.infer_node_outputs(schema, plain, types, data, opset_imports=opsets)

    def _compute(self, node: onnx.NodeProto) -> None:
        if node.domain:
            return
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            self._keep(node.output[0], node.attribute[0].t)
            return
        shapes = [self._shape(name) for name in node.output]
        if any(shape is None or math.prod(shape) > _LARGEST_COMPUTED for shape in shapes):
            return
        operands: dict[str, Any]
        if node.op_type in ("Shape", "Size") and (shape := self._shape(node.input[0])) is not None:
            operands = {node.input[0]: np.broadcast_to(False, shape)}
        elif node.op_type in _COMPUTED:
            operands = {it: numpy_helper.to_array(self._data[it]) for it in node.input if it}
        else:
            return
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(node, opsets=self._opsets).run(None, operands)
        for name, array in zip(node.output, results, strict=True):
            self._keep(name, numpy_helper.from_array(np.asarray(array)))


def _fixed_shape(type: onnx.TypeProto) -> list[int] | None:
    dims = type.tensor_type.shape.dim
    is_fixed = all(dim.HasField("dim_value") and dim.dim_value >= 0 for dim in dims)
    return (
        [dim.dim_value for dim in dims] if type.tensor_type.HasField("shape") and is_fixed else None
    )
