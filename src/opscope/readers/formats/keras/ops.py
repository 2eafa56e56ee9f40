"""What opscope knows about Keras's layers and operations."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from opscope.ir import OpTraits, TensorType
from opscope.ir.kinds import CATEGORIES
from opscope.readers.common import vocabulary

_KINDS = vocabulary.by_name(
    {
        "conv": "SeparableConv1D SeparableConv2D",
        "conv_transpose": "Conv1DTranspose Conv2DTranspose Conv3DTranspose",
        "linear": "TimeDistributedDense",
        "einsum": "EinsumDense",
        "attention": "GroupedQueryAttention AdditiveAttention",
        "rnn": "SimpleRNN Bidirectional",
        "matmul": "Dot",
        "abs": "Absolute",
        "div": "TrueDivide",
        "slice": "GetItem SlicingOpLambda",
        "reshape": "ExpandDims",
        "tile": "RepeatVector",
        "elementwise": "Average Rescaling",
        "compare": "NotEqual GreaterEqual LessEqual",
    }
)
_PATTERNS = {
    "conv": r"(Atrous|Separable)?Convolution\dD",
    "conv_transpose": r"Deconvolution\dD",
    "average_pool": r"(Global)?AveragePooling\dD",
    "max_pool": r"(Global)?MaxPooling\dD",
    "pad": r"ZeroPadding\dD",
    "slice": r"Cropping\dD",
    "resize": r"UpSampling\dD|Resizing",
}
_PATTERN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_HEADLINE = (
    *("layer", "layer.units", "units", "pool_size", "strides", "padding", "dilation_rate"),
    *("groups", "activation", "num_heads", "key_dim", "rate", "target_shape", "dims", "function"),
    *("equation", "return_sequences", "max_value", "size"),
    *("nb_filter", "subsample", "border_mode", "mode"),  # of Keras 1
)
_NEUTRAL = (
    *(("strides", 1), ("dilation_rate", 1), ("groups", 1), ("padding", "valid")),
    *(("activation", "linear"), ("return_sequences", False)),
    *(("subsample", 1), ("border_mode", "valid")),
)
_KEEPS_THE_SHAPE = ("activation", "normalization")


def _kind(op: str) -> str:
    special = _PATTERN.fullmatch(op)
    return (special and special.lastgroup) or _KINDS.get(op) or vocabulary.kind(op)


def traits(domain: str, op: str) -> OpTraits:
    """Return the traits of a layer. A class from another package is not the one of its name."""
    kind, is_random = ("", False) if domain else (_kind(op), vocabulary.is_random(op))
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        volatile=True,  # a layer is what its author wrote, so it never folds
        effects=("random",) if is_random else () if kind else ("unknown",),
    )


def is_a_lookup(op: str) -> bool:
    return op in ("IntegerLookup", "StringLookup", "TextVectorization")


def has_stored_vocabulary(op: str, own: Mapping[str, Any]) -> bool:
    """Return whether a layer has a vocabulary that its configuration does not hold."""
    return is_a_lookup(op) and isinstance(own.get("vocabulary"), str | None)  # the path of a file


def needs_stored_contents(op: str, own: Mapping[str, Any]) -> bool:
    """Return whether a layer surely has weights or a vocabulary outside its configuration."""
    has_weights = ("conv", "conv_transpose", "linear", "lstm", "gru", "rnn", "embedding")
    return has_stored_vocabulary(op, own) or _kind(op) in has_weights


def weight_roles(op: str, settings: Mapping[str, Any]) -> list[str]:
    """Return the names of a layer's own weights, which an archive only numbers."""
    kind = _kind(op)
    if kind.endswith("_norm"):
        learned = [
            role for role, key in (("gamma", "scale"), ("beta", "center")) if settings.get(key)
        ]
        return [*learned, "moving_mean", "moving_variance"]
    if op.startswith("Separable"):
        return ["depthwise_kernel", "pointwise_kernel", "bias"]
    if kind in ("lstm", "gru", "rnn"):
        return ["kernel", "recurrent_kernel", "bias"]
    if kind in ("conv", "conv_transpose", "linear", "einsum", "attention"):
        return ["kernel", "bias"]
    return ["embeddings"] if kind == "embedding" else []


def result_type(
    op: str, settings: Mapping[str, Any], first: TensorType | None
) -> TensorType | None:
    """Return the type of a result that the file does not state, as it does not the last one's."""
    if not (first and first.shape):
        return None
    if CATEGORIES.get(_kind(op)) in _KEEPS_THE_SHAPE or op == "Dropout":
        return first
    units = settings.get("units") or settings.get("output_dim")
    if op == "Dense" and isinstance(units, int):
        return replace(first, shape=(*first.shape[:-1], units))
    return None
