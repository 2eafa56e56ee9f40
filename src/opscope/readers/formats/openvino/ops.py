"""What opscope knows about OpenVINO's ops."""

from opscope.ir import OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.model import MADE_FROM
from opscope.ir.traits import Effect
from opscope.readers.formats.openvino.meanings import TABLE, TIME

ORIGINALS = "originalLayersNames"
INCIDENTAL = (TIME, ORIGINALS, MADE_FROM, "execOrder")

_ROLES = vocabulary.by_name(
    {
        "input weights bias": """
            Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData
            FullyConnected Deconvolution""",
        "a b": "Add Subtract Multiply Divide Power Maximum Minimum MatMul",
        "input axes": """
            ReduceMean ReduceSum ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 Reduce Squeeze
            Unsqueeze MVN NormalizeL2""",
        "input shape": "Reshape Broadcast",
        "input perm": "Transpose",
        "data indices axis": "Gather",
        "input axis lengths": "Split VariadicSplit",
        "input starts ends steps axes": "Slice",
        "input begin end strides": "StridedSlice",
        "input gamma beta mean variance": "BatchNormInference",
        "input input_low input_high output_low output_high": "FakeQuantize",
        "input hidden cell lengths W R B": "LSTMSequence",
        "input hidden lengths W R B": "GRUSequence RNNSequence",
        "query key value mask scale": "ScaledDotProductAttention",
        "trip_count condition": "Loop",
        "condition": "If",
    }
)
_LOADS, _STORES = ("ReadValue", "MemoryInput"), ("Assign", "MemoryOutput")
_VARIABLE = "variable_id"
_HEADLINE = (
    *(TIME, "runtimePrecision", "primitiveType", MADE_FROM, "kernel", "strides", "dilations"),
    *("pads_begin", "axis", "transpose_a", "transpose_b", "destination_type", "eps", "min", "max"),
    *("approximation_mode", "mode", "levels", "direction"),
)
_NEUTRAL = (
    *(("strides", 1), ("dilations", 1), ("pads_begin", 0), (TIME, "not_executed")),
    *(("transpose_a", False), ("transpose_b", False)),
)


def roles(op: str, operands: int) -> list[str]:
    return _ROLES.get(op, "").split()[:operands]


def traits(domain: str, op: str) -> OpTraits:
    kind = TABLE.kind("", op) or vocabulary.kind(op)
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        incidental=INCIDENTAL,
        shape_operands=(0,) if kind == Kind.SHAPE else (),
        effects=_effects(op, kind),
        carries=(("body", 0),) if kind == Kind.LOOP else (),
        loads=_VARIABLE if op in _LOADS else "",
        stores=_VARIABLE if op in _STORES else "",
    )


def _effects(op: str, kind: str) -> tuple[Effect, ...]:
    if op in _LOADS + _STORES:
        return ("state",)
    if vocabulary.is_random(op):
        return ("random",)
    return () if kind else ("unknown",)
