"""HLO as XLA prints it, before or after compilation."""

import re
from collections.abc import Mapping
from functools import lru_cache

from opscope.ir import Attribute, Importer, Model, Node
from opscope.ir.binding import Pattern
from opscope.ir.literals import as_attributes, as_details
from opscope.ir.model import positional
from opscope.readers.formats.xla import constants, finish, hlo_syntax, ops
from opscope.readers.formats.xla.hlo_syntax import Computation, Instruction, Module, Spelling
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError
from opscope.support.scanner import SPACE_AND_COMMENTS, within_op_limit
from opscope.support.words import quoted

_FIRST = re.compile(rf"{SPACE_AND_COMMENTS.pattern}HloModule\s")
_MOST_PATTERNS = 16_384
_STANDS_ALONE = ("call", "fusion", "async")
_SHOWN_SETTINGS = ("num_partitions", "replica_count", "is_scheduled")
_IMPLIED_SETTINGS = {
    ("num_partitions", "1"),
    ("replica_count", "1"),
    ("execution_thread", '"main"'),
}
_INCIDENTAL_SETTINGS = ("is_scheduled", "entry_computation_layout")


def detect(source: Source) -> bool:
    return bool(_FIRST.match(source.head_text()))


def read(source: Source) -> Model:
    return of_module(hlo_syntax.parse(within_op_limit(source.text())), {})


def parse(text: str, metadata: Mapping[str, str] = {}) -> Model:
    return of_module(hlo_syntax.parse(text), metadata)


def of_module(module: Module, metadata: Mapping[str, str]) -> Model:
    """Return the model of a module, which this uses up."""
    shown = {key: module.settings[key] for key in _SHOWN_SETTINGS if key in module.settings}
    main, entry = _Converter(module).run()
    if "_spmd" in entry and "is_scheduled" not in shown:
        shown[ops.PARTITIONED] = "true"
    return finish.build(main, "hlo", {**shown, **metadata}, ops.traits)


class _Converter:
    """Adds each computation as soon as it is read, so that a module is never in memory twice."""

    def __init__(self, module: Module) -> None:
        self._module, self._main, self._entry = module, Importer(module.name), ""
        self._graphs: dict[str, Importer] = {}
        self._awaited: dict[str, tuple[Importer, str]] = {}
        """The computations that are called before they are defined, with their first callers."""
        self._serves_one_op: dict[str, bool] = {}
        self._pattern = lru_cache(maxsize=_MOST_PATTERNS)(_pattern)

    def run(self) -> tuple[Importer, str]:
        """Return the main graph and its name. What serves one loop, branch or reduce is a body."""
        for computation in self._module.computations:
            self._add(computation)
        for name, (_, caller) in self._awaited.items():
            raise OpscopeError(f"{quoted(caller)} calls {quoted(name)}, which is not in the file")
        for name, graph in self._graphs.items():
            if graph is not self._main and not self._serves_one_op.get(name):
                graph.stand_alone()
        return self._main, self._entry

    def _add(self, computation: Computation) -> None:
        name, details = computation.name, _details(computation.settings)
        graph, caller = (
            self._awaited.pop(name) if name in self._awaited else (self._main.body(name), "")
        )
        if computation.is_entry:
            if caller:
                raise OpscopeError(f"{quoted(caller)} calls the entry computation, {quoted(name)}")
            graph, self._entry, settings = self._main, name, self._module.settings
            details |= _details(settings) | _entry_layouts(computation, settings)
        if details:
            graph.describe_graph(details=details)
        self._graphs[name] = graph
        for parameter in computation.parameters:
            graph.input(parameter.name, parameter.spelling.type)
            if computation.is_entry or parameter.spelling.settings.attributes:
                _describe_parameter(graph, parameter, is_entry=computation.is_entry)
        pending, pattern_of = computation.instructions, self._pattern
        pending.reverse()
        while pending:
            it = pending.pop()
            pattern, digest, waits = pattern_of(it.spelling, len(it.operands), it.literal)
            if digest:
                graph.describe_value(it.name, digest=digest)
            bodies = self._called_by(it, name) if it.callees else None
            graph.op_like(pattern, (*it.operands, *waits), it.name, it.source, it.op_name, bodies)
        graph.output(computation.root)

    def _called_by(self, caller: Instruction, inside: str) -> dict[str, Importer]:
        found, serves = {}, ops.base_name(caller.spelling.opcode) not in _STANDS_ALONE
        for role, name in (caller.callees or {}).items():
            is_earlier = name in self._graphs and name != inside
            self._serves_one_op[name] = serves and is_earlier and name not in self._serves_one_op
            if name not in self._graphs and name not in self._awaited:
                self._awaited[name] = self._main.body(name), caller.name
            found[role] = self._graphs.get(name) or self._awaited[name][0]
        return found


def _describe_parameter(builder: Importer, parameter: Instruction, *, is_entry: bool) -> None:
    label = parameter.op_name if is_entry and "/" not in parameter.op_name else ""
    attributes = parameter.spelling.settings.attributes
    said = {k: v for k, v in attributes.items() if k not in ops.INCIDENTAL}
    if label or said:
        builder.describe_value(parameter.name, label=label, details=said)


def _details(settings: dict[str, str]) -> dict[str, Attribute]:
    return {
        key: text
        for key, text in settings.items()
        if key not in _INCIDENTAL_SETTINGS and (key, text) not in _IMPLIED_SETTINGS
    }


def _entry_layouts(entry: Computation, settings: dict[str, str]) -> dict[str, Attribute]:
    """Return what `entry_computation_layout` says that the entry's instructions do not."""
    if not (text := settings.get("entry_computation_layout")):
        return {}
    stated = hlo_syntax.program_shapes(text)
    root = (one for one in (*entry.parameters, *entry.instructions) if one.name == entry.root)
    own = [*entry.parameters, *root]
    if len(stated) != len(own):
        return {"entry_computation_layout": text}
    names = [*(f"parameter {number}" for number in range(len(entry.parameters))), "the result"]
    return {
        f"layout of {name}": shape
        for name, shape, instruction in zip(names, stated, own, strict=True)
        if hlo_syntax.type_of(shape) != hlo_syntax.type_of(instruction.spelling.shape)
    }


def _pattern(spelling: Spelling, operands: int, literal: str) -> tuple[Pattern, str, list[str]]:
    """Return an instruction without its names, a large constant's digest, and what it waits for."""
    opcode, settings = spelling.opcode, spelling.settings
    roles = ops.roles(opcode, operands)
    if waits := settings.control_predecessors:
        roles = (*(roles or map(positional, range(operands))), *["after"] * len(waits))
    data, digest = None, ""
    if opcode == "constant":
        data, digest = constants.contents(literal, spelling.type)
    attributes, details = as_attributes(settings.attributes), as_details(settings.details)
    node = Node(-1, opcode, roles=tuple(roles), attributes=attributes, details=details)
    return Pattern(node, spelling.type, data), digest, waits
