"""Finds the FX graphs in a text: a file of generated code, a terminal's output, or a log."""

import re

from msgspec import Struct

_LOG_PREFIX = re.compile(
    r"""(?:\[rank\d+\]:\ ?)?(?:
        [VIWE]\d{4}\ [\d:.]+\ \d+\ \S+:\d+\](?:\ \[[\d/_!-]+\])?(?:\ \[__\w+\])?
      | \[[\d:,\ -]{23}\](?:\ \[[\d/_!-]+\])?\ [\w.]+:\ \[[A-Z]+\]
    )\ ?""",
    re.VERBOSE,
)
_FORWARD = re.compile(r"( *)def forward\(")
_CLASS = re.compile(r"class (\S+)\(torch\.nn\.Module\):")
_TITLE = re.compile(r"===== (.+) =====")
_MARK = re.compile(r""": "(?:\w+\[|Sym\()|;  \w+ = |class Repro\(|# No stacktrace found""")


class Forward(Struct):
    """One `def forward`. Those of its submodules follow it, indented further."""

    first_line: int
    indent: int
    lines: list[str] = []

    margins: list[int] = []
    """How much of a log's prefix was cut from each line."""

    submodules: dict[str, "Forward"] = {}


class Printout(Struct):
    title: str
    """The graph's name in the log, such as `Forward graph 0`, or else its class."""

    forward: Forward


def holds_one(text: str) -> bool:
    """Return whether a text holds an FX graph, and not only a `forward` that someone wrote."""
    return "TRACED GRAPH" in text or ("def forward(" in text and bool(_MARK.search(text)))


def split(text: str) -> list[Printout]:
    printouts: list[Printout] = []
    enclosing: list[Forward] = []
    reading: Forward | None = None
    title = class_name = inside = ""
    for number, whole in enumerate(text.split("\n"), 1):
        if reading and (not whole or whole.startswith(inside)) and "def forward(" not in whole:
            reading.lines.append(whole)  # as most lines are: in a function, without a prefix
            reading.margins.append(0)
            continue
        margin = prefix.end() if (prefix := _LOG_PREFIX.match(whole)) else 0
        line = whole[margin:]
        if start := _FORWARD.match(line):
            reading, inside = Forward(number, len(start[1])), f"{start[1]} "
            while enclosing and enclosing[-1].indent >= reading.indent:
                enclosing.pop()
            if enclosing:
                enclosing[-1].submodules[class_name] = reading
            else:
                printouts.append(Printout(title or class_name or "graph", reading))
            enclosing.append(reading)
            title = class_name = ""
        elif reading and not _continues(reading, line):
            reading = None
        if reading:
            reading.lines.append(line)
            reading.margins.append(margin)
        elif declared := _CLASS.search(line):
            class_name = declared[1]
        elif line.strip():
            enclosing.clear()
            title = heading[1] if (heading := _TITLE.search(line)) else title
    return printouts


def _continues(forward: Forward, line: str) -> bool:
    """Return whether a line belongs to a function. A long signature ends at the `def`'s indent."""
    code = line.lstrip()
    return not code or len(line) - len(code) > forward.indent or code.startswith(")")
