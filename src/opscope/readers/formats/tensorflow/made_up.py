"""Takes out of a SavedModel's saver what differs each time that the same model is saved."""

from collections.abc import Mapping
from typing import Any

from opscope.readers.common.protobuf import text, texts
from opscope.readers.formats.tensorflow import messages, ops, variables
from opscope.readers.formats.tensorflow.ports import Port


def forget_names(meta: Any, nodes: Mapping[str, Any]) -> None:
    """Empty the copy of the object graph that the saver writes, as it has the variables' names."""
    save = nodes.get(Port.of(text(meta.saver_def.save_tensor_name)).node)
    if save is not None and save.op in ops.CALLS and save.input:
        last = nodes.get(Port.of(text(save.input[-1])).node)
        tensor = None if last is None else messages.constant_of(last)
        if tensor is not None and tensor.dtype == messages.DT_STRING:
            tensor.ClearField("span")
            tensor.string_val[:] = [b"the object graph"]


def put_in_order(meta: Any, unordered: set[str]) -> None:
    """Have the saver take these variables in the order in which the model's calls do."""
    ends = meta.saver_def.save_tensor_name, meta.saver_def.restore_op_name
    savers = {Port.of(text(end)).node for end in ends}
    calls = [node for node in meta.graph_def.node if node.op in ops.CALLS] if unordered else []
    used = [name for call in calls if call.name not in savers for name in texts(call.input)]
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys([*used, *sorted(unordered)]))}
    nodes = (node for node in meta.graph_def.node if node.name in unordered)
    dtypes = {node.name: variables.declared(node).type.dtype for node in nodes}
    functions = {function.signature.name: function for function in meta.graph_def.library.function}
    for call in (call for call in calls if call.name in savers):
        waiting: dict[str | None, list[str]] = {}
        for name in sorted(filter(dtypes.__contains__, call.input), key=lambda it: -ranks[it]):
            waiting.setdefault(dtypes[name], []).append(name)
        for position, name in enumerate(call.input):
            if name in dtypes:
                call.input[position] = waiting[dtypes[name]].pop()
        callees = (it.name for entry in call.attr for it in messages.functions_in(entry.value))
        inside = (
            node for name in callees if name in functions for node in functions[name].node_def
        )
        for entry in (entry for node in inside for entry in node.attr):
            if entry.key == "_output_shapes":  # they are of the variables that were there
                entry.value.Clear()
