"""Spells the fields of HLO's messages as XLA prints them.

Shapes and shardings nest, but no deeper than the protobuf library lets messages nest.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from opscope.readers.common import protobuf
from opscope.readers.formats.xla.proto.messages import schema

Written = dict[str, str]
"""The text of each attribute."""

_FLATTENED = {"dot", "ragged_dot", "gather", "scatter", "solve", "cholesky", "precision"}
_FLATTENED |= {"listed_groups"}
_GROUPS = ("iota_groups", "mesh_groups")
_BARE_WORDS = ("kind", "direction", "type")
_DICTIONARY = re.compile(r"\{.*\}", re.DOTALL)


def member(enum: str, number: int) -> str:
    return schema().members(enum)[number]


def joined(items: Iterable[object], separator: str = ",") -> str:
    return separator.join(map(str, items))


def braced(items: Iterable[object], separator: str = ",") -> str:
    return f"{{{joined(items, separator)}}}"


def string(stored: str | bytes) -> str:
    """Return a string in quotes, unless it is a dictionary, which XLA leaves bare."""
    text = protobuf.text(stored)
    return text if _DICTIONARY.fullmatch(text) else _quoted(text)


def _quoted(text: str) -> str:
    return '"' + re.sub(r"""["'\\]""", r"\\\g<0>", text).replace("\n", r"\n") + '"'


def shape(it: Any) -> str:
    element = member("Element", it.element_type)
    if element in ("tuple", "buffer"):
        return f"{'b' if element == 'buffer' else ''}({joined(map(shape, it.items), ', ')})"
    bounded = {axis for axis, is_dynamic in enumerate(it.is_dynamic) if is_dynamic}
    sizes = (
        "?" if size < 0 else f"<={size}" if axis in bounded else size
        for axis, size in enumerate(it.dimensions)
    )
    return f"{element}[{joined(sizes)}]{_layout(it.layout)}"


def _layout(it: Any) -> str:
    tiles = (joined("*" if size < 0 else size for size in tile.items) for tile in it.tiles)
    more = f"T({')('.join(tiles)})" if it.tiles else ""
    more += f"L({it.L})" if it.L > 1 else ""
    more += "".join(f"{name}({number})" for name in "ESM" if (number := getattr(it, name)))
    return f"{{{joined(it.order)}{more and ':'}{more}}}" if it.order or more else ""


def sharding(it: Any) -> str:
    kind = member("ShardingType", it.type)
    if kind == "tuple":
        return braced(map(sharding, it.items), ", ")
    words = [kind, f"device={joined(it.devices)}"] if kind == "maximal" else [kind]
    if kind == "tiled":
        devices = f"<={_iota(it)}" if it.reshape else joined(it.devices)
        words = [f"devices=[{joined(it.dimensions)}]{devices}"]
    if it.replicates_last:
        words.append("last_tile_dim_replicate")
    if it.last_tile_dims:
        kinds = (member("ShardingType", number) for number in it.last_tile_dims)
        words.append(f"last_tile_dims={braced(kinds, ', ')}")
    if it.is_grouped:
        words.append(f"{member('Grouping', it.grouping)} {it.group}")
    return braced(words, " ")


def _iota(it: Any) -> str:
    order = f"T({joined(it.permutation)})" if len(it.permutation) > 1 else ""
    return f"[{joined(it.reshape)}]{order}"


def _mesh_groups(it: Any) -> str:
    names = [f"'{protobuf.text(axis.name)}'" for axis in it.mesh.axes]
    sizes = (f"{name}={axis.size}" for name, axis in zip(names, it.mesh.axes, strict=True))
    order = f"({_iota(it.mesh.iota)})" if it.mesh.iota.reshape else ""
    order = f"({joined(it.mesh.devices)})" if it.mesh.devices else order
    used = (
        (names[one.axis] if one.axis in range(len(names)) else str(one.axis))
        + (f":({one.part.first}){one.part.second}" if one.HasField("part") else "")
        for one in it.axes
    )
    return f"mesh[{joined(sizes)}]{order and ', device_ids='}{order} {braced(used)}"


def _window(it: Any) -> str:
    usual = {"size": None, "stride": 1, "lhs_dilate": 1, "rhs_dilate": 1, "rhs_reversal": 0}
    parts = [
        f"{name}={joined((int(getattr(axis, name)) for axis in it.axes), 'x')}"
        for name, value in usual.items()
        if any(getattr(axis, name) != value for axis in it.axes)
    ]
    if any(axis.low or axis.high for axis in it.axes):
        parts.append("pad=" + "x".join(f"{axis.low}_{axis.high}" for axis in it.axes))
    return braced(parts, " ")


def _labels(it: Any) -> str:
    def side(name: str, letters: str) -> str:
        labels = [(getattr(it, f"{name}_{letter}"), letter) for letter in letters]
        labels += [(axis, str(number)) for number, axis in enumerate(getattr(it, name))]
        return "".join(label for _, label in sorted(labels))

    return f"{side('lhs', 'bf')}_{side('rhs', 'io')}->{side('out', 'bf')}"


def _slice(ranges: Sequence[Any]) -> str:
    steps = any(it.stride != 1 for it in ranges)
    bounds = ((it.start, it.limit, it.stride)[: 3 if steps else 2] for it in ranges)
    return braced((f"[{joined(it, ':')}]" for it in bounds), ", ")


def _padding(it: Any) -> str:
    inner = any(axis.interior for axis in it.axes)
    sizes = ((axis.low, axis.high, axis.interior)[: 3 if inner else 2] for axis in it.axes)
    return "x".join(joined(it, "_") for it in sizes)


def _accuracy(it: Any) -> str:
    if not it.HasField("tolerance"):
        return f"{{mode={member('AccuracyMode', it.mode)}}}" if it.mode else ""
    bounds = it.tolerance
    return f"{{tolerance={{atol={bounds.atol:g},rtol={bounds.rtol:g},ulps={bounds.ulps}}}}}"


def _alias(it: Any) -> str:
    kind = f", {member('AliasKind', it.kind).replace('_', '-')}" if it.kind else ""
    return f"{braced(it.output)}: ({it.parameter}, {braced(it.index)}{kind})"


def _spaced(items: Iterable[str]) -> str:
    return f"{{ {text} }}" if (text := ", ".join(items)) else ""


def _map(it: Any) -> str:
    pairs = [f"{key}={string(value)}" for key, value in protobuf.by_key(it.entries).items()]
    return braced(pairs) if pairs else ""


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "window": _window,
    "dim_labels": _labels,
    "slice": _slice,
    "padding": _padding,
    "result_accuracy": _accuracy,
    "frontend_attributes": _map,
    "backend_config": string,
    "epsilon": "{:g}".format,
    "outfeed_shape": shape,
    "operand_layout_constraints": lambda shapes: braced(map(shape, shapes), ", "),
    **dict.fromkeys(("sharding", "spmd_output_sharding"), sharding),
    "spmd_parameters_shardings": lambda items: braced(map(sharding, items), ", "),
    "replica_groups": lambda groups: braced(braced(it.items) for it in groups),
    "iota_groups": lambda it: f"[{it.count},{it.size}]<={_iota(it)}",
    "mesh_groups": _mesh_groups,
    "source_target_pairs": lambda pairs: braced(braced((it.first, it.second)) for it in pairs),
    "parameter_replication": lambda it: braced(it.items).lower(),
    "operand_precision": lambda its: (
        braced(member("Precision", it) for it in its) if any(its) else ""
    ),
    "output_to_operand_aliasing": lambda aliases: braced(map(_alias, aliases), ", "),
    "input_output_alias": lambda it: _spaced(map(_alias, it.entries)),
    "buffer_donor": lambda it: _spaced(f"({e.parameter}, {braced(e.index)})" for e in it.entries),
}


def attributes(message: Any, but: Iterable[str] = ()) -> Written:
    """Return the text of each field that is set, whichever op it is on."""
    written: Written = {}
    fields = [(field, value) for field, value in message.ListFields() if field.name not in but]
    for field, value in fields:  # which grows as it is walked
        if (name := field.name) in _FLATTENED:
            fields += value.ListFields()
        elif text := _SPELLINGS[name](value) if name in _SPELLINGS else _plain(field, value):
            written["replica_groups" if name in _GROUPS else name] = text
    return written


def _plain(field: Any, value: Any) -> str:
    if field.enum_type:
        return str(field.enum_type.values_by_number[value].name)
    if isinstance(value, str | bytes):
        text = protobuf.text(value)
        return text if field.name in _BARE_WORDS else _quoted(text)
    return str(value).lower() if isinstance(value, int) else braced(value)
