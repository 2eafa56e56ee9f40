"""The collectives of a model in the order in which it issues them, with their bytes and runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node, TupleType
from opscope.ir.kinds import Kind
from opscope.ir.order import callees_first
from opscope.ir.sharding import Exchange, names_of
from opscope.measure.costs import Costs, shared_callers
from opscope.measure.counting.loops import trip_count
from opscope.measure.counting.sizes import bytes_of
from opscope.readers.distribution import Distribution, distribution_of
from opscope.support import limits


class Cause(NamedTuple):
    """Why a compiler has inserted a collective."""

    words: str
    shardings: tuple[str, ...] = ()
    """The two that met."""
    constraint: str = ""
    """The line of the constraint that made them meet, if one did."""


@dataclass(eq=False)
class Collective:
    """One collective, as one chain of calls reaches it. It is small enough to leave a worker."""

    id: int
    op: str
    name: str
    scope: str
    source: str
    exchange: Exchange
    runs: int | None
    """How often it runs in one run of the program; None in a loop of unknown length."""
    is_in_a_branch: bool = False
    callers: tuple[int, ...] = ()
    graph: str = ""
    """Which of a rank's graphs it is in."""
    cause: Cause | None = None
    waste: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.exchange.kind

    @property
    def peer(self) -> int | None:
        """The rank of its root, or of its other end."""
        place, ranks = self.exchange.peer, self.exchange.ranks
        return ranks[place] if place is not None and 0 <= place < len(ranks) else place

    @property
    def over(self) -> str:
        """Whom it is with, in words such as `over model`."""
        it = self.exchange
        if it.peer is not None:
            way = "to" if it.kind in ("send", "reduce", "gather") else "from"
            return f"{way} rank {self.peer}"
        if it.axes and all(axis.name for axis in it.axes):
            return f"over {names_of(it.axes)}"
        if it.group_size:
            return f"among {it.group_size:,}"
        return f"in group {it.group}" if it.group else "between devices"

    @property
    def operand_bytes(self) -> int | None:
        return bytes_of(TupleType(self.exchange.sent))

    @property
    def result_bytes(self) -> int | None:
        return bytes_of(TupleType(self.exchange.received))

    @property
    def bytes(self) -> int:
        """Its size as NCCL's benchmarks count it: the larger of its operands and its results."""
        return max(self.operand_bytes or 0, self.result_bytes or 0)

    @property
    def traffic(self) -> int:
        """Its bytes in all its runs, or in one if they are not known."""
        return self.bytes * (1 if self.runs is None else self.runs)

    @property
    def is_counted(self) -> bool:
        return None not in (self.runs, self.operand_bytes, self.result_bytes)


def exchanges_in(flow: Flow, distribution: Distribution) -> dict[int, Exchange]:
    """Return what each op that communicates sends, by its id."""
    ids = flow.ops_where(lambda it: it.family == "communication" or bool(it.effects))
    found = ((id, distribution.exchange(flow.model.nodes[id])) for id in sorted(ids))
    return {id: it for id, it in found if it}


def collectives_of(flow: Flow, distribution: Distribution) -> list[Collective]:
    model, exchanges = flow.model, exchanges_in(flow, distribution)
    leading: dict[int, list[Node]] = {}  # for each graph, the ops that communicate or lead to that
    for graph in callees_first(model) if exchanges else ():
        nodes = map(model.nodes.__getitem__, graph.nodes)
        leading[graph.id] = [
            it for it in nodes if it.id in exchanges or any(map(leading.get, it.bodies.values()))
        ]
    trips, found = cache(lambda id: trip_count(model, model.nodes[id])), list[Collective]()
    tally = limits.Tally(limits.OPS._replace(unit="collectives once calls are unfolded"))
    pending = [*_steps(leading.get(model.main.id, []), _Way())]
    while pending:
        node, way = pending.pop()
        tally.add()
        if exchange := exchanges.get(node.id):
            found.append(_collective(model, node, exchange, way))
            continue
        kind, taken = node.meaning.kind, node.meaning.arguments.get("taken")
        for role, body in reversed(node.bodies.items()):
            runs, is_open = way.runs, kind is Kind.IF and not taken
            if kind in (Kind.LOOP, Kind.SCAN):
                count = trips(node.id)
                runs = (
                    None
                    if count is None or runs is None
                    else runs * (count + (role == "condition"))
                )
            if taken in (None, role) and node not in way.callers:
                inner = _Way(runs, way.is_in_a_branch or is_open, (*way.callers, node))
                pending += _steps(leading.get(body, []), inner)
    return found


def issued_in(costs: Costs) -> list[Collective]:
    """Return the collectives among the ops of these costs. A slice may lack the loop around it."""
    flow = (costs.whole or costs).flow
    issued = collectives_of(flow, distribution_of(flow.model))
    return [it for it in issued if it.id in costs.flow.model.nodes]


class _Way(NamedTuple):
    runs: int | None = 1
    is_in_a_branch: bool = False
    callers: tuple[Node, ...] = ()


def _steps(nodes: list[Node], way: _Way) -> Iterator[tuple[Node, _Way]]:
    return ((node, way) for node in reversed(nodes))


def _collective(model: Model, node: Node, exchange: Exchange, way: _Way) -> Collective:
    scope = next(filter(None, (it.scope for it in (node, *reversed(way.callers)))), None)
    place = node.id, node.op, node.name, model.scope_path(scope), node.source
    callers = tuple(it.id for it in way.callers)
    return Collective(*place, exchange, way.runs, way.is_in_a_branch, callers)


def traffic_by_op(flow: Flow, collectives: Iterable[Collective]) -> dict[int, list[Collective]]:
    """Return the collectives by their ops, and by the calls of functions that are drawn apart."""
    shared = shared_callers(flow)
    found: dict[int, list[Collective]] = {}
    for it in collectives:
        for id in (it.id, *shared.intersection(it.callers)):
            found.setdefault(id, []).append(it)
    return found
