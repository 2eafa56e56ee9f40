"""From a source to the costs of its ops, for every command that shows them."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from opscope.analysis.flow import Flow
from opscope.analysis.slicing import within_signature
from opscope.api.measuring.timer import Timer
from opscope.api.output import file_name
from opscope.ir import Model
from opscope.ir.model import SIGNATURE
from opscope.measure.costs import Costs
from opscope.measure.counting import inlined
from opscope.measure.counting.counter import count
from opscope.measure.gaps import needed_dims
from opscope.readers import load_with, read
from opscope.readers.completion import pin
from opscope.readers.input.options import STRUCTURE_ONLY, ReadOptions
from opscope.shapes.pinning import BATCH, checked, open_sizes, with_numbers
from opscope.support import collector
from opscope.support.errors import OpscopeError, collecting_warnings, warn
from opscope.support.words import plural, quoted, some

if TYPE_CHECKING:
    from opscope.running.deployed import Deployed
    from opscope.running.inputs.feeds import Feeds


def measure(source: object, reading: ReadOptions, timer: Timer) -> Costs:
    """Read a model once, count its ops, and time them if asked."""
    dims = checked(reading.dims or {})
    source = _runnable(source) if timer.run else source
    model = served(source, reading)
    if not timer.run:
        place = partial(_place_profile, timer=timer, dims=dims)
        return counted(model, dims, place, times_calls=timer.optimized is None)
    from opscope.running.inputs.feeds import feeds_for
    from opscope.running.registry import deployed, runnable
    from opscope.running.runnable import Given

    if not _is_a_file(source):
        raise OpscopeError("--run needs the file of a model; for a live one, give a --profile")
    side = deployed(runnable(source, Given()), timer.on)
    feeds = feeds_for(with_numbers(model, dims) if dims else model, timer.inputs)
    first = next((array.shape[0] for array in feeds.arrays.values() if array.ndim), 1)
    fed = {
        name: size
        for name, size in {BATCH: first, **feeds.dims}.items()
        if name in open_sizes(model)
    }
    return counted(model, {**fed, **dims}, lambda costs: _run(costs, side, feeds, timer))


def served(source: object, reading: ReadOptions) -> Model:
    """Return the ops of a source that run, with its sizes left open."""
    whole = load_with(source, reading._replace(dims=None))
    model = within_signature(whole)
    if left_out := len(whole.nodes) - len(model.nodes):
        signature = quoted(whole.metadata[SIGNATURE])
        warn(f"{plural(left_out, 'op')} outside the signature {signature} are not counted")
    return model


def with_devices(source: object, reading: ReadOptions, timer: Timer) -> Flow:
    """Return a model whose ops have the devices that a profile or a run gives them."""
    from opscope.measure.devices import as_it_ran

    costs = measure(source, reading, timer._replace(is_for_devices=True))
    flow = as_it_ran(costs)
    if not any(op.device for op in flow.model.nodes.values()):
        raise OpscopeError(
            "the profile does not say where ops ran; give one of ONNX Runtime or TFLite's benchmark"
        )
    return flow


def counted(
    model: Model,
    dims: Mapping[str, int],
    add_times: Callable[[Costs], None] = lambda costs: None,
    times_calls: bool = False,
) -> Costs:
    """Count a model with these numbers for its open sizes.

    Args:
        times_calls: Whether `add_times` needs the functions as they are written, not inlined.
    """
    with collector.paused():
        flow = Flow(pin(model, dims) if dims else model)
        costs = count(flow)
        if inlined.lacks_shapes_in_calls(costs) and not needed_dims(costs):
            costs, originals = inlined.count_inlined(flow)
            if not times_calls:
                add_times(costs)
                return inlined.as_written(costs, flow, originals).settled()
            costs = inlined.as_written(costs, flow, originals)
        add_times(costs)
        return costs.settled()


def recount(models: Sequence[Model], dims: Mapping[str, int] | None) -> list[Costs]:
    """Count several models, each with those of the sizes that it has."""
    given, names = checked(dims or {}), [open_sizes(model) for model in models]
    known = list(dict.fromkeys(name for its_names in names for name in its_names))
    if unknown := [name for name in given if name not in known]:
        has = some(known, 8) or "none"
        raise OpscopeError(f"no size is named {quoted(unknown[0])}; the inputs have {has}")
    return [
        counted(model, {name: size for name, size in given.items() if name in its_names})
        for model, its_names in zip(models, names, strict=True)
    ]


def _runnable(source: object) -> object:
    """Return an ONNX message as its bytes, which a run needs."""
    is_message = type(source).__name__ == "ModelProto"
    return source.SerializeToString() if is_message else source  # type: ignore[attr-defined]


def _is_a_file(source: object) -> bool:
    is_path = isinstance(source, str | os.PathLike) and source != "-" and Path(source).is_file()
    return is_path or isinstance(source, bytes)


def _place_profile(costs: Costs, timer: Timer, dims: Mapping[str, int] | None) -> None:
    if timer.profile is None:
        return
    ran = None
    if timer.optimized is not None:  # with the model's sizes, to check those of the profile by
        model = read(timer.optimized, STRUCTURE_ONLY)
        own = {name: dims[name] for name in open_sizes(model) if dims and name in dims}
        ran = counted(model, own)
    _place(costs, timer.profile, ran, file_name(timer.profile) or "the profile", timer)


def _run(costs: Costs, side: "Deployed", feeds: "Feeds", timer: Timer) -> None:
    from opscope.measure.placing import place
    from opscope.measure.profiles.timings import Profile, Row, one_run
    from opscope.running.profiling import profile

    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        (times, optimized), runtime = profile(side, feeds.arrays, Path(folder))
        title, nodes = f"{runtime}, {feeds.origin}", side.flow.model.nodes
        if isinstance(times, dict):
            rows = [(Row(nodes[id].name, nodes[id].op, node=id), it) for id, it in times.items()]
            place(Profile(one_run(rows), "", "each op run alone"), title, costs, None)
            return
        with collecting_warnings([]):  # about files that the user never sees
            ran = count(Flow(read(optimized, STRUCTURE_ONLY))) if optimized else None
            _place(costs, times, ran, title, timer)


def _place(costs: Costs, given: object, ran: Costs | None, title: str, timer: Timer) -> None:
    from opscope.measure.placing import place
    from opscope.measure.profiles import read_profile

    profile = read_profile(given, (ran or costs).flow.model)
    place(profile, title, costs, ran, needs_times=not timer.is_for_devices)
