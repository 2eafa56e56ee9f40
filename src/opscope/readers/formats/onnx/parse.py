"""Bytes to a ModelProto without its weights."""

import re
from collections.abc import Iterator
from itertools import islice

from google.protobuf.message import DecodeError

from opscope.readers.common.protobuf import Shape, leading_fields, text, without_bulk
from opscope.readers.formats.onnx.core import messages
from opscope.readers.input.source import Source
from opscope.support import limits
from opscope.support.errors import OpscopeError

_DOC_STRING = 12
_LOCATION = re.compile(rb"\n\x08location(?=\x12)")
"""An entry with the key `location`, up to its value."""
_LONGEST_PATH = 4200


def _model_shape() -> Shape:
    """Return the paths from a ModelProto to tensor contents, by the field numbers of onnx.proto."""
    elsewhere = messages.TensorProto(
        data_location=messages.TensorProto.EXTERNAL
    ).SerializeToString()
    bulk = frozenset({4, 5, 6, 7, 9, 10, 11})
    tensor = Shape(bulk=bulk, mark=elsewhere, span_field=_DOC_STRING)
    sparse = Shape({1: tensor, 2: tensor})
    graph = Shape({5: tensor, 15: sparse})
    attribute = Shape({5: tensor, 6: graph, 10: tensor, 11: graph, 22: sparse, 23: sparse})
    node = graph.nested[1] = Shape({5: attribute})
    training = Shape({5: Shape(bulk=bulk, mark=elsewhere)})
    return Shape(
        {7: graph, 20: Shape({1: training, 2: training}), 25: Shape({7: node, 11: attribute})}
    )


def _skeleton(source: Source) -> bytes:
    return without_bulk(source.stream(), source.size, _model_shape())


def external_files(source: Source) -> Iterator[str]:
    """Yield the locations of external data. To search the bytes spares a walk over all ops."""
    content = _skeleton(source)
    for found in _LOCATION.finditer(content):
        for _, value in islice(
            leading_fields(content[found.end() : found.end() + _LONGEST_PATH]), 1
        ):
            yield text(value or b"")


def parse(source: Source) -> tuple[messages.ModelProto, bytes]:
    """Return the model and its bytes, in which each large tensor has only its place in the file."""
    content = _skeleton(source)
    try:
        model = messages.ModelProto.FromString(content)
    except DecodeError as error:
        raise OpscopeError(f"damaged ONNX ({error}); export or download it again") from None
    if not model.HasField("graph"):
        raise OpscopeError("an ONNX header with no graph; export or download it again")
    limits.OPS.check(len(model.graph.node))
    return model, content
