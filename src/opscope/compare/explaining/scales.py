"""One decision of a quantizer, such as a scale for each channel, changes many ops in many ways."""

from collections.abc import Iterator

from opscope.analysis.flow import Flow
from opscope.analysis.folding.quantization import calibration_operands
from opscope.compare.result import Change, Comparison
from opscope.ir import Node, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.traits import category

_WORDS = "per tensor", "per channel", "per block"


def regrouping(comparison: Comparison, change: Change) -> tuple[str, list[str]] | None:
    """Return how an op's scales are now shared, if otherwise, and what else changed in it."""
    flow, op = comparison.new_flow, change.new
    before, after = _grain(comparison.old_flow, change.old), _grain(flow, op)
    if before is None or after is None or before == after:
        return None
    follow = {op.role(at) for at in calibration_operands(flow, op)}
    follow |= {op.role(at) for at, type in _operand_types(flow, op) if type.quantization}
    follow |= {it.removesuffix("_zero_point").removesuffix("_scale") for it in follow}
    if category(flow.model.traits_of(op)) == "quantization":
        follow |= {"axis", "block_size"}
    numbers = {f"{role}{part}".lower() for role in follow for part in ("", " quantization")}
    numbers |= {f"{op.role(at)} shape".lower() for at in calibration_operands(flow, op)}
    if op.meaning.kind is Kind.MUL:  # of two scales
        numbers.add("shape")
    others = [
        line
        for line in change.what
        if line not in change.weights and line.partition(":")[0].lower() not in numbers
    ]
    return f"scales: {_WORDS[before]} → {_WORDS[after]}", others


def _grain(flow: Flow, op: Node) -> int | None:
    """Return along how many axes the scales of an op's operands vary, if it has any."""
    found, calibration = [], calibration_operands(flow, op)
    for at, type in _operand_types(flow, op):
        if at in calibration and type.shape is not None:
            found.append(sum(size != 1 for size in type.shape))
        elif type.quantization:
            found.append(type.quantization.axis is not None)
    return min(max(found), len(_WORDS) - 1) if found else None


def _operand_types(flow: Flow, op: Node) -> Iterator[tuple[int, TensorType]]:
    for at, id in enumerate(op.operands):
        if id is not None and isinstance(type := flow.model.values[id].type, TensorType):
            yield at, type
