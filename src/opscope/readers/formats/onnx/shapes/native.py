"""onnx's own shape inference, with the detours that it needs."""

from opscope.readers.formats.onnx.core import infer_shapes, messages
from opscope.readers.formats.onnx.shapes.walking import all_nodes, graph_pairs

_MOST_FUNCTIONS = 200
"""onnx copies its table of functions for each call, so with more it is faster to inline them."""
_RIGHT_CEILING_OPSET = 22
_POOL_DOMAIN = "opscope.pools"


def largest_result(content: bytes) -> int:
    return 1_000_000 + 100 * len(content)


def needs_copy(model: messages.ModelProto, content: bytes) -> bool:
    """Return whether the model must be rewritten before onnx infers it well."""
    has_pools = b"ceil_mode" in content and bool(_old_ceiling_pools(model))
    return has_pools or len(model.functions) > _MOST_FUNCTIONS


def infer(content: bytes, on_a_copy: bool) -> bytes:
    """Return the model with types."""
    inferred = (
        _with_types_of(_inferred_copy(content), content) if on_a_copy else infer_shapes(content)
    )
    if len(inferred) > largest_result(content):  # each Gather can double a rank
        raise ValueError("the shapes grow without bound")
    return inferred


def _inferred_copy(content: bytes) -> messages.ModelProto:
    """Return a copy of the model that suits onnx's inference, with the types that it finds."""
    copy = messages.ModelProto.FromString(content)
    if len(copy.functions) > _MOST_FUNCTIONS:
        from onnx import inliner

        copy = inliner.inline_local_functions(copy)
    if pools := _old_ceiling_pools(copy):
        for opsets in (copy.opset_import, *(it.opset_import for it in copy.functions)):
            opsets.add(domain=_POOL_DOMAIN, version=1)
    for number, pool in enumerate(pools):  # only a function can have an opset of its own
        function = copy.functions.add(name=f"pool{number}", domain=_POOL_DOMAIN, node=[pool])
        function.input.extend(pool.input)
        function.output.extend(pool.output)
        function.opset_import.add(version=_RIGHT_CEILING_OPSET)
        pool.op_type, pool.domain = function.name, function.domain
        del pool.attribute[:]
    return messages.ModelProto.FromString(infer_shapes(copy.SerializeToString()))


def _old_ceiling_pools(model: messages.ModelProto) -> list[messages.NodeProto]:
    """Return the pools for which onnx would count a last window that runtimes leave out."""
    opsets = [it.version for it in model.opset_import if it.domain in ("", "ai.onnx")]
    if min(opsets, default=1) >= _RIGHT_CEILING_OPSET:
        return []
    return [
        node
        for node in all_nodes(model)
        if node.op_type in ("MaxPool", "AveragePool", "LpPool")
        and node.domain in ("", "ai.onnx")
        and any(it.name == "ceil_mode" and it.i for it in node.attribute)
        and not any(it.ref_attr_name for it in node.attribute)
    ]


def _with_types_of(copy: messages.ModelProto, content: bytes) -> bytes:
    """Return the model with the copy's types, but for those of its own inputs."""
    model = messages.ModelProto.FromString(content)
    for is_body, (graph, inferred) in enumerate(graph_pairs(model, copy)):
        known = {value.name: value for value in (*inferred.value_info, *inferred.output)}
        del graph.value_info[:]
        results = (name for node in graph.node for name in node.output)
        graph.value_info.extend(known[name] for name in results if name in known)
        for side in ("input", "output") if is_body else ("output",):
            for own, typed in zip(getattr(graph, side), getattr(inferred, side), strict=True):
                own.type.CopyFrom(typed.type)
    return model.SerializeToString()
