"""The messages of MindIR, and the types, attributes and constants in them."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from opscope.ir import (
    Attribute,
    OpaqueType,
    ScalarType,
    SequenceType,
    TensorLiteral,
    TensorType,
    TokenType,
    TupleType,
    Type,
)
from opscope.ir.numbers import float32, unpacked
from opscope.readers.common.protobuf import Shape, seek_field, span, text, without_bulk
from opscope.readers.common.schemas import declare
from opscope.readers.common.unread import opaque
from opscope.readers.formats.mindspore import anf
from opscope.readers.formats.mindspore.printed_values import scalar_constant, tuple_constant
from opscope.readers.input import streams
from opscope.readers.input.source import Source

_DATA, _SPAN = 9, 1000
_MESSAGES = {
    "Model": """
        1 ir_version:string 2 producer:string 3 producer_version:string 4 domain:string
        5 version:string 6 doc:string 7 graph:Graph 8 functions:Graph* 9 preprocessor:bytes
        10 little_endian:bool 11 parallel_layouts:bytes 12 primitives:Primitive*
        13 format_version:int64 14 user_info:bytes*""",
    "Graph": """
        1 nodes:Node* 2 name:string 3 weights:Tensor* 4 doc:string 5 inputs:Value* 6 outputs:Value*
        7 bprop_hash:string 8 flags:bytes* 9 bprop_file:string""",
    "Value": """
        1 name:string 2 tensors:Tensor* 3 doc:string 4 denotation:string 5 attribute:Attribute""",
    "Node": """
        1 inputs:string* 2 outputs:string* 3 name:string 4 op:string 5 attributes:Attribute*
        6 doc:string 7 scope:string 8 own_attributes:Attribute* 9 primal_attributes:Attribute*""",
    "Primitive": "1 name:string 2 op:string 3 attributes:Attribute* 4 instance:string 5 kind:int32",
    "Attribute": """
        1 name:string 2 f:float 3 i:int64 4 d:double 5 s:bytes 6 tensor:bytes 7 graph:bytes
        8 floats:float* 9 doubles:double* 10 ints:int64* 11 strings:bytes* 12 tensors:Tensor*
        13 graphs:bytes* 14 doc:string 15 reference:string 16 type:int32 17 values:Attribute*
        18 sequence:Sequence 19 functor:bytes 20 scalar_graph:bytes""",
    "Sequence": "1 has_any_length:bool 2 item:Attribute",
    "Tensor": f"""
        1 dims:int64* 2 dtype:int32 7 name:string 8 doc:string {_DATA} data:bytes
        12 external:External 13 key:string 14 least_dims:int64* 15 most_dims:int64*
        16 compression:int32 17 quantization:bytes* {_SPAN} span:string""",
    "External": "1 location:string 2 offset:int64 3 length:int64",
}
_SCALAR_NAMES = """
    float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64
    complex128 bfloat16"""
_SCALARS = dict(enumerate(_SCALAR_NAMES.split(), 1))
_DTYPES = _SCALARS | {17: "float64", 18: "int4"}
_TENSORS, _TUPLE, _LIST, _DICT, _U_MONAD, _IO_MONAD, _NONE = range(19, 26)
_CLOSURES = range(26, 30)
_NAMED = {33: "ClassType", 34: "NameSpace", 35: "Symbol"}


def parse(source: Source) -> Any:
    """Return the file's model. In place of its bulk data, a large tensor has its `span`."""
    tensor = Shape(bulk=frozenset({_DATA}), span_field=_SPAN)
    attribute = Shape({12: tensor})
    attribute.nested[17] = attribute
    graph = Shape({1: Shape({5: attribute}), 3: tensor})
    model = Shape({7: graph, 8: graph, 12: Shape({3: attribute})})
    return parser()(without_bulk(source.stream(), source.size, model))


@cache
def parser() -> Callable[[bytes], Any]:
    return declare("mindir", _MESSAGES)


def tensor_type(tensor: Any) -> TensorType:
    shape = None if -2 in tensor.dims else tuple(None if n < 0 else n for n in tensor.dims)
    facts = {
        "at least": list(tensor.least_dims),
        "at most": list(tensor.most_dims),
        "compression": tensor.compression,
        "quantization": tensor.quantization and opaque(list(tensor.quantization)),
    }
    details = ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact)
    dtype = _DTYPES.get(tensor.dtype, f"dtype{tensor.dtype}") if tensor.dtype else None
    return TensorType(dtype, shape, details=details or None)


def type_of(attribute: Any) -> Type | None:
    """Return the type that an attribute describes."""
    kind = attribute.type
    if kind == _TENSORS and attribute.tensors:
        return tensor_type(attribute.tensors[0])
    if kind in (_TUPLE, _LIST):
        if attribute.sequence.has_any_length:
            return SequenceType(type_of(attribute.sequence.item))
        return TupleType(tuple(map(type_of, attribute.values)))
    if kind in (_U_MONAD, _IO_MONAD):
        return TokenType()
    if kind in _CLOSURES:
        return OpaqueType("function")
    if kind in _SCALARS:
        return ScalarType(_SCALARS[kind])
    return None if kind in (0, _NONE) else OpaqueType(f"kind {kind}")


def value_of(attribute: Any) -> Attribute:
    """Return an attribute's value. Inside a tuple, a scalar is in the list fields."""
    kind, dtype = attribute.type, _SCALARS.get(attribute.type, "")
    if kind in (_TUPLE, _LIST):
        return tuple(map(value_of, attribute.values))
    if kind == _DICT:
        return tuple((text(item.name), *map(value_of, item.values)) for item in attribute.values)
    if kind == _TENSORS and len(attribute.tensors) == 1:
        type = tensor_type(tensor := attribute.tensors[0])
        return (
            type.dtype
            if _is_a_dtype(attribute)
            else TensorLiteral(type, unpacked(tensor.data, type))
        )
    if dtype == "string" or kind in _NAMED:
        return text(next(iter(attribute.strings), attribute.s))
    if dtype == "float32":
        return float32(next(iter(attribute.floats), attribute.f))
    if dtype == "float64":
        return float(next(iter(attribute.doubles), attribute.d))
    if dtype == "bool" or "int" in dtype:
        number = int(next(iter(attribute.ints), attribute.i))
        return bool(number) if dtype == "bool" else number
    return None if kind == _NONE else f"kind {kind} {opaque(attribute.SerializeToString())}"


def _is_a_dtype(attribute: Any) -> bool:
    """Return whether a tensor stands for its dtype, which the exporter writes without data."""
    (tensor,) = attribute.tensors
    has_contents = tensor.dims or tensor.data or tensor.span or tensor.HasField("external")
    return text(attribute.reference).startswith("type") or not has_contents


def constant(attribute: Any, source: Source) -> anf.Constant:
    kind, reference = attribute.type, text(attribute.reference)
    if kind in (_U_MONAD, _IO_MONAD) or "Monad" in reference:
        return anf.Constant(
            TokenType(), "IO" if kind == _IO_MONAD or "IOMonad" in reference else "U"
        )
    value, hashes = value_of(attribute), digests(attribute, source)
    if isinstance(value, TensorLiteral):
        return anf.Constant(value.type, value.data, "".join(hashes))
    if isinstance(value, tuple):
        digest = opaque((value, hashes)) if all(hashes) else ""
        return tuple_constant(value) or anf.Constant(type_of(attribute), None, digest)
    if kind in _NAMED:
        return anf.Constant(OpaqueType(_NAMED[kind]), value)
    if value is None:
        return anf.Constant(OpaqueType("None"), "None")
    return scalar_constant(value, _SCALARS.get(kind))


def digests(attribute: Any, source: Source) -> tuple[str, ...]:
    """Return a digest, empty if it is not asked for, of each tensor that `value_of` cannot keep."""
    return tuple(
        digest(tensor, source, is_weight=False)
        for tensor in _tensors_in(attribute)
        if unpacked(tensor.data, tensor_type(tensor)) is None
    )


def _tensors_in(attribute: Any) -> Iterator[Any]:
    attributes = [attribute]
    for one in attributes:
        attributes += one.values
        if len(one.tensors) > 1 or (one.tensors and not _is_a_dtype(one)):
            yield from one.tensors


def digest(tensor: Any, source: Source, *, is_weight: bool) -> str:
    """Return the hash of a tensor's bytes, or nothing if `source.hashing` spares them."""
    is_external = tensor.HasField("external")
    if (is_weight or is_external) and source.hashing != "everything":
        return ""
    if is_external:
        read = partial(streams.digest_at, tensor.external.offset, tensor.external.length)
        return source.from_sidecar(text(tensor.external.location), read) or ""
    if (place := span(tensor.span)) is None:
        return streams.digest_of(tensor.data) if tensor.HasField("data") else ""
    if source.hashing == "nothing":
        return ""
    length = seek_field(file := source.stream(), place, _DATA)
    return streams.digest(file, length or 0)
