"""Paddle's ProgramDesc. Variables go by name and may be written many times."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.ir import Attribute, Model, OpTraits, Type
from opscope.ir.importer import Importer
from opscope.ir.nesting import Walk, run_nested
from opscope.readers.common.protobuf import Shape, leading_fields, text, texts, without_bulk
from opscope.readers.common.structure import expecting
from opscope.readers.common.tracebacks import source_line
from opscope.readers.common.unread import unknown_fields
from opscope.readers.formats.paddle import messages, ops, parameters
from opscope.readers.formats.paddle.boundary import by_column, odd_columns
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import plural

_FIRST_BLOCK = bytes.fromhex("0800 10ffffffffffffffffff01")  # its index is 0 and its parent -1
_MAIN_SLOTS = {role: rank for rank, role in enumerate(("Input", "X", "Out", "Output", "Y"))}
_BACKWARD = 1


def detect(source: Source) -> bool:
    number, block = next(leading_fields(source.head), (0, None))
    return number == 1 and block is not None and block.startswith(_FIRST_BLOCK)


def read(source: Source) -> Model:
    program = messages.parser()(without_bulk(source.stream(), source.size, Shape()))
    op_versions = {text(pair.op): pair.version.number for pair in program.op_versions.pairs}

    def traits(domain: str, op: str) -> OpTraits:
        return replace(ops.traits(domain, op), version=op_versions.get(op, 0))

    with expecting("a Paddle program"):
        main = Importer(names="mutable")
        details = _Reader(program, main).run()
        main.describe_graph(details=details | unknown_fields(program, "the Paddle reader"))
        version = program.version.number
        release = f"{version // 10**6}.{version // 1000 % 1000}.{version % 1000}"
        metadata = {"producer": f"paddle {release}"} if version else {}
        variables = (one for block in program.blocks for one in block.variables)
        saved = {text(it.name): messages.type_of(it) for it in variables if messages.is_saved(it)}
        hashed = partial(parameters.hashed_weights, parameters.digests(source, saved))
        return main.finish(
            format="paddle-pdmodel", metadata=metadata, traits=traits, derive=[hashed]
        )


class _Slots(NamedTuple):
    """An op's operands or results: the role and the variable's name of each."""

    roles: list[str]
    names: list[str]

    def add(self, role: str, names: list[str]) -> None:
        for index, name in enumerate(names):
            self.roles.append(role if len(names) == 1 else f"{role}[{index}]")
            self.names.append("" if name == "@EMPTY@" else name)


class _Reader:
    def __init__(self, program: Any, main: Importer) -> None:
        self._blocks, self._main = program.blocks, main
        self._own_variables = [{text(v.name): v for v in block.variables} for block in self._blocks]
        self._variables = {
            name: variable
            for own in reversed(self._own_variables)
            for name, variable in own.items()
        }
        self._defined: set[str] = set()
        self._weights: set[str] = set()
        self._seen_blocks = {0}

    def run(self) -> dict[str, Attribute]:
        """Add the ops in execution order, and return the details of the main graph."""
        feeds, input_columns = by_column(self._ends("feed"))
        fetches, output_columns = by_column(self._ends("fetch"))
        for op in feeds:
            self._define(_slots(op.outputs).names, as_input=True)
        run_nested(self._walk(0, self._main))
        for op in fetches:
            self._define(names := _slots(op.inputs).names)
            self._main.output(*names)
        unused = (b for index, b in enumerate(self._blocks) if index not in self._seen_blocks)
        if left_out := sum(len(block.ops) for block in unused):
            warn(f"left out {plural(left_out, 'op')} in blocks that no op runs")
        return odd_columns(input_columns, output_columns)

    def _ends(self, type: str) -> list[tuple[object, Any]]:
        """Return the feed or the fetch ops, each with its column."""
        return [
            (next((messages.value_of(a) for a in op.attributes if a.name == "col"), None), op)
            for op in self._blocks[0].ops
            if op.type == type
        ]

    def _walk(self, index: int, graph: Importer, returned: Iterable[str] = ()) -> Walk:
        """Add a block's ops. A variable that is read before any write is an input or a weight."""
        written = set()
        for op in self._blocks[index].ops:
            type = text(op.type)
            if type in ("feed", "fetch") and not index:
                continue
            operands, results = _slots(op.inputs), _slots(op.outputs)
            slots = f"{_filled(op.inputs)} → {_filled(op.outputs)}"
            attributes, blocks = self._attributes(op, operands)
            self._define(operands.names)
            bodies = {role: graph.body(f"block {block}") for role, block in blocks.items()}
            for role, body in bodies.items():
                # A loop's body returns first what it takes, which the next round then gets.
                carried = self._defined.intersection(results.names if type == "while" else ())
                for name in filter(carried.__contains__, results.names):
                    body.output(body.input(name, self._type(name, index)))
                others = [name for name in results.names if name not in carried]
                yield self._walk(blocks[role], body, others)
            types = [self._type(name, index) for name in results.names]
            scope, trace = attributes.pop("op_namescope", "/"), attributes.pop("op_callstack", ())
            backward = isinstance(phase := attributes.pop("op_role", 0), int) and phase & _BACKWARD
            graph.op(
                type,
                operands.names,
                results.names,
                type=types,
                roles=operands.roles,
                scope=f"{'backward' if backward else ''}{scope}",
                source=source_line("\n".join(map(str, trace)) if isinstance(trace, tuple) else ""),
                device=str(attributes.pop("op_device", "")),
                attributes=attributes,
                bodies=bodies,
                value=ops.contents(type, attributes, next(iter(types), None)),
            )
            graph.describe_op(details={"slots": slots})
            for name in results.names:
                self._describe(name, graph)
            self._defined.update(results.names)
            written.update(results.names)
        graph.output(*(name for name in returned if name in written))

    def _attributes(self, op: Any, operands: _Slots) -> tuple[dict[str, Attribute], dict[str, int]]:
        """Return an op's settings and its blocks by role. Variables go to `operands` instead."""
        attributes: dict[str, Attribute] = {}
        blocks: dict[str, int] = {}
        for attribute in op.attributes:
            name, field = text(attribute.name), messages.field_of(attribute)
            if field in ("var", "vars"):
                operands.add(name, texts(attribute.vars) or [text(attribute.var)])
            elif name == "sub_block":
                blocks["body"] = self._claim(attribute.block)
            elif field == "block" and attribute.block not in self._seen_blocks:
                blocks[name] = self._claim(attribute.block)
            elif field == "blocks" and self._seen_blocks.isdisjoint(attribute.blocks):
                blocks |= {f"{name}[{n}]": self._claim(b) for n, b in enumerate(attribute.blocks)}
            else:
                attributes[name] = messages.value_of(attribute)
        return attributes, blocks

    def _claim(self, block: int) -> int:
        if not 0 <= block < len(self._blocks):
            raise OpscopeError(f"block {block} is missing; is the file cut short?")
        if block in self._seen_blocks:
            raise OpscopeError(f"block {block} is used by two ops; save the program again")
        self._seen_blocks.add(block)
        return block

    def _define(self, names: list[str], as_input: bool = False) -> None:
        for name in names:
            if name and name not in self._defined and name in self._variables:
                self._defined.add(name)
                if self._variables[name].persistable and not as_input:
                    self._weights.add(self._main.weight(name, self._type(name, 0)))
                else:
                    self._main.input(name, self._type(name, 0))
                self._describe(name, self._main)

    def _describe(self, name: str, graph: Importer) -> None:
        if (variable := self._variables.get(name)) is None:
            return
        details: dict[str, Attribute] = {
            text(one.name): tuple(one.ints) or text(one.string) or one.int
            for one in variable.attributes
        }
        if variable.persistable and name not in self._weights:
            details["persistable"] = True
        if details:
            graph.describe_value(name, details=details)

    def _type(self, name: str, block: int) -> Type | None:
        variable = self._own_variables[block].get(name) or self._variables.get(name)
        return None if variable is None else messages.type_of(variable)


def _in_order(slots: Any) -> list[Any]:
    """Return the slots with the main one first, and the others by alphabet."""
    return sorted(slots, key=lambda it: (_MAIN_SLOTS.get(it.role, len(_MAIN_SLOTS)), text(it.role)))


def _slots(slots: Any) -> _Slots:
    found = _Slots([], [])
    for slot in _in_order(slots):
        found.add(text(slot.role), texts(slot.names))
    return found


def _filled(slots: Any) -> str:
    """Return the slots that are in use. Positions alone would not tell optional ones apart."""
    return ", ".join(text(slot.role) for slot in _in_order(slots) if slot.names)
