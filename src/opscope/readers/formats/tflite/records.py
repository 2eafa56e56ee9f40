"""A TFLite file as plain records. All that can be wrong with its structure is found here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opscope.ir.model import SIGNATURE
from opscope.readers.common import flatbuffer
from opscope.readers.common.flatbuffer_schema import Record, fingerprint, item_of, stretch
from opscope.readers.common.structure import expecting
from opscope.readers.formats.tflite import schema
from opscope.readers.formats.tflite.options import Options, options_of
from opscope.readers.input.source import Source
from opscope.support import limits

Bytes = Any
"""A view of a part of the file, which stays on disk until it is read."""

_CUSTOM_QUANTIZATION = 1
_QUANTIZATION_BY_TENSORS = {2: "blockwise", 3: "multi-axis"}
_METADATA_THAT_RUNS = ("model_control_dependencies", "reduced_precision_support", "TFLITE_METADATA")


class External(NamedTuple):
    """Where a tensor's contents are in another file."""

    file: str
    offset: int
    length: int
    packing: str


class Quantization(NamedTuple):
    scales: Sequence[float]
    zero_points: Sequence[int]
    axis: int
    details: dict[str, Any]
    parameters: list[int]
    """The tensors that hold the scales and zero points of blocks."""


class Tensor(NamedTuple):
    name: str
    dtype: str
    shape: list[int]
    signature: list[int]
    """The shape with -1 for each dynamic size, if it has one."""
    stored: Bytes
    external: External | None
    is_variable: bool
    quantization: Quantization | None
    sparse_indices: list[Bytes] | None
    details: dict[str, Any]


class Operator(NamedTuple):
    op: str
    is_custom: bool
    inputs: list[int]
    """The numbers of tensors, with -1 for an omitted one."""
    outputs: list[int]
    intermediates: list[int]
    options: Options


class Subgraph(NamedTuple):
    name: str
    tensors: list[Tensor]
    inputs: list[int]
    outputs: list[int]
    operators: list[Operator]
    public_names: dict[int, str]
    """What a signature calls some of the tensors."""


class File(NamedTuple):
    subgraphs: list[Subgraph]
    metadata: dict[str, str]
    details: dict[str, Any]
    unread: list[str]
    """The fields that are newer than the schema."""


def decode(content: Any) -> File:
    """Return the records of a flatbuffer. A damaged one fails as `structure.expecting` expects."""
    return _Decoder(content).file()


def external_files(source: Source) -> list[str]:
    with expecting("a TFLite file"):
        return [buffer.file for buffer in _Decoder(source.mapped()).externals.values()]


class _Decoder:
    def __init__(self, content: Any) -> None:
        self._content, self._model = content, schema.record("Model", flatbuffer.root(content))
        self._unread: dict[str, None] = {}
        self._buffers = self._tables(self._model, "buffers")
        self._codes = [_op_type(code) for code in self._tables(self._model, "operator_codes")]
        self._subgraphs = self._tables(self._model, "subgraphs")
        self.externals = _externals(self._model)

    def file(self) -> File:
        model = self._checked(self._model)
        if not self._subgraphs:
            raise ValueError("it has no subgraph")
        limits.OPS.check(sum(subgraph.count("operators") for subgraph in self._subgraphs))
        limits.VALUES.check(sum(subgraph.count("tensors") for subgraph in self._subgraphs))
        subgraphs = list(map(self._subgraph, self._subgraphs))
        signatures = self._tables(model, "signature_defs")
        for signature in signatures:
            subgraph = item_of(subgraphs, signature["subgraph_index"], "subgraph")
            for entry in (
                *self._tables(signature, "outputs"),
                *self._tables(signature, "inputs"),
            ):
                item_of(subgraph.tensors, entry["tensor_index"], "tensor")
                subgraph.public_names[entry["tensor_index"]] = entry["name"]
        about = {"description": model["description"], "version": str(model["version"])}
        keys = {it["signature_key"]: it["subgraph_index"] for it in signatures}
        if len(keys) > 1 and (first := next((key for key in keys if not keys[key]), "")):
            about |= {
                SIGNATURE: first,
                "other signatures": ", ".join(sorted(keys.keys() - {first})),
            }
        details = {
            name: fingerprint(self._buffer(entry["buffer"]))
            for entry in model["metadata"]
            if (name := entry["name"]) in _METADATA_THAT_RUNS
        }
        if len(subgraphs) > 1:  # else there is nothing to choose
            details |= {f"subgraph of the signature {key}": at for key, at in keys.items()}
        metadata = {key: text for key, text in about.items() if text}
        return File(subgraphs, metadata, details, list(self._unread))

    def _subgraph(self, stored: Record) -> Subgraph:
        tensors = list(map(self._tensor, self._tables(stored, "tensors")))
        operators = list(map(self._operator, self._tables(stored, "operators")))
        inputs, outputs = stored["inputs"].tolist(), stored["outputs"].tolist()
        used = {*inputs, *outputs}
        for operator in operators:
            used.update(operator.outputs, operator.intermediates, set(operator.inputs) - {-1})
        for tensor in tensors:
            used.update(tensor.quantization.parameters if tensor.quantization else ())
        for number in used:
            item_of(tensors, number, "tensor")
        return Subgraph(stored["name"], tensors, inputs, outputs, operators, {})

    def _operator(self, stored: Record) -> Operator:
        op, custom_version = item_of(self._codes, stored["opcode_index"], "operator code")
        custom = stored["custom_options"]
        if (start := stored["large_custom_options_offset"]) > 1:
            custom = stretch(self._content, start, stored["large_custom_options_size"])
        options = options_of(op, stored, custom)
        self._unread |= dict.fromkeys(options.unread)
        for index in options.subgraphs.values():
            item_of(self._subgraphs, index, "subgraph")
        if custom_version not in (
            None,
            1,
        ):  # it picks the kernel, where a built-in's only limits it
            options.details["version"] = custom_version
        if len(custom) and (format := stored["custom_options_format"]):
            options.details["custom_options_format"] = format
        if any(mutated := stored["mutating_variable_inputs"].tolist()):
            options.details["mutating_variable_inputs"] = mutated
        inputs, outputs = stored["inputs"].tolist(), stored["outputs"].tolist()
        inner = stored["intermediates"].tolist()
        return Operator(op, custom_version is not None, inputs, outputs, inner, options)

    def _tensor(self, stored: Record) -> Tensor:
        details: dict[str, Any] = {}
        if variants := stored["variant_tensors"]:
            details["variant"] = [
                (schema.dtype(it["type"]), it["shape"].tolist()) for it in variants
            ]
        indices = None
        if sparsity := stored["sparsity"]:
            details["sparsity"], indices = self._sparsity(self._checked(sparsity))
        external = None
        id = stored["external_buffer"]
        if id and (external := self.externals.get(id)) is None:
            raise ValueError(f"it has no external buffer {id}")
        quantization = stored["quantization"]
        return Tensor(
            stored["name"],
            schema.dtype(stored["type"]),
            stored["shape"].tolist(),
            stored["shape_signature"].tolist(),
            self._buffer(stored["buffer"]),
            external,
            stored["is_variable"],
            quantization and self._quantization(self._checked(quantization)),
            indices,
            details,
        )

    def _quantization(self, stored: Record) -> Quantization:
        ranges = {name: stored[name] for name in ("min", "max")}
        details: dict[str, Any] = {
            name: schema.summary(it) for name, it in ranges.items() if len(it)
        }
        parameters = []
        table = stored["details"]
        kind = stored["details_type"] if table else 0
        if table and kind == _CUSTOM_QUANTIZATION:
            custom = schema.record("CustomQuantization", table)["custom"]
            details["custom quantization"] = fingerprint(custom)
        elif table and kind in _QUANTIZATION_BY_TENSORS:
            *tensors, block = (table.number(slot, "i") for slot in range(3))
            parameters = [number for number in tensors if number != -1]
            dims = table.array(3, "i").tolist()
            details[f"{_QUANTIZATION_BY_TENSORS[kind]} quantization"] = (block, dims)
        elif table and kind:
            self._unread[f"QuantizationDetails {kind}"] = None
            details["quantization"] = f"of kind {kind}"
        scales, zero_points = stored["scale"].tolist(), stored["zero_point"].tolist()
        return Quantization(scales, zero_points, stored["quantized_dimension"], details, parameters)

    def _sparsity(self, stored: Record) -> tuple[list[Any], list[Bytes]]:
        """Return the layout of a sparse tensor, and the arrays that say where its elements are."""
        layout = [stored["traversal_order"].tolist(), stored["block_map"].tolist()]
        indices = []
        for dim in self._tables(stored, "dim_metadata"):
            layout.append([schema.member("DimensionType", dim["format"]), dim["dense_size"]])
            for field in ("array_segments", "array_indices"):
                if (kind := dim[f"{field}_type"]) and (table := dim[field]):
                    indices.append(
                        schema.record(schema.member("SparseIndexVector", kind), table)["values"]
                    )
        return layout, indices

    def _buffer(self, number: int) -> Bytes:
        if not number:
            return b""
        buffer = item_of(self._buffers, number, "buffer")
        if (start := buffer["offset"]) <= 1:
            return buffer["data"]
        return stretch(self._content, start, buffer["size"])

    def _tables(self, owner: Record, field: str) -> list[Record]:
        return list(map(self._checked, owner[field]))

    def _checked(self, stored: Record) -> Record:
        if unknown := stored.unknown_fields():
            self._unread |= dict.fromkeys(unknown)
        return stored


def _op_type(code: Record) -> tuple[str, int | None]:
    """Return an op's type and, for a custom op, its version."""
    # Old files have only the first field, and some tools write only the second.
    number = max(code["deprecated_builtin_code"], code["builtin_code"])
    builtin = schema.member("BuiltinOperator", number)
    return (code["custom_code"], code["version"]) if builtin == "CUSTOM" else (builtin, None)


def _externals(model: Record) -> dict[int, External]:
    files = [group.text(0) for group in model["external_buffer_groups"]]
    return {
        buffer.number(0, "I"): External(
            item_of(files, buffer.number(1, "I"), "group of external buffers"),
            buffer.number(2, "Q"),
            buffer.number(3, "Q"),
            buffer.text(4),
        )
        for buffer in model["external_buffers"]
    }
