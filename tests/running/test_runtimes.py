"""OpenVINO, LiteRT and an optimised onnxruntime, on small models."""

import random
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

import opscope
from benchmarks import runtime_faults
from opscope import OpscopeError
from opscope.running.onnx.engine import OnnxEngine
from tests.helpers.support import DATA, need
from tests.running.models import NUMBERS, parsed

NET, TFLITE = DATA / "litert/net.onnx", DATA / "litert/net.tflite"
BERT = NUMBERS / "bert.onnx"


@pytest.fixture
def openvino(runtime):
    return need("openvino")


@pytest.fixture
def litert(runtime):
    return need("ai_edge_litert.interpreter")


@pytest.fixture
def conversions(openvino, litert):
    return {".xml": DATA / "openvino/net.xml", ".tflite": TFLITE}


@pytest.mark.parametrize(("suffix", "name"), [(".xml", "OpenVINO"), (".tflite", "LiteRT")])
def test_an_honest_conversion_agrees_both_ways(conversions, suffix, name):
    result = opscope.verify(NET, conversions[suffix])
    assert result.agree
    assert len(result.outputs) == 3
    assert re.search(rf"NEW ran in {name} \d.* on CPU in .*float32", str(result))
    assert opscope.verify(conversions[suffix], NET).agree


def test_two_conversions_agree(conversions):
    assert opscope.verify(*conversions.values()).agree


def test_channels_last_is_noted(litert):
    assert "net.tflite has its channels elsewhere" in str(opscope.verify(NET, TFLITE))


def test_a_module_is_held_to_its_tflite(torch, litert):
    from tools.litert_net import Net

    torch.manual_seed(0)
    net, args = Net().eval(), (torch.randn(1, 3, 8, 6), torch.randn(8), torch.randn(8))
    assert opscope.verify(net, TFLITE, args=args).agree
    net.k.weight.data *= 1.5
    (culprit,) = opscope.verify(net, TFLITE, args=args).culprits
    assert [it.op for it in culprit.old] == ["aten.linear.default"]


@pytest.mark.filterwarnings("ignore:the stored shapes")  # after a change of padding
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("suffix", [".xml", ".tflite"])
def test_a_planted_fault_is_located(conversions, tmp_path, suffix, seed):
    plant = runtime_faults.in_ir if suffix == ".xml" else runtime_faults.in_tflite
    name = plant(conversions[suffix], bad := tmp_path / f"bad{suffix}", random.Random(seed))
    result = opscope.verify(NET, bad, tmp_path / "out")
    result.save(tmp_path / "out")  # over its own files
    (culprit,) = result.culprits
    assert name in [it.name for it in culprit.new]
    assert len(culprit.old) <= 3
    assert opscope.load(tmp_path / f"out/culprit_1/new{suffix}").nodes


def test_float16_weights_agree(openvino, tmp_path):
    openvino.save_model(openvino.convert_model(BERT), tmp_path / "bert.xml")
    assert opscope.verify(BERT, tmp_path / "bert.xml").agree


@pytest.mark.parametrize(("factor", "agree"), [(1, True), (1.5, False)])
def test_compressed_weights_are_judged_as_int8(openvino, tmp_path, factor, agree):
    ops, weight = need("openvino.opset13"), np.random.default_rng(0).normal(size=(32, 16))
    scale = np.abs(weight).max(0, keepdims=True) / 127
    widened = ops.convert(ops.constant(np.rint(weight / scale).astype("int8")), "f32")
    restored = ops.multiply(widened, (factor * scale).astype("float32"))
    for name, it in {"old": weight.astype("float32"), "new": restored}.items():
        x = ops.parameter([4, 32], np.float32, name="x")
        model = openvino.Model([ops.matmul(x, it, False, False)], [x])
        openvino.save_model(model, tmp_path / f"{name}.xml", compress_to_fp16=False)
    assert opscope.verify(tmp_path / "old.xml", tmp_path / "new.xml").agree is agree


@pytest.mark.parametrize(("bound", "agree"), [(5, True), (0.5, False)])
def test_a_fake_quantization_is_blamed_for_a_range_that_clips(openvino, tmp_path, bound, agree):
    ops, weight = need("openvino.opset13"), np.random.default_rng(0).normal(size=(32, 16))
    for name in "old", "new":
        x = data = ops.parameter([4, 32], np.float32, name="x")
        if name == "new":
            data = ops.fake_quantize(x, *map(ops.constant, np.float32([-bound, bound] * 2)), 256)
        model = openvino.Model([ops.matmul(data, weight.astype("float32"), False, False)], [x])
        openvino.save_model(model, tmp_path / f"{name}.xml", compress_to_fp16=False)
    result = opscope.verify(tmp_path / "old.xml", tmp_path / "new.xml")
    assert result.agree is agree
    assert agree or "clips" in result.culprits[0].why


@pytest.mark.parametrize("on", ["onnxruntime", "openvino:float32", "openvino:CPU"])
def test_a_sound_runtime_agrees_with_the_reference(openvino, on):
    result = opscope.verify(BERT, on=on)
    assert result.agree
    assert "OLD ran in onnxruntime" in str(result)


def test_a_quantized_tflite_agrees_with_its_delegate(litert):
    result = opscope.verify(DATA / "tflite/quantized_cnn.tflite", on="litert")
    assert result.agree
    assert "with XNNPACK, on CPU in the model's int8" in str(result)


@pytest.fixture
def chain(tmp_path):
    body = "a = Sin(x) b = Abs(a) c = Sqrt(b) d = Tanh(c) e = Cos(d) y = Add(e, x)"
    onnx.save(parsed(body), tmp_path / "chain.onnx")
    return tmp_path / "chain.onnx"


def with_a_bad_fusion(monkeypatch, spoil):
    """Like a real one, it is not made if the value between its ops is an output."""
    load = OnnxEngine.load

    def fusing(self, path):
        model = onnx.load(path)
        ops = {it.op_type: it for it in model.graph.node}
        if {"Sqrt", "Tanh"} <= ops.keys() and "c" not in [it.name for it in model.graph.output]:
            spoil(ops["Tanh"])
        onnx.save(model, path := path.with_name("fused.onnx"))
        return load(self, path)

    monkeypatch.setattr(OnnxEngine, "load", fusing)


@pytest.mark.parametrize(("other", "headline"), [("Sigmoid", "differ"), ("Tan_", "does not run")])
def test_a_fault_that_vanishes_when_watched_is_found(runtime, monkeypatch, chain, other, headline):
    with_a_bad_fusion(monkeypatch, lambda op: setattr(op, "op_type", other))
    result = opscope.verify(chain, on="onnxruntime")
    assert headline in str(result).splitlines()[0]
    assert [[it.op for it in culprit.new] for culprit in result.culprits] == [["Sqrt", "Tanh"]]


@pytest.mark.parametrize(
    ("on", "words"),
    [
        ("tvm", "'tvm' is no runtime"),
        ("litert", "litert does not run this format"),
        ("openvino:TPU", "has no device 'TPU'"),
        ("onnxruntime:Azure", "has no provider 'Azure'"),
    ],
)
def test_a_runtime_that_cannot_serve_is_refused(openvino, on, words):
    with pytest.raises(OpscopeError, match=words):
        opscope.verify(BERT, on=on)


@pytest.mark.parametrize("suffix", [".xml", ".tflite"])
def test_a_conversion_is_timed_and_reduced(conversions, tmp_path, suffix):
    assert opscope.cost(conversions[suffix], run=True).time_us > 0

    def fails(path):
        return any(it.op.lower() == "tanh" for it in opscope.load(path).nodes.values())

    opscope.reduce(conversions[suffix], out := tmp_path / f"small{suffix}", fails)
    assert [it.op.lower() for it in opscope.load(out).nodes.values()] == ["tanh"]
    assert opscope.verify(out).agree


def test_cost_and_passes_name_their_runtime(openvino, cli):
    assert "OpenVINO" in cli("cost", BERT, "--run", "--on", "openvino").out
    series = BERT, NUMBERS / "bert_honest.onnx"
    assert "OpenVINO" in cli("passes", *series, "--verify", "--on", "openvino").out


def test_openvino_is_started_without_its_telemetry(openvino):
    code = """if True:
        import sys
        from opscope.running.engine import Settings
        from opscope.running.openvino import OPENVINO
        OPENVINO.engine(Settings())
        print([name for name, it in sys.modules.items() if it and "telemetry" in name])
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.fixture
def as_ir(openvino, tmp_path):
    def converted(model, **options):
        onnx.save(model, tmp_path / "source.onnx")
        read = openvino.Core().read_model(tmp_path / "source.onnx")
        openvino.save_model(read, tmp_path / "new.xml", **options)
        return tmp_path / "new.xml"

    return converted


def test_a_branch_that_no_trial_takes_is_run(as_ir):
    def model(op):
        branches = (
            f"then_branch = a () => (float[4, 8] t) {{ t = {op}(x) }}, "
            "else_branch = b () => (float[4, 8] e) { e = Relu(x) }"
        )
        body = f"m = ReduceMax<keepdims = 0>(x) c = Greater(m, limit) y = If(c) <{branches}>"
        return parsed(body, limit=1e4)

    assert opscope.verify(model("Tanh"), as_ir(model("Tanh"), compress_to_fp16=False)).agree
    assert not opscope.verify(model("Tanh"), as_ir(model("Sin"), compress_to_fp16=False)).agree


@pytest.mark.parametrize("compresses", [False, True])
def test_rows_that_no_trial_looks_up_are_compared(as_ir, compresses):
    table = np.random.default_rng(0).normal(size=(5000, 8))
    old = parsed("y = Gather(table, x)", "int64[2] x", table=table)
    assert opscope.verify(old, as_ir(old, compress_to_fp16=compresses)).agree
    table[4321] = 0
    new = as_ir(
        parsed("y = Gather(table, x)", "int64[2] x", table=table), compress_to_fp16=compresses
    )
    assert "changed rows of a table" in str(opscope.verify(old, new))


@pytest.mark.parametrize("image", ["n, 3, h, w", "1, 3, 4, 4"])
def test_channels_last_with_open_sizes_or_a_cube(as_ir, image):
    def moved(shape):
        n, c, h, w = shape.split(", ")
        return f"float[{n}, {h}, {w}, {c}]"

    made, weight = image.replace("3", "4"), (4, 3, 1, 1)
    old = parsed("y = Conv(x, w0)", f"float[{image}] x", f"float[{made}] y", w0=weight)
    body = """a = Transpose<perm = [0, 3, 1, 2]>(x) b = Conv(a, w0)
        y = Transpose<perm = [0, 2, 3, 1]>(b)"""
    new = parsed(body, f"{moved(image)} x", f"{moved(made)} y", w0=weight)
    assert opscope.verify(old, as_ir(new, compress_to_fp16=False)).agree
