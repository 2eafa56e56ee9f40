"""Chrome's trace events, in which ONNX Runtime, PyTorch and XLA all write their profiles."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from opscope.measure.profiles.timings import Shape


class Event(Struct, gc=False):
    name: str = ""
    cat: str = ""
    ph: str = ""
    ts: float = 0
    dur: float = 0
    pid: int | str | None = None
    tid: int | str | None = None
    args: dict[str, Any] | None = None

    @property
    def thread(self) -> Hashable:
        return self.pid, self.tid

    def arg(self, name: str) -> Any:
        return self.args.get(name) if self.args else None

    def text(self, name: str) -> str:
        return "" if (value := self.arg(name)) is None else str(value)


class Timeline:
    """Numbers the runs by their starts. Threads may each run the model, at the same time."""

    def __init__(self, starts: Iterable[tuple[float, Hashable]]) -> None:
        self._starts: dict[Hashable, list[tuple[float, int]]] = defaultdict(list)
        self._all: list[tuple[float, int]] = []
        for number, (time, thread) in enumerate(sorted(starts, key=lambda start: start[0])):
            self._starts[thread].append((time, number))
            self._all.append((time, number))

    def run_at(self, time: float, thread: Hashable = None) -> int:
        """Return the latest run that this thread started, or any thread if this one starts none."""
        starts = self._starts.get(thread) or self._all
        at = bisect_right(starts, time, key=lambda start: start[0])
        return starts[max(at - 1, 0)][1] if starts else 0


def in_order(events: Iterable[Event]) -> list[Event]:
    """Return the events by their starts, each before those that are nested in it."""
    return sorted(events, key=lambda event: (event.ts, -event.dur))


def parents(events: Sequence[Event]) -> list[int | None]:
    """Return for each event, in order of time, the index of the one that it is nested in."""
    stacks: dict[Hashable, list[int]] = defaultdict(list)
    found = []
    for index, event in enumerate(events):
        stack = stacks[event.thread]
        middle = event.ts + event.dur / 2  # the ends are rounded
        while stack and events[stack[-1]].ts + events[stack[-1]].dur <= middle:
            stack.pop()
        found.append(stack[-1] if stack else None)
        stack.append(index)
    return found


def self_times(events: Sequence[Event], above: Sequence[int | None]) -> list[float]:
    """Return each event's duration less those nested in it. They add up to the outermost ones."""
    times = [event.dur for event in events]
    for index, parent in enumerate(above):
        if parent is not None:
            times[index] = min(times[index], times[parent])
            times[parent] -= times[index]
    return times


def run_starts(names: Sequence[Hashable], landmarks: Sequence[int]) -> list[int]:
    """Return where each run starts, given the index of one name that comes once in each.

    A run starts with the names that precede every landmark alike.
    """
    room = min(b - a - 1 for a, b in zip([-1, *landmarks], landmarks, strict=False))
    lead = 0
    while lead < room and len({names[at - lead - 1] for at in landmarks}) == 1:
        lead += 1
    return [at - lead for at in landmarks]


def shape_in(sizes: object) -> Shape | None:
    is_shape = isinstance(sizes, list) and all(type(size) is int for size in sizes)
    return tuple(sizes) if is_shape else None  # type: ignore[arg-type]
