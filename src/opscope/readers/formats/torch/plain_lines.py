"""The lines of a printed FX graph that only call an op on variables and literals.

Without their variables, a large graph has few different ones. Python parses each of those once,
and all other lines in their place.
"""

import ast
import keyword
import re

from msgspec import Struct

from opscope.readers.formats.torch import calls, expressions, ops
from opscope.readers.formats.torch.printouts import Forward

_NAME = rf"(?!(?:{'|'.join(keyword.kwlist)})\b)[A-Za-z_]\w*+"
_LINE = re.compile(
    rf'( ++)({_NAME})(?:: "([ !#-\[\]-~]*+)")?+ = ([ !$-:<-\[\]-~]++)(?:;  (?:{_NAME} = )++None)?+',
    re.ASCII,
)
_NO_CODE = re.compile(r" *+(?:#[^\0\r]*+)?")
_VARIABLE = re.compile(
    rf"""(?<![\w.'"])(?!(?:{"|".join(expressions.RESERVED)})\b)({_NAME})(?! ?=[^=]|\()"""
)
_SELF = re.compile(r"(?<![\w.])self\b")


class CallTemplate(Struct, eq=False):
    """A call without its variables."""

    call: calls.Call
    places: list[int]
    """For each operand, which of the line's variables it is."""
    is_method: bool


class Line(Struct, gc=False):
    lineno: int
    name: str
    annotation: str | None
    template: CallTemplate
    variables: list[str]


class CallTemplates:
    def __init__(self, catalog: ops.Catalog) -> None:
        self._catalog = catalog
        self._known: dict[tuple[str, ...], CallTemplate | None] = {}

    def cut(self, forward: Forward) -> tuple[list[str], dict[int, list[Line]]]:
        """Return the lines with a `pass` for each run of plain ones, and the runs by its number."""
        rest, runs = list(forward.lines), {}
        run: list[Line] = []
        indent = ""
        for index, text in enumerate(forward.lines):
            found = _LINE.fullmatch(text)
            if found and not rest[index - 1].endswith("\\") and (line := self._line(index, found)):
                if run and found[1] == indent:
                    rest[index] = ""
                else:
                    indent, run = found[1], []
                    rest[index], runs[index + 1] = f"{indent}pass", run
                run.append(line)
            elif run and _NO_CODE.fullmatch(text):
                rest[index] = ""
            else:
                run = []
        return rest, runs

    def _line(self, index: int, found: re.Match[str]) -> Line | None:
        _, name, annotation, expression = found.groups()
        pieces = _VARIABLE.split(expression)
        if (between := tuple(pieces[::2])) not in self._known:
            try:
                self._known[between] = self._parse(between)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                self._known[between] = None  # the line is read again in its place
        template = self._known[between]
        return Line(index + 1, name, annotation, template, pieces[1::2]) if template else None

    def _parse(self, between: tuple[str, ...]) -> CallTemplate | None:
        """Return the call around these gaps, unless something other than an operand fills one."""
        places = {f"_{place}": place for place in range(len(between) - 1)}
        code = "".join(text + name for text, name in zip(between, [*places, ""], strict=True))
        if _SELF.search(code):
            return None
        node = ast.parse(code, expressions.FILE_NAME, "eval").body
        if not (applied := expressions.application(node, places)):
            return None
        given = [(key, expressions.argument(one, calls.Use)) for key, one in applied.arguments]
        call = calls.sort_arguments(applied.op, given, self._catalog.schema(applied.op))
        call.details |= ops.defined_in(applied.defined_in)
        if sorted(call.operands) != sorted(places):
            return None
        return CallTemplate(
            call, [places[one] for one in call.operands], applied.defined_in == ops.METHOD
        )
