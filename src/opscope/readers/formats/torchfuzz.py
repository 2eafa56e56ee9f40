"""torchfuzz's `OperationGraph`, live or as DOT. It is not installable, so we go by its shape."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.dot import labels, parser
from opscope.ir import Importer, Model, OpTraits, ScalarType, TensorType, Type
from opscope.ir.model import ROOT_DEPTH, TITLE
from opscope.readers.formats.torch import ops
from opscope.readers.input.options import ReadOptions


class _Operation(NamedTuple):
    id: str
    op: str
    inputs: list[str]
    type: Type | None
    depth: int | None
    value: Any = None
    unread: Sequence[str] = ()
    """The lines of its label that say something else."""


def from_operation_graph(graph: Any, options: ReadOptions) -> Model:
    operations = [
        _Operation(
            node.node_id,
            node.op_name,
            list(node.input_nodes),
            _type(node.output_spec),
            node.depth,
            getattr(node.output_spec, "constant", None),
        )
        for node in graph.nodes.values()
    ]
    return _model(operations, graph.root_node_id, "Operation Graph")


def _type(spec: Any) -> Type:
    dtype = str(spec.dtype).removeprefix("torch.")
    if hasattr(spec, "size"):
        return TensorType(dtype, tuple(spec.size), strides=tuple(spec.stride))
    return ScalarType(dtype)


def is_dialect(graph: parser.Graph) -> bool:
    return graph.root.name == "OperationGraph"


def from_dot(graph: parser.Graph) -> Model:
    nodes = [node for node in graph.nodes.values() if node.cluster is None]  # not the legend
    inputs: dict[str, dict[int, str]] = {node.id: {} for node in nodes}
    for edge in graph.edges:
        position = int(labels.text(edge.attributes["label"]).removeprefix("input_"))
        if inputs[edge.head].setdefault(position, edge.tail) != edge.tail:
            raise ValueError(f"two edges are input {position} of {edge.head}")
    operations = []
    for node in nodes:
        op, *facts = [line for line in labels.lines(node) if line != node.id]
        named = dict(fact.split(" ", 1) for fact in facts if " " in fact)
        dtype = next((fact for fact in facts if " " not in fact), None)
        type = TensorType(
            dtype, tuple(map(int, named["size"].split("x"))) if named.get("size") else ()
        )
        if sorted(inputs[node.id]) != list(range(len(inputs[node.id]))):
            raise ValueError(f"an input of {node.id} is missing")
        operands = [tail for _, tail in sorted(inputs[node.id].items())]
        read = {dtype, *(f"{key} {named.get(key)}" for key in ("size", "depth"))}
        unread = [fact for fact in facts if fact not in read]
        depth = int(named["depth"]) if "depth" in named else None
        operations.append(_Operation(node.id, op, operands, type, depth, unread=unread))
    root = next((node.id for node in nodes if node.attributes.get("penwidth") == "3"), None)
    return _model(operations, root, labels.text(graph.root.attributes.get("label", "")))


def _model(operations: Iterable[_Operation], root: str | None, title: str) -> Model:
    builder, metadata = Importer("OperationGraph"), {TITLE: title}
    for id, op, inputs, type, depth, value, unread in operations:
        if op == "arg" or op.startswith("arg_"):
            if inputs:
                raise ValueError(f"the argument {id} has inputs")
            builder.input(id, type)
        else:
            builder.op(op, inputs, id, type=type, name=id, value=value)
        if unread:
            builder.describe_value(id, details={"label": unread})
        if id == root:
            builder.output(id)
            metadata |= {} if depth is None else {ROOT_DEPTH: str(depth)}
    return builder.finish(format="torchfuzz", metadata=metadata, traits=traits)


def traits(domain: str, op: str) -> OpTraits | None:
    """Return traits with which nothing folds, since a fuzzer's graph is mostly constants."""
    if op == "constant":  # torchfuzz makes up its contents
        return OpTraits(kind="fill", family="shape", volatile=True)
    known = ops.Catalog().traits(domain, op)
    return known and replace(
        known, headline=None, shape_operands=(), bookkeeping=False, volatile=True
    )
