"""TorchScript: its printed graph, and live script modules and functions."""

import re

from opscope.readers.descriptor import (
    IN_PROGRAM_ORDER,
    FileReader,
    Format,
    Late,
    Printout,
    no_weights_in,
)

_START = r"graph\((?:%[\w.]+ : |\):\n\s+%[\w.]+ : (?!\[))"

TORCHSCRIPT = Format(
    name="torchscript",
    meanings=Late("torch.ops.meanings:TABLE"),
    revised=3,
    traits=Late("torchscript.ops:traits_of_saved"),
    upgrade=Late("torchscript.ops:with_omitted_operands"),
    reader=FileReader(
        lambda source: bool(re.match(rf"\s*{_START}", source.head_text())),
        Late("torchscript.convert:read"),
    ),
    without_weights=no_weights_in("printed TorchScript graphs"),
    ordered_effects=IN_PROGRAM_ORDER,
    printout=Printout(_START, own_lines=r"with \S+ = graph\(.*|[ \t].*"),
    live_classes={
        ("torch", name): Late("torchscript.live:from_script")
        for name in ("ScriptModule", "ScriptFunction")
    },
)
