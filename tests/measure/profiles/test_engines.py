import pytest

import opscope
from opscope import OpscopeError
from tests.helpers.support import DATA
from tests.measure.profiles.making import FAULTS, as_json, onnx_model, report, times, unplaced

MYELIN = FAULTS / "cost-profile-tensorrt-optimized"
OPENVINO = FAULTS / "cost-openvino-fused-time"
MATMUL, SOFTMAX = "/layers.0/fc/MatMul", "/layers.0/Softmax"


def layers(**milliseconds):
    rows = ({"name": name, "averageMs": time} for name, time in milliseconds.items())
    return as_json([{"count": 2}, *rows])


def test_myelins_layers_are_placed_by_their_names_or_by_the_engines_graph():
    found = report(MYELIN / "m.onnx", profile=MYELIN / "times.json")
    assert times(found) == {MATMUL: 700}
    assert unplaced(found) == {"__myl_MaxSubExpSumDivMul_myl0_1": 100}
    found = report(
        MYELIN / "m.onnx", profile=MYELIN / "times.json", optimized=MYELIN / "layers.json"
    )
    assert times(found) == {MATMUL: 700, SOFTMAX: 100}


@pytest.mark.parametrize(
    "copy", ["Reformatting CopyNode for Input Tensor 0 to PWN(sum)", "q + sum input reformatter 0"]
)
def test_the_names_of_fused_layers(copy):
    model = onnx_model(
        "(float[8,8] x) => (float[8,8] y)"
        "{ [q] a = MatMul(x, x) [k] b = MatMul(x, x) [sum] y = Add(a, b) }"
    )
    found = report(model, profile=layers(**{"k+q_myl0_2": 2, "PWN(sum)": 0.5, copy: 0.25}))
    assert (times(found), unplaced(found)) == ({"q": 1000, "k": 1000, "sum": 500}, {copy: 250})


def test_a_profile_that_names_no_op_says_how_to_place_it():
    with pytest.raises(OpscopeError, match="--exportLayerInfo too, with --optimized"):
        report(MYELIN / "m.onnx", profile=layers(**{"{ForeignNode[a...b]}": 1}))


def test_the_engine_of_another_model_is_refused():
    with pytest.raises(OpscopeError, match="another model"):
        report(
            DATA / "numbers/cnn.onnx",
            profile=MYELIN / "times.json",
            optimized=MYELIN / "layers.json",
        )


@pytest.mark.parametrize("optimized", [None, OPENVINO / "runtime.xml"])
def test_a_fully_connected_layer_lists_its_bias_but_is_its_matmul(optimized):
    found = report(OPENVINO / "model.xml", profile=OPENVINO / "runtime.xml", optimized=optimized)
    first, second = (op["time_us"] for op in found["ops"] if op["op"] == "MatMul")
    assert found["time_us"] == 696 + 3837
    assert 0.95 * 696 < first < 696 and 0.95 * 3837 < second < 3837


def test_a_product_that_is_not_found_does_not_go_to_its_bias():
    runtime = (OPENVINO / "runtime.xml").read_bytes()
    runtime = runtime.replace(b'name="logits" type', b'name="other" type')
    runtime = runtime.replace(b'LayersNames="logits"', b'LayersNames="/m/act/Relu"')
    runtime = runtime.replace(b"/m/fc/Gemm,/m/act/Relu", b"/m/fc/Gemm")
    assert unplaced(report(OPENVINO / "model.xml", profile=runtime)) == {"other": 3837}


TFLITE = DATA / "tflite/quantized_cnn.tflite"


def benchmark(*sections, separator="\t"):
    header = ["[node type]", "[first]", "[avg ms]", "[times called]", "[Name]"]
    lines = ["INFO: Operator-wise Profiling Info for Regular Benchmark Runs:"]
    for title, *rows in sections:
        lines += [title, "===== Run Order ====="]
        cells = ([op, "9", str(time), "1", name] for op, time, name in rows)
        lines += [separator + separator.join(row) for row in (header, *cells)]
    return "\n".join(lines).encode()


@pytest.mark.parametrize("separator", ["\t", "     "])
@pytest.mark.parametrize(("inner", "placed"), [(0.75, 750), (4, 1000)])
def test_tflites_total_is_that_of_its_primary_graph(inner, placed, separator):
    first, second, *_ = opscope.load(TFLITE).nodes.values()
    profile = benchmark(
        ["Primary graph profile:", (first.op, 0.5, f"[{first.name}]:0"), ("IF", 1, "[if]:7")],
        ["Subgraph (index: 1) profile:", (second.op, inner, f"[{second.name}]:1")],
        ["Delegate internal: ", ("DelegateOpInvoke", 0.25, "Delegate/conv:0")],
        separator=separator,
    )
    found = report(TFLITE, profile=profile)
    assert (found["time_us"], times(found)) == (1500, {first.name: 500, second.name: placed})
