"""Sizes as expressions over those of the inputs, where onnx's own inference leaves them unknown."""

import importlib
from functools import partial

from opscope.ir import TensorType
from opscope.readers.formats.onnx import fields
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.shapes.walking import (
    all_graphs,
    all_nodes,
    declared_dims,
    graph_pairs,
)
from opscope.readers.input.sizes import SYMBOL
from opscope.support import guard

_MOST_OPS = 10_000
"""It takes up to a second for each 1,000 ops."""
_FEW_MISSING = 0.05
_LONGEST_EXPRESSION = 48


def would_help(model: messages.ModelProto, thorough: bool = False) -> bool:
    """Return whether more than a few float tensors have more unknown sizes than any input."""
    graph = model.graph
    if len(graph.node) > _MOST_OPS:
        return False
    if thorough:
        return True
    inputs = [fields.value_type(value.type) for value in graph.input]
    shapes = [type.shape for type in inputs if isinstance(type, TensorType)]
    if not shapes or None in shapes:
        return False
    given = max((shape or ()).count(None) for shape in shapes)
    types = (fields.value_type(value.type) for value in (*graph.value_info, *graph.output))
    floats = [it for it in types if isinstance(it, TensorType) and "float" in (it.dtype or "")]
    missing = sum(it.shape is None or it.shape.count(None) > given for it in floats)
    return missing > _FEW_MISSING * len(floats)


def complete(model: messages.ModelProto, content: bytes) -> None:
    """Fill in the model's unknown sizes. `content` is the model before any inference."""
    if guard.forks():
        importlib.import_module("onnx_shape_inference")  # once, and not in each child
    plain = messages.ModelProto.FromString(content)
    names = _with_plain_symbols(plain)
    _unlink_external_data(plain)
    seconds = 10 + len(plain.graph.node) / 500
    work = partial(_infer, plain.SerializeToString())
    result = guard.contained(work, seconds=seconds, memory=2 * 10**9)
    for graph, inferred in graph_pairs(model, messages.ModelProto.FromString(result)):
        own = {value.name: value for value in (*graph.value_info, *graph.output)}
        for value in (*inferred.value_info, *inferred.output):
            if value.type.HasField("tensor_type"):
                mine = own.get(value.name) or graph.value_info.add(name=value.name)
                _merge(mine.type, value.type.tensor_type, names)


def _infer(content: bytes) -> bytes:
    import logging

    import onnx_ir
    from onnx_shape_inference import infer_symbolic_shapes

    for library in ("onnx_ir", "onnx_shape_inference"):
        if not (logger := logging.getLogger(library)).handlers:
            logger.addHandler(logging.NullHandler())
    model = onnx_ir.from_proto(messages.ModelProto.FromString(content))
    inferred = infer_symbolic_shapes(model, warn_on_missing=False)
    return bytes(onnx_ir.to_proto(inferred).SerializeToString())


def _with_plain_symbols(model: messages.ModelProto) -> dict[str, str]:
    """Rename the inputs' sizes and forget all other symbols, so that no text of the file is parsed.

    Returns:
        The file's name for each new one.
    """
    given = (dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim)
    names = dict.fromkeys(dim.dim_param for dim in given if isinstance(fields.dim(dim), str))
    plain = {name: f"s{number}" for number, name in enumerate(names)}
    for dim in (dim for graph in all_graphs(model) for dim in declared_dims(graph)):
        if dim.dim_param in plain:
            dim.dim_param = plain[dim.dim_param]
        elif not isinstance(fields.dim(dim), int):
            dim.Clear()
    for function in model.functions:
        del function.value_info[:]
    return {new: old for old, new in plain.items()}


def _unlink_external_data(model: messages.ModelProto) -> None:
    """Leave the library no path from the model that it could open."""
    tensors = [tensor for graph in all_graphs(model) for tensor in graph.initializer]
    attributes = (attribute for node in all_nodes(model) for attribute in node.attribute)
    tensors += (tensor for it in attributes for tensor in (it.t, *it.tensors))
    for tensor in tensors:
        if tensor.data_location == tensor.EXTERNAL:
            del tensor.external_data[:]


def _merge(
    own: messages.TypeProto, inferred: messages.TypeProto.Tensor, names: dict[str, str]
) -> None:
    if own.WhichOneof("value") not in (None, "tensor_type"):
        return
    tensor = own.tensor_type
    tensor.elem_type = tensor.elem_type or inferred.elem_type
    if not inferred.HasField("shape"):
        return
    if not tensor.HasField("shape"):
        tensor.shape.CopyFrom(type(tensor.shape)(dim=[{} for _ in inferred.shape.dim]))
    if len(tensor.shape.dim) != len(inferred.shape.dim):
        return
    for mine, theirs in zip(tensor.shape.dim, inferred.shape.dim, strict=True):
        size = fields.dim(theirs) if fields.dim(mine) is None else None
        if isinstance(size, int):
            mine.dim_value = size
        elif size and len(size) <= _LONGEST_EXPRESSION and names.keys() >= {*SYMBOL.findall(size)}:
            mine.dim_param = SYMBOL.sub(lambda found: names[found[0]], size)
