"""What opscope knows about Paddle's ops, in PIR and in legacy programs."""

import re

from opscope.ir import Attribute, OpTraits, TensorType, Type, vocabulary
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.traits import Effect
from opscope.readers.formats.paddle.meanings import TABLE
from opscope.readers.formats.paddle.meanings import base_name as base_name

_HEADLINE = (
    *("pooling_type", "ksize", "strides", "paddings", "dilations", "groups", "axis", "axes", "dim"),
    *("perm", "shape", "scale", "bias", "trans_x", "trans_y", "transpose_x", "transpose_y"),
    *("activation_type", "fuse_activation", "out_dtype"),
)
_NEUTRAL = (
    *(("strides", 1), ("paddings", 0), ("dilations", 1), ("groups", 1), ("bias", 0)),
    *(("trans_x", 0), ("trans_y", 0), ("transpose_x", 0), ("transpose_y", 0)),
    *(("activation_type", ""), ("fuse_activation", ""), ("out_dtype", -1)),
)
_FILLS = ("full", "fill_constant")


# Saving a legacy program leaves these out, and the dumps of its passes spell them out.
_LEGACY_DEFAULTS = (
    *(("use_mkldnn", False), ("use_onednn", False), ("use_quantizer", False)),
    *(("mkldnn_data_type", "float32"), ("onednn_data_type", ""), ("with_quant_attr", False)),
    ("force_fp32_output", False),
)
_MADE_FOR_ONEDNN = ("fused_conv2d", "fused_conv3d", "conv2d_transpose_bias")  # these differ
_INCIDENTAL = ("op_role_var", "backward_function_id")

_EFFECTS: dict[Effect, re.Pattern[str]] = {
    "communication": re.compile(
        r"(c|mp|partial)_\w+|(p_)?(send|recv)\w*|all_(gather|reduce|to_all)|reduce_scatter"
        r"|global_(gather|scatter)|broadcast|reduce|barrier|dist_concat"
    ),
    "random": re.compile(
        r"exponential|poisson|binomial|dirichlet|standard_gamma|gumbel_softmax|rrelu|shuffle_batch"
        r"|top_p_sampling|class_center_sample"
    ),
    "io": re.compile(r"print|assert|read(_file)?|(load|save)(_combine)?"),
    "state": re.compile(
        r"(merged_|fused_|lars_)?(sgd|momentum|[nr]?adam(w|ax)?|adagrad|adadelta|asgd|lamb|rmsprop"
        r"|rprop)(_\w+)?|increment|stack_create|tuple_(push|pop)|has_elements|set_parameter"
        r"|share_var|nop|write_to_array|fused_linear_param_grad_add|ap_trivial_fusion_\w+"
    ),
    "unknown": re.compile(r"py_func|run_program|custom_op\..*"),
}

# An op whose name ends in _ writes its first operand, unless it is listed here.
_WRITES = {
    **dict.fromkeys(("assign_out_", "where_"), (1,)),
    **dict.fromkeys(("batch_norm_", "sync_batch_norm_"), (1, 2)),
    **dict.fromkeys(("adam_", "adamw_"), (0, 3, 4, 5, 6, 7, 8)),
    **dict.fromkeys(("array_pop", "tuple_push"), (0,)),
    "sgd_": (0, 3),
    "momentum_": (0, 2, 4),
}
_VIEWS = re.compile(r"view_\w+|as_strided|tensor_unfold|share_data_?")


def traits(domain: str, op: str) -> OpTraits:
    base = base_name(op)
    is_pir, plain = base != op, base.removesuffix("_")
    kind = TABLE.kind(domain, op) or vocabulary.kind(base)
    family = vocabulary.family_of_kind(kind)
    effects = {effect for effect, names in _EFFECTS.items() if names.fullmatch(plain)}
    if vocabulary.is_random(plain):
        effects.add("random")
    # A gradient is made in place only in a buffer that nothing reads afterwards.
    is_in_place = base.endswith("_") and not base.endswith("_grad_")
    writes = _WRITES.get(base, (0,) if is_in_place else ())
    mode = "mode" if is_pir else "dropout_implementation"  # the other one scales at inference
    return OpTraits(
        kind=kind,
        family=family,
        short_name=base,
        headline=_HEADLINE,
        neutral=(*_NEUTRAL, ("axis", -1)) if family == "elementwise" else _NEUTRAL,
        defaults=() if is_pir or op in _MADE_FOR_ONEDNN else _LEGACY_DEFAULTS,
        incidental=_INCIDENTAL,
        shape_operands=(0,) if base in ("shape", "shape64", "full_like", "fill_any_like") else (),
        writes=writes,
        aliases=(0,) if _VIEWS.fullmatch(base) else writes if len(writes) == 1 else (),
        effects=tuple(sorted(effects)),
        inert_when=(("is_test", True), (mode, "upscale_in_train")) if base == "dropout" else (),
        # PIR's loop yields its condition first.
        carries=(("body", -1 if is_pir else 0),) if base == "while" else (),
    )


def contents(op: str, attributes: dict[str, Attribute], type: Type | None) -> object:
    """Return the result of an op that only spells out a small constant, and else None."""
    value = attributes.get("value")
    if base_name(op) == "full_int_array":
        return value
    if base_name(op) not in _FILLS or not isinstance(type, TensorType):
        return None
    if not isinstance(value, int | float) or not type.size or type.size > MAX_KEPT_ELEMENTS:
        return None
    element: float = float(value)
    if "float" not in (type.dtype or "") and element.is_integer():
        element = bool(value) if type.dtype == "bool" else int(value)
    return [element] * type.size
