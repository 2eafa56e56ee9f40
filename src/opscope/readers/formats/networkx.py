"""NetworkX digraphs."""

from typing import Any

from opscope.ir import Model, TensorType, vocabulary
from opscope.ir.importer import Importer
from opscope.readers.descriptor import (
    Format,
)
from opscope.readers.input.options import ReadOptions

_OWN_KEYS = frozenset(
    {"op", "label", "name", "scope", "kind", "dtype", "shape", "output", "attributes"}
)


def from_digraph(graph: Any, options: ReadOptions) -> Model:
    importer = Importer(str(graph.name or "graph"))
    keys = {node: f"n{index}" for index, node in enumerate(graph)}
    ordered = True
    for node, data in graph.nodes(data=True):
        type = TensorType(data.get("dtype") and str(data["dtype"]), data.get("shape"))
        known = type if type.dtype or type.shape is not None else None
        arriving = [
            (tail, edge.get("position")) for tail, _, edge in graph.in_edges(node, data=True)
        ]
        if all(position is not None for _, position in arriving):
            arriving.sort(key=lambda pair: pair[1])
        elif len(arriving) > 1:
            ordered = False
        if data.get("kind") == "input" and not arriving:
            importer.input(keys[node], known)
        elif data.get("kind") == "weight" and not arriving:
            importer.weight(keys[node], known)
        elif data.get("kind") == "constant" and not arriving:
            importer.constant(keys[node], data.get("value"), known)
        else:
            importer.op(
                str(data.get("op", data.get("label", node))),
                [keys[tail] for tail, _ in arriving],
                keys[node],
                type=known,
                name=str(data.get("name", node)),
                scope=str(data["scope"]) if "scope" in data else None,
                attributes={str(k): v for k, v in data.items() if k not in _OWN_KEYS}
                | dict(data.get("attributes", {})),
            )
        if data.get("output"):
            importer.output(keys[node])
    return importer.finish(
        format="networkx",
        traits=lambda _, op: vocabulary.plain_traits(op),
        ordered_operands=ordered,
        labels={keys[node]: str(data.get("name") or node) for node, data in graph.nodes(data=True)},
    )


NETWORKX = Format(name="networkx", live_classes={("networkx", "DiGraph"): from_digraph})
