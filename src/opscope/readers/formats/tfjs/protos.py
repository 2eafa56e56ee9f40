"""Protobuf messages from their JSON, in the spellings of Python's and of JavaScript's library."""

import binascii
import re
from typing import Any

from opscope.support import limits

_CAPITAL = re.compile(r"[A-Z]")


def filled(root: Any, document: Any) -> Any:
    """Fill a message whose maps are declared as lists of entries, and return it."""
    pending = [(root, document, 0)]
    while pending:
        message, stated, depth = pending.pop()
        limits.check_value_depth(depth)
        message.SetInParent()
        for key, value in stated.items():
            name = _CAPITAL.sub(lambda letter: f"_{letter[0].lower()}", key)
            field = message.DESCRIPTOR.fields_by_name[name]
            if value is None:
                continue
            own = getattr(message, name)
            if field.message_type is None and hasattr(own, "extend"):
                own.extend([_scalar(field, item) for item in value])
            elif field.message_type is None:
                setattr(message, name, _scalar(field, value))
            elif not hasattr(own, "add"):
                pending.append((own, value, depth + 1))
            else:
                is_a_map = isinstance(value, dict)
                items = [{"key": k, "value": it} for k, it in value.items()] if is_a_map else value
                pending += [(own.add(), item, depth + 1) for item in items]
    return root


def _scalar(field: Any, value: Any) -> Any:
    if field.type == field.TYPE_BYTES:
        return (
            binascii.a2b_base64(value, strict_mode=True)
            if isinstance(value, str)
            else bytes([*value])
        )
    if field.type == field.TYPE_ENUM and isinstance(value, str):
        return field.enum_type.values_by_name[value].number
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return float(value)
    is_a_long_integer = isinstance(value, str) and field.type != field.TYPE_STRING
    return int(value) if is_a_long_integer else value
