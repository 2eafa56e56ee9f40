"""The schemas that `tools/make_executorch_tables.py` wrote, and the names of ExecuTorch's enums."""

from pathlib import Path

from opscope.readers.common.flatbuffer_schema import Schema

PROGRAM, FLAT_TENSOR, XNNPACK = (
    Schema(Path(__file__).with_name(f"{name}.json"))
    for name in ("program", "flat_tensor", "xnnpack")
)

_DTYPES = {"byte": "uint8", "char": "int8", "short": "int16", "int": "int32", "long": "int64"}
_DTYPES |= {"half": "float16", "float": "float32", "double": "float64"}
_COMPLEX = {8: "complex32", 9: "complex64", 10: "complex128"}  # the schema only reserves these


def dtype(number: int) -> str:
    name = _COMPLEX.get(number) or PROGRAM.member("ScalarType", number).lower()
    return _DTYPES.get(name, name.replace("float8", "float8_"))
