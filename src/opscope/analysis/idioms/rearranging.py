"""A run of reshapes and transposes, such as the one that cuts an image into windows."""

from opscope.analysis.idioms.search import Search
from opscope.ir import Node
from opscope.ir.kinds import Kind

_KINDS = Kind.RESHAPE, Kind.TRANSPOSE
_FEWEST = 3


def find(search: Search) -> None:
    def following(node: Node) -> Node | None:
        user = search.only_user(node, *_KINDS)
        is_free = user and user.id not in search.idiom_of and user.scope == node.scope
        return user if user and is_free and search.producer(user.operands[0]) is node else None

    for first in search.of_kind(*_KINDS):
        before = search.producer(first.operands[0], *_KINDS) if first.operands else None
        if before and before.id not in search.idiom_of and following(before) is first:
            continue
        run = [first]
        while after := following(run[-1]):
            run.append(after)
        transposes = [node for node in run if search.kinds[node.id] == Kind.TRANSPOSE]
        orders = list(map(search.order, transposes))
        if len(run) >= _FEWEST and None not in orders:
            names = [f"order {n}" for n in range(1, len(orders) + 1)] if orders[1:] else ["order"]
            search.add(
                "Rearrange", Kind.RESHAPE, run, dict(zip(names, filter(None, orders), strict=False))
            )
