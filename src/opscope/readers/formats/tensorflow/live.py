"""TensorFlow's own objects. They are only read: what is changed here is a copy of the graph."""

from collections.abc import Sequence
from typing import Any

from opscope.ir import Model, TensorType
from opscope.readers.common import tensors
from opscope.readers.common.protobuf import text
from opscope.readers.common.unread import unknown_fields
from opscope.readers.formats.tensorflow import NO_VARIABLES, messages, variables
from opscope.readers.formats.tensorflow.context import MAIN, Context, Held, Signature
from opscope.readers.formats.tensorflow.convert import Converter
from opscope.readers.input.live import noting_unread
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Hashing, opened
from opscope.readers.reading import lacks_weights

_Captures = Sequence[tuple[Any, Any]]
"""The tensors from outside a function, each with the placeholder that stands for it."""


def from_graph_def(graph: Any, options: ReadOptions) -> Model:
    return _convert(graph, options.hashing, Context(), (), ())


def from_graph(graph: Any, options: ReadOptions, signature: Signature | None = None) -> Model:
    captures, held = list(getattr(graph, "captures", ())), getattr(graph, "variables", ())
    proto = graph.as_graph_def(add_shapes=True)
    return _convert(proto, options.hashing, Context(signature), captures, held)


def from_concrete_function(function: Any, options: ReadOptions) -> Model:
    ends = (function.inputs, function.outputs)
    signature = Signature(*({it.name.removesuffix(":0"): it.name for it in end} for end in ends))
    own = len(function.inputs) - len(function.captured_inputs)
    captures = list(zip(function.captured_inputs, function.inputs[own:], strict=True))
    proto = function.graph.as_graph_def(add_shapes=True)
    return _convert(proto, options.hashing, Context(signature), captures, function.variables)


def _convert(
    proto: Any, hashing: Hashing, context: Context, captures: _Captures, held: Sequence[Any]
) -> Model:
    with opened(proto.SerializeToString()) as source:
        source.hashing = hashing
        graph = messages.schema().read("GraphDef", source)
        context.describe_graph(MAIN, unknown_fields(graph, "the TensorFlow reader"))
        unread = _hold(graph, captures, held, hashing, context)
        model = Converter(graph, source, context).run("graphdef")
    causes = [f"the function captures {name}, which is no variable or constant" for name in unread]
    causes += [NO_VARIABLES] if lacks_weights(model) else []
    return noting_unread(model, causes) if hashing == "everything" else model


def _hold(
    graph: Any, captures: _Captures, held: Sequence[Any], hashing: Hashing, context: Context
) -> list[str]:
    """Turn the placeholders of captures into variables and constants. Return those that stay."""
    nodes = {text(node.name): node for node in graph.node}
    by_handle = {id(variable.handle): variable for variable in held}
    unread = []
    for outer, placeholder in captures:
        name, variable = placeholder.op.name, by_handle.get(id(outer))
        value = outer if variable is None else variable
        is_eager = type(outer).__name__ == "EagerTensor"
        if not is_eager or not value.dtype.is_numpy_compatible or value.shape.rank is None:
            unread.append(name)
            continue
        op = "Const" if variable is None else "VarHandleOp"
        messages.set_type(nodes[name], op, value.dtype.as_datatype_enum, value.shape.as_list())
        own = TensorType(value.dtype.name, tuple(value.shape.as_list()))
        one = Held("value", own) if variable is None else variables.declared(nodes[name])
        if hashing == "everything" or (variable is None and tensors.is_wanted(own, hashing)):
            one = one._replace(contents=tensors.of_array(value.numpy(), own))
        context.held[MAIN, name] = [one]
    if context.signature:
        inputs = context.signature.inputs.items()
        kept = {name: it for name, it in inputs if (MAIN, name) not in context.held}
        context.signature = context.signature._replace(inputs=kept)
    return unread
