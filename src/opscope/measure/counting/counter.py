"""Counts a whole model: each graph once, and then once more for each call that leads to it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.analysis.summary import parameters_in
from opscope.ir import Graph, Node, Value
from opscope.ir.kinds import Kind
from opscope.ir.model import BUFFER, FREED
from opscope.ir.order import callees_first
from opscope.measure.costs import Costs, Life, Liveness, OpCost, Stored, total
from opscope.measure.counting.liveness import lives_in, note_live_bytes, with_updates_in_place
from opscope.measure.counting.loops import trip_count
from opscope.measure.counting.ops import Rules, count_op
from opscope.measure.counting.sizes import ValueSizes
from opscope.readers import registry
from opscope.readers.input.live import is_one_run
from opscope.support import limits
from opscope.support.errors import OpscopeError
from opscope.support.phases import phase

_MOST_RUNS = 2**128
_MOST_PARTS = 16
_MAKE_MORE = Kind.BROADCAST, Kind.FILL, Kind.RANGE, Kind.TILE, Kind.TUPLE


@phase("counting")
def count(flow: Flow) -> Costs:
    """Return what each op of the model costs in one run."""
    return _Counter(flow).run()


class _Visit(NamedTuple):
    """A graph as one chain of calls reaches it."""

    graph: int
    runs: int
    callers: tuple[Node, ...]
    live: int
    """The bytes that the graphs around it keep meanwhile."""


class _Counter:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._model = flow, flow.model
        self._sizes, self._rules = ValueSizes(flow), Rules(flow.model)
        self._activations = self._activation_bytes()
        self._once: dict[int, list[OpCost]] = {}
        self._effort: dict[int, float] = {}
        """For a graph, its operations and bytes with those of its bodies, to choose branches by."""
        self._repeats: dict[int, dict[int, int]] = {}
        """For an op with bodies, how often each of them runs when the op does."""
        self._outer_values: dict[int, set[int]] = {}
        self._has_branches = False
        self._lives: dict[int, list[Life]] = {}
        self._held: dict[int, int] = {}

    def run(self) -> Costs:
        ordered = {self._model.main.id: self._flow.order}
        if len(self._model.graphs) > 1:
            ordered = {id: [] for id in self._model.graphs}
            for node in self._flow.order:
                ordered[self._flow.graph_of[node.id].id].append(node)
        for graph in callees_first(self._model) if len(ordered) > 1 else [self._model.main]:
            self._count_graph(graph, ordered[graph.id])
        ops = self._unfolded()
        stored = self._weigh(ops)
        unsized = sum(it is None for it in self._activations.values())
        liveness = Liveness(self._flow, ops, self._lives, self._held, unsized)
        return Costs(self._flow, ops, stored, self._has_branches, liveness=liveness)

    def _activation_bytes(self) -> dict[int | None, int | None]:
        """Return the bytes of each value, with 0 for weights, however they are cast or turned."""
        sizes, rules = dict(self._sizes.bytes), self._rules
        stored = set(self._flow.literals)
        may_fold = not is_one_run(self._model)  # a run really casts its weights, as under autocast
        for node in self._flow.order:
            if not node.operands:
                is_stored = rules.of(node).way == "free"
            elif is_stored := node.operands[0] in stored:
                rule = rules.of(node)
                is_stored = rule.rearranges and (
                    rule.way == "view" or (may_fold and stored.issuperset(node.operands))
                )
                is_stored &= node.meaning.kind not in _MAKE_MORE
            if is_stored:
                stored.update(id for id in node.results if id is not None)
        return sizes | dict.fromkeys(stored, 0)

    def _count_graph(self, graph: Graph, nodes: list[Node]) -> None:
        model, sizes = self._model, self._sizes
        rules = list(map(self._rules.of, nodes))
        ops = [count_op(model, sizes, node, rule) for node, rule in zip(nodes, rules, strict=True)]
        owners = [op for op in ops if op.node.bodies]
        captures = {op.node.id: self._captures(op.node) for op in owners}
        for op in owners:
            self._repeats[op.node.id] = self._runs_of_bodies(op)
        callers = self._flow.callers[graph.id] if graph.kind != "main" else ()
        if any(caller.meaning.is_fused for caller in callers):
            self._keep_in_registers(graph, ops)
        else:
            donations = registry.of_model(model.format).donations
            donated = dict(donations(model)) if donations and graph.kind == "main" else {}
            kept = [id for id in graph.outputs if FREED not in model.values[id].details]
            rules = (
                [*with_updates_in_place(self._flow, graph, nodes, rules)]
                if len(model.graphs) > 1
                else rules
            )
            lives = [*lives_in(graph, ops, rules, self._activations, captures, donated, kept)]
            note_live_bytes(ops, self._lives.setdefault(graph.id, lives))
        self._once[graph.id] = ops
        if callers:
            inner = (pair for op in owners for pair in self._repeats[op.node.id].items())
            self._effort[graph.id] = sum(runs * self._effort.get(id, 0) for id, runs in inner)
            self._effort[graph.id] += total(ops, "flops") + total(ops, "bytes")
            used = {*graph.outputs, *(id for node in nodes for id in node.operands)}
            own = {*graph.inputs, *(id for node in nodes for id in node.results)}
            outer = used.union(*captures.values()) - own
            self._outer_values[graph.id] = {id for id in outer if id is not None}

    def _captures(self, node: Node) -> set[int]:
        return set[int]().union(*(self._outer_values.get(id, ()) for id in node.bodies.values()))

    def _runs_of_bodies(self, op: OpCost) -> dict[int, int]:
        node, rule = op.node, self._rules.of(op.node)
        kind, bodies = node.meaning.kind, list(node.bodies.values())
        if any(id not in self._once for id in bodies):  # it calls itself
            op.gap = "trips"
            return {id: 1 for id in bodies if id in self._once}
        if kind is Kind.IF and (taken := node.meaning.arguments.get("taken")):
            return {id: int(id == node.bodies[taken]) for id in bodies}
        if kind is Kind.IF:
            self._has_branches = True
            costliest = max(bodies, key=lambda id: self._effort.get(id, 0))
            return {id: int(id == costliest) for id in bodies}
        if kind in (Kind.LOOP, Kind.SCAN):
            if (trips := trip_count(self._model, node)) is None:
                op.gap, trips = "trips", 1
            return {id: trips + (role == "condition") for role, id in node.bodies.items()}
        if kind is Kind.CONTROL:
            op.gap = "trips"
        is_part_of_the_op = self._model.traits_of(node).body_summary or (
            rule.way not in ("free", "unknown") and kind is not Kind.COMMUNICATION
        )
        return dict.fromkeys(bodies, 0 if is_part_of_the_op else 1)

    def _keep_in_registers(self, graph: Graph, ops: list[OpCost]) -> None:
        """Leave the ops of a fused kernel only the traffic that crosses its border."""
        unread = set(graph.inputs)
        returned: set[int | None] = set(graph.outputs)
        for op in reversed(ops):
            if self._rules.of(op.node).way == "view" and not returned.isdisjoint(op.node.results):
                returned.update(op.node.operands)
        for op in ops:
            way = self._rules.of(op.node).way
            taken = unread.intersection(op.node.operands)
            if way == "view":
                unread.update(id for id in op.node.results if taken and id is not None)
            elif op.read is not None and op.written is not None:
                unread -= taken
                op.read = min(op.read, sum(self._sizes.bytes[id] or 0 for id in taken))
                op.written = 0 if returned.isdisjoint(op.node.results) else op.written

    def _unfolded(self) -> list[OpCost]:
        """Return the main graph's ops, each followed by all that it calls."""
        main = self._once[self._model.main.id]
        if not self._repeats:
            return main
        ops: list[OpCost] = []
        tally = limits.Tally(limits.OPS._replace(unit="ops once calls are unfolded"))
        walks = [(self._visited(_Visit(self._model.main.id, 1, (), 0)))]
        while walks:
            match next(walks[-1], None):
                case OpCost() as op:
                    tally.add()
                    ops.append(op)
                case _Visit() as inner:
                    limits.DEPTH.check(len(walks))
                    walks.append(self._visited(inner))
                case None:
                    walks.pop()
        return ops

    def _visited(self, visit: _Visit) -> Iterator[OpCost | _Visit]:
        if (runs := visit.runs) > _MOST_RUNS:
            raise OpscopeError("its nested loops run too often to count")
        for op in self._once[visit.graph]:
            macs, flops, read, written = (
                None if number is None and runs else (number or 0) * runs
                for number in (op.macs, op.flops, op.read, op.written)
            )
            gap = op.gap if runs or self._is_in_a_branch(visit) else ""
            node, live = op.node, visit.live + op.live
            yield OpCost(node, macs, flops, read, written, gap, live, visit.callers)
            if node.bodies:
                if not node.meaning.is_fused:  # its results are those of its body
                    live -= min(op.live, sum(self._activations[id] or 0 for id in node.results))
                for graph, times in self._repeats[node.id].items():
                    yield _Visit(graph, runs * times, (*visit.callers, node), live)

    def _is_in_a_branch(self, visit: _Visit) -> bool:
        """Return whether a branch leads here. With a gap in it, it may be the costlier one."""
        meanings = [caller.meaning for caller in visit.callers[-1:]]
        return any(it.kind is Kind.IF and not it.arguments.get("taken") for it in meanings)

    def _weigh(self, ops: list[OpCost]) -> Stored:
        """Add up what the model holds, and give each parameter to the first op that uses it."""
        stored, elements, sizes = Stored(), self._sizes.elements, self._sizes.bytes
        weights: dict[int, Value] = {}
        for value in self._model.values.values():
            if value.kind in ("constant", "weight"):
                self._held[value.id] = sizes[value.id] or 0
            if value.kind == "constant":
                stored.constant_bytes += sizes[value.id] or 0
            elif value.kind == "weight" and BUFFER in value.details:
                stored.buffers += elements[value.id] or 0
                stored.buffer_bytes += sizes[value.id] or 0
            elif value.kind == "weight":
                stored.parameters += parameters_in(value)
                stored.weight_bytes += sizes[value.id] or 0
                weights[value.id] = value
        for op in ops:
            if not op.node.operands and op.node.meaning.kind is Kind.CONSTANT:
                stored.constant_bytes += sum(sizes[id] or 0 for id in op.node.results)
                self._held |= {id: sizes[id] or 0 for id in op.node.results if id is not None}
        for id, op in self._first_users(ops, weights).items():
            op.parameters += parameters_in(weights[id])
            op.weight_bytes += sizes[id] or 0
        return stored

    def _first_users(self, ops: list[OpCost], weights: Iterable[int]) -> dict[int, OpCost]:
        """Return each weight's first user. An op that only converts it is the last resort."""
        behind: dict[int | None, tuple[int, ...]] = {id: (id,) for id in weights}
        converters: dict[int, OpCost] = {}
        users: dict[int, OpCost] = {}
        for op in ops:
            node = op.node
            if behind.keys().isdisjoint(node.operands):
                continue
            rule = self._rules.of(node)
            read = (id for at, id in enumerate(node.operands) if at not in rule.unread)
            taken = [it for id in read for it in behind.get(id, ()) if it not in users]
            converts = rule.rearranges and node.operands[0] in behind and not rule.tables
            if converts:
                behind |= dict.fromkeys(node.results, tuple(dict.fromkeys(taken))[:_MOST_PARTS])
                behind.pop(None, None)
            for id in taken:
                (converters if converts else users).setdefault(id, op)
        return converters | users
