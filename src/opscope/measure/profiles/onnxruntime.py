"""ONNX Runtime's profile, which `SessionOptions.enable_profiling` writes."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.op import shape_of
from opscope.measure.profiles.events import Event, Timeline, in_order, parents, self_times, shape_in
from opscope.measure.profiles.onnx_functions import Inlined, by_inlined_name, inlined_ops
from opscope.measure.profiles.timings import Profile, Row, Shape, tally

_SUFFIX = "_kernel_time"
_DECORATION = re.compile(r"^fused |(/\w+Fusion/?|(_(bn|mul|add))?_nchwc|_quant|_token_\d+)$")
_ON_A_GPU = re.compile(r"(?i)cuda|rocm|tensorrt|migraphx|^dml|^webgpu|^js")
_ADVICE = "if ONNX Runtime optimised the model, give the optimised file too, with --optimized"


def read(events: list[Event], model: Model) -> Profile | None:
    ops = in_order(filter(_is_op, events))
    if not ops:
        return None
    above = parents(ops)
    timeline = Timeline((it.ts, it.thread) for it in events if it.name == "model_run")
    numbers = [timeline.run_at(op.ts, op.thread) for op in ops]
    rows = list(_rows(ops, _nodes(ops, above, numbers, model)))
    if inlined := _in_functions(rows, model):
        rows = [
            row._replace(node=op[0].id, callers=op[1])
            if row.node is None and (op := inlined.get(row.name))
            else row
            for row in rows
        ]
    times = self_times(ops, above)
    launchers = [at for at, op in enumerate(ops) if _ON_A_GPU.search(op.text("provider"))]
    kernels = list(_kernels(events, ops, timeline))
    if launchers and not kernels:
        flaw = (
            f"holds only the time that {ops[launchers[0]].text('provider')} took to launch its "
            "kernels, not theirs; profile with a build of ONNX Runtime that records the kernels, "
            "as --enable_cuda_profiling does"
        )
        return Profile(tally(times, rows, numbers), _ADVICE, flaw=flaw)
    for at in {*launchers, *(at for _, at in kernels if at is not None)}:
        times[at] = 0  # the host only queues the kernels
    for kernel, owner in kernels:
        times.append(kernel.dur)
        rows.append(Row(kernel.name, is_extra=True) if owner is None else rows[owner])
        numbers.append(timeline.run_at(kernel.ts) if owner is None else numbers[owner])
    return Profile(tally(times, rows, numbers), _ADVICE, extent="on the device" if kernels else "")


def _is_op(event: Event) -> bool:
    return event.cat == "Node" and event.name.endswith(_SUFFIX)


def _rows(ops: list[Event], nodes: list[Node | None]) -> Iterator[Row]:
    """Yield the row of each event. Most are that of the run before, which is quick to see."""
    latest: dict[str, tuple[object, Row]] = {}
    for op, node in zip(ops, nodes, strict=True):
        facts = node and node.id, op.arg("output_type_shape"), op.arg("input_type_shape")
        if op.name not in latest or latest[op.name][0] != facts:
            latest[op.name] = facts, _row(op, node)
        yield latest[op.name][1]


def _row(op: Event, node: Node | None) -> Row:
    name, provider = op.name.removesuffix(_SUFFIX), op.text("provider")
    is_a_partition = bool(provider) and name.startswith(f"{provider}_")
    return Row(
        name,
        op.text("op_name"),
        next(_shapes(op, "output_type_shape"), None),
        tuple(_shapes(op, "input_type_shape")),
        _former_names(name),
        node=node.id if node else None,
        is_extra=is_a_partition or op.text("op_name").startswith("Memcpy"),
        device=op.text("provider").removesuffix("ExecutionProvider"),
        is_a_partition=is_a_partition,
    )


def _shapes(op: Event, key: str) -> Iterator[Shape]:
    """Yield the shapes in a list such as `[{"float": [2, 8]}]`."""
    for tensor in tensors if isinstance(tensors := op.arg(key), list) else ():
        sizes = next(iter(tensor.values()), None) if isinstance(tensor, dict) else None
        if (shape := shape_in(sizes)) is None:
            return
        yield shape


def _former_names(name: str) -> tuple[str, ...]:
    names = [name]
    while len(names) < 5 and (plainer := _DECORATION.sub("", names[-1])) != names[-1]:
        names.append(plainer)
    return tuple(names[1:])


def _kernels(
    events: list[Event], ops: list[Event], timeline: Timeline
) -> Iterator[tuple[Event, int | None]]:
    """Yield each kernel of a GPU, with the index of the op that launched it.

    The runtime writes a kernel after its op. That tells ops of one name apart, and is all that
    the versions without `parent_name` say.
    """
    index_of = {id(op): at for at, op in enumerate(ops)}
    namesakes = defaultdict(list)
    for at, op in enumerate(ops):
        namesakes[op.name].append(at)
    before = Event()
    for event in events:
        if event.cat != "Kernel":
            before = event
            continue
        parent = event.text("parent_name")
        fits = before.name == parent if parent else before.text("op_name") == event.text("op_name")
        if fits and _is_op(before) and timeline.run_at(before.ts) == timeline.run_at(event.ts):
            yield event, index_of[id(before)]
        elif alike := namesakes.get(parent):
            yield event, alike[max(bisect_right(alike, event.ts, key=lambda i: ops[i].ts) - 1, 0)]
        else:
            yield event, None


def _nodes(
    ops: list[Event], above: list[int | None], numbers: list[int], model: Model
) -> list[Node | None]:
    """Find each op in the graph that it ran in, which is a body of the op that it is nested in."""
    called = {id: _by_runtime_name(model, id) for id in model.graphs}
    outermost = [op for at, op in enumerate(ops) if above[at] is None and numbers[at] == numbers[0]]
    called[model.main.id] = _renumbered(outermost, model) or called[model.main.id]
    found: list[Node | None] = []
    for op, parent in zip(ops, above, strict=True):
        owner = None if parent is None else found[parent]
        bodies = list(owner.bodies.values()) if owner else []
        graphs = [model.main.id] if parent is None else bodies
        alike = [node for id in graphs for node in called[id].get(op.name, ())]
        if len(alike) > 1:  # in both branches
            shape = next(_shapes(op, "output_type_shape"), None)
            alike = [it for it in alike if it.results and shape_of(model, it.results[0]) == shape]
            alike = alike if len(alike) == 1 else []
        if owner and not alike and _is_unnamed(op):
            alike = [owner]
        found.append(alike[0] if alike else None)
    return found


def _in_functions(rows: list[Row], model: Model) -> dict[str, Inlined]:
    """Return the ops of local functions, by the names of the rows that are no op of the model."""
    names = {row.name for row in rows if row.node is None}
    found = by_inlined_name(model, names)
    ops = (op for op in inlined_ops(model) if model.traits_of(op[0]).kind != Kind.CONSTANT)
    for index, (node, callers) in enumerate(ops, len(_numbered(model, model.main.id))):
        if not node.name and (name := f"{node.op}_{index}") in names:
            found[name] = node, callers
    return found


def _is_unnamed(op: Event) -> bool:
    return op.name == _runtime_name(op.text("op_name"), op.text("node_index"))


def _runtime_name(op: str, index: object) -> str:
    return f"{op}_{index}{_SUFFIX}"


def _numbered(model: Model, graph: int) -> list[Node]:
    """Return the ops to which the runtime gives an index. It turns constants into weights."""
    nodes = map(model.nodes.__getitem__, model.graphs[graph].nodes)
    return [node for node in nodes if model.traits_of(node).kind != Kind.CONSTANT]


def _by_runtime_name(model: Model, graph: int) -> dict[str, list[Node]]:
    """Return a graph's ops by their events' names. One without a name goes by type and index."""
    found = defaultdict(list)
    for index, node in enumerate(_numbered(model, graph)):
        found[node.name + _SUFFIX if node.name else _runtime_name(node.op, index)].append(node)
    return found


def _renumbered(run: list[Event], model: Model) -> dict[str, list[Node]]:
    """Pair ops by their order, if the model is the optimised one that the profiled session saved.

    That file has the ops in the order in which they ran, but the profile has their old indexes.
    """
    nodes = _numbered(model, model.main.id)
    types = {str(index): node.op for index, node in enumerate(nodes)}
    if all(types.get(op.text("node_index")) == op.text("op_name") for op in run):
        return {}
    if [op.text("op_name") for op in run] != [node.op for node in nodes]:
        return {}
    pairs = list(zip(run, nodes, strict=True))
    is_in_order = all(not node.name or op.name == node.name + _SUFFIX for op, node in pairs)
    return {op.name: [node] for op, node in pairs} if is_in_order else {}
