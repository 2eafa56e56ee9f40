"""Counts, and ops and values as plain data: what `info` and `find` report."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from opscope.analysis.slicing import within_signature
from opscope.ir import Model, Node, TensorType, Value
from opscope.ir.model import BUFFER, PARAMETERS, WHOLE_SIZE


def parameter_count(values: Iterable[Value]) -> int:
    """Return the number of elements in the weights among these values, less those of buffers."""
    return sum(
        parameters_in(value)
        for value in values
        if value.kind == "weight" and BUFFER not in value.details
    )


def model_parameter_count(model: Model) -> int:
    """Return the parameters that a model uses. Those outside its signature are not counted."""
    return parameter_count(within_signature(model).values.values())


def parameters_in(weight: Value) -> int:
    """Return how many parameters a weight stands for, also if it is packed or a shard."""
    for name, count in weight.details:
        if name in (PARAMETERS, WHOLE_SIZE) and type(count) is int:
            return count
    return (weight.type.size or 0) if isinstance(weight.type, TensorType) else 0


def summarize(model: Model) -> dict[str, Any]:
    counts = Counter(node.op for node in model.nodes.values())
    kinds = Counter(graph.kind for graph in model.graphs.values())
    return {
        "format": model.format,
        "name": model.main.name,
        "metadata": model.metadata,
        "ops": len(model.nodes),
        "op_types": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "parameters": model_parameter_count(model),
        "bodies": kinds["body"],
        "functions": kinds["function"],
        "inputs": [describe_value(model.values[id]) for id in model.main.inputs],
        "outputs": [describe_value(model.values[id]) for id in model.main.outputs],
    }


def describe_value(value: Value) -> dict[str, Any]:
    tensor = value.type if isinstance(value.type, TensorType) else TensorType()
    type = str(value.type) if value.type else None
    return {"name": value.name, "type": type, "dtype": tensor.dtype, "shape": tensor.shape}


def describe_node(model: Model, node: Node) -> dict[str, Any]:
    def value(id: int | None) -> dict[str, Any] | None:
        if id is None:
            return None
        found = model.values[id]
        return describe_value(found) | {"kind": found.kind, "producer": found.producer}

    return {
        "id": node.id,
        "op": node.op,
        "name": node.name,
        "scope": model.scope_path(node.scope),
        "source": node.source,
        "operands": [value(id) for id in node.operands],
        "results": [value(id) for id in node.results],
    }
