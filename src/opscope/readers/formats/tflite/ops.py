"""What opscope knows about TFLite's ops."""

from opscope.ir import OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.traits import Effect
from opscope.readers.formats.tflite import schema
from opscope.readers.formats.tflite.meanings import TABLE

CUSTOM = "custom"
"""The domain of the ops that are not built in."""

_STATEFUL = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "HASHTABLE", "CALL_ONCE")
_OPAQUE = ("DELEGATE", "STABLEHLO_CUSTOM_CALL")
_WRITES = {
    **dict.fromkeys(("ASSIGN_VARIABLE", "HASHTABLE_IMPORT"), (0,)),
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), (18, 19)),
    **dict.fromkeys(("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "SVDF"), (4,)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (35, 36, 37, 38),
    "BIDIRECTIONAL_SEQUENCE_RNN": (4, 8),
}
_SHAPE_ONLY = ("SHAPE", "RANK", "ZEROS_LIKE")

_HEADLINE = (
    *("name", "filter_size", "stride", "dilation", "padding", "depth_multiplier", "axis"),
    *("num_splits", "alpha", "beta", "adj_x", "adj_y", "fused_activation_function"),
)
_NEUTRAL: tuple[tuple[str, int | str], ...] = (
    *((name, 1) for name in ("stride", "dilation", "depth_multiplier", "beta")),
    *(("adj_x", False), ("adj_y", False), ("fused_activation_function", "NONE")),
)

_GATES = ("input", "forget", "cell", "output")
_LSTM = (
    "input",
    *(f"{source}_to_{gate}" for source in ("input", "recurrent") for gate in _GATES),
    *(f"cell_to_{gate}" for gate in ("input", "forget", "output")),
    *(f"{gate}_bias" for gate in _GATES),
    *("projection", "projection_bias", "output_state", "cell_state"),
    *(f"{gate}_layer_norm" for gate in _GATES),
)
_ROLES = {
    **dict.fromkeys(("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D"), "input filter bias"),
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), " ".join(_LSTM)),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV", "POW", "MAXIMUM", "MINIMUM"), "lhs rhs"),
    **dict.fromkeys(("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "BATCH_MATMUL"), "lhs rhs"),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "EXPAND_DIMS"), "input axis"),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), "input paddings value"),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), "input size"),
    **dict.fromkeys(("RESHAPE", "BROADCAST_TO"), "input shape"),
    "FULLY_CONNECTED": "input weights bias",
    "TRANSPOSE_CONV": "output_shape filter input bias",
    "TRANSPOSE": "input perm",
    "SLICE": "input begin size",
    "STRIDED_SLICE": "input begin end strides",
    "SPLIT": "axis input",
    "GATHER": "params indices",
    "PRELU": "input alpha",
    "IF": "cond",
}


def roles(op: str, operands: int) -> list[str]:
    return _ROLES.get(op, "").split()[:operands]


def traits(domain: str, op: str) -> OpTraits:
    """Return what an op does. One that is custom, or newer than the schema, may do anything."""
    if domain == CUSTOM or op not in schema.members("BuiltinOperator").values():
        return OpTraits(family=vocabulary.family_of_kind(vocabulary.kind(op)), effects=("unknown",))
    kind = TABLE.kind("", op) or vocabulary.kind(op.removeprefix("STABLEHLO_"))
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        shape_operands=(0,) if op in _SHAPE_ONLY else (),
        writes=_WRITES.get(op, ()),
        effects=_effects(op),
        carries=(("body", 0),) if kind == Kind.LOOP else (),
    )


def _effects(op: str) -> tuple[Effect, ...]:
    if op.startswith(_STATEFUL) and op != "HASHTABLE_LOOKUP":  # its table is two operands
        return ("state",)
    if op in _OPAQUE:
        return ("unknown",)
    return ("random",) if vocabulary.is_random(op) else ()
