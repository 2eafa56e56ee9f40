"""What the ops of Core ML's programs and the layers of its neural networks mean."""

import re

from msgspec.structs import replace

from opscope.ir import Model, Node
from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES, Meaning
from opscope.ir.model import Details
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import (
    choice,
    listed,
    packed,
    starts_then_ends,
    unless,
)

_IMAGE = "C01"
_SAME = {"padding": "same"}
_BORDER = re.compile(r"(?:.*\.)?borderAmounts\[([01])\](?:\.(start|end)EdgeSize)?")
_DTYPES = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}
_TESTS = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
_TESTS |= {"greater": ">", "greater_equal": ">="}


def _bits(flags: object) -> int:
    return sum(bool(flag) << at for at, flag in enumerate(listed(flags)))


def _masks(arguments: Arguments) -> None:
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
        choice(
            "pad_type", {"valid": {"pads": 0}, "custom": {}, "same": _SAME, "same_lower": _SAME}
        ),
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


_REDUCTIONS = {"max": Kind.REDUCE_MAX, "mean": Kind.REDUCE_MEAN, "min": Kind.REDUCE_MIN}
_REDUCTIONS |= {"prod": Kind.REDUCE_PROD, "sum": Kind.REDUCE_SUM}
_POOL = "kernel_sizes:kernel ceil_mode ~exclude_padding_from_average"

_PROGRAM = {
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
        for it, kind in _REDUCTIONS.items()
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
        _masks,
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
        layout=_IMAGE,
    ),
    "upsample_bilinear upsample_nearest_neighbor": row(
        Kind.RESIZE,
        "x:data; scale_factor_height scale_factor_width ~align_corners|half_pixel_centers",
        packed("scales", "scale_factor_height", "scale_factor_width"),
        layout=_IMAGE,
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


def _convolution(arguments: Arguments) -> None:
    if arguments.pop("isDeconvolution", False):
        arguments["kind"] = Kind.CONV_TRANSPOSE
    else:
        arguments.pop("sizes", None)


def _pooling(arguments: Arguments) -> None:
    if arguments.pop("globalPooling", False):
        arguments["sizes"] = 1
    if (pads := arguments.pop("includeLastPixel", None)) is not None:
        arguments |= {
            "pads": 0 if pads is True else pads,
            "rounding": "up, inside" if pads is not True and any(pads) else "up",
        }


def _layer_padding(arguments: Arguments) -> None:
    arguments.pop("valid", None)
    arguments |= _SAME if arguments.pop("same", None) else {}


def _in_three(term: str, prefix: str) -> object:
    return packed(term, *(f"{prefix}{axis}" for axis in ("Depth", "Height", "Width")))


def _cropped(arguments: Arguments) -> None:
    if "like" in arguments:
        arguments["gives"] = "data[:-2] like[-2:]"
    if "crop_height" in arguments:
        arguments["pads"] = starts_then_ends(
            arguments.pop("crop_height") + arguments.pop("crop_width")
        )
    arguments["pads"] = tuple(-size for size in arguments.get("pads", (0,) * 4))


def _concatenated(arguments: Arguments) -> None:
    """Tell the op of a program, which has an axis, from the layer, which joins channels."""
    if arguments.pop("sequenceConcat", False):
        arguments["axes"] = -5
    arguments.setdefault("axes", -3)


def _reshaped(arguments: Arguments) -> None:
    if target := arguments.pop("targetShape", None):
        arguments |= {
            "target": target,
            "gives": "data[:-3] target" if len(target) == 3 else NO_SHAPES,
        }


def _permuted(arguments: Arguments) -> None:
    """Take in an order of sequence, channels, height and width, between which lies the batch."""
    order = arguments.pop("axis", (0, 1, 2, 3))
    sizes = " ".join(f"data[{axis - 4}]" for axis in order[1:])
    arguments["gives"] = f"data[:-3] {sizes}" if order[0] == 0 else NO_SHAPES


def _layer_reduction(kind: Kind) -> Row:
    return row(
        kind,
        "data; axes keepDims:keepdims reduceAll",
        lambda it: it.pop("reduceAll", False) and it.pop("axes", None),
        fewest_axes=1,
    )


def _layer_recurrence(kind: Kind, gates: int, directions: int = 1) -> Row:
    def convert(arguments: Arguments) -> None:
        steps = "data[0]" if arguments.pop("sequenceOutput", False) else "1"
        state = "1 data[1] units 1 1"
        arguments["gives"] = f"{steps} data[1] units*{directions} 1 1" + f", {state}" * 4

    return row(
        kind,
        """data *~states; inputVectorSize:depth outputVectorSize:units ~reverseInput
        sequenceOutput|params.sequenceOutput""",
        convert,
        gates=gates,
        directions=directions,
    )


_LAYER_WINDOW = "kernelSize:kernel stride:strides borders:pads valid same|same.asymmetryMode"
_VOLUME = " ".join(
    f"{prefix}{axis}"
    for prefix in ("kernel", "stride", "dilation")
    for axis in ("Depth", "Height", "Width")
)
_SIDES = [f"customPadding{side}" for side in ("Front", "Top", "Left", "Back", "Bottom", "Right")]
_VOLUME_STEPS = (
    *(
        _in_three(*names)
        for names in (("kernel", "kernel"), ("strides", "stride"), ("dilations", "dilation"))
    ),
    packed("pads", *_SIDES, default=0),
    choice("paddingType", {"custom": {}, "valid": {"pads": 0}, "same": _SAME}),
)

_NETWORK = {
    "convolution": row(
        Kind.CONV,
        f"""data ~weight; {_LAYER_WINDOW} outputChannels:channels ~kernelChannels nGroups:groups
        dilationFactor:dilations isDeconvolution outputShape:sizes""",
        _layer_padding,
        _convolution,
        layout=_IMAGE,
        kernel=3,
    ),
    "convolution3d": row(
        Kind.CONV,
        f"""data; outputChannels:channels ~inputChannels nGroups:groups {_VOLUME} paddingType
        {" ".join(_SIDES)} isDeconvolution outputShape:sizes""",
        *_VOLUME_STEPS,  # type: ignore[arg-type]
        _convolution,
        layout="NC*",
    ),
    "pooling": row(
        Kind.POOL,
        f"""data; {_LAYER_WINDOW} ~type|avgPoolExcludePadding globalPooling
        includeLastPixel|includeLastPixel.paddingAmounts""",
        _layer_padding,
        _pooling,
        layout=_IMAGE,
        kernel=3,
    ),
    "pooling3d": row(
        Kind.POOL,
        f"data; ~type|countExcludePadding {_VOLUME} paddingType {' '.join(_SIDES)}",
        *_VOLUME_STEPS,  # type: ignore[arg-type]
    ),
    "globalPooling3d": row(Kind.POOL, "data; ~type", sizes=1),
    "innerProduct": row(
        Kind.LINEAR,
        "data; inputChannels:depth outputChannels:channels",
        flattens="images",
    ),
    "batchedMatmul": row(
        Kind.MATMUL,
        """data weight; transposeA:transposes_data transposeB:transposes_weight
        weightMatrixFirstDimension:depth weightMatrixSecondDimension:channels""",
    ),
    "embedding": row(
        Kind.EMBEDDING,
        "indices; weights:data ~inputDim outputChannels",
        gives="indices[:-3] outputChannels 1 1",
    ),
    "embeddingND": row(
        Kind.EMBEDDING,
        "indices; weights:data ~vocabSize embeddingSize",
        gives="indices[:-1] embeddingSize",
    ),
    "simpleRecurrent": _layer_recurrence(Kind.RNN, 1),
    "uniDirectionalLSTM": _layer_recurrence(Kind.LSTM, 4),
    "biDirectionalLSTM": _layer_recurrence(Kind.LSTM, 4, directions=2),
    "activation": broad(Kind.ACTIVATION, gives="data[:]"),
    "softmaxND": row(Kind.SOFTMAX, "data; axis:axes", axes=0),
    "unary scale bias": broad(Kind.ELEMENTWISE, gives="data[:]"),
    "add addBroadcastable": row(Kind.ADD, "x:data *y:other; alpha:other"),
    "multiply multiplyBroadcastable": row(Kind.MUL, "data *other; alpha:other"),
    "subtractBroadcastable": row(Kind.SUB, "data other"),
    "powBroadcastable": row(Kind.POW, "data other"),
    "modBroadcastable": row(Kind.MOD, "data other"),
    "max maxBroadcastable": row(Kind.MAXIMUM, "data *other"),
    "min minBroadcastable": row(Kind.MINIMUM, "data *other"),
    "average": row(Kind.ELEMENTWISE, "data *other"),
    "notEqual lessThan lessEqual greaterThan greaterEqual": row(Kind.COMPARE, "data other; ~alpha"),
    "logicalAnd logicalOr logicalXor logicalNot": row(Kind.LOGICAL, "data other"),
    "dot": row(Kind.REDUCTION, "data ~other; ~cosineSimilarity", axes=-3, keepdims=True),
    "reduce": row(
        Kind.REDUCE,
        "data; ~mode|epsilon axis",
        choice(
            "axis",
            {
                name: {"axes": tuple("chw".index(letter) - 3 for letter in name)}
                for name in ("chw", "hw", "c", "h", "w")
            },
            default="chw",
        ),
        keepdims=True,
    ),
    **{f"reduce{it.title()}": _layer_reduction(kind) for it, kind in _REDUCTIONS.items()},
    "reduceL1 reduceL2 reduceLogSum reduceSumSquare reduceLogSumExp": _layer_reduction(
        Kind.REDUCTION
    ),
    **{
        name: row(
            kind,
            "data; axis:axes removeDim",
            lambda it: it.update(keepdims=not it.pop("removeDim", False)),
            axes=0,
            fewest_axes=1,
        )
        for name, kind in (("argMax", Kind.ARGMAX), ("argMin", Kind.ARGMIN))
    },
    "topK": row(Kind.TOP_K, "data sizes; axis:axes K:sizes ~useBottomK", axes=0),
    "loadConstant loadConstantND": row(Kind.CONSTANT, "data; ~shape"),
    "copy": row(Kind.COPY),
    "flatten": row(Kind.RESHAPE, "data; ~mode", gives="data[:-3] data[-3]*data[-2]*data[-1] 1 1"),
    "reshape": row(Kind.RESHAPE, "x:data shape; targetShape ~mode", _reshaped),
    "reshapeStatic reshapeDynamic": row(Kind.RESHAPE, "data targetShape:shape"),
    "rankPreservingReshape": row(Kind.RESHAPE, "data; targetShape:shape", copies_zero=True),
    "reshapeLike": row(Kind.RESHAPE, "data like", gives="like[:]"),
    "permute": row(Kind.TRANSPOSE, "data; axis", _permuted),
    "broadcastToStatic broadcastToDynamic": row(Kind.BROADCAST, "data targetShape:shape"),
    "broadcastToLike": row(Kind.BROADCAST, "data like", gives="like[:]"),
    "fillLike": row(Kind.FILL, "data; ~value", gives="data[:]"),
    "fillStatic fillDynamic": row(Kind.FILL, "targetShape:shape; ~value", dtype="float32"),
    "concat": row(Kind.CONCAT, "*values:data; axis:axes ~interleave sequenceConcat", _concatenated),
    "concatND": row(Kind.CONCAT, "*data; axis:axes ~interleave", axes=0),
    "split": row(Kind.SPLIT, "x:data; axis:axes split_sizes:sizes ~num_splits|nOutputs", axes=-3),
    "splitND": row(Kind.SPLIT, "data; axis:axes splitSizes:sizes ~numSplits", axes=0),
    "slice": row(
        Kind.SLICE,
        "data; startIndex:starts endIndex:ends stride:steps axis",
        choice(
            "axis",
            {
                f"{name}_axis": {"axes": at - 3}
                for at, name in enumerate(("channel", "height", "width"))
            },
            default="channel_axis",
        ),
    ),
    "sliceStatic sliceDynamic": row(
        Kind.SLICE,
        """data beginIds:starts endIds:ends strides:steps; beginMasks:begins endMasks:finishes
        squeezeMasks:squeezes""",
        _masks,
        fewest_axes=1,
    ),
    "sliceBySize": broad(Kind.SLICE),
    "gatherND": row(Kind.GATHER, "data indices", by_coordinates=True),
    "crop": row(
        Kind.PAD,
        "x:data like; borders:pads ~offset crop_height crop_width",
        _cropped,
        axes=(-2, -1),
    ),
    "padding": row(
        Kind.PAD,
        "data; borders:pads ~constant|constant.value|reflection|replication",
        axes=(-2, -1),
        pads=(0, 0, 0, 0),
    ),
    "constantPad": row(
        Kind.PAD,
        "data padAmounts:pads; ~value padToGivenOutputSizeMode",
        unless("padToGivenOutputSizeMode", False),
        pad_order="pairs",
    ),
    "upsample": row(
        Kind.RESIZE,
        "data; scalingFactor|fractionalScalingFactor:scales ~mode|linearUpsampleMode",
        layout=_IMAGE,
        scales=1,
    ),
    "resizeBilinear": row(
        Kind.RESIZE, "data; targetSize:sizes ~mode|mode.samplingMethod", layout=_IMAGE, sizes=(1, 1)
    ),
    "reorganizeData": row(
        Kind.SPACE_TO_DEPTH,
        "data; blockSize:block mode",
        choice(
            "mode",
            {it: {"kind": Kind.DEPTH_TO_SPACE} for it in ("depth_to_space", "pixel_shuffle")},
        ),
        layout=_IMAGE,
    ),
    "scatter scatterND scatterAlongAxis": broad(Kind.SCATTER, gives="data[:]"),
    "lowerTriangular upperTriangular matrixBandPart band_part": broad(
        Kind.TRIANGLE, gives="data[:]"
    ),
    "reverse reverseSeq": broad(Kind.MOVEMENT, gives="data[:]"),
    "classify": broad(Kind.CONTROL),
}

# The weights of a layer, which its settings describe, and the settings of its gates.
_HARMLESS = r"""(?x) weights | bias | hasBias\w* | int8DynamicQuantize | activations?.* | params.*
    | weightParams.* | \w*(Matrix|Vector)"""
_GRU_LAYER = _layer_recurrence(Kind.GRU, 3)


class _Table(Table):
    def context(self, model: Model, node: Node) -> Details:
        return node.details

    def decode(self, model: Model, node: Node) -> Meaning:
        """Return an op's meaning. A layer's blobs may stand for tensors of five axes."""
        if "operands" in dict(node.details):  # only the ops of programs have this
            return super().decode(model, node)
        own = {name: it for name, it in node.attributes.items() if not _BORDER.fullmatch(name)}
        for name, size in node.attributes.items():
            if (border := _BORDER.fullmatch(name)) and border[2]:
                sizes = list(own.get("borders", (0,) * 4))
                sizes[int(border[1]) + 2 * (border[2] == "end")] = size
                own["borders"] = tuple(sizes)
        own = {
            name: it for name, it in own.items() if not name.endswith("Amounts") or it is not True
        }
        layer = replace(node, attributes=own)
        meaning = (
            self.decode_by(_GRU_LAYER, model, layer)
            if node.op == "gru"
            else super().decode(model, layer)
        )
        is_exact = any(name.endswith("arrayInputShapeMapping") for name, _ in model.main.details)
        more: Arguments = {"dtype": "float32"}
        more |= {"axes": -3} if node.op == "softmax" else {}
        more |= {} if is_exact else {"lifted": 5 if "gates" in meaning.arguments else 3}
        return replace(meaning, arguments=meaning.arguments | more)


TABLE = _Table(_PROGRAM | _NETWORK, ARITHMETIC, harmless=_HARMLESS, by_role=True)
