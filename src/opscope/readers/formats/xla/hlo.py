"""HLO as XLA prints it, before or after compilation."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping

from opscope.ir import Attribute, Importer, Model, Node
from opscope.ir.importer import Pattern
from opscope.ir.literals import as_attributes, as_details
from opscope.ir.model import positional
from opscope.readers.formats.xla import constants, finish, hlo_syntax, ops
from opscope.readers.formats.xla.hlo_syntax import Instruction, Module, Settings
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError
from opscope.support.scanner import SPACE_AND_COMMENTS, within_op_limit
from opscope.support.words import quoted

_FIRST = re.compile(rf"{SPACE_AND_COMMENTS.pattern}HloModule\s")
_LONGEST_SHARED_LITERAL = 100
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
    return parse(within_op_limit(source.text()))


def parse(text: str, metadata: Mapping[str, str] = {}) -> Model:
    module = hlo_syntax.parse(text)
    del text  # each form of the graph gives its memory to the next
    return of_module(module, metadata)


def of_module(module: Module, metadata: Mapping[str, str]) -> Model:
    """Return the model of a module, which this uses up."""
    shown = {key: module.settings[key] for key in _SHOWN_SETTINGS if key in module.settings}
    if "_spmd" in module.entry.name and "is_scheduled" not in shown:
        shown[ops.PARTITIONED] = "true"
    main = _imported(module)
    return finish.build(main, "hlo", {**shown, **metadata}, ops.traits)


def _imported(module: Module) -> Importer:
    main = Importer(module.name)
    builders = _builders(module, main)
    add = _Adder(builders).add
    of_module = _details(module.settings) | _entry_layouts(module)
    for computation in module.computations.values():
        builder = builders[computation.name]
        if builder is main:
            builder.describe_graph(details=_details(computation.settings) | of_module)
        elif computation.settings:
            builder.describe_graph(details=_details(computation.settings))
        for parameter in computation.parameters:
            builder.input(parameter.name, parameter.type)
            if builder is main or parameter.settings.attributes:
                _describe_parameter(builder, parameter, is_entry=builder is main)
        computation.parameters.clear()
        pending = computation.instructions
        pending.reverse()
        while pending:
            add(builder, pending.pop())
        builder.output(computation.root)
    return main


def _describe_parameter(builder: Importer, parameter: Instruction, *, is_entry: bool) -> None:
    label = parameter.op_name if is_entry and "/" not in parameter.op_name else ""
    said = {k: v for k, v in parameter.settings.attributes.items() if k not in ops.INCIDENTAL}
    if label or said:
        builder.describe_value(parameter.name, label=label, details=said)


def _details(settings: dict[str, str]) -> dict[str, Attribute]:
    return {
        key: text
        for key, text in settings.items()
        if key not in _INCIDENTAL_SETTINGS and (key, text) not in _IMPLIED_SETTINGS
    }


def _entry_layouts(module: Module) -> dict[str, Attribute]:
    """Return what `entry_computation_layout` says that the entry's instructions do not."""
    if not (text := module.settings.get("entry_computation_layout")):
        return {}
    entry, stated = module.entry, hlo_syntax.program_shapes(text)
    root = (one for one in (*entry.parameters, *entry.instructions) if one.name == entry.root)
    own = [*entry.parameters, *root]
    if len(stated) != len(own):
        return {"entry_computation_layout": text}
    names = [*(f"parameter {number}" for number in range(len(entry.parameters))), "the result"]
    return {
        f"layout of {name}": shape
        for name, shape, instruction in zip(names, stated, own, strict=True)
        if hlo_syntax.type_of(shape) != hlo_syntax.type_of(instruction.shape)
    }


def _builders(module: Module, main: Importer) -> dict[str, Importer]:
    """Return a graph for each computation: a body if it serves one loop, branch or reduction."""
    callers: Counter[str] = Counter()
    served, earlier = set(), set()
    for computation in module.computations.values():
        for instruction in computation.instructions:
            for name in instruction.callees.values() if instruction.callees else ():
                if name not in module.computations:
                    raise OpscopeError(
                        f"{quoted(instruction.name)} calls {quoted(name)}, which is not in the file"
                    )
                callers[name] += 1
                if name in earlier and ops.base_name(instruction.opcode) not in _STANDS_ALONE:
                    served.add(name)
        earlier.add(computation.name)
    builders = {module.entry.name: main}
    for name in module.computations:
        if name not in builders:
            is_body = name in served and callers[name] == 1
            builders[name] = main.body(name) if is_body else main.function(name)
    return builders


class _Adder:
    """Adds instructions, and works out once what those have in common that are spelled alike."""

    def __init__(self, builders: dict[str, Importer]) -> None:
        self._builders = builders
        self._patterns: dict[Hashable, tuple[Pattern, str, Settings]] = {}

    def add(self, builder: Importer, it: Instruction) -> None:
        key = it.opcode, id(it.settings), it.type, len(it.operands), it.literal
        if (known := self._patterns.get(key)) is None:
            known = *_pattern(it), it.settings  # which keeps its id in use
            if len(it.literal) < _LONGEST_SHARED_LITERAL:
                self._patterns[key] = known
        pattern, digest, settings = known
        if digest:
            builder.describe_value(it.name, digest=digest)
        waits = settings.control_predecessors
        bodies = (
            {role: self._builders[name] for role, name in it.callees.items()}
            if it.callees
            else None
        )
        builder.op_like(
            pattern,
            it.operands + waits if waits else it.operands,
            it.name,
            it.source,
            it.op_name,
            bodies,
        )


def _pattern(instruction: Instruction) -> tuple[Pattern, str]:
    """Return an instruction without its names, and the digest of a large constant."""
    opcode, settings, count = instruction.opcode, instruction.settings, len(instruction.operands)
    roles = ops.roles(opcode, count)
    if waits := settings.control_predecessors:
        roles = (*(roles or map(positional, range(count))), *["after"] * len(waits))
    data, digest = None, ""
    if opcode == "constant":
        data, digest = constants.contents(instruction.literal, instruction.type)
    attributes, details = as_attributes(settings.attributes), as_details(settings.details)
    node = Node(-1, opcode, roles=tuple(roles), attributes=attributes, details=details)
    return Pattern(node, instruction.type, data), digest
