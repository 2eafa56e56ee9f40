"""A model as one list of ops, and the exact comparison of two stretches of that list."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, count, filterfalse
from operator import eq, is_, sub
from typing import Any, NamedTuple

from opscope.analysis.signatures import exact
from opscope.ir import Graph, Model, Node, Value

_NUMBERS = re.compile(r"\d+")
_OMITTED = Value(-1, "", "undefined")


class Listing:
    """The main graph's ops in order, each followed by those of the graphs that only it calls.

    Values are numbered as they first come up, so equal blocks differ by a constant in their own.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.own_graphs: dict[int, list[Graph]] = {}
        """The graphs that follow each op that has any."""
        self.depths: dict[int, int] = {}
        """For each graph that is listed, the number of ops around it."""
        self.ops = list(self._walk()) if len(model.graphs) > 1 else list(model.nodes.values())

    @cached_property
    def wiring(self) -> "Wiring":
        own_graphs, lengths = self.own_graphs, list[int]()

        def rows() -> Iterator[tuple[int | None, ...]]:
            for op in self.ops:
                row = op.operands + op.results
                for graph in own_graphs.get(op.id, ()) if op.bodies else ():
                    row += (*graph.inputs, *graph.outputs)
                lengths.append(len(row))
                yield row

        numbers = defaultdict[int | None, int](count().__next__)
        mentions = list(map(numbers.__getitem__, chain.from_iterable(rows())))
        numbers.default_factory = None
        starts = array("q", accumulate(lengths, initial=0))
        return Wiring(mentions, starts, numbers, list(numbers))

    @cached_property
    def unmentioned(self) -> list[int]:
        """The values that have no number."""
        numbers, values = self.wiring.numbers, self.model.values
        has_others = len(numbers) - (None in numbers) < len(values)
        return list(filterfalse(numbers.__contains__, values)) if has_others else []

    @cached_property
    def scope_chains(self) -> dict[int | None, tuple[int, ...]]:
        chains: dict[int | None, tuple[int, ...]] = {None: (), 0: (0,)}
        for index, scope in enumerate(self.model.scopes[1:], 1):
            chains[index] = (*chains[scope.parent], index)
        return chains

    @cached_property
    def ends(self) -> dict[int | None, object]:
        """What sets the main graph's inputs and outputs apart from other values."""
        main, values = self.model.main, self.model.values
        found: dict[int | None, object] = dict(Counter(main.outputs))
        return found | {
            id: (_NUMBERS.sub("", values[id].name), found.get(id)) for id in main.inputs
        }

    def _walk(self) -> Iterator[Node]:
        model = self.model
        calls = Counter(id for op in model.nodes.values() if op.bodies for id in op.bodies.values())
        self.depths[model.main.id] = 0
        stack = [map(model.nodes.__getitem__, model.main.nodes)]
        while stack:
            for op in stack[-1]:
                yield op
                ids = op.bodies.values() if op.bodies else ()
                if own := ids and [id for id in ids if calls[id] == 1 and id not in self.depths]:
                    graphs = self.own_graphs[op.id] = [model.graphs[id] for id in own]
                    self.depths |= dict.fromkeys(own, len(stack))
                    stack.append(
                        map(model.nodes.__getitem__, [it for g in graphs for it in g.nodes])
                    )
                    break
            else:
                stack.pop()


class Wiring(NamedTuple):
    mentions: list[int]
    """The numbers of the operands and results of each op, and of the ends of its own graphs."""
    starts: Sequence[int]
    """Where those of each op start."""
    numbers: dict[int | None, int]
    ids: list[int | None]
    """The value that has each number."""


class Step(NamedTuple):
    """How a block follows from the one before it, to which it is equal in all else."""

    values: list[int]
    scopes: list[int]
    keeps_scope_names: list[bool]


class Block:
    """A stretch of a listing. `numbers` are those of the values that first come up in it."""

    def __init__(self, listing: Listing, places: range, numbers: range) -> None:
        self._listing, self.places, self.numbers = listing, places, numbers
        wiring, model = listing.wiring, listing.model
        self.ops = listing.ops[places.start : places.stop]
        self.mentions = wiring.mentions[wiring.starts[places.start] : wiring.starts[places.stop]]
        ids = wiring.ids[numbers.start : numbers.stop]
        self.values = [_OMITTED if id is None else model.values[id] for id in ids]
        self._ends = list(map(listing.ends.get, ids))
        scopes = [op.scope for op in self.ops]
        self.scopes = [it for one in dict.fromkeys(scopes) for it in listing.scope_chains[one]]
        """Each scope of its ops, after those around it."""
        self._scopes = [-1 if it is None else it for it in scopes] + self.scopes
        self._scope_names = [model.scopes[it].name for it in self.scopes]

    def shifted(self, blocks: int) -> "Block":
        places, numbers = (
            range(it.start + blocks * len(it), it.stop + blocks * len(it))
            for it in (self.places, self.numbers)
        )
        return Block(self._listing, places, numbers)

    def step_to(self, next: "Block") -> Step | None:
        """Return how the next block follows from this one, or None if the two differ."""
        if self._facts != next._facts or not all(map(_are_exact, self._literals, next._literals)):
            return None
        return Step(
            list(map(sub, next.mentions, self.mentions)),
            list(map(sub, next._scopes, self._scopes)),
            list(map(eq, next._scope_names, self._scope_names)),
        )

    @cached_property
    def _facts(self) -> Sequence[object]:
        ops, listing = self.ops, self._listing
        return (
            [(it.op, it.domain, it.roles, len(it.operands), len(it.results)) for it in ops],
            [(it.device, it.strategy, it.instance, it.marked) for it in ops],
            [self._calls(at, op) for at, op in enumerate(ops) if op.bodies],
            [(v.kind, v.type, v.digest, v.device, v.cut, v.graph, v.marked) for v in self.values],
            self._ends,
            [listing.model.scopes[it].class_name for it in self.scopes],
        )

    @cached_property
    def _literals(self) -> Sequence[list[Any]]:
        """The facts in which 1 is not 1.0. The elements of a weight are not among them."""
        ops, values = self.ops, self.values
        return (
            [op.attributes for op in ops],
            [op.meaning for op in ops],
            [op.details for op in ops],
            [it.details for it in values],
            [
                bool(it.data) if it.kind == "weight" and len(it.data or ()) > 1 else it.data
                for it in values
            ],
        )

    def _calls(self, place: int, op: Node) -> list[object]:
        found: list[object] = [place]
        for role, id in op.bodies.items():
            graph = self._listing.model.graphs[id]
            sizes = len(graph.nodes), len(graph.inputs), len(graph.outputs)
            own = graph.kind, graph.state, graph.details and exact(graph.details), sizes
            found += role, own if id in self._listing.depths else id
        return found


def _are_exact(a: list[Any], b: list[Any]) -> bool:
    return all(map(is_, a, b)) or all(
        x is y or exact(x) == exact(y) for x, y in zip(a, b, strict=True)
    )
