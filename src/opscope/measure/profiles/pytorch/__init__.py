"""The trace of PyTorch's profiler. It names only the types of ops, so they are placed by order."""

import re
from itertools import takewhile

from opscope.ir import Model, Node
from opscope.measure.profiles.events import Event, in_order, parents, self_times, shape_in
from opscope.measure.profiles.pytorch.calls import Call, calls_in
from opscope.measure.profiles.pytorch.graph import CalledGraph
from opscope.measure.profiles.pytorch.kernels import launched_kernels
from opscope.measure.profiles.pytorch.products import fault_in
from opscope.measure.profiles.pytorch.runs import Runs, split
from opscope.measure.profiles.timings import Profile, Row, is_product, tally
from opscope.support.errors import OpscopeError

_STEP = "ProfilerStep#"
_HIDES_OPS = re.compile(r"Torch-Compiled Region|CompiledFunction|triton_|(cuda|hip)GraphLaunch")
_BACKWARD = Row("the backward pass", is_extra=True)


def read(events: list[Event], model: Model) -> Profile | None:
    on_host = [it for it in events if it.cat in ("cpu_op", "Operator", "user_annotation")]
    steps = sorted(it.ts for it in on_host if it.name.startswith(_STEP))
    ops = in_order(
        it for it in on_host if it.cat != "user_annotation" and not it.name.startswith(_STEP)
    )
    kernels = launched_kernels(events, ops)
    if not ops:
        if any(kernel.event.arg("correlation") for kernel in kernels):
            raise OpscopeError("holds kernels but no ops; profile with ProfilerActivity.CPU too")
        return None

    graph, above = CalledGraph(model), parents(ops)
    calls, call_of = calls_in(ops, above, graph.types)
    runs = split(calls, graph, steps)
    is_compiled = any(_HIDES_OPS.match(event.name) for event in events)
    if not (is_compiled or graph.has_loops):
        _check_products(runs)
    rows = [
        _row(call, node, turn, runs.has_backward)
        for call, node, turn in zip(calls, runs.nodes, runs.turns, strict=True)
    ]
    if kernels:
        times = [kernel.event.dur for kernel in kernels]
        owners = [None if it.op is None else call_of[it.op] for it in kernels]
        its_rows = [
            Row(kernel.event.name, is_extra=True) if at is None else rows[at]
            for kernel, at in zip(kernels, owners, strict=True)
        ]
        numbers = [
            runs.timeline.run_at(kernel.launched) if at is None else runs.numbers[at]
            for kernel, at in zip(kernels, owners, strict=True)
        ]
    else:
        times = self_times(ops, above)
        its_rows, numbers = [rows[at] for at in call_of], [runs.numbers[at] for at in call_of]
    return Profile(
        tally(times, its_rows, numbers),
        _advice(is_compiled, _BACKWARD in rows),
        extent="on the device" if kernels else "",
        finds_by="order",
    )


def _check_products(runs: Runs) -> None:
    """Raise an error if no pass is the graph's. One may be cut short, or be another model's."""
    faults = (
        fault_in(calls, match)
        for calls, match in runs.passes
        if any(is_product(call.type) for call in calls)
    )
    if (first := next(faults, "")) and all(faults):
        raise OpscopeError(first)


def _row(call: Call, node: Node | None, turn: int, graph_has_backward: bool) -> Row:
    if node:
        # After a list or a scalar, the arguments may no longer line up with the operands.
        shapes = takewhile(bool, map(shape_in, () if node.bodies else call.input_dims))
        name = node.name or node.op
        return Row(name, operand_shapes=tuple(filter(None, shapes)), node=node.id, turn=turn)
    if call.is_backward and not graph_has_backward:
        return _BACKWARD
    is_models = is_product(call.type) and not (call.is_opened or call.is_backward)
    return Row(call.event.name, is_extra=not is_models)


def _advice(is_compiled: bool, lacks_backward: bool) -> str:
    if is_compiled:
        return "torch.compile and CUDA graphs hide the ops, so profile the module without them"
    if lacks_backward:
        return "to place a backward pass too, give the graph of the whole training step"
    return "give the graph of the module that was profiled, and profile nothing else"
