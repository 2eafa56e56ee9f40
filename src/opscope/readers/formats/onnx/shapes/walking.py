"""Walks over the ops and the graphs of a ModelProto."""

from collections.abc import Iterable, Iterator

from opscope.readers.formats.onnx.core import messages


def all_nodes(model: messages.ModelProto) -> Iterator[messages.NodeProto]:
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        yield from with_bodies(nodes)


def with_bodies(nodes: Iterable[messages.NodeProto]) -> Iterator[messages.NodeProto]:
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        for attribute in node.attribute:
            pending += (inner for body in (attribute.g, *attribute.graphs) for inner in body.node)


def _bodies(nodes: Iterable[messages.NodeProto]) -> dict[tuple[object, ...], messages.GraphProto]:
    """Return the bodies of these ops, by keys that hold in a copy of their graph."""
    return {
        (attribute.name, *node.output): attribute.g
        for node in nodes
        for attribute in node.attribute
        if attribute.HasField("g")
    }


def graph_pairs(
    model: messages.ModelProto, copy: messages.ModelProto
) -> Iterator[tuple[messages.GraphProto, messages.GraphProto]]:
    """Yield the main graph and each body in it, with its counterpart in a copy of the model."""
    pending = [(model.graph, copy.graph)]
    while pending:
        yield (pair := pending.pop())
        own, copied = (_bodies(graph.node) for graph in pair)
        pending += [(body, copied[key]) for key, body in own.items() if key in copied]
