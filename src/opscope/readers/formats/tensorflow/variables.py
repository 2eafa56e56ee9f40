"""Variables: their types, which of them are an optimizer's, and where their handles go."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from opscope.ir import TensorType
from opscope.readers.common import tensors
from opscope.readers.common.protobuf import by_key, text, texts
from opscope.readers.formats.tensorflow import definitions, messages, ops
from opscope.readers.formats.tensorflow.context import Held
from opscope.readers.formats.tensorflow.ports import Port

_UPDATE = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]\w*")
_NO_STATE = ("var", "grad", "delta", "indices")
_READS = ("Identity", "ReadVariableOp")

Captures = dict[str, dict[int, str]]
"""For each function, the positions of the arguments that are always one variable, with its node."""


def declared(node: Any) -> Held:
    """Return what a variable's own node says of it."""
    settings = by_key(node.attr)
    type = TensorType(
        messages.dtype_name(settings["dtype"].type) if "dtype" in settings else None,
        messages.shape_of(settings["shape"].shape) if "shape" in settings else None,
    )
    is_a_step_or_a_seed = not tensors.is_weight(type) and "float" not in (type.dtype or "")
    return Held("variable", type, is_state=is_a_step_or_a_seed)


def optimizer_state(nodes: Sequence[Any]) -> set[str]:
    """Return the nodes that ops such as `ApplyAdam` take, besides a weight and its gradient."""
    found = set()
    for node in nodes:
        if _UPDATE.fullmatch(op := text(node.op)) and (definition := definitions.known(op)):
            given = zip(definition.operands, texts(node.input), strict=False)
            found |= {Port.of(it).node for operand, it in given if operand.name not in _NO_STATE}
    reads = (node for node in nodes if node.op in _READS and node.input and node.name in found)
    return found | {Port.of(text(node.input[0])).node for node in reads}


def initial_values(nodes: Sequence[Any]) -> set[str]:
    """Return the nodes that are assigned to a variable. As parameters, they would count twice."""
    assigns = (node for node in nodes if node.op in ops.ASSIGNS)
    return {Port.of(text(value)).node for node in assigns for value in node.input[1:2]}


def sharers(nodes: Sequence[Any]) -> dict[str, int]:
    """Return for each node how many others make a resource of its name, and so the same one."""
    resources = {
        text(node.name): (node.op, entry.value.s)
        for node in nodes
        for entry in node.attr
        if entry.key == "shared_name" and entry.value.s
    }
    counts = Counter(resources.values())
    return {node: counts[resource] - 1 for node, resource in resources.items()}


def find_captures(main: Sequence[Any], functions: Mapping[str, Any]) -> Captures:
    """Follow the handles of variables into the functions that are given them.

    A SavedModel passes every variable down through each call. Where all calls of a function pass
    the same one, the function uses it directly, so that a weight is a row in its user's card.
    """
    graphs = {"": main} | {name: function.node_def for name, function in functions.items()}
    uses = [
        (callee, caller, node)
        for caller, nodes in graphs.items()
        for node in nodes
        for callee in _functions_of(node)
        if callee in functions
    ]
    calls: dict[str, list[tuple[str, Any]]] = {name: [] for name in functions}
    for callee, caller, node in uses:
        calls[callee].append((caller, node))
    try:
        callers = {name: {caller for caller, _ in own} for name, own in calls.items()}
        order = list(TopologicalSorter(callers).static_order())
    except CycleError:
        return {}
    handles = {"": {text(n.name): text(n.name) for n in main if n.op == "VarHandleOp"}}
    captures: Captures = {}
    for name in filter(None, order):
        arguments = [text(one.name) for one in functions[name].signature.input_arg]
        passed = Counter(
            (position, handles[caller].get(operand.removesuffix(":0")))
            for caller, node in calls[name]
            if node.op in ops.CALLS
            for position, operand in enumerate(texts(node.input)[: len(arguments)])
        )
        captures[name] = {
            position: handle
            for (position, handle), count in passed.items()
            if handle and count == len(calls[name])
        }
        handles[name] = {arguments[at]: handle for at, handle in captures[name].items()}
    return captures


def _functions_of(node: Any) -> Iterator[str]:
    yield text(node.op)
    for entry in node.attr:
        yield from (text(function.name) for function in messages.functions_in(entry.value))
