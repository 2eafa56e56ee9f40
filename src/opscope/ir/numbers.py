"""Numbers as binary formats store them."""

import struct
from array import array
from functools import lru_cache
from typing import Any

from opscope.ir.literals import as_float
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.types import Element, TensorType

STRUCT_CODES = {"bool": "?", "float16": "e", "float32": "f", "float64": "d"}
STRUCT_CODES |= {"int8": "b", "int16": "h", "int32": "i", "int64": "q"}
STRUCT_CODES |= {"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"}
_SMALLEST_NORMAL = 2.0**-126


def unpacked(stored: Any, type: TensorType) -> tuple[Element, ...] | None:
    """Return the elements in a little-endian buffer, if they are few and it has their size."""
    code, count = STRUCT_CODES.get(type.dtype or ""), type.size
    if not code or count is None or count > MAX_KEPT_ELEMENTS:
        return None
    if len(stored) != struct.calcsize(layout := f"<{count}{code}"):
        return None
    elements = struct.unpack(layout, stored)
    if code in "efd":
        return tuple(map(as_float if code == "d" else float32, elements))
    return elements


def float32(number: float) -> float:
    """Return the shortest decimal that is this float32: 1e-05, not 9.999999747378752e-06."""
    return _shortest(array("f", [number]).tobytes())


@lru_cache(maxsize=4096)
def _shortest(packed: bytes) -> float:
    (exact,) = struct.unpack("f", packed)
    # If fewer than six digits do, six end in zeros, unless the number is too tiny to have them.
    for digits in range(6 if abs(exact) > _SMALLEST_NORMAL else 1, 10):
        if array("f", [shorter := float(f"{exact:.{digits}g}")]).tobytes() == packed:
            return as_float(shorter)
    return as_float(exact)
