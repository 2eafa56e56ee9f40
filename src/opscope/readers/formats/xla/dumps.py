"""XLA's dumps: modules printed in turn, and the folders of `--xla_dump_to`."""

import re
from collections.abc import Iterator
from pathlib import Path

from opscope.readers.input import logs
from opscope.readers.input.folders import DumpFile, GraphFiles, matching

_MODULE = re.compile(r"^(?=HloModule (?P<graph>[^\s,]+))", re.MULTILINE)
_FILE = re.compile(
    r"""(?P<module>(?:\d+\.)?module_\d+\..*?)\.(?:
        (?P<number>\d{4,})\.(?P<pipeline>.*?)\.after_(?P<name>.*?)(?:\.before_.*)?
      | (?P<first>before_optimizations)
      | (?:sm_[\d.]+\w*?_|\w+_)?after_optimizations
    )\.txt(?:\.gz)?""",
    re.VERBOSE,
)


def in_log(log: str) -> list[logs.Entry]:
    """Return the modules of a text that holds several."""
    return logs.untitled(log, "hlo", _MODULE) if log.count("HloModule ") > 1 else []


def in_folder(files: list[Path]) -> Iterator[GraphFiles]:
    """Yield the dumps of each module."""
    modules: dict[str, list[tuple[float, DumpFile]]] = {}
    for found, path in matching(_FILE, files):
        if found["number"]:
            starts = found["name"] == "pipeline-start"
            name = f"{found['pipeline']}.pipeline-start" if starts else found["name"]
            position = float(found["number"])
        elif found["first"]:
            position, name = -1, "before_optimizations"
        else:
            position, name = float("inf"), "after_optimizations"
        modules.setdefault(found["module"], []).append((position, DumpFile(name, path)))
    for module, dumps in modules.items():
        yield GraphFiles(module, [dump for _, dump in sorted(dumps)])
