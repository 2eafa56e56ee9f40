import gzip
import json

import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError, OpscopeWarning
from tests.helpers.support import DATA, need
from tests.measure.profiles.making import as_json, report, times

NUMBERS = DATA / "numbers"
BERT, FUSED, CNN = (NUMBERS / f"{name}.onnx" for name in ("bert", "bert_honest", "cnn"))
PROFILE = NUMBERS / "bert_honest.profile.json"
HLO = DATA / "corpus/hlo/mlp_grad.lowered.hlo.txt"
TFLITE = DATA / "tflite/quantized_cnn.tflite"


@pytest.mark.parametrize(
    ("model", "optimized", "unmatched"), [(FUSED, None, 0), (BERT, FUSED, 0), (BERT, None, 264)]
)
def test_a_profile_of_onnxruntime_is_placed(model, optimized, unmatched):
    found = report(model, profile=PROFILE, optimized=optimized)
    assert found["time_us"] == pytest.approx(5092)
    assert found["unmatched_time_us"] == unmatched


def test_a_fused_ops_time_is_shared_among_its_own_ops():
    found = report(BERT, profile=PROFILE, optimized=FUSED)
    value = {
        it["op"]: it["time_us"]
        for it in found["ops"]
        if it["scope"].endswith("0/attention/self/value")
    }
    # The Gemm and the two Reshapes around it. The weight is turned ahead of time.
    assert sum(value.values()) == pytest.approx(21 + 12 + 9)
    assert value["MatMul"] > 20 and value["Add"] > 0 and value["Transpose"] == 0


def test_runs_give_the_median_without_the_first():
    events = [it for it in json.loads(PROFILE.read_text()) if it["ts"] > 10_000]
    runs = [
        it | {"ts": (it["ts"] + 10_000 * run) * 100, "dur": it["dur"] * factor}
        for run, factor in enumerate([90, 1, 7, 2])
        for it in events
    ]
    found = report(FUSED, profile=gzip.compress(as_json(runs)))
    assert found["time_us"] == 2 * 5092
    assert "median of 3 runs" in found["timed_by"]


def test_a_profile_of_another_model_or_size_is_refused():
    with pytest.raises(OpscopeError, match="another model: the model lacks 87 of its 87 ops"):
        opscope.cost(CNN, profile=PROFILE)
    with pytest.raises(OpscopeError, match="has other outputs"):
        opscope.cost(CNN, profile=PROFILE, optimized=FUSED)
    larger = PROFILE.read_bytes().replace(b"[2,", b"[4,").replace(b"[16,", b"[32,")
    with pytest.raises(OpscopeError, match="'node_embedding' makes 4×8×16 there, and 2×8×16"):
        opscope.cost(FUSED, profile=larger)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PROFILE.read_bytes()[:5000], "damaged profile"),
        (b"[]", "no times of ops"),
        (b'{"traceEvents": 3}', "damaged profile"),
        (CNN.read_bytes(), "binary file"),
        (b"node_conv2d,-1\n", "negative"),
        (b"node_conv2d,1%\n", "not a time"),
        (b"name,ms\nnode_conv2d,NaN\nnode_relu,2\n", "line 2: 'NaN' is not a number"),
        (b"name;ms\nnode_conv2d;1,500\n", "decimals or thousands"),
        (b"name,a,b\nnode_conv2d,1,2\n", "2 columns hold numbers"),
        (b"name;ms\nnode_conv2d;1.500\n", "the point in '1.500' may mark decimals or thousands"),
        (b"name,start_time\nnode_conv2d,1\n", "'start_time' does not hold durations"),
        (b"name,times_called\nnode_conv2d,1\n", "'times_called' does not hold durations"),
        (b"name,ops/s\nnode_conv2d,1\n", "'ops/s' does not hold durations"),
        (b"name,time %\nnode_conv2d,1\n", "'time %' does not hold durations"),
        (b"name,start_us,end_us\nnode_conv2d,1,2\n", r"numbers \('start_us', 'end_us'\)"),
        (b"name,compile_time,cost\nnode_conv2d,1,2\n", "2 columns hold numbers"),
        (b"name,min_ms,avg_ms\nnode_conv2d,1,2\n", "2 columns hold numbers"),
        (b"name,time (min)\nnode_conv2d,1\n", "unit of the column 'time .min.' is unclear"),
        (b"name,cycles\nnode_conv2d,1\n", "unit of the column 'cycles' is unclear"),
        (b"name,time [jiffies]\nnode_conv2d,1\n", "is unclear"),
        (b"name,ms or us\nnode_conv2d,1\n", "is unclear"),
        (b"node_conv2d,1 ms\nnode_relu,2\n", "line 2 has no unit"),
        (b"name,time,unit\nnode_conv2d,1,days\n", "line 2: 'days' is not one of"),
        (b"All in ms\nname,time\nnode_conv2d,1\n", "only the title 'All in ms' names a unit"),
        (b"calls,time_us\n1,5\n", "no column holds names"),
        (b"node_conv2d,0\n", "no times of ops"),
        (b'[{"count": 1}, {"name": "a"}]', "'a' has no averageMs"),
        (b'[{"count": 1}, {"name": "a", "averageMs": "nan"}]', "not a number"),
        (b"node_conv2d,1\nnode_conv2d,2\nnode_relu,1\n", "one row for each run"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_bad_profile_names_its_fault(content, cause):
    with pytest.raises(OpscopeError, match=cause):
        opscope.cost(CNN, profile=content)


@pytest.mark.parametrize(
    "content",
    [
        b"node_conv2d,1500\nnode_relu,250",
        b"op,time (ms)\nnode_conv2d,1.5\nnode_relu,0.25\n",
        b"\xef\xbb\xbfMy run;\r\n;\r\nName;Dauer [ms]\r\n"
        b"node_conv2d;1,5\r\nnode_relu;0,25\r\nTotal;1,75\r\n",
        "name\tduration_ns\nnode_conv2d\t1,500,000\nnode_relu\t250,000\n".encode("utf-16"),
        b",type,name,calls,time_us\n0,Conv,node_conv2d,1,1.5e3\n1,Relu,node_relu,1,250\n",
        b"name,start_time,times_called,elapsed\nnode_conv2d,7,1,1500\nnode_relu,9,1,250\n",
        b"name,op's time (us)\nnode_conv2d,1500\nnode_relu,250\n",
        b"name,timestampMs,selfTimeMs,GB/s\nnode_conv2d,7,1.5,3\nnode_relu,9,0.25,4\n",
        b"name,time(s)\nnode_conv2d,0.0015\nnode_relu,0.00025\n",
        b"name,time,unit\nnode_conv2d,1.5,ms\nnode_relu,250,us\n",
        "%0,1.5 ms\n2,250 µs\n".encode(),
        b"node_conv2d,9999\nnode_relu,9999\nnode_conv2d,1500\nnode_relu,250\n",
    ],
)
def test_a_csv_as_people_save_it(content):
    assert times(report(CNN, profile=content)) == {"node_conv2d": 1500, "node_relu": 250}


def test_rows_that_match_no_op_are_reported():
    with pytest.warns(OpscopeWarning, match="no op matches 1 row: 'typo'"):
        found = report(CNN, profile=b"node_conv2d,3\ntypo,4\n")
    assert found["unmatched"] == [{"name": "typo", "time_us": 4}]


def test_the_csv_of_tflites_benchmark():
    first, second, *_ = opscope.load(TFLITE).nodes.values()
    header = "node type, first, avg_ms, %, cdf%, mem KB, times called, name"
    rows = [
        f"{first.op}, 9, 0.5, 50%, 50%, 0, 1, [{first.name}]:0",
        f"{second.op}, 9, 0.125, 25%, 75%, 0, 2, [{second.name}\t other]:1",
        "Convolution (NHWC, F32) IGEMM, 9, 0.25, 25%, 100%, 0, 1, Delegate/Convolution:2",
    ]
    lines = ["Profiling Info for Benchmark Initialization:", "===== Run Order =====", header]
    lines += ["AllocateTensors, 70, 70, 100%, 100%, 0, 1, AllocateTensors/0", ""]
    lines += ["Operator-wise Profiling Info for Regular Benchmark Runs:"]
    for title in ("Run Order", "Top by Computation Time"):
        lines += [f"===== {title} =====", header, *rows, ""]
    found = report(TFLITE, profile="\n".join(lines).encode())
    assert (times(found), found["unmatched_time_us"]) == ({first.name: 500, second.name: 250}, 250)


def test_xlas_op_profile():
    a, b, *_ = (node.name for node in opscope.load(HLO).nodes.values() if node.op == "dot")

    def node(name, microseconds, *children):
        metrics = {"rawTime": microseconds * 1e6, "occurrences": 4}
        return {"name": name, "metrics": metrics, "children": children, "xla": {}}

    twins = node(f"{a} and its duplicate(s)", 48, node(a, 40), node(b, 8))
    program = node(f"{opscope.load(HLO).main.name}(7)", 60, node("convolution fusion", 60, twins))
    tree = node("by_program", 999, node("IDLE", 99), node("other(1)", 840), program)
    found = report(HLO, profile=as_json({"byProgram": tree}))
    assert (times(found), found["unmatched_time_us"]) == ({a: 10, b: 2}, 3)


@pytest.mark.parametrize("keeps_names", [True, False])
def test_a_run_puts_each_convolutions_time_on_that_convolution(keeps_names):
    need("onnxruntime")
    widths, weights, lines = [16, 16, 16, 256, 256, 16, 16], [], []
    for at in range(6):
        ones = np.full((widths[at + 1], widths[at], 3, 3), at + 1, "f4")
        weights.append(onnx.numpy_helper.from_array(ones / ones.size, f"w{at}"))
        name = f"[conv{at}] " * keeps_names
        lines.append(f"{name}c{at} = Conv<pads = [1,1,1,1]>(x{at}, w{at}) x{at + 1} = Relu(c{at})")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[n,16,24,24] x0) => (float[n,16,24,24] x6)'
        f"{{ {' '.join(lines)} }}"
    )
    model.graph.initializer.extend(weights)
    found = report(model, run=True, dims={"n": 2})
    assert found["macs"] == 2 * 24 * 24 * 9 * (3 * 16 * 16 + 2 * 16 * 256 + 256 * 256)
    assert all(op["time_us"] > 0 for op in found["ops"])
    assert max(found["ops"], key=lambda op: op["time_us"])["id"] == 6  # with 16 times the work


def test_a_run_takes_its_sizes_from_the_inputs(tmp_path):
    need("onnxruntime")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[n,n] x) => (float[n,n] y)'
        "{ y = MatMul(x, x) }"
    )
    np.savez(tmp_path / "inputs.npz", x=np.ones((5, 5), "f4"))
    assert report(model, run=True, inputs=tmp_path / "inputs.npz")["macs"] == 125


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"run": True, "profile": PROFILE}, "drop one"),
        ({"optimized": FUSED}, "give --profile too"),
        ({"inputs": "x.npz"}, "give --run too"),
        ({"sort": "time"}, "must be measured"),
        ({"run": True}, "files are run, and this is none"),
        ({"by": "layer"}, "unknown by"),
    ],
)
def test_options_that_do_not_go_together(options, cause):
    with pytest.raises(OpscopeError, match=cause):
        opscope.cost(HLO, **options)


def test_a_profile_at_other_sizes_than_the_dims_is_refused():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[n] x) => (float[n] y) { [a] y = Neg(x) }'
    )
    facts = {"op_name": "Neg", "output_type_shape": [{"float": [8]}]}
    profile = as_json(
        [{"cat": "Node", "ph": "X", "name": "a_kernel_time", "dur": 3, "args": facts}]
    )
    for optimized in (None, model):
        assert report(model, profile=profile, optimized=optimized, dims={"n": 8})["time_us"] == 3
        with pytest.raises(OpscopeError, match="other sizes"):
            opscope.cost(model, profile=profile, optimized=optimized, dims={"n": 1})
