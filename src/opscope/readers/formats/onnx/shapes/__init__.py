"""ONNX's shape inference, which runs beside the reader and which a small file can keep busy."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from graphlib import CycleError, TopologicalSorter

from opscope.ir import TensorType
from opscope.readers.formats.onnx import fields
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.shapes import native, piecewise
from opscope.readers.formats.onnx.shapes.walking import (
    all_nodes,
    may_have_bodies,
    with_bodies,
)
from opscope.support import child, limits
from opscope.support.errors import warn
from opscope.support.phases import phase
from opscope.support.words import shorten

_Target = tuple[str, str, str]


class Inference:
    """The plan for a model's shapes. It keeps only `content`, which is the model serialized."""

    def __init__(self, model: messages.ModelProto, content: bytes) -> None:
        self._content = content
        self._work: Callable[[], bytes] | None = None
        called = _ops_in_calls(model)
        if obstacle := _obstacle(model, content, called):
            _give_up("is skipped", obstacle)
        if obstacle or _states_every_size(model, content):
            return
        # Real models need under a tenth of this, and of the cap on memory.
        self._seconds = 3 + len(content) / 200_000 + called / 10_000
        on_a_copy = native.needs_copy(model, content)
        is_piecewise = len(model.graph.node) >= piecewise.FEWEST_OPS and not (
            on_a_copy or model.graph.sparse_initializer or may_have_bodies(content)
        )
        if is_piecewise:
            self._work = partial(piecewise.infer, content)
        else:
            self._work = partial(native.infer, content, on_a_copy)

    @contextmanager
    def running(self) -> Iterator[Callable[[], messages.ModelProto]]:
        """Infer beside a `with` block, which gets a function that waits for the typed model."""
        if not self._work:
            yield partial(messages.ModelProto.FromString, self._content)
            return
        memory = 10**9 + native.largest_result(self._content)
        with child.started(self._work, child.Caps(self._seconds, memory)) as result:
            yield partial(self._typed, result)

    @phase("inferring shapes")
    def _typed(self, result: Callable[[], bytes]) -> messages.ModelProto:
        try:
            return messages.ModelProto.FromString(result())
        except child.ChildError as error:
            _give_up("failed", shorten(" ".join(str(error).split()), 160))
            return messages.ModelProto.FromString(self._content)


def _obstacle(model: messages.ModelProto, content: bytes, called: float) -> str:
    """Return why inference cannot succeed, where that is plain beforehand."""
    if called > limits.OPS.current():
        return f"its calls unfold to {limits.OPS.refusal()}"
    if b"Scan" in content and any(map(_is_incomplete_scan, all_nodes(model))):
        return "a Scan has no num_scan_inputs"  # onnx 1.19 would crash
    return ""


def _states_every_size(model: messages.ModelProto, content: bytes) -> bool:
    """Return whether the file leaves inference nothing to find."""
    graph = model.graph
    if model.functions or len(graph.value_info) + len(graph.output) < len(graph.node):
        return False
    typed = {""}
    for value in (*graph.output, *graph.value_info):
        type = fields.value_type(value.type)
        if not isinstance(type, TensorType) or not type.dtype or type.size is None:
            return False
        typed.add(value.name)
    has_all = all(typed.issuperset(node.output[:]) for node in graph.node)
    return has_all and not may_have_bodies(content)


def _give_up(how: str, reason: str) -> None:
    warn(f"onnx's shape inference {how}, so some shapes may be missing ({reason})")


def _ops_in_calls(model: messages.ModelProto) -> float:
    """Return how many ops inference meets in functions, which it enters anew for each call."""
    if not model.functions:
        return 0
    bodies = {(f.domain, f.name, f.overload): _targets(f.node) for f in model.functions}
    callees = {function: bodies.keys() & body for function, body in bodies.items()}
    sizes: dict[_Target, float] = {}
    try:
        for function in TopologicalSorter(callees).static_order():
            sizes[function] = sum(1.0 + sizes.get(target, 0) for target in bodies[function])
    except CycleError:
        return math.inf
    return sum(sizes.get(target, 0) for target in _targets(model.graph.node))


def _targets(nodes: Iterable[messages.NodeProto]) -> list[_Target]:
    """Return what each op applies, in its bodies too."""
    return [(node.domain, node.op_type, node.overload) for node in with_bodies(nodes)]


def _is_incomplete_scan(node: messages.NodeProto) -> bool:
    return node.op_type == "Scan" and all(it.name != "num_scan_inputs" for it in node.attribute)
