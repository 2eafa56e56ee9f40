"""Gives the ops of a model the devices that a profile has for them."""

from collections.abc import Mapping

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.analysis.placement import partitioning
from opscope.measure.costs import Costs


def as_it_ran(costs: Costs) -> Flow:
    """Return the model with a `device` for each op that ran."""
    flow, hidden = costs.flow, costs.timed.partitions if costs.timed else ()
    devices = {op.node.id: op.device for op in costs.ops if op.device}
    if hidden:
        delegate = " or ".join(sorted(filter(None, set(hidden)))) or "a delegate"
        guess = dict.fromkeys(_at_run_time(flow), delegate) | devices
        # The ops that were fused away have no rows either, and look like small partitions.
        found = (
            it.ops for it in partitioning(_on(flow, guess)).partitions if it.device == delegate
        )
        largest = sorted(found, key=len, reverse=True)[: len(hidden)]
        devices |= {op.id: delegate for ops in largest for op in ops}
    return _on(flow, devices)


def _at_run_time(flow: Flow) -> set[int]:
    """Return the ops of the main graph that depend on an input."""
    model, inputs, found = flow.model, set(flow.model.main.inputs), set[int]()
    for op in (op for op in flow.order if flow.graph_of[op.id] is model.main):
        if not (found.isdisjoint(flow.producers(op)) and inputs.isdisjoint(op.operands)):
            found.add(op.id)
    return found


def _on(flow: Flow, devices: Mapping[int, str]) -> Flow:
    nodes = flow.model.nodes
    placed = {id: replace(nodes[id], device=it) for id, it in devices.items()}
    return Flow(replace(flow.model, nodes=nodes | placed))
