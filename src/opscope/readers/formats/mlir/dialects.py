"""Where the usual form of an op departs from its generic form. Both end up the same."""

import re
from functools import lru_cache
from itertools import zip_longest
from typing import TypeVar

from opscope.ir import Attribute
from opscope.ir.literals import attribute_text
from opscope.readers.formats.mlir import attributes
from opscope.readers.formats.mlir.syntax import Argument, Parts
from opscope.readers.formats.xla import ops

_Item = TypeVar("_Item")

_GENERIC_NAMES = {
    "broadcast": {"sizes": "broadcast_sizes"},
    "broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "compare": {"#0": "comparison_direction", "#1": "compare_type"},
    "composite": {"#0": "name"},
    "concatenate": {"dim": "dimension"},
    "convolution": {
        "dim_numbers": "dimension_numbers",
        "stride": "window_strides",
        "pad": "padding",
        "lhs_dilate": "lhs_dilation",
        "rhs_dilate": "rhs_dilation",
        "reverse": "window_reversal",
    },
    "custom_call": {"callee": "call_target_name"},
    "dot": {"precision": "precision_config"},
    "dot_general": {"precision": "precision_config"},
    "dynamic_broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "dynamic_iota": {"dim": "iota_dimension"},
    "dynamic_slice": {"sizes": "slice_sizes"},
    "fft": {"type": "fft_type", "length": "fft_length"},
    "get_dimension_size": {"dim": "dimension"},
    "get_tuple_element": {"#0": "index"},
    "iota": {"dim": "iota_dimension"},
    "pad": {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
    "reshard": {"#0": "sharding"},
    "reverse": {"dims": "dimensions"},
    "rng": {"distribution": "rng_distribution"},
    "rng_bit_generator": {"algorithm": "rng_algorithm"},
    "set_dimension_size": {"dim": "dimension"},
    "sharding_constraint": {"#0": "sharding"},
    "slice": {"#0": "slice"},
    "transpose": {"dims": "permutation"},
}
_STRUCTURES = ("dot_dimension_numbers", "scatter_dimension_numbers", "dimension_numbers", "window")
_FIELDS = re.compile(r"\s*\w+\s*=")
_KEYWORDS = re.compile(r"\b(?:attributes|cond|do|init|reducer)\b|[%,()=: ]")
_BODY_ROLES = {"while": ("condition", "body"), "if": ("then", "else")}
_OF_KERNELS = ("tt", "ttg", "ttng", "amdg", "arith", "math", "scf", "cf", "ub")


@lru_cache(maxsize=1024)
def is_known(op: str) -> bool:
    return op.partition(".")[0] in ops.DIALECTS or ops.is_constant(op)


def is_familiar(op: str) -> bool:
    """Return whether the op is of a dialect that Triton's kernels are made of."""
    return op.partition(".")[0] in _OF_KERNELS


@lru_cache(maxsize=1024)
def says_more(op: str, skeleton: str) -> bool:
    """Return whether the rest of a custom form does more than list operands and regions."""
    return bool(_KEYWORDS.sub("", skeleton) if is_known(op) else skeleton.strip("%, "))


def body_roles(op: str, count: int) -> list[str]:
    base = ops.base_name(op)
    if count <= len(known := _BODY_ROLES.get(base, ())):
        return list(known[:count])
    if base == "case":
        return [f"branch {index}" for index in range(count)]
    return ["body"] if count == 1 else [f"region {index}" for index in range(count)]


def arguments_by_region(op: str, declared: list[Argument], count: int) -> list[list[Argument]]:
    """Return the arguments that a custom form declares for each of its regions."""
    if op != "ttg.warp_specialize" or count < 2:
        return [declared] * count
    each = len(declared) // (count - 1)  # for each partition; the default region has none
    return [[], *(declared[index * each : (index + 1) * each] for index in range(count - 1))]


def is_reduce(op: str) -> bool:
    return is_known(op) and ops.base_name(op) == "reduce"


def inputs_first(pairs: list[_Item]) -> list[_Item]:
    """Return a reduction's inputs and then their initial values, which its usual form pairs."""
    return pairs[::2] + pairs[1::2]


def untangle_reduce(parts: Parts) -> str:
    """Put a reduction's inputs before their initial values, and return the op that it `applies`."""
    parts.operands, parts.arguments = inputs_first(parts.operands), inputs_first(parts.arguments)
    bare = {key: word for key, word in parts.attributes.items() if key.startswith("#")}
    applied = bare.get("#1", "") if bare.get("#0") == "applies" else ""
    for key, word in bare.items():
        if word in ("applies", applied, "across"):
            del parts.attributes[key]
    return applied


def settings(op: str, written: dict[str, str]) -> dict[str, Attribute]:
    """Return the attributes under their generic names, unless the usual form says them better."""
    base = ops.base_name(op)
    if ops.is_constant(op) or not is_known(op):
        return {name: attributes.parse(text) for name, text in written.items()}
    for name in [name for name in _STRUCTURES if name in written]:
        fields = attributes.contents(written[name]).strip("{}")
        if _FIELDS.match(fields) or not fields:
            del written[name]
            written |= attributes.dictionary(fields)
    names = _GENERIC_NAMES.get(base, {})
    found = {names.get(name, name): attributes.parse(text) for name, text in written.items()}
    if found.get("precision_config") == ("DEFAULT", "DEFAULT"):  # some printers leave it out
        del found["precision_config"]
    if base == "dot_general":
        _pair_dimensions(found)
    elif base == "slice":
        _join_ranges(found)
    elif (
        base == "get_tuple_element"
        and isinstance(index := found.get("index"), tuple)
        and len(index) == 1
    ):
        found["index"] = index[0]
    elif base == "reduce_precision" and "format" not in found:
        found["format"] = f"e{found.pop('exponent_bits', '')}m{found.pop('mantissa_bits', '')}"
    elif isinstance(target := found.get("call_target_name"), str):
        found["call_target_name"] = attributes.symbol(target)
    return dict(sorted(found.items()))


def _pair_dimensions(found: dict[str, Attribute]) -> None:
    """Join the dimensions of both sides, as in `contracting_dims = [1] x [0]`."""
    for kind in ("batching", "contracting"):
        sides = [found.pop(f"{side}_{kind}_dimensions", ()) for side in ("lhs", "rhs")]
        if any(sides) or kind == "contracting":
            found.setdefault(f"{kind}_dims", " x ".join(map(attribute_text, sides)))


def _join_ranges(found: dict[str, Attribute]) -> None:
    """Join a slice's starts, limits and strides, as in `[0:12, 0:16:2]`."""
    lists = (found.pop(name, ()) for name in ("start_indices", "limit_indices", "strides"))
    bounds = zip_longest(*(items if isinstance(items, tuple) else () for items in lists))
    ranges = tuple(f"{a}:{b}" if step == 1 else f"{a}:{b}:{step}" for a, b, step in bounds)
    found["slice"] = attribute_text(found.get("slice", ranges))
