"""Tells TensorFlow's protobufs apart. None has a magic number, and fields come in any order."""

import re
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from opscope.readers.common.protobuf import fields_in
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError

_COMMENTS = r"(?:\s|#.*)*+"
_OPENS = r"\s*:?\s*[{<]"
_META_FIELDS = "meta_info|graph|saver|collection|signature|asset_file|object_graph"
_GRAPH_TEXT = re.compile(rf"{_COMMENTS}(node|library|versions){_OPENS}")
_META_TEXT = re.compile(rf"{_COMMENTS}({_META_FIELDS})_def{_OPENS}")
_SAVED_TEXT = re.compile(rf"{_COMMENTS}(saved_model_schema_version\s*:|meta_graphs{_OPENS})")
_VERSION_1_AND_A_META_GRAPH = re.compile(rb"\x08\x01\x12[\x80-\xff]{0,9}[\0-\x7f][\n\x12]")
_OP = re.compile(rb"_*[A-Za-z][\w>:.]*")

_NODE = _NAME = 1
_OP_FIELD = _GRAPH = _META_GRAPH = 2
_LAST_FIELD = 15
_MOST_FIELDS = 10_000
_LONGEST_OP = 1000


def is_text(source: Source) -> bool:
    head = source.head_text()
    return any(start.match(head) for start in (_GRAPH_TEXT, _META_TEXT, _SAVED_TEXT))


def is_graph_def(source: Source) -> bool:
    return bool(_GRAPH_TEXT.match(source.head_text())) or _starts_nodes(source, _NODE)


def is_meta_graph(source: Source) -> bool:
    return bool(_META_TEXT.match(source.head_text())) or _starts_nodes(source, _GRAPH, _NODE)


def is_saved_model(source: Source) -> bool:
    if _SAVED_TEXT.match(source.head_text()) or _VERSION_1_AND_A_META_GRAPH.match(source.head):
        return True
    return _starts_nodes(source, _META_GRAPH, _GRAPH, _NODE)


def _starts_nodes(source: Source, *path: int) -> bool:
    """Return whether these fields, one inside the other, lead to a message with a name and op."""
    file, node = source.stream(), range(source.size)
    for number in path:
        if (inner := _first(file, node, number)) is None:
            return False
        node = range(inner.start, min(inner.stop, source.size))  # the file may be cut short
    name, op = _first(file, node, _NAME), _first(file, node, _OP_FIELD)
    if name is None or op is None or op.stop > min(node.stop, op.start + _LONGEST_OP):
        return False
    file.seek(op.start)
    return bool(_OP.fullmatch(file.read(len(op))))


def _first(file: BinaryIO, message: range, number: int) -> range | None:
    with suppress(OpscopeError):
        for own, place in islice(fields_in(file, message), _MOST_FIELDS):
            if own == number or own > _LAST_FIELD:
                return place if own == number else None
    return None
