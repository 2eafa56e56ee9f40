"""A graph model: a GraphDef as JSON, whose constants are in the shards."""

from collections.abc import Mapping
from typing import Any

from opscope.ir import TensorType
from opscope.readers.common.protobuf import text
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.tensorflow import messages
from opscope.readers.formats.tensorflow.context import MAIN, Context, Held, Signature
from opscope.readers.formats.tensorflow.ports import Port
from opscope.readers.formats.tfjs import protos
from opscope.readers.formats.tfjs.shards import Stored
from opscope.readers.input.source import Source

_INITIALIZER = "initializer/"
_NO_ELEMENTS = ("dtype", "tensor_shape", "version_number")


def with_context(document: Any, stored: Stored, source: Source) -> tuple[Any, Context]:
    """Return the GraphDef of a model, with its initializer, and what the rest says about it."""
    graph, context = _message("GraphDef", document["modelTopology"]), Context()
    initializer = _message("GraphDef", document.get("modelInitializer") or {})
    graph.library.MergeFrom(initializer.library)
    bodies = [(text(one.signature.name), "", one.node_def) for one in graph.library.function]
    for name, prefix, nodes in (
        (MAIN, "", graph.node),
        (MAIN, _INITIALIZER, initializer.node),
        *bodies,
    ):
        for node in nodes:
            if (tensor := messages.constant_of(node)) is not None:
                held = _held(tensor, stored.get(node.name), source)
                context.held |= {(name, prefix + node.name): [held]} if held else {}
    for node in initializer.node:  # it fills the tables, and its names may be the graph's too
        node.name = _INITIALIZER + node.name
        node.input[:] = [_renamed(it) for it in node.input]
    graph.node.extend(initializer.node)

    stated = document.get("signature") or (document.get("userDefinedMetadata") or {}).get(
        "signature"
    )
    _ends((document.get("initializerSignature") or {}).get("outputs"), _INITIALIZER, context)
    inputs, outputs = (_ends((stated or {}).get(it), "", context) for it in ("inputs", "outputs"))
    if outputs:
        fed = {
            Port.of(reference).node for reference in inputs.values()
        } | context.node_details.keys()
        others = (
            node.name for node in graph.node if node.op == "Placeholder" and node.name not in fed
        )
        context.signature = Signature(inputs | {name: name for name in others}, outputs)
    return graph, context


def _ends(stated: Any, prefix: str, context: Context) -> dict[str, str]:
    """Return one side of a signature, but for the tables that an id ties to their initializer."""
    found = {}
    for key, info in sorted((stated or {}).items()):
        reference = prefix + info.get("name", key)
        if (resource := info.get("resourceId")) is None:
            found[key.removesuffix(":0")] = reference
        else:
            context.describe_node(reference, "resource", resource)
    return found


def _message(name: str, document: Mapping[str, Any]) -> Any:
    return protos.filled(messages.schema().message(name)(), document)


def _held(tensor: Any, found: tuple[TensorType, Contents] | None, source: Source) -> Held | None:
    """Return the contents of a constant, unless they are in the graph."""
    if found:
        return Held("value", *found)
    type = messages.tensor_type(tensor)
    if not type.size or any(field.name not in _NO_ELEMENTS for field, _ in tensor.ListFields()):
        return None
    source.note_unread("the manifest lacks some of the graph's constants")
    return Held("value", type)


def _renamed(reference: str) -> str:
    mark = "^" if reference.startswith("^") else ""
    return mark + _INITIALIZER + reference.removeprefix(mark)
