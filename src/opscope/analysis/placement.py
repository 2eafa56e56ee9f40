"""Where ops run: the partitions of a model, and the ops whose fallback splits them."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.analysis.flow.view import View
from opscope.ir import Model, Node

_HOST = re.compile(r"(?i)portable|cpu")


class Partition(NamedTuple):
    """Ops that one delegate, provider or device runs in a row."""

    device: str
    ops: list[Node]


class Partitioning(NamedTuple):
    partitions: list[Partition]
    """In the order in which they can run."""
    devices: dict[str, int]
    """The number of ops on each, with the fallbacks last."""
    fallbacks: set[str]
    splitting: list[Node]
    """The ops that fell back, and have an op that did not both before and after them."""


def is_split(model: Model) -> bool:
    """Return whether a file says where each op runs, and that is not in one place."""
    nodes = model.nodes.values()
    return all(it.device for it in nodes) and len({it.device for it in nodes}) > 1


def partitioning(flow: Flow) -> Partitioning:
    counts = Counter(op.device for op in flow.model.nodes.values() if op.device)
    fallbacks = {it for it in counts if _HOST.search(it)}
    if len(fallbacks) == len(counts) and all(it.startswith("/") for it in counts):
        counts, fallbacks = Counter(), set()  # TensorFlow pins the ops of checkpoints to the CPU
    if len(fallbacks) in (0, len(counts)):
        fallbacks = {it for it, _ in counts.most_common()[1:]}
    devices = dict(sorted(counts.most_common(), key=lambda it: it[0] in fallbacks))
    found, graphs = Partitioning([], devices, fallbacks, []), defaultdict(list)
    for op in flow.order if counts else ():
        graphs[flow.graph_of[op.id].id].append(op)
    for view in map(View, graphs.values()):
        found.partitions.extend(_partitions(flow.model, view))
        found.splitting.extend(_splitting(view, fallbacks))
    return found


def _partitions(model: Model, view: View) -> Iterator[Partition]:
    def call(op: Node) -> int | None:
        """Return the call of a delegate that an op is in. Its reader has made a scope of that."""
        is_in_one = op.device and op.scope and model.scopes[op.scope].class_name == op.device
        return op.scope if is_in_one else None

    ops = view.ops if any(map(call, view.ops)) else _with_few_changes(view)
    for (device, _), run in groupby(
        (op for op in ops if op.device), lambda op: (op.device, call(op))
    ):
        yield Partition(device, [*run])


def _with_few_changes(view: View) -> Iterator[Node]:
    """Yield the ops as a partitioner orders them: it stays on a device while that has one ready."""
    waits = Counter(user.id for op in view.ops for user in view.users_of(op))
    ready, device = defaultdict[str, list[int]](list), ""
    for op in (op for op in view.ops if not waits[op.id]):
        ready[op.device].append(view.position[op.id])
    while any(ready.values()):
        if not (ready[""] or ready[device]):
            device = min(filter(ready.get, ready), key=lambda it: ready[it][0])
        yield (op := view.ops[heapq.heappop(ready[""] or ready[device])])
        for user in view.users_of(op):
            waits[user.id] -= 1
            if not waits[user.id]:
                heapq.heappush(ready[user.device], view.position[user.id])
    yield from (op for op in view.ops if waits[op.id])  # on a cycle, or behind one


def _splitting(view: View, fallbacks: set[str]) -> list[Node]:
    taken = [op for op in view.ops if op.device and op.device not in fallbacks]
    before = {op.id for op in view.upstream(id for op in taken for id in op.operands)}
    after = {op.id for op in taken}
    for op in view.ops:
        if op.id in after:
            after.update(user.id for user in view.users_of(op))
    between = before & after
    return [op for op in view.ops if op.device in fallbacks and op.id in between]
