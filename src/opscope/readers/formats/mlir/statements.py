"""Cuts MLIR text into ops and their regions, without knowing the syntax of any op.

An op ends where a statement starts on the next line, or after its types on the same one. A brace
opens a region, and no dictionary, if space follows it and then no `name =`.
"""

import re
import sys

from msgspec import Struct

from opscope.readers.formats.mlir.aliases import Aliases
from opscope.support import limits
from opscope.support.scanner import (
    QUOTED_IN_LINE,
    SPACE_AND_COMMENTS,
    STRING,
    Scanner,
    bracketed_in_line,
)

VALUE = r"%[\w$.\-]+"
_GAP = SPACE_AND_COMMENTS.pattern
_RESULT = re.compile(rf"({VALUE})(?::(\d{{1,5}}))?")
_RESULTS = rf"{VALUE}(?::\d{{1,5}})?(?:\s*,\s*{VALUE}(?::\d{{1,5}})?)*+\s*="
_CUSTOM_NAME = r"(?:\w+\.[\w.$]++|return|call|call_indirect|yield|module|func)(?![\w<])(?!\s*[=,])"
_OP = rf'{_RESULTS}|"[\w.$]+"\s*\(|\^|{_CUSTOM_NAME}'

_ON_THE_SAME_LINE = rf"""(?x:
    {_RESULTS}\s*+(?:"|call\b|[a-z]\w*+\.)
  | "\w++\.[\w.$]++"\(
  | (?=[a-z]){_CUSTOM_NAME}
  | \^\w++(?::|\(%[^()]*+\):)
)"""
_COMPLETE = re.compile(r"(?:[>)}\]]|[ :](?:index|none|[su]?i\d+|b?f\d\w*|![\w.]+))\s*$")

_ALIAS = re.compile(r"([#!][\w$.\-]+)\s*=")
_ASSIGNMENT = re.compile(_RESULTS)
_NAME = re.compile(r'"([^"\n]+)"|(\^[\w$.\-]+|[A-Za-z_][\w$.]*)')
_RESOURCES = re.compile(r"\{-#.*?#-\}", re.DOTALL)
_TOKEN = re.compile(rf"{STRING}|//.*|[(\[{{\n}}\])]| (?<![,=] )(?={_ON_THE_SAME_LINE})")
_REGION = re.compile(rf"\{{(?:\^|(?=[\s/]){_GAP}(?!(?:[\w.$]++|{STRING})\s*[=,]))")
_LOOK_BACK = 64
_TOP_LEVEL = re.compile(rf'[%"]|{_OP}')
_NEXT = re.compile(rf"%|{_OP}|\}}|{_ALIAS.pattern}|\{{-#|\Z")

# Lines as MLIR prints them are matched at once. The scanner reads all others, and finds the errors.
_PLAIN = r"""[^"'()\[\]{}\n/ ]++"""
_BRACKETS = bracketed_in_line(4, r"(?:[(\[]|\{(?![\s/^]))")
_SPACE = rf"(?<=[,=]) | (?:loc(?=\()|[:=]|->|applies stablehlo\.|(?!{_ON_THE_SAME_LINE}))"
_STATEMENT_LINE = re.compile(
    rf'(?:(?:({VALUE}) = )?+(?:"([\w.$]++)"|([a-z][\w$.]*+|\^\w++(?![$.\-])))|\}}\))'
    rf"((?:{_PLAIN}|{_SPACE}|{_BRACKETS}|{QUOTED_IN_LINE})*+)"
    rf'(?:(?<![,=\s])\n\s*+(?=[%}}^]|"[\w.$]++"\(|{_CUSTOM_NAME})|(\(\{{\n\s*+(?=[%^])))'
)
"""An op, a label, or the `})` after an op's regions. It may end by opening a region with `({`."""
_ALIAS_LINE = re.compile(rf"(#[\w$.\-]++) = (loc(?=\(){bracketed_in_line(3)})\n\s*+(?!/)")


class Statement(Struct, eq=False):
    """An op, or the label of a block, whose name starts with ^."""

    position: int
    results: list[str]
    name: str
    is_generic: bool

    text: str = ""
    """The text after the name, without regions and comments."""

    regions: list[list["Statement"]] = []


class _Reading(Struct):
    statement: Statement
    pieces: list[str] = []
    depth: int = 0


def value_name(spelled: str) -> str:
    """Return `%5` for `%5#0`, the first of several results."""
    return spelled.removesuffix("#0")


def split(scanner: Scanner) -> tuple[list[Statement], Aliases]:
    """Return the top-level statements, and what the references in them stand for."""
    text, resources = scanner.text, []
    top: list[Statement] = []
    aliases: dict[str, str] = {}
    enclosing: list[_Reading] = []
    ops, values = limits.Tally(limits.OPS), limits.Tally(limits.VALUES)
    while enclosing or not scanner.at_end():
        line = _STATEMENT_LINE.match(text, scanner.position) if enclosing else None
        if line and (line[2] or line[3]):
            ops.add()
            statement, scanner.position = _statement_in(line), line.end()
            enclosing[-1].statement.regions[-1].append(statement)
            if line[5]:  # it ends with `({`
                statement.regions.append([])
                enclosing.append(_Reading(statement, [f"{line[4]}("], 1))
                scanner.check_depth(len(enclosing))
            continue
        if not enclosing and (alias := _ALIAS_LINE.match(text, scanner.position)):
            aliases[alias[1]], scanner.position = alias[2], alias.end()
            continue
        if enclosing and scanner.sees("}"):
            reading, start = enclosing.pop(), scanner.position + 1
            if line and reading.depth == 1 and not line[5]:
                reading.statement.text = " ".join((*reading.pieces, f"){line[4]}")).strip()
                scanner.position = line.end()
                continue
        elif not enclosing and (alias := scanner.match(_ALIAS)):
            meant = scanner.until("\n")
            if aliases.setdefault(alias[1], meant) != meant and not meant.startswith("loc("):
                raise scanner.error(f"a second definition of {alias[1]}", alias.start())
            aliases[alias[1]] = meant
            continue
        elif not enclosing and (section := scanner.match(_RESOURCES)):
            resources.append(section[0])
            continue
        else:
            if not enclosing and not _TOP_LEVEL.match(text, scanner.position):
                raise scanner.expected("a module, a function or an op")
            statement, start = _begin(scanner, values)
            ops.add()
            (enclosing[-1].statement.regions[-1] if enclosing else top).append(statement)
            reading = _Reading(statement)
        if _read_up_to_region(scanner, reading, start):
            reading.statement.regions.append([])
            enclosing.append(reading)
            scanner.check_depth(len(enclosing))
        else:
            reading.statement.text = " ".join(reading.pieces).strip()
    return top, Aliases(aliases, "".join(resources))


def _statement_in(line: re.Match[str]) -> Statement:
    result, generic, custom, text, _ = line.groups()
    name = sys.intern(generic or custom)
    return Statement(line.start(), [result] if result else [], name, bool(generic), text.strip())


def _begin(scanner: Scanner, values: limits.Tally) -> tuple[Statement, int]:
    """Return a statement as far as its name, and where that ends."""
    position, results = scanner.position, []
    if assignment := scanner.match(_ASSIGNMENT):
        for name, count in _RESULT.findall(assignment[0]):
            values.add(int(count or 0))
            results += [name, *(f"{name}#{index}" for index in range(1, int(count or 1)))]
    name = scanner.require(_NAME, "an op")
    return Statement(position, results, name[1] or name[2], bool(name[1])), name.end()


def _ends_here(name: str, text: str, space: int) -> bool:
    """Return whether what looks like a statement after this space is one, and no part of the op."""
    before = text[max(0, space - _LOOK_BACK) : space]
    if name.startswith("^"):
        return before.rstrip().endswith(":")
    if text.startswith(("%", "^", "return"), space + 1):
        return True
    return bool(_COMPLETE.search(before))


def _read_up_to_region(scanner: Scanner, reading: _Reading, start: int) -> bool:
    """Move to the statement's end, or into its next region, and say whether it is a region."""
    text, position = scanner.text, start
    name, has_regions = reading.statement.name, bool(reading.statement.regions)
    ends_with_line = name.startswith("^") or (has_regions and name.endswith(("module", "func")))
    while token := _TOKEN.search(text, position):
        mark, position = token[0], token.end()
        if mark == "{" and _REGION.match(text, token.start()):
            reading.pieces.append(text[start : token.start()])
            scanner.jump(position)
            return True
        if mark in "([{":
            reading.depth += 1
        elif mark in ")]}":
            if not reading.depth:
                reading.pieces.append(text[start : token.start()])
                scanner.jump(token.start())
                return False
            reading.depth -= 1
        elif mark == " ":
            if not reading.depth and _ends_here(name, text, token.start()):
                reading.pieces.append(text[start : token.start()])
                scanner.jump(position)
                return False
        elif not mark.startswith('"'):
            reading.pieces.append(text[start : token.start()].rstrip())
            scanner.jump(token.start())
            start = position = scanner.position
            ended = not (reading.depth or reading.pieces[-1].endswith((",", "=")))
            if ended and (ends_with_line or _NEXT.match(text, position)):
                return False
    if reading.depth:
        cause = "a bracket in this op is never closed; is the file cut short?"
        raise scanner.error(cause, reading.statement.position)
    reading.pieces.append(text[start:])
    scanner.jump(len(text))
    return False
