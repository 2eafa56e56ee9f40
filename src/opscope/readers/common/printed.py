"""Attribute values as frameworks print them. Nothing is evaluated."""

import re

from opscope.ir import Attribute
from opscope.ir.literals import as_float
from opscope.support.scanner import split_list

_INTEGER = re.compile(r"[-+]?\d{1,40}")
_FLOAT = re.compile(r"[-+]?(?:(?:\d++\.?\d*+|\.\d+)(?:e[-+]?\d+)?|inf|nan)", re.IGNORECASE)
_TYPED = re.compile(r"([IUF](?:8|16|32|64)|Bool)\(([^()]*)\)")  # MindSpore's I64(1)
_WORDS = {"true": True, "True": True, "false": False, "False": False, "None": None}
_DEEPEST = 8

TUPLE_ROOM = 10_000
"""How many items a tuple type may have, at all its levels. A larger one stays text."""

_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)", re.DOTALL)
_HEX_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)", re.DOTALL)
_LETTER_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}


def literal(text: str, depth: int = 0) -> Attribute:
    """Return a number, a truth value, a string or a list of those; anything else stays text."""
    text = text.strip()
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return as_float(text)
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
    """Return the names and values in a list such as `a: 1, b: [2, 3]`."""
    parts = (item.partition(separator) for item in split_list(text, angles=angles))
    return {name.strip(): literal(value) for name, _, value in parts}


def dims(text: str, separator: str = ",") -> tuple[int | str | None, ...]:
    """Return the sizes in a list of them. A negative size is an unknown one."""
    items = split_list(text) if separator == "," else filter(None, text.split(separator))
    sizes = (int(item) if _INTEGER.fullmatch(item) else item for item in items)
    return tuple(None if n == "?" or (isinstance(n, int) and n < 0) else n for n in sizes)


def room_for_each(items: int, room: int) -> int:
    """Return an item's share of a tuple's room, as aliases and counts multiply at each level."""
    return room // max(items, 2)


def unescaped(text: str, base: int = 8) -> str:
    """Return a string's text without its escapes. C writes a byte in octal, and MLIR in hex."""

    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, base)]) if len(code) > 1 else _LETTER_ESCAPES.get(code, code)

    if "\\" not in text:
        return text
    stored = (_ESCAPE if base == 8 else _HEX_ESCAPE).sub(byte, text.encode())
    return stored.decode(errors="backslashreplace")
