"""XLA's trace, in which a CPU, a GPU and a TPU each mark programs and runs in their own way."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import groupby, pairwise
from typing import NamedTuple

from opscope.ir import Model
from opscope.measure.profiles.events import Event, in_order, parents, run_starts, self_times
from opscope.measure.profiles.timings import Profile, Row, tally
from opscope.measure.profiles.xla.programs import (
    ADVICE,
    Program,
    check_fusions,
    chosen_program,
    number_of_runs,
    origin_in,
)
from opscope.support.errors import OpscopeError

_CONTROL_FLOW = re.compile(r"(while|cond|conditional)(\.\w+)*")
_RUN_ID = re.compile(r"-?\d{1,20}")
_MOST_RUNS = 1 << 20
_NO_ORIGIN = "XlaModule"
_CUDA_GRAPH = "command_buffer"
_CUDA_GRAPH_ADVICE = "CUDA graphs hide the ops, so set XLA_FLAGS=--xla_gpu_enable_command_buffer="


class _Op(NamedTuple):
    event: Event
    row: Row
    run: Hashable
    """What tells its run from the others, where the trace has that."""


def read(events: list[Event], model: Model) -> Profile | None:
    lines = {it.thread: it.text("name") for it in events if it.name == "thread_name"}
    devices = {
        it.pid for it in events if it.name == "process_name" and "/device:" in it.text("name")
    }
    if not (measured := _measured(events, lines, devices)):
        return None
    modules = [it for it in events if it.ph == "X" and lines.get(it.thread) == "XLA Modules"]
    programs = _by_program(measured, modules)
    summaries = {
        title: Program({op.row for op in ops}, sum(op.event.dur for op in ops))
        for title, ops in programs.items()
    }
    title = chosen_program(summaries, model)
    used = {_device(op.event) for op in programs[title]}
    first = min(used, key=lambda device: [(len(it), it) for it in device])
    ops = [op for op in programs[title] if _device(op.event) == first]

    if not any(op.event.pid in devices or _is_kernel(op.event) for op in ops):
        check_fusions({op.row.name for op in ops}, model)

    extent = [f"of {title}"] if len(programs) > 1 else []
    extent += [f"on the first of {len(used)} devices"] if len(used) > 1 else []
    is_hidden = any(op.row.name.startswith(_CUDA_GRAPH) for op in ops)
    return Profile(
        tally(_times(ops, devices, model), (op.row for op in ops), _numbers(ops, model)),
        _CUDA_GRAPH_ADVICE if is_hidden else ADVICE,
        extent=", ".join(extent),
    )


def _measured(
    events: list[Event], lines: dict[Hashable, str], devices: set[int | str | None]
) -> list[Event]:
    """Return the events in which ops ran, without the others that show the same time again."""
    ops = [
        it
        for it in events
        if it.ph == "X" and (it.arg("hlo_op") or it.arg("hlo_category") or _is_kernel(it))
    ]
    if not any(it.arg("hlo_op") or it.arg("hlo_category") for it in ops):
        return []
    # The host's launches name their ops too, and so does the line of a TPU's asynchronous ops.
    ops = [op for op in ops if op.pid in devices] or ops
    for start in ("Stream", "XLA Ops"):
        ops = [op for op in ops if lines.get(op.thread, "").startswith(start)] or ops
    if all("Launch" in op.name and op.arg("correlation_id") for op in ops):
        raise OpscopeError("holds the launches of kernels but not their times; trace the GPU too")
    return in_order(ops)


def _is_kernel(event: Event) -> bool:
    return bool(event.arg("correlation_id") and event.arg("hlo_module"))


def _by_program(events: list[Event], modules: list[Event]) -> dict[str, list[_Op]]:
    """Group ops by the program that they name or, on a TPU, by the run that spans them."""
    spans = defaultdict(list)
    for module in in_order(modules):
        spans[module.pid].append(module)
    programs = defaultdict(list)
    for event in events:
        title, run = event.text("hlo_module"), event.text("run_id") or None
        if title and (id := event.text("program_id")):
            title = f"{title}({id})"
        elif not title and (own := spans.get(event.pid)):
            at = bisect_right(own, event.ts + event.dur / 2, key=lambda span: span.ts) - 1
            # An op before the first span is of a run that began before the trace.
            title, run = own[at].name if at >= 0 else "", str(at)
        programs[title].append(_Op(event, _row(event), run))
    if len(programs) > 1:
        programs.pop("", None)
    return {name: part for title, ops in programs.items() for name, part in _by_run_id(title, ops)}


def _by_run_id(title: str, ops: list[_Op]) -> list[tuple[str, list[_Op]]]:
    """Tell programs of one name apart on a CPU, where each has a range of run ids to itself."""
    texts = {op.event.text("run_id") for op in ops}
    if "(" in title or not all(map(_RUN_ID.fullmatch, texts)):
        return [(title, ops)]
    ids = sorted(map(int, texts))
    firsts = ids[:1] + [b for a, b in pairwise(ids) if b - a > _MOST_RUNS]
    if len(firsts) == 1 or len(firsts) == len(ids) > 2:  # then the ids may be random
        return [(title, ops)]
    parts = defaultdict(list)
    for op in ops:
        parts[firsts[bisect_right(firsts, int(op.event.text("run_id"))) - 1]].append(op)
    return [(f"{title}(from run {first})", part) for first, part in parts.items()]


def _row(event: Event) -> Row:
    origin = origin_in(event.text("tf_op"))
    origin = event.text("name") if origin in ("", _NO_ORIGIN) else origin
    is_op = event.arg("hlo_op") or event.arg("hlo_category")
    return Row(event.text("hlo_op") or event.name, origin=origin, is_extra=not is_op)


def _device(event: Event) -> tuple[str, str]:
    return str(event.pid), event.text("device_ordinal")


def _times(ops: list[_Op], devices: set[int | str | None], model: Model) -> list[float]:
    """Return the time of each op, without that of the ops in its bodies."""
    events = [op.event for op in ops]
    if any(map(_is_kernel, events)):  # kernels may overlap, but none holds another
        return [event.dur for event in events]
    times = self_times(events, parents(events))
    if events[0].pid in devices:
        return times
    # On a CPU, an op may wait for its body, which runs on other threads.
    timed = {op.row.name for op in ops}
    waits = {name: bool(_CONTROL_FLOW.fullmatch(name)) for name in timed}
    for node in model.nodes.values():
        if node.bodies and node.name in timed:
            inside = (id for body in node.bodies.values() for id in model.graphs[body].nodes)
            waits[node.name] = any(model.nodes[id].name in timed for id in inside)
    return [0 if waits[op.row.name] else time for op, time in zip(ops, times, strict=True)]


def _numbers(ops: list[_Op], model: Model) -> list[int]:
    """Return the number of each op's run. A GPU marks none, so they are found by what repeats."""
    if all(op.run is not None for op in ops):
        numbers: dict[Hashable, int] = {}
        return [numbers.setdefault(op.run, len(numbers)) for op in ops]
    executions = _executions(ops)
    counts = Counter(executions.values())
    runs = number_of_runs(((row, count) for (row, _), count in counts.items()), model)
    landmark = next(key for key, count in counts.items() if count == runs)
    landmarks = [at for at, key in executions.items() if key == landmark]
    starts = run_starts([op.row for op in ops], landmarks)
    return [max(bisect_right(starts, at), 1) for at in range(len(ops))]


def _executions(ops: list[_Op]) -> dict[int, tuple[Row, str]]:
    """Return the index at which each execution of an op starts, on the stream with the most ops.

    The kernels of one execution follow each other. If there is only one op, each kernel counts.
    """
    streams = defaultdict(list)
    for at, op in enumerate(ops):
        streams[op.event.thread].append(at)
    stream = max(streams.values(), key=lambda stream: len({ops[at].row for at in stream}))
    starts = {next(its): (row, "") for row, its in groupby(stream, lambda at: ops[at].row)}
    return starts if len(starts) > 1 else {at: (ops[at].row, ops[at].event.name) for at in stream}
