"""Sees a training step as its author does: with weights, and a forward, backward and update phase.

Functional frameworks pass weights as inputs, and do not say which they are. Their use does.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from opscope.analysis.flow import Flow, reach
from opscope.analysis.flow.view import View
from opscope.analysis.slicing import needed_for
from opscope.ir import Graph, Model, Node, TensorType, TokenType, Value
from opscope.ir.kinds import Kind
from opscope.ir.model import PARAMETERS
from opscope.ir.op import shape_of
from opscope.ir.scopes import ScopeTable
from opscope.ir.traits import category
from opscope.readers.input.live import is_one_run

_FEWEST_WEIGHTS = 4
_LONGEST_WAY_TO_A_USE = 6
_NAMED_AS_A_WEIGHT = re.compile(
    r"(?i)(?:^|[\W_])(?:params?|parameters|weights?|kernel|bias|opt_state)(?:$|[\W_])"
)
_KEEPING_NUMBERS = Kind.TRANSPOSE, Kind.RESHAPE, Kind.BROADCAST, Kind.CAST, Kind.COPY, Kind.IDENTITY
FORWARD, BACKWARD, UPDATE = PHASES = "forward", "backward", "update"


def weights_among_inputs(flow: Flow) -> set[int]:
    """Return the inputs of a model without weights of its own that are named or used as weights."""
    model = flow.model
    inputs = [v for id in model.main.inputs if _is_float(v := model.values[id]) and not v.cut]
    if len(inputs) <= _FEWEST_WEIGHTS or any(v.kind == "weight" for v in model.values.values()):
        return set()
    users_of = _users_on_the_way(model, inputs)
    named = {value.id for value in inputs if _NAMED_AS_A_WEIGHT.search(value.name)}
    found = {v.id for v in inputs if v.id in named or _is_used_as_a_weight(model, users_of, v)}
    stacked = _stacked_weights(model, users_of)
    found |= {value.id for value in inputs if value.id in stacked}
    # An optimiser's state has the shapes of the weights, and is only ever added to and scaled.
    types = {model.values[id].type for id in found}
    for value in inputs:
        if value.id not in found and value.type in types:
            users = users_of.get(value.id, ())
            if all(_category(model, op) == "elementwise" for op in users):
                found.add(value.id)
    if 2 * len(found) < len(inputs):  # among so much data, use alone proves nothing
        found = named
    return found if _FEWEST_WEIGHTS <= len(found) < len(model.main.inputs) else set()


def without_housekeeping(flow: Flow) -> Model:
    """Return a graph that holds a whole session without its set-up, checkpoints and summaries.

    Such a graph has ends that are only there to be run, and it writes to its own weights.
    """
    model, values = flow.model, flow.model.values
    ends = [values[id] for id in model.main.outputs]
    if not any(isinstance(it.type, TokenType) for it in ends) or any(it.cut for it in ends):
        return model
    if not any(values[id].kind == "weight" for id in flow.writes.mutated):
        return model
    computed: set[int | None] = set()
    for op in flow.order:
        if (
            op.bodies
            or _category(model, op) == "contraction"
            or not computed.isdisjoint(op.operands)
        ):
            computed.update(id for id in op.results if id is not None)
    kept = [it.id for it in ends if it.id in computed and getattr(it.type, "dtype", "") != "string"]
    return needed_for(model, kept) if 0 < len(kept) < len(ends) else model


def as_its_author_sees_it(flow: Flow, weights: set[int]) -> Flow:
    """Return the model with these inputs as weights, and a scope for each phase of training."""
    model = flow.model
    if weights:
        values = model.values | {id: replace(model.values[id], kind="weight") for id in weights}
        main = replace(model.main, inputs=[id for id in model.main.inputs if id not in weights])
        graphs = model.graphs | {main.id: main}
        for body, slices in _scans(model):
            own = {part for part, whole in slices.items() if whole in weights}
            if own and body.kind == "body":  # the whole stack has the parameters already
                none = ((PARAMETERS, 0),)
                values |= {id: replace(values[id], kind="weight", details=none) for id in own}
                graphs[body.id] = replace(body, inputs=[id for id in body.inputs if id not in own])
        model = replace(model, values=values, graphs=graphs)
    if phases := inferred_phases(flow, weights):
        model = _with_phases(model, phases)
    return flow if model is flow.model else Flow(model)


def _scans(model: Model) -> Iterator[tuple[Graph, dict[int, int | None]]]:
    """Yield the body of each scan in the main graph, and the operand that each input slices."""
    for node in map(model.nodes.__getitem__, model.main.nodes):
        if "body" in node.bodies and "carried" in (arguments := node.meaning.arguments):
            body = model.graphs[node.bodies["body"]]
            first = arguments["invariants"]["body"] + arguments["carried"]
            yield body, dict(zip(body.inputs[first:], node.operands[first:], strict=False))


def _users_on_the_way(model: Model, inputs: list[Value]) -> dict[int, list[Node]]:
    """Return the users of inputs, of their slices in scans, and of what is only another form."""
    slices = (id for _, sliced in _scans(model) for id in sliced)
    new: set[int | None] = {*(value.id for value in inputs), *slices}
    users: dict[int, list[Node]] = {}
    for _ in range(_LONGEST_WAY_TO_A_USE):
        ops = [op for op in model.nodes.values() if not new.isdisjoint(op.operands)] if new else []
        found = {id: its_users for id, its_users in View(ops).users.items() if id in new}
        firsts = (first for first, *_ in found.values() if first.results)
        new = {op.results[0] for op in firsts if model.traits_of(op).kind in _KEEPING_NUMBERS}
        users |= found
    return users


def _stacked_weights(model: Model, users: dict[int, list[Node]]) -> set[int | None]:
    """Return all that the scans over layers slice. Their bodies use several slices as weights."""
    found: set[int | None] = set()
    for _, slices in _scans(model):
        used = sum(_is_used_as_a_weight(model, users, model.values[id]) for id in slices)
        found.update(slices.values() if used >= _FEWEST_WEIGHTS else ())
    return found


def _is_float(value: Value) -> bool:
    return isinstance(value.type, TensorType) and "float" in (value.type.dtype or "")


def _category(model: Model, node: Node) -> str | None:
    return category(model.traits_of(node))


def _is_used_as_a_weight(model: Model, users: dict[int, list[Node]], value: Value) -> bool:
    """Judge by the first use: a backward pass also multiplies by the data."""
    id = value.id
    rank = len(shape_of(model, id) or ())
    for _ in range(_LONGEST_WAY_TO_A_USE):
        if id not in users:
            return False
        user = users[id][0]
        kind = model.traits_of(user).kind
        if kind not in _KEEPING_NUMBERS:
            break
        id = user.results[0] or id
    others = [len(shape_of(model, other) or ()) for other in user.operands if other != id]
    if rank == 1:
        return kind != Kind.GATHER and max(others, default=0) > 1
    if kind in (Kind.EMBEDDING, Kind.GATHER):
        return user.operands[0] == id and rank == 2
    factors = [other for other in user.operands if len(shape_of(model, other) or ()) > 1]
    is_second = len(factors) > 1 and factors[1] == id
    return is_second and (
        kind.startswith("conv") or (kind in (Kind.MATMUL, Kind.LINEAR) and rank == 2)
    )


def returned_by(model: Model) -> Iterator[Value]:
    for value in map(model.values.__getitem__, model.main.outputs):
        producer = None if value.producer is None else model.nodes[value.producer]
        is_tuple = producer is not None and model.traits_of(producer).kind == Kind.TUPLE
        items = producer.operands if producer and is_tuple else [value.id]
        yield from (model.values[id] for id in items if id is not None)


def inferred_phases(flow: Flow, inputs_as_weights: set[int]) -> dict[int, str]:
    """Return the phase of each op, if the model returns a gradient or new value for its weights."""
    model = flow.model
    returned = [
        value for value in returned_by(model) if value.producer is not None and not value.cut
    ]
    if len(returned) <= _FEWEST_WEIGHTS:
        return {}
    weights = {id: shape_of(model, id) for id in flow.weights | inputs_as_weights}
    shapes = set(weights.values()) - {(), None}
    results = [v for v in returned if shape_of(model, v.id) not in shapes and _is_float(v)]
    if not results or 2 * (len(returned) - len(results)) < max(len(weights), 2 * _FEWEST_WEIGHTS):
        return {}
    forward = reach(flow, [v.producer for v in results if v.producer is not None], "upstream")
    rest = [node for id in model.main.nodes if (node := model.nodes[id]).id not in forward]
    if not any(_category(model, node) == "contraction" for node in rest):
        return {}

    update: set[int] = set()
    for node in reversed(rest):
        users = (user.id for user in flow.whole.users_of(node))
        is_last = model.traits_of(node).kind == Kind.TUPLE
        if (is_last or _category(model, node) == "elementwise") and update.issuperset(users):
            update.add(node.id)
    if not any(id in weights for op in update for id in model.nodes[op].operands):
        update = set()
    stated = {at for at, it in enumerate(model.scopes) if it.name == UPDATE and not it.parent}
    if stated and is_one_run(model):
        update = {node.id for node in model.nodes.values() if node.scope in stated}
    return {
        id: UPDATE if id in update else FORWARD if id in forward else BACKWARD
        for id in model.main.nodes
    }


def _with_phases(model: Model, phases: dict[int, str]) -> Model:
    table, nodes = ScopeTable(), {}
    keeps_unscoped = 2 * sum(bool(node.scope) for node in model.nodes.values()) > len(model.nodes)
    for id, node in model.nodes.items():
        scopes = (model.scopes[level] for level in model.scope_chain(node.scope))
        path = [(scope.name, scope.class_name) for scope in scopes if scope.name not in PHASES]
        phase = [(phases[id], "")] if id in phases else []
        is_loose = node.scope is None and (not phase or (keeps_unscoped and phase[0][0] != UPDATE))
        nodes[id] = node if is_loose else replace(node, scope=table.index((*phase, *path)))
    return replace(model, nodes=nodes, scopes=table.scopes)
