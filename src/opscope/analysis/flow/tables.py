"""The tables of a model's flow, each built when it is first needed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain

from opscope.analysis.abridging.omission import Gap
from opscope.analysis.flow.links import Link, indirect_links
from opscope.analysis.flow.view import View
from opscope.analysis.flow.writes import Writes, find_writes
from opscope.analysis.signatures import Signature, signatures
from opscope.ir import Graph, Model, Node, OpTraits, TensorType
from opscope.ir.order import producers_first


class Flow:
    """Where a model's ops are, who uses each value, and what must come before what.

    Make one for each model, and pass it around in place of the model.
    """

    def __init__(self, model: Model, gaps: Sequence[Gap] = ()) -> None:
        self.model, self.gaps = model, gaps
        """The blocks that the model lacks, if it is abridged."""

    def __reduce__(self) -> tuple[type["Flow"], tuple[Model]]:
        return Flow, (self.model,)  # a worker need not send the tables back

    @cached_property
    def graph_of(self) -> dict[int, Graph]:
        """The graph that holds each op."""
        return {id: graph for graph in self.model.graphs.values() for id in graph.nodes}

    @cached_property
    def graph_of_input(self) -> dict[int, int]:
        return {id: graph.id for graph in self.model.graphs.values() for id in graph.inputs}

    @cached_property
    def callers(self) -> dict[int, list[Node]]:
        """The one op that owns each body, and all the ops that call each function."""
        callers: dict[int, list[Node]] = {id: [] for id in self.model.graphs}
        for node in self.model.nodes.values():
            for graph in node.bodies.values() if node.bodies else ():
                callers[graph].append(node)
        return callers

    @cached_property
    def whole(self) -> View:
        """All ops, with their operands."""
        return View(list(self.model.nodes.values()))

    @property
    def users(self) -> dict[int, list[Node]]:
        return self.whole.users

    @cached_property
    def by_type(self) -> list[tuple[OpTraits, list[int]]]:
        """The traits of each type of op, and the ops of that type."""
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for id, node in self.model.nodes.items():
            found[node.domain][node.op].append(id)
        lists = (ids for in_domain in found.values() for ids in in_domain.values())
        return [(self.model.traits_of(self.model.nodes[ids[0]]), ids) for ids in lists]

    @cached_property
    def opaque(self) -> set[int]:
        """The ops with an attribute or an operand that their reader does not understand."""
        return {id for id, node in self.model.nodes.items() if node.meaning.unknown}

    @cached_property
    def on_scalars(self) -> set[int]:
        """The ops whose first result is a scalar."""
        nodes, values = self.model.nodes, self.model.values.values()
        scalars = [it for it in values if type(it.type) is TensorType and it.type.shape == ()]
        made = ((it.producer, it.id) for it in scalars if it.producer in nodes)
        return {op for op, id in made if op is not None and nodes[op].results[0] == id}

    @cached_property
    def outputs(self) -> set[int]:
        """The values that any graph returns."""
        return {id for graph in self.model.graphs.values() for id in graph.outputs}

    @cached_property
    def weights(self) -> set[int]:
        return {id for id, value in self.model.values.items() if value.kind == "weight"}

    @cached_property
    def literals(self) -> set[int]:
        """The weights and the constants."""
        return {id for id, it in self.model.values.items() if it.kind in ("weight", "constant")}

    @cached_property
    def unused_literals(self) -> set[int]:
        operands = chain.from_iterable(node.operands for node in self.model.nodes.values())
        return self.literals and self.literals.difference(operands, self.outputs)

    @cached_property
    def order(self) -> list[Node]:
        """The ops in program order, repaired if the file's order is not topological."""
        return producers_first(self.model)

    @cached_property
    def writes(self) -> Writes:
        """The dependencies that in-place ops make, which no operand shows."""
        return find_writes(self.model)

    @cached_property
    def links(self) -> list[Link]:
        """The dependencies through calls, captures, loop-carried values and in-place writes."""
        return list(indirect_links(self))

    @cached_property
    def signatures(self) -> dict[int, Signature]:
        """All that each op says about itself."""
        return signatures(self.model)

    def count(self, ops: Collection[int]) -> int:
        """Return how many ops these stand for, with those like them in the gaps."""
        return len(ops) + sum(it.blocks for it in self.gaps for op in it.before.ops if op.id in ops)

    def ops_where(self, holds: Callable[[OpTraits], object]) -> set[int]:
        """Return the ops whose traits pass this test, which is made once for each type of op."""
        return set().union(*(ids for traits, ids in self.by_type if holds(traits)))

    def bodies(self, node: Node) -> list[Graph]:
        return [self.model.graphs[id] for id in node.bodies.values()]

    def enclosing(self, node: Node) -> Iterator[Node]:
        """Yield the ops in whose bodies this one lies, from the inside out."""
        while (graph := self.graph_of[node.id]).kind == "body":
            node = self.callers[graph.id][0]
            yield node

    def producers(self, node: Node) -> list[int]:
        """Return the ops that make this op's operands."""
        values = self.model.values
        ids = [values[operand].producer for operand in node.operands if operand is not None]
        return [id for id in ids if id is not None]
