"""Draw, search and diff ML computation graphs."""

import importlib
from typing import TYPE_CHECKING, Any

from opscope.support.errors import OpscopeError, OpscopeWarning

if TYPE_CHECKING:
    from opscope import dot, testing
    from opscope.api.batches import draw_all
    from opscope.api.communicating import Comms, comms
    from opscope.api.costing import Cost, cost
    from opscope.api.diffing import Diff, diff
    from opscope.api.draw_pass import DrawPass
    from opscope.api.drawing import Drawing, draw
    from opscope.api.exports import plot, to_networkx
    from opscope.api.extracting import extract
    from opscope.api.memory_use import Memory, memory
    from opscope.api.placement import Placement, placement
    from opscope.api.reducing import Reduction, reduce
    from opscope.api.repairing import Repair, repair
    from opscope.api.series import Passes, passes
    from opscope.api.verifying import Verification, verify
    from opscope.ir import Builder, Model, OpTraits, TensorType
    from opscope.readers import load
    from opscope.readers.blocks import trace
    from opscope.recording.recorder import Recorder, record
    from opscope.scene.styles.tensors import register_line
    from opscope.support.phases import timings

__all__ = [
    "Builder",
    "Comms",
    "Cost",
    "Diff",
    "DrawPass",
    "Drawing",
    "Memory",
    "Model",
    "OpTraits",
    "OpscopeError",
    "OpscopeWarning",
    "Passes",
    "Placement",
    "Recorder",
    "Reduction",
    "Repair",
    "TensorType",
    "Verification",
    "comms",
    "cost",
    "diff",
    "dot",
    "draw",
    "draw_all",
    "extract",
    "load",
    "memory",
    "passes",
    "placement",
    "plot",
    "record",
    "reduce",
    "register_line",
    "repair",
    "testing",
    "timings",
    "to_networkx",
    "trace",
    "verify",
]

# Imported on first use, so that the command starts quickly.
_HOMES = {
    **dict.fromkeys(("Builder", "Model", "OpTraits", "TensorType"), "opscope.ir"),
    **dict.fromkeys(("Drawing", "draw"), "opscope.api.drawing"),
    **dict.fromkeys(("plot", "to_networkx"), "opscope.api.exports"),
    **dict.fromkeys(("Diff", "diff"), "opscope.api.diffing"),
    **dict.fromkeys(("Passes", "passes"), "opscope.api.series"),
    **dict.fromkeys(("Recorder", "record"), "opscope.recording.recorder"),
    **dict.fromkeys(("Reduction", "reduce"), "opscope.api.reducing"),
    **dict.fromkeys(("Comms", "comms"), "opscope.api.communicating"),
    **dict.fromkeys(("Memory", "memory"), "opscope.api.memory_use"),
    **dict.fromkeys(("Cost", "cost"), "opscope.api.costing"),
    **dict.fromkeys(("Verification", "verify"), "opscope.api.verifying"),
    **dict.fromkeys(("Repair", "repair"), "opscope.api.repairing"),
    **dict.fromkeys(("Placement", "placement"), "opscope.api.placement"),
    "extract": "opscope.api.extracting",
    "DrawPass": "opscope.api.draw_pass",
    "draw_all": "opscope.api.batches",
    "trace": "opscope.readers.blocks",
    "load": "opscope.readers",
    "timings": "opscope.support.phases",
    "register_line": "opscope.scene.styles.tensors",
}


def __getattr__(name: str) -> Any:
    if name in ("dot", "testing"):
        return importlib.import_module(f"opscope.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'opscope' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
