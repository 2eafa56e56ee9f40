"""ONNX's shape inference, which runs beside the reader and which a small file can keep busy."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from graphlib import CycleError, TopologicalSorter

from opscope.ir import TensorType
from opscope.readers.formats.onnx import fields
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.shapes import native, piecewise, symbolic
from opscope.readers.formats.onnx.shapes.walking import (
    all_graphs,
    all_nodes,
    declared_dims,
    may_have_bodies,
    with_bodies,
)
from opscope.readers.input.batch import BATCH
from opscope.readers.input.sizes import Sizes
from opscope.support import guard, limits
from opscope.support.errors import warn
from opscope.support.phases import phase
from opscope.support.words import shorten

_Target = tuple[str, str, str]


def inlined(model: messages.ModelProto, content: bytes) -> bytes:
    """Return the model with its functions copied into their calls, where that can be done."""
    called = _ops_in_calls(model)
    if not _obstacle(model, content, called):
        seconds = 3 + called / 10_000
        with suppress(Exception):  # the ops in functions are then left without shapes
            work = partial(native.inline, content)
            return guard.contained(work, seconds=seconds, memory=4 * 10**9)
    return content


class Inference:
    """The plan for a model's shapes. It keeps only `content`, which is the model serialized."""

    def __init__(self, model: messages.ModelProto, content: bytes, sizes: Sizes) -> None:
        self._content, self._sizes = content, sizes
        self._work: Callable[[], bytes] | None = None
        called = _ops_in_calls(model)
        if obstacle := _obstacle(model, content, called):
            _give_up("is skipped", obstacle)
        if obstacle or (not sizes.pinned and _states_every_size(model, content)):
            return
        self._inputs = [value.SerializeToString() for value in model.graph.input]
        self._pinned = _pinned(content, sizes.pinned) if sizes.pinned else None
        # Real models need under a tenth of this, and of the cap on memory.
        self._seconds = 3 + len(content) / 200_000 + called / 10_000
        on_a_copy = native.needs_copy(model, content)
        self._is_piecewise = len(model.graph.node) >= piecewise.FEWEST_OPS and not (
            on_a_copy
            or sizes.thorough
            or model.graph.sparse_initializer
            or may_have_bodies(content)
        )
        if self._is_piecewise:
            self._work = partial(piecewise.infer, self._pinned or content)
        else:
            self._work = partial(native.infer, content, self._pinned, on_a_copy)

    @contextmanager
    def running(self) -> Iterator[Callable[[], messages.ModelProto]]:
        """Infer beside a `with` block, which gets a function that waits for the typed model."""
        if not self._work:
            yield partial(messages.ModelProto.FromString, self._content)
            return
        memory = 10**9 + native.largest_result(self._content)
        with guard.started(self._work, seconds=self._seconds, memory=memory) as result:
            yield partial(self._typed, result)

    @phase("inferring shapes")
    def _typed(self, result: Callable[[], bytes]) -> messages.ModelProto:
        try:
            model = messages.ModelProto.FromString(result())
        except Exception as error:  # the C++ side maps its failures to many Python types
            _give_up("failed", shorten(" ".join(str(error).split()), 160))
            return messages.ModelProto.FromString(self._content)
        if self._pinned:  # the inputs keep the names of their sizes
            for value, given in zip(model.graph.input, self._inputs, strict=True):
                value.ParseFromString(given)
        if not self._is_piecewise:
            _complete(model, self._pinned or self._content, self._sizes)
        return model


def _complete(model: messages.ModelProto, content: bytes, sizes: Sizes) -> None:
    """Fill in the sizes that onnx left unknown, as far as the caller finds that worth the time."""
    if sizes.symbolic and symbolic.would_help(model, sizes.thorough):
        with suppress(Exception):  # the library is experimental, and what it misses shows as ?
            symbolic.complete(model, content)
    if sizes.thorough:
        from opscope.readers.formats.onnx.shapes import stepwise

        with suppress(guard.WorkFailedError):
            stepwise.complete(model, content)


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


def _pinned(content: bytes, sizes: Mapping[str, int]) -> bytes:
    model = messages.ModelProto.FromString(content)
    graphs = all_graphs(model) if may_have_bodies(content) else [model.graph]
    dims = [dim for graph in graphs for dim in declared_dims(graph)]
    if BATCH in sizes and all(dim.dim_param != BATCH for dim in dims):
        for value in model.graph.input:
            for dim in value.type.tensor_type.shape.dim[:1]:
                if fields.dim(dim) is None:
                    dim.dim_param = BATCH
    for dim in dims:
        if dim.dim_param in sizes:
            dim.dim_value = sizes[dim.dim_param]
    return model.SerializeToString()


def _give_up(how: str, reason: str) -> None:
    warn(f"shape inference {how}, so only the file's own shapes are shown ({reason})")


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
