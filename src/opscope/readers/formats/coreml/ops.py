"""What opscope knows about the ops of ML programs and the layers of neural networks."""

import re

from opscope.ir import OpTraits
from opscope.ir.traits import Effect
from opscope.readers.common import vocabulary

_KINDS = vocabulary.by_name(
    {
        "linear": "innerProduct",
        "matmul": "batchedMatmul",
        "lstm": "uniDirectionalLSTM biDirectionalLSTM",
        "rnn": "simpleRecurrent",
        "normalization": "mvn l2normalize l2_norm local_response_norm",
        "hard_sigmoid": "sigmoid_hard",
        "activation": "clampedReLU clamped_relu scaled_tanh linear_activation",
        "div": "real_div",
        "reshape": "expand_dims expandDims flatten2d flattenTo2D rankPreservingReshape",
        "slice": "slice_by_index slice_by_size sliceBySize crop",
        "select": "select",
        "fill": "fill fill_like",
        "pad": "padding constantPad",
        "constant": "loadConstant",
        "gather": "gather_along_axis gatherAlongAxis",
        "resize": """
            resizeBilinear resize_bilinear resize_nearest_neighbor upsample_bilinear
            upsample_nearest_neighbor""",
        "range": "range_1d",
        "shape": "getShape",
        "compare": "greater_equal less_equal not_equal greaterEqual lessEqual notEqual",
        "elementwise": "unary bias average",
        "if": "branch",
        "control": "loopBreak loopContinue",
        "dequantize": """
            constexpr_affine_dequantize constexpr_blockwise_shift_scale constexpr_lut_to_dense""",
        "cast": "constexpr_cast",
    }
)
_VARIANT = re.compile(r"(Broadcastable|ND|Static|Dynamic)$")
_WRITES = {"coreml_update_state": ("state",), "write_state": ("input",)}
_CUSTOM = ("custom", "custom_layer", "customModel", "linkedModel")
_HEADLINE = (
    *("function", "type", "kernel_sizes", "kernelSize", "strides", "stride", "pad", "dilations"),
    *("groups", "nGroups", "axis", "axes", "perm", "shape", "targetShape", "epsilon", "mode"),
    *("dtype", "transpose_x", "transpose_y"),
)
_NEUTRAL = (
    *((name, 1) for name in ("strides", "stride", "dilations", "groups", "nGroups")),
    *(("pad", 0), ("transpose_x", False), ("transpose_y", False)),
)


def traits(domain: str, op: str) -> OpTraits:
    plain = _VARIANT.sub("", op)
    kind = _KINDS.get(plain) or vocabulary.kind(plain)
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        shape_operands=(0,) if kind == "shape" else (),
        volatile=kind == "control",
        writes=_WRITES.get(op, ()),
        effects=_effects(op),
        carries=(("body", 0),) if kind == "loop" else (),
    )


def _effects(op: str) -> tuple[Effect, ...]:
    if op in _WRITES or op == "read_state":
        return ("state",)
    if op in _CUSTOM:
        return ("unknown",)
    return ("random",) if vocabulary.is_random(op) or op == "categoricalDistribution" else ()
