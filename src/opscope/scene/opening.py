"""Chooses which groups are open."""

import heapq
from collections.abc import Collection, Hashable
from itertools import count

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.tree import Group, groups_in, is_a_fusion, is_one_card, ops_in
from opscope.analysis.summary import parameter_count
from opscope.ir import Model, Node, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.traits import category
from opscope.scene.heat.cards import shares_of_groups
from opscope.scene.overlays import Overlay

BOX_BUDGET = 150
_ENOUGH_OPS = 10
_COLD = 0.03
_STANDS_OUT = 2
_MANY_LOOKALIKES, _FEWEST_OPS_TO_LOOK_ALIKE = 4, 6
_MOST_LINKS_TO_A_MODULE = 4


def to_depth(root: Group, depth: int) -> set[Group]:
    """Return the groups down to this depth, counting an op and its bodies as one level."""
    opened = {root}
    pending = [(root, depth)]
    while pending:
        group, levels = pending.pop()
        for child in _subgroups(group):
            left = levels if group.kind == "op" else levels - 1
            if left >= 0:
                opened.add(child)
                pending.append((child, left))
    return opened


def within_budget(
    root: Group, folding: Folding, fingerprints: Fingerprints, overlay: Overlay, budget: int
) -> set[Group]:
    """Go down to real ops along the heaviest path, then open the heaviest groups that fit.

    Groups with marked ops come first, and those that look like an open one last. Under heat
    the hottest come next, whatever they look like, and cold ones stay closed.
    """
    weights = _weights(root, folding.model, overlay.ops)
    heat = shares_of_groups(overlay.heat, root, folding) if overlay.heat else {}
    shares = _shares_of_the_work(root, folding, weights)
    helpers, lookalikes = _helpers(root, folding.model), _later_lookalikes(root, weights)
    opened: set[Group] = set()
    looks: set[int] = set()
    queue: list[tuple[tuple[bool, bool, float], int, Group]] = []
    serial = count()
    room = budget

    def priority(group: Group) -> tuple[bool, bool, float]:
        marks, _ = weights[group]
        if heat:
            return not marks, False, -heat[group]
        seen = group.kind == "scope" and fingerprints.of(group) in looks
        return not marks, seen, -shares[group]

    def worth_opening(group: Group) -> bool:
        if (is_a_fusion(group) or _applies_a_scalar_rule(group, weights)) and not weights[group][0]:
            return False
        if heat and not weights[group][0]:
            return heat[group] >= _COLD
        if weights[group][0] or group.kind == "part":
            return bool(weights[group][0] or _own_ops(group))
        is_minor = 2 * weights[group][1] < weights[root][1]
        return (
            group not in helpers
            and group not in lookalikes
            and not (is_minor and _is_tangled(group, folding))
        )

    def open_group(group: Group) -> None:
        nonlocal room
        room -= len(group.children)
        opened.add(group)
        looks.add(fingerprints.of(group))
        small = [it for it in _subgroups(group) if it.is_small and not heat]
        if len(small) <= room:  # all or none, or like modules would look unlike
            room -= len(small)
            opened.update(small)
        for child in (it for it in _subgroups(group) if it not in small or weights[it][0]):
            heapq.heappush(queue, (priority(child), next(serial), child))

    heaviest: Group | None = root
    while heaviest and sum(map(_own_ops, opened)) < _ENOUGH_OPS:
        if opened and budget < BOX_BUDGET:
            break  # where room is short, the main parts matter more than real ops
        open_group(heaviest)
        ranked = sorted(_subgroups(heaviest), key=priority)
        heaviest = next((g for g in ranked if g.kind == "part" or worth_opening(g)), None)
    while queue:
        queued_at, _, group = heapq.heappop(queue)
        if priority(group) != queued_at:
            heapq.heappush(queue, (priority(group), next(serial), group))
        elif group not in opened and len(group.children) <= room and worth_opening(group):
            open_group(group)
    return opened


def marked_idioms(opened: set[Group], marked: Collection[int]) -> set[Group]:
    """Return the idioms to open: those in an open group that hold a marked op."""
    children = (child for group in opened for child in group.children) if marked else ()
    idioms = (child for child in children if isinstance(child, Group) and child.idiom)
    return {group for group in idioms if any(op.id in marked for op in ops_in([group]))}


def _shares_of_the_work(
    root: Group, folding: Folding, weights: dict[Group, tuple[int, int]]
) -> dict[Group, float]:
    """Return the sum of each group's shares of the parameters, the products and the ops."""
    model, groups = folding.model, groups_in([root])
    products = folding.flow.ops_where(lambda it: category(it) == "contraction")
    learned = {id: parameter_count([it]) for id, it in model.values.items() if it.kind == "weight"}
    work: dict[Group, tuple[int, int, int]] = {}
    for group in reversed(groups):
        own = [op for op in group.children if isinstance(op, Node) and op.id in products]
        taken = {
            id
            for op in own
            for it in (op, *folding.behind(op.operands, set()))
            for id in it.operands
        }
        inner = [work[child] for child in group.children if isinstance(child, Group)]
        parameters = sum(learned.get(id or 0, 0) for id in taken) + sum(it[0] for it in inner)
        times = 1 + len(group.copies)
        work[group] = (
            times * parameters,
            times * (len(own) + sum(it[1] for it in inner)),
            weights[group][1],
        )
    shares = {
        group: sum(it / (whole or 1) for it, whole in zip(work[group], work[root], strict=True))
        for group in groups
    }
    for group in groups:  # parts open from the top, unless one stands out
        parts = [child for child in _subgroups(group) if child.kind == "part"]
        mean = sum(shares[part] for part in parts) / (len(parts) or 1)
        shares |= {
            part: mean for part in parts if mean / _STANDS_OUT < shares[part] < mean * _STANDS_OUT
        }
    return shares


def _later_lookalikes(root: Group, weights: dict[Group, tuple[int, int]]) -> set[Group]:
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


def _helpers(root: Group, model: Model) -> set[Group]:
    """Return the calls and functions without a matmul, in a model that has matmuls."""
    with_products: set[Group] = set()
    calls = set()
    for group in reversed(groups_in([root])):
        ops = [child for child in group.children if isinstance(child, Node)]
        traits = [model.traits_of(node) for node in ops]
        if not with_products.isdisjoint(c for c in group.children if isinstance(c, Group)) or any(
            category(its) == "contraction" for its in traits
        ):
            with_products.add(group)
        elif (group.kind == "op" and traits[0].kind == Kind.CALL) or (
            group.graph and group.graph.kind == "function" and not group.name
        ):
            calls.add(group)
    return calls if with_products else set()


def _applies_a_scalar_rule(group: Group, weights: dict[Group, tuple[int, int]]) -> bool:
    """Return whether this is an op such as a sort, whose body only says how to treat elements."""
    op = group.children[0] if group.kind == "op" else None
    return isinstance(op, Node) and op.meaning.kind.category != "control" and weights[group][1] <= 1


def _is_tangled(group: Group, folding: Folding) -> bool:
    """Return whether its modules feed most of those after them, as in a dense block."""
    modules = _subgroups(group)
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


def _subgroups(group: Group) -> list[Group]:
    return [c for c in group.children if isinstance(c, Group) and c.kind != "idiom"]


def _own_ops(group: Group) -> int:
    return sum(map(is_one_card, group.children))


def _makes_a_scalar(node: Node, model: Model) -> bool:
    first = node.results[0] if node.results else None
    type = None if first is None else model.values[first].type
    return isinstance(type, TensorType) and type.shape == ()


def _weights(root: Group, model: Model, marked: Collection[int]) -> dict[Group, tuple[int, int]]:
    """Count the pinned ops, and all the ops, that each group stands for.

    Ops on scalars, such as those of a sort's comparator, weigh nothing.
    """
    weights: dict[Group, tuple[int, int]] = {}
    for group in reversed(groups_in([root])):
        parts = [
            weights[child]
            if isinstance(child, Group)
            else (child.id in marked, int(not _makes_a_scalar(child, model)))
            for child in group.children
        ]
        ops = sum(ops for _, ops in parts) * (1 + len(group.copies))
        weights[group] = sum(marks for marks, _ in parts), ops
    return weights
