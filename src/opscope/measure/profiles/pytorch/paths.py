"""Lists the ops of a graph as eager PyTorch calls them: a body in place of the op that holds it."""

from collections.abc import Iterator, Mapping

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind

Choices = Mapping[int, int]
"""For the id of an op with branches, the id of the graph that it runs."""


def path(model: Model, choices: Choices) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Yield each op with the calls and branches around it. Loops and undecided ifs stay closed."""
    walks: list[tuple[Iterator[int], tuple[Node, ...]]] = [(iter(model.main.nodes), ())]
    while walks:
        ids, callers = walks[-1]
        if (id := next(ids, None)) is None:
            walks.pop()
            continue
        node = model.nodes[id]
        is_call = node.bodies and model.traits_of(node).kind == Kind.CALL
        body = next(iter(node.bodies.values())) if is_call else choices.get(id)
        if body is None or any(caller is node for caller in callers):
            yield node, callers
        else:
            walks.append((iter(model.graphs[body].nodes), (*callers, node)))


def nested(model: Model, owners: list[Node]) -> Iterator[Node]:
    """Yield all ops in the bodies of these ops, at any depth."""
    pending = [id for owner in owners for id in owner.bodies.values()]
    seen = set()
    while pending:
        if (graph := pending.pop()) not in seen:
            seen.add(graph)
            for node in map(model.nodes.__getitem__, model.graphs[graph].nodes):
                yield node
                pending += node.bodies.values()
