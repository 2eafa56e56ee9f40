"""The graph in the blob of an XNNPACK delegate, as plain records."""

import math
import struct
from typing import Any, NamedTuple

from opscope.ir import Quantization, TensorType
from opscope.ir.numbers import float32
from opscope.readers.common import flatbuffer
from opscope.readers.common.flatbuffer_schema import Record, item_of, stretch
from opscope.readers.common.tensors import quantization_of
from opscope.readers.formats.executorch.schema import XNNPACK
from opscope.readers.formats.executorch.storage import Storage, Stored
from opscope.support import limits

BACKEND, DOMAIN = "XnnpackBackend", "xnnpack"

_HEADER = struct.Struct("<10xIIIQ")
_NO_VALUE = 2**32 - 1
_INPUT, _OUTPUT = 1, 2
_DTYPES = {"fp32": "float32", "pfp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
_DTYPES |= dict.fromkeys(("qint8", "qcint8", "qdint8", "qpint8"), "int8") | {"quint8": "uint8"}
_DTYPES |= {"qint32": "int32", "qcint32": "int32", "qcint4": "int4", "qbint4": "int4"}
_JOINED = {
    "kernel": ("kernel_height", "kernel_width"),
    "pooling": ("pooling_height", "pooling_width"),
    "subsampling": ("subsampling_height", "subsampling_width"),
    **{it: (f"{it}_height", f"{it}_width") for it in ("stride", "dilation", "adjustment", "new")},
    "padding": ("padding_top", "padding_left", "padding_bottom", "padding_right"),
}
_RENAMED = {"pooling": "kernel", "subsampling": "stride", "new": "size"}
_FLAGS = {
    ("FullyConnected", 1): "transpose_weights",
    ("BatchMatrixMultiply", 1): "transpose_b",
    ("StaticResizeBilinear2D", 8): "align_corners",
    **{(f"{it}Pooling2d", 64): "keep_dims" for it in ("Max", "Avg", "GlobalAvg")},
    ("StaticMean", 64): "keep_dims",
}
_ACTIVATIONS = {(0.0, math.inf): "relu", (0.0, 6.0): "relu6"}


class Value(NamedTuple):
    type: TensorType
    stored: Stored | None
    scales: Stored | None
    """Those of blocks, which are too many to read for a type, and any that are missing."""


class Node(NamedTuple):
    op: str
    operands: dict[str, int]
    results: list[int]
    attributes: dict[str, Any]


class Graph(NamedTuple):
    values: dict[int, Value]
    nodes: list[Node]
    inputs: dict[int, int]
    outputs: dict[int, int]
    """For each value that crosses the border, its place among the arguments of the call."""


def decode(blob: Stored, storage: Storage) -> Graph:
    """Return a blob's graph. All that is unknown in it is a `ValueError`, as damage is."""
    return _Decoder(blob, storage).graph()


class _Decoder:
    def __init__(self, blob: Stored, storage: Storage) -> None:
        content = blob.content or memoryview(b"")
        self._storage, self._place, self._data = storage, blob.place, content[:0]
        if bytes(content[4:8]) == b"XH00":
            start, size, *data = _HEADER.unpack_from(content)
            content, self._data = stretch(content, start, size), stretch(content, *data)
        if bytes(content[4:8]) not in (b"XN00", b"XN01"):
            raise ValueError("its version is unknown")
        self._root = _known(Record(XNNPACK, "XNNGraph", flatbuffer.root(content)))
        self._constants = self._root["constant_data"]

    def graph(self) -> Graph:
        limits.VALUES.check(self._root.count("xvalues") + self._root.count("xnodes"))
        graph = Graph({}, [_node(_known(it)) for it in self._root["xnodes"]], {}, {})
        for listed in self._root["xvalues"]:
            stored, grid = _chosen(_known(listed), "xvalue_union", "XValueUnion"), None
            if stored.name == "XNNQuantizedTensorValue":
                grid = _chosen(stored, "quant_params", "XNNQuantParams")
                stored = _known(stored["tensor_value"])
            id, flags = stored["id_out"], stored["flags"]
            graph.values[id] = self._value(stored, grid)
            if flags not in (0, _INPUT, _OUTPUT):
                raise ValueError(f"value {id} has the flags {flags}")
            if flags:
                (graph.inputs if flags == _INPUT else graph.outputs)[id] = stored["external_id"]
        defined = {id for id, it in graph.values.items() if it.stored or id in graph.inputs}
        for index, node in enumerate(graph.nodes):
            if not (
                defined.issuperset(node.operands.values())
                and graph.values.keys() >= {*node.results}
            ):
                raise ValueError(f"op {index} refers to a value that it lacks")
            defined.update(node.results)
        if not graph.outputs.keys() <= {id for node in graph.nodes for id in node.results}:
            raise ValueError("no op makes one of its outputs")
        return graph

    def _value(self, stored: Record, grid: Record | None) -> Value:
        name = XNNPACK.member("XNNDatatype", stored["datatype"]).removeprefix("xnn_datatype_")
        quantization = scales = details = None
        if grid and grid.name == "PerTensorQuant":
            quantization = quantization_of([grid["scale"]], [grid["zero_point"]], 0)
        elif grid and grid.name == "PerTokenDynamicQuant":
            details = f"quantized at run time over the last {grid['num_nonbatch_dims']} axes"
        elif grid:
            axis, number, listed = grid["channel_dim"], grid["scale_buffer_idx"], grid["scale"]
            scales = self._constant(number) if number else Stored(object(), listed.cast("B"))
            quantization = Quantization(axis=axis)
            if grid.name == "PerChannelGroupQuant":
                details = f"groups of {grid['group_size']}"
            elif scales.content is not None and not len(scales.content) % 4:
                quantization, scales = quantization_of(scales.content.cast("f"), (), axis), None
        shape, number = tuple(stored["dims"]), stored["constant_buffer_idx"]
        type = TensorType(
            _DTYPES.get(name, name), shape, quantization=quantization, details=details
        )
        return Value(type, self._constant(number) if number else None, scales)

    def _constant(self, number: int) -> Stored:
        stored = _known(item_of(self._constants, number, "constant"))
        if key := stored["named_key"]:
            return self._storage.named(key, stored["size"])
        start = stored["offset"]
        return Stored((self._place, start), stretch(self._data, start, stored["size"]))


def _node(listed: Record) -> Node:
    stored = _chosen(listed, "xnode_union", "XNodeUnion")
    node = Node(stored.name.removeprefix("XNN"), {}, [], {})
    found = node.attributes
    for name, value in stored.fields().items():
        if name.endswith("_id") and name.startswith("output"):
            node.results.append(value)
        elif name.endswith("_id"):
            is_surplus = name == "input5_id" and node.op != "Concatenate5"  # old files have a 0
            if value != _NO_VALUE and not is_surplus:
                node.operands[name.removesuffix("_id")] = value
        elif isinstance(value, memoryview):
            found[name] = tuple(value)
        elif name != "num_dims":
            found[name] = float32(value) if isinstance(value, float) else value
    for name, parts in _JOINED.items():
        if parts[0] in found:
            found[_RENAMED.get(name, name)] = tuple(map(found.pop, parts))
    if "new_shape" in found:  # XNNPACK writes 0 for the size that follows from the others
        found["new_shape"] = tuple(size or -1 for size in found["new_shape"])
    if flags := found.pop("flags"):
        found |= {_FLAGS[node.op, flags]: True} if (node.op, flags) in _FLAGS else {"flags": flags}
    if bounds := listed["output_min_max"]:
        low, high = map(float32, _known(bounds).fields().values())
        if (low, high) != (-math.inf, math.inf):
            named = node.op != "Clamp" and _ACTIVATIONS.get((low, high))
            found |= {"activation": named} if named else {"min": low, "max": high}
    return node


def _chosen(owner: Record, field: str, union: str) -> Record:
    if (number := owner[f"{field}_type"]) not in XNNPACK.members(union):
        raise ValueError(f"{union} {number} is newer than opscope")
    return _known(owner.chosen(field, union))


def _known(stored: Record | None) -> Record:
    if stored is None:
        raise ValueError("a table is missing")
    if unknown := stored.unknown_fields():
        raise ValueError(f"{unknown[0]} is newer than opscope")
    return stored
