"""Stored tensors, with as much of their contents as a reading asks for."""

from collections.abc import Iterator
from typing import NamedTuple

from opscope.ir import Element, TensorType
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.readers.formats.onnx import contents, fields
from opscope.readers.formats.onnx.core import messages
from opscope.readers.input.source import Source
from opscope.readers.input.streams import digest_of

_Attribute = messages.AttributeProto
_AnyTensor = messages.TensorProto | messages.SparseTensorProto
_PLAIN_CONSTANTS = {
    "value_int": (messages.TensorProto.INT64, "int64_data", "i"),
    "value_ints": (messages.TensorProto.INT64, "int64_data", "ints"),
    "value_float": (messages.TensorProto.FLOAT, "float_data", "f"),
    "value_floats": (messages.TensorProto.FLOAT, "float_data", "floats"),
    "value_string": (messages.TensorProto.STRING, "string_data", "s"),
    "value_strings": (messages.TensorProto.STRING, "string_data", "strings"),
}


class Stored(NamedTuple):
    """An initializer, or the result of a Constant."""

    type: TensorType
    data: tuple[Element, ...] | None
    digest: str = ""


def read(proto: _AnyTensor, source: Source, *, is_weight: bool = False) -> Stored:
    """Return a tensor's type, and its elements or, if `source.hashing` asks for it, its digest."""
    everything = source.hashing == "everything"
    if isinstance(proto, messages.SparseTensorProto):
        literal, values = fields.sparse_tensor(proto), proto.values
    elif everything and contents.is_external(proto) and _is_small(proto):
        literal, values = fields.tensor(contents.with_external_data(proto, source)), proto
    else:
        literal, values = fields.tensor(proto), proto
    if literal.data is not None:
        return Stored(literal.type, literal.data)
    wanted = everything or _is_small(values) or (source.hashing == "constants" and not is_weight)
    return Stored(literal.type, None, _digest(proto, source) if wanted else "")


def type_of(proto: _AnyTensor) -> TensorType:
    return (
        fields.sparse_tensor(proto).type
        if isinstance(proto, messages.SparseTensorProto)
        else fields.tensor_type(proto)
    )


def of_constant(attribute: _Attribute) -> _AnyTensor | None:
    """Return a Constant's result as a tensor, whichever attribute holds it."""
    if attribute.ref_attr_name:
        return None
    if attribute.name == "value" and attribute.HasField("t"):
        return attribute.t
    if attribute.name == "sparse_value" and attribute.HasField("sparse_tensor"):
        return attribute.sparse_tensor
    if attribute.name not in _PLAIN_CONSTANTS:
        return None
    dtype, list_field, field = _PLAIN_CONSTANTS[attribute.name]
    tensor, value = messages.TensorProto(data_type=dtype), getattr(attribute, field)
    if isinstance(value, int | float | bytes):
        value = [value]
    else:
        tensor.dims.append(len(value))
    getattr(tensor, list_field).extend(value)
    return tensor


def digests_in(attribute: _Attribute, source: Source) -> tuple[str, ...]:
    """Return the digests of the tensors in an attribute, as a `TensorLiteral` has none."""
    return tuple(_digest(tensor, source)[:16] for tensor in _tensors_in(attribute))


def _tensors_in(attribute: _Attribute) -> Iterator[_AnyTensor]:
    yield from (getattr(attribute, f) for f in ("t", "sparse_tensor") if attribute.HasField(f))
    yield from attribute.tensors
    yield from attribute.sparse_tensors


def _is_small(tensor: messages.TensorProto) -> bool:
    size = fields.tensor_type(tensor).size
    return size is not None and size <= MAX_KEPT_ELEMENTS


def _digest(proto: _AnyTensor, source: Source) -> str:
    """Return a tensor's digest, or nothing if it would take external data that is not asked for."""
    parts = [proto] if isinstance(proto, messages.TensorProto) else [proto.values, proto.indices]
    if source.hashing != "everything" and any(map(contents.is_external, parts)):
        return ""
    digests = [contents.digest(part, source) for part in parts]
    if len(parts) == 1 or not all(digests):
        return min(digests)
    types = map(str, map(fields.tensor_type, parts))
    return digest_of(" ".join([*digests, *types]).encode())
