"""Attribute values as frameworks print them. Nothing is evaluated."""

import re

from opscope.ir import Attribute
from opscope.scanner import split_list

_INTEGER = re.compile(r"[-+]?\d{1,40}")
_FLOAT = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan)", re.IGNORECASE)
_TYPED = re.compile(r"([IUF](?:8|16|32|64)|Bool)\(([^()]*)\)")  # MindSpore's I64(1)
_WORDS = {"true": True, "True": True, "false": False, "False": False, "None": None}
_DEEPEST = 8


def literal(text: str, depth: int = 0) -> Attribute:
    """A number, a truth value, a string or a list of those; anything else stays text."""
    text = text.strip()
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    if text in _WORDS:
        return _WORDS[text]
    ends = text[:1] + text[-1:] if len(text) > 1 else ""
    if ends in ('""', "''"):
        return text[1:-1]
    if ends in ("()", "[]") and depth < _DEEPEST:
        return tuple(literal(item, depth + 1) for item in split_list(text[1:-1]))
    if typed := _TYPED.fullmatch(text):
        value = literal(typed[2])
        if isinstance(value, int) and typed[1][0] in "BF":
            return bool(value) if typed[1] == "Bool" else float(value)
        return value
    return text


def pairs(text: str, separator: str, *, angles: bool = False) -> dict[str, Attribute]:
    """`a: 1, b: [2, 3]`"""
    parts = (item.partition(separator) for item in split_list(text, angles=angles))
    return {name.strip(): literal(value) for name, _, value in parts}


def dims(text: str, separator: str = ",") -> tuple[int | str | None, ...]:
    """A negative size is an unknown one."""
    items = split_list(text) if separator == "," else filter(None, text.split(separator))
    sizes = (int(item) if _INTEGER.fullmatch(item) else item for item in items)
    return tuple(None if isinstance(size, int) and size < 0 else size for size in sizes)
