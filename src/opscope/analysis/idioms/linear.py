"""A linear layer: a matmul with a weight, its bias, and reshapes that only flatten around it."""

from opscope.analysis.idioms.search import Search
from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.op import operand_of


def find(search: Search) -> None:
    for product in search.of_kind(Kind.MATMUL, Kind.LINEAR):
        data, weight, bias = (operand_of(product, term) for term in ("data", "weight", "bias"))
        is_inlined = search.folding.is_inlined
        if (
            data is None
            or weight is None
            or is_inlined(data)
            or len(search.shape(weight) or ()) != 2
        ):
            continue
        operands = {"weight": weight} if bias is None else {"weight": weight, "bias": bias}
        summed = search.summed_axes(product)
        if not (summed and summed[0] == -1 and all(map(is_inlined, operands.values()))):
            continue
        ops = [product]
        flatten, unflatten = (
            search.producer(data, Kind.RESHAPE),
            search.only_user(product, Kind.RESHAPE),
        )
        if flatten and unflatten and _only_flattens(search, flatten, unflatten):
            is_its_own = search.only_user(flatten) and flatten.id not in search.idiom_of
            ops += [flatten, unflatten] if is_its_own else [unflatten]
        add = search.only_user(ops[-1], Kind.ADD)
        if add and "bias" not in operands and (bias := bias_of(search, add)) is not None:
            ops, operands["bias"] = [*ops, add], bias
        if len(ops) > 1 and not any(node.id in search.idiom_of for node in ops):
            search.add("Linear", Kind.LINEAR, ops, operands=operands)


def _only_flattens(search: Search, flatten: Node, unflatten: Node) -> bool:
    before, after = search.shape(flatten.operands[0]), search.shape(unflatten.results[0])
    flat = search.shape(flatten.results[0])
    if not (before and after and flat):
        return False
    if flatten.id in search.idiom_of:  # an optimiser has merged it with the joining of heads
        return before[:-2] == after[:-1]
    return before[:-1] == after[:-1] and before[-1] == flat[-1]


def bias_of(search: Search, add: Node) -> int | None:
    """Return the operand of an add that is a vector along the last axis."""
    if add.id in search.idiom_of or not search.is_simple_sum(add):
        return None
    for id in add.operands:
        if id is not None and search.is_parameter(id):
            source = search.shape(search.folding.source(id).id) or ()
            behind = search.folding.behind([id], set())
            literals = [search.shape(v) or () for op in behind for v in op.operands[:1]]
            return id if sum(size != 1 for size in (literals or [source])[-1][:-1]) == 0 else None
    return None
