"""The widths of dtypes, and the short names that compilers print for them."""

import re

_DTYPE = re.compile(r"(bf|f|c|ui|u|si|s|i)(\d+)(e\d\w*)?")
_KINDS = {"bf": "bfloat", "f": "float", "c": "complex", "u": "uint", "ui": "uint"}
_BOOLEANS = ("pred", "i1", "b", "b8")
_BITS = re.compile(r"[a-z]*?(\d+)")
_BITS_BY_NAME = {"bool": 8, "index": 64}


def bits_of(dtype: str) -> int:
    """Return the width of an element, or 0 if it has none, as a string does not."""
    if not (found := _BITS.match(dtype)):
        return _BITS_BY_NAME.get(dtype, 0)
    return int(found[1]) * (2 if dtype.endswith("x2") else 1)


def full_dtype(short: str) -> str:
    """Return a dtype's full name: `float32` for `f32`, `int8` for `s8` and `i8`."""
    if short in _BOOLEANS:
        return "bool"
    if not (parts := _DTYPE.fullmatch(short.lower())):
        return short
    return _KINDS.get(parts[1], "int") + parts[2] + (f"_{parts[3]}" if parts[3] else "")
