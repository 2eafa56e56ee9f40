"""Counts a model whose functions take other shapes at each call."""

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.analysis.inlining import Original, inlined
from opscope.ir.kinds import Kind
from opscope.measure.costs import Costs
from opscope.measure.counting.counter import count
from opscope.readers.completion import completed
from opscope.support.errors import collecting_warnings


def lacks_shapes_in_calls(costs: Costs) -> bool:
    callers = (caller for op in costs.ops if op.gap in ("shape", "opaque") for caller in op.callers)
    return any(it.meaning.kind is Kind.CALL and not it.meaning.is_fused for it in callers)


def count_inlined(flow: Flow) -> tuple[Costs, dict[int, Original]]:
    """Return the costs of a copy without calls, and the original of each of its ops."""
    copy, originals = inlined(flow.model)
    with collecting_warnings([]):  # reading the model gave them
        return count(Flow(completed(copy))), originals


def as_written(costs: Costs, flow: Flow, originals: dict[int, Original]) -> Costs:
    """Return the costs of an inlined model on the ops of the model that it was made from."""
    ops = [replace(op, **originals[op.node.id]._asdict()) for op in costs.ops]
    return replace(costs, flow=flow, ops=ops)
