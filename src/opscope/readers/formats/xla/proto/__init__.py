"""HLO as a protobuf. Its fields are spelled as in the text, so that one importer serves both."""

import re

from opscope.readers.input.source import Source

_LENGTH = rb"[\x80-\xff]{0,9}[\0-\x7f]"
_NAME = _LENGTH + rb"[^\0-\x1f]++"
# An HloSnapshot starts with an HloProto, and that with a module. A module starts with its name, its
# entry's name and a computation, and that with its name and an instruction.
_START = re.compile(
    rb"(?:\n%b){,2}?(\n%b\x12%b\x1a%b\n%b\x12)" % (_LENGTH, _NAME, _NAME, _LENGTH, _NAME)
)


def detect(source: Source) -> bool:
    return bool(_START.match(source.head))


def outermost_message(source: Source) -> str:
    found = _START.match(source.head)
    wrappers = re.findall(rb"\n" + _LENGTH, source.head[: found.start(1)]) if found else []
    return ("Module", "Hlo", "Snapshot")[len(wrappers)]
