"""Which stored tensor each variable starts from. The ops that restore a checkpoint say so.

They hold the keys, whether those are names, as in version 1, or paths in the object graph.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from opscope.ir import TensorType
from opscope.readers.common.protobuf import by_key, text
from opscope.readers.formats.tensorflow import made_up, messages, ops, variables
from opscope.readers.formats.tensorflow.bundle import Bundle
from opscope.readers.formats.tensorflow.context import MAIN, Context, Held
from opscope.readers.formats.tensorflow.objects import MADE_FROM_A_SET
from opscope.readers.formats.tensorflow.ports import Port, operands_by_node, upstream
from opscope.readers.input.source import Source

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_RESTORES = ("RestoreV2", "RestoreSlice", "Restore")
_TRAINING_STATE = re.compile(r"\.OPTIMIZER_SLOT/|(^|/)(optimizer|keras_api/metrics)/")
_SEED = re.compile(r"seed_generator_state")
_MOST_IDENTITIES = 8


class _Restored(NamedTuple):
    """A tensor that an op reads from the checkpoint."""

    key: str
    slice: str
    reader: tuple[str, str]
    """The graph and the node that read it."""
    variable: str | None
    """The node of the main graph that is assigned it."""


def describe(
    meta: Any, source: Source, prefix: str, captured: set[str] | None, context: Context
) -> None:
    """Tell the context what the checkpoint with this prefix holds for each variable.

    Args:
        captured: The paths of the objects that functions use, if there is an object graph.
    """
    nodes = {text(node.name): node for node in meta.graph_def.node}
    own = {name: node for name, node in nodes.items() if node.op in ops.VARIABLES}
    restore = Port.of(text(meta.saver_def.restore_op_name))
    made_up.forget_names(meta, nodes)
    context.checkpoint_path = Port.of(text(meta.saver_def.filename_tensor_name)).node
    if restore.node in nodes:
        for part in "filename_tensor_name", "save_tensor_name", "restore_op_name":
            context.describe_node(text(getattr(meta.saver_def, part)), f"the saver's {part}")
        needed = upstream(operands_by_node(nodes.values()), [restore])
        context.held |= {(MAIN, name): [] for name in own if name not in needed}
        restoring = [node for name, node in nodes.items() if name in needed]
        restored = list(_all_restored(restoring, meta.graph_def.library.function, own, source))
    else:  # `Saver()` will make the ops
        restored = [_Restored(name, "", (MAIN, name), name) for name in own]

    bundle = Bundle.beside(source, prefix) if restored and source.hashing == "everything" else None
    for key, slice, reader, variable in restored:
        if key == _OBJECT_GRAPH:
            continue
        is_for_training = bool(_TRAINING_STATE.search(key) or _SEED.search(variable or ""))
        is_idle = captured is not None and key.partition("/.ATTRIBUTES/")[0] not in captured
        if variable and is_for_training and is_idle and not key.startswith(MADE_FROM_A_SET):
            context.held[MAIN, variable] = []
            continue
        held = (
            variables.declared(own[variable])
            if variable
            else Held(key, TensorType(), is_state=True)
        )
        if found := bundle and bundle.tensor(key, slice):
            held = held._replace(type=found[0], contents=found[1])
        if variable:
            context.held[MAIN, variable] = [
                held._replace(is_state=held.is_state or is_for_training)
            ]
        else:  # such as the keys of a table
            context.held.setdefault(reader, []).append(held)
    unordered = {
        it.variable for it in restored if it.variable and it.key.startswith(MADE_FROM_A_SET)
    }
    made_up.put_in_order(meta, unordered)
    if bundle and (rest := bundle.keys() - {_OBJECT_GRAPH, *(one.key for one in restored)}):
        source.unread.append(f"the graph does not restore {min(rest)}, which its checkpoint holds")


def _all_restored(
    main: Sequence[Any], library: Sequence[Any], own: Mapping[str, Any], source: Source
) -> Iterator[_Restored]:
    """Yield what these nodes of the main graph read, and the functions that they call."""
    yield from _restored(MAIN, main, {name: name for name in own}, source)
    functions = {text(function.signature.name): function for function in library}
    for call in (node for node in main if node.op in ops.CALLS):
        settings = by_key(call.attr)
        name = text(settings["f"].func.name) if "f" in settings else ""
        if function := functions.pop(name, None):
            given = zip(function.signature.input_arg, call.input, strict=False)
            passed = {text(argument.name): Port.of(text(it)).node for argument, it in given}
            handles = {argument: node for argument, node in passed.items() if node in own}
            yield from _restored(name, function.node_def, handles, source)


def _restored(
    graph: str, listed: Sequence[Any], handles: Mapping[str, str], source: Source
) -> Iterator[_Restored]:
    nodes, operands = {text(node.name): node for node in listed}, operands_by_node(listed)

    def origin(port: Port) -> tuple[str, int]:
        for _ in range(_MOST_IDENTITIES):
            if operands.get(port.node) and nodes[port.node].op == "Identity":
                port = operands[port.node][0]
        return port.node, port.number

    def strings(ports: list[Port]) -> list[str]:
        tensor = (
            messages.constant_of(nodes[ports[0].node]) if ports and ports[0].node in nodes else None
        )
        return [] if tensor is None else list(map(text, messages.whole(tensor, source).string_val))

    assigned = {
        origin(ports[1]): handles.get(ports[0].node)
        for name, ports in operands.items()
        if nodes[name].op in ops.ASSIGNS and len(ports) > 1
    }
    for name, ports in operands.items():
        if nodes[name].op in _RESTORES:
            keys, slices = strings(ports[1:]), strings(ports[2:])
            for number, key in enumerate(keys):
                slice = slices[min(number, len(slices) - 1)] if slices else ""
                yield _Restored(key, slice, (graph, name), assigned.get((name, number)))
