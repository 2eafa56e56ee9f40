"""ONNX's own shape inference, for what opscope's leaves open. A small file can keep it busy."""

import math
from collections.abc import Iterable
from functools import partial
from graphlib import CycleError, TopologicalSorter

from opscope.ir import Model
from opscope.readers.formats.onnx import value_types
from opscope.readers.formats.onnx.core import messages
from opscope.readers.formats.onnx.parse import Skeleton
from opscope.readers.formats.onnx.shapes import native
from opscope.readers.formats.onnx.shapes.walking import all_nodes, with_bodies
from opscope.support import child, limits
from opscope.support.errors import warn
from opscope.support.words import shorten

_Target = tuple[str, str, str]


def add_what_onnx_infers(model: Model, skeleton: Skeleton) -> None:
    """Give more types to a model that nobody else has yet, and that was read from the skeleton."""
    content = skeleton.content()
    proto = skeleton.decoded(messages.ModelProto, content)
    called = _ops_in_calls(proto)
    if obstacle := _obstacle(proto, content, called):
        _give_up("is skipped", obstacle)
        return
    # Real models need under a tenth of these.
    seconds = 3 + len(content) / 200_000 + called / 10_000
    caps = child.Caps(seconds, memory=10**9 + native.largest_result(content))
    try:
        typed = child.contained(
            partial(native.infer, content, native.needs_copy(proto, content)), caps
        )
    except child.ChildError as error:
        _give_up("failed", shorten(" ".join(str(error).split()), 160))
    else:
        value_types.add(model, Skeleton(lambda: typed))


def _obstacle(model: messages.ModelProto, content: bytes, called: float) -> str:
    """Return why inference cannot succeed, where that is plain beforehand."""
    if called > limits.OPS.current():
        return f"its calls unfold to {limits.OPS.refusal()}"
    if b"Scan" in content and any(map(_is_incomplete_scan, all_nodes(model))):
        return "a Scan has no num_scan_inputs"  # onnx 1.19 would crash
    return ""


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
