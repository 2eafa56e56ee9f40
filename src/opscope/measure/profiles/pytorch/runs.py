"""Splits the calls of a trace into runs of the graph."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import pairwise
from math import inf
from typing import NamedTuple

from opscope.ir import Node
from opscope.measure.profiles.events import Timeline, run_starts
from opscope.measure.profiles.pytorch.alignment import MainGraph
from opscope.measure.profiles.pytorch.calls import Call
from opscope.measure.profiles.timings import category_of, is_product

_CLEARLY_MORE = 1.2
_MOST = 0.75
_LAYERS = ("contraction", "activation", "normalization")


class Runs(NamedTuple):
    timeline: Timeline
    numbers: list[int]
    """The run of each call."""
    nodes: list[Node | None]
    """The op of each call."""
    has_backward: bool
    """Whether the graph holds the backward pass too."""

    @property
    def ops_in_a_run(self) -> float:
        numbers = [number for number, node in zip(self.numbers, self.nodes, strict=True) if node]
        return len(numbers) / len(set(numbers)) if numbers else 0


def split(calls: list[Call], graph: MainGraph, steps: list[float]) -> Runs:
    """Return the run and the op of each call. `steps` are the starts of the profiler's steps."""
    forward = _split(calls, graph, steps, with_backward=False)
    if not any(call.is_backward for call in calls):
        return forward
    # A graph does not say if it has a backward pass, which shares types with the forward one.
    whole = _split(calls, graph, steps, with_backward=True)
    return whole if whole.ops_in_a_run > _CLEARLY_MORE * forward.ops_in_a_run else forward


def _split(calls: list[Call], graph: MainGraph, steps: list[float], with_backward: bool) -> Runs:
    def thread_of(call: Call) -> Hashable:
        return None if with_backward else call.event.thread

    own = [at for at, call in enumerate(calls) if with_backward or not call.is_backward]
    landmark = _landmark([calls[at] for at in own], graph.types)
    threads = defaultdict(list)
    for at in own:
        threads[thread_of(calls[at])].append(calls[at])
    starts = [
        (time, thread)
        for thread, its_calls in threads.items()
        for time in (_starts(its_calls, landmark, graph.types[landmark], steps) if landmark else ())
    ]
    timeline = Timeline(starts or ((time, None) for time in steps))
    numbers = [timeline.run_at(call.event.ts, thread_of(call)) for call in calls]

    running = {thread for _, thread in starts} or threads.keys()
    runs = defaultdict(list)
    for at in own:
        if calls[at].type in graph.types and thread_of(calls[at]) in running:
            runs[numbers[at]].append(at)
    nodes: list[Node | None] = [None] * len(calls)
    for run in runs.values():
        for at, node in zip(run, graph.nodes_of([calls[at] for at in run]), strict=True):
            nodes[at] = node
    return Runs(timeline, numbers, nodes, with_backward)


def _landmark(calls: list[Call], in_graph: Counter[str]) -> str | None:
    """Return the graph's first type that is called as many times over as the graph ran.

    Most types are called a whole multiple of the graph's count, and they vote on it by their time.
    """
    counts, times = Counter[str](), defaultdict[str, float](float)
    for call in calls:
        if call.type in in_graph:
            counts[call.type] += 1
            times[call.type] += call.event.dur
    ratios = {type: counts[type] / count for type, count in in_graph.items() if type in counts}
    heaviest = max(filter(is_product, ratios), key=times.__getitem__, default=None)
    votes: dict[float, float] = defaultdict(float)
    for type, ratio in ratios.items():
        if ratio.is_integer() and ratio <= (ratios[heaviest] if heaviest else inf):
            votes[ratio] += times[type]
    number = max(votes, key=votes.__getitem__, default=None)
    return next((type for type, ratio in ratios.items() if ratio == number), None)


def _starts(calls: list[Call], landmark: str, in_a_run: int, steps: list[float]) -> Iterator[float]:
    """Yield when each run starts on one thread: with its step, if it is the first in one."""
    landmarks = [at for at, call in enumerate(calls) if call.type == landmark][::in_a_run]
    if not (landmarks and _repeats(calls, landmarks)):
        return
    starts, previous = run_starts([call.event.name for call in calls], landmarks), -inf
    for at, start in zip(landmarks, starts, strict=True):
        time = calls[at].event.ts
        step = steps[index - 1] if (index := bisect_right(steps, time)) else -inf
        yield step if step > previous else calls[start].event.ts
        previous = time


def _repeats(calls: list[Call], landmarks: list[int]) -> bool:
    """Return whether the same layers lie between most landmarks, unlike in parts of one run."""
    is_layer = cache(lambda type: category_of(type) in _LAYERS)
    pieces = Counter(
        tuple(call.type for call in calls[a:b] if is_layer(call.type))
        for a, b in pairwise(landmarks[1:])  # the first run may set things up
    )
    return max(pieces.values(), default=0) >= _MOST * pieces.total()
