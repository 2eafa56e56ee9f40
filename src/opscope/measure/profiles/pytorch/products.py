"""Tells a trace of a deeper or shallower model by its matmuls, convolutions and attention."""

from collections.abc import Sequence

from opscope.measure.profiles.pytorch.calls import Call
from opscope.measure.profiles.pytorch.graph import Match
from opscope.measure.profiles.timings import category_of, is_product
from opscope.support.words import plural, quoted

_FAST_PATHS = ("aten::_transformer_encoder_layer_fwd", "aten::_native_multi_head_attention")
_ANOTHER_MODEL = "seems to be a profile of another model"


def fault_in(calls: Sequence[Call], match: Match) -> str:
    """Return why these calls are no pass through the graph, or nothing if they may be one."""
    absent = [(type, node) for type, node in match.absent if is_product(type)]
    fast = next((it for it in calls if it.event.name in _FAST_PATHS), None)
    if absent and fast:
        return (
            f"PyTorch ran its fast path {quoted(fast.event.name)} in place of the model's ops; "
            "call torch.backends.mha.set_fastpath_enabled(False) before you profile"
        )
    products = [at for at, it in enumerate(calls) if is_product(it.type) and not it.is_opened]
    foreign = [at for at in products if not match.nodes[at]]
    own = {calls[at].type for at in products if match.nodes[at]} | {type for type, _ in absent}
    if absent and any(calls[at].type not in own for at in foreign):
        return ""  # a device may run several ops of one type as one of another
    counts = (
        f"{_ANOTHER_MODEL}: a run has {plural(len(products), 'matrix product')}, "
        f"and the model has {len(products) - len(foreign) + len(absent):,}"
    )
    if len(foreign) < len(absent):
        return counts
    # Before the model and after it, the program may compute what it likes.
    layers = [at for at, node in enumerate(match.nodes) if node and is_layer(calls[at].type)]
    is_inside = layers and any(layers[0] < at < layers[-1] for at in foreign)
    return counts if is_inside and len(foreign) > len(absent) else ""


def is_layer(type: str) -> bool:
    """Return whether ops of a type are rare outside models, unlike casts and arithmetic."""
    return type == "embedding" or category_of(type) in (
        "contraction",
        "activation",
        "normalization",
    )
