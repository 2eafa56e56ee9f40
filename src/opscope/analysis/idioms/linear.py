"""A linear layer: a matmul with a weight, its bias, and reshapes that only flatten around it."""

from opscope.analysis.idioms.search import Search
from opscope.ir import Node
from opscope.readers.common import arguments


def find(search: Search) -> None:
    for product in search.of_kind("matmul", "linear"):
        given = [id for id in arguments.factors(search.model, product) if id is not None]
        computed = [id for id in given if not search.folding.is_inlined(id)]
        weights = [id for id in given if id not in computed]
        matrices = [id for id in weights if len(search.shape(id) or ()) == 2]
        if len(computed) != 1 or len(matrices) != 1 or computed[0] == given[-1]:
            continue
        if not _is_plain_product(search, product):
            continue
        operands = dict(zip(("weight", "bias"), dict.fromkeys([*matrices, *weights]), strict=False))
        ops = [product]
        flatten, unflatten = (
            search.maker(computed[0], "reshape"),
            search.only_user(product, "reshape"),
        )
        if flatten and unflatten and _only_flattens(search, flatten, unflatten):
            ops += [flatten, unflatten] if search.only_user(flatten) else [unflatten]
        add = search.only_user(ops[-1], "add")
        if add and "bias" not in operands and (bias := bias_of(search, add)) is not None:
            ops, operands["bias"] = [*ops, add], bias
        if len(ops) > 1 and not any(node.id in search.idiom_of for node in ops):
            search.add("Linear", "linear", ops, operands=operands)


def _is_plain_product(search: Search, product: Node) -> bool:
    contracted = arguments.contracted_axes(search.model, product)
    return (
        arguments.is_plain(search.model, product) and contracted is not None and contracted[0] == -1
    )


def _only_flattens(search: Search, flatten: Node, unflatten: Node) -> bool:
    before, after = search.shape(flatten.operands[0]), search.shape(unflatten.results[0])
    flat = search.shape(flatten.results[0])
    return bool(before and after and flat and before[:-1] == after[:-1] and before[-1] == flat[-1])


def bias_of(search: Search, add: Node) -> int | None:
    """Return the operand of an add that is a vector along the last axis."""
    if add.id in search.idiom_of or not arguments.is_plain(search.model, add):
        return None
    for id in add.operands:
        if id is not None and search.is_parameter(id):
            source = search.shape(search.folding.source(id).id) or ()
            behind = search.folding.behind([id], set())
            literals = [search.shape(v) or () for op in behind for v in op.operands[:1]]
            return id if sum(size != 1 for size in (literals or [source])[-1][:-1]) == 0 else None
    return None
