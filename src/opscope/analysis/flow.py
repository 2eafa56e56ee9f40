"""Where nodes are, and what must come before what."""

import heapq
from collections.abc import Iterator

from opscope.ir import Graph, Model, Node


class Flow:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.graph_of = {id: graph for graph in model.graphs.values() for id in graph.nodes}

        self.callers: dict[int, list[Node]] = {id: [] for id in model.graphs}
        """For a body, its one node; for a function, each call."""
        for node in model.nodes.values():
            for graph in node.bodies.values():
                self.callers[graph].append(node)

        self.order = self._producers_first()
        """Program order, repaired if the file's is not topological."""

    def bodies(self, node: Node) -> list[Graph]:
        return [self.model.graphs[id] for id in node.bodies.values()]

    def enclosing(self, node: Node) -> Iterator[Node]:
        """The nodes in whose bodies this one lies, from the inside out."""
        while (graph := self.graph_of[node.id]).kind == "body":
            node = self.callers[graph.id][0]
            yield node

    def producers(self, node: Node) -> list[int]:
        values = self.model.values
        ids = [values[operand].producer for operand in node.operands if operand is not None]
        return [id for id in ids if id is not None]

    def _producers_first(self) -> list[Node]:
        nodes, values = self.model.nodes, self.model.values
        if all(
            operand is None or (producer := values[operand].producer) is None or producer < node.id
            for node in nodes.values()
            for operand in node.operands
        ):
            return list(nodes.values())

        users: dict[int, list[int]] = {id: [] for id in nodes}
        waiting = dict.fromkeys(nodes, 0)
        for node in nodes.values():
            inner = [id for body in self.bodies(node) if body.kind == "body" for id in body.nodes]
            for id in self.producers(node) + inner:
                users[id].append(node.id)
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
