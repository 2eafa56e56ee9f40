"""TensorFlow's messages, and the types, tensors and attributes in them."""

import re
import struct
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from opscope.ir import Attribute, OpaqueType, TensorLiteral, TensorType, Type
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import STRUCT_CODES, float32
from opscope.readers.common import tensors
from opscope.readers.common.protobuf import seek_field, span, text
from opscope.readers.common.schemas import Schema, digest_of_span, from_text
from opscope.readers.common.tensors import Contents
from opscope.readers.common.unread import opaque
from opscope.readers.formats.tensorflow import detection
from opscope.readers.input.source import Source
from opscope.readers.input.streams import digest_of

_LISTS = """half_val float_val double_val int_val string_val scomplex_val int64_val bool_val
    dcomplex_val uint32_val uint64_val float8_val"""
_TENSOR_CONTENT = 4
_RENAMED_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}
_HANDLES = ("resource", "variant")
_LONGEST_STRING = 200
_TEMPORARY_FOLDER = re.compile(rb"_temp_[0-9a-f]{32}/part")  # each saver makes one up

DT_STRING = 7


@cache
def schema() -> Schema:
    bulk = {"TensorProto": f"tensor_content {_LISTS}"}
    return Schema.of_table(Path(__file__).with_suffix(".json"), bulk)


def read(name: str, source: Source) -> Any:
    """Return the message in a file, which is binary or text."""
    if detection.is_text(source):
        return from_text(schema().message(name)(), source)
    return schema().read(name, source)


@cache
def dtype_name(code: int) -> str:
    name = schema().members("DataType")[code].lower().removeprefix("dt_").removesuffix("_ref")
    return _RENAMED_DTYPES.get(name, name)


def shape_of(proto: Any) -> tuple[int | None, ...] | None:
    return None if proto.unknown_rank else tuple(None if d.size < 0 else d.size for d in proto.dim)


def value_type(dtype: Attribute, shape: tuple[int | None, ...] | None) -> Type | None:
    if dtype in _HANDLES:
        return OpaqueType(str(dtype))
    known = dtype if isinstance(dtype, str) and dtype != "invalid" else None
    return TensorType(known, shape) if known or shape is not None else None


def tensor_type(proto: Any) -> TensorType:
    return TensorType(dtype_name(proto.dtype), shape_of(proto.tensor_shape))


def whole(proto: Any, source: Source) -> Any:
    """Return a tensor with the elements that were left in the file."""
    if not proto.span:
        return proto
    place, file = _span(proto, source), source.stream()
    file.seek(place.start)
    return schema().parse("TensorProto", file.read(len(place)))


def _span(proto: Any, source: Source) -> range:
    place = span(proto.span)
    return place if place and place.stop <= source.size else range(0)


def contents(proto: Any, source: Source) -> Contents:
    """Return as much of a tensor as the reading asks for. Its last element fills it up."""
    type = tensor_type(proto)
    if proto.span:
        if not tensors.is_wanted(type, source.hashing):
            return Contents()
        if seek_field(source.stream(), _span(proto, source), _TENSOR_CONTENT):
            return Contents(None, digest_of_span(proto, source, _TENSOR_CONTENT))
        proto = whole(proto, source)
    if proto.tensor_content:
        wanted = tensors.is_wanted(type, source.hashing)
        return tensors.of_bytes(proto.tensor_content, type) if wanted else Contents()
    listed = [item for field in _LISTS.split() for item in getattr(proto, field)]
    size, code = type.size, STRUCT_CODES.get(type.dtype or "")
    if size is None or len(listed) > size or not (code or type.dtype == "string"):
        return Contents(None, digest_of(proto.SerializeToString()))
    if not code:
        elements: list[Any] = [_string(item) for item in listed if isinstance(item, bytes)] or [""]
    else:
        try:
            packed = struct.pack(f"<{len(listed)}{'H' if code == 'e' else code}", *listed)
        except struct.error:
            return Contents(None, digest_of(proto.SerializeToString()))
        if len(listed) > MAX_KEPT_ELEMENTS:
            return Contents(None, digest_of(packed))
        count = len(listed) or 1
        flat = TensorType(type.dtype, (count,))
        elements = list(tensors.of_bytes(packed or bytes(struct.calcsize(code)), flat).data or ())
    if size <= MAX_KEPT_ELEMENTS:
        return Contents(tuple((elements + elements[-1:] * size)[:size]))
    if len(elements) == 1:
        return Contents(tuple(elements))
    return Contents(None, digest_of(repr(elements).encode()))


def attribute(proto: Any, source: Source | None = None) -> Attribute:
    """Return the value of an attribute. Of a function, that is its name."""
    for field, stored in proto.ListFields():
        if field.name == "list":
            lists = stored.ListFields()
            return tuple(_item(own.name, item, source) for own, items in lists for item in items)
        return _item(field.name, stored, source)
    return None


def constant_of(node: Any) -> Any:
    """Return the tensor of a `Const`, or None for another node."""
    values = (entry.value for entry in node.attr if entry.key == "value" and node.op == "Const")
    return next((value.tensor for value in values), None)


def set_type(node: Any, op: str, dtype: int, shape: Iterable[int | None]) -> None:
    """Make a node a `Const` without elements, or a variable, of this type."""
    node.op = op
    del node.attr[:]
    node.attr.add(key="dtype").value.type = dtype
    if op == "Const":
        tensor = node.attr.add(key="value").value.tensor
        tensor.dtype, sizes = dtype, tensor.tensor_shape
    else:
        sizes = node.attr.add(key="shape").value.shape
    for size in shape:
        sizes.dim.add(size=-1 if size is None else size)


def functions_in(proto: Any) -> list[Any]:
    return [proto.func] if proto.HasField("func") else list(proto.list.func)


def _item(field: str, stored: Any, source: Source | None) -> Attribute:
    match field:
        case "s":
            return _string(stored)
        case "f":
            return float32(stored)
        case "type":
            return dtype_name(stored)
        case "shape":
            return shape_of(stored)
        case "tensor":
            data, digest = contents(stored, source) if source else Contents()
            type = tensor_type(stored)
            return f"{type}, {digest[:16]}" if digest else TensorLiteral(type, data)
        case "func":
            return text(stored.name)
        case "placeholder":
            return f"${text(stored)}"
    plain: Attribute = stored
    return plain


def _string(stored: bytes) -> str:
    """Return a string, or a hash of one that is long or is a serialized message."""
    decoded = "_temp/part" if _TEMPORARY_FOLDER.fullmatch(stored) else text(stored)
    return decoded if len(stored) <= _LONGEST_STRING and decoded.isprintable() else opaque(stored)


def digest(root: Any, source: Source, aliases: Mapping[str, str] = {}) -> str:
    """Return a hash of a message, whatever the order of its maps and the names of its specs.

    Args:
        aliases: What to hash in place of these strings.
    """

    def spelled(stored: Any) -> str:
        return aliases.get(str(stored), str(stored))

    leaves: list[object] = []
    pending = [root]
    for message in pending:
        leaves.append(kind := message.DESCRIPTOR.name)
        fields = (whole(message, source) if kind == "TensorProto" else message).ListFields()
        for field, stored in fields:
            if field.message_type is None:
                is_a_name = (kind, field.name) == ("TensorSpecProto", "name")
                leaves += [] if is_a_name else [(field.number, spelled(stored))]
                continue
            items: list[Any] = [stored] if isinstance(stored, Message) else list(stored)
            if field.message_type.name.endswith("Entry"):
                items.sort(key=lambda entry: spelled(entry.key))
            leaves.append((field.number, len(items)))
            pending += items
    return opaque(leaves)
