"""An op's template: its text without its operands, its location and a constant's one number.

A large file has few templates, so each is parsed once.
"""

import re
from collections.abc import Callable

from msgspec import Struct

from opscope.readers.formats.mlir import dialects
from opscope.readers.formats.mlir.statements import Statement, value_name
from opscope.readers.formats.mlir.syntax import PLAIN_LOCATION, Parts, successors
from opscope.readers.formats.xla import ops
from opscope.support.scanner import STRING

_OPERAND = re.compile(r"(%[\w$.]++(?:(#)\d++)?+)")
_LOCATION = re.compile(PLAIN_LOCATION)
_CLOSED_QUOTES = re.compile(rf"""(?:[^"']++|{STRING})*+""")
_DENSE = r"dense<([-+.\w]{1,40}+)(?<!-)> : tensor<\w++>"
_ONE_NUMBER = {
    False: re.compile(_DENSE),
    True: re.compile(rf"\(\) <\{{value = {_DENSE}\}}> : \(\) -> tensor<\w++>"),
}
_TERMINATORS = ("return", "return_v1", "yield", "condition", "fetch", "warp_yield", "warp_return")
_LONGEST = 4096


class StatementTemplate(Struct, eq=False):
    op: str
    parts: Parts
    """Those of the first op of this template. Nobody may change them."""

    successors: list[str]
    is_terminator: bool
    is_unknown_syntax: bool
    is_custom_reduce: bool = False
    applies: str = ""
    """The op that stands for a reduction's body."""


class Instance(Struct, gc=False):
    """A template, and what one op adds to it."""

    template: StatementTemplate
    operands: list[str]
    location: str
    number: str = ""


class StatementTemplates:
    def __init__(self, parts_of: Callable[[Statement], Parts]) -> None:
        self._parts_of = parts_of
        self._known: dict[tuple[object, ...], StatementTemplate] = {}

    def instance(self, statement: Statement) -> Instance:
        text, location, number = statement.text, "", ""
        if len(text) > _LONGEST or (statement.regions and not statement.is_generic):
            return _alone(statement, self._parts_of(statement))
        if (start := text.rfind(" loc(")) >= 0 and _LOCATION.fullmatch(text, start + 1):
            text, location = text[:start], text[start + 1 :]
        if "dense<" in text and (constant := _one_number(statement, text)):
            text, number = text[: constant.start(1)] + text[constant.end(1) :], constant[1]
        pieces = _OPERAND.split(text)
        operands = list(map(value_name, pieces[1::3])) if "#0" in text else pieces[1::3]
        del pieces[1::3]
        kind = statement.is_generic, len(statement.results), not statement.regions, not number
        key = (statement.name, kind, *pieces)
        if template := self._known.get(key):
            operands = dialects.inputs_first(operands) if template.is_custom_reduce else operands
            return Instance(template, operands, location, number)
        parts = self._parts_of(statement)
        is_as_cut = (parts.operands, parts.location) == (operands, location)
        first = _alone(statement, parts)
        if is_as_cut and _CLOSED_QUOTES.fullmatch(text) and not _names_a_value(parts):
            self._known[key] = first.template
        return first


def _alone(statement: Statement, parts: Parts) -> Instance:
    op = "func.call" if statement.name == "call" else statement.name
    ends = ops.base_name(op) in _TERMINATORS and not (statement.results or statement.regions)
    is_unknown = not (statement.is_generic or dialects.is_known(op) or dialects.is_familiar(op))
    template = StatementTemplate(op, parts, successors(statement), ends, is_unknown)
    if not statement.is_generic and dialects.is_reduce(op):
        template.is_custom_reduce, template.applies = True, dialects.untangle_reduce(parts)
    return Instance(template, parts.operands, parts.location)


def _one_number(statement: Statement, text: str) -> re.Match[str] | None:
    is_constant = len(statement.results) == 1 and ops.is_constant(statement.name)
    return _ONE_NUMBER[statement.is_generic].fullmatch(text) if is_constant else None


def _names_a_value(parts: Parts) -> bool:
    texts = (*parts.attributes, *parts.attributes.values(), *parts.last_types, *parts.other_types)
    return "%" in "".join(texts)
