"""Gives a converted model's values the types that a ModelProto states."""

from collections.abc import Iterator, Sequence

from opscope.ir import Graph, Model, Type
from opscope.readers.common.columns import Splitter, last_of_each
from opscope.readers.formats.onnx import fields
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.parse import Skeleton

_Typed = messages.GraphProto | messages.FunctionProto
_split = Splitter("ONNX", "1 name:string*")


def add(model: Model, skeleton: Skeleton) -> None:
    """Set the types in a model that nobody else has yet. A Constant's result has its own."""
    nodes, values = model.nodes, model.values
    for graph, typed in _side_by_side(model, skeleton):
        types = given = _types(skeleton, skeleton.listed(typed, "value_info"))
        if isinstance(typed, messages.GraphProto):
            given = _types(skeleton, skeleton.listed(typed, "input"))
            types |= _types(skeleton, skeleton.listed(typed, "output"))
        for value in map(values.__getitem__, graph.inputs):
            value.type = given.get(value.name)
        for node in map(nodes.__getitem__, graph.nodes):
            for id in node.results:
                if id is not None and (value := values[id]).name in types:
                    is_literal = value.type is not None and node.op == "Constant"
                    value.type = value.type if is_literal else types[value.name]


def _side_by_side(model: Model, skeleton: Skeleton) -> Iterator[tuple[Graph, _Typed]]:
    """Yield each graph with the one that it was made from, whose ops are in the same order."""
    functions = (graph for graph in model.graphs.values() if graph.kind == "function")
    pending: list[tuple[Graph, _Typed]] = [(model.main, skeleton.main)]
    pending += zip(functions, skeleton.proto.functions, strict=True)
    has_bodies = any(graph.kind == "body" for graph in model.graphs.values())
    for graph, typed in pending:  # which grows as it is walked
        yield graph, typed
        if not has_bodies:
            continue
        for id, listed in zip(graph.nodes, skeleton.listed(typed, "node"), strict=True):
            graphs = ((role, model.graphs[it]) for role, it in model.nodes[id].bodies.items())
            if bodies := {role: body for role, body in graphs if body.kind == "body"}:
                inner = fields.bodies(skeleton.decoded(messages.NodeProto, listed).attribute)
                pending += [(body, inner[role]) for role, body in bodies.items()]


def _types(skeleton: Skeleton, listed: Sequence[bytes]) -> dict[str, Type]:
    (names,), rests = _split(listed)
    types = {
        rest: fields.value_type(skeleton.decoded(messages.ValueInfoProto, rest).type)
        for rest in set(rests)
    }
    pairs = zip(last_of_each(names), map(types.get, rests), strict=True)
    return {name: type for name, type in pairs if type is not None}
