"""The parts of one op, in the generic form or in a custom one. They are all still text."""

import re
from collections.abc import Container
from functools import lru_cache

from msgspec import Struct

from opscope.ir.model import positional
from opscope.readers.formats.mlir import attributes
from opscope.readers.formats.mlir.statements import VALUE, Statement, value_name
from opscope.support.scanner import STRING, bracketed_in_line, outline, split_list

PLAIN_LOCATION = rf"loc(?:\(#\w++\)|(?=\(){bracketed_in_line(3, without='<>^')}(?<=\)))"
_PLAIN_ARGUMENT = re.compile(
    rf"({VALUE}): (\w++(?:<[\w?]++>)?+)(?: ({PLAIN_LOCATION}))?+(?:, |(?=\)\Z))"
)

# These match an outline, in which brackets and strings hold only spaces.
_GROUP = r'(?:\( *\)|\[ *\]|\{ *\}|< *>|" *")'
_TYPE = r"(?:[!\w.]++(?:< *>)?|\( *\))"
_LISTED_TYPE = rf"(?:{_TYPE}|< *>)"  # a custom form may leave out the name of a type
_TYPES = rf"\s*({_LISTED_TYPE}(?:\s*,\s*{_LISTED_TYPE})*)"
_ATOM = rf"(?:[-+\w.$#@!^]++{_GROUP}?|{_GROUP})"
_ATOMS = re.compile(_ATOM)
_LOCATION = re.compile(r"\bloc\( *\)$")
_GENERIC = re.compile(
    rf"(\( *\))\s*+(\[ *\])?\s*+(< *>)?\s*+(?:\( *\))?\s*+(\{{ *\}})?"
    rf"\s*:\s*\( *\)\s*->\s*({_TYPE})\s*"
)
_ARROW = re.compile(rf"->{_TYPES}")
_COLON = re.compile(rf":{_TYPES}(?:\s+(?:to|into){_TYPES})?")
_CLAUSE = re.compile(rf"{VALUE}(?:#\d+)?|(?:(\w++)\s*=\s*)?({_ATOM}(?:\s*(?:x|->)\s*\[ *\])*)")
_CALLEE = re.compile(r'@(?:" *"|[\w$.\-]+)(?:::@[\w$.\-]+)*')
_DECLARED = re.compile(rf"(?:({VALUE})\s*:)?\s*({_TYPE})\s*+(\{{ *\}})?\s*+(loc\( *\))?")
_NAMED_LIST = re.compile(r"[\w$.#^-]++(?=\()")
_NAMED = re.compile(rf"({VALUE}(?:#\d+)?)\s*:\s*")
_SIGNATURE = re.compile(
    rf"([\w ]*)({_CALLEE.pattern})\s*(\( *\))\s*+(?:->\s*({_TYPE}))?"
    r"([\w\s]*+(?:\( *\)[\w\s]*+)*)(\{ *\})?"
)

_USE = re.compile(rf"{STRING}|({VALUE}(?:#\d+)?)(\s*=(?!=)\s*(?=({VALUE}(?:#\d+)?)?))?")
_SUCCESSOR = re.compile(rf"{STRING}|(\^[\w$.\-]+)")
_NAMES = re.compile(rf"({STRING})|([%^])[\w$.\-]+(?:#\d+)?")
_PLAIN_WORDS = ("attributes", "nested", "private", "public")
_CONNECTIVES = ("attributes", "cond", "do", "else", "in", "into", "step", "to")


class MalformedError(ValueError):
    """An op that does not fit its syntax. The message says what was expected."""


class Argument(Struct, frozen=True, gc=False):
    """An argument of a block or a function, or one of a function's results."""

    name: str
    type: str = ""
    attributes: str = ""
    location: str = ""

    initial: str = ""
    """The `%b` of `%a = %b`, which gives no type."""


class Parts(Struct):
    operands: list[str] = []
    attributes: dict[str, str] = {}
    location: str = ""

    last_types: list[str] = []
    """The last list of types in the op. In the generic form, they are those of its results."""

    leading_types: list[str] | None = None
    """The types before the `->` or `to` that leads to those, if a custom form has one."""

    arguments: list[Argument] = []
    """The arguments that a custom form declares ahead of its regions."""

    returned: list[Argument] = []
    """A function's results."""

    skeleton: str = ""
    """The rest of a custom form, with `%` for each value and `^` for each block."""

    other_types: list[str] = []
    """The types that a custom form lists anywhere."""


def parts_of(statement: Statement, defined: Container[str] = ()) -> Parts:
    """Return an op's parts. In a custom form, a name not yet `defined` is a region's argument."""
    text, shape = statement.text, outline(statement.text)
    parts = Parts()
    if location := _LOCATION.search(shape):
        parts.location = text[location.start() :]
        text, shape = text[: location.start()], shape[: location.start()]
    if statement.is_generic:
        _read_generic(parts, text, shape)
    elif is_function(statement):
        _read_signature(parts, text, shape)
    else:
        _read_values(parts, text, shape, defined if statement.regions else None)
        _read_clauses(parts, text, _read_types(parts, text, shape))
    return parts


def is_function(statement: Statement) -> bool:
    return _is_function(statement.name)


@lru_cache(maxsize=1024)
def _is_function(op: str) -> bool:
    return op.rpartition(".")[2] in ("func", "func_v1")


def successors(statement: Statement) -> list[str]:
    return list(filter(None, _SUCCESSOR.findall(statement.text))) if "^" in statement.text else []


def block_arguments(label: Statement) -> list[Argument]:
    return _declarations(label.text.removesuffix(":").strip())


def _read_generic(parts: Parts, text: str, shape: str) -> None:
    if not (found := _GENERIC.fullmatch(shape)):
        raise MalformedError("(operands) {attributes} : (types) -> types")
    operands, _, properties, discardable, results = _groups(found, text)
    parts.operands = [value_name(use[1]) for use in _USE.finditer(operands) if use[1]]
    parts.attributes = attributes.dictionary(properties[1:-1].strip()[1:-1])
    parts.attributes |= attributes.dictionary(discardable[1:-1])
    parts.last_types = _listed(results)


def _read_signature(parts: Parts, text: str, shape: str) -> None:
    if not (found := _SIGNATURE.fullmatch(shape.rstrip())):
        raise MalformedError("@name(arguments) -> results")
    visibility, name, arguments, results, keywords, rest = _groups(found, text)
    parts.attributes = {"sym_name": name, "sym_visibility": visibility.strip()}
    parts.attributes |= attributes.dictionary(rest[1:-1])
    if words := [word for word in f"{visibility} {keywords}".split() if word not in _PLAIN_WORDS]:
        parts.attributes["keywords"] = _blanked(" ".join(words))
    parts.arguments, parts.returned = _declarations(arguments), _declarations(results)


def _read_values(parts: Parts, text: str, shape: str, defined: Container[str] | None) -> None:
    declared: dict[str, Argument] = {}
    for group in re.finditer(r"\( *\)", shape) if defined is not None else ():
        declared |= {one.name: one for one in _declarations(text[slice(*group.span())])}
    for use in _USE.finditer(text):
        if not (name := value_name(use[1] or "")):
            continue
        if defined is not None and (use[2] or name not in defined):
            initial = value_name(use[3] or "")
            parts.arguments.append(declared.get(name) or Argument(name, initial=initial))
        else:
            parts.operands.append(name)


def _read_types(parts: Parts, text: str, shape: str) -> str:
    """Read the types at the end of a custom form, and return its outline without them."""
    colon = shape.rfind(":")
    arrows = list(_ARROW.finditer(shape))
    if not (found := arrows[-1] if arrows else _COLON.match(shape, colon) if colon >= 0 else None):
        return shape
    start = colon if 0 <= colon < found.start() else found.start()
    *before, last = filter(None, _groups(found, text))
    parts.last_types = _listed(last)
    if arrows or before:
        parts.leading_types = [*_types_in(before[0] if before else text[start : found.start()])]
    parts.other_types += _types_in(text[start : found.end()])
    return shape[:start].ljust(found.end()) + shape[found.end() :]


@lru_cache(maxsize=1024)
def _types_in(signature: str) -> tuple[str, ...]:
    """Return each type in a text like `: (f32, i32) -> f32` or `: f32 to f16`."""
    atoms = _ATOMS.finditer(outline(signature).replace("->", "  "))
    written = (signature[slice(*atom.span())] for atom in atoms)
    return tuple(type for text in written if text not in _CONNECTIVES for type in _listed(text))


def _read_clauses(parts: Parts, text: str, shape: str) -> None:
    """Read what stands between operands: `name = value`, dictionaries, a symbol, bare values."""
    if callee := _CALLEE.search(shape):
        before = shape[: callee.start()]
        if not before.rstrip().endswith("="):
            parts.attributes["callee"] = text[slice(*callee.span())]
            shape = before.ljust(callee.end()) + shape[callee.end() :]
    bare: list[str] = []
    rest, end = [], 0
    for clause in _CLAUSE.finditer(shape):
        rest.append(shape[end : clause.start()])
        end = clause.end()
        if not clause[2]:  # a value
            rest.append("%")
            continue
        name, value = _groups(clause, text)
        has_values = "%" in value and any(use[1] for use in _USE.finditer(value))
        if value.startswith("(") and not (name or has_values or "=" in outline(value[1:-1])):
            bare += filter(None, [value[1:-1].strip()])
        elif value.startswith("(") and not name:
            rest.append(_read_list(parts, value))
        elif has_values and not name and (listed := _NAMED_LIST.match(value)):
            rest.append(listed[0] + _read_list(parts, value[listed.end() :]))
        elif value in _CONNECTIVES or has_values or name in parts.attributes:
            rest.append(text[slice(*clause.span())])
        elif name:
            parts.attributes[name] = value
        elif value.startswith("{"):
            parts.attributes |= attributes.dictionary(value[1:-1])
        else:
            bare.append(value)
    parts.attributes |= {positional(index): value for index, value in enumerate(bare)}
    parts.skeleton = _blanked(" ".join(" ".join((*rest, shape[end:])).split()))


def _read_list(parts: Parts, bracketed: str) -> str:
    """Read the attributes and types in `(%a, %b : f32, f32, k = 3)`, and return the rest."""
    rest, is_in_types = [], False
    for item in _listed(bracketed):
        name, equals, value = (part.strip() for part in item.partition("="))
        if equals and name.isidentifier() and "%" not in value:
            parts.attributes[name] = value
        elif _NAMED.match(item):
            (declared,) = _declarations(f"({item})")
            rest.append(declared.name + declared.attributes)
            parts.other_types.append(declared.type)
            is_in_types = True
        elif is_in_types and "%" not in item:
            parts.other_types.append(item)
        else:
            rest.append(item)
    return f"({', '.join(rest)})"


def _blanked(text: str) -> str:
    """Return a text without the names of its values and blocks."""
    return _NAMES.sub(r"\1\2", text) if _NAMES.search(text) else text


def _declarations(text: str) -> list[Argument]:
    """Return what `(%a: type {attributes} loc(...), ...)` declares, with or without names."""
    plain, position = [], 1
    while text.startswith("(") and (one := _PLAIN_ARGUMENT.match(text, position)):
        plain.append(Argument(one[1], one[2], "", one[3] or ""))
        position = one.end()
    if plain and text[position:] == ")":
        return plain
    found = ((_DECLARED.fullmatch(outline(item)), item) for item in _listed(text))
    return [Argument(*_groups(match, item)) if match else _odd(item) for match, item in found]


def _odd(declaration: str) -> Argument:
    """Return an argument whose type is all that follows its name, such as a function's type."""
    named = _NAMED.match(declaration)
    return Argument(named[1], declaration[named.end() :]) if named else Argument("", declaration)


def _listed(text: str) -> list[str]:
    if "," not in text and not text.startswith("("):
        return [text.strip()] if text.strip() else []
    return split_list(text[1:-1] if text.startswith("(") else text, angles=True)


def _groups(match: re.Match[str], text: str) -> list[str]:
    """Return the text behind each group of a match on its outline."""
    return [text[start:end] for start, end in match.regs[1:]]
