"""What OpenVINO's ops mean."""

import re

from msgspec.structs import replace

from opscope.ir import Model, Node
from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES, Meaning, Operand
from opscope.ir.model import Details
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import (
    MASKS,
    choice,
    comparisons,
    listed,
    masks,
    packed,
    unless,
)

TIME = "execTimeMcs"
_WINDOW = "kernel strides dilations pads_begin pads_end auto_pad rounding_type"
_SAME = {"padding": "same"}
_SLICED = re.compile(r"input \d+ is (\d+) axis=(-?\d+)([^;]*)")

_auto_pad = choice(
    "auto_pad",
    {"explicit": {}, "notset": {}, "valid": {"pads": 0}, "same_upper": _SAME, "same_lower": _SAME},
)
_rounding = choice(
    "rounding_type",
    {"floor": {}, "ceil": {"rounding": "up"}, "ceil_torch": {"rounding": "up, inside"}},
)


def _pads(arguments: Arguments) -> None:
    sides = [listed(arguments.pop(name, ())) for name in ("pads_begin", "pads_end")]
    arguments["pads"] = sides[0] + sides[1]


def _masks(arguments: Arguments) -> None:
    for name in MASKS.split():
        flags = listed(arguments.get(name, ()))
        arguments[name] = sum(bool(flag) << at for at, flag in enumerate(flags))
    masks(arguments)


def _interpolated(arguments: Arguments) -> None:
    """Sort out the operands, which differ between the versions of Interpolate."""
    first, *others = arguments.pop("targets")
    mode = arguments.pop("shape_calculation_mode", "sizes")
    if any(arguments.pop("pads")):
        arguments["gives"] = NO_SHAPES
    elif len(others) == 2:
        arguments |= {mode: first if mode == "sizes" else others[0], "axes": others[1]}
    elif others and arguments.pop("version") == "opset4":
        arguments[mode] = first if mode == "sizes" else others[0]
    else:
        arguments |= {mode: first} | dict(zip(["axes"], others, strict=False))
    arguments.pop("version", None)


def _windowed(kind: Kind, signature: str, **fixed: object) -> Row:
    return row(kind, f"{signature} {_WINDOW}", _pads, _auto_pad, _rounding, **fixed)


def _reduction(kind: Kind) -> Row:
    return row(kind, "data axes; keep_dims:keepdims", only_listed=True)


def _recurrence(kind: Kind, states: str, gives: str) -> Row:
    return row(
        kind,
        f"""data {states} W R *~more; ~hidden_size|direction|activations|activations_alpha
        ~activations_beta|clip|linear_before_reset""",
        packed("weights", "W", "R"),
        gives=gives,
    )


_OF_A_SEQUENCE = "state[:2] data[1] state[2], state[:], state[:]"
_ROWS = {
    "MatMul": row(
        Kind.MATMUL, "data weight *~more; transpose_a:transposes_data transpose_b:transposes_weight"
    ),
    "FullyConnected": row(Kind.LINEAR, "data weight *~more", transposes_weight=True),
    "Einsum": row(Kind.EINSUM, "*data; equation"),
    "Convolution BinaryConvolution": _windowed(
        Kind.CONV, "data weight *~more; ~mode|pad_value", layout="NC*"
    ),
    "GroupConvolution": _windowed(Kind.CONV, "data weight;", layout="NC*", weight_layout="GOI*"),
    "DeformableConvolution": _windowed(
        Kind.CONV, "data ~offsets weight ~mask; ~group|deformable_group|bilinear_interpolation_pad"
    ),
    **{
        names: _windowed(
            Kind.CONV_TRANSPOSE,
            "data weight sizes; output_padding:output_pads",
            layout="NC*",
            weight_layout=layout,
        )
        for names, layout in {
            "ConvolutionBackpropData Deconvolution": "IO*",
            "GroupConvolutionBackpropData": "GIO*",
        }.items()
    },
    "LSTMSequence": _recurrence(Kind.LSTM, "state ~cell ~lengths", _OF_A_SEQUENCE),
    "GRUSequence": _recurrence(Kind.GRU, "state ~lengths", _OF_A_SEQUENCE),
    "RNNSequence": _recurrence(Kind.RNN, "state ~lengths", _OF_A_SEQUENCE),
    "LSTMCell": _recurrence(Kind.LSTM, "state ~cell", "state[:], state[:]"),
    "GRUCell": _recurrence(Kind.GRU, "state", "state[:]"),
    "RNNCell": _recurrence(Kind.RNN, "state", "state[:]"),
    "RNNSeq": broad(Kind.RNN),
    "ScaledDotProductAttention": row(Kind.ATTENTION, "data key value mask scale ~sink; causal"),
    "MaxPool": _windowed(Kind.MAX_POOL, "data; ~index_element_type|axis"),
    "AvgPool": _windowed(Kind.AVERAGE_POOL, "data; ~exclude-pad"),
    "AdaptiveAvgPool": row(Kind.AVERAGE_POOL, "data sizes"),
    "AdaptiveMaxPool": row(Kind.MAX_POOL, "data sizes; ~index_element_type"),
    "SoftMax Softmax": row(Kind.SOFTMAX, "data; axis:axes", axes=1),
    "LogSoftmax": row(Kind.LOG_SOFTMAX, "data; axis:axes"),
    "Clamp": row(Kind.CLAMP, "data; min:low max:high"),
    "Elu": row(Kind.ELU, "data; ~alpha"),
    "Gelu": row(Kind.GELU, "data; ~approximation_mode"),
    "HSwish": row(Kind.HARD_SWISH),
    "HSigmoid HardSigmoid": row(Kind.HARD_SIGMOID, "data ~alpha ~beta"),
    "PReLU": row(Kind.LEAKY_RELU, "data ~slope"),
    "Swish": row(Kind.SILU, "data ~beta"),
    "SoftPlus": row(Kind.SOFTPLUS),
    "Mish Selu SoftSign": row(Kind.ACTIVATION, "data ~alpha ~lambda"),
    "BatchNormInference": row(Kind.BATCH_NORM, "data *~statistics; ~epsilon"),
    "GroupNormalization": broad(Kind.GROUP_NORM, gives="data[:]"),
    "MVN NormalizeL2 GRN LRN": broad(Kind.NORMALIZATION, gives="data[:]"),
    "Reduce": broad(Kind.REDUCE),
    "ReduceMax": _reduction(Kind.REDUCE_MAX),
    "ReduceMean": _reduction(Kind.REDUCE_MEAN),
    "ReduceMin": _reduction(Kind.REDUCE_MIN),
    "ReduceProd": _reduction(Kind.REDUCE_PROD),
    "ReduceSum": _reduction(Kind.REDUCE_SUM),
    "ReduceL1 ReduceL2 ReduceLogicalAnd ReduceLogicalOr": _reduction(Kind.REDUCTION),
    "CumSum": row(Kind.CUMSUM, "data ~axis; ~exclusive|reverse"),
    "TopK": row(Kind.TOP_K, "data sizes; axis:axes ~mode|sort|stable|index_element_type"),
    "Convert": row(Kind.CAST, "data; destination_type:dtype"),
    "ConvertLike": row(Kind.CAST, "data like"),
    "ShapeOf": row(Kind.SHAPE),
    "Range": row(Kind.RANGE, "start end step"),
    "Reshape": row(Kind.RESHAPE, "data shape; special_zero:copies_zero"),
    "Squeeze": row(
        Kind.RESHAPE, "data drops; allow_axis_skip", unless("allow_axis_skip", False), squeezes=True
    ),
    "Unsqueeze": row(Kind.RESHAPE, "data adds"),
    "Transpose": row(Kind.TRANSPOSE, "data order"),
    "Broadcast": row(
        Kind.BROADCAST,
        "data shape axes; mode",
        lambda it: it.pop("mode", "") != "explicit" and it.pop("axes", None),
    ),
    "Tile": row(Kind.TILE, "data repeats"),
    "Concat": row(Kind.CONCAT, "*data; axis:axes"),
    "Split": row(Kind.SPLIT, "data axes; ~num_splits"),
    "VariadicSplit": row(Kind.SPLIT, "data axes sizes"),
    "Slice": row(Kind.SLICE, "data starts ends steps axes"),
    "StridedSlice": row(Kind.SLICE, f"data starts ends steps; {MASKS}", _masks),
    "Gather": row(Kind.GATHER, "data indices axes; batch_dims:batch_rank"),
    "GatherElements": row(Kind.GATHER, "data indices; axis:axes", gives="indices[:]"),
    "GatherND": row(
        Kind.GATHER, "data indices; batch_dims", unless("batch_dims", 0), by_coordinates=True
    ),
    "ScatterUpdate ScatterNDUpdate ScatterElementsUpdate": broad(Kind.SCATTER, gives="data[:]"),
    "OneHot": row(Kind.ONE_HOT, "data depth ~on ~off; axis:axes"),
    "Pad": row(Kind.PAD, "data pads_begin pads_end ~value; ~pad_mode", _pads),
    "Interpolate": row(
        Kind.RESIZE,
        """data *targets; shape_calculation_mode pads_begin pads_end axes version
        ~mode|coordinate_transformation_mode|nearest_mode|antialias|cube_coeff|align_corners""",
        _pads,
        _interpolated,
    ),
    "DepthToSpace": row(Kind.DEPTH_TO_SPACE, "data; block_size:block ~mode"),
    "SpaceToDepth": row(Kind.SPACE_TO_DEPTH, "data; block_size:block ~mode"),
    **{
        name: row(kind, "data block starts ends", packed("pads", "starts", "ends"), pad_order="all")
        for name, kind in (
            ("BatchToSpace", Kind.BATCH_TO_SPACE),
            ("SpaceToBatch", Kind.SPACE_TO_BATCH),
        )
    },
    "NonZero": broad(Kind.MOVEMENT, gives="rank(data) ?"),
    "Roll": broad(Kind.MOVEMENT, gives="data[:]"),
    "Power": row(Kind.POW, "data other"),
    "Negative": row(Kind.NEG),
    "Divide": row(Kind.DIV, "data other; ~m_pythondiv"),
    "Mod": row(Kind.MOD, "data other"),
    "FloorMod": row(Kind.MOD, "data other", floors=True),
    "Floor": row(Kind.ROUND, rounding="down"),
    "Ceiling": row(Kind.ROUND, rounding="up"),
    "Round": row(Kind.ROUND, "data; ~mode"),
    "Sign Acos Asin Atan Cosh Sinh Tan BitwiseAnd BitwiseOr BitwiseNot": row(
        Kind.ELEMENTWISE, "data *other"
    ),
    "Subgraph": broad(Kind.ELEMENTWISE),
    "Select": row(Kind.SELECT, "condition data other"),
    **{
        name: row(Kind.COMPARE, "data other", test=test)
        for name, test in comparisons("Equal NotEqual Less LessEqual Greater GreaterEqual").items()
    },
    **{
        f"Logical{it}": row(Kind.LOGICAL, "data other", test=it.lower())
        for it in ("And", "Or", "Xor", "Not")
    },
    "Reorder": broad(Kind.TRANSFER),
    "FakeQuantize FakeConvert": broad(Kind.QUANTIZATION, gives="data[:]"),
    "If": row(Kind.IF, "condition *~more"),
    "Loop": row(Kind.LOOP, "trips condition *~more"),
    "TensorIterator": row(Kind.LOOP, "*~more"),
}


class _Table(Table):
    def context(self, model: Model, node: Node) -> Details:
        return node.details

    def decode(self, model: Model, node: Node) -> Meaning:
        details = dict(node.details)
        if node.op == "Interpolate":
            node = replace(node, attributes=node.attributes | {"version": details.get("version")})
        meaning = super().decode(model, node)
        if TIME in node.attributes:  # a runtime's graph has lost the settings, and may fuse more
            is_product = meaning.kind.category == "contraction"
            return replace(meaning, gives=NO_SHAPES, unknown=(), is_broad=not is_product)
        if sliced := _SLICED.search(str(details.get("body"))):
            steps = {name: int(n) for name, n in re.findall(r"(\w+)=(-?\d+)", sliced[3])}
            span = steps.get("start", 0), steps.get("end", -1), abs(steps.get("stride", 1))
            terms = {"sliced": Operand(int(sliced[1])), "axes": int(sliced[2]), "span": span}
            if int(sliced[1]) < len(node.operands):
                return replace(meaning, arguments=meaning.arguments | terms)
        return meaning


TABLE = _Table(_ROWS, ARITHMETIC, harmless="auto_broadcast|output_type")
