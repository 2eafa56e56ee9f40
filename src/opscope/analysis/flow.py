"""Where nodes are, and what must come before what."""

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

        def needs(node: Node) -> Iterator[int]:
            yield from self.producers(node)
            for body in self.bodies(node):
                if body.kind == "body":
                    yield from body.nodes

        order: list[Node] = []
        seen: set[int] = set()
        for start in nodes.values():
            path = [] if start.id in seen else [(start, needs(start))]
            seen.add(start.id)
            while path:
                id = next(path[-1][1], None)
                if id is None:
                    order.append(path.pop()[0])
                elif id not in seen:
                    seen.add(id)
                    path.append((nodes[id], needs(nodes[id])))
        return order
