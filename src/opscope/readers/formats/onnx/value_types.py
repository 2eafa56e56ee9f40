"""Gives a converted model's values the types that its ModelProto has after shape inference."""

from collections.abc import Iterator
from typing import Any

from opscope.ir import Graph, Model, Type
from opscope.readers.common.protobuf import text_lists
from opscope.readers.formats.onnx import fields
from opscope.readers.formats.onnx.core import messages

_Typed = messages.GraphProto | messages.FunctionProto


def add(model: Model, proto: messages.ModelProto) -> None:
    """Set the types in a model that nobody else has yet. A Constant's result has its own."""
    values = model.values
    for graph, typed in _side_by_side(model, proto):
        if isinstance(typed, messages.FunctionProto):
            types = given = _types(typed.value_info)
        else:
            types, given = _types(typed.value_info), _types(typed.input)
            types |= _types(typed.output)
        for value in map(values.__getitem__, graph.inputs):
            value.type = given.get(value.name)
        for id in graph.nodes:
            for result in model.nodes[id].results:
                if result is not None and (value := values[result]).type is None:
                    value.type = types.get(value.name)


def _side_by_side(model: Model, proto: messages.ModelProto) -> Iterator[tuple[Graph, _Typed]]:
    """Yield each graph with the one that it was made from, whose ops are in the same order."""
    functions = (graph for graph in model.graphs.values() if graph.kind == "function")
    pending: list[tuple[Graph, _Typed]] = [(model.main, proto.graph)]
    pending += zip(functions, proto.functions, strict=True)
    for graph, typed in pending:  # which grows as it is walked
        yield graph, typed
        for place, id in enumerate(graph.nodes if len(model.graphs) > 1 else ()):
            graphs = ((role, model.graphs[it]) for role, it in model.nodes[id].bodies.items())
            if bodies := {role: body for role, body in graphs if body.kind == "body"}:
                inner = fields.bodies(typed.node[place].attribute)
                pending += [(body, inner[role]) for role, body in bodies.items()]


def _types(listed: Any) -> dict[str, Type]:
    values: list[messages.ValueInfoProto] = listed[:]
    (names,) = text_lists([[value.name for value in values]])
    pairs = zip(names, fields.types_of(values), strict=True)
    return {name: type for name, type in pairs if type is not None}
