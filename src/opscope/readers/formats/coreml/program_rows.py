"""The rows for the ops of Core ML's programs."""

from opscope.ir.decoding import Arguments, Row, broad, row
from opscope.ir.kinds import Kind
from opscope.readers.common.conversions import (
    choice,
    listed,
    packed,
    starts_then_ends,
)

IMAGE = "C01"
SAME = {"padding": "same"}
_DTYPES = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}
_TESTS = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
_TESTS |= {"greater": ">", "greater_equal": ">="}


def _bits(flags: object) -> int:
    return sum(bool(flag) << at for at, flag in enumerate(listed(flags)))


def masks(arguments: Arguments) -> None:
    begin, end, dropped = (
        _bits(arguments.pop(it, ())) for it in ("begins", "finishes", "squeezes")
    )
    arguments["masks"] = begin, end, 0, 0, dropped


def _paired_pads(arguments: Arguments) -> None:
    arguments["pads"] = starts_then_ends(arguments.get("pads", ()))


def _last_axes_padded(arguments: Arguments) -> None:
    if isinstance(pads := arguments["pads"], tuple):
        arguments["axes"] = tuple(range(-(len(pads) // 2), 0))


def _program_window(kind: Kind, signature: str, **fixed: object) -> Row:
    return row(
        kind,
        f"x:data; {signature} strides dilations pad:pads pad_type",
        _paired_pads,
        choice("pad_type", {"valid": {"pads": 0}, "custom": {}, "same": SAME, "same_lower": SAME}),
        choice("ceil_mode", {False: {}, True: {"rounding": "up, inside"}}),
        **fixed,
    )


def _program_recurrence(kind: Kind) -> Row:
    matrices = "weight_ih", "weight_hh", "weight_ih_back", "weight_hh_back"
    return row(
        kind,
        f"""x:data; {" ".join(matrices)} ~initial_h|initial_c|bias|bias_back|peephole|peephole_back
        ~direction|output_sequence|activation|recurrent_activation|cell_activation|clip""",
        packed("weights", *matrices),
    )


REDUCTIONS = {"max": Kind.REDUCE_MAX, "mean": Kind.REDUCE_MEAN, "min": Kind.REDUCE_MIN}
REDUCTIONS |= {"prod": Kind.REDUCE_PROD, "sum": Kind.REDUCE_SUM}
_POOL = "kernel_sizes:kernel ceil_mode ~exclude_padding_from_average"

PROGRAM = {
    "linear": row(Kind.LINEAR, "x:data weight bias", transposes_weight=True),
    "matmul": row(
        Kind.MATMUL, "x:data y:weight; transpose_x:transposes_data transpose_y:transposes_weight"
    ),
    "einsum": row(Kind.EINSUM, "*values:data; equation"),
    "conv": _program_window(Kind.CONV, "weight bias groups"),
    "conv_transpose": _program_window(
        Kind.CONV_TRANSPOSE, "weight bias groups output_shape:sizes", weight_layout="IO*"
    ),
    "scaled_dot_product_attention": row(Kind.ATTENTION, "query:data key value attn_mask:mask"),
    "lstm": _program_recurrence(Kind.LSTM),
    "gru": _program_recurrence(Kind.GRU),
    "rnn": _program_recurrence(Kind.RNN),
    "max_pool": _program_window(Kind.MAX_POOL, _POOL),
    "avg_pool": _program_window(Kind.AVERAGE_POOL, _POOL),
    "l2_pool": _program_window(Kind.POOL, _POOL),
    "softmax": row(Kind.SOFTMAX, "x:data; axis:axes", axes=-1),
    "sigmoid_hard": broad(Kind.HARD_SIGMOID, gives="data[:]"),
    "gelu": broad(Kind.GELU, gives="data[:]"),
    "elu": broad(Kind.ELU, gives="data[:]"),
    "clip": broad(Kind.CLAMP, gives="data[:]"),
    "leaky_relu prelu": broad(Kind.LEAKY_RELU, gives="data[:]"),
    """relu6 clamped_relu clampedReLU scaled_tanh linear_activation thresholded_relu threshold
    softplus softplus_parametric softsign""": broad(Kind.ACTIVATION, gives="data[:]"),
    "batch_norm batchnorm": broad(Kind.BATCH_NORM, gives="data[:]"),
    "layer_norm layerNormalization": broad(Kind.LAYER_NORM, gives="data[:]"),
    "instance_norm": broad(Kind.INSTANCE_NORM, gives="data[:]"),
    "mvn l2normalize l2_norm local_response_norm lrn": broad(Kind.NORMALIZATION, gives="data[:]"),
    **{
        f"reduce_{it}": row(kind, "x:data; axes keep_dims:keepdims")
        for it, kind in REDUCTIONS.items()
    },
    "reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_sum_square": row(
        Kind.REDUCTION, "x:data; axes keep_dims:keepdims"
    ),
    "reduce_argmax": row(
        Kind.ARGMAX, "x:data; axis:axes keep_dims:keepdims ~output_dtype", axes=-1
    ),
    "cumsum cumSum": broad(Kind.CUMSUM, gives="data[:]"),
    "cast": row(
        Kind.CAST,
        "x:data; dtype",
        lambda it: it.update(dtype=_DTYPES.get(it["dtype"], it["dtype"])),
    ),
    "constexpr_cast": broad(Kind.CAST),
    "shape getShape": row(Kind.SHAPE, "x:data", dtype="int32"),
    "fill": row(Kind.FILL, "shape value"),
    "fill_like": row(Kind.FILL, "ref_tensor:data value"),
    "range_1d": row(Kind.RANGE, "start end step"),
    "expand_dims expandDims": row(Kind.RESHAPE, "x:data; axes:adds"),
    "flatten2d flattenTo2D": row(Kind.RESHAPE, "x:data; axis:folds_at", folds_at=0),
    "squeeze": row(Kind.RESHAPE, "x:data; axes:drops ~squeezeAll", squeezes="where single"),
    "transpose": row(Kind.TRANSPOSE, "x:data; perm|axes:order"),
    "tile": row(Kind.TILE, "x:data reps:repeats"),
    "stack": row(Kind.STACK, "*values:data; axis:axes", axes=0),
    "slice_by_index": row(
        Kind.SLICE,
        """x:data begin:starts end:ends stride:steps; begin_mask:begins end_mask:finishes
        squeeze_mask:squeezes""",
        masks,
    ),
    "slice_by_size": row(Kind.SLICE, "x:data begin:starts size:sizes"),
    "gather": row(Kind.GATHER, "x:data indices; axis:axes batch_dims:batch_rank ~validate_indices"),
    "gather_along_axis gatherAlongAxis": row(
        Kind.GATHER, "x:data indices; axis:axes ~validate_indices", gives="indices[:]"
    ),
    "pad": row(
        Kind.PAD, "x:data pad:pads; ~mode|constant_val", _last_axes_padded, pad_order="pairs"
    ),
    "resize_bilinear resize_nearest_neighbor": row(
        Kind.RESIZE,
        "x:data; target_size_height target_size_width ~sampling_mode",
        packed("sizes", "target_size_height", "target_size_width"),
        layout=IMAGE,
    ),
    "upsample_bilinear upsample_nearest_neighbor": row(
        Kind.RESIZE,
        "x:data; scale_factor_height scale_factor_width ~align_corners|half_pixel_centers",
        packed("scales", "scale_factor_height", "scale_factor_width"),
        layout=IMAGE,
    ),
    "real_div divideBroadcastable": row(Kind.DIV, "x:data y:other"),
    "floor_div floorDivBroadcastable": row(Kind.FLOOR_DIV, "x:data y:other"),
    "rsqrt": row(Kind.RSQRT, "x:data; epsilon:offset"),
    "log": row(Kind.LOG, "x:data; ~epsilon"),
    "inverse": broad(Kind.ELEMENTWISE, gives="data[:]"),
    "floor": row(Kind.ROUND, "x:data", rounding="down"),
    "ceil": row(Kind.ROUND, "x:data", rounding="up"),
    "round sign exp2 tan asin acos atan sinh cosh asinh acosh atanh": row(
        Kind.ELEMENTWISE, "x:data"
    ),
    "select whereBroadcastable": row(Kind.SELECT, "cond:condition a:data b:other"),
    **{
        name: row(Kind.COMPARE, "x:data y:other; alpha:other", test=it)
        for name, it in _TESTS.items()
    },
    """constexpr_affine_dequantize constexpr_blockwise_shift_scale constexpr_lut_to_dense
    constexpr_sparse_to_dense""": broad(Kind.DEQUANTIZE),
    "cond branch": broad(Kind.IF),
    "loopBreak loopContinue": broad(Kind.CONTROL),
}
