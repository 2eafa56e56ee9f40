"""The metadata of HLO text: its fields, and the source lines that they lead to."""

import re
from collections import Counter

from opscope.readers.common import printed
from opscope.support.scanner import Scanner

_TABLE = re.compile(r"(FileNames|FunctionNames|FileLocations|StackFrames)[ \t]*\n")
_ROW = re.compile(r"(\d+) ([\"{].*)")
FIELD = re.compile(r'(?<!\w)(\w+)=(?:"((?:[^"\\]|\\.)*+)"|([^\s{}]+))')
_PLAIN_FIELDS = re.compile(r'(?:(?!op_name=)\w++=(?:\w++(?![^ ])|"(?:[^"\\{\n]++|\\.)*+") ?+)*+')


def fields_in(text: str) -> dict[str, str]:
    """Return the fields in a text like `{op_name="a/b" stack_frame_id=3}`."""
    return {key: bare or printed.unescaped(string) for key, string, bare in FIELD.findall(text)}


def source_in(frames: dict[str, str], rest: str) -> str | None:
    """Return the source in what follows an op's name in its metadata, unless that is odd."""
    return source_of(frames, rest) if _PLAIN_FIELDS.fullmatch(rest) else None


def source_of(frames: dict[str, str], metadata: str) -> str:
    fields = fields_in(metadata)
    if "source_file" in fields:
        return f"{fields['source_file']}:{fields.get('source_line', '')}"
    return frames.get(fields.get("stack_frame_id", ""), "")


def stack_frames(scanner: Scanner) -> tuple[dict[str, str], dict[str, str]]:
    """Return `file:line` by frame id, from the tables at the top: its own, and outside helpers."""
    tables: dict[str, dict[str, str]] = {}
    while title := scanner.match(_TABLE):
        rows = tables[title[1]] = {}
        while row := scanner.match(_ROW):
            rows[row[1]] = row[2].strip()
    files, places = tables.get("FileNames", {}), {}
    locations = {id: fields_in(text) for id, text in tables.get("FileLocations", {}).items()}
    for id, place in locations.items():
        if file := files.get(place.get("file_name_id", "")):
            places[id] = f"{printed.unescaped(file[1:-1])}:{place.get('line', '')}"
    frames = {id: fields_in(row_text) for id, row_text in tables.get("StackFrames", {}).items()}
    own = {id: places.get(it.get("file_location_id", ""), "") for id, it in frames.items()}
    return own, _outside_helpers(own, frames, locations)


def _outside_helpers(
    own: dict[str, str], frames: dict[str, dict[str, str]], locations: dict[str, dict[str, str]]
) -> dict[str, str]:
    """Return the caller's place for each frame of a function that does nothing but one thing."""
    functions = {
        id: (it.get("file_name_id"), it.get("function_name_id")) for id, it in locations.items()
    }
    counts, found = Counter(functions.values()), dict[str, str]()
    ids = [*frames]
    shift = frames[ids[0]].get("parent_frame_id") == ids[0] if ids else 0  # XLA prints one too many
    before = dict(zip(ids[1:], ids, strict=False))
    for id, frame in frames.items():  # a caller comes before what it calls
        parent = frame.get("parent_frame_id", "")
        is_a_helper = counts[functions.get(frame.get("file_location_id", ""))] == 1  # type: ignore[index]
        outer = found.get(before.get(parent, "") if shift else parent) if is_a_helper else None
        found[id] = outer or own[id]
    return found
