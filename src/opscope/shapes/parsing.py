"""Reads the text of a size, such as `Min(512, seq + 1)`. None of it runs as code."""

import ast
import re
from collections.abc import Callable
from functools import lru_cache, reduce

from opscope.ir.op import UNKNOWN
from opscope.shapes.formulas import Size, ceiling, maximum, minimum

_SYMBOL = re.compile(r"\b[^\W\d]\w*\b(?!\()")
_LONGEST_TEXT = 400
_HIGHEST_POWER = 8

_Ratio = tuple[Size, Size]


def symbols_in(text: str) -> list[str]:
    """Return the symbols in a size. A text that is no formula, such as "batch size", is one."""
    return _SYMBOL.findall(text) if _tree(text) else [text]


def parse(text: str, value_of: Callable[[str], Size]) -> Size:
    """Return the size that a text stands for, given those of its symbols."""
    if not (tree := _tree(text)):
        return value_of(text)
    try:
        return _whole(_ratio(tree, value_of))
    except (ValueError, ZeroDivisionError):
        return UNKNOWN


@lru_cache(maxsize=1024)
def _tree(text: str) -> ast.expr | None:
    try:
        return ast.parse(text, mode="eval").body if len(text) <= _LONGEST_TEXT else None
    except (SyntaxError, ValueError, MemoryError):
        return None


def _whole(ratio: _Ratio) -> Size:
    above, below = ratio
    return above // below if above % below == 0 else UNKNOWN


def _ratio(node: ast.expr, value_of: Callable[[str], Size]) -> _Ratio:
    match node:
        case ast.Constant(number) if type(number) is int:
            return number, 1
        case ast.Name(name):
            return value_of(name), 1
        case ast.UnaryOp(ast.USub(), operand):
            above, below = _ratio(operand, value_of)
            return -above, below
        case ast.BinOp(left, operator, right):
            return _combined(operator, _ratio(left, value_of), _ratio(right, value_of))
        case ast.Call(ast.Name(name), arguments):
            return _applied(name.lower(), [_ratio(it, value_of) for it in arguments]), 1
    raise ValueError


def _combined(operator: ast.operator, left: _Ratio, right: _Ratio) -> _Ratio:
    (a, b), (c, d) = left, right
    match operator:
        case ast.Add():
            return a * d + c * b, b * d
        case ast.Sub():
            return a * d - c * b, b * d
        case ast.Mult():
            return a * c, b * d
        case ast.Div():
            return a * d, b * c
        case ast.FloorDiv():
            return a * d // (b * c), 1
        case ast.Mod():
            return _whole(left) % _whole(right), 1
        case ast.Pow() if d == 1 and c in range(_HIGHEST_POWER + 1):
            power = reduce(lambda power, _: power * _whole(left), range(c), 1)
            return UNKNOWN if type(power) is int and power.bit_length() > 64 else power, 1
    raise ValueError


def _applied(function: str, arguments: list[_Ratio]) -> Size:
    match function, arguments:
        case "floor", [(above, below)]:
            return above // below
        case "ceiling", [(above, below)]:
            return ceiling(above, below)
        case "mod" | "pythonmod", [a, b]:
            return _whole(a) % _whole(b)
        case "min" | "max", [_, *_]:
            return reduce(minimum if function == "min" else maximum, map(_whole, arguments))
    raise ValueError
