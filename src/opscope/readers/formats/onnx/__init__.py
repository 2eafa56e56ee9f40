"""ONNX models."""

import re
from typing import Any

from opscope.readers.common.protobuf import leading_fields
from opscope.readers.descriptor import FileReader, Format, Late, Unshaped
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Source, opened
from opscope.support import collector
from opscope.support.errors import OpscopeError

_IR_VERSION, _MODEL_VERSION, _GRAPH = 1, 5, 7
_PRODUCER_AND_DOMAIN = (2, 3, 4)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_DELIMITED = {*_PRODUCER_AND_DOMAIN, 6, _GRAPH, 8, 14, 20, 25, 26}
_PRINTED = re.compile(
    r"""(?:\s|\#.*)*+ (?: (?:ir_version|producer_name)\s*: | <\s*ir_version\s*:
        | graph\s*\{\s*node\s*\{ )""",
    re.VERBOSE,
)


def detect(source: Source) -> bool:
    """Look for a ModelProto's fields, up to its graph, as ONNX has no magic number."""
    if not _CONTROL_BYTE.search(source.head):  # a timestamp happens to start like two fields
        return False
    fields = 0
    for number, content in leading_fields(source.head):
        if content is None:
            if number not in (_IR_VERSION, _MODEL_VERSION):
                return False
        elif number not in _DELIMITED:
            return False
        elif number == _GRAPH:
            return True
        elif number in _PRODUCER_AND_DOMAIN and min(content, default=32) < 32:
            return False  # SavedModel and Core ML also start with a version, then hold a message
        fields += 1
    # The graph may lie beyond the head, behind a long doc string, or the file may be cut short.
    return fields > 1 and source.head[0] == _IR_VERSION << 3


def _is_printed(source: Source) -> bool:
    is_json = source.is_json_with("irVersion", "ir_version", "opType", "op_type")
    return is_json or bool(_PRINTED.match(source.head_text()))


def from_proto(proto: Any, options: ReadOptions) -> Unshaped:
    from google.protobuf.message import EncodeError

    try:
        content = proto.SerializeToString()
    except (ValueError, EncodeError):
        raise OpscopeError(
            "the model is over protobuf's 2 GB; load it without external data"
        ) from None
    with opened(content) as source, collector.paused():
        source.hashing = options.hashing
        return read(source.holding(content))  # which stays open for the steps after shapes


def read(source: Source) -> Unshaped:
    from opscope.readers.formats.onnx.convert import convert

    return convert(source)


_EXTERNAL_DATA = "the weights of an ONNX model, without the graph; open the .onnx file beside it"

ONNX = Format(
    name="onnx",
    meanings=Late("onnx.meanings:TABLE"),
    distribution=Late("onnx.distribution:OnnxDistribution"),
    stored_types="claims",
    traits=Late("onnx.ops:lookup_for_saved"),
    upgrade=Late("onnx.fields:respelled"),
    reader=FileReader(detect, read, named_files=Late("onnx.parse:external_files")),
    sidecars={".onnx.data": _EXTERNAL_DATA, ".onnx_data": _EXTERNAL_DATA},
    live_classes={("onnx", "ModelProto"): from_proto},
)
PRINTED = Format(
    name="onnx-text",
    reader=FileReader(
        _is_printed, Late("onnx.printed:read"), named_files=Late("onnx.printed:external_files")
    ),
)
ORT = Format(
    name="ort",
    reader=FileReader(lambda source: source.head[4:8] == b"ORTM", Late("onnx.ort:read")),
)
