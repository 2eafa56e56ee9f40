"""XLA's dumps: modules printed in turn, and the folders of `--xla_dump_to`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from opscope.readers.input import logs
from opscope.readers.input.folders import DumpFile, GraphFiles, matching
from opscope.support.files import have_same_bytes

_MODULE = re.compile(r"^(?=HloModule (?P<graph>[^\s,]+))", re.MULTILINE)
_FILE = re.compile(
    r"""(?P<module>(?:\d+\.)?module_\d+\..*?)\.(?:
        (?P<number>\d{4,})\.(?P<pipeline>.*?)\.after_(?P<name>.*?)(?:\.before_.*)?
      | (?P<first>before_optimizations)
      | (?:sm_[\d.]+\w*?_|\w+_)?after_optimizations
    )\.(?P<ending>txt|hlo\.pb)(?:\.gz)?""",
    re.VERBOSE,
)
_START = "pipeline-start"


class _Dump(NamedTuple):
    position: float
    pipeline: str
    after: str
    path: Path


def in_log(log: str) -> list[logs.Entry]:
    """Return the modules of a text that holds several."""
    return logs.untitled(log, "hlo", _MODULE) if log.count("HloModule ") > 1 else []


def in_folder(files: list[Path]) -> Iterator[GraphFiles]:
    """Yield the dumps of each module."""
    modules: dict[str, list[_Dump]] = {}
    listed = list(matching(_FILE, files))
    printed = {found["module"] for found, _ in listed if found["ending"] == "txt"}
    for found, path in listed:
        if found["ending"] != "txt" and found["module"] in printed:
            continue  # XLA was asked for both forms
        if found["number"]:
            dump = _Dump(float(found["number"]), found["pipeline"], found["name"], path)
        elif found["first"]:
            dump = _Dump(-1, "", "before_optimizations", path)
        else:
            dump = _Dump(float("inf"), "", "after_optimizations", path)
        modules.setdefault(found["module"], []).append(dump)
    for module, dumps in modules.items():
        dumps.sort()
        hosts = dict(_hosts(dumps))
        yield GraphFiles(module, [_named(it, hosts.get(at)) for at, it in enumerate(dumps)])


def _hosts(dumps: list[_Dump]) -> Iterator[tuple[int, str]]:
    """Yield the starts of nested pipelines that show what the pass around them had done so far.

    A pass such as the partitioner runs a pipeline of its own. Its dump, with its name, comes when
    it returns to the pipeline that it is in.
    """
    running: list[int] = []  # the first dump of each pipeline that may not have ended
    for at, dump in enumerate(dumps):
        pipelines = [dumps[first].pipeline for first in running]
        if dump.after == _START or not dump.pipeline or dump.pipeline not in pipelines:
            running.append(at)
            continue
        while dumps[running[-1]].pipeline != dump.pipeline:
            first = running.pop()
            start = dumps[first]
            is_nested = start.after == _START and start.pipeline != dump.after
            if is_nested and not have_same_bytes(start.path, dumps[first - 1].path):
                yield first, dump.after


def _named(dump: _Dump, host: str | None) -> DumpFile:
    own = f"{dump.pipeline}.{_START}" if dump.after == _START else dump.after
    return DumpFile(host or own, dump.path)
