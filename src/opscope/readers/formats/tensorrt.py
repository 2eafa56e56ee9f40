"""The layers of a TensorRT engine, as `trtexec --exportLayerInfo` or the inspector writes them."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from opscope.ir import Model, OpTraits, TensorType, vocabulary
from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.importer import Importer
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES
from opscope.ir.model import MADE_FROM
from opscope.readers.common.conversions import choice, fused_activation
from opscope.readers.common.structure import expecting, json_in
from opscope.readers.descriptor import FileReader, Format, Late, for_any_model, no_weights_in
from opscope.readers.input.source import Source
from opscope.readers.originals import listed_in
from opscope.support import limits
from opscope.support.errors import OpscopeError

_NO_DETAIL = (
    "a TensorRT engine's layers by name only; "
    "build it with --profilingVerbosity=detailed, and export them again"
)
_DTYPES = vocabulary.by_name(
    {
        "float32": "fp32 float",
        "float16": "fp16 half",
        "bfloat16": "bf16 bfloat16",
        "float8_e4m3fn": "fp8",
        **{name: name for name in ("int4", "int8", "uint8", "int32", "int64", "bool")},
    }
)
_VECTORS = {"two": 2, "four": 4, "eight": 8, "sixteen": 16, "thirty-two": 32}
_CHANNEL_MAJOR = re.compile(r"channel major \w+ format(?: where channel % (\d+) == 0)?")
_ROW_MAJOR = re.compile(r"([\w-]+) wide channel vectorized row major \w+(?: format)?")
_LINEAR = re.compile(r"(row major linear )?\w+( format)?")
_ONNX_LAYER = re.compile(r"\[ONNX Layer: (.*?)\](?=[\x1e\x1f\[]|$)")
_CONV = """data *~more; weights|convweights:weight ~bias|convbias Kernel|ConvKernel:kernel
    Stride|ConvStride:strides Dilation|ConvDilation:dilations PrePadding|ConvPrePadding
    PostPadding|ConvPostPadding PaddingMode|ConvPaddingMode OutMaps|ConvOutMaps:channels
    Groups|ConvGroups:groups Activation|ConvActivation:activation"""


def _padded(arguments: Arguments) -> None:
    arguments["pads"] = arguments.pop("PrePadding", ()) + arguments.pop("PostPadding", ())
    mode = arguments.pop("PaddingMode", "")
    arguments |= {"padding": "same"} if "SAME" in mode else {}
    arguments |= {"rounding": "up"} if mode.endswith("ROUND_UP") else {}


def _conv(kind: Kind, **fixed: object) -> Row:
    return row(kind, _CONV, _padded, fused_activation, layout="NC*", gives=NO_SHAPES, **fixed)


# A layer's type is any name with one of these in it, such as CaskConvolution.
_ROWS = {
    "Deconv": _conv(Kind.CONV_TRANSPOSE),
    "ConvActPool": _conv(Kind.CONV, pooled=True),
    "Conv": _conv(Kind.CONV),
    "FullyConnected": row(
        Kind.LINEAR,
        "data *~more; ~weights|bias|OutMaps|NbOutputs Activation:activation",
        fused_activation,
        flattens="images",
        gives=NO_SHAPES,
    ),
    "(?i:gemm)|MatrixMultiply": row(
        Kind.MATMUL,
        "data *~more; MatrixOpA ~MatrixOpB|Alpha|Beta Activation:activation",
        choice("MatrixOpA", {"none": {}, "vector": {}, "transpose": {"transposes_data": True}}),
        fused_activation,
        gives=NO_SHAPES,
    ),
    "Pooling": row(
        Kind.POOL,
        """data *~more; WindowSize:kernel ~Stride|PrePadding|PostPadding|PaddingMode|BlendFactor
        ~AverageCountExcludesPadding""",
        gives=NO_SHAPES,
    ),
    "(?i:softmax)": broad(Kind.SOFTMAX),
    "Reduce": broad(Kind.REDUCE),
    "Resize": broad(Kind.RESIZE),
    "Constant": broad(Kind.CONSTANT),
    "NoOp": broad(Kind.RESHAPE),
    "Shuffle|Slice|Concat|Gather|Padding": broad(Kind.MOVEMENT),
    "PointWise|ElementWise|Scale|Unary": broad(Kind.ELEMENTWISE),
    "Activation": broad(Kind.ACTIVATION),
    "Reformat": broad(Kind.TRANSFER),
}

TABLE = Table(
    _ROWS,
    {},
    key=lambda domain, op: tuple(pattern for pattern in _ROWS if re.search(pattern, op)),
    harmless=r"(?i)precision|format|.*tactic.*|.*Parameter(Sub)?Type|Has\w+|Pooling\w+|StreamId|BiasAsActInputIdx|ResAsActInputIdx",
    by_role=True,
)
_USUAL_PLACE = "Location", "Device"
_HEADLINE = ("precision", "format", "tactic", MADE_FROM, "Activation")


def _read(source: Source) -> Model:
    with expecting("TensorRT JSON"):
        engine = json_in(source.text())
        layers = engine.pop("Layers")
        limits.OPS.check(len(layers))
        if any(isinstance(layer, str) for layer in layers):
            raise OpscopeError(_NO_DETAIL)
        graph = _Engine()
        for layer in layers:
            graph.add(dict(sorted(layer.items())))
        described = [dict(tensor) for tensor in engine.pop("I/O Tensors", ())]
        ends = [*engine.pop("Bindings", ()), *(tensor.pop("Name") for tensor in described)]
        for position, tensor in enumerate(described):
            engine |= {f"{key} of tensor {position}": it for key, it in tensor.items()}
        source.note_unread(TENSORRT.without_weights)  # also those inside a layer that lists none
        return graph.finish([_text(name) for name in ends], engine)


class _Engine:
    """Several layers may each write a part of one tensor, so a reader takes all of those writes."""

    def __init__(self) -> None:
        self._graph = Importer("engine")
        self._writes: dict[str, list[str]] = {}
        self._inputs: dict[str, str] = {}
        self._types: dict[str, TensorType] = {}
        self._unread: dict[str, None] = {}
        self._labels: dict[str, str] = {}
        self._edges = limits.Tally(limits.EDGES)

    def add(self, layer: dict[str, Any]) -> None:
        name, op = _text(layer.pop("Name")), _text(layer.pop("LayerType"))
        inputs, outputs = (
            [(_text(it["Name"]), _type(it)) for it in layer.pop(side, ())]
            for side in ("Inputs", "Outputs")
        )
        operands = [key for tensor, type in inputs for key in self._read(tensor, type)]
        views = {
            f"input {position}": f"{type} {type.layout} {type.details or ''}".strip()
            for position, (tensor, type) in enumerate(inputs)
            if type != self._types[self._writes[tensor][-1]]
        }
        roles = [f"#{position}" for position in range(len(operands))]
        weights = _weights(layer)  # after the first input, and before a fused residual
        operands[1:1] = (
            self._graph.weight(self._key(f"{name} {n}"), it) for n, it in weights.items()
        )
        roles[1:1] = weights
        read = dict(inputs)
        results = [self._write(tensor, type, is_whole=tensor in read) for tensor, type in outputs]
        # Before version 8.6, only its name lists the ONNX ops in a layer.
        originals = tuple(_ONNX_LAYER.findall(_text(layer.pop("Metadata", "")))) or listed_in(name)
        attributes = _summary(*([type for _, type in side] for side in (inputs, outputs)))
        attributes |= {"tactic": layer.pop("TacticName", None), MADE_FROM: originals or None}
        folders = [one.split("/")[:-1] for one in originals if "/" in one]
        self._graph.op(
            op,
            operands,
            results,
            type=[type for _, type in outputs],
            name=name,
            roles=roles,
            attributes={key: it for key, it in (attributes | layer).items() if it is not None},
            scope=tuple(folders[0]) if folders else None,
        )
        self._graph.describe_op(details=views)

    def finish(self, bindings: list[str], details: dict[str, Any]) -> Model:
        for name in dict.fromkeys((*bindings, *self._inputs)):
            if key := self._inputs.get(name):  # its users wait for it
                self._graph.input(key, self._types[key])
        odd = {
            "unused bindings": len(set(bindings) - self._writes.keys()),
            "unbound inputs": len(self._inputs.keys() - set(bindings)) if bindings else 0,
        }
        details |= {what: count for what, count in odd.items() if count}
        self._graph.describe_graph(details=details)
        outputs = [name for name in dict.fromkeys(bindings) if name not in self._inputs]
        for name in outputs if bindings else self._unread:
            self._graph.output(*self._writes.get(name, ()))
        return self._graph.finish(format="tensorrt", traits=traits, labels=self._labels)

    def _key(self, label: str) -> str:
        self._labels[key := str(len(self._labels))] = label
        return key

    def _read(self, tensor: str, type: TensorType) -> list[str]:
        if tensor not in self._writes:
            key = self._inputs[tensor] = self._key(tensor)
            self._writes[tensor], self._types[key] = [key], type
        self._unread.pop(tensor, None)
        self._edges.add(len(self._writes[tensor]))
        return self._writes[tensor]

    def _write(self, tensor: str, type: TensorType, is_whole: bool) -> str:
        earlier = [] if is_whole else self._writes.get(tensor, [])
        self._writes[tensor], self._unread[tensor] = [*earlier, key := self._key(tensor)], None
        self._types[key] = type
        return key


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a name is {json.dumps(value)}")
    return value


def _type(tensor: Mapping[str, Any]) -> TensorType:
    keys = ("Format/Datatype", "Format", "Datatype", "DataType")
    stated = " ".join(_text(tensor[key]) for key in keys if key in tensor)
    plain = stated.lower().strip()
    dtype = next((_DTYPES[word] for word in plain.split() if word in _DTYPES), None)
    if found := _CHANNEL_MAJOR.fullmatch(plain):
        stated = f"HWC{found[1] or ''}"
    elif (found := _ROW_MAJOR.fullmatch(plain)) and found[1] in _VECTORS:
        stated = f"CHW{_VECTORS[found[1]]}"
    elif dtype and _LINEAR.fullmatch(plain):
        stated = "linear"
    sizes = tensor.get("Dimensions")
    shape = None if sizes is None else tuple(n if int(n) >= 0 else None for n in map(int, sizes))
    rest = {key: it for key, it in tensor.items() if key not in (*keys, "Name", "Dimensions")}
    facts = [f"{key} {it}" for key, it in sorted(rest.items()) if (key, it) != _USUAL_PLACE]
    return TensorType(dtype, shape, stated or None, details=", ".join(facts) or None)


def _summary(inputs: list[TensorType], outputs: list[TensorType]) -> dict[str, Any]:
    """Return the precision and the format, each with what it changes to."""

    def change(field: str) -> str | None:
        sides = (getattr(side[0], field) for side in (inputs, outputs) if side)
        return " → ".join(dict.fromkeys(filter(None, sides))) or None

    return {"precision": change("dtype"), "format": change("layout")}


def _weights(layer: dict[str, Any]) -> dict[str, TensorType]:
    """Take out the weights, of which the file has only the size. A kernel gets its shape back."""
    found = {}
    for key, stated in sorted(layer.items(), key=lambda item: item[0].lower() != "weights"):
        if not (isinstance(stated, dict) and stated.keys() == {"Type", "Count"}):
            continue
        del layer[key]
        shape: tuple[int, ...] = (size := int(stated["Count"]),)
        if key == "Weights" and "Kernel" in layer and layer.get("OutMaps"):
            outputs, window = int(layer["OutMaps"]), tuple(map(int, layer["Kernel"]))
            channels, rest = divmod(size, outputs * math.prod(window) or 1)
            shape = shape if rest else (outputs, channels, *window)
        if size > 0:
            dtype = _text(stated["Type"]).lower()
            found[key.lower()] = TensorType(_DTYPES.get(dtype, dtype), shape)
    return found


def traits(domain: str, op: str) -> OpTraits:
    kind = TABLE.kind(domain, op)
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=(("Activation", "NONE"),),
        incidental=(MADE_FROM,),
        volatile=kind != Kind.CONSTANT,
    )


TENSORRT = Format(
    name="tensorrt",
    meanings=Late("tensorrt:TABLE"),
    revised=3,
    traits=for_any_model(traits),
    reader=FileReader(lambda source: source.is_json_with("Layers"), _read),
    sidecars=dict.fromkeys(
        (".engine", ".plan", ".trt"),
        "a TensorRT engine; write its layers with: "
        "trtexec --loadEngine=FILE --exportLayerInfo=layers.json",
    ),
    without_weights=no_weights_in("TensorRT's JSON"),
)
