"""PyTorch: `.pt2` archives, printed graphs, FxGraphDrawer's DOT, and live modules and graphs."""

import sys
from collections.abc import Mapping
from dataclasses import is_dataclass

from opscope.readers.descriptor import (
    IN_PROGRAM_ORDER,
    DotDialect,
    FileReader,
    Format,
    Late,
    Log,
    Printout,
    for_any_model,
    no_weights_in,
)
from opscope.readers.input.live import class_names
from opscope.readers.input.options import ReadOptions

_TRAITS = Late("torch.ops:traits_of_saved")
_RESPELLED = Late("torch.respelling:respelled")
_TORCHFUZZ_FIELDS = ("nodes", "root_node_id", "target_spec")


def _is_program(thing: object, options: ReadOptions) -> bool:
    """Return whether this is some tensors, or a function that is PyTorch's rather than JAX's."""
    if "torch" not in sys.modules:
        return False
    if not callable(thing):
        is_nest = isinstance(thing, list | tuple | Mapping) or is_dataclass(thing)
        held = Late("torch.eager.nests:tensors_in")({"": thing}) if is_nest else ()
        return bool(held) or ("torch", "Tensor") in class_names(thing)
    if "jax" not in sys.modules or options.trace or options.backward:
        return True
    given = Late("torch.eager.nests:walk")({"": (options, getattr(thing, "__self__", None))})
    return any(package == "torch" for _, it in given for package, _ in class_names(it))


_DISTRIBUTION = Late("torch.distribution:TorchDistribution")

FX = Format(
    name="fx",
    meanings=Late("torch.ops.meanings:TABLE"),
    distribution=_DISTRIBUTION,
    traits=_TRAITS,
    upgrade=_RESPELLED,
    ordered_effects=IN_PROGRAM_ORDER,
    live_classes={
        ("torch", "ExportedProgram"): Late("torch.live:from_exported"),
        ("torch", "GraphModule"): Late("torch.live:from_graph_module"),
        ("torch", "Graph"): Late("torch.live:from_graph"),
        ("torch", "Module"): Late("torch.live:from_program"),
    },
    live_program=(_is_program, Late("torch.live:from_program")),
)
PT2 = Format(
    name="pt2",
    meanings=Late("torch.ops.meanings:TABLE"),
    distribution=_DISTRIBUTION,
    traits=_TRAITS,
    upgrade=_RESPELLED,
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(Late("torch.pt2:detect"), Late("torch.pt2:read")),
)
FX_TEXT = Format(
    name="fx-text",
    meanings=Late("torch.ops.meanings:TABLE"),
    distribution=_DISTRIBUTION,
    traits=_TRAITS,
    upgrade=_RESPELLED,
    ordered_effects=IN_PROGRAM_ORDER,
    reader=FileReader(Late("torch.fx_text:detect"), Late("torch.fx_text:read")),
    without_weights=no_weights_in("printed FX graphs"),
    printout=Printout(r'class \S+\(torch\.nn\.Module\):\n[ \t]*def forward\(self, \w+: "'),
    log=Log(r"TRACED GRAPH|def forward\(", Late("torch.compiled.dumps:in_log")),
    structured_log=Log(
        r'\.py:\d+\] \{"(?:dynamo_start|artifact|chromium_event)": \{',
        Late("torch.compiled.traces:in_log"),
    ),
    dump_folder=Late("torch.compiled.dumps:of_compile_debug"),
)
FX_DOT = Format(
    name="fx-dot",
    meanings=Late("torch.ops.meanings:UNORDERED"),
    traits=_TRAITS,
    dot_dialect=DotDialect(Late("torch.dot:is_dialect"), Late("torch.dot:from_dot")),
    dump_folder=Late("torch.compiled.dumps:of_inductor"),
)
TORCHFUZZ = Format(
    name="torchfuzz",
    meanings=Late("torch.ops.meanings:TABLE"),
    distribution=_DISTRIBUTION,
    traits=for_any_model(Late("torchfuzz:traits")),
    dot_dialect=DotDialect(Late("torchfuzz:is_dialect"), Late("torchfuzz:from_dot")),
    live_lookalike=(
        lambda thing: all(hasattr(thing, name) for name in _TORCHFUZZ_FIELDS),
        Late("torchfuzz:from_operation_graph"),
    ),
)
