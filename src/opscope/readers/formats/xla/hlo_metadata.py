"""The metadata of HLO text: its fields, and the source lines that they lead to."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

from opscope.readers.common import printed
from opscope.support.scanner import Scanner

_TABLE = re.compile(r"(FileNames|FunctionNames|FileLocations|StackFrames)[ \t]*\n")
_ROW = re.compile(r"(\d+) ([\"{].*)")
FIELD = re.compile(r'(?<!\w)(\w+)=(?:"((?:[^"\\]|\\.)*+)"|([^\s{}]+))')
_PLAIN_FIELDS = re.compile(r'(?:(?!op_name=)\w++=(?:\w++(?![^ ])|"(?:[^"\\{\n]++|\\.)*+") ?+)*+')

_Id = TypeVar("_Id")


class Frame(NamedTuple):
    """The ids of a stack frame's location and of the frame that calls it."""

    location: Hashable
    parent: Hashable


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
    ids = [*frames]
    is_shifted = bool(ids) and frames[ids[0]].get("parent_frame_id") == ids[0]
    parents = dict(zip(ids[is_shifted:], ids, strict=False))  # XLA prints one too many
    return sources_of(
        {
            id: Frame(it.get("file_location_id"), parents.get(it.get("parent_frame_id", "")))
            for id, it in frames.items()
        },
        places,
        {id: (it.get("file_name_id"), it.get("function_name_id")) for id, it in locations.items()},
    )


def sources_of(
    frames: Mapping[_Id, Frame], places: Mapping[Any, str], functions: Mapping[Any, Hashable]
) -> tuple[dict[_Id, str], dict[_Id, str]]:
    """Return each frame's own place, and its caller's if its function does nothing but one thing.

    Args:
        places, functions: The `file:line` of each location, and the function that it is in.
    """
    own = {id: places.get(frame.location, "") for id, frame in frames.items()}
    counts, outer = Counter(functions.values()), dict[Any, str]()
    for id, (location, parent) in frames.items():  # a caller comes before what it calls
        is_a_helper = counts[functions.get(location)] == 1
        outer[id] = (outer.get(parent) if is_a_helper else None) or own[id]
    return own, outer
