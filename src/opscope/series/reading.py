"""Reads the dumps of a graph and compares each with the one before, sharing the work out."""

import gc
from bisect import bisect
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.analysis.signatures import are_identical
from opscope.analysis.slicing import without_contents
from opscope.compare.comparison import compare
from opscope.compare.result import Comparison
from opscope.readers.input.source import Hashing
from opscope.series.discovery.dumps import Dump
from opscope.series.parcels import PackedComparison, PackedModel
from opscope.series.provenance import by_stated_origin
from opscope.support import collector, process, tasks
from opscope.support.errors import warn
from opscope.support.words import plural

_FEWEST_DUMPS_IN_A_JOB = 3  # each job reads one more, to compare its first with
_FEWEST_BYTES_IN_A_JOB = 500_000  # less is done before a process has started
_DUMPS_OF_HEAD_START = 1.25  # the first job reads and compares one less, and packs none
_MOST_WARNINGS = 5


class How(NamedTuple):
    """How to read dumps."""

    input_format: str | None
    weights: bool
    """Whether their contents count, or the structure alone."""


class Reading(NamedTuple):
    flow: Flow | None = None
    """The dump's model, or None if it is identical to the last one."""

    comparison: Comparison | None = None
    """What differs from the last one, if there is one."""


class _Parcel(NamedTuple):
    """A reading on its way back from a worker."""

    model: PackedModel
    comparison: PackedComparison | None

    def unpacked(self, latest: Flow | None) -> Reading:
        flow = Flow(self.model.unpacked())
        if latest is None or self.comparison is None:
            return Reading(flow)
        return Reading(flow, self.comparison.unpacked(latest, flow))


_Outcome = tasks.Outcome[Reading | _Parcel]


class _Job(NamedTuple):
    before: Dump | None
    dumps: list[Dump]
    how: How
    origin: Path

    def read(self, dump: Dump) -> Flow:
        path = tasks.reachable(dump.path, self.origin)
        hashing: Hashing = "everything" if self.how.weights else "nothing"
        model = dump._replace(path=path).read(self.how.input_format, hashing)
        return Flow(model if self.how.weights else without_contents(model))


def read(
    dumps: list[Dump],
    how: How,
    executor: Executor | None,
    progress: tasks.Progress | None,
) -> list[Reading | None]:
    """Return a reading for each dump; None, and a warning, for a broken one."""
    repeats = [index > 0 and dump.repeats(dumps[index - 1]) for index, dump in enumerate(dumps)]
    distinct = [dump for dump, repeat in zip(dumps, repeats, strict=True) if not repeat]
    own, *others = _jobs(distinct, how, tasks.capacity(executor))
    with tasks.submitted(_packed_outcomes, others, executor) as done:
        outcomes = chain(_outcomes(own), chain.from_iterable(done))
        return _readings(dumps, repeats, outcomes, progress)


def _readings(
    dumps: list[Dump],
    repeats: list[bool],
    outcomes: Iterator[_Outcome],
    progress: tasks.Progress | None,
) -> list[Reading | None]:
    readings: list[Reading | None] = []
    complaints: dict[str, list[Dump]] = {}
    latest: Flow | None = None
    for dump, repeat in zip(dumps, repeats, strict=True):
        if repeat:
            reading = readings[-1] and Reading()
        else:
            outcome = next(outcomes)
            result, error = outcome.result, outcome.error
            reading = result.unpacked(latest) if isinstance(result, _Parcel) else result
            for message in outcome.warnings:
                complaints.setdefault(message, []).append(dump)
        if reading is None:
            complaints.setdefault(f"{error}; this step is left out", []).append(dump)
        elif reading.flow:
            if latest and not reading.comparison:  # its job started behind a broken dump
                reading = _compared(latest, reading.flow)
            latest = reading.flow or latest
        readings.append(reading)
        if progress:
            progress(len(readings), len(dumps))
    _pass_on(complaints)
    return readings


def _jobs(dumps: list[Dump], how: How, most: int) -> list[_Job]:
    """Cut the dumps into runs that take equally long. The first is for this process."""
    sizes = [dump.size for dump in dumps]
    total = sum(sizes)
    count = min(most, len(dumps) // _FEWEST_DUMPS_IN_A_JOB, total // _FEWEST_BYTES_IN_A_JOB)
    cuts: set[int] = set()
    if count > 1:
        head_start = _DUMPS_OF_HEAD_START * total / len(dumps)
        share = (total - head_start) / count
        middles = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
        cuts = {bisect(middles, head_start + share * job) for job in range(1, count)}
    return [
        _Job(dumps[start - 1] if start else None, dumps[start:end], how, Path.cwd())
        for start, end in pairwise([0, *sorted(cuts - {0, len(dumps)}), len(dumps)])
    ]


def _packed_outcomes(job: _Job) -> list[_Outcome]:
    outcomes = []
    with collector.paused():
        for outcome in _outcomes(job):
            match outcome.result:
                case Reading(Flow(model=model), found):
                    comparison = PackedComparison.of(found, model) if found else None
                    outcome.result = _Parcel(PackedModel.of(model), comparison)
            outcomes.append(outcome)
        if process.is_ours():
            gc.freeze()  # or the worker searches all that it made for cycles before it answers
    return outcomes


def _outcomes(job: _Job) -> Iterator[_Outcome]:
    def read_after(latest: Flow | None, dump: Dump) -> Reading:
        return _compared(latest, job.read(dump))

    latest = None
    if job.before:
        latest = tasks.attempt(partial(job.read, job.before)).result
    for dump in job.dumps:
        outcome = tasks.attempt(partial(read_after, latest, dump))
        if outcome.result and outcome.result.flow:
            latest = outcome.result.flow
        yield tasks.Outcome(outcome.result, outcome.error, outcome.warnings)


def _compared(old: Flow | None, new: Flow) -> Reading:
    if old is None:
        return Reading(new)
    # Scopes guide the next comparison, which must not depend on where a job starts.
    if old.model.scopes == new.model.scopes and are_identical(old.model, new.model):
        return Reading()
    return Reading(new, by_stated_origin(compare(old, new)))


def _pass_on(complaints: dict[str, list[Dump]]) -> None:
    for message, (first, *others) in list(complaints.items())[:_MOST_WARNINGS]:
        likewise = f" (likewise {plural(len(others), 'later dump')})" if others else ""
        warn(tasks.about(first.path, message) + likewise)
    if len(complaints) > _MOST_WARNINGS:
        warn(f"{plural(len(complaints) - _MOST_WARNINGS, 'more warning')} about these dumps")
