"""Arm NN's `SerializeToDot`."""

from opscope.dot import labels, parser
from opscope.ir import Model, OpTraits, TensorType, vocabulary
from opscope.ir.importer import Importer
from opscope.readers.common import printed
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_SHOWN = (
    *("Function", "Operation", "Type", "(Width,Height)", "FilterWidth", "FilterHeight"),
    *("Stride(X,Y)", "Padding(T,L,B,R)", "Axis", "ConcatAxis", "NormMethodType"),
)


def is_dialect(graph: parser.Graph) -> bool:
    return all("LayerType : " in str(node.attributes.get("label")) for node in graph.nodes.values())


def from_dot(graph: parser.Graph) -> Model:
    """Return the graph's model. A layer's edges are written in the order of its inputs."""
    importer = Importer(graph.root.name)
    arriving, leaving = graph.edges_by("head"), graph.edges_by("tail")
    names: dict[str, str] = {}
    output_names: dict[str, str] = {}
    output_facts = []
    for id, node in graph.nodes.items():
        facts, remarks = _facts(node)
        op, name, device = (facts.pop(key, "") for key in ("LayerType", "LayerName", "BackendID"))
        names[id] = name
        tails = [edge.tail for edge in arriving[id]]
        shapes = [labels.of_edge(edge, graph).strip("[] ") for edge in leaving[id]]
        has_shape = bool(leaving[id] and labels.of_edge(leaving[id][0], graph))
        layout = facts.get("DataLayout")
        type = TensorType(None, printed.dims(shapes[0]), layout) if has_shape else None
        details: dict[str, object] = {"remarks": remarks} if remarks else {}
        if len(set(shapes)) > 1:  # the file does not say which result an edge carries
            details["shapes on its edges"] = sorted(shapes)
        if op in ("Input", "Constant") and not tails:
            (importer.input if op == "Input" else importer.weight)(id, type)
            details |= facts
        elif op == "Output":
            importer.output(*tails)
            output_names |= dict.fromkeys(tails, name)
            output_facts.append([device, *remarks, *facts.items()])
        else:
            attributes = {key: printed.literal(value) for key, value in facts.items()}
            importer.op(
                op, tails, id, type=type, name=name, attributes=attributes, device=device, origin=id
            )
        importer.describe_value(id, device=device, details=details)
    importer.describe_graph(details={"backends of the outputs": output_facts})
    return importer.finish(format="armnn-dot", traits=traits, labels=names | output_names)


def traits(domain: str, op: str) -> OpTraits:
    kind = vocabulary.kind(op)
    return OpTraits(kind=kind, family=vocabulary.family_of_kind(kind), headline=_SHOWN)


def _facts(node: parser.Node) -> tuple[dict[str, str], list[str]]:
    """Return the `name : value` lines of a label, and its other lines but for the type's."""
    lines = labels.lines(node)
    facts = dict(line.split(" : ", 1) for line in lines if " : " in line)
    if "LayerType" not in facts:
        raise OpscopeError(f"the label of {quoted(node.id)} has no LayerType; dump the graph again")
    said = {facts["LayerType"], *map(" : ".join, facts.items())}
    return facts, [line for line in lines if line not in said]
