"""Paddle's dumps: the logs of PIR's pass manager, and the folders of `ir_debug`."""

import re
from collections.abc import Iterator
from pathlib import Path

from opscope.readers.input import logs
from opscope.readers.input.folders import DumpFile, GraphFiles, in_order

_BANNER = re.compile(r"^ *IRPrinting on \S+ (?P<title>(?:before|after) \S+) pass.*", re.MULTILINE)
_RULE = re.compile(r"^===-+===$", re.MULTILINE)
_PROGRAM = re.compile(r'^(?=\{\s*\([%\w, ]*\) = ")(?P<graph>)', re.MULTILINE)
_FILE = re.compile(r"(?P<number>\d+)_ir_(?P<name>\w+)\.dot")
_FORMAT = "paddle-pir-text"


def in_log(log: str) -> list[logs.Entry]:
    """Return the programs under a log's banners, or else those that it prints in turn."""
    sections = logs.sections(logs.cleaned(log), _BANNER) if "IRPrinting" in log else ()
    titled = logs.without_echoes(
        logs.Entry(
            banner["title"].removeprefix("after "),
            banner["title"],
            _FORMAT,
            _RULE.sub("", text).rstrip(),
            line,
        )
        for banner, text, line in sections
    )
    return titled or logs.untitled(log, _FORMAT, _PROGRAM)


def in_folder(files: list[Path]) -> Iterator[GraphFiles]:
    """Yield each pass's `.pdmodel`, or else its DOT, which lacks attributes and bodies."""
    dumps = [DumpFile(found["name"], path) for found, path in in_order(_FILE, files)]
    programs = [dump._replace(path=dump.path.with_name(f"{dump.name}.pdmodel")) for dump in dumps]
    # A pass that runs twice overwrites its program, and a change of format would look like a pass.
    complete = len({program.path for program in programs} & set(files)) == len(dumps)
    if dumps:
        yield GraphFiles("", programs if complete else dumps)
