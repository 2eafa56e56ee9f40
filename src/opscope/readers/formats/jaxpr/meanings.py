"""What JAX's primitives mean."""

from opscope.ir.decoding import Arguments, Row, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES
from opscope.readers.common.conversions import comparisons
from opscope.readers.formats.xla.meanings import labelled, padded


def _paired_axes(arguments: Arguments) -> None:
    arguments["axes"], arguments["weight_axes"] = arguments.pop("contracting_dims")
    arguments["batch_axes"], arguments["weight_batch_axes"] = arguments.pop("batch_dims", ((), ()))


def _as_labels(arguments: Arguments) -> None:
    """Spell the axes of a convolution as XLA does. JAX lists the two that are not space first."""
    labels = []
    for name, letters in ("lhs_spec", "bf"), ("rhs_spec", "oi"), ("out_spec", "bf"):
        axes = arguments.pop(name)
        label_at = dict(zip(axes, f"{letters}0123456789", strict=False))
        labels.append("".join(label_at[axis] for axis in range(len(axes))))
    arguments["labels"] = "_".join(labels)


def _while_inputs(arguments: Arguments) -> None:
    counts = (int(arguments.pop(name)) for name in ("cond_nconsts", "body_nconsts"))
    arguments["invariants"] = dict(zip(("condition", "body"), counts, strict=True))


def _scan_inputs(arguments: Arguments) -> None:
    arguments["invariants"] = {"body": int(arguments.pop("num_consts"))}
    arguments["carried"] = int(arguments["carried"])


def _transposing(arguments: Arguments) -> None:
    if arguments.pop("dimensions", None):  # it permutes the axes first
        del arguments["shape"]
        arguments |= {"kind": Kind.MOVEMENT, "gives": NO_SHAPES}


def _reduction(kind: Kind) -> Row:
    return row(kind, "data; axes index_dtype:dtype", only_listed=True)


_NAMED_AFTER_THEIR_KIND = "abs cos erf erfc exp log neg rsqrt sin sqrt square tanh"
_UNARY = {
    **{Kind(name): name for name in _NAMED_AFTER_THEIR_KIND.split()},
    Kind.SIGMOID: "logistic",
    Kind.COPY: "copy",
    Kind.IDENTITY: "stop_gradient",
}
_BINARY = {Kind.ADD: "add add_any", Kind.SUB: "sub", Kind.MUL: "mul", Kind.DIV: "div"}
_BINARY |= {Kind.POW: "pow", Kind.MAXIMUM: "max", Kind.MINIMUM: "min"}
_WINDOW = "window_strides:strides padding"

_ROWS = {
    **{names: row(kind) for kind, names in _UNARY.items()},
    **{names: row(kind, "data other; out_dtype:dtype") for kind, names in _BINARY.items()},
    **{
        name: row(Kind.COMPARE, "data other", test=test, dtype="bool")
        for name, test in comparisons("eq ne lt le gt ge").items()
    },
    "dot_general": row(
        Kind.MATMUL,
        "data weight; contracting_dims batch_dims preferred_element_type:dtype",
        _paired_axes,
    ),
    "conv_general_dilated": row(
        Kind.CONV,
        f"""data weight; lhs_spec rhs_spec out_spec {_WINDOW} rhs_dilation:dilations
        lhs_dilation:data_dilations feature_group_count:groups batch_group_count
        preferred_element_type:dtype ~lhs_shape|rhs_shape""",
        _as_labels,
        labelled,
        padded,
        skips_padding=True,
    ),
    """cholesky custom_linear_solve eig eigh fft lu qr ragged_dot ragged_dot_general svd
    triangular_solve""": broad(Kind.CONTRACTION),
    "integer_pow": row(Kind.POW, "data; y:other"),
    "clamp": row(Kind.CLAMP, "low data high"),
    "select_n": row(Kind.SELECT, "condition other data"),
    "round": row(Kind.ROUND, "data; ~rounding_method"),
    "and or not xor": broad(Kind.LOGICAL),
    """acos acosh asin asinh atan atan2 atanh cbrt ceil clz complex conj cosh digamma eq_to erf_inv
    exp2 expm1 floor imag is_finite le_to lgamma log1p lt_to nextafter population_count real rem
    shift_left shift_right_arithmetic shift_right_logical sign sinh tan random_bits random_fold_in
    random_seed random_split rng_bit_generator rng_uniform threefry2x32""": broad(Kind.ELEMENTWISE),
    "reduce_sum": _reduction(Kind.REDUCE_SUM),
    "reduce_max": _reduction(Kind.REDUCE_MAX),
    "reduce_min": _reduction(Kind.REDUCE_MIN),
    "reduce_prod": _reduction(Kind.REDUCE_PROD),
    "reduce_and reduce_or reduce_xor": _reduction(Kind.REDUCE),
    "argmax": _reduction(Kind.ARGMAX),
    "argmin": _reduction(Kind.ARGMIN),
    "reduce_window_max reduce_window_min reduce_window_sum": row(
        Kind.REDUCE_WINDOW,
        f"""data; {_WINDOW} window_dimensions:kernel window_dilation:dilations
        base_dilation=1""",
        padded,
        layout="*",
    ),
    "cumsum": broad(Kind.CUMSUM),
    """cumlogsumexp cummax cummin cumprod reduce reduce_window select_and_gather_add
    select_and_scatter_add""": broad(Kind.REDUCTION),
    "sort": broad(Kind.SORT),
    "top_k approx_top_k": broad(Kind.TOP_K),
    "broadcast_in_dim": row(
        Kind.BROADCAST, "data; broadcast_dimensions:axes ~shape", axes=(), gives=NO_SHAPES
    ),
    "convert_element_type": row(Kind.CAST, "data; new_dtype:dtype ~weak_type"),
    "name pvary pbroadcast": row(Kind.IDENTITY, "data; ~name|axes"),
    "reshape": row(Kind.RESHAPE, "data; new_sizes:shape dimensions", _transposing),
    "squeeze": row(Kind.RESHAPE, "data; dimensions:drops"),
    "transpose": row(Kind.TRANSPOSE, "data; permutation:order"),
    "concatenate": row(Kind.CONCAT, "*data; dimension:axes"),
    "stack": row(Kind.STACK, "*data; axis:axes"),
    "split": row(Kind.SPLIT, "data; axis:axes sizes"),
    "unstack": row(Kind.SPLIT, "data; axis:axes", drops=True),
    "tile": row(Kind.TILE, "data; reps:repeats"),
    "slice": row(Kind.SLICE, "data; start_indices:starts limit_indices:ends strides:steps"),
    "dynamic_slice get": broad(Kind.SLICE),
    "gather": broad(Kind.GATHER),
    """dynamic_update_slice scatter scatter-add scatter-sub scatter-mul scatter-min scatter-max
    swap addupdate""": broad(Kind.SCATTER),
    "pad": broad(Kind.PAD),
    "iota": broad(Kind.RANGE),
    "axis_index": broad(Kind.SHAPE),
    "optimization_barrier random_wrap random_unwrap": broad(Kind.BITCAST),
    "bitcast_convert_type rev new_ref freeze": broad(Kind.MOVEMENT),
    "reduce_precision": broad(Kind.QUANTIZATION),
    """jit pjit xla_call closed_call core_call named_call remat remat2 checkpoint custom_jvp_call
    custom_vjp_call custom_vjp_call_jaxpr""": broad(Kind.CALL),
    "cond": broad(Kind.IF),
    "while": row(Kind.LOOP, "*~state; cond_nconsts body_nconsts", _while_inputs),
    "scan": row(
        Kind.LOOP,
        """*~state; length:trips num_consts num_carry:carried
        ~reverse|unroll|linear|_split_transpose""",
        _scan_inputs,
    ),
    "psum psum2 psum_invariant pmax pmin": broad(Kind.ALL_REDUCE),
    "all_gather all_gather_invariant": broad(Kind.ALL_GATHER),
    "reduce_scatter": broad(Kind.REDUCE_SCATTER),
    "all_to_all ragged_all_to_all": broad(Kind.ALL_TO_ALL),
    "ppermute device_put": broad(Kind.TRANSFER),
    "shard_map xla_pmap reshard sharding_constraint": broad(Kind.COMMUNICATION),
}

# Hints to a compiler, and notes on where a result goes.
TABLE = Table(_ROWS, {}, harmless="precision|accuracy|(out_)?sharding")
