"""The rule for quantize and dequantize pairs, which become an edge that names the stored type."""

from collections.abc import Collection

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node, Quantization, TensorType, Type
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known, operand_of
from opscope.ir.traits import category


def quantized_pairs(flow: Flow, fixed: Collection[int]) -> dict[int, int]:
    """Return the stored value for each op that only quantizes for, or dequantizes from, another."""
    model, found = flow.model, dict[int, int]()
    if not any(traits.kind == Kind.DEQUANTIZE for traits in model.traits.values()):
        return found
    for node in flow.order:
        stored = node.results[0] if len(node.results) == 1 else None
        if stored is None or model.traits_of(node).kind != Kind.QUANTIZE or stored in flow.outputs:
            continue
        users = flow.users.get(stored, [])
        if users and all(_undoes(flow, node, user) for user in users):
            ops = [op.id for op in (node, *users)]
            found |= {} if any(id in fixed for id in ops) else dict.fromkeys(ops, stored)
    return found


def calibration_operands(flow: Flow, node: Node) -> set[int]:
    """Return the positions of an op's scales and zero points, which are learned like weights."""
    traits = flow.model.traits_of(node)
    if category(traits) == "quantization" or (
        traits.kind == Kind.MUL and _takes_a_scale(flow, node)
    ):
        return set(range(1, len(node.operands)))
    if not any(role.endswith("zero_point") for role in node.roles):
        return set()
    return {at for at, role in enumerate(node.roles) if role.endswith(("_scale", "zero_point"))}


def uncalibrated(type: Type | None) -> Type | None:
    """Return the type without its scales and zero points, in which like layers differ."""
    if isinstance(type, TensorType) and type.quantization:
        return replace(type, quantization=Quantization(axis=type.quantization.axis))
    return type


def _takes_a_scale(flow: Flow, node: Node) -> bool:
    """Return whether the op's first operand is the scale that a dynamic quantization worked out."""
    model, first = flow.model, node.operands[0] if node.operands else None
    producer = None if first is None else model.values[first].producer
    if producer is None or model.traits_of(model.nodes[producer]).kind != Kind.QUANTIZE:
        return False
    return model.nodes[producer].results[1:2] == (first,)


def _undoes(flow: Flow, quantize: Node, user: Node) -> bool:
    """Return whether the op dequantizes with all the settings with which the other quantized."""
    model = flow.model
    if user.meaning.kind is not Kind.DEQUANTIZE or user.operands[0] != quantize.results[0]:
        return False
    if not (quantize.meaning.is_plain and user.meaning.is_plain):
        return [*quantize.operands[1:], quantize.attributes] == [
            *user.operands[1:],
            user.attributes,
        ]
    return _storage(model, quantize) == _storage(model, user)


def _storage(model: Model, node: Node) -> dict[str, object]:
    """Return how an op maps numbers to stored ones. One scale for all needs no axis."""
    op = Op.of(model, node)
    found: dict[str, object] = {}
    for term in node.meaning.arguments.keys() - {"data", "dtype", "like", "axes"}:
        id = operand_of(node, term)
        found[term] = op.arguments[term] if id is None else model.values[id].data or id
    if op.has("axes") and op.has("scale") and op.tensor("scale").shape not in ((), (1,)):
        found["axes"] = if_known(op.axes_from_end) or op.arguments["axes"]
    return found
