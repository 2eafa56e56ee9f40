"""MindSpore's own objects."""

import tempfile
from pathlib import Path
from typing import Any

from opscope.ir import Model
from opscope.readers import load_hashing
from opscope.readers.input.live import Example, tracing


def from_cell(cell: Any, example: Example) -> Model:
    """Trace a cell by way of MindIR, as its own graph proto holds only its top function."""
    import mindspore

    name = type(cell).__name__
    args, _ = example.required(f"{name} is a cell")
    with tempfile.TemporaryDirectory() as folder:
        advice = "check that it runs on these args in graph mode, or draw a subcell"
        with tracing(f"mindspore.export could not compile {name}", advice):
            mindspore.export(cell, *args, file_name=str(Path(folder, "cell")), file_format="MINDIR")
        return load_hashing(example.hashing, next(Path(folder).glob("*.mindir")))
