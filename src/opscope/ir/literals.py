"""Attributes and constants: made from plain Python values, and printed exactly."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from opscope.ir.model import MAX_KEPT_ELEMENTS, Attribute, Details, TensorLiteral
from opscope.ir.types import Element, TensorType, Type
from opscope.support import limits

_ELEMENTS = frozenset({bool, int, float, str})
_PLAIN = _ELEMENTS | {type(None), TensorLiteral}


def as_attribute(value: Any, depth: int = 0) -> Attribute:
    """Return the value with lists and arrays as tuples, and anything foreign as its text."""
    if type(value) in _PLAIN:
        return value  # type: ignore[no-any-return]
    if type(value) is tuple and not depth and _ELEMENTS.issuperset(map(type, value)):
        return value  # as readers give them, and then equal ones stay shared
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        limits.check_value_depth(depth)
        return tuple([as_attribute(one, depth + 1) for one in value])
    return value if type(value) in _PLAIN else str(value)


def as_attributes(given: Mapping[str, Any] | None) -> dict[str, Attribute]:
    return {name: as_attribute(value) for name, value in given.items()} if given else {}


def as_details(given: Mapping[str, Any] | None) -> Details:
    return tuple(as_attributes(given).items())


def as_float(number: str | float) -> float:
    """Return a float, with every NaN as one object, so that models that hold one can be equal."""
    value = float(number)
    return math.nan if math.isnan(value) else value


def flatten(value: Any) -> tuple[tuple[int, ...], tuple[Element, ...] | None]:
    """Return the shape of a number or of nested lists, and their elements if these are few."""
    if type(value) is tuple and _ELEMENTS.issuperset(map(type, value)):  # as readers give them
        return (len(value),), value if len(value) <= MAX_KEPT_ELEMENTS else None
    shape = []
    level: list[Any] = [as_attribute(value)]
    while level and all(isinstance(item, tuple) for item in level):
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    plain = all(isinstance(item, Element) for item in level)
    return tuple(shape), tuple(level) if plain and len(level) <= MAX_KEPT_ELEMENTS else None


def attribute_text(value: Attribute) -> str:
    if isinstance(value, str):
        return value or '""'
    if isinstance(value, TensorLiteral):
        return str(value.type) if value.data is None else data_text(value.data, value.type)
    if isinstance(value, tuple):
        return _bracketed(map(attribute_text, value))
    return str(value).lower() if isinstance(value, bool) else repr(value)


def data_text(data: tuple[Element, ...], type: Type | None) -> str:
    """Print flat elements, bracketed by the shape where that is known."""
    parts = [attribute_text(element) for element in data]
    if not isinstance(type, TensorType) or type.size != len(data) or not data:
        return parts[0] if len(parts) == 1 else _bracketed(parts)
    for dim in reversed(type.shape or ()):
        assert isinstance(dim, int)
        parts = [_bracketed(parts[start : start + dim]) for start in range(0, len(parts), dim)]
    return parts[0]


def _bracketed(parts: Iterable[str]) -> str:
    return f"[{', '.join(parts)}]"
