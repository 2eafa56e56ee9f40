"""XLA's HLO as text and as a protobuf, live JAX, and what HLO shares with StableHLO."""

import sys

from opscope.readers.descriptor import FileReader, Format, Late, Log, Printout, for_any_model

HLO = Format(
    name="hlo",
    meanings=Late("xla.meanings:TABLE"),
    distribution=Late("xla.distribution:XlaDistribution"),
    donations=Late("xla.donations:donations"),
    respelling=Late("xla.devices:with_listed_groups"),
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
    details_of_one_form=(
        # The text has these from the options of the compiler, which are not in the module.
        *("allow_spmd_sharding_propagation_to_parameters", "num_partitions", "replica_count"),
        "allow_spmd_sharding_propagation_to_output",
        *("spmd_output_sharding", "spmd_parameters_shardings", "device_assignment", "device_type"),
    ),
)
HLO_PROTO = Format(
    name="hlo-proto", reader=FileReader(Late("xla.proto:detect"), Late("xla.proto.convert:read"))
)
