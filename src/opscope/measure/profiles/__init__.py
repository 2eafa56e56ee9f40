"""Reads the profiles of runtimes, each recognised by its content."""

import math

import msgspec

from opscope.ir import Model
from opscope.measure.profiles import engines, onnxruntime, pytorch, table, tflite
from opscope.measure.profiles.events import Event
from opscope.measure.profiles.timings import Profile
from opscope.measure.profiles.xla import op_profile, trace
from opscope.readers import read
from opscope.readers.input.options import STRUCTURE_ONLY
from opscope.readers.input.source import opened
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_LONGEST = 1e18
_KNOWN = (
    "give a profile of ONNX Runtime, a trace of PyTorch or XLA, XLA's op profile, "
    "TensorRT's profile, OpenVINO's runtime graph, TFLite's benchmark CSV, "
    "or a CSV of names and times"
)


class _Document(msgspec.Struct, rename="camel"):
    trace_events: list[Event] = []
    by_program: op_profile.ProfileNode | None = None
    by_provenance: op_profile.ProfileNode | None = None
    by_category: op_profile.ProfileNode | None = None


def read_profile(given: object, model: Model) -> Profile:
    """Return the times in a file. `model` is the graph that ran, for a file that names no ops."""
    with opened(given) as source:
        if b"\0" in source.head and "\0" in source.head_text():
            raise OpscopeError(f"a binary file, not a profile as text; {_KNOWN}")
        text = source.text()
        head = "".join(text[:200].split())
        if head.startswith("<"):
            profile: Profile | None = engines.read_openvino(read(text.encode(), STRUCTURE_ONLY))
        elif head.startswith(("{", "[{", "[]")):
            profile = _from_json(text, model)
        else:
            profile = tflite.read(text, model) or table.read(text)
        if not (profile and any(time for run in profile.runs for time in run.values())):
            raise OpscopeError(f"holds no times of ops; {_KNOWN}")
        for run in profile.runs:
            for row, time in run.items():
                _check(row.name, time)
        return profile


def _check(name: str, time: float) -> None:
    if not 0 <= time < _LONGEST:
        fault = "negative" if time < 0 else "not a number" if math.isnan(time) else "too large"
        raise OpscopeError(f"the time of {quoted(name)} is {fault}")


def _from_json(text: str, model: Model) -> Profile | None:
    try:
        if engines.is_tensorrt(text):
            return engines.read_tensorrt(text)
        document: _Document | list[Event] = msgspec.json.decode(
            text, type=_Document | list[Event], strict=False
        )
    except (msgspec.DecodeError, RecursionError) as error:
        raise OpscopeError(
            f"a damaged profile ({error}); let the profiler finish before you copy its file"
        ) from None
    if isinstance(document, _Document):
        for tree in (document.by_program, document.by_provenance, document.by_category):
            if tree and tree.children:
                return op_profile.read(tree, model, has_programs=tree is not document.by_category)
        document = document.trace_events
    spans = [event for event in document if event.ph == "X"]
    return (
        onnxruntime.read(spans, model) or pytorch.read(spans, model) or trace.read(document, model)
    )
