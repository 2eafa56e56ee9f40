from itertools import count

import pytest

import opscope
from opscope import OpscopeError
from tests.helpers.support import need
from tests.measure.profiles.making import FAULTS, report, span, times, trace, unplaced

MAIN, AUTOGRAD, GPU = (1, 1), (1, 2), (0, 7)


def graph(*types):
    """Return a printed graph in which each op, named by its type and place, feeds the next."""
    lines, last = ['    def forward(self, x: "f32[8, 8]", w: "f32[8, 8]"):'], "x"
    for at, type in enumerate(types):
        operands = f"{last}, w" if type in ("mm", "add", "threshold_backward") else last
        last = f"{type}_{at}"
        lines.append(f'        {last}: "f32[8, 8]" = torch.ops.aten.{type}.default({operands})')
    return "\n".join(["class G(torch.nn.Module):", *lines, f"        return ({last},)\n"]).encode()


class Gpu:
    """Writes a trace in which the device is far behind the host."""

    def __init__(self):
        self.events, self._ids = [], count(1)

    def call(self, name, time, thread=MAIN, inside=None, category="kernel", dims=None):
        id = next(self._ids)
        start, ids = 100 * id, {"External id": id, "correlation": 5000 + id}
        shapes = {"Input Dims": [dims]} if dims else {}
        self.events += [span("cpu_op", inside, start, 50, thread)] if inside else []
        self.events += [
            span("cpu_op", f"aten::{name}", start + 1, 40, thread, **{"External id": id}, **shapes),
            span("cuda_runtime", "cudaLaunchKernel", start + 5, 5, thread, **ids),
            span(category, f"{name} kernel", 1e6 + 1e4 * id, time, GPU, **ids),
        ]

    def backward(self, name, time):
        self.call(name, time, AUTOGRAD, "autograd::engine::evaluate_function: MmBackward0")

    def step(self):
        id = next(self._ids)
        self.events.append(span("user_annotation", f"ProfilerStep#{id}", 100 * id, 1))


def training():
    gpu = Gpu()
    for first in (9000, 10, 10):
        gpu.step()
        gpu.call("to", 900, category="gpu_memcpy")
        gpu.call("mm", first)
        gpu.call("relu", 2)
        gpu.call("mm", 30)
        gpu.backward("mm", 40)
        gpu.backward("threshold_backward", 5)
        gpu.backward("mm", 60)
        gpu.call("zero_", 7, category="gpu_memset")
    return gpu.events


def test_a_training_trace_times_the_forward_graph():
    found = report(graph("mm", "relu", "mm"), profile=trace(training()))
    assert times(found) == {"mm_0": 10, "relu_1": 2, "mm_2": 30}
    assert unplaced(found) == {"aten::to": 900, "the backward pass": 105, "aten::zero_": 7}


def test_a_training_trace_times_the_whole_step():
    step = graph("mm", "relu", "mm", "mm", "threshold_backward", "mm")
    found = report(step, profile=trace(training()))
    assert list(times(found).values()) == [10, 2, 30, 40, 5, 60]


def test_the_categories_and_keys_of_2021():
    old = {"cpu_op": "Operator", "user_annotation": "Operator", "cuda_runtime": "Runtime"}
    old |= {"kernel": "Kernel", "gpu_memcpy": "Memcpy", "gpu_memset": "Memset"}
    events = [it | {"cat": old[it["cat"]]} for it in training()]
    found = report(
        graph("mm", "relu", "mm"), profile=trace(events).replace(b"External", b"external")
    )
    assert (found["time_us"], times(found)["mm_2"]) == (1054, 30)


def test_an_external_id_that_is_a_correlation_names_no_op():
    events = training()
    for event in events:  # each then has the id of the op after its own
        if "correlation" in (args := event["args"]):
            args["External id"] = args["correlation"] = args["External id"] + 1
    found = report(graph("mm", "relu", "mm"), profile=trace(events))
    assert times(found) == {"mm_0": 10, "relu_1": 2, "mm_2": 30}


@pytest.mark.parametrize(
    ("fault", "placed", "rest"),
    [
        ("correlation", {"mm": 700, "relu": 100}, {}),
        ("triton", {"mm": 100}, {"triton_poi_fused_relu_0": 700}),
    ],
)
def test_known_faults(fault, placed, rest):
    folder = FAULTS / f"cost-profile-torch-{fault}"
    found = report(folder / "graph.py", profile=folder / "trace.json")
    assert (times(found), unplaced(found)) == (placed, rest)


def test_a_kernel_without_a_launch_counts_in_the_run_of_its_correlation():
    events = training()
    earlier = span("kernel", "of the step before", 1e6, 500, GPU, correlation=3)
    lost = [it for it in events if it["name"] == "relu kernel"]
    gone = {it["args"]["correlation"] for it in lost}
    events = [it for it in events if it in lost or it["args"].get("correlation") not in gone]
    for kernel in lost:
        del kernel["args"]["External id"]
    found = report(graph("mm", "relu", "mm"), profile=trace([earlier, *events]))
    assert (found["time_us"], unplaced(found)["relu kernel"]) == (1054, 2)


def test_calls_around_the_model_and_inside_it_are_not_taken_for_its_ops():
    gpu = Gpu()
    for name, time in [("relu", 1), ("relu", 2), ("mm", 3), ("add", 4), ("add", 5), ("mm", 6)]:
        gpu.call(name, time, dims=[3] if time == 4 else [8, 8])
    gpu.call("relu", 7, dims=[8, 8])
    gpu.call("relu", 8, dims=[8, 8])
    found = report(graph("relu", "mm", "add", "mm", "relu"), profile=trace(gpu.events))
    assert list(times(found).values()) == [2, 3, 5, 6, 7]


def test_threads_may_run_the_model_at_once():
    gpu = Gpu()
    for _ in range(2):
        for name, time in [("mm", 10), ("relu", 2), ("mm", 30)]:
            gpu.call(name, time, MAIN)
            gpu.call(name, time, (1, 3))
    found = report(graph("mm", "relu", "mm"), profile=trace(gpu.events))
    assert times(found) == {"mm_0": 10, "relu_1": 2, "mm_2": 30}
    assert "median of 3 runs" in found["timed_by"]


def test_only_the_runs_of_the_models_size_count():
    gpu = Gpu()
    for rows in (8, 64, 8, 64, 64):
        gpu.call("mm", rows, dims=[rows, 8])
    found = report(graph("mm"), profile=trace(gpu.events))
    assert found["time_us"] == 8
    assert "without 3 runs of other sizes" in found["timed_by"]
    with pytest.raises(OpscopeError, match="'mm_0' takes 64×8 there, and 8×8"):
        report(graph("mm"), profile=trace(gpu.events[-6:]))


@pytest.mark.parametrize(
    "types",
    [
        ["conv2d", "relu", "conv2d", "relu", "mm"],
        ["mm", "mm", "softmax", "mm", "gelu", "mm", "layer_norm"] * 3,
        ["sin"],
    ],
)
def test_the_trace_of_another_model_is_refused(types):
    gpu = Gpu()
    for type in types:
        gpu.call(type, 10)
    with pytest.raises(OpscopeError, match="another model"):
        report(graph("mm", "relu", "mm"), profile=trace(gpu.events))


@pytest.mark.parametrize(
    ("lacking", "cause"),
    [("kernel gpu_memcpy gpu_memset", "no times of kernels"), ("cpu_op", "kernels but no ops")],
)
def test_half_a_trace_is_refused(lacking, cause):
    events = [it for it in training() if it["cat"] not in lacking.split()]
    with pytest.raises(OpscopeError, match=cause):
        report(graph("mm", "relu", "mm"), profile=trace(events))


def test_compiled_code_on_a_cpu_counts():
    events = [
        span("cpu_op", "Torch-Compiled Region: 0/0", 0, 90),
        span("cpu_op", "aten::mm", 1, 20),
    ]
    found = report(graph("mm", "relu"), profile=trace(events))
    assert (found["time_us"], times(found)) == (90, {"mm_0": 20})


def in_steps(*steps):
    """Return a trace with a ProfilerStep for each list of types and times."""
    gpu = Gpu()
    for step in steps:
        gpu.step()
        for name, time, *dims in step:
            if name == "backward":
                gpu.backward("mm", time)
            else:
                gpu.call(name, time, dims=dims)
    return trace(gpu.events)


def exported(forward):
    torch = need("torch")
    module = type("M", (torch.nn.Module,), {"forward": lambda _, x: forward(torch, x)})()
    return torch.export.export(module, (torch.ones(8, 8),))


def timed_types(found):
    return [(op["op"].split(".")[1], op["time_us"]) for op in found["ops"] if op["time_us"]]


@pytest.mark.parametrize("has_steps", [True, False])
def test_the_ops_under_no_grad_are_placed(has_steps):
    def forward(torch, x):
        with torch.no_grad():
            x = x.mm(x).relu().mm(x)
        return x.mm(x)

    profile = in_steps(*[[("mm", 100), ("relu", 2), ("mm", 300), ("mm", 5)]] * 3)
    found = report(
        exported(forward), profile=profile if has_steps else profile.replace(b"ProfilerStep", b"")
    )
    assert sorted(timed_types(found)) == [("mm", 5), ("mm", 100), ("mm", 300), ("relu", 2)]
    assert found["time_us"] == 407


@pytest.mark.parametrize(
    ("branch", "expected"),
    [
        ([("mm", 50), ("sin", 3)], {"mm": 50, "sin": 3}),
        ([("mm", 60), ("cos", 4)], {"mm": 60, "cos": 4}),
        ([("mm", 70)], {"cond": 70}),
    ],
)
def test_the_branch_that_ran_gets_the_time(branch, expected):
    def forward(torch, x):
        x = torch.cond(x.sum() > 0, lambda x: x.mm(x).sin(), lambda x: x.mm(x).cos(), (x,))
        return x.mm(x)

    found = report(exported(forward), profile=in_steps([("sum", 1), ("gt", 2), *branch, ("mm", 9)]))
    assert sorted(timed_types(found)) == sorted(
        [("sum", 1), ("gt", 2), ("mm", 9), *expected.items()]
    )
    if len(expected) == 2:
        ids = {op["time_us"]: op["id"] for op in found["ops"]}
        assert ids[branch[1][1]] == ids[branch[0][1]] + 1  # the product of the same branch


def test_a_step_that_calls_the_model_several_times_keeps_its_total():
    forward = [("mm", 1), ("relu", 2), ("mm", 3)]
    profile = in_steps(*[[*forward, ("backward", 100), ("zero_", 40), *forward, *forward]] * 3)
    found = report(graph("mm", "relu", "mm"), profile=profile)
    assert (found["time_us"], found["calls"]) == (158, 3)
    assert times(found) == {"mm_0": 3, "relu_1": 6, "mm_2": 9}
    assert "with 3 calls of the model in a run" in found["timed_by"]
    rows = str(opscope.cost(graph("mm", "relu", "mm"), profile=profile, by="op")).splitlines()
    assert next(row for row in rows if " 3 µs" in row).split()[-2] == "1.0"  # 1,024 FLOPs in 1 µs


def test_a_steps_calls_of_other_sizes_are_on_no_op():
    step = [("mm", 80, 8, 8), ("mm", 1, 1, 8), ("mm", 2, 1, 8)]
    found = report(graph("mm"), profile=in_steps(step, step))
    assert (times(found), unplaced(found)) == ({"mm_0": 80}, {"calls of other sizes": 3})


def test_a_step_without_the_model_is_no_run():
    found = report(graph("mm"), profile=in_steps([("mm", 90)], [("mm", 10)], [("to", 1)]))
    assert found["time_us"] == 10


@pytest.mark.parametrize(("layers", "products"), [(1, 2), (3, 6)])
def test_a_trace_of_fewer_or_more_layers_is_refused(layers, products):
    def types(layers):
        return ["tanh", *["mm", "relu", "mm"] * layers, "softmax"]

    profile = in_steps(*[[(type, 10) for type in types(layers)]] * 4)
    with pytest.raises(OpscopeError, match=f"has {products} matrix products, and the model has 4"):
        report(graph(*types(2)), profile=profile)


def test_a_trace_that_lacks_one_type_of_product_is_refused():
    profile = in_steps([("mm", 10), ("relu", 1), ("mm", 10)])
    with pytest.raises(OpscopeError, match="has 2 matrix products, and the model has 3"):
        report(graph("mm", "relu", "mm", "bmm"), profile=profile)


def test_the_fast_path_of_attention_is_named_with_its_switch():
    events = [
        span("cpu_op", "aten::_native_multi_head_attention", 0, 90),
        span("cpu_op", "aten::bmm", 1, 20),
    ]
    with pytest.raises(OpscopeError, match=r"set_fastpath_enabled\(False\)"):
        report(graph("mm", "softmax", "mm"), profile=trace(events))


def test_a_backward_pass_of_few_ops_is_placed():
    gpu = Gpu()
    gpu.call("mm", 10)
    gpu.backward("mm", 70)
    for _ in range(8):
        gpu.call("add", 1)
    found = report(graph("mm", "mm", *["add"] * 8), profile=trace(gpu.events))
    assert (times(found)["mm_0"], times(found)["mm_1"]) == (10, 70)
