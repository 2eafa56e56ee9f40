"""Where an op comes from, as PyTorch's dynamo exporter notes it in the op's metadata."""

from collections.abc import Sequence

from opscope.ir.scopes import ScopePath
from opscope.readers.common.protobuf import text, texts
from opscope.readers.common.tracebacks import source_line
from opscope.readers.formats.onnx import scopes
from opscope.readers.formats.onnx.core import messages

_NAMESPACE, _STACK_TRACE = "namespace", "pkg.torch.onnx.stack_trace"

UNKNOWN = None, "", ""


def may_be_in(content: bytes) -> bool:
    """Return whether a serialized model has the keys, which is quicker than a look at each op."""
    return _NAMESPACE.encode() in content or _STACK_TRACE.encode() in content


def of(node: messages.NodeProto) -> tuple[ScopePath | None, str, str]:
    """Return an op's scope, the FX node that it was made from, and its source line."""
    scope, origin, source = None, "", ""
    for entry in node.metadata_props[:]:
        key = entry.key
        if key == _NAMESPACE:
            scope, origin = scopes.from_namespace(text(entry.value))
        elif key == _STACK_TRACE:
            source = source_line(text(entry.value))
    return scope, origin, source


def weight_scopes(nodes: Sequence[messages.NodeProto]) -> dict[str, ScopePath]:
    """Return the module of each quantized weight, for the ops whose own the quantizer dropped."""
    entries = (entry for node in nodes for entry in node.metadata_props)
    namespaces = (text(entry.value) for entry in entries if entry.key == _NAMESPACE)
    return scopes.of_quantized_weights(
        (it for node in nodes for it in texts(node.input)), namespaces
    )
