"""What opscope knows about Keras's layers and operations."""

from collections.abc import Mapping
from typing import Any

from opscope.ir import OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.readers.formats.keras.meanings import TABLE

_WITH_KERNELS = Kind.CONV, Kind.CONV_TRANSPOSE, Kind.SEPARABLE_CONV, Kind.LINEAR
_RECURRENT = Kind.LSTM, Kind.GRU, Kind.RNN, Kind.CONV_LSTM

_HEADLINE = (
    *(
        "layer",
        "layer.units",
        "units",
        "filters",
        "kernel_size",
        "pool_size",
        "strides",
        "padding",
        "dilation_rate",
    ),
    *("groups", "activation", "num_heads", "key_dim", "rate", "target_shape", "dims", "function"),
    *("equation", "return_sequences", "max_value", "size"),
    *("nb_filter", "subsample", "border_mode", "mode"),  # of Keras 1
)
_NEUTRAL = (
    *(("strides", 1), ("dilation_rate", 1), ("groups", 1), ("padding", "valid")),
    *(("activation", "linear"), ("return_sequences", False)),
    *(("subsample", 1), ("border_mode", "valid")),
)


def _kind(op: str) -> Kind:
    return TABLE.kind("", op) or vocabulary.kind(op)


def traits(domain: str, op: str) -> OpTraits:
    """Return the traits of a layer. A class from another package is not the one of its name."""
    kind, is_random = (Kind.UNKNOWN, False) if domain else (_kind(op), vocabulary.is_random(op))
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
    return has_stored_vocabulary(op, own) or _kind(op) in (
        *_WITH_KERNELS,
        *_RECURRENT,
        Kind.EMBEDDING,
    )


def weight_roles(op: str, settings: Mapping[str, Any]) -> list[str]:
    """Return the names of a layer's own weights, which an archive only numbers."""
    kind = _kind(op)
    if kind.endswith("_norm"):
        learned = [
            role for role, key in (("gamma", "scale"), ("beta", "center")) if settings.get(key)
        ]
        return [*learned, "moving_mean", "moving_variance"]
    if kind is Kind.SEPARABLE_CONV:
        return ["depthwise_kernel", "pointwise_kernel", "bias"]
    if kind in _RECURRENT:
        return ["kernel", "recurrent_kernel", "bias"]
    if kind in (*_WITH_KERNELS, Kind.EINSUM, Kind.ATTENTION, Kind.ATTENTION_LAYER):
        return ["kernel", "bias"]
    return ["embeddings"] if kind == Kind.EMBEDDING else []
