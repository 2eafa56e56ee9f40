"""Whatever a profile holds, the total is the median of its runs' totals, and none of it is lost."""

import random
from statistics import median

import pytest

from opscope.analysis.flow import Flow
from opscope.measure.costs import Timed
from opscope.measure.counting.counter import count
from opscope.readers import load
from tests.measure.profiles.making import FAULTS, as_json, report, span, times, trace

ONNX = FAULTS / "cost-profile-ort-gpu-kernels/m.onnx"
FX = FAULTS / "cost-profile-torch-triton/graph.py"
HLO = FAULTS / "cost-profile-xla-gpu-origin/f.hlo"


def timeline(runs):
    """Yield the run, start, name and time of each op, and a number that counts up."""
    ops = ((number, *op) for number, run in enumerate(runs) for op in run)
    for id, (number, name, time) in enumerate(ops, 1):
        yield number, 1e6 * number + 1000 * id, name, time, id


def onnxruntime(runs):
    events = [span("Session", "model_run", 1e6 * number, 9e5) for number in range(len(runs))]
    for _, start, name, time, _ in timeline(runs):
        events.append(span("Node", f"{name}_kernel_time", start, time))
    return ONNX, as_json(events)


def onnxruntime_on_a_gpu(runs):
    events = [span("Session", "model_run", 1e6 * number, 9e5) for number in range(len(runs))]
    for _, start, name, time, _ in timeline(runs):
        name += "_kernel_time"
        if name.startswith(("mm", "relu")):
            events.append(span("Node", name, start, 3, provider="CUDAExecutionProvider"))
        events.append(span("Kernel", "kernel", start + 5, time, parent_name=name))
    return ONNX, as_json(events)


def steps(runs):
    return [span("user_annotation", f"ProfilerStep#{n}", 1e6 * n, 9e5) for n in range(len(runs))]


def pytorch(runs):
    events = steps(runs)
    for _, start, name, time, _ in timeline(runs):
        events.append(span("cpu_op", f"aten::{name}", start, time))
        events.append(span("cpu_op", "aten::copy_", start + time / 4, 0.8 * time))  # sticks out
    return FX, trace(events)


def pytorch_on_a_gpu(runs):
    events = steps(runs)
    for _, start, name, time, id in timeline(runs):
        events += [span("cpu_op", f"aten::{name}", start, 9)] if name != "stray" else []
        events.append(span("cuda_runtime", "cudaLaunchKernel", start + 1, 2, correlation=id))
        events.append(span("kernel", "kernel", start + 5e6, time, (0, 7), correlation=id))
    return FX, trace(events)


def xla(runs):
    names = {"mm": "dot.1", "relu": "tanh.2"}
    events = [
        span("", name, start, time, hlo_op=names.get(name, name), run_id=str(-number))
        for number, start, name, time, _ in timeline(runs)
    ]
    return HLO, trace(events)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(
    "write", [onnxruntime, onnxruntime_on_a_gpu, pytorch, pytorch_on_a_gpu, xla]
)
def test_the_total_is_the_profiles_own(write, seed):
    rng, runs = random.Random(seed), []
    for _ in range(rng.randint(1, 8)):
        names = ["mm", "relu"]
        for other in rng.choices(["to", "stray", "zero_"], k=rng.randint(0, 4)):
            names.insert(rng.randint(0, len(names)), other)
        runs.append([(name, rng.choice([1, 1, 30]) * rng.uniform(1, 30)) for name in names])
    model, profile = write(runs)
    totals = [sum(time for _, time in run) for run in runs]
    found = report(model, profile=profile)
    assert found["time_us"] == pytest.approx(median(totals[1:] or totals))
    assert len(times(found)) == 2
    assert "other ops" not in [row["name"] for row in found["unmatched"]]


def test_a_stall_in_the_middle_run_does_not_make_an_op_the_slowest():
    warm = [(90, 10), (90, 10), (90, 110), (400, 10), (500, 10)]
    model, profile = onnxruntime([[("mm", a), ("relu", b)] for a, b in [(999, 999), *warm]])
    assert times(report(model, profile=profile)) == {"mm": 180, "relu": 20}


def test_time_that_the_ops_have_lost_is_on_no_op():
    costs = count(Flow(load(ONNX)))
    costs.ops[0].time, costs.timed = 5, Timed("", 9, [("copy", 1)])
    assert costs.settled().timed.unplaced == [("copy", 1), ("other ops", 3)]
