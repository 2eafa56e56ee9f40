"""Bytes to a ModelProto without its weights."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Self, TypeVar, cast

from google.protobuf.message import DecodeError, Message

from opscope.readers.common.protobuf import Shape, leading_fields, text, without_bulk
from opscope.readers.common.schemas import Schema
from opscope.readers.formats.onnx.core import messages
from opscope.readers.input.source import Source
from opscope.support import limits
from opscope.support.errors import OpscopeError

_Message = TypeVar("_Message", bound=Message)
_OUTLINE = Schema(
    "onnx", {"ModelProto": "7 graph:Graph", "Graph": "1 node:bytes* 13 value_info:bytes*"}
)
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


def _without_weights(source: Source) -> bytes:
    return without_bulk(source.stream(), source.size, _model_shape())


def external_files(source: Source) -> Iterator[str]:
    """Yield the locations of external data. To search the bytes spares a walk over all ops."""
    content = _without_weights(source)
    for found in _LOCATION.finditer(content):
        for _, value in islice(
            leading_fields(content[found.end() : found.end() + _LONGEST_PATH]), 1
        ):
            yield text(value or b"")


def parse(source: Source) -> messages.ModelProto:
    """Return the model, in which each large tensor has only its place in the file."""
    content = _without_weights(source)
    return Skeleton(lambda: content).whole()


class Skeleton:
    """A model without its weights, whose main graph's long lists stay serialized."""

    def __init__(self, content: Callable[[], bytes]) -> None:
        self.content, self.may_have_unknown_fields = content, False
        """Reads the model anew, which is seldom needed and spares its memory meanwhile."""
        outline = _parsed(_OUTLINE.message("ModelProto"), content())
        if not outline.HasField("graph"):
            raise OpscopeError("an ONNX header with no graph; export or download it again")
        limits.OPS.check(len(outline.graph.node))
        self._lists = {"node": outline.graph.node, "value_info": outline.graph.value_info[:]}
        for name in self._lists:
            outline.graph.ClearField(name)
        self.proto = self.decoded(messages.ModelProto, outline.SerializeToString())
        self.main = self.proto.graph

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(partial(_without_weights, source))

    def listed(self, graph: Message, field: str) -> Sequence[bytes]:
        """Return the serialized items of a field of one of the model's graphs or functions."""
        if graph is not self.main or field not in ("node", "value_info"):
            return [item.SerializeToString() for item in getattr(graph, field)]
        lists = self._lists if field in self._lists else Skeleton(self.content)._lists
        return cast("Sequence[bytes]", lists.pop(field))

    def decoded(self, type: type[_Message], content: bytes) -> _Message:
        """Return a part of the model, without the fields that onnx does not know."""
        message = _parsed(type, content)
        message.DiscardUnknownFields()
        self.may_have_unknown_fields |= message.ByteSize() != len(content)
        return message

    def whole(self) -> messages.ModelProto:
        return _parsed(messages.ModelProto, self.content())


def _parsed(type: type[_Message], content: bytes) -> _Message:
    try:
        return type.FromString(content)
    except DecodeError as error:
        raise OpscopeError(f"damaged ONNX ({error}); export or download it again") from None
