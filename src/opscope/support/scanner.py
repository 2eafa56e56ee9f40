"""What all text readers share: a cursor, bracket matching, and errors with line and column."""

import re
from functools import cached_property
from itertools import islice

from opscope.support import limits
from opscope.support.errors import OpscopeError, TextError
from opscope.support.words import quoted

SPACE = re.compile(r"\s*")
SPACE_AND_COMMENTS = re.compile(r"(?:\s+|//.*|/\*[^*]*\*/)*+")

# If an escaped quote could open a string, a search would rescan an unclosed one from each of them.
STRING = r'"(?<!\\")(?:[^"\\]++|\\.)*+"'

QUOTED_IN_LINE = r""""(?<!\\")(?:[^"\\\n]++|\\.)*+"|'\w*+'"""

_QUOTED = rf"{STRING}|'[^'\n]*'"
_TOKENS = {
    False: re.compile(rf"{_QUOTED}|[(\[{{,)\]}}]", re.DOTALL),
    True: re.compile(rf"{_QUOTED}|->| [<>]= |[(\[{{<,>)\]}}]", re.DOTALL),
}
_LINE_TOKENS = re.compile(rf"{_QUOTED}|//|[(\[{{,\n)\]}}]", re.DOTALL)
_ASSIGNMENT = re.compile(r"\n[ \t]*+[%(\w][^=\n]*+(?<= )= ")
_OPENERS, _CLOSERS = frozenset("([{<"), frozenset(")]}>")


class Scanner:
    """Reads `text[start:end]`. Whatever `skip` matches may stand between tokens."""

    def __init__(
        self, text: str, start: int = 0, end: int | None = None, skip: re.Pattern[str] = SPACE
    ) -> None:
        self.text, self.position = text, start
        self._end = len(text) if end is None else end
        self._skip = skip
        self.jump(start)

    def at_end(self) -> bool:
        return self.position >= self._end

    def sees(self, literal: str) -> bool:
        return self.text.startswith(literal, self.position, self._end)

    def accept(self, literal: str) -> bool:
        found = self.sees(literal)
        if found:
            self.jump(self.position + len(literal))
        return found

    def expect(self, literal: str) -> None:
        if not self.accept(literal):
            raise self.expected(quoted(literal))

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.position, self._end)
        if found:
            self.jump(found.end())
        return found

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if found := self.match(pattern):
            return found
        raise self.expected(what)

    def bracketed(self, opener: str, *, angles: bool = False) -> str:
        """Read what stands between this bracket and its partner. `angles` counts < and > too."""
        if not self.sees(opener):
            raise self.expected(quoted(opener))
        start, depth = self.position, 0
        for token in _TOKENS[angles].finditer(self.text, start, self._end):
            depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
            if not depth:
                self.jump(token.end())
                return self.text[start + 1 : token.start()]
        raise self.error(f"this {quoted(opener)} is never closed; is the file cut short?")

    def until(self, stops: str) -> str:
        """Read up to a comma or line end in `stops`, outside brackets, or to a closing bracket."""
        start, end, depth = self.position, self._end, 0
        for token in _LINE_TOKENS.finditer(self.text, start, end):
            depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
            if depth < 0 or (not depth and (token[0] in stops or token[0] == "//")):
                end = token.start()
                break
        if depth > 0:
            raise self.error("a bracket in this is never closed; is the file cut short?")
        self.jump(end)
        return self.text[start:end].rstrip()

    def check_depth(self, depth: int) -> None:
        if depth > self._deepest:
            raise self.error(limits.DEPTH.refusal())

    @cached_property
    def _deepest(self) -> int:
        return limits.DEPTH.current()

    def expected(self, what: str) -> OpscopeError:
        if self.at_end():
            return self.error(f"expected {what}, but the text ends; is the file cut short?")
        found = self.text[self.position : self.position + 20].partition("\n")[0]
        return self.error(f"expected {what}, found {quoted(found)}")

    def error(self, cause: str, position: int | None = None) -> OpscopeError:
        position = self.position if position is None else position
        line = self.text.count("\n", 0, position) + 1
        return error_at(line, position - self.text.rfind("\n", 0, position), cause)

    def jump(self, position: int) -> None:
        skipped = self._skip.match(self.text, position, self._end)
        self.position = skipped.end() if skipped else position


def bracketed_in_line(depth: int, opener: str = r"[(\[{]", *, without: str = "") -> str:
    """Return a pattern for brackets that close in their line, and hold no `//` comment.

    Readers match a usual line at once with it, and leave the others and all errors to a `Scanner`.
    What it matches, a scanner takes for one pair of brackets too. It never backtracks. The
    characters in `without` may stand only in strings.
    """
    plain = rf"""[^"'()\[\]{{}}\n/{without}]++"""
    inner = f"|{bracketed_in_line(depth - 1, opener, without=without)}" if depth > 1 else ""
    return rf"{opener}(?:{plain}{inner}|{QUOTED_IN_LINE}|/(?!/))*+[)\]}}]"


def error_at(line: int, column: int, cause: str) -> OpscopeError:
    return TextError(line, column, cause)


def within_op_limit(text: str, statement: re.Pattern[str] = _ASSIGNMENT) -> str:
    """Return the text, unless a quick count finds more statements than the limit on ops."""
    if text.count("\n") > (most := limits.OPS.current()):
        limits.OPS.check(sum(1 for _ in islice(statement.finditer(text), most + 1)))
    return text


def outline(text: str) -> str:
    """Return the text with spaces for all that is inside quotes or brackets, < and > too.

    A pattern can then match its outermost level, and positions in it hold for the text.
    """
    pieces, copied, depth = [], 0, 0
    for token in _TOKENS[True].finditer(text):
        mark, start = token[0], token.start()
        if mark in _OPENERS:
            depth += 1
            if depth == 1:
                pieces.append(text[copied : start + 1])
                copied = start + 1
        elif mark in _CLOSERS and depth:
            depth -= 1
            if not depth:
                pieces.append(" " * (start - copied))
                copied = start
        elif mark[0] == '"' and not depth:
            pieces += text[copied : start + 1], " " * (len(mark) - 2)
            copied = token.end() - 1
    return "".join(pieces) + text[copied:]


def split_list(text: str, *, angles: bool = False) -> list[str]:
    """Split at the commas that are outside all brackets and quotes."""
    items, start, depth = [], 0, 0
    for token in _TOKENS[angles].finditer(text):
        depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
        if token[0] == "," and not depth:
            items.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:].strip()
    return [*items, last] if last else items
