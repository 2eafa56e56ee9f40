"""Orders ops so that producers come first, and graphs so that callees do."""

import heapq

from opscope.ir import Graph, Model, Node


def producers_first(model: Model) -> list[Node]:
    """Return the ops in the file's order, as far as that lets each follow its producers."""
    nodes, values = model.nodes, model.values
    if _is_in_order(model):
        return list(nodes.values())

    users: dict[int, list[int]] = {id: [] for id in nodes}
    waiting = dict.fromkeys(nodes, 0)
    for node in nodes.values():
        needed = [values[operand].producer for operand in node.operands if operand is not None]
        for body in map(model.graphs.__getitem__, node.bodies.values()):
            needed += body.nodes if body.kind == "body" else ()
        for producer in needed:
            if producer is not None:
                users[producer].append(node.id)
                waiting[node.id] += 1
    ready = sorted(id for id, count in waiting.items() if not count)
    unplaced = (id for id in nodes if id in waiting)
    order = []
    while waiting:
        id = heapq.heappop(ready) if ready else next(unplaced)  # a cycle starts at its first op
        del waiting[id]
        order.append(nodes[id])
        for user in users[id]:
            if user in waiting:
                waiting[user] -= 1
                if not waiting[user]:
                    heapq.heappush(ready, user)
    return order


def _is_in_order(model: Model) -> bool:
    values = model.values
    for node in model.nodes.values():
        for id in node.operands:
            if id is not None and (made := values[id].producer) is not None and made >= node.id:
                return False
    return True


def callees_first(model: Model) -> list[Graph]:
    """Return the graphs, each after those that it calls, except where calls are recursive."""
    order: list[Graph] = []
    entered: set[int] = set()
    stack = [(id, False) for id in reversed(model.graphs)]
    while stack:
        id, is_done = stack.pop()
        graph = model.graphs[id]
        if is_done:
            order.append(graph)
        elif id not in entered:
            entered.add(id)
            stack.append((id, True))
            stack += [(g, False) for op in graph.nodes for g in model.nodes[op].bodies.values()]
    return order
