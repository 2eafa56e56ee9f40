"""ONNX's types, tensors and attributes as the IR's."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from msgspec.structs import replace

from opscope.ir import (
    Attribute,
    Dim,
    Model,
    Node,
    OpaqueType,
    SequenceType,
    TensorLiteral,
    TensorType,
    Type,
    Value,
)
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import float32
from opscope.readers.common.protobuf import text
from opscope.readers.formats.onnx import contents
from opscope.readers.formats.onnx.core import messages
from opscope.support.errors import warn
from opscope.support.words import quoted

# The names that onnx, onnxruntime and PyTorch's legacy exporter make up.
_INVENTED_DIM = re.compile(r"unk__\d+|_o\d+__d\d+|^[A-Z][\w/]+_dim_\d+$")
_RENAMED_DTYPES = {"float": "float32", "double": "float64", "undefined": None}
_FLOAT_VARIANT = re.compile(r"^(float\d+)(?=e)")  # float8_e4m3fn, as the other frameworks have it
_DTYPE_ATTRIBUTES = frozenset({"to", "dtype", "output_dtype"})
_BODY_ROLES = {"then_branch": "then", "else_branch": "else"}
_GRAPH_TYPES = (messages.AttributeProto.GRAPH, messages.AttributeProto.GRAPHS)


@cache
def dtype_name(code: int) -> str | None:
    known = code in messages.TensorProto.DataType.values()
    name = messages.TensorProto.DataType.Name(code).lower() if known else f"dtype{code}"
    return _RENAMED_DTYPES.get(name, _FLOAT_VARIANT.sub(r"\1_", name))


def value_type(proto: messages.TypeProto) -> Type | None:
    return _decode_type(proto.SerializeToString())


@lru_cache(maxsize=4096)
def _decode_type(encoded: bytes) -> Type | None:
    proto = messages.TypeProto.FromString(encoded)
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as which:
            tensor = getattr(proto, which)
            shape = tuple(map(dim, tensor.shape.dim)) if tensor.HasField("shape") else None
            layout = None if which == "tensor_type" else "sparse"
            return _shared_type(tensor.elem_type, shape, layout)
        case "sequence_type":
            return SequenceType(value_type(proto.sequence_type.elem_type))
        case "optional_type":
            return OpaqueType(f"optional {value_type(proto.optional_type.elem_type) or '?'}")
        case "map_type":
            key, item = dtype_name(proto.map_type.key_type), value_type(proto.map_type.value_type)
            return OpaqueType(f"map from {key} to {item or '?'}")
        case "opaque_type":
            parts = map(text, (proto.opaque_type.domain, proto.opaque_type.name or "opaque"))
            return OpaqueType(".".join(filter(None, parts)))
    return None


def dim(proto: messages.TensorShapeProto.Dimension) -> Dim:
    if proto.HasField("dim_value"):
        return proto.dim_value if proto.dim_value >= 0 else None
    name = text(proto.dim_param)
    return name if name and not _INVENTED_DIM.search(name) else None


def tensor_type(proto: messages.TensorProto) -> TensorType:
    shape = tuple([size if size >= 0 else None for size in proto.dims[:]])
    return _shared_type(proto.data_type, shape, None)


@lru_cache(maxsize=4096)
def _shared_type(dtype: int, shape: tuple[Dim, ...] | None, layout: str | None) -> TensorType:
    """Return one object for equal types, which then compare at a glance."""
    return TensorType(dtype_name(dtype), shape, layout)


def tensor(proto: messages.TensorProto) -> TensorLiteral:
    """Return a tensor's type, and its elements if they are few and in the file."""
    type = tensor_type(proto)
    size = type.size
    if (
        size is None
        or size > MAX_KEPT_ELEMENTS
        or proto.data_location == messages.TensorProto.EXTERNAL
    ):
        return TensorLiteral(type)
    if (data := contents.elements(proto.SerializeToString(), type)) is None:
        warn(f"the contents of the tensor {quoted(text(proto.name))} do not fit its type, {type}")
    return TensorLiteral(type, data)


def sparse_tensor(proto: messages.SparseTensorProto) -> TensorLiteral:
    return TensorLiteral(
        TensorType(dtype_name(proto.values.data_type), tuple(proto.dims), "sparse")
    )


def holds_graphs(attribute: messages.AttributeProto) -> bool:
    return attribute.type in _GRAPH_TYPES and not attribute.ref_attr_name


def bodies(attributes: Iterable[messages.AttributeProto]) -> dict[str, messages.GraphProto]:
    """Return the graphs in these attributes, by role."""
    found = {}
    for attribute in filter(holds_graphs, attributes):
        name = text(attribute.name)
        if attribute.type == messages.AttributeProto.GRAPH:
            found[_BODY_ROLES.get(name, name)] = attribute.g
        else:
            found |= {f"{name}[{index}]": graph for index, graph in enumerate(attribute.graphs)}
    return found


def named_attribute(proto: messages.AttributeProto) -> tuple[str, Attribute]:
    return _decode_attribute(proto.SerializeToString())


@lru_cache(maxsize=4096)
def _decode_attribute(encoded: bytes) -> tuple[str, Attribute]:
    proto = messages.AttributeProto.FromString(encoded)
    return text(proto.name), attribute(proto)


def attribute(proto: messages.AttributeProto) -> Attribute:
    """Return the value of any attribute but a graph."""
    if proto.ref_attr_name:
        return f"@{text(proto.ref_attr_name)}"
    type = _type_of(proto)
    if type == messages.AttributeProto.INT and proto.name in _DTYPE_ATTRIBUTES:
        return dtype_name(proto.i)
    if type not in _ATTRIBUTE_FIELDS:
        return None
    field, convert = _ATTRIBUTE_FIELDS[type]
    stored = getattr(proto, field)
    return tuple(map(convert, stored)) if type in _LISTS else convert(stored)


def _type_of(proto: messages.AttributeProto) -> int:
    """Return an attribute's type. The field that is set tells it where the file does not."""
    present = {field.name for field, _ in proto.ListFields()}
    types = [type for type, (field, _) in _ATTRIBUTE_FIELDS.items() if field in present]
    return types[0] if types and proto.type not in types else proto.type


def _type_text(proto: messages.TypeProto) -> str:
    return str(value_type(proto))


_LISTS: dict[int, tuple[str, Any]] = {
    messages.AttributeProto.INTS: ("ints", int),
    messages.AttributeProto.FLOATS: ("floats", float32),
    messages.AttributeProto.STRINGS: ("strings", text),
    messages.AttributeProto.TENSORS: ("tensors", tensor),
    messages.AttributeProto.SPARSE_TENSORS: ("sparse_tensors", sparse_tensor),
    messages.AttributeProto.TYPE_PROTOS: ("type_protos", _type_text),
}
_ATTRIBUTE_FIELDS: dict[int, tuple[str, Any]] = _LISTS | {
    messages.AttributeProto.INT: ("i", int),
    messages.AttributeProto.FLOAT: ("f", float32),
    messages.AttributeProto.STRING: ("s", text),
    messages.AttributeProto.TENSOR: ("t", tensor),
    messages.AttributeProto.SPARSE_TENSOR: ("sparse_tensor", sparse_tensor),
    messages.AttributeProto.TYPE_PROTO: ("tp", _type_text),
}


def respelled(model: Model) -> Iterator[Node | Value]:
    """Yield what version 1 of the JSON spelled otherwise: its dtypes had `float8e5m2`."""
    for value in model.values.values():
        if isinstance(value.type, TensorType) and _FLOAT_VARIANT.match(value.type.dtype or ""):
            dtype = _FLOAT_VARIANT.sub(r"\1_", value.type.dtype or "")
            yield replace(value, type=replace(value.type, dtype=dtype))
    for node in model.nodes.values():
        dtypes = {
            name: _FLOAT_VARIANT.sub(r"\1_", spelled)
            for name in _DTYPE_ATTRIBUTES
            if isinstance(spelled := node.attributes.get(name), str)
        }
        if dtypes:
            yield replace(node, attributes=node.attributes | dtypes)
