"""opscope's own JSON: a model, without loss. docs/json.md describes it."""

import math
import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from opscope.ir.integrity import check
from opscope.ir.literals import as_float
from opscope.ir.meaning import UNDESCRIBED
from opscope.ir.model import Graph, Model, Node, Scope, TensorLiteral, Value
from opscope.ir.traits import OpTraits
from opscope.ir.types import Element, TensorType
from opscope.support import limits
from opscope.support.errors import OpscopeError

VERSION = 3

# JSON lets these stand, but a terminal obeys them: C1 controls, and changes of writing direction.
_CONTROLS = re.compile("[\x80-\x9f\u202a-\u202e\u2066-\u2069]")


class _Header(Struct):
    opscope: int


class _StoredValue(Value, gc=False):
    data: Any = None  # may hold spelled-out floats


class _Document(_Header):
    format: str
    metadata: dict[str, str]
    ordered_operands: bool
    traits: dict[str, OpTraits]
    scopes: list[Scope]
    graphs: list[Graph]
    nodes: list[Node]
    values: list[_StoredValue]
    has_details: bool = False  # version 1 has none


def encode(model: Model) -> bytes:
    document = _Document(
        VERSION,
        model.format,
        model.metadata,
        model.ordered_operands,
        model.traits,
        model.scopes,
        [replace(graph, details=_pack(graph.details)) for graph in model.graphs.values()],
        [
            replace(
                node,
                attributes={k: _pack(v) for k, v in node.attributes.items()},
                details=_pack(node.details),
                meaning=UNDESCRIBED,
            )
            for node in model.nodes.values()
        ],
        [
            _StoredValue(
                **asdict(value) | {"data": _pack(value.data), "details": _pack(value.details)}
            )
            for value in model.values.values()
        ],
        model.has_details,
    )
    return safe_json(document)


def safe_json(document: object) -> bytes:
    """Return a line of JSON in which no text can drive a terminal."""
    encoded = msgspec.json.encode(document) + b"\n"
    if encoded.isascii():
        return encoded
    return _CONTROLS.sub(lambda char: f"\\u{ord(char[0]):04x}", encoded.decode()).encode()


def decode(text: str, revised: Callable[[str], int] = lambda _: 2) -> Model:
    """Return a saved model. `revised` gives `Format.revised` for the name of a format."""
    try:
        version = msgspec.json.decode(text, type=_Header).opscope
        if not 1 <= version <= VERSION:
            raise OpscopeError(
                f"saved in format version {version}, and this opscope reads up to {VERSION}; "
                "upgrade opscope"
            )
        model = _model(msgspec.json.decode(text, type=_Document))
        model.has_details &= version >= revised(model.format)
        check(model)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise OpscopeError(f"damaged opscope JSON ({error}); save it again") from None
    return model


def _model(document: _Document) -> Model:
    limits.OPS.check(len(document.nodes))
    for node in document.nodes:
        node.attributes = {name: _unpack(value) for name, value in node.attributes.items()}
    described: list[Graph | Node | Value] = [*document.graphs, *document.nodes, *document.values]
    for item in described:
        item.details = tuple((name, _unpack(detail)) for name, detail in item.details)
    model = Model(
        document.format,
        {graph.id: graph for graph in document.graphs},
        {node.id: node for node in document.nodes},
        {v.id: Value(**asdict(v) | {"data": _unpack_data(v.data)}) for v in document.values},
        document.scopes,
        document.metadata,
        document.traits,
        document.ordered_operands,
        document.has_details,
    )
    stored = len(document.graphs), len(document.nodes), len(document.values)
    if stored != (len(model.graphs), len(model.nodes), len(model.values)):
        raise ValueError("an id is used twice")
    return model


def _pack(value: Any) -> Any:
    """Spell out infinity and NaN, which JSON lacks and msgspec would write as null."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if isinstance(value, tuple):
        return [_pack(item) for item in value]
    if isinstance(value, TensorLiteral):
        return {"type": value.type, "data": _pack(value.data)}
    return value


def _unpack(value: Any, depth: int = 0) -> Any:
    match value:
        case list():
            limits.check_value_depth(depth)
            return tuple(_unpack(item, depth + 1) for item in value)
        case {"float": str(spelled)}:
            return as_float(spelled)
        case {"type": type, "data": data}:
            return TensorLiteral(msgspec.convert(type, TensorType), _unpack_data(data))
        case dict():
            raise ValueError(f"unknown kind of attribute with the keys {sorted(value)}")
    return value


def _unpack_data(data: Any) -> Any:
    return None if data is None else msgspec.convert(_unpack(data), tuple[Element, ...])
