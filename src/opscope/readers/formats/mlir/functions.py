"""The functions of a file, wherever they stand, and which of them is the entry."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from opscope.ir import Attribute
from opscope.readers.formats.mlir import attributes, syntax
from opscope.readers.formats.mlir.statements import Statement
from opscope.readers.formats.mlir.syntax import Argument, Parts
from opscope.support.scanner import split_list

RESULT_NAME = "jax.result_info"

_BRACKETS = re.compile(r"[()]")


class Function(NamedTuple):
    name: str
    is_public: bool
    arguments: list[Argument]
    results: list[Argument]
    body: list[Statement]
    type: str
    attributes: dict[str, str]
    """The attributes that none of the other fields stand for."""


def is_module(statement: Statement) -> bool:
    return statement.name in ("module", "builtin.module")


def definitions(top: list[Statement]) -> Iterator[Statement]:
    """Yield the functions that have a body, in the order of the text."""
    stack = top[::-1]
    while stack:
        statement = stack.pop()
        if any(statement.regions) and syntax.is_function(statement):
            yield statement
        for region in reversed(statement.regions):
            stack += [inner for inner in reversed(region) if inner.regions]


def describe(statement: Statement, parts: Parts) -> Function:
    written, body = dict(parts.attributes), statement.regions[0] if statement.regions else []
    arguments, results = parts.arguments, parts.returned
    if body and body[0].name.startswith("^"):
        arguments, body = syntax.block_arguments(body[0]), body[1:]
    if statement.is_generic:
        own = dict(enumerate(_dictionaries(written.pop("arg_attrs", ""))))
        arguments = arguments or [Argument("")] * len(own)
        arguments = [replace(one, attributes=own.get(i, "")) for i, one in enumerate(arguments)]
        results = [
            Argument("", attributes=one) for one in _dictionaries(written.pop("res_attrs", ""))
        ]
    is_public = "private" not in written.pop("sym_visibility", "")
    name = attributes.symbol(written.pop("sym_name", ""))
    taken, returned = (", ".join(one.type for one in side) for side in (arguments, results))
    type = written.pop("function_type", f"({taken}) -> ({returned})")
    return Function(name, is_public, arguments, results, body, _BRACKETS.sub("", type), written)


def details(function: Function) -> dict[str, Attribute]:
    """Return the attributes of a function and of its results."""
    found = {name: attributes.parse(text) for name, text in function.attributes.items()}
    for position, result in enumerate(function.results):
        said = attributes.entries(result.attributes).items()
        found |= {f"output {position} {key}": value for key, value in said if key != RESULT_NAME}
    return found


def entry(functions: list[Function]) -> Function | None:
    """Return `main`, or else the first public function."""
    return min(functions, key=lambda one: (one.name != "main", not one.is_public), default=None)


def _dictionaries(text: str) -> list[str]:
    return split_list(text[1:-1], angles=True)
