"""Cuts a smaller model out of a larger one. Ids stay the same."""

from collections import Counter

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.ir import Graph, Model, Node, ScalarType, Value
from opscope.ir.model import SIGNATURE


def cut_out(folding: Folding, chosen: set[int]) -> Model:
    """Return the model of these ops. Values that cross its border become inputs and outputs."""
    model, graph_of = folding.model, folding.flow.graph_of
    kept = _completed(folding, chosen)
    nodes = {id: node for id, node in model.nodes.items() if id in kept}
    values = {
        id: model.values[id]
        for node in nodes.values()
        for id in node.operands + node.results
        if id is not None
    }
    lost_users: dict[int, list[Node]] = {}
    for node in folding.shown:
        for _, value in () if node.id in kept else folding.edges[node.id]:
            if (source := folding.source(value.id)).producer in kept:
                lost_users.setdefault(source.id, []).append(node)

    needed = {model.main.id, *(graph_of[id].id for id in kept)}
    needed |= {graph for node in nodes.values() for graph in node.bodies.values()}
    needed |= {value.graph for value in values.values() if value.graph is not None}
    graphs = {
        graph.id: _cut_graph(model, graph, kept, values, lost_users)
        for graph in model.graphs.values()
        if graph.id in needed
    }
    inside = {id for graph in graphs.values() for id in graph.inputs}
    for value in list(values.values()):  # a closure's captures may come from a graph that is gone
        if value.id not in inside and value.producer is not None and value.producer not in kept:
            values[value.id] = _cut_input(value, model.nodes[value.producer])
            graphs[model.main.id].inputs.append(value.id)
    return replace(model, graphs=graphs, nodes=nodes, values=dict(sorted(values.items())))


def within_signature(model: Model) -> Model:
    """Return what a model runs for the outputs of its entry point, if its file names one."""
    if SIGNATURE not in model.metadata or any(value.cut for value in model.values.values()):
        return model
    return needed_for(model, model.main.outputs)


def needed_for(model: Model, outputs: list[int]) -> Model:
    """Return the model with only these of its outputs, and the ops that they depend on."""
    kept: set[int] = set()
    graphs, used = {model.main.id}, set(outputs)
    pending = [model.values[id].producer for id in used]
    while pending:
        if (id := pending.pop()) is None or id in kept:
            continue
        kept.add(id)
        node = model.nodes[id]
        bodies = [model.graphs[body] for body in node.bodies.values() if body not in graphs]
        graphs.update(node.bodies.values())
        needed = [it for body in bodies for it in (*body.inputs, *body.outputs)]
        needed += [it for it in node.operands + node.results if it is not None]
        used.update(needed)
        pending += [model.values[value].producer for value in needed]
        pending += [op for body in bodies for op in body.nodes]
    if not kept:
        return model
    return replace(
        model,
        graphs={
            id: replace(
                graph,
                nodes=[op for op in graph.nodes if op in kept],
                inputs=[value for value in graph.inputs if value in used],
                outputs=outputs if graph is model.main else graph.outputs,
            )
            for id, graph in model.graphs.items()
            if id in graphs
        },
        nodes={id: node for id, node in model.nodes.items() if id in kept},
        values={id: value for id, value in model.values.items() if id in used},
    )


def without_contents(model: Model) -> Model:
    """Return the model's structure: no weight has contents, and no large constant."""

    def emptied(value: Value) -> Value:
        is_a_tensor = value.kind == "weight" and not isinstance(value.type, ScalarType)
        return replace(value, data=None if is_a_tensor else value.data, digest="")

    held = (it for it in model.values.values() if it.digest or it.kind == "weight")
    return replace(model, values=model.values | {value.id: emptied(value) for value in held})


def without_source_lines(model: Model) -> Model:
    return replace(model, nodes={id: replace(node, source="") for id, node in model.nodes.items()})


def _completed(folding: Folding, chosen: set[int]) -> set[int]:
    """Add the ops around and inside the chosen ones' bodies, and all that folds into them."""
    flow, nodes = folding.flow, folding.model.nodes
    kept = chosen | {outer.id for id in chosen for outer in flow.enclosing(nodes[id])}
    pending = [nodes[id] for id in chosen]
    while pending:
        bodies = flow.bodies(pending.pop())
        if all(kept.isdisjoint(body.nodes) for body in bodies):
            inside = [id for body in bodies for id in body.nodes]
            kept.update(inside)
            pending += map(nodes.__getitem__, inside)
    operands = [operand for id in kept for operand in nodes[id].operands]
    return kept | {node.id for node in folding.behind(operands, set())}


def _cut_graph(
    model: Model,
    graph: Graph,
    kept: set[int],
    values: dict[int, Value],
    lost_users: dict[int, list[Node]],
) -> Graph:
    """Return what is left of a graph, and update the `values` that are now on the border."""
    inputs = [id for id in graph.inputs if id in values]
    outputs = [
        id
        for id in graph.outputs
        if model.values[id].producer in kept or (id in values and id in graph.inputs)
    ]
    real_outputs = set(outputs)
    for node in map(model.nodes.__getitem__, graph.nodes):
        for id in node.results:
            if id not in values:
                continue
            if node.id not in kept:
                values[id] = _cut_input(values[id], node)
                inputs.append(id)
            elif id in lost_users and id not in real_outputs:
                values[id] = replace(values[id], cut=_tally(lost_users[id]))
                outputs.append(id)
    nodes = [id for id in graph.nodes if id in kept]
    return replace(graph, nodes=nodes, inputs=inputs, outputs=outputs)


def _cut_input(value: Value, producer: Node) -> Value:
    return replace(value, kind="input", producer=None, cut=producer.op)


def _tally(nodes: list[Node]) -> str:
    counts = Counter({node.id: node.op for node in nodes}.values())
    return ", ".join(op if count == 1 else f"{op} ×{count}" for op, count in counts.items())
