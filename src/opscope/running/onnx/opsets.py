"""Brings an op into a model of another opset, as quantizers often raise it."""

import onnx
from onnx import defs, helper, version_converter

from opscope.ir import Node, TensorType
from opscope.running.onnx.cutting import Parts, with_inner
from opscope.running.tensors import dtype_named
from opscope.support.errors import OpscopeError, one_line
from opscope.support.words import quoted

_STANDARD = "", "ai.onnx"


def converted(
    part: onnx.ModelProto, source: Parts, op: Node, target: onnx.ModelProto
) -> onnx.ModelProto:
    """Return a model of one op as the target's opset spells it."""
    before, after = _version(part), _version(target)
    types = {node.op_type for node in with_inner(part.graph.node) if node.domain in _STANDARD}
    if before == after or all(_since(it, before) == _since(it, after) for it in types):
        return part
    wiring = source.wiring
    for id in wiring.taken(op):
        type = wiring.model.values[id].type
        is_outside = id in wiring.passed or wiring.name(id) in source.literals
        if is_outside and isinstance(type, TensorType) and type.dtype:
            code = helper.np_dtype_to_tensor_dtype(dtype_named(type.dtype))
            part.graph.input.append(
                helper.make_tensor_value_info(wiring.name(id), code, type.shape)
            )
    part.graph.output.extend(onnx.ValueInfoProto(name=it) for it in part.graph.node[0].output if it)
    try:
        return version_converter.convert_version(part, after)
    except (RuntimeError, version_converter.ConvertError) as error:
        raise OpscopeError(
            f"{op.op} {quoted(op.name)} cannot go from opset {before} to {after} "
            f"({one_line(error)}); export OLD at opset {after}"
        ) from None


def _version(model: onnx.ModelProto) -> int:
    return max((it.version for it in model.opset_import if it.domain in _STANDARD), default=1)


def _since(op_type: str, version: int) -> int | None:
    return defs.get_schema(op_type, version).since_version if defs.has(op_type, version) else None
