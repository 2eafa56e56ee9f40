"""Whether each op belongs to the forward pass, the backward pass or the update."""

from functools import cache

from opscope.analysis.flow import Flow
from opscope.analysis.training import BACKWARD, FORWARD, UPDATE, inferred_phases
from opscope.ir import Node
from opscope.readers.input.live import is_one_run


def phases_of(flow: Flow, nodes: list[Node], weights: set[int]) -> dict[int, str]:
    """Return the phase of the main graph's ops, as their scopes say or else as their flow does."""
    model = flow.model

    @cache
    def stated(scope: int | None) -> str:
        top = next((model.scopes[it].name for it in model.scope_chain(scope)), "")
        return top if top in (BACKWARD, UPDATE) else FORWARD

    found = {node.id: stated(node.scope) for node in nodes}
    if is_one_run(model):
        return found
    if BACKWARD not in found.values():
        return found | inferred_phases(flow, weights)
    late: set[int | None] = set()
    for node in nodes:  # a compiler leaves some ops without a scope, and JAX names no update
        if found[node.id] == FORWARD and not late.isdisjoint(node.operands):
            found[node.id] = UPDATE
        late.update(id for id in node.results if found[node.id] != FORWARD and id is not None)
    needed: set[int | None] = set()
    for node in (it for it in reversed(nodes) if found[it.id] != FORWARD):
        if found[node.id] == BACKWARD or not needed.isdisjoint(node.results):
            found[node.id] = BACKWARD
            needed.update(id for id in node.operands if id is not None)
    return found
