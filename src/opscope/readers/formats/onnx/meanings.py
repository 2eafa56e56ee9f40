"""What the ops of ONNX and of onnxruntime mean. The names of onnxruntime's own start with `ms.`."""

from opscope.ir.decoding import Arguments, Conversion, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES
from opscope.ir.usual import ARITHMETIC
from opscope.readers.common.conversions import (
    CHANNELS_LAST,
    choice,
    fused_activation,
    packed,
    scaled,
    unless,
)

_WINDOW = "kernel_shape:kernel strides dilations pads auto_pad"
_CONV = f"{_WINDOW} group:groups"
_FUSED = "activation ~activation_params|activation_alpha|activation_beta|activation_gamma"
_TRANSPOSES = "transA:transposes_data transB:transposes_weight"
_QUANTIZED_PRODUCT = "data ~a ~b weight ~c ~d ~e ~f"
_SAME = {"padding": "same"}
_ONE_LOSS = {"gives": "labels[:0], data[:]"}

_auto_pad = choice(
    "auto_pad",
    {"notset": {}, "": {}, "valid": {"pads": 0}, "same_upper": _SAME, "same_lower": _SAME},
)
_ceil_mode = choice("ceil_mode", {0: {}, 1: {"rounding": "up, inside"}})
_channels_last = choice("channels_last", {0: {}, 1: {"layout": CHANNELS_LAST}})
_directions = choice(
    "direction",
    {
        "forward": {"directions": 1},
        "reverse": {"directions": 1},
        "bidirectional": {"directions": 2},
    },
    default="forward",
)
_sequence_layout = choice(
    "layout",
    {
        0: {"gives": "data[0] directions data[1] units" + ", directions data[1] units" * 2},
        1: {"gives": "data[:2] directions units" + ", data[0] directions units" * 2},
    },
    default=0,
)


def _bounds(arguments: Arguments) -> None:
    parameters = arguments.pop("parameters", ())
    if arguments.get("activation") is Kind.CLAMP and parameters:
        arguments["low"], arguments["high"] = parameters


def _turned_batch(arguments: Arguments) -> None:
    """Take in that the first axis of a factor is one of its matrix, and not of its batch."""
    turns = arguments.pop("transBatchA", 0), arguments.pop("transBatchB", 0)
    if any(turns):
        data = 0 if turns[0] and arguments.get("transposes_data") else -1
        data = -2 if arguments.get("transposes_data") and not turns[0] else data
        weight = -1 if arguments.get("transposes_weight") else 0 if turns[1] else -2
        arguments |= {"axes": data, "weight_axes": weight, "batch_inside": turns}


def _cropped(arguments: Arguments) -> None:
    """Leave the shapes to the file where scales apply to a region that an operand gives."""
    crops = arguments.pop("coordinate_transformation_mode", "") == "tf_crop_and_resize"
    if crops and "sizes" not in arguments:
        arguments["gives"] = NO_SHAPES


def _dtype_of(term: str) -> Conversion:
    """Return a step that gives an op the dtype of an operand, unless it names one."""

    def convert(arguments: Arguments) -> None:
        if not arguments.get("dtype"):
            arguments |= {"like": arguments[term]} if term in arguments else {"dtype": "uint8"}

    return convert


def _binary(kind: Kind, **fixed: object) -> Row:
    return row(kind, "data other; ~broadcast axis:axes", **fixed)


def _conv(signature: str, **fixed: object) -> Row:
    return row(Kind.CONV, signature, _auto_pad, _channels_last, fused_activation, _bounds, **fixed)


def _pool(kind: Kind, operands: str = "data") -> Row:
    signature = f"{operands}; {_WINDOW} ceil_mode channels_last ~count_include_pad|storage_order|p"
    return row(kind, signature, _auto_pad, _ceil_mode, _channels_last)


def _reduction(kind: Kind) -> Row:
    return row(kind, "data axes; keepdims noop_with_empty_axes:only_listed")


def _recurrence(kind: Kind) -> Row:
    return row(
        kind,
        """data W R *~state; hidden_size:units direction layout ~activations|activation_alpha
        ~activation_beta|clip|input_forget|linear_before_reset|output_sequence""",
        packed("weights", "W", "R"),
        _directions,
        _sequence_layout,
    )


def _each(kind: Kind, signature: str = "data", **fixed: object) -> Row:
    """Return the row of an op whose result has the shape of its first operand."""
    return row(kind, signature, gives="data[:]", **fixed)


_PRODUCTS = {
    "MatMul ms.MatMulInteger16": row(Kind.MATMUL, "data weight"),
    "MatMulInteger": row(Kind.MATMUL, "data weight ~a ~b", dtype="int32"),
    "QLinearMatMul": row(Kind.MATMUL, _QUANTIZED_PRODUCT),
    "ms.DynamicQuantizeMatMul": row(Kind.MATMUL, "data weight ~a ~b bias"),
    "ms.MatMulIntegerToFloat": row(Kind.MATMUL, "data weight ~a ~b ~c ~d bias", dtype="float32"),
    "ms.FusedMatMul ms.TransposeMatMul ms.FusedMatMulActivation": row(
        Kind.MATMUL,
        f"data weight; alpha {_TRANSPOSES} transBatchA transBatchB {_FUSED} ~activation_axis",
        scaled,
        _turned_batch,
        fused_activation,
    ),
    "Gemm ms.FusedGemm": row(
        Kind.LINEAR,
        f"data weight bias; alpha beta {_TRANSPOSES} ~broadcast {_FUSED}",
        scaled,
        fused_activation,
    ),
    "ms.GemmFloat8": row(
        Kind.LINEAR,
        f"data weight bias ~a ~b ~c; alpha beta {_TRANSPOSES} dtype activation",
        scaled,
        fused_activation,
    ),
    "ms.GemmFastGelu": row(Kind.LINEAR, "data weight bias", activation=Kind.GELU),
    "ms.QGemm": row(
        Kind.LINEAR,
        f"data ~a ~b weight ~c ~d bias ~e like; alpha {_TRANSPOSES}",
        scaled,
        dtype="float32",
    ),
    "ms.MatMulNBits": row(
        Kind.MATMUL,
        """data weight weight_scale weight_zero_point ~groups bias; K:depth N:channels
        bits ~block_size|accuracy_level|weight_prepacked""",
    ),
    "ms.MatMulBnb4": row(
        Kind.MATMUL,
        """data weight weight_scale; K:depth N:channels transB=1
        ~block_size|quant_type|training_mode""",
    ),
    """ms.MatMulFpQ4 ms.MatMulBlockQuantizedFp4Weight ms.MatMulBlockQuantizedFp8Weight""": row(
        Kind.MATMUL, "data *~packed; ~K|N|block_size|blk_quant_type", gives="data[:-1] ?"
    ),
    "GroupedMatMul ms.GroupedMatMul": broad(Kind.CONTRACTION),
    "Einsum": row(Kind.EINSUM, "*data; equation"),
    "Conv": _conv(f"data weight bias; {_CONV}"),
    "ms.Conv ms.FusedConv": _conv(
        f"data weight bias ~sum; {_CONV} {_FUSED} activation_params:parameters"
    ),
    "nhwc.Conv": _conv(f"data weight bias; {_CONV} {_FUSED}", layout=CHANNELS_LAST),
    "ms.NhwcConv ms.NhwcFusedConv": _conv(
        f"data weight bias ~sum; {_CONV} {_FUSED}", layout=CHANNELS_LAST, weight_layout="O*I"
    ),
    "ConvInteger": _conv(f"data weight ~a ~b; {_CONV}", dtype="int32"),
    "QLinearConv": _conv(f"{_QUANTIZED_PRODUCT} bias; {_CONV} channels_last"),
    "DeformConv": _conv(f"data weight ~offsets bias ~mask; {_CONV} ~offset_group"),
    "ConvTranspose": row(
        Kind.CONV_TRANSPOSE,
        f"data weight bias; {_CONV} output_padding:output_pads output_shape:sizes",
        _auto_pad,
        lambda it: "padding" in it and it.pop("output_pads", None),  # SAME sets the whole size
        weight_layout="IO*",
    ),
    "ms.ConvTransposeWithDynamicPads": row(
        Kind.CONV_TRANSPOSE,
        f"data weight pads bias; {_CONV} output_padding:output_pads",
        _auto_pad,
        weight_layout="IO*",
    ),
    "RNN": _recurrence(Kind.RNN),
    "GRU": _recurrence(Kind.GRU),
    "LSTM ms.DynamicQuantizeLSTM": _recurrence(Kind.LSTM),
    "Attention": row(
        Kind.ATTENTION,
        """data key value mask past_key ~past_value ~lengths; q_num_heads:heads
        kv_num_heads:key_heads scale is_causal:causal ~softcap|softmax_precision
        ~qk_matmul_output_mode|left_window_size|right_window_size""",
    ),
    "ms.MultiHeadAttention": row(
        Kind.ATTENTION,
        """data key value ~bias ~padding mask past_key *~more; num_heads:heads scale
        unidirectional:causal ~mask_filter_value""",
    ),
    "ms.GroupQueryAttention": row(
        Kind.ATTENTION,
        """data key value past_key *~more; num_heads:heads kv_num_heads:key_heads scale
        ~do_rotary|rotary_interleaved|local_window_size|softcap|smooth_softmax|qk_output
        ~k_quant_type|v_quant_type|kv_cache_bit_width""",
    ),
    **{
        name: row(
            Kind.SELF_ATTENTION,
            f"""{operands} past_key *~more; ~num_heads|scale|unidirectional|mask_filter_value
            ~do_rotary|rotary_embedding_dim|past_present_share_buffer qkv_hidden_sizes:widths""",
        )
        for name, operands in {
            "ms.Attention": "data weight ~bias ~mask",
            "ms.QAttention": "data weight ~bias ~a ~b ~mask ~c ~d",
        }.items()
    },
}

_NORM = "~axis|epsilon|stash_type"
_LAYERS = {
    "Softmax ms.QLinearSoftmax": row(Kind.SOFTMAX, "data *~scales; axis:axes ~opset", axes=-1),
    "Softmax-11": row(Kind.SOFTMAX, "data; axis:axes", flattens=True),
    "LogSoftmax": row(Kind.LOG_SOFTMAX, "data; axis:axes"),
    "LogSoftmax-11": row(Kind.LOG_SOFTMAX, "data; axis:axes", flattens=True),
    "ms.BiasSoftmax": broad(Kind.SOFTMAX, gives="data[:]"),
    "Clip": row(Kind.CLAMP, "data min:low max:high"),
    "Elu": row(Kind.ELU, "data; ~alpha"),
    "Gelu ms.FastGelu ms.BiasGelu": row(Kind.GELU, "data ~bias; ~approximate"),
    "HardSigmoid": row(Kind.HARD_SIGMOID, "data; ~alpha|beta"),
    "HardSwish": row(Kind.HARD_SWISH),
    "LeakyRelu PRelu ms.QLinearLeakyRelu": row(Kind.LEAKY_RELU, "data *~slope; ~alpha"),
    "Softplus": row(Kind.SOFTPLUS),
    "Swish": row(Kind.SILU, "data; ~alpha"),
    "Celu Hardmax Mish Selu Shrink Softsign ThresholdedRelu ms.QuickGelu ms.QLinearSigmoid": row(
        Kind.ACTIVATION, "data *~scales; ~alpha|gamma|axis|bias|lambd"
    ),
    "SwiGLU GeGLU ms.BiasSplitGelu": broad(Kind.ACTIVATION),
    "BatchNormalization": row(
        Kind.BATCH_NORM, "data *~statistics; ~epsilon|momentum|training_mode|spatial|is_test"
    ),
    "InstanceNormalization": row(Kind.INSTANCE_NORM, "data ~scale ~bias; ~epsilon"),
    "GroupNormalization": row(Kind.GROUP_NORM, f"data ~scale ~bias; {_NORM}|num_groups"),
    "ms.GroupNorm": row(
        Kind.GROUP_NORM,
        "data ~scale ~bias; ~epsilon|groups|channels_last activation",
        choice("activation", {0: {}, 1: {"activation": Kind.SILU}}),
    ),
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss": row(
        Kind.REDUCTION,
        "data labels ~weights; reduction ~ignore_index",
        choice(
            "reduction",
            {"none": {"gives": "labels[:], data[:]"}} | dict.fromkeys(("mean", "sum"), _ONE_LOSS),
        ),
    ),
    "LayerNormalization": row(Kind.LAYER_NORM, f"data ~scale ~bias; {_NORM}"),
    "RMSNormalization SimplifiedLayerNormalization": row(Kind.RMS_NORM, f"data ~scale; {_NORM}"),
    **{
        f"ms.Skip{name}": row(kind, f"data *~more; {_NORM}", gives="data[:], -, -, data[:]")
        for name, kind in {
            "LayerNormalization": Kind.LAYER_NORM,
            "SimplifiedLayerNormalization": Kind.RMS_NORM,
        }.items()
    },
    "ms.EmbedLayerNormalization": row(
        Kind.LAYER_NORM,
        "ids ~segments words positions kinds data *~more; ~epsilon|mask_index_type",
        packed("tables", "words", "positions", "kinds"),
        gives="ids[:] data[0], int32: ids[0], ids[:] data[0]",
    ),
    "ms.QEmbedLayerNormalization": row(
        Kind.LAYER_NORM,
        "ids ~segments words positions kinds data *~more; ~epsilon",
        packed("tables", "words", "positions", "kinds"),
        gives="float32: ids[:] data[0], int32: ids[0]",
    ),
    "LpNormalization LRN MeanVarianceNormalization": row(
        Kind.NORMALIZATION, "data; ~axis|axes|epsilon|p|alpha|beta|bias|size"
    ),
    "RotaryEmbedding": _each(
        Kind.ROTARY_EMBEDDING,
        "data *~angles; ~interleaved|num_heads|rotary_embedding_dim|scale|is_packed_batching",
    ),
    "Dropout": row(
        Kind.DROPOUT, "data ~ratio ~training_mode; ~seed|is_test", gives="data[:], bool: data[:]"
    ),
    "MaxPool": _pool(Kind.MAX_POOL),
    "ms.NhwcMaxPool nhwc.MaxPool": _pool(Kind.MAX_POOL)._replace(fixed={"layout": CHANNELS_LAST}),
    "AveragePool": _pool(Kind.AVERAGE_POOL),
    "ms.QLinearAveragePool": _pool(Kind.AVERAGE_POOL, "data *~scales"),
    "LpPool": _pool(Kind.POOL),
    "GlobalMaxPool": row(Kind.MAX_POOL, sizes=1),
    "GlobalLpPool": row(Kind.POOL, "data; ~p", sizes=1),
    "GlobalAveragePool ms.QLinearGlobalAveragePool": row(
        Kind.AVERAGE_POOL, "data *~scales; channels_last", _channels_last, sizes=1
    ),
    "RoiAlign": row(
        Kind.REDUCTION,
        """data boxes ~batch; output_height output_width ~coordinate_transformation_mode|mode
        ~sampling_ratio|spatial_scale""",
        gives="boxes[0] data[1] output_height output_width",
    ),
    "ReduceMax": _reduction(Kind.REDUCE_MAX),
    "ReduceMean": _reduction(Kind.REDUCE_MEAN),
    "ReduceMin": _reduction(Kind.REDUCE_MIN),
    "ReduceProd": _reduction(Kind.REDUCE_PROD),
    "ReduceSum": _reduction(Kind.REDUCE_SUM),
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare": _reduction(Kind.REDUCTION),
    "ArgMax": row(Kind.ARGMAX, "data; axis:axes keepdims ~select_last_index", dtype="int64"),
    "ArgMin": row(Kind.ARGMIN, "data; axis:axes keepdims ~select_last_index", dtype="int64"),
    "CumSum": row(Kind.CUMSUM, "data ~axis; ~exclusive|reverse"),
    "CumProd LogCumSumExp": _each(Kind.REDUCTION, "data ~axis; ~exclusive|reverse"),
    "TopK": row(Kind.TOP_K, "data k:sizes; axis:axes ~largest|sorted"),
    **{
        name: row(
            kind,
            "data scale zero_point; axis:axes block_size output_dtype:dtype ~saturate|precision",
            _dtype_of(like),
            axes=1,
        )
        for name, kind, like in (
            ("QuantizeLinear", Kind.QUANTIZE, "zero_point"),
            ("DequantizeLinear", Kind.DEQUANTIZE, "scale"),
        )
    },
    "DynamicQuantizeLinear": row(Kind.QUANTIZE, gives="uint8: data[:], float32: , uint8: "),
}

_RESIZING = """~mode|nearest_mode|antialias|cubic_coeff_a|exclude_outside|extrapolation_value axes
    coordinate_transformation_mode keep_aspect_ratio_policy"""
_MOVEMENTS = {
    "Cast": row(Kind.CAST, "data; to:dtype ~saturate|round_mode"),
    "CastLike": row(Kind.CAST, "data like; ~saturate|round_mode"),
    "MemcpyFromHost MemcpyToHost": row(Kind.TRANSFER),
    "Shape": row(Kind.SHAPE, "data; start end"),
    "Size": row(Kind.SHAPE, of="all"),
    "ConstantOfShape": row(Kind.FILL, "shape; value", value=0),
    "Range": row(Kind.RANGE, "start end step; ~stash_type"),
    "Reshape": row(
        Kind.RESHAPE,
        "data shape; allowzero",
        choice("allowzero", {0: {"copies_zero": True}, 1: {}}, default=0),
    ),
    "Flatten": row(Kind.RESHAPE, "data; axis:folds_at"),
    "Squeeze": row(Kind.RESHAPE, "data axes:drops", squeezes=True),
    "Unsqueeze ms.ExpandDims": row(Kind.RESHAPE, "data axes:adds"),
    "Transpose": row(Kind.TRANSPOSE, "data; perm:order"),
    "Expand": row(Kind.BROADCAST, "data shape"),
    "Tile": row(Kind.TILE, "data repeats"),
    "Concat": row(Kind.CONCAT, "*data; axis:axes"),
    "ms.QLinearConcat": row(
        Kind.CONCAT, "~a ~b *data; axis:axes", lambda it: it.update(data=it["data"][::3])
    ),
    "ConcatFromSequence": row(
        Kind.CONCAT,
        "data; axis:axes new_axis",
        choice("new_axis", {0: {}, 1: {"kind": Kind.STACK}}),
    ),
    "Split": row(Kind.SPLIT, "data split:sizes; axis:axes ~num_outputs", axes=0),
    "SequenceConstruct": row(Kind.TUPLE, "*data"),
    "SequenceAt": row(Kind.TUPLE_ITEM, "data index"),
    "Slice": row(Kind.SLICE, "data starts ends axes steps"),
    "Gather": row(Kind.GATHER, "data indices; axis:axes"),
    "GatherElements": row(Kind.GATHER, "data indices; axis:axes", gives="indices[:]"),
    "GatherND": row(Kind.GATHER, "data indices; batch_dims:batch_rank", by_coordinates=True),
    "ms.GatherBlockQuantized": row(
        Kind.GATHER,
        "data indices scale zero_point; gather_axis:axes block_size ~quantize_axis bits",
        lambda it: "bits" in it and it.update(gives=NO_SHAPES),
        _dtype_of("scale"),
        block_size=128,
    ),
    "Scatter ScatterElements ScatterND TensorScatter": row(
        Kind.SCATTER, "data ~indices ~updates; ~axis|reduction|mode"
    ),
    "Trilu": row(Kind.TRIANGLE, "data ~k; ~upper"),
    "OneHot": row(Kind.ONE_HOT, "data depth ~values; axis:axes"),
    "Pad": row(Kind.PAD, "data pads|paddings ~value axes; ~mode"),
    "Resize": row(
        Kind.RESIZE,
        f"data ~roi scales sizes; {_RESIZING}",
        unless("keep_aspect_ratio_policy", "stretch"),
        _cropped,
    ),
    "Resize-10 Upsample": row(Kind.RESIZE, "data scales; ~mode"),
    "DepthToSpace": row(Kind.DEPTH_TO_SPACE, "data; blocksize:block ~mode"),
    "SpaceToDepth": row(Kind.SPACE_TO_DEPTH, "data; blocksize:block ~mode"),
    "GridSample": row(
        Kind.RESIZE, "data grid; ~mode|padding_mode|align_corners", gives="data[:2] grid[1:-1]"
    ),
    "NonZero": row(Kind.MOVEMENT, gives="int64: rank(data) ?"),
    "EyeLike ReverseSequence": broad(Kind.MOVEMENT, gives="data[:]"),
    **{
        f"ms.Reorder{end}": row(
            Kind.MOVEMENT,
            "data; channels channels_last",
            choice("channels_last", {0: {"gives": first}, 1: {"gives": last}}, default=0),
        )
        for end, first, last in (  # the channels are padded to a block whose size the CPU sets
            ("Input", "data[0] ? data[2:]", "data[0] ? data[1:-1]"),
            ("Output", "data[0] channels data[2:]", "data[0] data[2:] channels"),
        )
    },
    "RandomNormalLike RandomUniformLike Bernoulli": broad(Kind.FILL, gives="data[:]"),
    "STFT": row(Kind.STFT, "data strides window length; onesided"),
}

_ELEMENTWISE = {
    "Add": _binary(Kind.ADD),
    "Sub": _binary(Kind.SUB),
    "Mul": _binary(Kind.MUL),
    "Div": _binary(Kind.DIV),
    "Pow": _binary(Kind.POW),
    "Mod": row(
        Kind.MOD, "data other; fmod", choice("fmod", {0: {"floors": True}, 1: {}}, default=0)
    ),
    "Max": row(Kind.MAXIMUM, "data *other"),
    "Min": row(Kind.MINIMUM, "data *other"),
    "Sum Mean BitShift BitwiseAnd BitwiseOr BitwiseXor BitwiseNot": row(
        Kind.ELEMENTWISE, "data *other; ~direction"
    ),
    "Acos Acosh Asin Asinh Atan Atanh Cosh Sinh Tan Sign Expm1 Log1p": row(Kind.ELEMENTWISE),
    "ms.QLinearAdd ms.QLinearMul": row(Kind.ELEMENTWISE, "data ~a ~b other *~c"),
    "ms.QLinearWhere": row(Kind.SELECT, "condition data ~a ~b other *~c"),
    "IsInf": row(Kind.ELEMENTWISE, "data; ~detect_negative|detect_positive", dtype="bool"),
    "Floor": row(Kind.ROUND, rounding="down"),
    "Ceil": row(Kind.ROUND, rounding="up"),
    "Round": row(Kind.ROUND),
    "Where": row(Kind.SELECT, "condition data other"),
    **{
        name: _binary(Kind.COMPARE, test=test, dtype="bool")
        for name, test in {
            "Equal": "==",
            "Less": "<",
            "LessOrEqual": "<=",
            "Greater": ">",
            "GreaterOrEqual": ">=",
        }.items()
    },
    **{name: _binary(Kind.LOGICAL, test=name.lower()) for name in ("And", "Or", "Xor", "Not")},
    "If": row(Kind.IF, "condition"),
    "Loop": row(Kind.LOOP, "trips condition *data"),
}


def _names(domain: str, op: str) -> tuple[str, ...]:
    if domain.startswith("com.microsoft"):
        return f"ms.{op}", op
    return (f"nhwc.{op}",) if domain == "com.ms.internal.nhwc" else () if domain else (op,)


TABLE = Table(_PRODUCTS | _LAYERS | _MOVEMENTS | _ELEMENTWISE, ARITHMETIC, key=_names)
