"""Logs, in which a compiler prints its graph again and again, usually under a pass's name."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from opscope.ir import Model
from opscope.readers.input.captured import Capture, Origin, is_quoted
from opscope.readers.input.compiles import Compile
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted, some


class Entry(NamedTuple):
    """One dump of a log."""

    name: str
    title: str
    """What the log itself calls the dump."""

    format: str
    text: str

    line: int
    """The line of the log in which `text` starts."""

    graph: str = ""
    """The graph that it is a dump of, where a log has several."""
    follows_noise: bool = False
    """It is the only graph, and other output comes before it."""
    column: int = 1
    """The column in which `text` starts, not counting its line's margin."""
    origins: Sequence[Origin] = ()
    """Where each line of `text` was, if margins were cut from the log."""
    annotate: Callable[[Model], Model] | None = None
    """Adds what other dumps say about this one."""
    compiles: Sequence[Compile] = ()
    """All that the log's run compiled."""

    def within(self, capture: Capture) -> "Entry":
        """Return this dump of a capture's text, with the places that it had as it was captured."""
        origins = capture.origins[self.line - 1 : self.line + self.text.count("\n")]
        return self._replace(line=origins[0].line, origins=origins) if origins else self

    def place_in_log(self, line: int, column: int) -> tuple[int, int]:
        """Return the log's line and column for a place in `text`."""
        if line == 1:
            column += self.column - 1
        if line > len(self.origins):
            return self.line + line - 1, column
        origin = self.origins[line - 1]
        return origin.line, origin.margin + column


def pick(names: Sequence[str], step: int | str) -> int:
    """Return the position of a step that is given by its number or by the name of its pass."""
    if re.fullmatch(r"-?\d{1,9}", wanted := str(step)):
        if -len(names) <= int(wanted) < len(names):
            return int(wanted) % len(names)
        raise OpscopeError(f"there is no step {wanted}; they go from 0 to {len(names) - 1}")
    found = [number for number, name in enumerate(names) if name == wanted]
    if not found:
        known = some(list(dict.fromkeys(names)), 6)
        raise OpscopeError(f"no step is called {quoted(wanted)}; there are {known}")
    if len(found) > 1:
        numbers = some(list(map(str, found)), 6)
        raise OpscopeError(f"several steps are called {quoted(wanted)}; choose from {numbers}")
    return found[0]


def cleaned(log: str) -> str:
    """Return a log without the stray spaces and nulls that terminals and web pages put in."""
    log = log.replace("\xa0", " ").replace("\0", "")
    return "\n".join(map(str.rstrip, log.split("\n")))


def sections(log: str, start: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str, int]]:
    """Yield each match that no string quotes, the text from it to the next, and its line."""
    matches = [match for match in start.finditer(log) if not is_quoted(log, match.start())]
    line, counted = 1, 0
    for match, end in zip(matches, [*(m.start() for m in matches[1:]), len(log)], strict=False):
        line, counted = line + log.count("\n", counted, match.end()), match.end()
        yield match, log[match.end() : end], line


def untitled(log: str, format: str, start: re.Pattern[str]) -> list[Entry]:
    """Return the dumps that start at each match, if there are several. It has a group `graph`."""
    found = [
        Entry(f"dump {number}", "", format, text, line, match["graph"])
        for number, (match, text, line) in enumerate(sections(log, start))
    ]
    return found if len(found) > 1 else []


def without_echoes(found: Iterable[Entry]) -> list[Entry]:
    """Return the dumps but for those before a pass that only repeat what was printed last."""
    kept = []
    latest: dict[str, str] = {}
    for entry in found:
        if not entry.name.startswith("before ") or latest.get(entry.graph) != entry.text:
            kept.append(entry)
        latest[entry.graph] = entry.text
    return kept
