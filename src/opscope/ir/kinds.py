"""The kinds of op: one vocabulary for what an op does, whichever framework it is from."""

from enum import StrEnum
from typing import Literal, Self

Category = Literal[
    "contraction",
    "activation",
    "normalization",
    "reduction",
    "movement",
    "elementwise",
    "control",
    "communication",
    "quantization",
]

_ANY = "data dtype like activation activation_bound tables tupled over_time lifted fewest_axes"
"""Any op may have these terms.

Its results have a `dtype`, or one `like` an operand's, and an `activation` is fused into it, which
may stop at an `activation_bound`. It looks rows up in `tables`. A `tupled` op returns its results
as one value. One that is `over_time` applies itself to each step along the second axis. Its
operands are `lifted` to a rank as images of one pixel, and its results get further axes of size 1
up to the `fewest_axes`.
"""

_PRODUCT = """weight bias scale axes weight_axes batch_axes weight_batch_axes transposes_data
    transposes_weight depth channels flattens weight_scale weight_zero_point bits batch_inside"""
"""A product sums over `axes` and `weight_axes`. With a `depth`, its weight may be packed.

`batch_inside` says of each factor whether its matrices lie along its first and last axes.
"""

_WINDOW = "layout kernel strides dilations pads padding rounding sizes keepdims"
"""A layout names axes: C for channels, and digits or one * for space. `pads` has all starts first.

`padding` may be "same", or "whole strides" for a transposed kernel that is at least a stride long.
`rounding` may be "up", or "up, inside", which drops a window that starts in the padding.
`sizes` are those of the result, where the op is told them.
"""

_CONV = f"""{_WINDOW} weight bias groups channels multiplier weight_layout result_layout
    data_dilations output_pads skips_padding pooled low high"""
"""A weight's layout has O and I for the channels out and in, and G for groups that stand apart."""

_ATTENTION = "key value mask scale causal past_key heads key_heads key_axis"
_RECURRENCE = "weights depth units gates directions layers"
_REDUCTION = "axes keepdims only_listed initial"
"""A reduction without `axes` is over all, unless it is over those `only_listed`."""

_BINARY = "other axes"
"""With `axes`, the first axis of `other` lines up with that one of `data`."""

_LOOP = "trips condition sliced axes span invariants carried"
"""`invariants` says by role how many of a body's first inputs are the same in each trip.

They are also the loop's first operands. Only the first `carried` outputs go on to the next trip.
"""

_STORAGE = "scale zero_point axes block_size storage"


class Kind(StrEnum):
    """What an op computes. Each row has its word, its category and the terms that describe it.

    A category is also a kind, for the ops that fit no narrower one.
    """

    category: Category | None
    terms: frozenset[str]

    def __new__(cls, word: str, category: Category | None = None, terms: str = "") -> Self:
        kind = str.__new__(cls, word)
        kind._value_, kind.category = word, category
        kind.terms = frozenset(f"{_ANY} {terms}".split())
        return kind

    UNKNOWN = ""
    DROPOUT = "dropout"
    STFT = "stft", None, "layout kernel strides window length onesided"

    CONTRACTION = "contraction", "contraction"
    MATMUL = "matmul", "contraction", _PRODUCT
    LINEAR = "linear", "contraction", _PRODUCT
    GROUPED_MATMUL = "grouped_matmul", "contraction", "weight"
    EINSUM = "einsum", "contraction", "equation path sizes"
    CONV = "conv", "contraction", _CONV
    CONV_TRANSPOSE = "conv_transpose", "contraction", _CONV
    SEPARABLE_CONV = "separable_conv", "contraction", _CONV
    CONV_GRADIENT = "conv_gradient", "contraction", "weight gradient transposed wanted layout"
    ATTENTION = "attention", "contraction", _ATTENTION
    ATTENTION_GRADIENT = "attention_gradient", "contraction", "key gradient"
    SELF_ATTENTION = "self_attention", "contraction", "weight past_key widths"
    ATTENTION_LAYER = "attention_layer", "contraction", f"{_ATTENTION} axes depth units gates sizes"
    RNN = "rnn", "contraction", _RECURRENCE
    GRU = "gru", "contraction", _RECURRENCE
    LSTM = "lstm", "contraction", _RECURRENCE
    CONV_LSTM = "conv_lstm", "contraction", f"{_WINDOW} channels keeps_steps directions"
    RNN_GRADIENT = "rnn_gradient", "contraction", _RECURRENCE

    ACTIVATION = "activation", "activation"
    CLAMP = "clamp", "activation", "low high"
    ELU = "elu", "activation"
    ERF = "erf", "activation"
    ERFC = "erfc", "activation"
    GELU = "gelu", "activation"
    HARD_SIGMOID = "hard_sigmoid", "activation"
    HARD_SWISH = "hard_swish", "activation"
    LEAKY_RELU = "leaky_relu", "activation"
    RELU = "relu", "activation"
    SIGMOID = "sigmoid", "activation"
    SILU = "silu", "activation"
    SOFTPLUS = "softplus", "activation"
    TANH = "tanh", "activation"
    SOFTMAX = "softmax", "activation", "axes scale flattens"
    LOG_SOFTMAX = "log_softmax", "activation", "axes scale flattens"

    NORMALIZATION = "normalization", "normalization"
    BATCH_NORM = "batch_norm", "normalization"
    GROUP_NORM = "group_norm", "normalization"
    INSTANCE_NORM = "instance_norm", "normalization"
    LAYER_NORM = "layer_norm", "normalization"
    RMS_NORM = "rms_norm", "normalization"

    REDUCTION = "reduction", "reduction", _REDUCTION
    REDUCE = "reduce", "reduction", _REDUCTION
    REDUCE_MAX = "reduce_max", "reduction", _REDUCTION
    REDUCE_MEAN = "reduce_mean", "reduction", _REDUCTION
    REDUCE_MIN = "reduce_min", "reduction", _REDUCTION
    REDUCE_PROD = "reduce_prod", "reduction", _REDUCTION
    REDUCE_SUM = "reduce_sum", "reduction", _REDUCTION
    REDUCE_VARIANCE = "reduce_variance", "reduction", _REDUCTION
    ARGMAX = "argmax", "reduction", _REDUCTION
    ARGMIN = "argmin", "reduction", _REDUCTION
    CUMSUM = "cumsum", "reduction"
    SORT = "sort", "reduction"
    TOP_K = "top_k", "reduction", "axes sizes"
    POOL = "pool", "reduction", _WINDOW
    AVERAGE_POOL = "average_pool", "reduction", _WINDOW
    MAX_POOL = "max_pool", "reduction", _WINDOW
    REDUCE_WINDOW = "reduce_window", "reduction", _WINDOW

    MOVEMENT = "movement", "movement", _WINDOW
    IDENTITY = "identity", "movement"
    COPY = "copy", "movement", "device"
    CAST = "cast", "movement", "device"
    BITCAST = "bitcast", "movement"
    CONSTANT = "constant", "movement"
    FILL = "fill", "movement", "shape value"
    RANGE = "range", "movement", "start end step"
    SHAPE = "shape", "movement", "start end index of"
    RESHAPE = (
        "reshape",
        "movement",
        "shape shape_of copies_zero adds drops squeezes merges folds_at",
    )
    TRANSPOSE = "transpose", "movement", "order axes"
    BROADCAST = "broadcast", "movement", "shape axes"
    TILE = "tile", "movement", "repeats"
    CONCAT = "concat", "movement", "axes"
    STACK = "stack", "movement", "axes"
    SPLIT = "split", "movement", "axes sizes length count drops"
    SLICE = "slice", "movement", "axes starts ends steps sizes index drops masks"
    GATHER = (
        "gather",
        "movement",
        "indices axes batch_rank by_coordinates scale zero_point block_size bits",
    )
    EMBEDDING = "embedding", "movement", "indices"
    SCATTER = "scatter", "movement"
    TRIANGLE = "triangle", "movement"
    ONE_HOT = "one_hot", "movement", "axes depth"
    PAD = "pad", "movement", "pads pad_order axes"
    RESIZE = "resize", "movement", "layout axes sizes scales"
    DEPTH_TO_SPACE = "depth_to_space", "movement", "layout block"
    SPACE_TO_DEPTH = "space_to_depth", "movement", "layout block"
    BATCH_TO_SPACE = "batch_to_space", "movement", "block pads pad_order"
    SPACE_TO_BATCH = "space_to_batch", "movement", "block pads pad_order"
    TUPLE = "tuple", "movement"
    TUPLE_ITEM = "tuple_item", "movement", "index"

    ELEMENTWISE = "elementwise", "elementwise", _BINARY
    ADD = "add", "elementwise", f"{_BINARY} scale"
    SUB = "sub", "elementwise", f"{_BINARY} scale"
    MUL = "mul", "elementwise", _BINARY
    DIV = "div", "elementwise", _BINARY
    FLOOR_DIV = "floor_div", "elementwise", _BINARY
    MOD = "mod", "elementwise", f"{_BINARY} floors"
    POW = "pow", "elementwise", _BINARY
    MAXIMUM = "maximum", "elementwise", _BINARY
    MINIMUM = "minimum", "elementwise", _BINARY
    SQUARED_DIFFERENCE = "squared_difference", "elementwise", _BINARY
    COMPARE = "compare", "elementwise", f"{_BINARY} test"
    LOGICAL = "logical", "elementwise", f"{_BINARY} test"
    SELECT = "select", "elementwise", "condition other"
    AFFINE = "affine", "elementwise", "scale bias adds_first"
    ABS = "abs", "elementwise"
    COS = "cos", "elementwise"
    EXP = "exp", "elementwise"
    IS_NAN = "is_nan", "elementwise"
    LOG = "log", "elementwise"
    NEG = "neg", "elementwise"
    RECIPROCAL = "reciprocal", "elementwise"
    ROUND = "round", "elementwise", "rounding"
    RSQRT = "rsqrt", "elementwise", "offset"
    SIN = "sin", "elementwise"
    SQRT = "sqrt", "elementwise"
    SQUARE = "square", "elementwise"
    ROTARY_EMBEDDING = "rotary_embedding", "elementwise"

    CONTROL = "control", "control", "closes_a_cycle"
    CALL = "call", "control", "fused"
    IF = "if", "control", "condition taken"
    LOOP = "loop", "control", _LOOP
    SCAN = "scan", "control"
    LOOP_NEST = "loop_nest", "control", "maps reduces"
    SWITCH = "switch", "control"
    MERGE = "merge", "control"

    COMMUNICATION = "communication", "communication"
    ALL_GATHER = "all_gather", "communication"
    ALL_REDUCE = "all_reduce", "communication"
    ALL_TO_ALL = "all_to_all", "communication"
    REDUCE_SCATTER = "reduce_scatter", "communication"
    TRANSFER = "transfer", "communication"

    QUANTIZATION = "quantization", "quantization"
    QUANTIZE = "quantize", "quantization", _STORAGE
    DEQUANTIZE = "dequantize", "quantization", _STORAGE


_BY_WORD = {kind.value: kind for kind in Kind}


def kind_named(word: str) -> Kind:
    """Return the kind for a word of `OpTraits.kind`, in which a user may have written anything."""
    return _BY_WORD.get(word, Kind.UNKNOWN)
