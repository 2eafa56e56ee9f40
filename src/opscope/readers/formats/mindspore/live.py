"""MindSpore's own objects."""

import tempfile
from pathlib import Path
from typing import Any

from opscope.ir import Model
from opscope.readers import read
from opscope.readers.input.live import tracing
from opscope.readers.input.options import ReadOptions


def from_cell(cell: Any, options: ReadOptions) -> Model:
    """Trace a cell by way of MindIR, as its own graph proto holds only its top function."""
    import mindspore

    name = type(cell).__name__
    args, _ = options.example_inputs(f"{name} is a cell")
    with tempfile.TemporaryDirectory() as folder:
        advice = "check that it runs on these args in graph mode, or draw a subcell"
        with tracing(f"mindspore.export could not compile {name}", advice):
            mindspore.export(cell, *args, file_name=str(Path(folder, "cell")), file_format="MINDIR")
        return read(next(Path(folder).glob("*.mindir")), ReadOptions(hashing=options.hashing))
