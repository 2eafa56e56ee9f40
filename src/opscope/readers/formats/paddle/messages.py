"""The messages of Paddle's ProgramDesc, and the types and attributes in them."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from opscope.ir import Attribute, OpaqueType, SequenceType, TensorType, Type
from opscope.ir.numbers import float32
from opscope.readers.common.protobuf import text
from opscope.readers.common.schemas import Schema
from opscope.readers.common.unread import opaque

_MESSAGES = {
    "Program": "1 blocks:Block* 4 version:Version 5 op_versions:OpVersions",
    "Version": "1 number:int64",
    "OpVersions": "1 pairs:OpVersion*",
    "OpVersion": "1 op:string 2 version:Version",
    "Block": "1 index:int32 2 parent:int32 3 variables:Variable* 4 ops:Op* 5 forward_block:int32",
    "Op": "1 inputs:Slot* 2 outputs:Slot* 3 type:string 4 attributes:Attribute* 5 is_target:bool",
    "Slot": "1 role:string 2 names:string*",
    "Attribute": """
        1 name:string 2 type:int32 3 int:int32 4 float:float 5 string:string 6 ints:int32*
        7 floats:float* 8 strings:string* 10 bool:bool 11 bools:bool* 12 block:int32 13 long:int64
        14 blocks:int32* 15 longs:int64* 16 doubles:double* 17 var:string 18 vars:string*
        19 double:double 20 scalar:Scalar 21 scalars:Scalar*""",
    "Scalar": "1 type:int32 2 bool:bool 3 int:int64 4 double:double 5 complex:Complex",
    "Complex": "1 real:double 2 imaginary:double",
    "Variable": """
        1 name:string 2 type:VariableType 3 persistable:bool 4 checks_feed:bool 5 is_parameter:bool
        6 stops_gradient:bool 7 attributes:VariableAttribute*""",
    "VariableAttribute": "1 name:string 2 type:int32 3 int:int32 4 string:string 5 ints:int32*",
    "VariableType": """
        1 kind:int32 2 selected_rows:Tensor 3 dense:Dense 4 array:Dense 5 reader:bytes 7 tuple:bytes
        8 string:bytes 9 strings:bytes 10 vocabulary:bytes 11 sparse_coo:Tensor
        12 sparse_csr:Tensor""",
    "Dense": "1 tensor:Tensor 2 lod_level:int32",
    "Tensor": "1 dtype:int32 2 dims:int64*",
}
_FIELD_BY_TYPE = """
    int float string ints floats strings bool bools block long blocks longs doubles var vars double
    scalar scalars""".split()  # noqa: SIM905
_SCALAR_FIELDS = {1: "bool", 2: "int", 3: "double", 4: "complex"}
_DTYPES = {0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64"}
_DTYPES |= {20: "uint8", 21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128"}
_DTYPES |= {32: "float8_e4m3fn", 33: "float8_e5m2", 36: "uint16", 37: "uint32", 38: "uint64"}
WIDTHS = {name: int(re.findall(r"\d+", f"{name} 8")[0]) // 8 for name in _DTYPES.values()}
"""The bytes of an element of each dtype."""
_NEVER_SAVED = ("feeds", "fetches", "reader", "raw")
_DENSE, _ARRAY = 7, 13
_SPARSE = {8: "selected_rows", 30: "sparse_coo", 31: "sparse_csr"}
_OTHER_KINDS = {9: "feeds", 10: "fetches", 11: "scopes", 12: "rank table", 14: "places"}
_OTHER_KINDS |= {
    15: "reader",
    17: "raw",
    18: "tuple",
    25: "string",
    26: "strings",
    27: "vocabulary",
}


@cache
def _schema() -> Schema:
    return Schema("paddle", _MESSAGES)


def parser() -> Callable[[bytes], Any]:
    return partial(_schema().parse, "Program")


def described_tensor(description: bytes) -> TensorType:
    return _tensor_type(_schema().parse("Tensor", description))


def is_saved(variable: Any) -> bool:
    """Return whether a variable is in the file of a program's parameters."""
    return variable.persistable and _OTHER_KINDS.get(variable.type.kind) not in _NEVER_SAVED


def type_of(variable: Any) -> Type:
    type = variable.type
    if layout := _SPARSE.get(type.kind):
        return _tensor_type(getattr(type, layout), layout=layout)
    if type.kind not in (_DENSE, _ARRAY):
        name = _OTHER_KINDS.get(type.kind, f"kind {type.kind}")
        says_more = len(type.ListFields()) > 1
        return OpaqueType(f"{name} {opaque(type.SerializeToString())}" if says_more else name)
    dense = type.dense if type.kind == _DENSE else type.array
    levels = f"lod level {dense.lod_level}" if dense.lod_level else None
    tensor = _tensor_type(dense.tensor, details=levels)
    return tensor if type.kind == _DENSE else SequenceType(tensor)


def _tensor_type(tensor: Any, layout: str | None = None, details: str | None = None) -> TensorType:
    shape = tuple(None if size < 0 else size for size in tensor.dims)
    dtype = _DTYPES.get(tensor.dtype, f"dtype{tensor.dtype}")
    return TensorType(dtype, shape, layout, details=details)


def field_of(attribute: Any) -> str:
    """Return the name of the field that holds an attribute's value, such as `ints` or `block`."""
    return _FIELD_BY_TYPE[attribute.type]  # type: ignore[no-any-return]


def value_of(attribute: Any) -> Attribute:
    field = field_of(attribute)
    converters: dict[str, Any] = {"float": float32, "string": text, "var": text, "scalar": _scalar}
    convert = converters.get(field.removesuffix("s"), lambda plain: plain)
    stored = getattr(attribute, field)
    value: Attribute = tuple(map(convert, stored)) if field.endswith("s") else convert(stored)
    is_dtype = text(attribute.name).endswith("dtype") and isinstance(value, int)
    return _DTYPES.get(stored, value) if is_dtype else value


def _scalar(scalar: Any) -> Attribute:
    value = getattr(scalar, _SCALAR_FIELDS[scalar.type])
    if isinstance(value, int | float):
        return value
    return str(complex(value.real, value.imaginary))
