"""The grammar of HLO text. Instructions are read alike whatever their opcode."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from opscope.ir import Attribute, OpaqueType, TensorType, TokenType, TupleType, Type
from opscope.ir.dtypes import full_dtype
from opscope.readers.common import printed
from opscope.readers.formats.xla import ops
from opscope.readers.formats.xla.hlo_metadata import (
    FIELD,
    fields_in,
    source_in,
    source_of,
    stack_frames,
)
from opscope.support.errors import OpscopeError, warn
from opscope.support.scanner import (
    QUOTED_IN_LINE,
    SPACE_AND_COMMENTS,
    STRING,
    Scanner,
    bracketed_in_line,
    split_list,
)
from opscope.support.words import quoted

_NAME = re.compile(r"%?([\w.\-]+)")
_ROOT = re.compile(r"ROOT\s")
_ENTRY = re.compile(r"ENTRY\s")
_KEY = re.compile(r"([\w\-]+)\s*=")
_ARRAY = re.compile(r"(\w+)\[([^\[\]]*)\](\{(?:[\d,]*)(?::[^{}\n]*)?\})?")
_DIMS = re.compile(r"(?:\s*(?:(?:<=\s*)?\d{1,19}|\?)\s*(?:,|$))*+")
_COMMENT = re.compile(r"/\*[^*]*\*/")
_STRING = re.compile(STRING)
_NUMBERS = re.compile(r"\{[-\d\s,{}]*\}")
_INDEX = re.compile(r"[0-9]{1,9}")
_SIZES = re.compile(r"\d+(?:x\d+)*")
_AS_LIST = str.maketrans("{}", "[]")
_DEEPEST = 8

_BODY_ROLES = {
    **{key: key for key in ("condition", "body", "calls", "to_apply", "select", "scatter")},
    "true_computation": "then",
    "false_computation": "else",
    "branch_computations": "branch",
    "called_computations": "calls",
}
_WITH_LITERAL = ("parameter", "constant")

# Lines as XLA prints them are matched at once. The scanner reads all others, and finds the errors.
_WORD = r"[a-zA-Z0-9_.\-]++"
_BRACKETS = bracketed_in_line(4)
_ARRAY_IN_LINE = r"\w++\[[^\[\]\n]*+\](?:\{[\d,]*+(?::[^{}\n]*+)?\})?"
_TUPLE_IN_LINE = (
    r"""\((?:[^"'()\[\]{}\n/]++|/\*\w++=\d++\*/|\[[\d,]*+\]|\{(?:[\w,:]++|\([\d,]*+\))*+\})*+\)"""
)
_SHAPE = f"{_ARRAY_IN_LINE}|{_TUPLE_IN_LINE}"
_HEADING_LINE = re.compile(rf"%?({_WORD}) (?:(?=\(){_BRACKETS} -> (?:{_SHAPE}) )?\{{\n\s*+(?!/)")
# To stop at one character is several times faster, so its parts are checked once for each spelling.
_INSTRUCTION_LINE = re.compile(
    rf"""(ROOT[ ])?+%?({_WORD})[ ]=[ ]((?>\(.*?\)[ ]|[^ ]++[ ]){_WORD})
    (?:\((%?{_WORD}(?:,[ ]%?{_WORD})*+)\)|(?=\()({_BRACKETS}))
    ((?:,(?![ ](?:metadata|calls|to_apply)=)[^,\n]*+)*+)
    (?:,[ ](calls|to_apply)=%?({_WORD}))?+
    (?:,[ ]metadata=\{{(?:op_type="[^"\\\n]*+"[ ])?+(?:op_name="([^"]*+)"[ ]?+)?+([^}}]*+)\}})?+
    (.*+)\n\s*+(?![,/])""",
    re.VERBOSE,
)
_PLAIN_SHAPE = re.compile(_SHAPE)
_PLAIN_SETTINGS = re.compile(
    rf"(?:, (?!(?:metadata|{'|'.join(_BODY_ROLES)})=)[\w\-]++=(?!\s)"
    rf"""(?:[^"'()\[\]{{}}/,]++|{bracketed_in_line(6)}|{QUOTED_IN_LINE})++)*+"""
)
_TYPED_OPERAND = re.compile(
    r"(?:/\*index=\d++\*/)?+(?:\w++\[[\d,]*+\](?:\{[\d,]*+(?::(?:\w*+\([\d,]*+\))*+)?\})? )?+"
    rf"%?({_WORD})(?:, |\Z)"
)
_TYPED_OPERANDS = re.compile(f"(?:{_TYPED_OPERAND.pattern})*+")


class Settings(Struct, gc=False):
    """What follows an instruction's operands. Instructions that say the same share it."""

    attributes: dict[str, Attribute] = {}
    control_predecessors: list[str] = []
    sharding: str | None = None
    details: dict[str, Attribute] = {}


class Spelling(Struct, eq=False):
    """What instructions share that differ only in their names, operands and places."""

    opcode: str
    shape: str
    """The text of its type."""
    type: Type | None
    settings: Settings


class Instruction(Struct, gc=False):
    name: str
    spelling: Spelling
    operands: list[str]
    literal: str = ""
    """The text in the brackets of a constant or a parameter."""
    callees: dict[str, str] | None = None
    op_name: str = ""
    source: str = ""
    is_root: bool = False


class Computation(Struct):
    name: str
    parameters: list[Instruction]
    instructions: list[Instruction]
    root: str
    settings: dict[str, str]
    is_entry: bool = False


class Module(NamedTuple):
    name: str
    settings: dict[str, str]
    computations: Iterator[Computation]
    """They are read as they are asked for. Their names differ, and one is the entry."""


def parse(text: str) -> Module:
    scanner = Scanner(text, skip=SPACE_AND_COMMENTS)
    scanner.expect("HloModule")
    name, settings = scanner.require(_NAME, "the module's name")[1], _settings(scanner)
    return Module(name, settings, _computations(scanner, "entry_computation_layout" in settings))


def _computations(scanner: Scanner, marks_its_entry: bool) -> Iterator[Computation]:
    reader = _InstructionReader(scanner, *stack_frames(scanner))
    names: set[str] = set()
    has_entry = False
    while not (names and scanner.at_end()):
        is_entry, position = bool(scanner.match(_ENTRY)), scanner.position
        last = _computation(scanner, reader)
        if last.name in names:
            raise scanner.error(f"a second computation named {quoted(last.name)}", position)
        if is_entry and has_entry:
            raise scanner.error("a second ENTRY computation", position)
        if not (is_entry or has_entry) and scanner.at_end():
            if marks_its_entry:
                raise scanner.expected("the ENTRY computation")
            if names:
                warn(
                    f"no computation is marked ENTRY, so {quoted(last.name)} is read as it; "
                    "is the file cut short?"
                )
            is_entry = True
        names.add(last.name)
        last.is_entry, has_entry = is_entry, has_entry or is_entry
        yield last


def program_shapes(text: str) -> list[str]:
    """Return the shapes of the parameters and the result in `{(f32[2], f32[])->f32[2]}`."""
    parameters, _, result = _COMMENT.sub("", text[1:-1]).partition("->")
    return [*split_list(parameters.strip()[1:-1]), result.strip()]


def _settings(scanner: Scanner) -> dict[str, str]:
    settings = {}
    while scanner.accept(","):
        key = scanner.require(_KEY, "an attribute, such as dimensions={0}")[1]
        if key in settings:
            raise scanner.error(f"the attribute {quoted(key)} is given twice")
        settings[key] = scanner.until(",\n")
    return settings


def _computation(scanner: Scanner, reader: "_InstructionReader") -> Computation:
    start, name = scanner.position, _heading(scanner)
    parameters: dict[int, Instruction] = {}
    instructions, root, last = [], "", ""
    while True:
        position = scanner.position
        if (instruction := reader.whole_line()) is None:
            if last and scanner.accept("}"):
                break
            instruction = reader.piece_by_piece()
        last = instruction.name
        if instruction.is_root:
            if root:
                raise scanner.error(f"a second ROOT in {quoted(name)}", position)
            root = last
        if instruction.spelling.opcode != "parameter":
            instructions.append(instruction)
        elif (number := _index(instruction.literal)) < 0 or number in parameters:
            raise scanner.error("expected a new parameter number, as in parameter(0)", position)
        else:
            parameters[number] = instruction
    try:
        in_order = [parameters[number] for number in range(len(parameters))]
    except KeyError as missing:
        raise scanner.error(f"{quoted(name)} has no parameter({missing})", start) from None
    if scanner.text.find("#", start, scanner.position) >= 0:
        instructions = list(_spelled_out(in_order, instructions))
    return Computation(name, in_order, instructions, root or last, _settings(scanner))


@lru_cache(maxsize=1024)
def _index(text: str) -> int:
    return int(text) if _INDEX.fullmatch(text) else -1


def _heading(scanner: Scanner) -> str:
    """Read up to a computation's first instruction, and return its name."""
    if line := _HEADING_LINE.match(scanner.text, scanner.position):
        scanner.position = line.end()
        return line[1]
    name = scanner.require(_NAME, "a computation")[1]
    if scanner.sees("("):  # the signature, which the instructions repeat
        scanner.bracketed("(")
        scanner.expect("->")
        _shape(scanner)
    scanner.expect("{")
    return name


def _spelled_out(parameters: list[Instruction], listed: list[Instruction]) -> Iterator[Instruction]:
    """Yield the instructions, with a get-tuple-element for each operand like `%tuple#1`."""
    types = {one.name: one.spelling.type for one in (*parameters, *listed)}
    for instruction in listed:
        for operand in (name for name in instruction.operands if "#" in name):
            whole, *indices = operand.split("#")
            for index in map(_index, indices):
                type, part = types.get(whole), f"{whole}#{index}"
                if not (isinstance(type, TupleType) and index in range(len(type.items))):
                    break
                if part not in types:
                    types[part] = type.items[index]
                    settings = Settings({"index": index})
                    spelling = Spelling("get-tuple-element", "", types[part], settings)
                    yield Instruction(part, spelling, [whole])
                whole = part
        yield instruction


class _InstructionReader:
    def __init__(self, scanner: Scanner, frames: dict[str, str], outer: dict[str, str]) -> None:
        self._scanner, self._frames, self._outer_frames = scanner, frames, outer
        self._source_in = cache(partial(source_in, frames))
        self._spelling_of = cache(_spelling_of)

    def whole_line(self) -> Instruction | None:
        """Read an instruction if it is a line as XLA prints them."""
        scanner = self._scanner
        if not (line := _INSTRUCTION_LINE.match(scanner.text, scanner.position)):
            return None
        root, name, head, names, given, before, role, callee, op_name, place, after = line.groups(
            ""
        )
        spelling, source = self._spelling_of(head, before, after), self._source_in(place)
        if spelling is None or source is None:
            return None
        if op_name:
            if "\n" in op_name or op_name[-1] == "\\":
                return None
            if "\\" in op_name:
                op_name = printed.unescaped(op_name)
            if op_name.endswith(ops.CONSTRAINT):
                source = source_of(self._outer_frames, place)
        scanner.position = line.end()
        if spelling.opcode in _WITH_LITERAL:
            operands, literal = [], names or given[1:-1].strip()
        else:
            operands = names.replace("%", "").split(", ") if names else _names(given[1:-1])
            literal = ""
        called = {role: callee} if role else None
        return Instruction(name, spelling, operands, literal, called, op_name, source, root != "")

    def piece_by_piece(self) -> Instruction:
        scanner = self._scanner
        is_root, name = scanner.match(_ROOT), scanner.require(_NAME, "an instruction")[1]
        scanner.expect("=")
        shape, opcode = _shape(scanner), scanner.require(_NAME, "an opcode")[1]
        given, written = scanner.bracketed("("), _settings(scanner)
        metadata = written.pop("metadata", "")
        settings = understood(written, isinstance(type_of(shape), TensorType))
        op_name = fields_in(metadata).get("op_name", "")
        frames = self._outer_frames if op_name.endswith(ops.CONSTRAINT) else self._frames
        return Instruction(
            name,
            spelled(opcode, shape, settings),
            [] if opcode in _WITH_LITERAL else _names(given),
            given.strip() if opcode in _WITH_LITERAL else "",
            callees(written) or None,
            op_name,
            source_of(frames, metadata),
            bool(is_root),
        )


def _spelling_of(head: str, before: str, after: str) -> Spelling | None:
    """Return the spelling of a line that starts with this shape and opcode, unless it is odd."""
    shape, _, opcode = head.rpartition(" ")
    if not _PLAIN_SHAPE.fullmatch(shape):
        return None
    shape = f"({_COMMENT.sub('', shape[1:-1])})" if shape.startswith("(") else shape
    settings = _settings_in(before, after, isinstance(type_of(shape), TensorType))
    return spelled(opcode, shape, settings) if settings else None


@lru_cache(maxsize=1024)
def _settings_in(before: str, after: str, is_array: bool) -> Settings | None:
    """Return what stands around the metadata, unless it is odd or names a computation."""
    if not (_PLAIN_SETTINGS.fullmatch(before) and _PLAIN_SETTINGS.fullmatch(after)):
        return None
    try:
        return understood(_settings(Scanner(before + after)), is_array)
    except OpscopeError:
        return None  # the file's own scanner will say where


def understood(written: dict[str, str], is_array: bool) -> Settings:
    settings = Settings()
    for key, text in written.items():
        if key == "control-predecessors":
            settings.control_predecessors = _names(text.strip("{}"))
        elif key == "sharding" and is_array:
            settings.sharding = text
        elif key == "window" and not FIELD.sub("", text).strip("{ }"):
            settings.attributes |= {k: _window(v) for k, v in fields_in(text).items()}
        elif key not in _BODY_ROLES:
            settings.attributes[key] = _attribute(text)
    settings.details = ops.channel(settings.attributes)
    if settings.control_predecessors:
        settings.details["control predecessors"] = len(settings.control_predecessors)
    return settings


def callees(written: dict[str, str]) -> dict[str, str]:
    found = {}
    for key, text in written.items():
        if role := _BODY_ROLES.get(key):
            names = _names(text.strip("{}"))
            numbered = len(names) > 1 or role == "branch"
            for index, callee in enumerate(names):
                found[f"{role} {index}" if numbered else role] = callee
    return found


def spelled(opcode: str, shape: str, settings: Settings) -> Spelling:
    type = type_of(shape)
    if settings.sharding is not None and isinstance(type, TensorType):
        type = replace(type, sharding=settings.sharding)
    return Spelling(opcode, shape, type, settings)


def _names(text: str) -> list[str]:
    """Return the names in a list of operands, where each may follow its shape."""
    if _TYPED_OPERANDS.fullmatch(text):
        return _TYPED_OPERAND.findall(text)
    items = split_list(_COMMENT.sub("", text)) if "[" in text or "/" in text else text.split(",")
    return [item.split()[-1].removeprefix("%") for item in items if item.strip()]


def _window(text: str) -> Attribute:
    return printed.dims(text, "x") if _SIZES.fullmatch(text) else text


@lru_cache(maxsize=256)
def _attribute(text: str) -> Attribute:
    if _NUMBERS.fullmatch(text):
        return printed.literal(text.translate(_AS_LIST))
    if "]<=[" in text and text.startswith("["):  # groups of devices, and no list
        return text
    if text.startswith("{[") and text.endswith("]}"):  # the ranges of a slice, as MLIR prints them
        return text[1:-1].replace("], [", ", ")
    return printed.unescaped(text[1:-1]) if _STRING.fullmatch(text) else printed.literal(text)


def _shape(scanner: Scanner) -> str:
    if array := scanner.match(_ARRAY):
        return array[0]
    if not (scanner.sees("(") or scanner.sees("b(")):
        raise scanner.expected("a shape, such as f32[8,16]")
    prefix = "b" if scanner.accept("b") else ""
    return f"{prefix}({_COMMENT.sub('', scanner.bracketed('('))})"


@lru_cache(maxsize=1024)
def type_of(text: str, depth: int = 0) -> Type:
    if text.startswith("(") and text.endswith(")") and depth < _DEEPEST:
        return TupleType(tuple(type_of(item, depth + 1) for item in split_list(text[1:-1])))
    is_buffer = text.startswith("b(") and text.endswith(")")
    array = _ARRAY.fullmatch(text[2:-1] if is_buffer else text)
    if not array or not _DIMS.fullmatch(array[2]):
        return OpaqueType(text)
    if text == "token[]":
        return TokenType()
    shape = printed.dims(array[2].replace(" ", ""))
    row_major = "{" + ",".join(map(str, reversed(range(len(shape))))) + "}"
    layout = array[3] or row_major
    details = (["buffer"] if is_buffer else []) + ops.dynamic_sizes(shape)
    return TensorType(
        full_dtype(array[1]),
        shape,
        None if layout == "{}" else layout,
        details=", ".join(details) or None,
    )
