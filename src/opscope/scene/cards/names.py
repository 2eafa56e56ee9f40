"""Names for the values whose own were made up by an exporter or a compiler."""

import re

from opscope.analysis.flow import Flow
from opscope.ir import Node, Value
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, if_known

_FROM_A_PATH = re.compile(r".*/([^/]+/[^/]+)_output_0")
_LONGEST_WAY = 32


def telling_name(flow: Flow, value: Value) -> str:
    """Return what a loop's state started as, or the last module and op in a generated name."""
    if generated := _FROM_A_PATH.fullmatch(value.name):
        return generated[1]
    if not (item := _item_of_a_loop(flow, value)):
        return value.name
    start: Value | None = value
    for _ in range(_LONGEST_WAY):
        if start is None or start.producer is None:
            break
        start = _before(flow, start)
    return start.name if start and start.kind in ("input", "weight") else f"state {item[1]}"


def _item_of_a_loop(flow: Flow, value: Value) -> tuple[Node, int] | None:
    """Return the loop and the index, if a value is picked from the tuple that a loop carries."""
    pick = None if value.producer is None else flow.model.nodes[value.producer]
    if not (
        pick and pick.meaning.kind is Kind.TUPLE_ITEM and (whole := pick.operands[0]) is not None
    ):
        return None
    graph, maker = flow.graph_of[pick.id], flow.model.values[whole].producer
    loops = (
        flow.callers[graph.id]
        if whole in graph.inputs
        else [flow.model.nodes[maker]]
        if maker is not None
        else []
    )
    index = if_known(lambda: Op.of(flow.model, pick).integers("index")[0])
    is_carried = (
        len(loops) == 1 and loops[0].meaning.kind is Kind.LOOP and len(loops[0].operands) == 1
    )
    return (loops[0], index) if is_carried and index is not None else None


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
