"""Splits the calls of a trace into runs, and each run into passes through the graph."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cache
from itertools import pairwise
from math import inf
from typing import NamedTuple

from opscope.ir import Node
from opscope.measure.profiles.events import Timeline, run_starts
from opscope.measure.profiles.pytorch.calls import Call
from opscope.measure.profiles.pytorch.graph import CalledGraph, Match
from opscope.measure.profiles.pytorch.products import is_layer
from opscope.measure.profiles.timings import is_product

_CLEARLY_MORE = 1.2
_MOST = 0.75


class Runs(NamedTuple):
    timeline: Timeline
    numbers: list[int]
    """The run of each call."""
    turns: list[int]
    """For each call, which of its run's passes through the graph it goes with."""
    nodes: list[Node | None]
    """The op of each call."""
    passes: list[tuple[list[Call], Match]]
    has_backward: bool
    """Whether the graph holds the backward pass too."""


def split(calls: list[Call], graph: CalledGraph, steps: list[float]) -> Runs:
    """Return the run and the op of each call. `steps` are the starts of the profiler's steps."""
    forward = _split(calls, graph, steps, with_backward=False)
    if not any(call.is_backward for call in calls):
        return forward
    # A graph does not say if it has a backward pass, which shares types with the forward one.
    whole = _split(calls, graph, steps, with_backward=True)
    (ops, products), (fewer_ops, fewer_products) = (_found(calls, it) for it in (whole, forward))
    return whole if products > fewer_products or ops > _CLEARLY_MORE * fewer_ops else forward


def _found(calls: list[Call], runs: Runs) -> tuple[int, int]:
    """Return how many of the graph's ops have a call, and how many of its products."""
    types = {node.id: call.type for call, node in zip(calls, runs.nodes, strict=True) if node}
    return len(types), sum(map(is_product, types.values()))


def _split(calls: list[Call], graph: CalledGraph, steps: list[float], with_backward: bool) -> Runs:
    """Split each step apart. The profiler states its steps, while the passes are inferred."""

    def thread_of(call: Call) -> Hashable:
        return None if with_backward else call.event.thread

    of_steps = Timeline((time, None) for time in steps)
    numbers = [of_steps.run_at(call.event.ts) for call in calls]
    by_step = defaultdict(list)
    for at, number in enumerate(numbers):
        by_step[number].append(at)

    timeline, turns, passes = of_steps, [0] * len(calls), []
    nodes: list[Node | None] = [None] * len(calls)
    for step in by_step.values():
        own = [at for at in step if with_backward or not calls[at].is_backward]
        landmark = _landmark([calls[at] for at in own], graph.counts)
        threads = defaultdict(list)
        for at in own:
            threads[thread_of(calls[at])].append(calls[at])
        starts = [
            (time, thread)
            for thread, its_calls in threads.items()
            for time in (_starts(its_calls, landmark, graph.counts[landmark]) if landmark else ())
        ]
        timeline = Timeline(starts)
        for at in step:
            turns[at] = timeline.run_at(calls[at].event.ts, thread_of(calls[at]))

        running = {thread for _, thread in starts} or threads.keys()
        by_turn = defaultdict(list)
        for at in own:
            if thread_of(calls[at]) in running:
                by_turn[turns[at]].append(at)
        for turn in by_turn.values():
            match = graph.match(its_calls := [calls[at] for at in turn])
            passes.append((its_calls, match))
            for at, node in zip(turn, match.nodes, strict=True):
                nodes[at] = node
    if steps:
        return Runs(of_steps, numbers, turns, nodes, passes, with_backward)
    return Runs(timeline, turns, [0] * len(calls), nodes, passes, with_backward)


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


def _starts(calls: list[Call], landmark: str, in_a_pass: int) -> list[float]:
    """Return when each pass starts on one thread."""
    landmarks = [at for at, call in enumerate(calls) if call.type == landmark][::in_a_pass]
    if not (landmarks and _repeats(calls, landmarks)):
        return []
    return [calls[at].event.ts for at in run_starts([it.event.name for it in calls], landmarks)]


def _repeats(calls: list[Call], landmarks: list[int]) -> bool:
    """Return whether the same layers lie between most landmarks, unlike in parts of one run."""
    counts = cache(is_layer)
    pieces = Counter(
        tuple(call.type for call in calls[a:b] if counts(call.type))
        for a, b in pairwise(landmarks[1:])  # the first run may set things up
    )
    return max(pieces.values(), default=0) >= _MOST * pieces.total()
