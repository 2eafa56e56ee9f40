"""The events of PyTorch's structured trace, which `TORCH_TRACE` writes and a recording hears."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from opscope.readers.input import logs
from opscope.readers.input.compiles import Break, Compile
from opscope.support.errors import warn
from opscope.support.words import plural

_RECORD = re.compile(r"^[VIWE]\d{4} [\d:.]+ \d+ \S+:\d+\] (\{.*)((?:\n\t.*)*)", re.MULTILINE)
_END_OF_SENTENCE = re.compile(r"\. (?=[A-Z])")
_RESUMED = re.compile(r"torch_dynamo_resume_in_(.+)_at_(\d+)")
_BREAK_SOURCE = re.compile(r"Graph break in user code at (.+)")
_BREAK_REASON = re.compile(
    r"Graph Break Reason: (?:(?:Encountered graph break|Failed to handle graph break).*\n+)?"
    r"(.*)(?:\n +Explanation: (.*))?"
)


class Event(NamedTuple):
    name: str
    compile_id: str
    """Empty for an event outside any compile."""
    facts: dict[str, Any]
    payload: str
    line: int = 0
    """The line of the log in which the payload starts."""

    @classmethod
    def of(cls, record: dict[str, Any], payload: str, line: int = 0) -> "Event":
        kind, facts = next(iter(record.items()), ("", {}))
        facts = facts if isinstance(facts, dict) else {}
        name = str(facts.get("name")) if kind == "artifact" else kind
        numbers = (
            record.get(it) for it in ("compiled_autograd_id", "frame_id", "frame_compile_id")
        )
        return cls(
            name, "/".join(str(it) for it in numbers if it is not None), facts, payload, line
        )


def in_log(log: str) -> Iterator[Event]:
    line, counted, broken = 1, 0, []
    for found in _RECORD.finditer(log):
        line, counted = line + log.count("\n", counted, found.start()), found.start()
        try:
            record = msgspec.json.decode(found[1], type=dict[str, Any])
        except (ValueError, RecursionError):
            broken.append(line)
        else:
            payload = logs.cleaned(found[2].replace("\n\t", "\n")[1:])
            yield Event.of(record, payload, line + 1)
    if broken:
        warn(f"{plural(len(broken), 'damaged record')} skipped, the first in line {broken[0]}")


class Compiles:
    """Gathers each frame's function, breaks and recompiles from the events."""

    def __init__(self) -> None:
        self.by_id: dict[str, Compile] = {}
        self._latest_of_frame: dict[str, str] = {}
        self._broken: dict[tuple[str, str], str] = {}
        """The latest compile that broke in a function, by its name and the file or the line."""

    def __getitem__(self, id: str) -> Compile:
        if id not in self.by_id:
            frame = id.rpartition("/")[0]
            self.by_id[id] = Compile(id, recompiles=self._latest_of_frame.get(frame))
            self._latest_of_frame[frame] = id
        return self.by_id[id]

    def take(self, event: Event) -> bool:
        """Note what an event says about its compile, and return whether it said anything."""
        if not event.compile_id:
            return False
        if event.name == "dynamo_start":
            self[event.compile_id]
        elif event.name == "dynamo_graph_break_reason":
            breaks = self[event.compile_id].breaks
            if (found := _break_in(event.payload)) not in breaks:
                breaks.append(found)
        elif event.name == "compilation_metrics":
            self._finish(self[event.compile_id], event.facts)
        else:
            return False
        return True

    def _finish(self, compile: Compile, metrics: dict[str, Any]) -> None:
        name, file = str(metrics.get("co_name") or ""), str(metrics.get("co_filename") or "")
        compile.function, compile.source = name, f"{file}:{metrics.get('co_firstlineno')}"
        if reason := metrics.get("recompile_reason"):
            compile.recompile_reason = re.sub(r"^[\d/]+: ", "", _first_line(reason))
        if failure := metrics.get("fail_reason"):
            compile.failure = _first_line(failure)
        if resumed := _RESUMED.fullmatch(name):
            compile.function, compile.source = resumed[1], f"{file}:{resumed[2]}"
            keys = ((compile.function, place) for place in (compile.source, file))
            compile.resumes = next(filter(None, map(self._broken.get, keys)), None)
        for one in compile.breaks:
            for place in one.source, file:
                self._broken[compile.function, place] = compile.id


def _break_in(message: str) -> Break:
    source, reason = _BREAK_SOURCE.search(message), _BREAK_REASON.search(message)
    words = ": ".join(filter(None, reason.groups())) if reason else _first_line(message)
    return Break(source[1] if source else "", _END_OF_SENTENCE.split(words)[0])


def _first_line(text: object) -> str:
    return str(text).strip().partition("\n")[0]
