"""XLA's HLO text, live JAX, and what HLO shares with StableHLO: ops, constants and name stacks."""

import sys

from opscope.readers.descriptor import FileReader, Format, Late, Log, Printout, for_any_model

HLO = Format(
    name="hlo",
    meanings=Late("xla.meanings:TABLE"),
    traits=for_any_model(Late("xla.ops:traits")),
    upgrade=Late("xla.constants:without_digests"),
    reader=FileReader(Late("xla.hlo:detect"), Late("xla.hlo:read")),
    printout=Printout(
        r"HloModule ", own_lines=r"ENTRY\b|ROOT |%|[\w.-]+ (?:= \(*\w+\[|\(.*\) -> |\{$)"
    ),
    log=Log(r"(?m)^HloModule ", Late("xla.dumps:in_log")),
    live_classes={
        ("jax", "Lowered"): Late("jax:from_lowered"),
        ("jax", "Compiled"): Late("jax:from_compiled"),
        ("jax", "Traced"): Late("jax:from_traced"),
        ("jax", "Exported"): Late("jax:from_exported"),
    },
    live_lookalike=(
        lambda thing: callable(thing) and "jax" in sys.modules,
        Late("jax:from_function"),
    ),
    dump_folder=Late("xla.dumps:in_folder"),
)
