"""What TFLite's built-in ops mean."""

from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import (
    CHANNELS_LAST,
    MASKS,
    choice,
    comparisons,
    fused_activation,
    masks,
    packed,
    same_or_valid,
    scaled,
)

_FUSED = "fused_activation_function:activation"
_WINDOW = f"""stride:strides dilation:dilations filter_size:kernel padding {_FUSED}
    stride_d dilation_d_factor"""
_RECURRENT = """~fused_activation_function|cell_clip|proj_clip|kernel_type|time_major|merge_outputs
    ~diagonal_recurrent_tensors"""


def _with_depth(arguments: Arguments) -> None:
    for term, name in ("strides", "stride_d"), ("dilations", "dilation_d_factor"):
        if name in arguments:
            arguments[term] = (arguments.pop(name), *arguments[term])


def _windowed(kind: Kind, signature: str, **fixed: object) -> Row:
    steps = _with_depth, same_or_valid, fused_activation
    return row(kind, f"{signature} {_WINDOW}", *steps, layout=CHANNELS_LAST, **fixed)


def _reduction(kind: Kind) -> Row:
    return row(kind, "data axes; keep_dims:keepdims", only_listed=True)


def _binary(kind: Kind, **fixed: object) -> Row:
    return row(kind, f"data other; {_FUSED} ~pot_scale_int16", fused_activation, **fixed)


def _recurrence(kind: Kind, *matrices: int) -> Row:
    """Return the row of a recurrence that has its weight matrices at these positions."""
    names = [f"w{at}" if at in matrices else f"~w{at}" for at in range(1, max(matrices) + 1)]
    weights = packed("weights", *(f"w{at}" for at in matrices))
    return row(kind, f"data {' '.join(names)} *~more; {_RECURRENT}", weights)


_ROWS = {
    "FULLY_CONNECTED": row(
        Kind.LINEAR,
        f"data weight bias; {_FUSED} keep_num_dims ~weights_format",
        choice("keep_num_dims", {False: {"flattens": True}, True: {}}, default=False),
        fused_activation,
        transposes_weight=True,
    ),
    "BATCH_MATMUL": row(Kind.MATMUL, "data weight; adj_x:transposes_data adj_y:transposes_weight"),
    "CONV_2D": _windowed(Kind.CONV, "data weight bias;", weight_layout="O*I"),
    "CONV_3D": _windowed(Kind.CONV, "data weight bias;", weight_layout="*IO"),
    "DEPTHWISE_CONV_2D": _windowed(
        Kind.CONV, "data weight bias; ~depth_multiplier", weight_layout="I*O"
    ),
    "TRANSPOSE_CONV": _windowed(
        Kind.CONV_TRANSPOSE, "sizes weight data bias;", weight_layout="O*I"
    ),
    "CONV_3D_TRANSPOSE": _windowed(
        Kind.CONV_TRANSPOSE, "sizes weight data bias;", weight_layout="*OI"
    ),
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM": _recurrence(Kind.LSTM, *range(1, 9), 16),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _recurrence(Kind.LSTM, *range(1, 9), 16, *range(18, 26), 33),
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN": _recurrence(Kind.RNN, 1, 2),
    "BIDIRECTIONAL_SEQUENCE_RNN": _recurrence(Kind.RNN, 1, 2, 5, 6),
    "SVDF": row(
        Kind.RNN, "data a b *~more; ~rank|fused_activation_function", packed("weights", "a", "b")
    ),
    "MAX_POOL_2D": _windowed(Kind.MAX_POOL, "data;"),
    "AVERAGE_POOL_2D": _windowed(Kind.AVERAGE_POOL, "data;"),
    "L2_POOL_2D": _windowed(Kind.POOL, "data;"),
    "SOFTMAX": row(Kind.SOFTMAX, "data; beta", scaled, axes=-1),
    "LOG_SOFTMAX": row(Kind.LOG_SOFTMAX, axes=-1),
    "LOGISTIC": row(Kind.SIGMOID),
    "ELU": row(Kind.ELU),
    "GELU": row(Kind.GELU, "data; ~approximate"),
    "HARD_SWISH": row(Kind.HARD_SWISH),
    "LEAKY_RELU PRELU": row(Kind.LEAKY_RELU, "data ~slope; ~alpha"),
    "RELU6 RELU_0_TO_1 RELU_N1_TO_1": row(Kind.ACTIVATION),
    "L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION": row(
        Kind.NORMALIZATION, f"data; {_FUSED} ~radius|bias|alpha|beta", fused_activation
    ),
    "MEAN": _reduction(Kind.REDUCE_MEAN),
    "SUM": _reduction(Kind.REDUCE_SUM),
    "REDUCE_MAX": _reduction(Kind.REDUCE_MAX),
    "REDUCE_MIN": _reduction(Kind.REDUCE_MIN),
    "REDUCE_PROD": _reduction(Kind.REDUCE_PROD),
    "REDUCE_ALL REDUCE_ANY": _reduction(Kind.REDUCTION),
    "ARG_MAX": row(Kind.ARGMAX, "data axes"),
    "ARG_MIN": row(Kind.ARGMIN, "data axes"),
    "CUMSUM": row(Kind.CUMSUM, "data ~axis; ~exclusive|reverse"),
    "TOPK_V2": row(Kind.TOP_K, "data sizes", axes=-1),
    "CAST": row(Kind.CAST, "data; ~in_data_type out_data_type:dtype"),
    "SHAPE": row(Kind.SHAPE),
    "RANK": row(Kind.SHAPE, of="rank"),
    "FILL": row(Kind.FILL, "shape value"),
    "ZEROS_LIKE": row(Kind.FILL, value=0),
    "RANGE": row(Kind.RANGE, "start end step"),
    "RESHAPE": row(Kind.RESHAPE, "data new_shape:shape"),
    "EXPAND_DIMS": row(Kind.RESHAPE, "data adds"),
    "SQUEEZE": row(Kind.RESHAPE, "data; squeeze_dims:drops", squeezes=True),
    "TRANSPOSE": row(Kind.TRANSPOSE, "data order"),
    "BROADCAST_TO": row(Kind.BROADCAST, "data shape"),
    "TILE": row(Kind.TILE, "data repeats"),
    "CONCATENATION": row(Kind.CONCAT, f"*data; axis:axes {_FUSED}", fused_activation, axes=0),
    "PACK": row(Kind.STACK, "*data; axis:axes ~values_count", axes=0),
    "UNPACK": row(Kind.SPLIT, "data; axis:axes ~num", axes=0, drops=True),
    "SPLIT": row(Kind.SPLIT, "axes data; ~num_splits"),
    "SPLIT_V": row(Kind.SPLIT, "data sizes axes; ~num_splits"),
    "SLICE": row(Kind.SLICE, "data starts sizes"),
    "STRIDED_SLICE": row(Kind.SLICE, f"data starts ends steps; {MASKS} offset=0", masks),
    "GATHER": row(Kind.GATHER, "data indices; axis:axes batch_dims:batch_rank"),
    "GATHER_ND": row(Kind.GATHER, "data indices", by_coordinates=True),
    "EMBEDDING_LOOKUP": row(Kind.EMBEDDING, "indices data"),
    "ONE_HOT": row(Kind.ONE_HOT, "data depth ~on ~off; axis:axes"),
    "PAD PADV2 MIRROR_PAD": row(Kind.PAD, "data pads ~value; ~mode", pad_order="pairs"),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": row(
        Kind.RESIZE, "data sizes; ~align_corners|half_pixel_centers", layout=CHANNELS_LAST
    ),
    "DEPTH_TO_SPACE": row(Kind.DEPTH_TO_SPACE, "data; block_size:block", layout=CHANNELS_LAST),
    "SPACE_TO_DEPTH": row(Kind.SPACE_TO_DEPTH, "data; block_size:block", layout=CHANNELS_LAST),
    "BATCH_TO_SPACE_ND": row(Kind.BATCH_TO_SPACE, "data block pads"),
    "SPACE_TO_BATCH_ND": row(Kind.SPACE_TO_BATCH, "data block pads"),
    "DYNAMIC_UPDATE_SLICE REVERSE_V2 REVERSE_SEQUENCE DENSIFY": broad(
        Kind.MOVEMENT, gives="data[:]"
    ),
    "WHERE": row(Kind.MOVEMENT, gives="? rank(data)"),
    "ADD": _binary(Kind.ADD),
    "SUB": _binary(Kind.SUB),
    "MUL": _binary(Kind.MUL),
    "DIV": _binary(Kind.DIV),
    "FLOOR_DIV": _binary(Kind.FLOOR_DIV),
    "FLOOR_MOD": row(Kind.MOD, "data other", floors=True),
    "ADD_N ATAN2 SIGN": row(Kind.ELEMENTWISE, "data *other"),
    "FLOOR": row(Kind.ROUND, rounding="down"),
    "CEIL": row(Kind.ROUND, rounding="up"),
    "ROUND": row(Kind.ROUND),
    "SELECT": row(Kind.SELECT, "condition data other", gives="data[:]"),
    "SELECT_V2 STABLEHLO_SELECT": row(Kind.SELECT, "condition data other"),
    **{
        name: _binary(Kind.COMPARE, test=test)
        for name, test in comparisons(
            "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
        ).items()
    },
    **{f"LOGICAL_{it}": _binary(Kind.LOGICAL, test=it.lower()) for it in ("AND", "OR", "NOT")},
    "QUANTIZE": row(Kind.QUANTIZE),
    "DEQUANTIZE": row(Kind.DEQUANTIZE),
    "FAKE_QUANT": broad(Kind.QUANTIZATION, gives="data[:]"),
    "IF": row(Kind.IF, "condition *data"),
    "STABLEHLO_CASE": row(Kind.IF, "~index *data"),
    "WHILE": row(Kind.LOOP, "*data"),
    "CALL_ONCE STABLEHLO_COMPOSITE": broad(Kind.CALL),
}

TABLE = Table(
    _ROWS,
    ARITHMETIC,
    key=lambda domain, op: () if domain else (op,),
    harmless="asymmetric_quantize_inputs|quantized_bias_type|(out|output)_type",
)
