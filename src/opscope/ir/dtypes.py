"""The short names that compilers print for dtypes."""

import re

_DTYPE = re.compile(r"(bf|f|c|ui|u|si|s|i)(\d+)(e\d\w*)?")
_KINDS = {"bf": "bfloat", "f": "float", "c": "complex", "u": "uint", "ui": "uint"}
_BOOLEANS = ("pred", "i1", "b", "b8")


def full_dtype(short: str) -> str:
    """Return a dtype's full name: `float32` for `f32`, `int8` for `s8` and `i8`."""
    if short in _BOOLEANS:
        return "bool"
    if not (parts := _DTYPE.fullmatch(short.lower())):
        return short
    return _KINDS.get(parts[1], "int") + parts[2] + (f"_{parts[3]}" if parts[3] else "")
