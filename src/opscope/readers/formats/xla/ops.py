"""What opscope knows about the ops of HLO and StableHLO, and of the MLIR dialects around them."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from opscope.ir import Attribute, Dim, Family, OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.traits import Effect
from opscope.readers.formats.xla import meanings
from opscope.readers.formats.xla.meanings import DIALECTS as DIALECTS
from opscope.readers.formats.xla.meanings import base_name as base_name

APPLIES = "applies"
"""The attribute that names the one op in the body of a reduction."""

CONTAINS = "contains"
"""The attribute that lists the types of op in a fusion."""


CONSTRAINT = "sharding_constraint"
"""How the name ends that JAX gives to such an op."""

PARTITIONED = "is_partitioned"
"""The key of `Model.metadata` that says that a module's shapes are those on one device."""

INCIDENTAL = ("origin", "statistics")
"""The attributes that only say where an op came from, or what a profile measured."""

_COLOURS: dict[str, Family] = {"clamp": "elementwise", "fusion": "other"}
_COLLECTIVES = re.compile(r"all_(gather|reduce|to_all)|reduce_scatter|collective_.*|ragged_all.*")
_EFFECTS: dict[Effect, re.Pattern[str]] = {
    "random": re.compile(r"rng.*"),
    "communication": re.compile(rf"{_COLLECTIVES.pattern}|send|recv"),
    "state": re.compile(r"(replica|partition)_id"),
    "io": re.compile(r"infeed|outfeed"),
    "unknown": re.compile(r"custom_call"),
}
_CHANNELS = ("channel_id", "channel_handle")
_CHANNEL_NUMBER = re.compile(r"handle = [1-9]\d*")
_NEVER_FOLDED = ("call", "after_all")
_CONSTANT = re.compile(r"(?i)(?:^|\.)(?:constant(?:\.\w+)?|(?:pseudo_q?)?const|literal|no_value)$")
_STRETCHES = ("broadcast", "broadcast_in_dim", "reshape")
_COMBINERS = ("reduce", "reduce_window", "scatter", "all_reduce", "reduce_scatter", "map")

_CONTRACTION = ("lhs_contracting", "rhs_contracting", "lhs_batch", "rhs_batch")
_HEADLINE = (
    *(APPLIES, CONTAINS, "callee", "call_target_name", "custom_call_target", "name", "kind"),
    *("contracting_dims", "batching_dims"),
    *(f"{side}_dims" for side in _CONTRACTION),
    *("comparison_direction", "direction", "dimensions", "dimension", "iota_dimension", "k"),
    *("permutation", "slice", "slice_sizes", "dynamic_slice_sizes", "index"),
    *("window_dimensions", "size", "window_strides", "stride", "padding", "pad"),
    *("lhs_dilation", "lhs_dilate", "rhs_dilation", "rhs_dilate", "feature_group_count"),
    *("edge_padding_low", "edge_padding_high", "replica_groups", "sharding", "manual_axes"),
)
_NEUTRAL = (
    *((name, 1) for name in ("window_strides", "stride", "feature_group_count")),
    *((f"{side}_{word}", 1) for side in ("lhs", "rhs") for word in ("dilation", "dilate")),
)
_GLOBAL_IDS = (("use_global_device_ids", False),)
_DEFAULTS: dict[str, tuple[tuple[str, bool | int | str], ...]] = {
    **dict.fromkeys(("all_gather", "all_reduce", "reduce_scatter"), _GLOBAL_IDS),
    **dict.fromkeys(("send", "recv"), (("is_host_transfer", False),)),
    "cholesky": (("lower", False),),
    "convolution": (("feature_group_count", 1), ("batch_group_count", 1)),
    "custom_call": (
        ("has_side_effect", False),
        ("custom_call_has_side_effect", False),
        ("backend_config", ""),
    ),
    "gather": (("indices_are_sorted", False),),
    "scatter": (("indices_are_sorted", False), ("unique_indices", False)),
    "sort": (("is_stable", False),),
}
_WINDOWED = ("convolution", "reduce_window", "select_and_scatter")
_WINDOW_DEFAULTS = (
    *((name, 1) for name, _ in _NEUTRAL if name != "feature_group_count"),
    *(("base_dilations", 1), ("window_dilations", 1), ("window_reversal", False)),
)
# The first input of a `for` loop's body is its counter, and a condition first returns its verdict.
_CARRIES = {
    **dict.fromkeys(("scf.for", "affine.for"), (("body", 1),)),
    "scf.while": (("condition", -1), ("body", 0)),
}
_ROLES = {
    **dict.fromkeys(("dot", "dot_general", "convolution", "compare"), ("lhs", "rhs")),
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "power"), ("lhs", "rhs")),
    **dict.fromkeys(("maximum", "minimum", "remainder", "and", "or", "xor"), ("lhs", "rhs")),
    "select": ("pred", "on_true", "on_false"),
    "clamp": ("min", "operand", "max"),
    "pad": ("operand", "padding_value"),
    "gather": ("operand", "indices"),
    "scatter": ("input", "indices", "updates"),
    "select_and_scatter": ("operand", "source", "init"),
    **dict.fromkeys(("reduce", "reduce_window"), ("input", "init")),
}


@lru_cache(maxsize=1024)
def is_constant(op: str) -> bool:
    return bool(_CONSTANT.search(op))


@lru_cache(maxsize=1024)
def roles(op: str, operands: int) -> tuple[str, ...]:
    known = _ROLES.get(base_name(op), ())
    return known if len(known) == operands else ()


def dynamic_sizes(shape: Sequence[Dim] | None) -> list[str]:
    """Return a type's details for the sizes that may vary, which are not merely unknown."""
    if shape is None:
        return ["any rank"]
    return [
        f"size {axis} {size or 'dynamic'}"
        for axis, size in enumerate(shape)
        if not isinstance(size, int)
    ]


def channel(attributes: Mapping[str, object]) -> dict[str, Attribute]:
    """Return what an op's channel means, apart from its number, which only has to be unique."""
    if handle := attributes.get("channel_handle"):
        return {"channel": _CHANNEL_NUMBER.sub("handle > 0", str(handle))}
    return {"channel": True} if "channel_id" in attributes else {}


def traits(domain: str, op: str) -> OpTraits:
    dialect, base = op.rpartition(".")[0], base_name(op)
    kind = Kind.CONSTANT if is_constant(op) else meanings.kind(op) or vocabulary.kind(base)
    family = _COLOURS.get(base) or vocabulary.family_of_kind(kind)
    if dialect and dialect not in DIALECTS:
        return OpTraits(
            kind=kind,
            family=family,
            volatile=bool(kind) and family not in ("shape", "elementwise"),
            effects=() if kind else ("unknown",),
            carries=_CARRIES.get(op, ()),
        )
    is_loop = base == "while" or (base in _COMBINERS and base != "map")
    return OpTraits(
        kind=kind,
        family=family,
        short_name=op.rpartition(".")[2] if dialect else "",
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        defaults=_DEFAULTS.get(base, ()),
        element_defaults=_WINDOW_DEFAULTS if base in _WINDOWED else (),
        incidental=(*INCIDENTAL, *(_CHANNELS if _COLLECTIVES.fullmatch(base) else ())),
        shape_operands=(0,) if base == "get_dimension_size" else (),
        bookkeeping=base == "get_tuple_element",
        volatile=base in _NEVER_FOLDED,
        effects=_effects(op, base),
        stretches=base in _STRETCHES,
        body_summary=APPLIES if base in _COMBINERS else None,
        carries=(("body" if dialect or base == "while" else "to_apply", 0),) if is_loop else (),
    )


def _effects(op: str, base: str) -> tuple[Effect, ...]:
    """Return an op's effects. Of an asynchronous pair, only the start talks to other devices."""
    found = tuple(effect for effect, names in _EFFECTS.items() if names.fullmatch(base))
    return ("state",) if found and op.endswith(("done", "update")) else found
