"""The grammar of printed jaxprs. Equations are read alike whatever their primitive."""

import re
from collections import deque
from typing import NamedTuple

from msgspec import Struct

from opscope.ir.model import positional
from opscope.ir.nesting import Walk, run_nested
from opscope.readers.formats.jaxpr import START
from opscope.support import limits
from opscope.support.scanner import Scanner, bracketed_in_line
from opscope.support.words import quoted

_BRACKETS = bracketed_in_line(4)
_TYPE = rf"(?:[^\s.,;()\[\]{{}}]++|(?!\(){_BRACKETS})++"
VARIABLE = r"[a-z]{1,5}\b"
"""Five letters name 11 million variables. A longer word is a primitive."""
_BINDER = re.compile(rf"({VARIABLE}|_\b)(?::({_TYPE}))?+")
_BINDERS = rf"(?:{_BINDER.pattern}\s*+)*+"
_LITERAL = r"True|False|[-\d][-+.\w]*+|\([-+.\w]+j\)|\[\.\.\.\]|\*"
_ATOM = re.compile(rf"(?:{VARIABLE}|_\b|{_LITERAL})(?::{_TYPE})?+")
_LET = re.compile(r"let ([^\s=]+) = ")
_VARIABLES = re.compile(_BINDERS)
_RESULTS = re.compile(rf"(?P<all>{_BINDERS})=\s")
# A primitive without results and parameters must not look like a stray variable.
_BARE_PRIMITIVE = re.compile(rf"(?!{VARIABLE}(?!\[))[A-Za-z_][\w.-]*+(?=[\[ \n;])")
_PRIMITIVE = re.compile(r"[^\s\[\]{}();=]++")
# `in` is also the name of the 222nd variable.
_IN = r"in \((?![-+.\w]+j\):)"
_RETURN = re.compile(_IN)
_OPERANDS = re.compile(rf"(?:[ \t]*+(?!{_IN}){_ATOM.pattern})*+")
_EQUATION_END = re.compile(rf"[ \t]*+(?:[;\n]|(?={_IN}))")
_NEXT_LINE = re.compile(r"(?:[ \t]*+\n)++([ \t]*+)")

_INDEXED = rf"(?P<ref>\w++)(?P<index>(?:(?=\[){_BRACKETS})++)"
_VALUE = rf"(?P<value>{_ATOM.pattern})"
_RESULT = rf"(?P<result>{_BINDER.pattern})"
_ACCESSES = (
    ("get", re.compile(rf"{_RESULT} <- {_INDEXED}")),
    ("swap", re.compile(rf"{_INDEXED} <- {_VALUE}")),
    ("swap", re.compile(rf"{_RESULT}, {_INDEXED} <- (?P=ref)(?P=index), {_VALUE}")),
    ("addupdate", re.compile(rf"{_INDEXED} \+= {_VALUE}")),
)
_INDEX_VARIABLE = re.compile(rf"\b{VARIABLE}(?![(\[=])")

_KEY = re.compile(r"(\w++)=")
# Values are Python's str() of anything, so only the start of a line surely ends one.
_IN_LINES = re.compile(rf"(?P<end>\n[ \t]*+(?=\w++=|\](?!\S)))|(?P<jaxpr>{START})")
_IN_ONE_LINE = re.compile(rf"(?P<end> (?=\w++=)|\])|(?P<jaxpr>{START})|(?P<opens>[(\[{{])|[)}}]")
_FIELD_BEFORE = re.compile(r"\b(\w++)=\Z")
_SHARED_NAME = re.compile(r"[^\s(),\]]++")
_UNNAMED = re.compile(r"jaxpr\d*$")
_HOLDS_JAXPRS = ("jaxpr", "branches")

_COMMENT = re.compile(r"#(?<=[ \t]#)(?!\S)(.*)")
_NOTE = re.compile(r"\[(?P<stack>.*)\]|(?P<source>.*?:\d++)(?::\d++)? \([^\s()]*+\)|")

Binder = tuple[str, str]
"""A variable's name, and the text of its type if that is printed."""


class Equation(Struct, gc=False):
    primitive: str
    results: list[Binder]
    operands: list[str] = []
    parameters: dict[str, str] = {}
    bodies: dict[str, "Jaxpr"] = {}
    source: str = ""
    stack: str | None = None


class Jaxpr(Struct, eq=False):
    name: str = ""
    """The name that a `let` gives it."""
    constants: list[Binder] = []
    inputs: list[Binder] = []
    equations: list[Equation] = []
    outputs: list[str] = []
    uses: int = 0


class _Note(NamedTuple):
    """A comment with the source or the name stack of the equation in the line at `start`."""

    start: int
    end: int
    source: str | None
    stack: str | None


def parse(text: str) -> Jaxpr:
    parser, main = _Parser(text), Jaxpr()
    run_nested(parser.program(main))
    parser.check_names()
    parser.scanner.jump(parser.scanner.position)
    if not parser.scanner.at_end():
        raise parser.scanner.expected("the end of the jaxpr")
    return main


def _without_notes(text: str) -> tuple[str, deque[_Note]]:
    """Return the text with spaces for its comments, which may stand in the middle of anything."""
    notes: deque[_Note] = deque()

    def blank(comment: re.Match[str]) -> str:
        if not (note := _NOTE.fullmatch(comment[1].strip())):
            return comment[0]
        start, end = text.rfind("\n", 0, comment.start()) + 1, comment.start()
        if notes and text[start:end].isspace():  # a second comment gets a line of its own
            start, end = notes[-1].start, notes[-1].end
        notes.append(_Note(start, end, note["source"], note["stack"]))
        return " " * len(comment[0])

    return _COMMENT.sub(blank, text), notes


class _Parser:
    def __init__(self, text: str) -> None:
        text, self._notes = _without_notes(text.replace("\xa0", " "))  # as web pages have them
        self.scanner = Scanner(text)
        self._tally = limits.Tally(limits.OPS)
        self._shared: dict[str, Jaxpr] = {}
        self._undefined: dict[Jaxpr, int] = {}  # with where each is first used

    def program(self, jaxpr: Jaxpr) -> Walk:
        """Read a jaxpr and the `let`s before it, which have a namespace of their own."""
        scanner, outer = self.scanner, (self._shared, self._undefined)
        if scanner.sees("let "):
            self._shared, self._undefined = {}, {}
        while let := scanner.match(_LET):
            if let[1] in self._shared and self._shared[let[1]] not in self._undefined:
                raise scanner.error(f"a second jaxpr named {quoted(let[1])}", let.start())
            shared = self._named(let[1], let.start())
            yield from self._jaxpr(shared)
            del self._undefined[shared]
            scanner.jump(scanner.position)
            scanner.expect("in")
        yield from self._jaxpr(jaxpr)
        if self._undefined is not outer[1]:
            self.check_names()
        self._shared, self._undefined = outer

    def check_names(self) -> None:
        for jaxpr, position in self._undefined.items():
            cause = f"the jaxpr {quoted(jaxpr.name)} is not in the file; copy its `let` too"
            raise self.scanner.error(cause, position)

    def _named(self, name: str, position: int) -> Jaxpr:
        if name not in self._shared:
            self._shared[name] = Jaxpr(name)
            self._undefined[self._shared[name]] = position
        return self._shared[name]

    def _jaxpr(self, jaxpr: Jaxpr) -> Walk:
        """Read up to the closing brace, and no further, as a line's end may end a parameter."""
        scanner = self.scanner
        scanner.expect("{")
        scanner.expect("lambda")
        jaxpr.constants = _BINDER.findall(scanner.require(_VARIABLES, "constants")[0])
        scanner.expect(";")
        jaxpr.inputs = _BINDER.findall(scanner.require(_VARIABLES, "inputs")[0])
        scanner.expect(".")
        scanner.expect("let")
        while not scanner.match(_RETURN):
            self._tally.add()
            start = scanner.position
            equation = self._head()
            self._annotate(equation, scanner.position)
            if not equation.operands:
                if scanner.sees("["):
                    yield from self._parameters(equation)
                self._operands(equation, start)
            scanner.require(_EQUATION_END, "an operand or the end of the equation")
            jaxpr.equations.append(equation)
        while not scanner.accept(")"):
            jaxpr.outputs.append(scanner.require(_ATOM, "an output")[0])
            if not scanner.sees(")"):
                scanner.expect(",")
        if scanner.accept(":"):  # the effects, which follow from the equations
            scanner.bracketed("{")
        if not scanner.sees("}"):
            raise scanner.expected("'}'")
        scanner.position += 1

    def _head(self) -> Equation:
        """Read an equation's results and primitive, or all of an access to a ref."""
        scanner = self.scanner
        results = scanner.match(_RESULTS)
        for primitive, pattern in () if results else _ACCESSES:
            if access := pattern.match(scanner.text, scanner.position):
                scanner.position = access.end()
                return _access(primitive, access.groupdict())
        pattern = _PRIMITIVE if results else _BARE_PRIMITIVE
        if not (name := pattern.match(scanner.text, scanner.position)):
            raise scanner.expected("a primitive" if results else "an equation or 'in (…)'")
        scanner.position = name.end()
        return Equation(name[0], _BINDER.findall(results["all"]) if results else [])

    def _annotate(self, equation: Equation, position: int) -> None:
        while self._notes and self._notes[0].start <= position:
            note = self._notes.popleft()
            if position <= note.end:
                equation.source = note.source or equation.source
                equation.stack = equation.stack if note.stack is None else note.stack

    def _parameters(self, equation: Equation) -> Walk:
        scanner = self.scanner
        ends = _IN_LINES if _NEXT_LINE.match(scanner.text, scanner.position + 1) else _IN_ONE_LINE
        scanner.expect("[")
        while not scanner.sees("]"):
            if not (key := _KEY.match(scanner.text, scanner.position)):
                raise scanner.expected("a parameter, such as axes=(0,)")
            if key[1] in equation.parameters:
                raise scanner.error(f"the parameter {quoted(key[1])} is given twice")
            scanner.position = key.end()
            yield from self._value(equation, key[1], ends)
        scanner.position += 1

    def _value(self, equation: Equation, key: str, tokens: re.Pattern[str]) -> Walk:
        """Read a parameter's value. The jaxprs in it become bodies, and any other text stays."""
        scanner, text = self.scanner, self.scanner.text
        first = start = at = scanner.position
        pieces: list[str] = []
        bodies: list[tuple[str, Jaxpr]] = []
        depth = 0
        while token := tokens.search(text, at):
            at, kind = token.end(), token.lastgroup
            if kind == "jaxpr" or (kind == "end" and not depth):
                pieces.append(piece := text[start : token.start()])
                if key.endswith(_HOLDS_JAXPRS) or (piece in self._shared and _UNNAMED.match(piece)):
                    names = (name for name in _SHARED_NAME.findall(piece) if name != "None")
                    bodies += [("", self._named(name, start)) for name in names]
                if kind == "end":
                    break
                field = _FIELD_BEFORE.search(piece)
                bodies.append((field[1] if field else "", Jaxpr()))
                scanner.position = token.start()
                yield self.program(bodies[-1][1])
                start = at = scanner.position
            elif kind == "opens":
                depth += 1
            elif depth and token[0] != " ":
                depth -= 1
        else:
            raise scanner.error(f"{quoted(key)} never ends; is the file cut short?", first)
        scanner.position = at - (token[0] == "]")
        for number, (field_name, body) in enumerate(bodies):
            body.uses += 1
            role = field_name or (f"{key} {number}" if text[first] == "(" or number else key)
            if equation.bodies.setdefault(role, body) is not body:
                raise scanner.error(f"the jaxpr {quoted(role)} is given twice", first)
        rest = "".join(pieces).rstrip()
        if not bodies or "=" in rest:  # as in a named tuple, which may have other fields
            equation.parameters[key] = rest

    def _operands(self, equation: Equation, start: int) -> None:
        """Read the operands, which go on in the lines that are indented more than the equation."""
        scanner, text = self.scanner, self.scanner.text
        while operands := _OPERANDS.match(text, scanner.position):
            equation.operands += _ATOM.findall(operands[0])
            scanner.position = operands.end()
            line = _NEXT_LINE.match(text, scanner.position)
            if not line or text.find("\n", max(start - len(line[1]), 0), start) < 0:
                break
            scanner.position = line.end()


def _access(primitive: str, parts: dict[str, str]) -> Equation:
    """Return the equation for `a:f32[] <- ref[i,:]` and the like. Its index is a parameter."""
    operands = [parts[name] for name in ("ref", "value") if name in parts]

    def numbered(variable: re.Match[str]) -> str:
        operands.append(variable[0])
        return positional(len(operands) - 1)

    index = _INDEX_VARIABLE.sub(numbered, parts["index"])
    results = _BINDER.findall(parts.get("result", "_" if primitive == "swap" else ""))
    return Equation(primitive, results, operands, {"index": index})
