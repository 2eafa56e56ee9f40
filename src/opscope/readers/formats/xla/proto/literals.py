"""Spells the contents of a constant so that they equal those of its text."""

from math import log10, prod
from typing import Any

import ml_dtypes
import numpy as np

from opscope.ir.dtypes import full_dtype
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import STRUCT_CODES
from opscope.readers.common.unread import opaque
from opscope.readers.formats.xla.proto.spelling import member

_SHORT_DIGITS = {"float32": 6, "float64": 15}


def text(literal: Any) -> str:
    """Return the elements in row-major order, or a hash for anything odd."""
    if literal.items:  # they nest no deeper than the protobuf library lets messages nest
        return f"( {', '.join(map(text, literal.items))} )"
    try:
        array = _array(literal)
    except (AttributeError, TypeError, ValueError):
        return opaque(literal.SerializeToString())
    stored, name = array.tobytes(), array.dtype.name
    if array.size > MAX_KEPT_ELEMENTS and stored == stored[: array.itemsize] * array.size:
        array = array[:1] if array.dtype.kind != "c" else array
    elif array.size > MAX_KEPT_ELEMENTS and name in STRUCT_CODES and name != "bool":
        return f'"0x{stored.hex()}"'
    if array.dtype.kind == "c":
        words = [f"({_float(it.real)}, {_float(it.imag)})" for it in array]
    else:
        words = [_float(it) if "float" in name else str(int(it)) for it in array]
    return f"{{{', '.join(words)}}}"


def _array(literal: Any) -> Any:
    element, sizes = member("Element", literal.shape.element_type), literal.shape.dimensions
    name, stored = full_dtype(element), getattr(literal, element)
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    if isinstance(stored, bytes):
        array = np.frombuffer(stored, dtype)
    else:  # a complex number is two of the items
        array = np.array(stored, dtype.type(0).real.dtype).view(dtype)
    if array.size != prod(sizes):
        raise ValueError
    order = list(literal.shape.layout.order)[::-1] or list(range(len(sizes)))
    if sorted(order) != list(range(len(sizes))):
        raise ValueError
    return array.reshape([sizes[axis] for axis in order]).transpose(np.argsort(order)).ravel()


def _float(number: Any) -> str:
    """Return as many digits as XLA prints: few if those are exact, and else all that may count."""
    dtype = number.dtype
    short = f"{float(number):.{_SHORT_DIGITS.get(dtype.name, 0)}g}"
    if dtype.name in _SHORT_DIGITS and dtype.type(short) == number:
        return short
    bits = ml_dtypes.finfo(dtype).nmant + 1  # type: ignore[no-untyped-call]
    return f"{float(number):.{2 + int(bits * log10(2))}g}"
