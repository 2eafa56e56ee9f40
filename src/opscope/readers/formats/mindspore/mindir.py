"""MindIR, as `mindspore.export` writes it. Its inline weights are skipped on disk."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from opscope.ir import Attribute, Model
from opscope.ir.model import CONTENTS_OF
from opscope.readers.common.protobuf import found_in, leading_fields, text
from opscope.readers.common.structure import expecting
from opscope.readers.common.unread import opaque, unknown_fields
from opscope.readers.formats.mindspore import anf, mindir_values
from opscope.readers.formats.mindspore.mindir_values import tensor_type, type_of, value_of
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_REFERENCE = "REF::"


def detect(source: Source) -> bool:
    return (2, b"MindSpore") in islice(leading_fields(source.head), 2)


def read(source: Source) -> Model:
    model = mindir_values.parse(source)
    if not model.graph.outputs:
        raise OpscopeError("the main graph or its output is missing; is the file cut short?")
    with expecting("MindIR"):
        reader = _Reader(model, source)
        functions = [reader.function(graph) for graph in (model.graph, *model.functions)]
        functions[0].details = _details(model)
        return anf.build(functions, "mindir", f"mindspore {text(model.version)}")


def named_files(source: Source) -> list[str]:
    places = found_in(mindir_values.parse(source), "External")
    return list(dict.fromkeys(text(place.location) for place in places))


def _details(model: Any) -> dict[str, Attribute]:
    parts = {"preprocessor": model.preprocessor, "parallel layouts": model.parallel_layouts}
    details: dict[str, Attribute] = {name: opaque(part) for name, part in parts.items() if part}
    if model.HasField("little_endian") and not model.little_endian:
        details["byte order"] = "big-endian"
    return details | unknown_fields(model, "the MindIR reader")


class _Reader:
    """Resolves names, which any graph of the file may use."""

    def __init__(self, model: Any, source: Source) -> None:
        self._source = source
        self._primitives = {
            text(one.name): self._primitive(text(one.op), one.attributes, text(one.instance))
            for one in model.primitives
        }
        self._named: dict[str, anf.Argument] = {}
        for graph in (model.graph, *model.functions):
            names = [value.name for value in (*graph.inputs, *graph.weights)]
            self._named |= {text(name): text(name) for name in names}
            self._named[text(graph.name)] = anf.FunctionValue(text(graph.name))
            for node in graph.nodes:
                name = text(node.outputs[0])
                is_constant = node.op == "Constant"
                self._named[name] = (
                    mindir_values.constant(node.attributes[0], source) if is_constant else name
                )

    def function(self, graph: Any) -> anf.Function:
        function = anf.Function(text(graph.name), text(graph.name))
        for value in graph.inputs:
            type = tensor_type(value.tensors[0]) if value.tensors else type_of(value.attribute)
            function.parameters.append(anf.Parameter(text(value.name), _local(value.name), type))
        for weight in graph.weights:
            name = text(weight.key) or _local(weight.name)
            digest = mindir_values.digest(weight, self._source, is_weight=True)
            function.parameters.append(
                anf.Parameter(text(weight.name), name, tensor_type(weight), True, digest)
            )
        function.applications = [self._application(n) for n in graph.nodes if n.op != "Constant"]
        function.results = [self._argument(value.name) for value in graph.outputs]
        return function

    def _application(self, node: Any) -> anf.Application:
        shape = next((one for one in node.attributes if one.name == "shape"), None)
        others = [one for one in node.attributes if one.name != "shape"]
        callee: anf.Primitive | anf.Argument
        if (target := text(node.op).removeprefix(_REFERENCE)) == node.op:
            callee, others = self._primitive(target, others), []  # as old files have it
        else:
            callee = self._primitives.get(target) or self._argument(target)
        notes = (*others, *node.own_attributes, *node.primal_attributes)
        return anf.Application(
            text(node.outputs[0]),
            _local(node.outputs[0]),
            callee,
            [self._argument(name) for name in node.inputs],
            None if shape is None else type_of(shape),
            text(node.scope).rpartition("/")[0],
            details={text(note.name): value_of(note) for note in notes},
        )

    def _primitive(self, op: str, attributes: Iterable[Any], instance: str = "") -> anf.Primitive:
        values: dict[str, Attribute] = {}
        details: dict[str, Attribute] = {}
        for attribute in attributes:
            values[name := text(attribute.name)] = value_of(attribute)
            if (digests := mindir_values.digests(attribute, self._source)) and all(digests):
                details[f"{CONTENTS_OF} {name}"] = digests
        return anf.Primitive(op, values, instance, details)

    def _argument(self, name: str | bytes) -> anf.Argument:
        if (found := self._named.get(text(name))) is None:
            raise OpscopeError(f"{quoted(text(name))} is used but missing; is the file cut short?")
        return found


def _local(name: str) -> str:
    """Return the middle of a value's name, which is `graph:local:n`."""
    parts = text(name).split(":")
    return parts[min(1, len(parts) - 1)]
