"""Turns statements into a model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from opscope.ir import Attribute, Importer, Model, TensorType, TokenType, Type, Value
from opscope.ir.nesting import Walk, run_nested
from opscope.readers.formats.mlir import (
    attributes,
    dialects,
    functions,
    memory,
    modules,
    result_types,
    statements,
    syntax,
)
from opscope.readers.formats.mlir.functions import Function
from opscope.readers.formats.mlir.locations import Locations
from opscope.readers.formats.mlir.statements import Statement
from opscope.readers.formats.mlir.syntax import Argument, Parts
from opscope.readers.formats.mlir.templates import Instance, StatementTemplate, StatementTemplates
from opscope.readers.formats.mlir.types import Types
from opscope.readers.formats.xla import constants, finish, ops
from opscope.support.errors import warn
from opscope.support.scanner import SPACE_AND_COMMENTS, Scanner
from opscope.support.words import plural, quoted, some

_SHARDINGS = ("sdy.sharding", "mhlo.sharding")
_SYMBOL = re.compile(r'@(?:"[^"]*"|[\w$.\-]+)')
_OUTS = re.compile(r"\bouts\(([^()]*)\)")


@dataclass
class _Region:
    builder: Importer
    arguments: list[Argument]
    statements: list[Statement]
    details: dict[str, Attribute] = field(default_factory=dict)
    block: int = 0
    """The number of the block that is being read."""
    blocks: dict[str, int] = field(default_factory=dict)
    """The number of each block, by its label."""


class _Meaning(Struct, gc=False):
    """What all ops of one template say, if their operands have the same types."""

    types: list[Type | None]
    settings: dict[str, Attribute]
    details: dict[str, Attribute]
    channel: dict[str, Attribute]
    callees: dict[str, Importer]
    contents: constants.Contents | None
    may_write: bool


class Converter:
    def __init__(self, text: str) -> None:
        self._scanner = Scanner(text, skip=SPACE_AND_COMMENTS)
        if self._scanner.at_end():
            raise self._scanner.expected("a module or a function")
        self._top, self._aliases = statements.split(self._scanner)
        self._types, self._locations = Types(self._aliases), Locations(self._aliases.written)
        self._templates = StatementTemplates(self._parts)
        self._meanings: dict[tuple[object, ...], _Meaning] = {}
        self._callees: dict[str, Importer] = {}
        self._defined: dict[str, Type | None] = {}
        self._unknown_syntax: dict[str, None] = {}
        self._writers: set[str] = set()
        self._mentioned: set[str] = set()  # the symbols that stay in attributes

    def run(self, metadata: Mapping[str, str]) -> Model:
        found = [functions.describe(s, self._parts(s)) for s in functions.definitions(self._top)]
        entry, around = functions.entry(found), modules.surroundings(self._top, self._parts)
        if not (entry or around.loose):
            raise self._scanner.error("no function and no op up to here; is the file cut short?")
        main = Importer(around.name or (entry.name if entry else "main"))
        outside, regions = _Region(main, [], around.loose, around.details), []
        for function in found:
            builder = main if function is entry else main.function(function.name)
            self._callees.setdefault(function.name, builder)
            details = outside.details if function is entry else {}
            details |= functions.details(function)
            regions.append(_Region(builder, function.arguments, function.body, details))
        for region in (outside, *regions):
            run_nested(self._walk(region))
        for function, region in zip(found, regions, strict=True):
            if function.name in self._mentioned:
                region.builder.describe_graph(details=region.details | {"symbol": function.name})
        self._warn(has_namesakes=len(self._callees) < len(found))
        traits = memory.with_memory(self._writers)
        last = [partial(self._named_border, entry)] if entry else []
        return finish.build(main, "mlir", {**around.metadata, **metadata}, traits, *last)

    def _warn(self, *, has_namesakes: bool) -> None:
        if has_namesakes:
            warn("several functions share a name; each call is drawn to the first of them")
        if self._unknown_syntax:
            warn(
                f"unknown custom syntax in {some(list(self._unknown_syntax))}; some results may "
                "have no type. For all types, print with --mlir-print-op-generic"
            )
        if missing := [*self._aliases.missing_blobs, *self._locations.missing]:
            warn(f"used but not in the file: {some(missing)}; is it cut short?")

    def _walk(self, region: _Region) -> Walk:
        builder, arguments, body = region.builder, region.arguments, region.statements
        if body and body[0].name.startswith("^"):
            arguments, body = self._block_arguments(body[0]), body[1:]
        known = len(self._defined)
        for argument in arguments:
            builder.input(argument.name, self._define(builder, argument))
        jumps: dict[str, list[str]] = {}
        for statement in body:
            if statement.name.startswith("^"):
                region.blocks[statement.name] = len(region.blocks) + 1
            for label in (
                dict.fromkeys(syntax.successors(statement)) if "^" in statement.text else ()
            ):
                jumps.setdefault(label, []).append(_jump(statement, label))
        for statement in body:
            if statement.name.startswith("^"):
                region.block += 1
                self._add_block(region, statement, jumps.get(statement.name, []))
            elif not syntax.is_function(statement):
                instance = self._templates.instance(statement)
                if (template := instance.template).is_terminator:
                    self._add_outputs(region, instance)
                    continue
                if template.is_unknown_syntax:
                    self._unknown_syntax[template.op] = None
                bodies = {"body": self._reducer(builder, instance)} if template.applies else {}
                for role, own, inner in _regions(statement, template) if statement.regions else ():
                    bodies[role] = builder.body()
                    yield self._walk(_Region(bodies[role], own, inner))
                self._add_op(region, statement, instance, bodies)
        builder.describe_graph(details=region.details)
        while len(self._defined) > known:
            self._defined.popitem()

    def _add_block(self, region: _Region, label: Statement, jumps: list[str]) -> None:
        """Add a later block as an op that takes the jumps to it, and makes its arguments."""
        builder = region.builder
        types = {one.name: self._define(builder, one) for one in self._block_arguments(label)}
        builder.op("block", jumps, list(types), type=list(types.values()), name=label.name)
        builder.describe_op(details={"block": region.block})

    def _add_op(
        self, region: _Region, statement: Statement, instance: Instance, bodies: dict[str, Importer]
    ) -> None:
        builder, op, operands = region.builder, instance.template.op, instance.operands
        meaning = self._meaning(statement, instance)
        results, types, details = statement.results, meaning.types, meaning.details
        data = None
        if meaning.contents:
            data, digest = (
                constants.contents(instance.number, types[0])
                if instance.number
                else meaning.contents
            )
            if digest:
                builder.describe_value(results[0], digest=digest)
        for position, name in enumerate(results):
            self._defined[name] = types[position]
        if successors := instance.template.successors:
            jumps = [_jump(statement, label) for label in dict.fromkeys(successors)]
            results, types = results + jumps, types + [TokenType()] * len(jumps)
        may_write = meaning.may_write and not successors
        location = self._locations.of(instance.location)
        is_a_constraint = location.name.endswith(ops.CONSTRAINT)
        source = self._locations.outside_helpers(instance.location) if is_a_constraint else ""
        builder.op(
            op,
            operands,
            results,
            type=types,
            name=location.name,
            roles=(may_write and self._written(instance)) or ops.roles(op, len(operands)),
            attributes=meaning.settings,
            source=source or location.source,
            bodies=bodies | meaning.callees,
            value=data,
            origin=location.name,
        )
        if region.blocks:
            targets = tuple(region.blocks.get(label, label) for label in successors)
            details = details | {"block": region.block} | ({"jumps to": targets} if targets else {})
        if details or meaning.channel:
            builder.describe_op(details=details | meaning.channel)

    def _meaning(self, statement: Statement, instance: Instance) -> _Meaning:
        key = (instance.template, *map(self._defined.get, instance.operands))
        if meaning := self._meanings.get(key):
            return meaning
        op, callees = instance.template.op, dict[str, Importer]()
        written = dict(instance.template.parts.attributes)
        parts = replace(instance.template.parts, operands=instance.operands, attributes=written)
        for role in ("callee", "decomposition") if ops.base_name(op) != "custom_call" else ():
            if role in written and (callee := self._callees.get(attributes.symbol(written[role]))):
                callees[role] = callee
                del written[role]
        types = self._result_types(statement, parts)
        contents = _taken_contents(parts, types[0]) if types and ops.is_constant(op) else None
        details, settings = self._details(op, parts, types), dialects.settings(op, written)
        makes_no_data = all(isinstance(type, TokenType) for type in types)
        may_write = "callee" not in callees and (makes_no_data or "call" in ops.base_name(op))
        channel = ops.channel(settings)
        meaning = _Meaning(types, settings, details, channel, callees, contents, may_write)
        return self._meanings.setdefault(key, meaning)

    def _add_outputs(self, region: _Region, instance: Instance) -> None:
        region.builder.output(*instance.operands)
        written = instance.template.parts.attributes
        if not (written or region.blocks):
            return
        said = {name: attributes.parse(text) for name, text in written.items()}
        if region.blocks:
            said[f"in block {region.block}"] = len(instance.operands)
        region.details |= {f"return {name}": value for name, value in said.items()}

    def _details(self, op: str, parts: Parts, results: list[Type | None]) -> dict[str, Attribute]:
        """Return what an op's text says besides its operands, attributes and results."""
        details: dict[str, Attribute] = {}
        if parts.skeleton and dialects.says_more(op, parts.skeleton):
            details["syntax"] = self._aliases.expanded(parts.skeleton)
        for text in (parts.skeleton, *parts.attributes.values()):
            self._mentioned.update(
                map(attributes.symbol, _SYMBOL.findall(text) if "@" in text else ())
            )
        if dialects.is_known(op):  # whose definition fixes the rest
            return details
        for name, text in parts.attributes.items():
            if types := attributes.types_in(text):
                details[f"type of {name}"] = ", ".join(types)
        known = {_unsharded(type) for type in (*results, *map(self._defined.get, parts.operands))}
        known.update(self._types.of(argument.type) for argument in parts.arguments)
        if others := [text for text in parts.other_types if self._types.of(text) not in known]:
            details["types"] = ", ".join(map(self._aliases.expanded, others))
        return details

    def _written(self, instance: Instance) -> tuple[str, ...]:
        """Return the roles that mark what an op may write in memory, if there is any."""
        op, parts, outs = instance.template.op, instance.template.parts, None
        if listed := _OUTS.search(parts.skeleton):
            outs = listed[1].count("%")
        elif op.startswith("linalg."):
            match attributes.parse(parts.attributes.get("operandSegmentSizes", "")):
                case (_, int(count)):
                    outs = count
        if roles := memory.roles(op, list(map(self._defined.get, instance.operands)), outs):
            self._writers.add(op)
        return roles

    def _reducer(self, builder: Importer, instance: Instance) -> Importer:
        """Return the body that `applies stablehlo.add` stands for."""
        op = instance.template.applies
        type = self._defined.get(instance.operands[-1]) if instance.operands else None
        body, type = builder.body(), _unsharded(type)
        operands = [body.input(name, type) for name in ("%lhs", "%rhs")]
        body.output(body.op(op, operands, "%result", type=type, roles=ops.roles(op, 2)))
        return body

    def _parts(self, statement: Statement) -> Parts:
        try:
            parts = syntax.parts_of(statement, self._defined)
        except syntax.MalformedError as error:
            cause = f"expected {error} after {quoted(statement.name)}"
            raise self._scanner.error(cause, statement.position) from None
        expand = (
            self._aliases.elements if ops.is_constant(statement.name) else self._aliases.expanded
        )
        parts.attributes = {name: expand(text) for name, text in parts.attributes.items()}
        if parts.arguments or parts.returned:
            parts.arguments, parts.returned = map(self._expanded, (parts.arguments, parts.returned))
        return parts

    def _block_arguments(self, label: Statement) -> list[Argument]:
        return self._expanded(syntax.block_arguments(label))

    def _expanded(self, arguments: list[Argument]) -> list[Argument]:
        expand = self._aliases.expanded
        return [
            replace(one, attributes=expand(one.attributes)) if one.attributes else one
            for one in arguments
        ]

    def _result_types(self, statement: Statement, parts: Parts) -> list[Type | None]:
        op, count = statement.name, len(statement.results)
        if statement.is_generic or op.partition(".")[0] in ops.DIALECTS:
            types = self._stated_types(statement, parts.last_types) if count else []
        else:
            operands = [_unsharded(self._defined.get(name)) for name in parts.operands]
            types = result_types.of_custom_form(op, parts, count, operands, self._types)
            if None in types:
                self._unknown_syntax[op] = None
        return [_sharded(types[0], parts.attributes)] if count == 1 else types

    def _stated_types(self, statement: Statement, listed: list[str]) -> list[Type | None]:
        count = len(statement.results)
        if not statement.is_generic:
            listed = listed * count if len(listed) == 1 else listed[-count:]
        if len(listed) != count:
            cause = f"{quoted(statement.name)} has {plural(count, 'result')}, but lists"
            raise self._scanner.error(f"{cause} {plural(len(listed), 'type')}", statement.position)
        return list(map(self._types.of, listed))

    def _define(self, builder: Importer, argument: Argument) -> Type | None:
        """Describe an argument of a block or a function, and return its type."""
        written = attributes.dictionary(argument.attributes[1:-1]) if argument.attributes else {}
        if argument.type:
            type = _sharded(self._types.of(argument.type), written)
        else:
            type = _unsharded(self._defined.get(argument.initial))
        if written:
            details = {name: attributes.parse(text) for name, text in written.items()}
            builder.describe_value(argument.name, details=details)
        self._defined[argument.name] = type
        return type

    def _named_border(self, entry: Function, model: Model) -> Iterator[Value]:
        """Give inputs and outputs the names that they have in the program's source."""
        for id, result in zip(model.main.outputs, entry.results, strict=False):
            value, written = model.values[id], attributes.dictionary(result.attributes[1:-1])
            if value.kind != "input":
                name = attributes.symbol(written.get(functions.RESULT_NAME, "")) or value.name
                has_own = isinstance(value.type, TensorType) and value.type.sharding
                yield replace(
                    value, name=name, type=value.type if has_own else _sharded(value.type, written)
                )
        for id, argument in zip(model.main.inputs, entry.arguments, strict=False):
            location = self._locations.of(argument.location)
            if location.is_label and location.name:
                yield replace(model.values[id], name=location.name)


def _regions(
    statement: Statement, template: StatementTemplate
) -> list[tuple[str, list[Argument], list[Statement]]]:
    """Return the role, the arguments and the statements of each region that is not empty."""
    op, count = statement.name, len(statement.regions)
    arguments = dialects.arguments_by_region(op, template.parts.arguments, count)
    regions = zip(dialects.body_roles(op, count), arguments, statement.regions, strict=True)
    return [region for region in regions if region[-1]]


def _taken_contents(parts: Parts, type: Type | None) -> constants.Contents | None:
    """Take a constant's contents out of its attributes."""
    written = parts.attributes
    if parts.operands or not (text := written.pop("#0", "") or written.pop("value", "")):
        return None
    return constants.contents(attributes.contents(text), type)


def _jump(statement: Statement, label: str) -> str:
    return f"{label} from {statement.position}"


def _sharded(type: Type | None, written: dict[str, str]) -> Type | None:
    """Move the sharding out of the attributes into the type, if that has a place for it."""
    for key in _SHARDINGS:
        if key in written and isinstance(type, TensorType):
            sharding = attributes.parse(written.pop(key))
            only = sharding[0] if isinstance(sharding, tuple) and len(sharding) == 1 else sharding
            return replace(type, sharding=str(only))
    return type


def _unsharded(type: Type | None) -> Type | None:
    return replace(type, sharding=None) if isinstance(type, TensorType) and type.sharding else type
