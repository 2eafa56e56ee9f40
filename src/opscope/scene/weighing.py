"""How much each group matters to a reader, by which they are opened."""

from collections.abc import Collection, Hashable

from opscope.analysis.flow import Flow
from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.tree import Group, groups_in, ops_in
from opscope.analysis.summary import parameter_count
from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.traits import category

_STANDS_OUT = 2
_MANY_LOOKALIKES, _FEWEST_OPS_TO_LOOK_ALIKE = 4, 6
_MOST_LINKS_TO_A_MODULE = 4

Weights = dict[Group, tuple[int, int]]
"""For each group, how many pinned ops and how many ops it stands for."""


def shares_of_the_work(root: Group, folding: Folding, weights: Weights) -> dict[Group, float]:
    """Return the sum of each group's shares of the parameters, the products and the ops."""
    model, groups = folding.model, groups_in([root])
    products = folding.flow.ops_where(lambda it: category(it) == "contraction")
    learned = folding.flow.weights
    work: dict[Group, tuple[int, int, int]] = {}
    for group in reversed(groups):
        ops = [op for op in group.children if type(op) is Node] if learned or products else []
        own = [op for op in ops if op.id in products]
        ops += (it for op in own for it in folding.behind(op.operands, set()))
        taken = learned & {id for op in ops for id in op.operands}
        inner = [work[child] for child in group.children if type(child) is Group]
        parameters = parameter_count(model.values[id] for id in taken) + sum(it[0] for it in inner)
        count, times = len(own) + sum(it[1] for it in inner), 1 + len(group.copies)
        work[group] = times * parameters, times * count, weights[group][1]
    shares = {
        group: sum(it / (whole or 1) for it, whole in zip(work[group], work[root], strict=True))
        for group in groups
    }
    for group in groups:  # parts open from the top, unless one stands out
        parts = [child for child in subgroups(group) if child.kind == "part"]
        mean = sum(shares[part] for part in parts) / (len(parts) or 1)
        shares |= {
            part: mean for part in parts if mean / _STANDS_OUT < shares[part] < mean * _STANDS_OUT
        }
    return shares


def that_communicate(root: Group, folding: Folding) -> set[Group]:
    """Return the groups that hold a collective."""
    ops = folding.flow.ops_where(lambda it: it.family == "communication")
    weights = weights_of(root, folding.flow, ops) if ops else {}
    return {group for group, (count, _) in weights.items() if count}


def later_lookalikes(root: Group, weights: Weights) -> set[Group]:
    """Return all but the first of many modules that have the same ops, if other sizes."""
    looks: dict[Group, Hashable] = {}
    numbers: dict[Hashable, int] = {}
    alike: dict[Hashable, list[Group]] = {}
    for group in reversed(groups := groups_in([root])):
        look = tuple([it.op if isinstance(it, Node) else looks[it] for it in group.children])
        looks[group] = numbers.setdefault(look, len(numbers))
    for group in groups:
        if group.kind == "scope" and weights[group][1] >= _FEWEST_OPS_TO_LOOK_ALIKE:
            alike.setdefault(looks[group], []).append(group)
    return {it for _, *later in alike.values() if len(later) >= _MANY_LOOKALIKES for it in later}


def helper_calls(root: Group, flow: Flow) -> set[Group]:
    """Return the calls and functions without a matmul, in a model that has matmuls."""
    products = flow.ops_where(lambda it: category(it) == "contraction")
    with_products: set[Group] = set()
    calls = set()
    for group in reversed(groups_in([root])) if products and len(flow.model.graphs) > 1 else ():
        first = group.children[0] if group.kind == "op" else None
        if any(
            it.id in products if isinstance(it, Node) else it in with_products
            for it in group.children
        ):
            with_products.add(group)
        elif (isinstance(first, Node) and flow.model.traits_of(first).kind == Kind.CALL) or (
            group.graph and group.graph.kind == "function" and not group.name
        ):
            calls.add(group)
    return calls if with_products else set()


def applies_a_scalar_rule(group: Group, weights: Weights) -> bool:
    """Return whether this is an op such as a sort, whose body only says how to treat elements."""
    op = group.children[0] if group.kind == "op" else None
    return isinstance(op, Node) and op.meaning.kind.category != "control" and weights[group][1] <= 1


def is_tangled(group: Group, folding: Folding) -> bool:
    """Return whether its modules feed most of those after them, as in a dense block."""
    modules = subgroups(group)
    if len(modules) <= 2 * _MOST_LINKS_TO_A_MODULE:
        return False
    module_of: dict[int | None, Group] = {
        op.id: module for module in modules for op in ops_in([module])
    }
    links = {
        (source, module)
        for module in modules
        for op in ops_in([module])
        for _, value in folding.edges[op.id]
        if (source := module_of.get(folding.source(value.id).producer, module)) is not module
    }
    return len(links) > _MOST_LINKS_TO_A_MODULE * len(modules)


def subgroups(group: Group) -> list[Group]:
    return [c for c in group.children if isinstance(c, Group) and c.kind != "idiom"]


def weights_of(root: Group, flow: Flow, marked: Collection[int]) -> Weights:
    """Count the pinned ops, and all the ops, that each group stands for.

    Ops on scalars, such as those of a sort's comparator, weigh nothing.
    """
    weights: Weights = {}
    for group in reversed(groups_in([root])):
        own = [child.id for child in group.children if type(child) is Node]
        marks = sum(map(marked.__contains__, own)) if marked else 0
        ops = len(own) - len(flow.on_scalars.intersection(own))
        for child in group.children if len(own) < len(group.children) else ():
            if type(child) is Group:
                marks, ops = marks + weights[child][0], ops + weights[child][1]
        weights[group] = marks, ops * (1 + len(group.copies))
    return weights
