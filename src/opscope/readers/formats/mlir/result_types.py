"""The types of an op's results in a custom form, which may list those of operands instead."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from opscope.ir import OpaqueType, ScalarType, TensorType, TokenType, Type
from opscope.readers.formats.mlir.syntax import Parts
from opscope.readers.formats.mlir.types import Types
from opscope.support.scanner import split_list

_OLD_DIALECTS = {"triton_gpu": "ttg", "triton_nvidia_gpu": "ttng"}
_POINTER = re.compile(r"!tt\.ptr<(.*)>", re.DOTALL)
_BOOL, _INDEX = ScalarType("bool"), ScalarType("index")


class _Listed(NamedTuple):
    """What a rule goes by."""

    types: list[Type]
    """The last list of types in the op's text. It is not empty."""
    results: int
    parse: Callable[[str], Type]


_Rule = Callable[[_Listed], Sequence[Type | None]]


def of_custom_form(
    op: str, parts: Parts, count: int, operands: Sequence[Type | None], types: Types
) -> list[Type | None]:
    """Return the type of each of `count` results, or None where the text leaves it open."""
    fixed, rule = _how_to_read(op)
    listed = list(map(types.of, parts.last_types))
    found: Sequence[Type | None] = ()
    if fixed:
        found = [fixed] * count
    elif rule and listed:
        found = rule(_Listed(listed, count, types.of))
    elif op == "arith.constant" and parts.attributes.get("#0") in ("true", "false"):
        found = [_BOOL]
    elif count:
        leading = None if parts.leading_types is None else list(map(types.of, parts.leading_types))
        found = _by_elimination(leading, listed, count, operands)
    if len(found) != count:
        return [None] * count
    return [None if _abbreviation(type) else type for type in found]


def _by_elimination(
    leading: list[Type] | None, last: list[Type], count: int, operands: Sequence[Type | None]
) -> list[Type]:
    """Return the last types that are listed, unless one of them may be there for an operand."""
    if leading is None:
        leading, last = last[:-count], last[-count:]
    elif not leading:  # as in `scf.if %c -> f32`
        return last
    unlisted = Counter(operands) - Counter(leading)
    may_be_any = None in unlisted and len(leading) < len(operands)
    return [] if may_be_any or any(type in unlisted for type in last) else last


def _abbreviation(type: Type | None) -> str:
    """Return the `<f16>` that stands for `!tt.ptr<f16>` where an op allows one kind of type."""
    return type.text if isinstance(type, OpaqueType) and type.text.startswith("<") else ""


def _first(listed: _Listed) -> list[Type]:
    return listed.types[:1]


def _last(listed: _Listed) -> list[Type]:
    return listed.types[-1:] * listed.results


def _each(listed: _Listed) -> list[Type]:
    return listed.types


def _truth(listed: _Listed) -> list[Type]:
    compared = listed.types[0]
    if isinstance(compared, TensorType):
        return [replace(compared, dtype="bool")]
    return [_BOOL] if isinstance(compared, ScalarType) else []


def _element(listed: _Listed) -> list[Type]:
    dtype = getattr(listed.types[0], "dtype", None)
    return [listed.parse(dtype) if "<" in dtype else ScalarType(dtype)] if dtype else []


def _loaded(listed: _Listed) -> list[Type]:
    """Return what the pointers point to. Triton 2 lists the result's own type."""
    type = listed.types[-1]
    text = type.text if isinstance(type, OpaqueType) else getattr(type, "dtype", None)
    if not (pointer := _POINTER.fullmatch(text or "")):
        return [type]
    pointee = listed.parse(next(iter(split_list(pointer[1], angles=True)), ""))
    if not isinstance(type, TensorType):
        return [pointee]
    return [replace(type, dtype=str(pointee))]


def _last_as(kind: str) -> _Rule:
    def rule(listed: _Listed) -> list[Type]:
        short = _abbreviation(listed.types[-1])
        return [listed.parse(kind + short) if short else listed.types[-1]]

    return rule


def _with_token(listed: _Listed) -> list[Type]:
    """Return the types of an op on tensor memory, whose second result is an optional token."""
    first, *others = listed.types
    return [first, *([TokenType()] if listed.results > len(listed.types) else []), *others]


_FIXED: dict[str, Type] = {
    r"(tensor|memref)\.(dim|rank)|affine\.(apply|min|max)|linalg\.index": _INDEX,
    r"ttg\.async_(wait|commit_group|copy_global_to_local)|amdg\.(async_wait|buffer_load_to_local)"
    r"|ttng\.(tc_gen5_mma(_scaled)?|tmem_store)": TokenType(),
    r"ttg\.warp_id": ScalarType("int32"),
}
_RULES: dict[str, _Rule] = {  # the first pattern that fits counts
    r"arith\.cmp[fi]|llvm\.[fi]cmp|math\.is(finite|inf|nan|normal)": _truth,
    r"tensor\.extract|(memref|affine)\.load|tt\.unsplat": _element,
    r"tt\.load": _loaded,
    r"tt\.addptr|math\.fpowi|llvm\.getelementptr": _first,
    r"arith\.addui_extended|ttng\.warp_group_dot_wait": _each,
    r"tt\.(make_tensor_ptr|advance)": _last_as("!tt.ptr"),
    r"tt\.make_tensor_descriptor": _last_as("!tt.tensordesc"),
    r"ttg\.memdesc_\w+|ttng\.tmem_subslice": _last_as("!ttg.memdesc"),
    r"ttng\.tmem_(alloc|load)": _with_token,
    r"(arith|math)\.\w+|tensor\.insert(_slice)?|vector\.(fma|insert\w*)"
    r"|complex\.(add|sub|mul|div|neg|conj|exp|log|pow|sqrt)"
    r"|llvm\.(f?(add|sub|mul)|[fsu](div|rem)|fneg|and|x?or|shl|[al]shr|select|insert\w+)"
    r"|tt\.(clampf|precise_\w+|approx_divf|mulhiui|split|join|cat|dot(_scaled)?|histogram"
    r"|elementwise_inline_asm|get_program_id|get_num_programs)|ttng\.warp_group_dot"
    r"|ttg\.(local_load|predicate_stage)|amdg\.buffer_(load|atomic_\w+)": _last,
}


@lru_cache(maxsize=1024)
def _how_to_read(op: str) -> tuple[Type | None, _Rule | None]:
    dialect, _, name = op.partition(".")
    op = f"{_OLD_DIALECTS.get(dialect, dialect)}.{name}"
    fixed = next((type for names, type in _FIXED.items() if re.fullmatch(names, op)), None)
    return fixed, next((rule for names, rule in _RULES.items() if re.fullmatch(names, op)), None)
