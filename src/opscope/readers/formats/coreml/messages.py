"""Core ML's messages, the types of a model's features, and any message as attributes."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from opscope.ir import Attribute, OpaqueType, TensorType, Type
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import float32
from opscope.readers.common.protobuf import text
from opscope.readers.common.schemas import Schema
from opscope.readers.common.unread import opaque

_BULK = {"WeightParams": "floatValue float16Value rawValue int8RawValue"}
_KEPT_WHOLE = ("WeightParams", "NeuralNetwork")
_SCALARS = {"int64Type": "int64", "doubleType": "float64", "stringType": "string"}
_GRAY = (10, 40)


@cache
def schema() -> Schema:
    return Schema.of_table(Path(__file__).with_suffix(".json"), _BULK)


def feature_type(proto: Any) -> Type | None:
    """Return the type of an input or output. Sizes that may vary are unknown."""
    for field, stated in proto.ListFields():
        if field.name in _SCALARS:
            return TensorType(_SCALARS[field.name], ())
        if field.name == "multiArrayType":
            return _array_type(stated)
        if field.name == "stateType":
            return _array_type(stated.arrayType)
        if field.name == "imageType":
            space = schema().members("ImageFeatureType_ColorSpace")[stated.colorSpace]
            shape = 1, 1 if stated.colorSpace in _GRAY else 3, stated.height, stated.width
            return TensorType("float32", shape, details=f"{space} image {_flexibility(stated)}")
        if field.message_type:
            return OpaqueType(field.name.removesuffix("Type"))
    return None


def _array_type(array: Any) -> TensorType:
    name = schema().members("ArrayFeatureType_ArrayDataType")[array.dataType].lower()
    options = [list(one.shape) for one in array.enumeratedShapes.shapes]
    if ranges := array.shapeRange.sizeRanges:
        options = [[one.lowerBound for one in ranges], [one.upperBound for one in ranges]]
    sizes = zip(*options or [array.shape], strict=False)
    shape = tuple(own[0] if len(set(own)) == 1 else None for own in sizes)
    dtype = {"double": "float64", "invalid_array_data_type": None}.get(name, name)
    return TensorType(dtype, shape or None, details=f"shapes {options}" if options else None)


def _flexibility(image: Any) -> str:
    stated = image.enumeratedSizes.SerializeToString() + image.imageSizeRange.SerializeToString()
    return f"of flexible size, {opaque(stated)}" if stated else "of fixed size"


def flattened(message: Any) -> Iterator[tuple[str, Any]]:
    """Yield each field at any depth by its dotted path. Weights and networks stay messages."""
    pending = [("", message)]
    for prefix, current in pending:
        if prefix and not current.ListFields():  # being there is all that it says
            yield prefix.removesuffix("."), True
        for field, stored in current.ListFields():
            name, is_list = prefix + field.name, hasattr(stored, "extend")
            if not field.message_type:
                items = tuple(_plain(field, item) for item in (stored if is_list else [stored]))
                is_long = len(items) > MAX_KEPT_ELEMENTS
                yield name, opaque(items) if is_long else items if is_list else items[0]
            elif is_list:
                pending += [(f"{name}[{index}].", item) for index, item in enumerate(stored)]
            elif field.message_type.name in _KEPT_WHOLE:
                yield name, stored
            else:
                pending.append((f"{name}.", stored))


def _plain(field: Any, item: Any) -> Attribute:
    if field.enum_type:
        return str(field.enum_type.values_by_number[item].name)
    if field.type == field.TYPE_FLOAT:
        return float32(item)
    if field.type == field.TYPE_BYTES:
        return opaque(item)
    plain: Attribute = text(item) if isinstance(item, bytes) else item
    return plain
