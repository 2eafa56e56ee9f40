"""Arm Compute Library's `DotGraphPrinter`.

The file has no layer types. They follow from the line that the printer writes for each kind of
node, or from the weights; a layer that neither gives away is just `Layer`.
"""

import re

from opscope.dot import labels, parser
from opscope.ir import Attribute, Model, OpTraits, TensorType, vocabulary
from opscope.ir.importer import Importer
from opscope.readers.common import printed
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_LABEL = re.compile(r".* \\n (Neon|NEON|CL|GC|CLVK|UNSPECIFIED) \\n .*", re.DOTALL)
_POOL_SIZE = re.compile(r"\d+x\d+")
_WEIGHT_ROLES = ("Weights", "Bias", "Mean", "Variance", "Beta", "Gamma")
_ACTIVATIONS = """
    ABS BOUNDED_RELU ELU GELU HARD_SWISH IDENTITY LEAKY_RELU LINEAR LOGISTIC LU_BOUNDED_RELU RELU
    SOFT_RELU SQRT SQUARE SWISH TANH"""
_BY_WORD = {
    word: meaning
    for meaning, words in {
        ("ActivationLayer", "function"): _ACTIVATIONS,
        ("ConvolutionLayer", "method"): "Default Direct GEMM Winograd FFT",
        ("DepthwiseConvolutionLayer", "method"): "DEFAULT GEMV Optimized3x3",
        ("EltwiseLayer", "operation"): "Add Sub Mul Div Max Min",
        ("NormalizationLayer", "type"): "CROSS_MAP IN_MAP_1D IN_MAP_2D",
    }.items()
    for word in words.split()
}
_DTYPES = {"F": "float", "BFLOAT": "bfloat", "S": "int", "U": "uint"}
_SHOWN = (
    *("function", "fused_activation", "method", "operation", "type", "size", "stride", "padding"),
    *("axis", "enabled", "info"),
)


def is_dialect(graph: parser.Graph) -> bool:
    return all(_LABEL.fullmatch(str(node.attributes.get("label"))) for node in graph.nodes.values())


def from_dot(graph: parser.Graph) -> Model:
    importer = Importer(graph.root.name)
    arriving, leaving = graph.edges_by("head"), graph.edges_by("tail")
    lines = {id: _lines(node) for id, node in graph.nodes.items()}
    names = {id: its_lines[0] for id, its_lines in lines.items()}
    roles = {
        id: next((role for role in _WEIGHT_ROLES if name.endswith(role)), "")
        for id, name in names.items()
        if not arriving[id]
    }
    output_names: dict[str, str] = {}
    output_targets = []
    for id, (name, target, *info) in lines.items():
        types = [_type(edge, is_weight=bool(roles.get(id))) for edge in leaving[id]]
        type = types[0] if types else None
        details: dict[str, object] = {"info": info} if info and id in roles else {}
        if len(set(types)) > 1:  # the file does not say which result an edge carries
            details["types on its edges"] = sorted(f"{one} {one.layout}" for one in types)
        importer.describe_value(id, device=target, details=details)
        tails = sorted((edge.tail for edge in arriving[id]), key=lambda t: _rank(roles.get(t, "")))
        if id in roles:
            (importer.weight if roles[id] else importer.input)(id, type)
        elif not leaving[id] and not info and len(tails) == 1:
            importer.output(tails[0])
            output_names.setdefault(tails[0], name)
            output_targets.append(target)
        else:
            its_roles = [roles.get(tail) or "Input" for tail in tails]
            op, attributes = _layer(info, its_roles)
            importer.op(
                op,
                tails,
                id,
                type=type,
                name=name,
                roles=its_roles,
                attributes=attributes,
                scope=name.partition("+")[0].rpartition("/")[0],
                device=target,
                origin=id,
            )
    importer.describe_graph(details={"targets of the outputs": output_targets})
    return importer.finish(
        format="acl-dot", traits=traits, ordered_operands=False, labels=names | output_names
    )


def _lines(node: parser.Node) -> list[str]:
    """Return a node's name, which may be blank, its target, and the lines that suit its kind."""
    name, *rest = (line.strip() for line in labels.text(node.attributes["label"]).split("\n"))
    if not any(rest):
        raise OpscopeError(f"the label of {quoted(node.id)} names no target; dump the graph again")
    return [name, *filter(None, rest)]


def _rank(role: str) -> int:
    return _WEIGHT_ROLES.index(role) if role else -1


def _layer(info: list[str], roles: list[str]) -> tuple[str, dict[str, Attribute]]:
    match info:
        case [fused] if fused.startswith("Fused"):
            return fused.removesuffix("Node") + "Layer", {}
        case [] if "Mean" in roles:
            return "BatchNormalizationLayer", {}
        case [activation] if "Mean" in roles:
            return "BatchNormalizationLayer", {"fused_activation": activation}
        case []:
            return "FullyConnectedLayer" if "Weights" in roles else "Layer", {}
        case [word] if word in _BY_WORD:
            op, attribute = _BY_WORD[word]
            return op, {attribute: word}
        case ["Enabled: 0" | "Enabled: 1" as enabled, axis] if axis.startswith("Axis: "):
            return "ConcatenateLayer", {
                "axis": axis.removeprefix("Axis: "),
                "enabled": enabled[-1] == "1",
            }
        case [type, size, steps] if _POOL_SIZE.fullmatch(size) and steps.count(";") == 1:
            stride, padding = map(printed.dims, steps.split(";"))
            pool = {"size": printed.dims(size, "x"), "stride": stride, "padding": padding}
            return "PoolingLayer", {"type": type, **pool}
    return "Layer", {"info": " ".join(info)}


def _type(edge: parser.Edge, is_weight: bool) -> TensorType:
    """Return an edge's type. Its sizes are innermost first, without the outer ones that are 1."""
    parts = labels.text(edge.attributes.get("label", "")).split("\n")
    if len(parts) != 3:
        raise OpscopeError(
            f"the edge from {quoted(edge.tail)} to {quoted(edge.head)} should be labelled with "
            "a shape, a data type and a layout; dump the graph again"
        )
    sizes, dtype, layout = (part.strip() for part in parts)
    shape = printed.dims(sizes)[::-1]
    if len(shape) == 3 and not is_weight:
        shape = (1, *shape)
    kind = dtype.rstrip("0123456789")
    return TensorType(dtype.replace(kind, _DTYPES.get(kind, kind.lower()), 1), shape, layout)


def traits(domain: str, op: str) -> OpTraits:
    short_name = op.removesuffix("Layer").replace("BatchNormalization", "BatchNorm")
    kind = vocabulary.kind(op)
    return OpTraits(
        kind=kind, family=vocabulary.family_of_kind(kind), headline=_SHOWN, short_name=short_name
    )
