"""From a source to the costs of its ops, for every command that shows them."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opscope.analysis.flow import Flow
from opscope.analysis.slicing import within_signature
from opscope.api.measuring.timer import Timer
from opscope.api.output import file_name
from opscope.ir import Model
from opscope.ir.model import SIGNATURE
from opscope.measure.costs import Costs
from opscope.measure.counting import inlined
from opscope.measure.counting.counter import count
from opscope.readers import load, load_hashing
from opscope.readers.input.batch import BATCH
from opscope.readers.input.sizes import Sizes, checked, open_sizes, pin
from opscope.support import collector
from opscope.support.errors import OpscopeError, collecting_warnings, warn
from opscope.support.words import plural, quoted, some

if TYPE_CHECKING:
    from opscope.running.feeds import Feeds


def measure(source: object, reading: Mapping[str, Any], timer: Timer) -> Costs:
    """Read a model with these options of `load`, count its ops, and time them if asked."""
    source = _rereadable(source)
    whole = load(source, **reading)
    model = within_signature(whole)
    if model is not whole and reading.get("dims") and not _is_a_stream(source):
        model = _again(source, reading)  # sizes reach further without the calls that never run
    if left_out := len(whole.nodes) - len(model.nodes):
        signature = quoted(whole.metadata[SIGNATURE])
        warn(f"{plural(left_out, 'op')} outside the signature {signature} are not counted")
    if not timer.run:
        return _counted(
            Flow(model),
            source,
            reading,
            lambda costs: _place_profile(costs, timer, reading.get("dims")),
            times_calls=timer.optimized is None,
        )
    from opscope.running.feeds import feeds_for

    if model.format != "onnx" or not _is_a_file(source):
        raise OpscopeError("--run needs an ONNX file; for other models, give a --profile")
    feeds = feeds_for(model, timer.inputs)
    if needed := open_sizes(model):
        first = next((array.shape[0] for array in feeds.arrays.values() if array.ndim), 1)
        sizes = {
            name: size for name, size in {BATCH: first, **feeds.dims}.items() if name in needed
        }
        reading = {**reading, "dims": {**(reading.get("dims") or {}), **sizes}}
        model = _again(source, reading)
    return _counted(Flow(model), source, reading, lambda costs: _run(costs, source, feeds))


def _counted(
    flow: Flow,
    source: object,
    reading: Mapping[str, Any],
    add_times: Callable[[Costs], None] = lambda costs: None,
    times_calls: bool = False,
) -> Costs:
    """Count a model. One that lacks shapes is read again from `source`, with more effort.

    Args:
        times_calls: Whether `add_times` needs the functions as they are written, not inlined.
    """
    with collector.paused():
        costs = count(flow)
        if _is_a_file(source) and _lacks_shapes(costs):
            copy = _again(source, reading, thorough=True)
            if originals := inlined.counterparts(flow.model, copy):
                costs = count(Flow(copy))
                if not (
                    times_calls and any(it.kind == "function" for it in flow.model.graphs.values())
                ):
                    add_times(costs)
                    return inlined.as_written(costs, flow, originals).settled()
                costs = inlined.as_written(costs, flow, originals)
        add_times(costs)
        return costs.settled()


def recount(
    models: Sequence[Model],
    sources: Sequence[object],
    readings: Sequence[Mapping[str, Any]],
    dims: Mapping[str, int] | None,
) -> list[Costs]:
    """Count models that were read with only the shapes that they state. Each takes its own dims."""
    given, names = checked(dims or {}), [open_sizes(model) for model in models]
    known = list(dict.fromkeys(name for its_names in names for name in its_names))
    if unknown := [name for name in given if name not in known]:
        has = some(known, 8) or "none"
        raise OpscopeError(f"no size is named {quoted(unknown[0])}; the inputs have {has}")
    found = []
    for model, source, reading, its_names in zip(models, sources, readings, names, strict=True):
        own = {name: size for name, size in given.items() if name in its_names}
        costs = count(Flow(pin(model, own) if own else model))
        if _is_a_file(source) and any(op.gap == "shape" for op in costs.ops):
            reading = {**reading, "dims": own}
            costs = _counted(Flow(_again(source, reading)), source, reading)
        found.append(costs)
    return found


def _lacks_shapes(costs: Costs) -> bool:
    """Return whether shapes are missing that the inputs should settle, or that calls do."""
    unshaped = [op for op in costs.ops if op.gap == "shape"]
    return bool(unshaped) and (
        any(op.callers for op in unshaped) or not open_sizes(costs.flow.model)
    )


def _rereadable(source: object) -> object:
    """Return an ONNX message as its bytes, which a run and a second reading both need."""
    is_message = type(source).__name__ == "ModelProto"
    return source.SerializeToString() if is_message else source  # type: ignore[attr-defined]


def _is_a_file(source: object) -> bool:
    is_path = isinstance(source, str | os.PathLike) and source != "-" and Path(source).is_file()
    return is_path or isinstance(source, bytes)


def _is_a_stream(source: object) -> bool:
    return source == "-" if isinstance(source, str) else hasattr(source, "read")


def _again(source: object, reading: Mapping[str, Any], thorough: bool = False) -> Model:
    options, dims = {k: v for k, v in reading.items() if k != "dims"}, reading.get("dims") or {}
    with collecting_warnings([]):  # the first reading gave them
        model = load_hashing("nothing", source, sizes=Sizes(dims, True, thorough), **options)
    return pin(within_signature(model), dims) if dims else within_signature(model)


def _place_profile(costs: Costs, timer: Timer, dims: Mapping[str, int] | None) -> None:
    if timer.profile is None:
        return
    ran = None
    if timer.optimized is not None:  # with the model's sizes, to check those of the profile by
        model = load_hashing("nothing", timer.optimized)
        own = {name: dims[name] for name in open_sizes(model) if dims and name in dims}
        (ran,) = recount([model], [timer.optimized], [{}], own)
    _place(costs, timer.profile, ran, file_name(timer.profile) or "the profile")


def _run(costs: Costs, source: Any, feeds: "Feeds") -> None:
    from opscope.running.profiling import profile

    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        files = profile(source, feeds.arrays, Path(folder))
        with collecting_warnings([]):  # about files that the user never sees
            ran = count(Flow(load_hashing("nothing", files.optimized)))
            _place(costs, files.profile, ran, f"{files.runtime}, {feeds.origin}")


def _place(costs: Costs, given: object, ran: Costs | None, title: str) -> None:
    from opscope.measure.placing import place
    from opscope.measure.profiles import read_profile

    place(read_profile(given, (ran or costs).flow.model), title, costs, ran)
