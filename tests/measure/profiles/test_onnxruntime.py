import json

import pytest

import opscope
from opscope import OpscopeError
from tests.measure.profiles.making import (
    FAULTS,
    as_json,
    onnx_model,
    report,
    span,
    times,
    unplaced,
)

CUDA = FAULTS / "cost-profile-ort-gpu-kernels"
MIXED = FAULTS / "cost-profile-mixed-sizes"


def op(name, type, start, duration, index=99, shape=None, thread=(1, 1)):
    facts = {"op_name": type, "node_index": str(index)}
    facts |= {"output_type_shape": [{"float": shape}]} if shape else {}
    return span("Node", f"{name}_kernel_time", start, duration, thread, **facts)


def by_id(found):
    return [op["time_us"] for op in found["ops"]]


@pytest.mark.parametrize("form", ["as written", "without parent_name", "kernels last"])
def test_kernels_give_the_time_on_a_gpu(form):
    events = json.loads((CUDA / "profile.json").read_text())
    if form == "without parent_name":
        for event in events:
            event["args"].pop("parent_name", None)
    if form == "kernels last":
        events.sort(key=lambda event: event["cat"] == "Kernel")
    assert times(report(CUDA / "m.onnx", profile=as_json(events))) == {"mm": 700, "relu": 100}


def test_an_op_on_the_cpu_and_a_copy_count_beside_the_kernels():
    mm, kernel, relu, _, run = json.loads((CUDA / "profile.json").read_text())[:5]
    relu["args"]["provider"] = "CPUExecutionProvider"
    copy = span("Kernel", "MemcpyHostToDevice", 1, 55, parent_name="model_run")
    found = report(CUDA / "m.onnx", profile=as_json([copy, mm, kernel, relu, run]))
    assert (times(found), unplaced(found)) == ({"mm": 700, "relu": 30}, {"MemcpyHostToDevice": 55})


def test_launches_alone_are_refused():
    events = [it for it in json.loads((CUDA / "profile.json").read_text()) if it["cat"] != "Kernel"]
    with pytest.raises(OpscopeError, match="CUDAExecutionProvider took to launch"):
        report(CUDA / "m.onnx", profile=as_json(events))


def test_an_unnamed_op_in_a_body_is_not_the_main_graphs():
    folder = FAULTS / "cost-profile-ort-unnamed-body"
    events = json.loads((folder / "profile.json").read_text())
    end = next(at for at, event in enumerate(events) if event["name"] == "model_run")
    found = report(folder / "m.onnx", profile=as_json(events[: end + 1]))
    timed = [(op["op"], op["time_us"]) for op in found["ops"] if op["time_us"]]
    assert timed == [("MatMul", 73), ("If", 80), ("MatMul", 1540)]


def test_an_op_that_either_branch_may_hold_goes_to_the_if():
    branch = "g () => (float[2] b) { b = Neg(x) }"
    model = onnx_model(
        "(bool c, float[2] x) => (float[2] y)"
        f"{{ y = If<then_branch = {branch}, else_branch = {branch}>(c) }}"
    )
    events = [op("If_0", "If", 0, 50, 0), op("Neg_0", "Neg", 5, 30, 0, [2])]
    assert by_id(report(model, profile=as_json(events))) == [50, 0, 0]


def test_a_saved_optimised_model_has_lost_the_indexes_of_its_unnamed_ops():
    model = onnx_model("(float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) y = Neg(b) }")
    events = [op(f"Neg_{at}", "Neg", 100 * at, at, at) for at in (1, 2, 4)]
    assert by_id(report(model, profile=as_json(events))) == [1, 2, 4]


def test_a_convolution_that_is_named_after_its_activation_keeps_its_time():
    model = onnx_model(
        "(float[1,64,8,8] x, float[64,64,3,3] w) => (float[1,64,6,6] y)"
        "{ [conv] c = Conv(x, w) [relu] y = Relu(c) }"
    )
    found = times(report(model, profile=as_json([op("y_nchwc", "Conv", 0, 1000)])))
    assert found["conv"] > 990 and found["relu"] > 0


def test_runs_of_other_sizes_are_left_out():
    for batch, time in [(1, 10), (4096, 5000)]:
        found = report(MIXED / "m.onnx", profile=MIXED / "p.json", dims={"batch": batch})
        assert found["time_us"] == time
    with pytest.raises(OpscopeError, match="several sizes: 'proj' has 4096×32 and 1×32"):
        report(MIXED / "m.onnx", profile=MIXED / "p.json")


def test_sizes_that_depend_on_the_data_may_differ_between_runs():
    model = onnx_model("(float[9] x) => (int64[1,n] y) { [abs] a = Abs(x) [find] y = NonZero(a) }")
    events = []
    for run, size in enumerate([1, 2, 3, 4]):
        events += [span("Session", "model_run", 100 * run, 90), op("abs", "Abs", 100 * run, 5)]
        events.append(op("find", "NonZero", 100 * run + 10, size, shape=[1, size]))
    assert times(report(model, profile=as_json(events))) == {"abs": 5, "find": 3}


def test_threads_may_run_a_session_at_once():
    model = onnx_model("(float[2] x) => (float[2] y) { [a] n = Neg(x) [b] y = Abs(n) }")
    events = []
    for start in range(2):
        thread = 1, start
        events.append(span("Session", "model_run", start, 90, thread))
        events += [op("a", "Neg", 10, 5, thread=thread), op("b", "Abs", 20, 7, thread=thread)]
    assert times(report(model, profile=as_json(events))) == {"a": 5, "b": 7}


@pytest.mark.parametrize(
    ("last", "fused", "share"),
    [
        ("Gelu(s)", "BiasGelu", 10 / 11),
        ("LayerNormalization(s, b)", "SkipLayerNormalization", 5 / 6),
    ],
)
def test_a_bias_gets_little_of_the_op_that_it_was_fused_into(last, fused, share):
    head = "(float[64,512] x, float[512] b) => (float[64,512] y)"
    model = onnx_model(f"{head} {{ [bias] s = Add(x, b) [main] y = {last} }}")
    model.opset_import[0].version = 20
    optimized = onnx_model(f"{head} {{ [fused] y = com.microsoft.{fused}(x, b) }}")
    found = report(model, profile=as_json([op("fused", fused, 0, 100)]), optimized=optimized)
    assert times(found) == pytest.approx({"main": 100 * share, "bias": 100 * (1 - share)})


def test_a_change_of_layout_that_the_runtime_added_is_on_no_op():
    head = "(float[1,64,8,8] x, float[64,64,3,3] w) => (float[1,64,6,6] y)"
    model = onnx_model(f"{head} {{ [conv] c = Conv(x, w) [relu] y = Relu(c) }}")
    optimized = onnx_model(
        f"{head} {{ [c_nchwc] t = com.microsoft.nchwc.Conv(x, w)"
        "  [ReorderOutput] y = com.microsoft.nchwc.ReorderOutput(t) }"
    )
    optimized.opset_import.add(domain="com.microsoft.nchwc", version=1)
    events = [op("c_nchwc", "Conv", 0, 900), op("ReorderOutput", "ReorderOutput", 1000, 70)]
    found = report(model, profile=as_json(events), optimized=optimized)
    assert unplaced(found) == {"ReorderOutput": 70}


@pytest.mark.parametrize(
    ("own", "names"),
    [("[mm]", ["_inlfunc_Block_mm", "_inlfunc_Block_token_0_mm"]), ("", ["MatMul_2", "MatMul_3"])],
)
def test_each_call_of_a_local_function_gets_its_time(own, names):
    model = onnx_model(
        "(float[8,8] x) => (float[8,8] y) { [first] h = own.Block(x) [second] y = own.Block(h) }"
        f'<domain: "own", opset_import: ["": 18]> Block (a) => (b) {{ {own} b = MatMul(a, a) }}'
    )
    model.opset_import.add(domain="own", version=1)
    profile = as_json([op(names[0], "MatMul", 0, 5, 2), op(names[1], "MatMul", 10, 70, 3)])
    assert report(model, profile=profile)["unmatched_time_us"] == 0
    for call, time in [("first", 5), ("second", 70)]:
        assert opscope.cost(model, profile=profile, query=f"name:{call}").time_us == time
