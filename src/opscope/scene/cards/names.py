"""Names for the values whose own were made up by an exporter or a compiler."""

import re

from opscope.analysis.flow import Flow
from opscope.ir import Node, TupleType, Value
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known

_FROM_A_PATH = re.compile(r".*?/((?:[^/]+/)?[^/]+)_output_0")
_LONGEST_WAY = 32


def telling_name(flow: Flow, value: Value) -> str:
    """Return what a loop's state started as, or the last module and op in a generated name."""
    if value.kind == "result" and (generated := _FROM_A_PATH.fullmatch(value.name)):
        return generated[1]
    if isinstance(value.type, TupleType) and value.kind == "input":
        return "state" if _loop_of(flow, value) else value.name
    if not (item := _item_of_a_loop(flow, value)):
        return value.name
    start: Value | None = value
    for _ in range(_LONGEST_WAY):
        if start is None or start.producer is None:
            break
        start = _before(flow, start)
    return start.name if start and start.kind in ("input", "weight") else f"state {item[1]}"


def _item_of_a_loop(flow: Flow, value: Value) -> tuple[Node, int] | None:
    """Return the loop and the index, if a value is an item of the tuple that a loop carries."""
    model, pick = flow.model, _producer(flow, value)
    if pick and pick.meaning.kind is Kind.COPY and pick.operands[0] is not None:
        pick = _producer(flow, model.values[pick.operands[0]])
    if not (pick and pick.meaning.kind is Kind.TUPLE_ITEM and pick.operands[0] is not None):
        return None
    loop = _loop_of(flow, model.values[pick.operands[0]])
    index = if_known(lambda: Op.of(model, pick).integers("index")[0])
    return (loop, index) if loop and index is not None else None


def _loop_of(flow: Flow, state: Value) -> Node | None:
    """Return the loop that carries nothing but this tuple, as its body's input or its result."""
    graph = flow.graph_of_input.get(state.id)
    match [_producer(flow, state)] if graph is None else flow.callers[graph]:
        case [Node(operands=[_]) as loop] if loop.meaning.kind is Kind.LOOP:
            return loop
    return None


def _producer(flow: Flow, value: Value) -> Node | None:
    return None if value.producer is None else flow.model.nodes[value.producer]


def _before(flow: Flow, value: Value) -> Value | None:
    """Return what a value is a copy of, or what it was before its loop."""
    model = flow.model
    producer, source = model.nodes[value.producer or 0], None
    if item := _item_of_a_loop(flow, value):
        loop, index = item
        packer = model.values[loop.operands[0] or 0].producer
        if packer is not None and model.nodes[packer].meaning.kind is Kind.TUPLE:
            source = next(iter(model.nodes[packer].operands[index:]), None)
    elif producer.meaning.kind in (Kind.COPY, Kind.IDENTITY) and producer.operands:
        source = producer.operands[0]
    return None if source is None else model.values[source]
