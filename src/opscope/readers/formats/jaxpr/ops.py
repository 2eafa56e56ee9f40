"""What opscope knows about JAX's primitives besides their meanings."""

import re

from opscope.ir import OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.traits import Effect
from opscope.readers.formats.jaxpr.meanings import TABLE
from opscope.readers.formats.xla.ops import APPLIES

_EFFECTS: dict[Effect, re.Pattern[str]] = {
    "random": re.compile(r"rng_uniform"),  # all others take a key
    "communication": re.compile(r"p(sum.*|max|min|permute)|(ragged_)?all_.*|reduce_scatter"),
    "state": re.compile(r"axis_index|new_ref"),
    "io": re.compile(r"debug_(print|callback)|io_callback"),
}
_HEADLINE = (
    *(APPLIES, "contracting_dims", "batch_dims", "axes", "axis", "axis_name", "dimension", "k"),
    "permutation",
    *("y", "start_indices", "limit_indices", "strides", "slice_sizes", "index", "padding_config"),
    *("window_dimensions", "window_strides", "padding", "lhs_dilation", "rhs_dilation"),
    *("feature_group_count", "length", "reverse", "in_specs", "out_specs", "perm", "fmt"),
)
_NEUTRAL = (
    *((name, 1) for name in ("strides", "window_strides", "lhs_dilation", "rhs_dilation")),
    *(("feature_group_count", 1), ("reverse", False)),
)
_ROLES = {
    **dict.fromkeys(("dot_general", "conv_general_dilated", "sub", "div", "pow"), ("lhs", "rhs")),
    "select_n": ("pred", "on_false", "on_true"),
    "clamp": ("min", "operand", "max"),
    "pad": ("operand", "padding_value"),
    "gather": ("operand", "indices"),
}


def roles(primitive: str, operands: int) -> tuple[str, ...]:
    known = _ROLES.get(primitive, ())
    return known if len(known) == operands else ()


def traits(domain: str, op: str) -> OpTraits:
    kind = TABLE.kind(domain, op)
    effects = tuple(effect for effect, names in _EFFECTS.items() if names.fullmatch(op))
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        short_name="call" if op.startswith(("custom_jvp", "custom_vjp")) else "",
        headline=_HEADLINE if kind else None,
        neutral=_NEUTRAL,
        bookkeeping=op in ("pvary", "pbroadcast"),
        volatile=kind is Kind.CALL,
        effects=effects or (() if kind else ("unknown",)),
        writes=(0,) if op in ("swap", "addupdate") else (),
        stretches=op in ("broadcast_in_dim", "reshape"),
        body_summary=APPLIES
        if op.startswith("scatter") or op in ("reduce", "reduce_window")
        else None,
        carries=(("body", 0),) if kind is Kind.LOOP else (),
    )
