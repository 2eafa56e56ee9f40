"""A GraphDef and its library of functions as a model.

Nodes come in any order and may form cycles, so every value has a key that is unique in the model.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from opscope.ir import Attribute, Model, Type
from opscope.ir.importer import Importer
from opscope.ir.model import BUFFER, MAX_KEPT_ELEMENTS
from opscope.ir.types import TokenType
from opscope.readers.common import tensors
from opscope.readers.common.protobuf import by_key, text
from opscope.readers.common.unread import opaque
from opscope.readers.formats.tensorflow import definitions, messages, ops, variables
from opscope.readers.formats.tensorflow.context import MAIN, Context, Held, Signature
from opscope.readers.formats.tensorflow.definitions import Argument, Definition
from opscope.readers.formats.tensorflow.ports import CONTROL, Port, operands_by_node, upstream
from opscope.readers.input.source import Source
from opscope.support import limits

_AFTER = "after"
_ROLES = {"f": "function", "then_branch": "then", "else_branch": "else"}
_DESCRIPTIVE = (
    *("_input_shapes", "_construction_context", "_original_func_name"),
    *("forward_function_name", "backward_function_name"),
)
_OF_A_VALUE = ("dtype", "T", "shape", "value", "index", "_output_shapes")
# Keras 2 ties the two forms of a recurrent layer together with a fresh UUID.
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21


class Converter:
    def __init__(self, graph: Any, source: Source, context: Context) -> None:
        limits.OPS.check(len(graph.node))
        self.source, self.graph, self.context = source, graph, context
        self._main = Importer("main", names="global")
        self.functions = {text(one.signature.name): one for one in graph.library.function}
        self.importers = {
            name: self._main.function(name) for name in sorted(self.functions, key=_serial)
        }
        self.captures = variables.find_captures(graph.node, self.functions)
        self.optimizer_state = variables.optimizer_state(graph.node)
        self.initial_values = variables.initial_values(graph.node)
        declared = (*context.ops, *(function.signature for function in self.functions.values()))
        self._unlisted = {text(one.name): definitions.of_op(one) for one in declared}
        self.labels: dict[str, str] = {}
        self.values = limits.Tally(limits.VALUES)

    def run(self, format: str, metadata: Mapping[str, str] | None = None) -> Model:
        _Graph(self, MAIN, self.graph.node, self._main).add_as_main(self.context.signature)
        for name, function in self.functions.items():
            _Graph(self, name, function.node_def, self.importers[name]).add_as_function(function)
        gradients = (*self.graph.library.gradient, *self.graph.library.registered_gradients)
        custom = {"custom gradients": len(gradients)} if gradients else {}
        self._main.describe_graph(details=self.context.graph_details.get(MAIN, {}) | custom)
        traits = ops.lookup(self._unlisted)
        return self._main.finish(
            format=format, metadata=metadata, traits=traits, labels=self.labels
        )

    def definition(self, op: str) -> Definition:
        return definitions.known(op) or self._unlisted.get(op) or Definition()


class _Graph:
    """Adds the nodes of the main graph or of one function."""

    def __init__(self, model: Converter, name: str, nodes: Sequence[Any], into: Importer) -> None:
        self._model, self._name, self._into = model, name, into
        self._nodes = list(nodes)
        self._operands = operands_by_node(nodes)
        self._used: dict[str, set[Port]] = {}
        self._note_uses(port for ports in self._operands.values() for port in ports)
        self._details = model.context.node_details if name == MAIN else {}
        self._sharers = variables.sharers(nodes)
        self._inputs: dict[Port, str] | None = None
        """The tensors that the signature feeds, if there is one."""
        self._plain = {text(node.name) for node in nodes if self._is_a_value(node)}
        """The values that are no ops. Their one result also orders what waits for them."""
        self._captured: dict[str, str] = {}
        self._results: dict[str, list[str]] = {}

    def add_as_main(self, signature: Signature | None) -> None:
        inputs, outputs = signature or ({}, {})
        self._note_uses(map(Port.of, (*inputs.values(), *outputs.values())))
        if signature:
            self._inputs = {Port.of(reference): label for label, reference in inputs.items()}
            self._plain = {text(node.name) for node in self._nodes if self._is_a_value(node)}
        given = {port.node: at for at, port in enumerate(self._inputs or ())}
        self._nodes.sort(key=lambda node: given.get(node.name, len(given)))
        arguments = sorted((n for n in self._nodes if n.op == "_Arg"), key=_index)
        self._add_nodes([*arguments, *(n for n in self._nodes if n.op not in ("_Arg", "_Retval"))])
        returns = sorted((node for node in self._nodes if node.op == "_Retval"), key=_index)
        if signature:
            self._into.output(*(self._key(Port.of(reference)) for reference in outputs.values()))
            for label, reference in (*inputs.items(), *outputs.items()):
                self._model.labels[self._key(Port.of(reference))] = label
        elif returns:
            ports = (port for node in returns for port in self._operands[text(node.name)][:1])
            self._into.output(*map(self._key, ports))
        else:  # nothing lists the outputs, so they are whatever nothing uses
            ends = (keys for node, keys in self._results.items() if node not in self._used)
            self._into.output(*(key for keys in ends for key in keys))

    def add_as_function(self, function: Any) -> None:
        captures = self._model.captures.get(self._name, {})
        settings = {entry.key: by_key(entry.value.attr) for entry in function.arg_attr}
        for position, argument in enumerate(function.signature.input_arg):
            self._plain.add(name := text(argument.name))
            if position in captures:
                self._captured[name] = _key(MAIN, Port(captures[position], 0))
                continue
            own = settings.get(position, {})
            type = messages.value_type(messages.dtype_name(argument.type), next(_shapes(own), None))
            self._add_input(name, type, own)
        returns = by_key(function.ret)
        names = (text(argument.name) for argument in function.signature.output_arg)
        outputs = [Port.of(text(returns.get(name, name))) for name in names]
        effects = sorted({text(entry.value) for entry in function.control_ret}, key=_counting)
        awaited = upstream(self._operands, outputs) if effects else set()
        outputs += [Port(node, CONTROL) for node in effects if node not in awaited]
        self._note_uses(outputs)
        self._add_nodes(self._nodes)
        self._into.output(*map(self._key, outputs))
        stated = by_key(function.attr).items()
        source = self._model.source
        details = {key: messages.attribute(it, source) for key, it in stated}
        details = {key: value for key, value in details.items() if key not in _DESCRIPTIVE}
        if isinstance(interface := details.get("api_implements"), str):
            details["api_implements"] = _UUID.sub("", interface)
        details |= {"is_stateful": True} if function.signature.is_stateful else {}
        aliases = {entry.key: entry.value for entry in function.resource_arg_unique_id}
        details |= {"aliases": tuple(sorted(aliases.items()))} if aliases else {}
        details |= self._model.context.graph_details.get(self._name, {})
        self._into.describe_graph(details=details)

    def _is_a_value(self, node: Any) -> bool:
        """Return whether a node is a constant or an input. Another signature's input is an op."""
        name = text(node.name)
        is_fed = self._inputs is not None and Port(name, 0) in self._inputs
        if node.op == "Const":
            is_plain = not (is_fed or name in self._details)
            return not node.input and is_plain and messages.constant_of(node) is not None
        is_open = self._inputs is None and name != self._model.context.checkpoint_path
        is_an_input = node.op in ("Placeholder", "_Arg") and (is_fed or is_open)
        return not node.input and is_an_input

    def _note_uses(self, ports: Iterable[Port]) -> None:
        for port in ports:
            self._used.setdefault(port.node, set()).add(port)

    def _key(self, port: Port) -> str:
        is_the_one_result = port.number in (0, CONTROL) and port.argument in ("", "output")
        if port.node in self._plain and is_the_one_result:
            return self._captured.get(port.node) or _key(self._name, Port(port.node, 0))
        key = _key(self._name, port)
        self._model.labels.setdefault(key, _label(port))
        return key

    def _define(self, port: Port) -> str:
        key = _key(self._name, port)
        self._model.labels[key] = _label(port)
        return key

    def _add_nodes(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            name, settings = text(node.name), by_key(node.attr)
            if name not in self._plain or not self._is_a_value(node):
                self._add_op(node, name, settings)
            elif node.op == "Const":
                self._add_tensor(self._define(Port(name, 0)), name, settings["value"].tensor)
            else:
                self._add_input(name, self._input_type(settings), settings, text(node.device))

    def _input_type(self, settings: Mapping[str, Any]) -> Type | None:
        shape = messages.shape_of(settings["shape"].shape) if "shape" in settings else None
        if (
            not shape
            and 0 < self._model.graph.versions.producer <= _LAST_WITHOUT_SCALAR_PLACEHOLDERS
        ):
            shape = None
        dtype = settings.get("dtype") or settings.get("T")
        shape = next(_shapes(settings), None) if shape is None else shape
        return messages.value_type(dtype and messages.attribute(dtype), shape)

    def _add_input(
        self, name: str, type: Type | None, settings: Mapping[str, Any], device: str = ""
    ) -> None:
        key = self._into.input(self._define(Port(name, 0)), type)
        details = {
            setting: messages.attribute(value, self._model.source)
            for setting, value in settings.items()
            if setting not in (*_OF_A_VALUE, *ops.INCIDENTAL)
        }
        self._into.describe_value(key, device=device, details=details | self._details.get(name, {}))

    def _add_tensor(self, key: str, node: str, proto: Any) -> str:
        held = self._model.context.held.get((self._name, node))
        contents = held[0].contents if held else messages.contents(proto, self._model.source)
        type = messages.tensor_type(proto)
        is_filled = len(contents.data or ()) == 1 and (type.size or 0) > MAX_KEPT_ELEMENTS
        is_a_start = self._name == MAIN and node in self._model.initial_values
        learned = (lambda _: False) if is_filled or is_a_start else tensors.is_weight
        return tensors.add(self._into, key, type, contents, learned=learned)

    def _add_op(self, node: Any, name: str, settings: dict[str, Any]) -> None:
        model, op = self._model, text(node.op)
        definition, shapes = model.definition(op), list(_shapes(settings))
        settings.pop("_output_shapes", None)
        callee = text(settings["f"].func.name) if op in ops.CALLS and "f" in settings else ""
        captures = model.captures.get(callee)
        bodies, details = self._bodies(op, settings)
        stored = settings.pop("value").tensor if op == "Const" and "value" in settings else None
        attributes = {key: messages.attribute(it, model.source) for key, it in settings.items()}
        known = definition.defaults | attributes

        ports = self._operands[name]
        operands = [self._key(port) for port in ports if port.number != CONTROL]
        roles = [role for role, _, _ in self._expanded(definition.operands, known)]
        roles = (roles + [""] * len(operands))[: len(operands)]
        if stored is not None:  # it waits for something, so it cannot be a plain constant
            operands, roles = [self._add_tensor(self._own(name), name, stored)], ["value"]
        elif op in ops.VARIABLES:
            held = model.context.held.get((self._name, name), [variables.declared(node)])
            operands += [self._add_held(name, name, it) for it in held]
            roles += [it.role for it in held]
        elif captures:
            kept = [position for position in range(len(operands)) if position not in captures]
            operands, roles = [operands[at] for at in kept], [roles[at] for at in kept]
        elif held := model.context.held.get((self._name, name), []):
            operands += [self._add_held(name, it.role, it) for it in held]
            roles += [it.role for it in held]
        waits = sorted({self._key(port) for port in ports if port.number == CONTROL}, key=_counting)

        results, types = self._results_of(name, definition, known, shapes)
        results = self._cut_where_fed(name, results, types)
        self._into.op(
            op,
            operands + waits,
            results,
            type=types,
            name=name,
            domain=ops.FUNCTION if op in model.functions else "",
            roles=[role or f"#{at}" for at, role in enumerate(roles)] + [_AFTER] * len(waits),
            attributes=attributes,
            scope=name.rpartition("/")[0],
            bodies=bodies,
            device=text(node.device),
        )
        if waits:
            details["control inputs"] = len(waits)
        if sharers := self._sharers.get(name):
            details["ops with the same resource"] = sharers
        self._into.describe_op(details=details | self._details.get(name, {}))

    def _cut_where_fed(self, node: str, results: list[str], types: list[Type | None]) -> list[str]:
        """Return an op's results. Where the signature feeds one, its users take an input."""
        own = list(results)
        for number, key in enumerate(results if self._inputs else ()):
            if Port(node, number) in (self._inputs or ()):
                self._into.input(key, types[number])
                own[number] = self._own(node, f"result {number}")
        return own

    def _bodies(
        self, op: str, settings: dict[str, Any]
    ) -> tuple[dict[str, Importer], dict[str, Any]]:
        """Take the model's functions out of an op's settings. Their own settings are details."""
        importers = self._model.importers
        bodies = {"function": importers[op]} if op in importers else {}
        details: dict[str, Any] = {}
        for key, setting in list(settings.items()):
            functions = messages.functions_in(setting)
            if not functions or any(text(it.name) not in importers for it in functions):
                continue
            del settings[key]
            for index, function in enumerate(functions):
                role = _ROLES.get(key, key) if setting.HasField("func") else f"{key}[{index}]"
                bodies[role] = importers[text(function.name)]
                if own := by_key(function.attr):
                    stated = [
                        (key, messages.attribute(it, self._model.source)) for key, it in own.items()
                    ]
                    details[f"settings of {role}"] = opaque(stated)
        return bodies, details

    def _own(self, node: str, what: str = "") -> str:
        """Return a key for a tensor that belongs to a node, and that no other refers to."""
        key = _key(self._name, Port(node, 0, f"\0{what}"))
        self._model.labels[key] = node
        return key

    def _add_held(self, node: str, label: str, held: Held) -> str:
        key = self._into.weight(self._own(node, held.role), held.type, value=held.contents.data)
        self._model.labels[key] = label
        is_state = held.is_state or (self._name == MAIN and node in self._model.optimizer_state)
        details = dict([BUFFER]) if is_state else None
        self._into.describe_value(key, digest=held.contents.digest, details=details)
        return key

    def _results_of(
        self,
        node: str,
        definition: Definition,
        settings: Mapping[str, Any],
        shapes: list[tuple[int | None, ...] | None],
    ) -> tuple[list[str], list[Type | None]]:
        """Return the keys and types of the results, and of a token if anything waits for it."""
        declared = list(self._expanded(definition.results, settings))
        ports = [
            Port(node, index, argument) if self._name else Port(node, position)
            for position, (_, (argument, index), _) in enumerate(declared)
        ]
        dtypes: list[Attribute] = [dtype for _, _, dtype in declared]
        used = self._used.get(node, set())
        if not definition.results:  # only its users tell what a custom op makes
            ports = sorted(port for port in used if port.number != CONTROL)
            if not self._name:
                self._model.values.add(count := max([len(shapes), *(p.number + 1 for p in ports)]))
                ports = [Port(node, index) for index in range(count)]
        types = [
            messages.value_type(dtype, shape)
            for _, dtype, shape in zip(ports, _padded(dtypes), _padded(shapes), strict=False)
        ]
        if Port(node, CONTROL) in used or not ports:
            ports.append(Port(node, CONTROL))
            types.append(TokenType())
        self._results[node] = [self._define(port) for port in ports]
        return self._results[node], types

    def _expanded(
        self, arguments: Sequence[Argument], settings: Mapping[str, Any]
    ) -> Iterator[tuple[str, tuple[str, int], Attribute]]:
        """Yield the role, the place in its argument and the dtype of each operand or result."""
        for argument in arguments:
            dtype = settings.get(argument.dtype[1:]) if "$" in argument.dtype else argument.dtype
            count = settings.get(argument.count)
            if isinstance(count, int):
                self._model.values.add(max(0, count))
                dtype = (dtype,) * count
            if isinstance(dtype, tuple | list):
                for index, own in enumerate(dtype):
                    yield f"{argument.name}[{index}]", (argument.name, index), own
            else:
                yield argument.name, (argument.name, 0), dtype


def _key(graph: str, port: Port) -> str:
    return f"{graph}\0{port.node}\0{port.argument}\0{port.number}"


def _label(port: Port) -> str:
    if port.number == CONTROL:
        return f"^{port.node}"
    return f"{port.node}:{port.number}" if port.number else port.node


def _counting(name: str) -> str:
    """Return a key by which `dense_9` sorts before `dense_10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), name) + name


def _serial(function: str) -> str:
    """Return a key by which functions sort as they were traced, which their names end in."""
    serial = function.rpartition("_")[2]
    return _counting(f"{serial if serial.isdecimal() else ''} {function}")


def _padded(items: list[Any]) -> Iterator[Any]:
    return chain(items, repeat(None))


def _index(node: Any) -> int:
    return next((entry.value.i for entry in node.attr if entry.key == "index"), 0)


def _shapes(settings: Mapping[str, Any]) -> Iterator[tuple[int | None, ...] | None]:
    stated = settings.get("_output_shapes")
    return map(messages.shape_of, stated.list.shape if stated else ())
