"""Puts a profile's times on the ops of the model that the user wrote, and loses none of them."""

from collections import defaultdict
from math import fsum
from statistics import median

from opscope.measure.costs import Costs, OpCost, Timed
from opscope.measure.finding import find_ops, through_engine
from opscope.measure.names import shares
from opscope.measure.nesting import without_nesting
from opscope.measure.profiles.timings import Profile, median_run
from opscope.measure.unfusing import Unfusing
from opscope.measure.vetting import Vetting
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import plural, some

_ENGINE_ADVICE = "give the model that the engine was built from, and that engine's own profile"


def place(
    profile: Profile, title: str, costs: Costs, optimized: Costs | None, needs_times: bool = True
) -> None:
    """Set the time and the device of each op in `costs`, and its `timed`.

    Args:
        title: What to call the profile in a message.
        optimized: The graph that the runtime made of the model and ran, if it is at hand.
        needs_times: Whether the times of ops are wanted, and not only their devices.

    Raises:
        OpscopeError: The profile is of another model, or of other sizes.
    """
    if profile.flaw and needs_times:
        raise OpscopeError(f"{title}: {profile.flaw}")
    advice = "" if optimized else profile.advice
    if optimized and (listed := through_engine(profile, optimized.flow.model)):
        profile, optimized = listed._replace(advice=_ENGINE_ADVICE), None
    ran, noun = (optimized, "the optimised model") if optimized else (costs, "the model")
    found = find_ops(profile, ran)
    if profile.finds_by == "hand":
        profile, found = without_nesting(profile, found, title)
    vetting = Vetting(profile, found, ran, title, noun)
    runs = vetting.runs_that_fit()
    times = median_run(runs[1:] or runs)
    if needs_times or not all(row.is_extra for row in times):
        vetting.check(times)

    unplaced: dict[str, float] = defaultdict(float)

    def share(name: str, time: float, ops: list[OpCost], of: Costs, is_fused: bool = False) -> None:
        if time and not ops:
            unplaced[name] += time
        for op, part in shares(time, ops, of.flow.model) if ops else ():
            op.time += part
            op.is_fused |= is_fused or part < time

    for row, time in times.items():
        share(row.name, time, vetting.found[row], ran)
        for op in () if row.is_extra else vetting.found[row]:
            op.device = row.device
    if optimized:
        former_names = {op.node.id: row.former_names for row in times for op in vetting.found[row]}
        unfusing = Unfusing(costs, optimized, former_names)
        for op in (op for op in optimized.ops if op.time or op.device):
            originals = unfusing.originals(op)
            share(op.node.name or op.node.op, op.time, originals, costs, op.is_fused)
            for it in originals:
                it.device = it.device or op.device
    if profile.finds_by == "hand" and (
        unknown := [row.name for row in times if not (found[row] or row.is_extra)]
    ):
        warn(f"{title}: no op matches {plural(len(unknown), 'row')}: {some(unknown)}")
    slowest_first = sorted(unplaced.items(), key=lambda item: -item[1])
    calls = median(map(vetting.calls_in, runs[1:] or runs))
    origin = f"{title}, {_method(profile, len(runs), calls)}"
    partitions = tuple(row.device for row in times if row.is_a_partition)
    costs.timed = Timed(origin, fsum(times.values()), slowest_first, advice, calls, partitions)


def _method(profile: Profile, count: int, calls: float) -> str:
    """Return in words how the times were taken, from this many of the profile's runs."""
    if count == 1:
        words = [profile.average or "one run, with its warm-up"]
    else:
        words = [f"{'one run' if count == 2 else f'median of {count - 1:,} runs'} after a warm-up"]
    if calls > 1:
        words.append(f"with {calls:g} calls of the model in a run")
    if others := len(profile.runs) - count:
        words.append(f"without {plural(others, 'run')} of other sizes or ops")
    return ", ".join([*words, profile.extent] if profile.extent else words)
