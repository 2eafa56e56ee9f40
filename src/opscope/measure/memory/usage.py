"""Each block of memory in a run, with the ops between which it exists."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain
from math import prod
from typing import NamedTuple

from opscope.analysis.sharding import shardings_of
from opscope.analysis.training import BACKWARD, UPDATE, weights_among_inputs
from opscope.ir import Graph, Value
from opscope.ir.kinds import Kind
from opscope.ir.op import shape_of
from opscope.ir.sharding import count_of
from opscope.measure.costs import NEVER, Costs, OpCost
from opscope.measure.memory.categories import (
    CATEGORIES,
    GRADIENTS,
    SAVED,
    STATE,
    WEIGHTS,
    Categories,
)
from opscope.measure.memory.phases import phases_of
from opscope.readers.distribution import distribution_of
from opscope.readers.input.live import is_one_run

_RETURN_THEIR_BODIES = Kind.CALL, Kind.IF, Kind.LOOP


class Block(NamedTuple):
    """The memory of one tensor and its views. The numbers are places among the costs' ops."""

    value: Value
    bytes: int
    category: str
    first: int
    last: int
    owner: int
    """The op that makes it, or else the first that reads it."""
    last_read: int


class Moment(NamedTuple):
    at: int
    phase: str
    stack: tuple[int, ...]
    """The bytes in each of `CATEGORIES`."""


class Usage:
    """The memory of one device. Unlike `Costs.peak`, it has the weights, and keeps the inputs."""

    def __init__(self, costs: Costs) -> None:
        assert costs.liveness
        self.costs, self.ops, self.liveness = costs, costs.ops, costs.liveness
        self.flow = flow = costs.liveness.flow
        self.nodes = [op.node for op in costs.liveness.ops if not op.callers]
        """The main graph's ops, in order."""
        self.unsized = costs.liveness.unsized
        weights = weights_among_inputs(flow)
        self.phase_of = phases_of(flow, self.nodes, weights)
        self.phases = [self.phase_of[(op.callers or [op.node])[0].id] for op in costs.liveness.ops]
        self._categories = Categories(flow, self.nodes, self.phase_of, weights)
        self.blocks = [*self._on_one_device(chain(self._stored(), self._computed()))]

    @cached_property
    def stacks(self) -> list[list[int]]:
        """For each category, its bytes at each op."""
        changes = {it: [0] * (len(self.ops) + 1) for it in CATEGORIES}
        for block in self.blocks:
            changes[block.category][block.first] += block.bytes
            changes[block.category][block.last + 1] -= block.bytes
        return [[*accumulate(it[:-1])] for it in changes.values()]

    @cached_property
    def totals(self) -> list[int]:
        return [*map(sum, zip(*self.stacks, strict=True))]

    @cached_property
    def peak(self) -> Moment:
        return self.highest(0, len(self.ops))

    @property
    def peak_bytes(self) -> int:
        return sum(self.peak.stack)

    @cached_property
    def later_peak_bytes(self) -> int:
        """The peak of the next step, which starts with all the state that an optimizer has made."""
        state = self.stacks[CATEGORIES.index(STATE)]
        if not is_one_run(self.flow.model):
            return self.peak_bytes
        return max(a - b for a, b in zip(self.totals, state, strict=True)) + state[-1]

    @cached_property
    def at_peak(self) -> list[Block]:
        """What is alive then, the largest first."""
        alive = (it for it in self.blocks if it.first <= self.peak.at <= it.last)
        return sorted(alive, key=lambda it: -it.bytes)

    @property
    def saved_bytes(self) -> int:
        return sum(it.bytes for it in self.blocks if it.category == SAVED)

    @property
    def trains(self) -> bool:
        return BACKWARD in self.phase_of.values()

    def highest(self, start: int, end: int) -> Moment:
        at = self.totals.index(max(self.totals[start:end]), start)
        return Moment(at, self.phases[at], tuple(it[at] for it in self.stacks))

    def moments(self, most: int) -> list[Moment]:
        """Return the highest moment of each of so many equal stretches of the run."""
        count = min(most, len(self.ops))
        cuts = [len(self.ops) * it // count for it in range(count + 1)]
        return [*map(self.highest, cuts, cuts[1:])]

    @cached_property
    def _first_reads(self) -> dict[int | None, int]:
        ops = reversed([*enumerate(self.liveness.ops)])
        return {id: at for at, op in ops for id in op.node.operands}

    def _stored(self) -> Iterator[Block]:
        for id, size in self.liveness.stored.items():
            value, read = self.flow.model.values[id], self._first_reads.get(id, 0)
            category = self._categories.of(value, None, None)
            category = category if category in (STATE, GRADIENTS) else WEIGHTS
            yield Block(value, size, category, 0, len(self.ops) - 1, read, NEVER)

    def _computed(self) -> Iterator[Block]:
        values, phases, end = self.flow.model.values, self.phases, len(self.ops) - 1
        holds_its_own = is_one_run(self.flow.model)
        for graph, starts, ends in _visits(self.liveness.ops, self.flow.graph_of):
            for id, size, first, last, read in self.liveness.lives.get(graph.id, ()):
                value, read = values[id], NEVER if read == NEVER else starts[read]
                read_in = None if read == NEVER else phases[read]
                if value.producer is None:  # its caller keeps it
                    category = self._categories.of(value, None, read_in)
                    yield Block(value, size, category, 0, end, self._first_reads.get(id, 0), read)
                    continue
                owner, last = starts[first], ends[last]
                category = self._categories.of(value, phases[owner], read_in)
                if holds_its_own and category in (STATE, GRADIENTS):
                    is_applied = category == GRADIENTS and phases[last] == UPDATE
                    last = self._end_of_update[last] if is_applied else end
                meaning = self.ops[owner].node.meaning
                is_made_inside = meaning.kind in _RETURN_THEIR_BODIES and not meaning.is_fused
                first = ends[first] + 1 if is_made_inside and ends[first] > owner else owner
                if first <= last:
                    yield Block(value, size, category, first, last, owner, read)

    @cached_property
    def _end_of_update(self) -> list[int]:
        """For an op of an update, the last of that update, after which gradients are dropped."""
        found = [*range(len(self.ops))]
        for at in reversed(found[:-1]):
            if self.phases[at] == self.phases[at + 1] == UPDATE:
                found[at] = found[at + 1]
        return found

    def _on_one_device(self, blocks: Iterator[Block]) -> Iterator[Block]:
        distribution = distribution_of(self.flow.model)
        known = (
            {} if distribution.is_local else shardings_of(self.flow, distribution, predicts=True)
        )
        model = self.flow.model
        for node in reversed(self.flow.order) if known else ():  # a compiler spreads them back too
            if (made := next(iter(node.results), None)) in known:
                alike = (id for id in node.operands if shape_of(model, id) == shape_of(model, made))
                known |= {id or 0: known[made] for id in alike if id not in known}
        for block in (it for it in blocks if it.bytes):
            if sharding := known.get(block.value.id):
                shards = prod(count_of(it) or 1 for it in sharding.splits)
                block = block._replace(bytes=-(-block.bytes // shards))
            yield block


class _Visit(NamedTuple):
    """One call of a graph: for each of its ops, its place and that of the last op that it calls."""

    graph: Graph
    starts: list[int]
    ends: list[int]


def _visits(ops: list[OpCost], graph_of: dict[int, Graph]) -> list[_Visit]:
    found, open = list[_Visit](), list[_Visit]()
    for at, op in enumerate(ops):
        depth, graph = len(op.callers), graph_of[op.node.id]
        del open[depth + 1 :]
        if open[depth:] and len(open[depth].starts) == len(open[depth].graph.nodes):
            open.pop()  # its caller goes on to another body
        if not open[depth:]:
            found.append(_Visit(graph, [], []))
            open.append(found[-1])
        open[depth].starts.append(at)
        open[depth].ends.append(at)
        for outer in open[:depth]:
            outer.ends[-1] = at
    return found
