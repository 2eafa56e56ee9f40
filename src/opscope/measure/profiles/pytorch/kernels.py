"""Finds the op that launched each kernel, copy and fill on a GPU."""

import re
from bisect import bisect_right
from math import inf
from typing import NamedTuple

from opscope.measure.profiles.events import Event, parents
from opscope.support.errors import OpscopeError

_ON_DEVICE = {"kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset"}
_DEVICE_API = ("Runtime", "_runtime", "_driver")
_LAUNCH = re.compile(r"(?i)launch|enqueue|runFunction")


class Kernel(NamedTuple):
    event: Event
    op: int | None
    """The index of the innermost op around its launch."""
    launched: float
    """When the host asked for it. It may run long after, while the host is in its next step."""


def launched_kernels(events: list[Event], ops: list[Event]) -> list[Kernel]:
    """Return all that ran on a device. `ops` are the host's, in order of time."""
    api_calls = [event for event in events if event.cat.endswith(_DEVICE_API)]
    kernels = [event for event in events if event.cat in _ON_DEVICE]
    if not kernels and any(_LAUNCH.search(call.name) for call in api_calls):
        raise OpscopeError(
            "holds the launches of kernels, but no times of kernels on a GPU; "
            "profile with ProfilerActivity.CUDA, and without hardware counters"
        )
    launches = {id: call for call in api_calls if (id := _correlation(call)) is not None}
    around, ascending = _ops_around(launches, ops), sorted(launches)
    by_external_id = {_external_id(op): at for at, op in enumerate(ops)}
    by_external_id.pop("", None)

    found = []
    for kernel in kernels:
        correlation, external_id = _correlation(kernel), _external_id(kernel)
        # Some versions write the correlation as the External id, where any op may have that too.
        is_its_ops = external_id != str(correlation) or not launches
        op = by_external_id.get(external_id) if is_its_ops else None
        if correlation is None or not launches:
            found.append(Kernel(kernel, op, kernel.ts))
        else:
            # Correlations count up, which dates a launch that the trace lacks.
            at = bisect_right(ascending, correlation)
            launched = launches[ascending[at - 1]].ts if at else -inf
            found.append(Kernel(kernel, around.get(correlation) if op is None else op, launched))
    return found


def _correlation(event: Event) -> int | None:
    correlation = event.arg("correlation")
    return correlation if isinstance(correlation, int) else None


def _external_id(event: Event) -> str:
    return str(event.arg("External id") or event.arg("external id") or "")


def _ops_around(launches: dict[int, Event], ops: list[Event]) -> dict[int, int]:
    """Return for the correlation of each launch the index of the innermost op around it."""
    # A launch counts as an instant, so that no op is nested in one.
    instants = (Event(ts=it.ts, pid=it.pid, tid=it.tid) for it in launches.values())
    events, correlations = [*ops, *instants], list(launches)
    order = sorted(range(len(events)), key=lambda at: events[at].ts)
    return {
        correlations[at - len(ops)]: order[parent]
        for at, parent in zip(order, parents([events[at] for at in order]), strict=True)
        if at >= len(ops) and parent is not None
    }
