"""The contents of tensors: the elements of small ones, and digests of the rest.

The usual dtypes need no NumPy, which is slow to import.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import IO, TypeVar

from google.protobuf.message import DecodeError

from opscope.ir import Element, TensorType
from opscope.ir.numbers import STRUCT_CODES, unpacked
from opscope.readers.common import protobuf
from opscope.readers.common.protobuf import text
from opscope.readers.formats.onnx.core import messages
from opscope.readers.input import streams
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError

_T = TypeVar("_T")
_Tensor = messages.TensorProto
_RAW_DATA = 9
_LISTS = ("float_data", "int32_data", "string_data", "int64_data", "double_data", "uint64_data")
# The list that holds the numbers of each dtype if there are no raw bytes.
_USUAL_LISTS: dict[int, tuple[str, str]] = {
    _Tensor.FLOAT: ("float_data", "f"),
    _Tensor.DOUBLE: ("double_data", "d"),
    _Tensor.INT64: ("int64_data", "q"),
    _Tensor.INT32: ("int32_data", "i"),
    _Tensor.INT8: ("int32_data", "b"),
    _Tensor.UINT8: ("int32_data", "B"),
    _Tensor.BOOL: ("int32_data", "?"),
}
_MISFIT = (ValueError, TypeError, LookupError, OverflowError, AssertionError, struct.error)


@lru_cache(maxsize=4096)
def elements(encoded: bytes, type: TensorType) -> tuple[Element, ...] | None:
    """Return the elements of a small, serialized tensor, or None if they do not fit its type."""
    proto = _Tensor.FromString(encoded)
    try:
        if proto.data_type == _Tensor.STRING:
            return tuple(map(text, proto.string_data))
        if type.dtype in STRUCT_CODES:
            return unpacked(_raw_bytes(proto), type)
        from onnx import numpy_helper

        items = numpy_helper.to_array(proto).ravel().tolist()
    except _MISFIT:
        return None
    return tuple(item if isinstance(item, Element) else str(item) for item in items)


def is_external(tensor: _Tensor) -> bool:
    """Return whether a tensor's contents are in another file."""
    return tensor.data_location == _Tensor.EXTERNAL and bool(tensor.external_data)


def digest(tensor: _Tensor, source: Source) -> str:
    """Return a hash of the contents that is the same however they are stored; empty for none."""
    if is_external(tensor):
        return _read_external(tensor, source, streams.digest) or ""
    if tensor.data_location == _Tensor.EXTERNAL and (span := protobuf.span(tensor.doc_string)):
        file = source.stream()
        if (length := protobuf.seek_field(file, span, _RAW_DATA)) is not None:
            return streams.digest(file, length)
        file.seek(span.start)
        try:
            tensor = _Tensor.FromString(file.read(len(span)))
        except DecodeError:
            raise OpscopeError(f"damaged at byte {span.start:,}; export it again") from None
    try:
        content = _raw_bytes(tensor)
    except _MISFIT:
        lists = [list(getattr(tensor, name)) for name in _LISTS]
        content = repr(lists).encode() if any(lists) else b""
    return streams.digest_of(content) if content else ""


def with_external_data(tensor: _Tensor, source: Source) -> _Tensor:
    """Return a small tensor with its contents inside, if they can be had."""

    def read(file: IO[bytes], length: int) -> bytes:
        wanted = length if 0 <= length <= protobuf.SMALL else protobuf.SMALL + 1
        if len(content := file.read(wanted)) < min(length, wanted):
            raise EOFError
        return content

    if (content := _read_external(tensor, source, read)) is None:
        return tensor
    return _Tensor(
        name=text(tensor.name), dims=tensor.dims, data_type=tensor.data_type, raw_data=content
    )


def _raw_bytes(tensor: _Tensor) -> bytes:
    if tensor.data_type == _Tensor.STRING:
        return b"".join(struct.pack("<Q", len(item)) + item for item in tensor.string_data)
    if tensor.raw_data:
        return tensor.raw_data
    if tensor.data_type in _USUAL_LISTS:
        field, code = _USUAL_LISTS[tensor.data_type]
        listed = getattr(tensor, field)
        return struct.pack(f"<{len(listed)}{code}", *listed)
    from onnx import numpy_helper

    return numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data


def _read_external(
    tensor: _Tensor, source: Source, read: Callable[[IO[bytes], int], _T]
) -> _T | None:
    where = {entry.key: text(entry.value) for entry in tensor.external_data}

    def at_its_place(file: IO[bytes]) -> _T:
        file.seek(int(where.get("offset", 0)))
        return read(file, int(where.get("length", -1)))

    return source.from_sidecar(where.get("location", ""), at_its_place)
