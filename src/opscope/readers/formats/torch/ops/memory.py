"""Which operands an op writes in place, and which of them its results alias."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from opscope.ir.model import positional
from opscope.readers.formats.torch.ops.schemas import Schema

IN_PLACE = "inplace"
"""The role of the operand that `inplace=True` overwrites."""

IN_PLACE_OPERATORS = {
    f"i{name.rstrip('_')}": name
    for name in "add and_ floordiv lshift matmul mod mul or_ pow rshift sub truediv xor".split()  # noqa: SIM905
}

_KEYWORDS = ("and_", "or_", "not_", "is_")
_AUTOGRAD_ONLY = ("detach_", "requires_grad_", "retain_grad")
_FIRST = (positional(0),)
# These may return their operand or a view of it, which no schema says.
_SILENT_VIEWS = re.compile(
    r"""(?x) _unsafe_view | unsafe_(chunk|split|split_with_sizes) | atleast_\dd | broadcast_tensors
      | meshgrid | cartesian_prod | conj_physical | sum_to_size | to_dense | type_as | lift | data
      | (feature_)?(alpha_)?dropout(\dd)? | _reinterpret_tensor | wait_tensor | Identity
      | (Feature)?(Alpha)?Dropout(\dd)? | (Fl|Unfl)atten | as_tensor | asarray | getattr | type
      | dequantize | bfloat16 | bool | byte | char | cpu | cuda | double | float
      | half | int | long | short | pos"""
)
_NORMALIZES = re.compile(r"(?i)(batch|instance)_?norm(\dd|_impl_index)?$")
_INPLACE_POSITIONS = {
    **dict.fromkeys(("relu", "relu6", "selu", "silu", "mish", "hardsigmoid", "hardswish"), 1),
    **dict.fromkeys(("elu", "celu", "leaky_relu"), 2),
    **dict.fromkeys(("hardtanh", "threshold", "dropout", "alpha_dropout"), 3),
    **dict.fromkeys(("dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout"), 3),
    "rrelu": 4,
}
_TRAINING = ("training", "use_input_stats", positional(5))
_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


def writes(name: str, schema: Schema | None) -> tuple[str, ...]:
    """Return the roles that every op of this name writes."""
    if name in _AUTOGRAD_ONLY:
        return ()
    if schema and schema.writes:
        return schema.writes
    if name == "triton_kernel_wrapper_mutation":
        return ("kwargs",)
    return _first_of(schema) if _is_in_place(name) else ()


def aliases(name: str, schema: Schema | None) -> tuple[str, ...]:
    """Return the roles with which the results of every op of this name may share memory."""
    if name == "set_":
        return ("self", "source") if schema and schema.arguments else (*_FIRST, positional(1))
    if schema and schema.aliases:
        return schema.aliases
    return _first_of(schema) if _SILENT_VIEWS.fullmatch(name) or _is_in_place(name) else ()


def is_told_to_overwrite(op: str, attributes: Mapping[str, Any]) -> bool:
    """Return whether a function or a module gets `inplace=True`, by name or by position."""
    position = _INPLACE_POSITIONS.get(op)
    return attributes.get("inplace", position and attributes.get(positional(position))) is True


def written_in_call(name: str, roles: Sequence[str], settings: Mapping[str, Any]) -> list[str]:
    """Return the roles that one call writes because of its arguments."""
    written = [IN_PLACE, "out"]
    # No schema says that these update their running statistics in training.
    if _NORMALIZES.search(name) and not any(settings.get(flag) is False for flag in _TRAINING):
        is_builtin = positional(7) in settings and (positional(8) in settings or "native" in name)
        written += *_STATISTICS, *map(positional, (3, 4) if is_builtin else (1, 2))
    return [role for role in roles if role.partition("[")[0] in written]


def _is_in_place(name: str) -> bool:
    if name in IN_PLACE_OPERATORS or name.strip("_") in (*IN_PLACE_OPERATORS, "setitem"):
        return True
    return name.endswith("_") and not (name.endswith("__") or name in _KEYWORDS)


def _first_of(schema: Schema | None) -> tuple[str, ...]:
    return (schema.arguments[:1] if schema else ()) or _FIRST
