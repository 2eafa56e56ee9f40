"""An ML program. Every setting is a constant there, and becomes an attribute here."""

import struct
from collections.abc import Iterable
from itertools import count
from typing import Any, BinaryIO

from opscope.ir import Attribute, OpaqueType, SequenceType, TensorType, Type
from opscope.ir.importer import Importer
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.nesting import Walk, run_nested
from opscope.ir.numbers import STRUCT_CODES
from opscope.readers.common import tensors
from opscope.readers.common.protobuf import by_key, text, texts
from opscope.readers.common.tensors import Contents
from opscope.readers.common.unread import opaque
from opscope.readers.formats.coreml import features, messages
from opscope.readers.input.source import Source
from opscope.readers.input.streams import digest_of
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_DATA = (
    *("cond", "pred", "x", "y", "a", "b", "values", "data", "input", "query", "key", "value"),
    *("loop_vars", "indices", "updates", "weight", "bias", "mean", "variance", "gamma", "beta"),
)
"""The arguments that are computed on, in the order in which they become operands."""
_BLOCKS = {"cond": ("then", "else"), "while_loop": ("cond", "body")}
_BLOB_HEADER = struct.Struct("<IIQQ")
_SENTINEL = 0xDEADBEEF

_Stored = tuple[TensorType, Contents]


class Programs:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._constants: dict[str, _Stored] = {}
        self._serials = count()

    def add_whole(self, program: Any, description: Any, main: Importer) -> dict[str, Any]:
        """Add each function as a graph, and return the details of the main one."""
        functions, default = by_key(program.functions), text(description.defaultFunctionName)
        first = next((name for name in (default, "main", *functions) if name in functions), None)
        if first is None:
            raise OpscopeError("an ML program with no function; save or download it again")
        described = {text(one.name): one for one in description.functions}
        details = _of_program(program) | ({} if default in ("", first) else {"default": default})
        for name, function in functions.items():
            usual = {text(function.opset): _block_of(function)}
            for opset, block in (usual | by_key(function.block_specializations)).items():
                self._constants.clear()
                label = name if opset in usual else f"{name} for {opset}"
                graph = main if label == first else main.function(label)
                run_nested(self._add_block(block, graph, function.inputs, ()))
                graph.output(*(self._value(name, graph) for name in texts(block.outputs)))
                own = _of_function(function, opset, block, described.get(name, description))
                graph.describe_graph(details=own)
                details |= own if graph is main else {}
        return details

    def add_stage(
        self, program: Any, description: Any, graph: Importer, scope: tuple[str, ...]
    ) -> dict[str, Any]:
        """Add the main function of a program in a pipeline, and return its details."""
        if (function := by_key(program.functions).get("main")) is None:
            raise OpscopeError("an ML program with no main function; save or download it again")
        block = _block_of(function)
        run_nested(self._add_block(block, graph, (), scope))  # it has its inputs by name
        own = _of_function(function, text(function.opset), block, description)
        types = {f"input {at}": str(_type(it.type)) for at, it in enumerate(function.inputs)}
        return _of_program(program) | own | types

    def _add_block(
        self, block: Any, graph: Importer, inputs: Iterable[Any], scope: tuple[str, ...]
    ) -> Walk:
        for one in (*inputs, *block.inputs):
            graph.input(text(one.name), _type(one.type))
        for operation in block.operations:
            op, stated = text(operation.type), by_key(operation.attributes)
            results = [text(one.name) for one in operation.outputs]
            if _is_constant(operation, stated):
                self._add_constant(results[0], stated["val"], graph)
                continue
            bodies = {}
            for index, inner in enumerate(operation.blocks):
                role = next(iter(_BLOCKS.get(op, ())[index:]), f"block {index}")
                body = bodies[role] = graph.body(role)
                yield self._add_block(inner, body, (), scope)
                body.describe_graph(details=_noted(inner))
                body.output(*(self._value(name, body) for name in texts(inner.outputs)))
            names = (
                stated.pop("name").immediateValue.tensor.strings.values if "name" in stated else ()
            )
            arguments = {role: list(it.arguments) for role, it in by_key(operation.inputs).items()}
            operands, attributes = self._sorted_out(arguments, stated, graph)
            name = text(names[0]) if names else ""
            graph.op(
                op,
                list(operands.values()),
                results,
                type=[_type(one.type) for one in operation.outputs],
                name=name,
                roles=list(operands),
                attributes=attributes,
                scope=scope,
                bodies=bodies,
            )
            # Positions alone would not tell optional operands apart.
            graph.describe_op(details={"operands": " ".join(operands)})

    def _sorted_out(
        self, arguments: dict[str, list[Any]], stated: dict[str, Any], graph: Importer
    ) -> tuple[dict[str, str], dict[str, Attribute]]:
        """Return an op's operands by role, and its attributes."""
        given: dict[str, list[str]] = {}
        for role, bindings in arguments.items():
            given[role] = [text(it.name) or self._add_inline(it.value, graph) for it in bindings]
        given |= {role: [self._add_inline(value, graph)] for role, value in stated.items()}
        operands, attributes = {}, dict[str, Attribute]()
        for role in sorted(given, key=lambda it: (*_DATA, it).index(it)):
            names = given[role]
            type, (data, _) = self._constants.get(names[0] if names else "", (None, Contents()))
            if len(names) == 1 and role not in _DATA and type and data is not None:
                attributes[role] = data if type.shape or not data else data[0]
                continue
            for index, name in enumerate(names):
                operands[f"{role}[{index}]" if len(names) > 1 else role] = self._value(name, graph)
        return operands, attributes

    def _add_constant(self, name: str, value: Any, graph: Importer) -> None:
        """Add a weight. Any other constant waits to see whether it is a setting."""
        type, contents = self._tensor(value)
        if tensors.is_weight(type):
            tensors.add(graph, name, type, contents)
        else:
            self._constants[name] = type, contents

    def _add_inline(self, value: Any, graph: Importer) -> str:
        name = f"constant {next(self._serials)}"
        self._add_constant(name, value, graph)
        return name

    def _value(self, name: str, graph: Importer) -> str:
        return tensors.add(graph, name, *self._constants[name]) if name in self._constants else name

    def _tensor(self, value: Any) -> _Stored:
        type, hashing = _type(value.type), self._source.hashing
        if not isinstance(type, TensorType):
            return TensorType("string", ()), Contents((opaque(value.SerializeToString()),))
        if not tensors.is_wanted(type, hashing):
            return type, Contents()
        if value.HasField("blobFileValue"):
            return type, self._blob(value.blobFileValue, type)
        for field, stored in value.immediateValue.tensor.ListFields():
            if field.name == "bytes":
                return type, tensors.of_bytes(stored.values, type)
            if field.name == "strings" and _holds_few_strings(type, len(stored.values)):
                return type, Contents(tuple(texts(stored.values)))
            try:
                layout = f"<{len(stored.values)}{STRUCT_CODES[type.dtype or '']}"
                return type, tensors.of_bytes(struct.pack(layout, *stored.values), type)
            except (KeyError, struct.error, OverflowError):
                break
        return type, Contents(None, digest_of(value.immediateValue.SerializeToString()))

    def _blob(self, place: Any, type: TensorType) -> Contents:
        def read(file: BinaryIO) -> Contents:
            file.seek(place.offset)
            header = file.read(_BLOB_HEADER.size).ljust(_BLOB_HEADER.size, b"\0")
            sentinel, _, length, start = _BLOB_HEADER.unpack(header)
            if sentinel != _SENTINEL:
                raise ValueError
            file.seek(start)
            return tensors.of_file(file, length, type)

        return self._source.from_sidecar(blob_file(place), read) or Contents()


def blob_file(place: Any) -> str:
    return text(place.fileName).removeprefix("@model_path/")


def _is_constant(operation: Any, stated: dict[str, Any]) -> bool:
    says_no_more = stated.keys() - {"name"} == {"val"} and not operation.inputs
    return operation.type == "const" and says_no_more and len(operation.outputs) == 1


def _holds_few_strings(type: TensorType, count: int) -> bool:
    return type.dtype == "string" and type.size == count <= MAX_KEPT_ELEMENTS


def _of_program(program: Any) -> dict[str, Any]:
    return {"version of MIL": program.version} | _noted(program)


def _of_function(function: Any, opset: str, block: Any, description: Any) -> dict[str, Any]:
    inputs = features.positions(one.name for one in function.inputs)
    declared = features.details(description, inputs, features.positions(block.outputs))
    return {"opset": opset} | _noted(function) | _noted(block) | declared


def _noted(owner: Any) -> dict[str, str]:
    """Return the attributes of a program, function, block or type, but for who built it."""
    stated = by_key(owner.attributes).items()
    return {key: opaque(it.SerializeToString()) for key, it in stated if key != "buildInfo"}


def _block_of(function: Any) -> Any:
    if (block := by_key(function.block_specializations).get(text(function.opset))) is None:
        raise OpscopeError(f"a function has no block for its opset {quoted(text(function.opset))}")
    return block


def _type(proto: Any) -> Type | None:
    if proto.HasField("tensorType"):
        return _tensor_type(proto.tensorType)
    if proto.stateType.wrappedType.HasField("tensorType"):
        return _tensor_type(proto.stateType.wrappedType.tensorType, "state")
    if proto.listType.type.HasField("tensorType"):
        length = _size(proto.listType.length)
        facts = [] if length is None else [f"one of {length}"]
        return SequenceType(_tensor_type(proto.listType.type.tensorType, *facts))
    for field, stated in proto.ListFields():
        return OpaqueType(f"{field.name.removesuffix('Type')} {opaque(stated.SerializeToString())}")
    return None


def _size(dimension: Any) -> int | None:
    return dimension.constant.size if dimension.HasField("constant") else None


def _tensor_type(proto: Any, *facts: str) -> TensorType:
    name = messages.schema().members("MIL_DataType")[proto.dataType].lower().replace("8e", "8_e")
    sizes = tuple(map(_size, proto.dimensions))
    is_ranked = proto.rank == len(sizes) and not any(it.unknown.variadic for it in proto.dimensions)
    facts += tuple(map(" ".join, _noted(proto).items())) if proto.attributes else ()
    facts += (f"rank {proto.rank}",) if 0 <= proto.rank != len(sizes) else ()
    dtype, shape = name if proto.dataType else None, sizes if is_ranked else None
    return TensorType(dtype, shape, details=", ".join(facts) or None)
