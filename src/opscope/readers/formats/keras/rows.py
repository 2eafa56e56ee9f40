"""The rows for Keras's layers and operations."""

from opscope.ir.decoding import Arguments, Row, broad, row
from opscope.ir.kinds import Kind
from opscope.readers.common.conversions import (
    CHANNELS_LAST,
    LAYOUTS,
    choice,
    fused_activation,
    listed,
    packed,
    starts_then_ends,
)

_FORMAT = "data_format|dim_ordering"
_WINDOW = f"""{_FORMAT} kernel_size|pool_size|filter_length|pool_length:kernel nb_row nb_col
    strides|subsample|subsample_length|stride dilation_rate|atrous_rate:dilations
    padding|border_mode"""
_CONV = f"data; {_WINDOW} activation"
_FILTERS = "filters|nb_filter:channels"
_RECURRENT = """*data; ~initial_state|initial_h|initial_c return_sequences return_state ~activation
    ~recurrent_activation|inner_activation|go_backwards|stateful|unroll|reset_after|consume_less
    ~implementation|unit_forget_bias|zero_output_for_mask|use_cudnn"""

_layout = choice(
    "data_format",
    LAYOUTS | {"th": LAYOUTS["nchw"], "tf": LAYOUTS["nhwc"], "default": LAYOUTS["nhwc"]},
    default="nhwc",
)
_padding = choice(
    "padding", {"valid": {}, "same": {"padding": "same"}, "causal": {"padding": "same"}}
)
_kernel = packed("kernel", "nb_row", "nb_col")


def _transposed(arguments: Arguments) -> None:
    """Keras pads by `kernel // 2` where it is told the padding of the output."""
    if "output_pads" not in arguments:
        arguments.setdefault("padding", "whole strides")
    elif arguments.pop("padding", None):
        kernel, dilations = listed(arguments["kernel"]), listed(arguments.get("dilations", 1))
        pairs = zip(kernel, dilations * (len(kernel) // len(dilations)), strict=True)
        arguments["pads"] = tuple(((taps - 1) * dilation + 1) // 2 for taps, dilation in pairs)


def _pooled(arguments: Arguments) -> None:
    arguments.setdefault("strides", arguments["kernel"])


def _results_of_a_recurrence(arguments: Arguments) -> None:
    arguments["data"] = arguments["data"][0]
    arguments.pop("return_state", None)
    steps = "data[:2]" if arguments.pop("return_sequences", False) else "data[0]"
    if "kernel" in arguments:
        arguments["keeps_steps"] = steps == "data[:2]"
    else:
        arguments["gives"] = f"{steps} units, data[0] units, data[0] units"


def _in_space(sign: int, count: int) -> Row:
    """Return the row of a layer that pads or crops this many axes in space."""

    def convert(arguments: Arguments) -> None:
        given = listed(arguments.pop("amounts"))
        given = (given,) if count == 1 and len(given) == 2 else given
        if count == 2 and len(given) == 4:  # of Keras 1
            given = given[:2], given[2:]
        pairs = [listed(it) * (2 // len(listed(it))) for it in given * (count // len(given))]
        first = 1 if arguments.pop("layout") == CHANNELS_LAST else 2
        arguments["axes"] = tuple(range(first, first + count))
        arguments["pads"] = starts_then_ends([sign * size for pair in pairs for size in pair])

    return row(Kind.PAD, f"data; padding|cropping:amounts {_FORMAT}", _layout, convert)


def _after_the_batch(term: str, first: int) -> Row:
    kind, name = {"shape": (Kind.RESHAPE, "target_shape"), "order": (Kind.TRANSPOSE, "dims")}[term]

    def convert(arguments: Arguments) -> None:
        if name in arguments:
            arguments[term] = first, *listed(arguments.pop(name))
            arguments |= {"copies_zero": True} if kind is Kind.RESHAPE else {}

    return row(kind, f"data; {name} newshape:shape", convert)


def _dot(arguments: Arguments) -> None:
    arguments["data"], arguments["weight"] = arguments["data"]
    axes = listed(arguments["axes"]) * 2
    arguments |= {"axes": axes[0], "weight_axes": axes[1], "batch_axes": 0, "weight_batch_axes": 0}
    arguments["fewest_axes"] = 2


def _merged(arguments: Arguments) -> None:
    mode, axis, dot_axes = (arguments.pop(name, -1) for name in ("mode", "concat_axis", "dot_axes"))
    kinds = {"sum": Kind.ADD, "mul": Kind.MUL, "max": Kind.MAXIMUM, "ave": Kind.ELEMENTWISE}
    arguments["kind"] = (kinds | {"concat": Kind.CONCAT, "dot": Kind.MATMUL})[mode]
    arguments |= {} if mode in kinds else {"axes": axis if mode == "concat" else dot_axes}
    if mode == "dot":
        _dot(arguments)


def _attended(arguments: Arguments) -> None:
    """Sort out query, value and key. A layer that has no settings takes them as one list."""
    if isinstance(arguments["data"], tuple):
        arguments |= dict(zip(("data", "value", "key"), arguments["data"], strict=False))
    arguments.setdefault("key", arguments["value"])
    if "depth" in arguments:
        arguments.setdefault("units", arguments["depth"])


def _pairs(arguments: Arguments) -> None:
    arguments["pads"] = starts_then_ends([size for pair in arguments["pads"] for size in pair])


def _split(arguments: Arguments) -> None:
    if isinstance(places := arguments.pop("places"), tuple):
        lengths = (end - start for start, end in zip((0, *places), places, strict=False))
        arguments["sizes"] = *lengths, -1


def _conv(kind: Kind, more: str, *steps: object, **fixed: object) -> Row:
    first = _layout, _padding, _kernel, fused_activation
    return row(kind, f"{_CONV} {more}", *first, *steps, **fixed)  # type: ignore[arg-type]


def _recurrence(kind: Kind, gates: int) -> Row:
    signature = f"{_RECURRENT} units|output_dim time_major=0"
    return row(kind, signature, _results_of_a_recurrence, gates=gates)


def _reduction(kind: Kind, **fixed: object) -> Row:
    return row(kind, "data axis:axes keepdims; ~ord", **fixed)


def _each_rank(*names: str) -> str:
    return " ".join(name.format(rank) for name in names for rank in (1, 2, 3))


_KEEP_THE_SHAPE = """
    ActivityRegularization Masking AugMix AutoContrast ContrastLimitedAdaptiveHistogramEqualization
    CutMix Equalization MixUp Mosaic RandAugment RandomBrightness RandomColorDegeneration
    RandomColorJitter RandomContrast RandomElasticTransform RandomErasing RandomFlip
    RandomGaussianBlur RandomGrayscale RandomHue RandomInvert RandomPerspective RandomPosterization
    RandomRotation RandomSaturation RandomSharpness RandomShear RandomTranslation RandomZoom
    Solarization"""

LAYERS = {
    "Dense TernaryDense TimeDistributedDense": row(
        Kind.LINEAR, "data; units|output_dim:channels activation ~threshold", fused_activation
    ),
    "EinsumDense": row(
        Kind.EINSUM, "data; equation output_shape:sizes ~bias_axes activation", fused_activation
    ),
    "Dot": row(Kind.MATMUL, "*data; axes ~normalize", _dot),
    _each_rank("Conv{}D", "Convolution{}D", "AtrousConvolution{}D"): _conv(
        Kind.CONV, f"{_FILTERS} groups"
    ),
    _each_rank("DepthwiseConv{}D"): _conv(
        Kind.CONV, "depth_multiplier:multiplier ~groups", multiplier=1
    ),
    _each_rank("SeparableConv{}D", "SeparableConvolution{}D"): _conv(
        Kind.SEPARABLE_CONV, f"{_FILTERS} depth_multiplier:multiplier groups=1", multiplier=1
    ),
    _each_rank("Conv{}DTranspose"): _conv(
        Kind.CONV_TRANSPOSE, f"{_FILTERS} groups output_padding:output_pads", _transposed
    ),
    "Deconvolution2D": _conv(Kind.CONV_TRANSPOSE, f"{_FILTERS} output_shape:sizes"),
    _each_rank("LocallyConnected{}D"): _conv(Kind.CONV, f"{_FILTERS} ~implementation"),
    "SimpleRNN": _recurrence(Kind.RNN, 1),
    "GRU CuDNNGRU": _recurrence(Kind.GRU, 3),
    "LSTM CuDNNLSTM": _recurrence(Kind.LSTM, 4),
    "Bidirectional RNN": broad(Kind.RNN),
    _each_rank("ConvLSTM{}D"): row(
        Kind.CONV_LSTM,
        f"{_RECURRENT} {_WINDOW} {_FILTERS}",
        _layout,
        _padding,
        _kernel,
        _results_of_a_recurrence,
    ),
    "MultiHeadAttention GroupedQueryAttention GroupQueryAttention": row(
        Kind.ATTENTION_LAYER,
        """query:data value key; num_heads|num_query_heads:heads num_key_value_heads:key_heads
        key_dim|head_dim:depth value_dim:units attention_axes:axes output_shape:sizes
        use_gate:gates ~attention_mask|query_mask|value_mask|key_mask|use_causal_mask
        ~return_attention_scores|flash_attention|query_shape|key_shape|value_shape""",
        _attended,
    ),
    "Attention": row(
        Kind.ATTENTION,
        "*data; score_mode=dot ~use_scale|causal|use_causal_mask|return_attention_scores",
        _attended,
    ),
    "AdditiveAttention": broad(Kind.ATTENTION),
    "Embedding ReversibleEmbedding": row(
        Kind.EMBEDDING,
        "indices; embeddings:data output_dim:width ~mask_zero|tie_weights reverse=0",
        gives="indices[:] width",
    ),
    **{
        _each_rank(f"{name}Pooling{{}}D") + f" {name}Pool": row(
            kind, f"data; {_WINDOW}", _layout, _padding, _pooled
        )
        for name, kind in (("Max", Kind.MAX_POOL), ("Average", Kind.AVERAGE_POOL))
    },
    **{
        _each_rank(f"{scope}{name}Pooling{{}}D"): row(
            kind,
            f"data; {_FORMAT} keepdims output_size:sizes",
            _layout,
            sizes=1,
            keepdims=scope == "Adaptive",
        )
        for name, kind in (("Max", Kind.MAX_POOL), ("Average", Kind.AVERAGE_POOL))
        for scope in ("Global", "Adaptive")
    },
    "Activation": row(
        Kind.ACTIVATION,
        "data; activation",
        fused_activation,
        lambda it: it.update(kind=it.pop("activation", Kind.IDENTITY)),
    ),
    "ReLU": broad(Kind.RELU, gives="data[:]"),
    "LeakyReLU LeakyRelu PReLU": broad(Kind.LEAKY_RELU, gives="data[:]"),
    "ELU Elu": broad(Kind.ELU, gives="data[:]"),
    "Gelu": broad(Kind.GELU, gives="data[:]"),
    "HardSigmoid": row(Kind.HARD_SIGMOID),
    "HardSilu": row(Kind.HARD_SWISH),
    "Softplus": row(Kind.SOFTPLUS),
    "Clip": row(Kind.CLAMP, "data x_min:low x_max:high"),
    "ThresholdedReLU SReLU ParametricSoftplus Relu6 Selu Softsign": broad(
        Kind.ACTIVATION, gives="data[:]"
    ),
    "Softmax": row(Kind.SOFTMAX, "data; axis:axes", axes=-1),
    "LogSoftmax": row(Kind.LOG_SOFTMAX, "data; axis:axes"),
    "BatchNormalization BatchNormalizationV1 BatchNormalizationV2 SyncBatchNormalization": broad(
        Kind.BATCH_NORM, gives="data[:]"
    ),
    "LayerNormalization": broad(Kind.LAYER_NORM, gives="data[:]"),
    "GroupNormalization": broad(Kind.GROUP_NORM, gives="data[:]"),
    "RMSNormalization": broad(Kind.RMS_NORM, gives="data[:]"),
    "Normalization UnitNormalization Normalize": broad(Kind.NORMALIZATION, gives="data[:]"),
    f"Dropout AlphaDropout GaussianDropout GaussianNoise {_each_rank('SpatialDropout{}D')}": broad(
        Kind.DROPOUT, gives="data[:]"
    ),
    _KEEP_THE_SHAPE: broad(Kind.UNKNOWN, gives="data[:]"),
    "LayerScale": row(Kind.ELEMENTWISE, "data; ~init_values|projection_dim"),
    "CustomScaleLayer": row(Kind.ELEMENTWISE, "*data; ~scale"),
    "StochasticDepth": row(Kind.DROPOUT, "data; ~drop_path_rate"),
    "Rescaling": broad(Kind.ELEMENTWISE, gives="data[:]"),
    "Flatten": row(Kind.RESHAPE, "data; ~data_format", folds_at=1),
    "Reshape": _after_the_batch("shape", 0),
    "Permute": _after_the_batch("order", 0),
    "RepeatVector": row(Kind.TILE, "data; n", gives="data[0] n data[1]"),
    **{f"ZeroPadding{rank}D": _in_space(1, rank) for rank in (1, 2, 3)},
    **{f"Cropping{rank}D": _in_space(-1, rank) for rank in (1, 2, 3)},
    _each_rank("UpSampling{}D"): row(
        Kind.RESIZE, f"data; size|length:scales {_FORMAT} ~interpolation", _layout
    ),
    "Resizing Resize CenterCrop RandomCrop": row(
        Kind.RESIZE,
        f"""data; size:sizes height width {_FORMAT} ~interpolation|antialias|fill_mode|fill_value
        ~crop_to_aspect_ratio|pad_to_aspect_ratio""",
        _layout,
        packed("sizes", "height", "width"),
    ),
    "Concatenate": row(Kind.CONCAT, "*data; axis:axes", axes=-1),
    "Merge": row(
        Kind.ELEMENTWISE,
        "*data; mode concat_axis dot_axes ~mode_type|output_mask_type|output_shape_type",
        _merged,
    ),
    "Add": row(Kind.ADD, "*data"),
    "Subtract": row(Kind.SUB, "*data"),
    "Multiply": row(Kind.MUL, "*data"),
    "Maximum": row(Kind.MAXIMUM, "*data"),
    "Minimum": row(Kind.MINIMUM, "*data"),
    "Average": row(Kind.ELEMENTWISE, "*data"),
}

OPERATIONS = {
    "Matmul": row(Kind.MATMUL, "data weight"),
    "Einsum": row(Kind.EINSUM, "*data; subscripts:equation"),
    "DotProductAttention": row(
        Kind.ATTENTION,
        "data key value; ~bias|mask scale is_causal:causal ~flash_attention",
        key_axis=1,
        gives="data[:-1] value[-1]",
    ),
    "Absolute": row(Kind.ABS),
    "Negative": row(Kind.NEG),
    "Power": row(Kind.POW, "data other"),
    "TrueDivide": row(Kind.DIV, "data other"),
    "FloorDivide": row(Kind.FLOOR_DIV, "data other"),
    "Mod": row(Kind.MOD, "data other", floors=True),
    "Sign Tan Log1p Expm1": row(Kind.ELEMENTWISE),
    "Floor Ceil Round": row(Kind.ROUND, "data; ~decimals"),
    "Equal NotEqual Less LessEqual Greater GreaterEqual": row(
        Kind.COMPARE, "data other", dtype="bool"
    ),
    "LogicalAnd LogicalOr LogicalNot": row(Kind.LOGICAL, "data other", dtype="bool"),
    "Where": row(Kind.SELECT, "condition data other"),
    "Max Amax": _reduction(Kind.REDUCE_MAX),
    "Min Amin": _reduction(Kind.REDUCE_MIN),
    "Mean": _reduction(Kind.REDUCE_MEAN),
    "Prod": _reduction(Kind.REDUCE_PROD),
    "Sum": _reduction(Kind.REDUCE_SUM),
    "Var": _reduction(Kind.REDUCE_VARIANCE),
    "Std Norm Logsumexp Any All": _reduction(Kind.REDUCTION),
    "Argmax": _reduction(Kind.ARGMAX, dtype="int32"),
    "Argmin": _reduction(Kind.ARGMIN, dtype="int32"),
    "Cumsum": row(Kind.CUMSUM, "data; axis", lambda it: it.pop("axis")),
    "Sort": row(Kind.SORT, "data; axis", lambda it: it.pop("axis")),
    "TopK": row(Kind.TOP_K, "data; k:sizes ~sorted|is_stable", axes=-1),
    "Cast": row(Kind.CAST, "data; dtype"),
    "StopGradient Flip Roll": broad(Kind.MOVEMENT, gives="data[:]"),
    "OnesLike ZerosLike": row(Kind.FILL, gives="data[:]"),
    "ExpandDims": row(Kind.RESHAPE, "data; axis:adds"),
    "Squeeze": row(Kind.RESHAPE, "data; axis:drops", squeezes=True),
    "Transpose": row(Kind.TRANSPOSE, "data; axes:order"),
    "Swapaxes": row(Kind.TRANSPOSE, "data; axis1 axis2", packed("axes", "axis1", "axis2")),
    "Moveaxis Repeat": broad(Kind.MOVEMENT),
    "BroadcastTo": row(Kind.BROADCAST, "data; shape"),
    "Tile": row(Kind.TILE, "data; repeats"),
    "Stack": row(Kind.STACK, "*data; axis:axes"),
    "Unstack": row(Kind.SPLIT, "data; axis:axes ~num", drops=True),
    "Split": row(Kind.SPLIT, "data; indices_or_sections:places axis:axes", _split),
    "GetItem": row(Kind.SLICE, "data; starts ends steps masks"),
    "SlicingOpLambda": broad(Kind.SLICE),
    "Take": row(Kind.GATHER, "data indices; axis", lambda it: it.update(axes=it.pop("axis"))),
    "OneHot": row(Kind.ONE_HOT, "data; num_classes:depth axis:axes sparse=0"),
    "Pad": row(Kind.PAD, "data; pad_width:pads ~mode|constant_values", _pairs),
}

HARMLESS = r"""(?x) dtype | trainable | training | mask(\[\d+\])? | seed | autocast | (use_)?bias
    | (batch_)?input_(shape|dim|dtype|length) | .*(regularizer|constraint|dropout).* | lora_.*
    | quantization_config.*"""
