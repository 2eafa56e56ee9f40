"""Rebuild the table of PyTorch's op schemas from the installed PyTorch.

usage: python tools/make_torch_schemas.py

Readers never import PyTorch, so they learn from this table what an op's arguments are called, what
their defaults are, and which of them it writes or aliases.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import torch
import torch._inductor.inductor_prims
import torch.ao.quantization.fx._decomposed
import torch.distributed._functional_collectives

from opscope.ir.model import positional
from opscope.readers.formats.torch.ops import LIBRARIES, schemas
from opscope.readers.formats.torch.ops.schemas import Schema


def overloads() -> Iterator[Any]:
    for name in sorted(torch._C._dispatch_get_all_op_names()):
        library, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        if library in LIBRARIES:
            yield getattr(getattr(getattr(torch.ops, library), packet), overload or "default")


def of_packet(its_overloads: list[Any]) -> Schema:
    """Return what any of the overloads does to the arguments that can be passed by position."""
    tags, aliases, writes = set(), set(), set()
    for overload in its_overloads:
        schema = schemas.of_overload(overload)
        tags.update(schema.tags)
        for position, argument in enumerate(overload._schema.arguments):
            if not argument.kwarg_only and argument.name in schema.aliases:
                aliases.add(positional(position))
            if not argument.kwarg_only and argument.name in schema.writes:
                writes.add(positional(position))
    return Schema((), {}, tuple(sorted(tags)), tuple(sorted(aliases)), tuple(sorted(writes)))


def row(op: str, schema: Schema) -> str:
    fields = list(msgspec.structs.astuple(schema))
    while fields and not fields[-1]:
        fields.pop()
    return f'"{op}":{msgspec.json.encode(fields).decode()}'


def main() -> None:
    packets: dict[str, list[Any]] = {}
    table = {}
    for overload in overloads():
        packets.setdefault(str(overload.overloadpacket), []).append(overload)
        table[str(overload)] = schemas.of_overload(overload)
    table |= {name: of_packet(its) for name, its in packets.items() if name.startswith("aten.")}
    rows = (row(op, table[op]) for op in sorted(table))
    schemas.TABLE.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
