"""The folder of a verification's report and slices, which holds those of one run only."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from opscope.support import files
from opscope.support.errors import OpscopeError

_SLICE = re.compile(r"(old|new)\.(onnx|onnx\.data|xml|bin|tflite|py|inputs\.npz|outputs\.npz)")


def write(
    folder: Path, contents: Mapping[str, bytes], protect: Callable[[Iterable[Path]], None]
) -> None:
    """Put these files in the place of an earlier run's. `protect` refuses paths that are inputs."""
    placed, earlier = {folder / name: it for name, it in contents.items()}, _earlier_files(folder)
    protect({*placed, *earlier})
    if foreign := [path for path in placed if path.exists() and path not in earlier]:
        raise OpscopeError(
            f"{foreign[0]}: verify did not write this; move it, or name another folder"
        )
    for parent in dict.fromkeys(path.parent for path in placed):
        files.make_folder(parent)
    files.write_all(placed)
    for path in earlier - placed.keys():
        path.unlink(missing_ok=True)
        with suppress(OSError):  # it holds other files
            path.parent.rmdir()


def _earlier_files(folder: Path) -> set[Path]:
    """Return the files that go with the report in a folder, if that is one of `verify`."""
    try:
        report = json.loads((folder / "report.json").read_bytes())
        count = len(report["culprits"]) if {"agree", "not_judged"} <= report.keys() else None
    except (OSError, ValueError, LookupError, AttributeError, TypeError):
        return set()
    if count is None:
        return set()
    slices = (path for number in range(1, count + 1) for path in folder.glob(f"culprit_{number}/*"))
    return {folder / "report.json", folder / "report.txt"} | {
        it for it in slices if _SLICE.fullmatch(it.name)
    }
