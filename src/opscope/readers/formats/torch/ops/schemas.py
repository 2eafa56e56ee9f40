"""The schemas of PyTorch's ops. `tools/make_torch_schemas.py` writes the table of the library's."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

TABLE = Path(__file__).with_suffix(".json")

_TAGS = ("nondeterministic_seeded", "pointwise", "reduction")


class Schema(Struct, frozen=True, array_like=True):
    """What PyTorch declares about one overload of an op."""

    arguments: tuple[str, ...] = ()
    defaults: dict[str, Any] = {}
    """The defaults other than None, spelled as the readers spell attributes."""
    tags: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """The arguments with which a result may share memory."""
    writes: tuple[str, ...] = ()


_DIM_ORDER_OPS = {
    f"dim_order_ops.{name}.default": Schema(tuple(arguments.split()), defaults)
    for name, arguments, defaults in (
        ("_clone_dim_order", "self non_blocking dim_order", {"non_blocking": False}),
        (
            "_to_dim_order_copy",
            "self dtype layout device pin_memory non_blocking dim_order",
            {"non_blocking": False},
        ),
        ("_empty_dim_order", "size dtype layout device pin_memory dim_order", {}),
    )
}
"""ExecuTorch defines these in place of the ops that take a memory format."""


@lru_cache(maxsize=4096)
def known(op: str) -> Schema | None:
    """Return the schema of a library op, such as `aten.add.Tensor`.

    For `aten.add`, it is what any overload does to its leading arguments, which go by position.
    """
    row = _rows().get(op)
    return _DIM_ORDER_OPS.get(op) if row is None else msgspec.json.decode(row, type=Schema)


@cache
def overloads() -> dict[str, list[str]]:
    """Return the overloads of each library op, as `aten.add.Tensor` is one of `aten.add`."""
    found: dict[str, list[str]] = {}
    for op in (*_rows(), *_DIM_ORDER_OPS):
        if op.count(".") == 2:
            found.setdefault(op.rpartition(".")[0], []).append(op)
    return found


@cache
def _rows() -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(TABLE.read_bytes(), type=dict[str, msgspec.Raw])


def of_overload(overload: Any) -> Schema:
    """Return the schema of a live `torch._ops.OpOverload`."""
    arguments, results = overload._schema.arguments, overload._schema.returns
    annotated = [argument for argument in arguments if argument.alias_info]
    returned = {name for one in results if one.alias_info for name in one.alias_info.before_set}
    return Schema(
        tuple(argument.name for argument in arguments),
        {one.name: _default(one) for one in arguments if one.default_value is not None},
        tuple(sorted(tag.name for tag in overload.tags if tag.name in _TAGS)),
        tuple(
            one.name
            for one in annotated
            if returned & one.alias_info.before_set or (results and not one.alias_info.is_write)
        ),
        tuple(one.name for one in annotated if one.alias_info.is_write),
    )


def _default(argument: Any) -> Any:
    """Return an argument's default. A schema holds an enum as its number in C++."""
    type = str(argument.real_type).removeprefix("Optional[").removesuffix("]")
    names = {("ScalarType", "4"): "int64", ("MemoryFormat", "0"): "contiguous_format"}
    default = names.get((type, str(argument.default_value)), argument.default_value)
    return default if isinstance(default, int | float | list) else str(default)
