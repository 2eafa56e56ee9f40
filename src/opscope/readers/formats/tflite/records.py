"""A TFLite file as plain records. All that can be wrong with its structure is found here.

The `tflite` package follows an older schema, so the newest fields are read by their slots.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from opscope.ir.model import SIGNATURE
from opscope.readers.common import flatbuffer
from opscope.readers.common.structure import expecting
from opscope.readers.formats.tflite import schema
from opscope.readers.formats.tflite.options import Options, options_of
from opscope.readers.input.source import Source
from opscope.support import limits

_T = TypeVar("_T")
Bytes = Any
"""A view of a part of the file, which stays on disk until it is read."""

_SLOTS = {"Model": 10, "SubGraph": 6, "Tensor": 11, "Operator": 14, "OperatorCode": 4, "Buffer": 3}
_SLOTS |= {"QuantizationParameters": 7, "SparsityParameters": 3, "DimensionMetadata": 6}
_SLOTS |= {"SignatureDef": 5, "TensorMap": 2}
_USUAL_TENSOR_SLOTS = {0, 1, 2, 3, 4, 5, 7, 8}
"""All but `sparsity`, `variant_tensors` and `external_buffer`."""
_EXTERNAL_BUFFER = 10
_RANGE_SLOTS = {"Min": 0, "Max": 1}
_QUANTIZATION_DETAILS = 5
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
        self._content, self._model = content, schema.root(content)
        self._unread: dict[str, None] = {}
        self._buffers = self._tables(self._model, "Buffers")
        self._codes = [_op_type(code) for code in self._tables(self._model, "OperatorCodes")]
        self._subgraphs = self._tables(self._model, "Subgraphs")
        self.externals = _externals(self._model)

    def file(self) -> File:
        model = self._checked(self._model)
        if not self._subgraphs:
            raise ValueError("it has no subgraph")
        limits.OPS.check(sum(subgraph.OperatorsLength() for subgraph in self._subgraphs))
        limits.VALUES.check(sum(subgraph.TensorsLength() for subgraph in self._subgraphs))
        subgraphs = list(map(self._subgraph, self._subgraphs))
        signatures = self._tables(model, "SignatureDefs")
        for signature in signatures:
            subgraph = _item(subgraphs, signature.SubgraphIndex(), "subgraph")
            for entry in (
                *self._tables(signature, "Outputs"),
                *self._tables(signature, "Inputs"),
            ):
                _item(subgraph.tensors, entry.TensorIndex(), "tensor")
                subgraph.public_names[entry.TensorIndex()] = schema.text(entry.Name())
        about = {"description": schema.text(model.Description()), "version": str(model.Version())}
        keys = {schema.text(it.SignatureKey()): it.SubgraphIndex() for it in signatures}
        if len(keys) > 1 and (first := next((key for key in keys if not keys[key]), "")):
            about |= {
                SIGNATURE: first,
                "other signatures": ", ".join(sorted(keys.keys() - {first})),
            }
        details = {
            name: schema.fingerprint(self._buffer(entry.Buffer()))
            for entry in schema.tables(model, "Metadata")
            if (name := schema.text(entry.Name())) in _METADATA_THAT_RUNS
        }
        if len(subgraphs) > 1:  # else there is nothing to choose
            details |= {f"subgraph of the signature {key}": at for key, at in keys.items()}
        metadata = {key: text for key, text in about.items() if text}
        return File(subgraphs, metadata, details, list(self._unread))

    def _subgraph(self, stored: Any) -> Subgraph:
        tensors = list(map(self._tensor, self._tables(stored, "Tensors")))
        operators = list(map(self._operator, self._tables(stored, "Operators")))
        inputs, outputs = schema.numbers(stored, "Inputs"), schema.numbers(stored, "Outputs")
        used = {*inputs, *outputs}
        for operator in operators:
            used.update(operator.outputs, operator.intermediates, set(operator.inputs) - {-1})
        for tensor in tensors:
            used.update(tensor.quantization.parameters if tensor.quantization else ())
        for number in used:
            _item(tensors, number, "tensor")
        return Subgraph(schema.text(stored.Name()), tensors, inputs, outputs, operators, {})

    def _operator(self, stored: Any) -> Operator:
        op, custom_version = _item(self._codes, stored.OpcodeIndex(), "operator code")
        custom = schema.array(stored, "CustomOptions")
        if (start := stored.LargeCustomOptionsOffset()) > 1:
            custom = self._after_flatbuffer(start, stored.LargeCustomOptionsSize())
        options = options_of(op, stored, custom)
        self._unread |= dict.fromkeys(options.unread)
        for index in options.subgraphs.values():
            _item(self._subgraphs, index, "subgraph")
        if custom_version not in (
            None,
            1,
        ):  # it picks the kernel, where a built-in's only limits it
            options.details["version"] = custom_version
        if len(custom) and (format := stored.CustomOptionsFormat()):
            options.details["custom_options_format"] = format
        if any(mutated := schema.numbers(stored, "MutatingVariableInputs")):
            options.details["mutating_variable_inputs"] = mutated
        inputs, outputs, inner = (
            schema.numbers(stored, field) for field in ("Inputs", "Outputs", "Intermediates")
        )
        return Operator(op, custom_version is not None, inputs, outputs, inner, options)

    def _tensor(self, stored: Any) -> Tensor:
        details: dict[str, Any] = {}
        is_unusual = bool(flatbuffer.slots_in_use(stored) - _USUAL_TENSOR_SLOTS)
        if variants := is_unusual and schema.tables(stored, "VariantTensors"):
            details["variant"] = [
                (schema.dtype(it.Type()), schema.numbers(it, "Shape")) for it in variants
            ]
        indices = None
        if sparsity := is_unusual and stored.Sparsity():
            details["sparsity"], indices = self._sparsity(self._checked(sparsity))
        external = None
        id = is_unusual and flatbuffer.number(stored, _EXTERNAL_BUFFER, "Uint32")
        if id and (external := self.externals.get(id)) is None:
            raise ValueError(f"it has no external buffer {id}")
        quantization = stored.Quantization()
        return Tensor(
            schema.text(stored.Name()),
            schema.dtype(stored.Type()),
            schema.numbers(stored, "Shape"),
            schema.numbers(stored, "ShapeSignature"),
            self._buffer(stored.Buffer()),
            external,
            stored.IsVariable(),
            quantization and self._quantization(self._checked(quantization)),
            indices,
            details,
        )

    def _quantization(self, stored: Any) -> Quantization:
        in_use = flatbuffer.slots_in_use(stored)
        ranges = {
            field.lower(): schema.array(stored, field)
            for field, slot in _RANGE_SLOTS.items()
            if slot in in_use
        }
        details: dict[str, Any] = {
            name: schema.summary(it) for name, it in ranges.items() if len(it)
        }
        parameters = []
        table = _QUANTIZATION_DETAILS in in_use and stored.Details()
        kind = stored.DetailsType() if table else 0
        if table and kind == _CUSTOM_QUANTIZATION:
            custom = schema.array(schema.table("CustomQuantization", table), "Custom")
            details["custom quantization"] = schema.fingerprint(custom)
        elif table and kind in _QUANTIZATION_BY_TENSORS:
            *tensors, block = (flatbuffer.number(table, slot, "Int32") for slot in range(3))
            parameters = [number for number in tensors if number != -1]
            dims = flatbuffer.array(table, 3, "Int32").tolist()
            details[f"{_QUANTIZATION_BY_TENSORS[kind]} quantization"] = (block, dims)
        elif table and kind:
            self._unread[f"QuantizationDetails {kind}"] = None
            details["quantization"] = f"of kind {kind}"
        scales, zero_points = schema.numbers(stored, "Scale"), schema.numbers(stored, "ZeroPoint")
        return Quantization(scales, zero_points, stored.QuantizedDimension(), details, parameters)

    def _sparsity(self, stored: Any) -> tuple[list[Any], list[Bytes]]:
        """Return the layout of a sparse tensor, and the arrays that say where its elements are."""
        layout = [schema.numbers(stored, "TraversalOrder"), schema.numbers(stored, "BlockMap")]
        indices = []
        for dim in self._tables(stored, "DimMetadata"):
            layout.append([schema.member("DimensionType", dim.Format()), dim.DenseSize()])
            for field in ("ArraySegments", "ArrayIndices"):
                if (kind := getattr(dim, f"{field}Type")()) and (table := getattr(dim, field)()):
                    vector = schema.table(schema.member("SparseIndexVector", kind), table)
                    indices.append(schema.array(vector, "Values"))
        return layout, indices

    def _buffer(self, number: int) -> Bytes:
        if not number:
            return b""
        buffer = _item(self._buffers, number, "buffer")
        if (start := buffer.Offset()) <= 1:
            return schema.array(buffer, "Data")
        return self._after_flatbuffer(start, buffer.Size())

    def _after_flatbuffer(self, start: int, size: int) -> Bytes:
        """Return data that follows the flatbuffer, as it does in a model of over 2 GB."""
        if (end := start + size) > len(self._content):
            raise ValueError(f"it ends at byte {len(self._content):,} of at least {end:,}")
        return memoryview(self._content)[start:end]

    def _tables(self, owner: Any, field: str) -> list[Any]:
        return list(map(self._checked, schema.tables(owner, field)))

    def _checked(self, table: Any) -> Any:
        name = type(table).__name__
        self._unread |= dict.fromkeys(schema.fields_from_slot(table, name, _SLOTS[name]))
        return table


def _op_type(code: Any) -> tuple[str, int | None]:
    """Return an op's type and, for a custom op, its version."""
    # Old files have only the first field, and some tools write only the second.
    number = max(code.DeprecatedBuiltinCode(), flatbuffer.number(code, 3, "Int32"))
    builtin = schema.member("BuiltinOperator", number)
    return (
        (schema.text(code.CustomCode()), code.Version()) if builtin == "CUSTOM" else (builtin, None)
    )


def _externals(model: Any) -> dict[int, External]:
    files = [flatbuffer.text(group, 0) for group in flatbuffer.tables(model, 8)]
    return {
        flatbuffer.number(buffer, 0, "Uint32"): External(
            _item(files, flatbuffer.number(buffer, 1, "Uint32"), "group of external buffers"),
            flatbuffer.number(buffer, 2, "Uint64"),
            flatbuffer.number(buffer, 3, "Uint64"),
            flatbuffer.text(buffer, 4),
        )
        for buffer in flatbuffer.tables(model, 9)
    }


def _item(items: Sequence[_T], number: int, what: str) -> _T:
    if not 0 <= number < len(items):
        raise ValueError(f"it refers to {what} {number}, and has {len(items)}")
    return items[number]
