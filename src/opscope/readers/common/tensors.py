"""Stored tensors: which of them are weights, and how much of their contents a model keeps."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

from opscope.ir import Element, Quantization, TensorType
from opscope.ir.importer import Importer
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import float32, unpacked
from opscope.readers.input import streams
from opscope.readers.input.source import Hashing

_SETTINGS = ("int32", "int64", "uint32", "uint64", "bool", "string")
_WIDEST_ELEMENT = 16


class Contents(NamedTuple):
    """A tensor's elements if they are few, or else its digest, or neither."""

    data: tuple[Element, ...] | None = None
    digest: str = ""


def is_weight(type: TensorType) -> bool:
    """Return whether a stored tensor is a parameter, and not a shape, an axis or a scalar."""
    is_a_scalar = type.size == 1 and type.shape != (1,)  # that shape may be a bias's
    return type.dtype not in _SETTINGS and type.size != 0 and not is_a_scalar


def is_wanted(type: TensorType, hashing: Hashing) -> bool:
    """Return whether a reading needs this tensor's contents."""
    is_small = type.size is not None and type.size <= MAX_KEPT_ELEMENTS
    return is_small or hashing == "everything" or (hashing == "constants" and not is_weight(type))


def of_bytes(content: bytes | memoryview, type: TensorType) -> Contents:
    data = unpacked(content, type)
    return Contents(data, streams.digest_of(content) if data is None else "")


def of_array(array: Any, type: TensorType) -> Contents:
    """Return the contents of a NumPy array or scalar, or of a string."""
    import numpy as np

    array = np.asarray(array)
    if array.dtype.kind in "OSU":
        return Contents(None, streams.digest_of(repr(array.tolist()).encode()))
    return of_bytes(array.tobytes(), type)


def of_file(file: IO[bytes], length: int, type: TensorType) -> Contents:
    """Return the contents in the next bytes of a file, or raise EOFError."""
    if length > MAX_KEPT_ELEMENTS * _WIDEST_ELEMENT:
        return Contents(None, streams.digest(file, length))
    if length < 0 or len(content := file.read(length)) < length:
        raise EOFError
    return of_bytes(content, type)


def quantization_of(
    scales: Sequence[float], zero_points: Sequence[int], axis: int
) -> Quantization | None:
    """Return the quantization with these float32 scales, as a hash if they are many."""
    if not (count := len(scales)):
        return None
    along = axis if count > 1 else None
    if count <= MAX_KEPT_ELEMENTS and all(map(math.isfinite, scales)):
        return Quantization(tuple(map(float32, scales)), tuple(zero_points), along)
    numbers = struct.pack(f"<q{count}f{len(zero_points)}q", count, *scales, *zero_points)
    return Quantization(axis=along, digest=streams.digest_of(numbers))


def add(
    graph: Importer,
    name: str,
    type: TensorType,
    contents: Contents,
    *,
    label: str = "",
    learned: Callable[[TensorType], bool] = is_weight,
) -> str:
    """Add a stored tensor as a weight or a constant, and return its name."""
    if learned(type):
        graph.weight(name, type, value=contents.data)
    else:
        graph.constant(name, contents.data, type)
    graph.describe_value(name, label=label, digest=contents.digest)
    return name
