"""MindSpore's own objects."""

import tempfile
from pathlib import Path
from typing import Any

from opscope.errors import OpscopeError, one_line
from opscope.ir import Model
from opscope.readers import load
from opscope.readers.live import Example


def from_cell(cell: Any, example: Example) -> Model:
    """By way of MindIR: a cell's own graph proto holds only its top function."""
    import mindspore

    name = type(cell).__name__
    args, _ = example.required(f"{name} is a cell")
    with tempfile.TemporaryDirectory() as folder:
        try:
            mindspore.export(cell, *args, file_name=str(Path(folder, "cell")), file_format="MINDIR")
        except Exception as error:  # the cell's own code is compiled, so it can be anything
            raise OpscopeError(
                f"mindspore.export could not compile {name} ({one_line(error)}); "
                "check that it runs on these args in graph mode, or draw a subcell"
            ) from error
        return load(next(Path(folder).glob("*.mindir")))
