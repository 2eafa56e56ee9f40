"""What a program's ops mean: those of XNNPACK by the rows here, and its kernels by ATen's."""

import math

from opscope.ir import Model, Node, OpTraits, vocabulary
from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import Meaning
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import CHANNELS_LAST, choice, fused_activation
from opscope.readers.formats.executorch.xnnpack import DOMAIN
from opscope.readers.formats.torch.ops import meanings as aten

_WINDOW = "kernel stride:strides dilation:dilations padding:pads"
_HEADLINE = (
    *("stride", "padding", "dilation", "groups", "axis", "perm", "new_shape", "size"),
    *("reduction_axes", "offsets", "sizes", "negative_slope", "activation", "min", "max"),
)
_NEUTRAL = (("stride", 1), ("padding", 0), ("dilation", 1), ("dilation", 0), ("groups", 1))


def _clamped(arguments: Arguments) -> None:
    """Turn the bounds of an op's results into a fused activation."""
    if (arguments.pop("min", None), arguments.pop("max", None)) != (None, None):
        arguments["activation"] = "clamp"
    fused_activation(arguments)


def _rectifies(arguments: Arguments) -> None:
    if (arguments.get("low"), arguments.get("high")) == (0, math.inf):
        del arguments["low"], arguments["high"]
        arguments["kind"] = Kind.RELU


def _fusing(kind: Kind, signature: str, **fixed: object) -> Row:
    return row(kind, f"{signature} activation min max", _clamped, **fixed)


def _channels(arguments: Arguments) -> None:
    arguments["channels"] = arguments["groups"] * arguments.pop("group_output_channels")


def _conv(kind: Kind, weight_layout: str) -> Row:
    signature = f"""data weight bias; {_WINDOW} groups adjustment:output_pads group_output_channels
        ~group_input_channels activation min max"""
    return row(
        kind, signature, _channels, _clamped, layout=CHANNELS_LAST, weight_layout=weight_layout
    )


_UNARY = {
    "Abs": Kind.ABS,
    "Cos": Kind.COS,
    "Exp": Kind.EXP,
    "Log": Kind.LOG,
    "Sin": Kind.SIN,
    "Negate": Kind.NEG,
    "Square": Kind.SQUARE,
    "SquareRoot": Kind.SQRT,
    "Tanh": Kind.TANH,
    "ReciprocalSquareRoot": Kind.RSQRT,
    "Sigmoid": Kind.SIGMOID,
    "Copy": Kind.COPY,
    "Gelu ApproxGelu": Kind.GELU,
    "Hardswish": Kind.HARD_SWISH,
}
_BINARY = {
    "Add": Kind.ADD,
    "Subtract": Kind.SUB,
    "Multiply": Kind.MUL,
    "Div": Kind.DIV,
    "Minimum": Kind.MINIMUM,
    "Maximum": Kind.MAXIMUM,
}
_ROWS = {
    **{name: row(kind) for name, kind in _UNARY.items()},
    **{name: _fusing(kind, "data other;") for name, kind in _BINARY.items()},
    "FullyConnected": row(
        Kind.LINEAR,
        "data weight bias; transpose_weights activation min max",
        # Its weight has a row for each result unless it is told to transpose it.
        choice("transpose_weights", {False: {"transposes_weight": True}, True: {}}, default=False),
        _clamped,
    ),
    "BatchMatrixMultiply": row(Kind.MATMUL, "data weight; transpose_b:transposes_weight"),
    "Conv2d": _conv(Kind.CONV, "O*I"),
    "DepthwiseConv2d": _conv(Kind.CONV, "I*O"),
    "ConvTranspose2d": _conv(Kind.CONV_TRANSPOSE, "O*I"),
    "ScaledDotProductAttention": row(Kind.ATTENTION, "data key value scale mask"),
    "MaxPooling2d": _fusing(Kind.MAX_POOL, f"data; {_WINDOW} ~keep_dims", layout=CHANNELS_LAST),
    "AvgPooling2d": _fusing(
        Kind.AVERAGE_POOL,
        "data; kernel stride:strides padding:pads ~dilation|keep_dims",
        layout=CHANNELS_LAST,
    ),
    "ArgMaxPooling2d": broad(Kind.MAX_POOL),
    "GlobalAvgPooling2d": _fusing(Kind.REDUCE_MEAN, "data; keep_dims:keepdims", axes=(-3, -2)),
    "StaticMean": row(Kind.REDUCE_MEAN, "data; reduction_axes:axes keep_dims:keepdims"),
    "Softmax": row(Kind.SOFTMAX, axes=-1),
    "Clamp": row(Kind.CLAMP, "data; min:low max:high", _rectifies),
    "ELU": row(Kind.ELU, "data; ~alpha"),
    "LeakyReLU PReLU": row(Kind.LEAKY_RELU, "data ~slope; ~negative_slope"),
    "Floor": row(Kind.ROUND, rounding="down"),
    "Ceiling": row(Kind.ROUND, rounding="up"),
    "Convert": row(Kind.QUANTIZATION, gives="data[:]"),
    "StaticTranspose": row(Kind.TRANSPOSE, "data; perm:order"),
    "StaticReshape": row(Kind.RESHAPE, "data; new_shape:shape"),
    "StaticSlice": row(Kind.SLICE, "data; offsets:starts sizes"),
    "StaticConstantPad": broad(Kind.PAD),
    "StaticResizeBilinear2D": row(
        Kind.RESIZE, "data; size:sizes ~align_corners", layout=CHANNELS_LAST
    ),
    "DepthToSpace2d": row(Kind.DEPTH_TO_SPACE, "data; block_size:block", layout=CHANNELS_LAST),
    "Concatenate2 Concatenate3 Concatenate4 Concatenate5": row(Kind.CONCAT, "*data; axis:axes"),
}


class _WithKernels(Table):
    def decode(self, model: Model, node: Node) -> Meaning:
        is_own = node.domain == DOMAIN
        return super().decode(model, node) if is_own else aten.TABLE.decode(model, node)


TABLE = _WithKernels(_ROWS, ARITHMETIC)


def xnnpack_traits(op: str) -> OpTraits:
    kind = TABLE.kind(DOMAIN, op)
    family = vocabulary.family_of_kind(kind)
    headline = _HEADLINE if family == "linear" else ("kernel", *_HEADLINE)  # a filter shows its own
    return OpTraits(kind=kind, family=family, headline=headline, neutral=_NEUTRAL)
