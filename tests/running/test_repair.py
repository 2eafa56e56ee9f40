import json

import numpy as np
import onnx
import pytest

import opscope
from benchmarks import quality
from benchmarks import verify as benchmark
from opscope import OpscopeError
from opscope.running.locating.hybrids import hybrid
from opscope.running.onnx import splicing, stretches
from tests.running.models import NUMBERS, parsed
from tests.running.quantized import (
    dynamic,
    half,
    int4,
    network,
    samples,
    saved,
    static,
    with_operators,
)

UNSEEN = samples(32, seed=2)


@pytest.fixture
def old(runtime, tmp_path):
    return saved(network(), tmp_path / "old.onnx")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def kl(old, new):
    return quality.kl(quality.results(old, UNSEEN), quality.results(new, UNSEEN))


def assert_is_tidy(path):
    """Check that a model is valid, and has nothing that is unused or that undoes a cast."""
    onnx.checker.check_model(path, full_check=True)
    graph = onnx.load(path, load_external_data=False).graph
    used = {it.name for it in graph.output}.union(*(node.input for node in graph.node))
    assert [it.name for it in graph.initializer if it.name not in used] == []
    assert [node.name for node in graph.node if used.isdisjoint(node.output)] == []
    cast = {node.output[0] for node in graph.node if node.op_type == "Cast"}
    assert [it.name for it in graph.node if it.op_type == "Cast" and it.input[0] in cast] == []


def names(ops):
    return sorted(op.name for op in ops)


def test_just_the_harmful_products_are_restored(old, out, tmp_path):
    new = dynamic(old, tmp_path / "new.onnx")
    result = opscope.repair(old, new, out, inputs=samples(), require="kl<0.01")
    assert (result.met, names(result.restored)) == (True, ["down11", "down3"])
    assert kl(old, out) < 0.01 < kl(old, new)
    assert result.after["kl"] < 0.01 < result.before["kl"]
    assert "channel 5 sets the scale of its input" in str(result)
    assert "2 pieces restored" in result.text("svg")
    assert_is_tidy(out)


@pytest.mark.parametrize("convert", [dynamic, static, with_operators, int4])
def test_the_quantizer_takes_the_exclusions_and_does_as_well(old, out, tmp_path, convert):
    new = convert(old, tmp_path / "new.onnx")
    bound = kl(old, new) / 4
    result = opscope.repair(old, new, out, inputs=samples(32), require=f"kl<{bound}")
    assert result.met
    assert_is_tidy(out)
    assert kl(old, out) < 1.3 * bound
    again = convert(old, tmp_path / "again.onnx", **result.exclusions)
    assert kl(old, again) == pytest.approx(kl(old, out), rel=0.3)


def test_float16_gets_room_for_larger_values_than_the_samples_have(runtime, out, tmp_path):
    norm = """a = MatMul(x, w) p = Mul(a, a) m = ReduceMean(p, last) e = Add(m, small) r = Sqrt(e)
        n = Div(a, r) y = MatMul(n, v)"""
    weights = {"w": np.diag([400.0] + [1.0] * 7), "v": (8, 8), "small": 1e-3, "last": [-1]}
    old = saved(parsed(norm, **weights), tmp_path / "old.onnx")
    new = half(old, tmp_path / "new.onnx")
    x = np.ones((4, 8), np.float32)
    result = opscope.repair(old, new, out, inputs={"x": x}, require="error<0.01")
    assert names(result.restored) == ["e", "m", "p", "r"]
    assert opscope.verify(old, out, inputs={"x": 3 * x}, require="error<0.01").agree
    assert_is_tidy(out)
    again = half(old, tmp_path / "again.onnx", **result.exclusions)
    assert opscope.verify(old, again, inputs={"x": 3 * x}, require="error<0.01").agree


def test_one_bad_fusion_is_undone_and_the_others_stay(runtime, out):
    old, new = NUMBERS / "bert.onnx", NUMBERS / "bert_epsilon.onnx"
    result = opscope.repair(old, new, out)
    assert [op.op for op in result.restored] == ["Identity", "Add", "LayerNormalization"]
    assert result.exclusions == {}
    fused = [
        [node.op_type for node in onnx.load(it).graph.node].count("SkipLayerNormalization")
        for it in (new, out)
    ]
    assert fused[1] == fused[0] - 1 > 0
    assert opscope.verify(old, out).agree
    assert "rests on random inputs" in str(result)


def test_any_planted_fault_is_repaired(runtime, architecture, out, tmp_path):
    for seed in range(8):
        trial = benchmark.planted([architecture], seed, tmp_path)
        result = opscope.repair(trial.old, trial.new, out, inputs=trial.inputs)
        assert result.met
        assert 0 < len(result.restored) <= 12 * len(trial.faults)
        feeds = [dict(np.load(trial.inputs))]
        (expected,), (actual,) = (quality.results(it, feeds) for it in (trial.old, out))
        most = 0.1 if "qdq" in trial.new.name else 0.001
        assert np.linalg.norm(actual - expected) < most * np.linalg.norm(expected)


def test_an_op_is_brought_into_the_newer_opset(runtime, out):
    old = parsed("a = Tanh(x) y = ReduceMean<axes = [1]>(a)")
    old.opset_import[0].version = 13
    new = parsed("a = Tanh(x) y = ReduceMax(a, axes)", axes=[1])
    assert opscope.repair(old, new, out).met
    assert_is_tidy(out)
    assert opscope.verify(old, out).agree


def test_a_large_model_gets_external_data(old, out, tmp_path, monkeypatch):
    monkeypatch.setattr(splicing, "LARGEST_IN_ONE_FILE", 1000)
    new = dynamic(old, tmp_path / "new.onnx")
    saved(onnx.load(old), old, save_as_external_data=True, location="weights")
    result = opscope.repair(old, new, out, inputs=samples(), require="kl<0.01")
    assert result.paths == [out, tmp_path / "out.onnx.data"]
    assert kl(old, out) < 0.01


def test_what_cannot_be_met_writes_nothing(old, out, tmp_path):
    new = dynamic(old, tmp_path / "new.onnx")
    out.write_text("kept")
    metrics = {"accuracy": lambda old, new: 0.5}
    result = opscope.repair(old, new, out, inputs=samples(), require="accuracy>1", metrics=metrics)
    assert (result.met, result.paths, out.read_text()) == (False, [], "kept")
    assert str(result).startswith("cannot meet accuracy>1")
    assert sorted(it.name for it in tmp_path.iterdir()) == ["new.onnx", "old.onnx", "out.onnx"]


def test_a_measure_of_the_users_leads_the_search_through_a_real_child(tmp_path, out):
    old = saved(network(), tmp_path / "old.onnx")
    new = dynamic(old, tmp_path / "new.onnx")
    metrics = {"gap": lambda old, new: np.abs(old["logits"] - new["logits"]).mean()}
    result = opscope.repair(old, new, out, inputs=samples(), require="gap<0.2", metrics=metrics)
    assert names(result.restored) == ["down11", "down3"]


def test_the_command(cli, tmp_path, out):
    old = saved(network(), tmp_path / "old.onnx")
    new = dynamic(old, tmp_path / "new.onnx")
    np.savez(inputs := tmp_path / "one.npz", **samples()[0])
    run = cli("repair", old, new, "-o", out, "--inputs", inputs, "--require", "kl<0.01", "--json")
    data = json.loads(run.out)
    assert (run.status, data["met"]) == (0, True)
    assert [{*op} for op in data["restored"]] == [{"id", "op", "name", "scope"}] * 2
    assert data["notes"] == ["this rests on only 1 sample; give 8 or more"]


def test_an_input_is_never_overwritten(old, tmp_path):
    with pytest.raises(OpscopeError, match="input"):
        opscope.repair(old, old, old)


def test_an_op_on_a_float16_input_is_restored(runtime, out, tmp_path):
    old = saved(parsed("p = Mul(x, x) y = Sqrt(p)"), tmp_path / "old.onnx")
    new = parsed("p = Mul(x, x) y = Sqrt(p)", "float16[4, 8] x", "float16[4, 8] y")
    x = np.full((4, 8), 300, np.float32)
    assert opscope.repair(old, new, out, inputs={"x": x}, require="error<0.01").met
    assert (quality.results(out, [{"x": x.astype(np.float16)}])[0] == 300).all()
    assert_is_tidy(out)


def test_a_model_that_fails_to_run_is_repaired(runtime, out):
    body = "a = Sigmoid(x) b = Mul(a, k) i = Cast<to = 7>(b) y = Gather(table, i)"
    old, new = (parsed(body, k=it, table=(8,)) for it in (7.0, 70.0))
    assert names(opscope.repair(old, new, out).restored) == ["b"]


def test_the_result_holds_in_a_default_session_too(runtime, out, tmp_path):
    signs = np.sign(np.random.default_rng(0).normal(1, size=(32, 32)))
    types = "float[batch, 6, 32] x", "float[batch, 6, 32] y"
    model = parsed("s = Sigmoid(x) a = MatMul(s, w) y = Mul(a, a)", *types, w=signs)
    old = saved(model, tmp_path / "old.onnx")
    new = static(old, tmp_path / "new.onnx")
    assert opscope.repair(old, new, out, inputs=samples(), require="error<0.05").met
    expected, actual = (runtime.InferenceSession(it).run(None, UNSEEN[0])[0] for it in (old, out))
    assert np.linalg.norm(actual - expected) < 0.06 * np.linalg.norm(expected)


def test_channels_in_blocks_are_no_fault(runtime, out, tmp_path):
    options = runtime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "all.onnx"), 4
    runtime.InferenceSession(NUMBERS / "cnn_bias.onnx", options)
    result = opscope.repair(NUMBERS / "cnn.onnx", tmp_path / "all.onnx", out)
    (piece,) = json.loads(result.text("json"))["pieces"]
    assert "node_conv2d_3" in names(result.restored) and piece["effect"] > 0.99


def test_checkpoints_spare_runs_and_change_no_number(old, tmp_path, monkeypatch):
    dynamic(old, new := tmp_path / "new.onnx")
    runs, run = [], stretches._Stretch.run
    monkeypatch.setattr(stretches._Stretch, "run", lambda *given: runs.append(1) or run(*given))

    def report():
        runs.clear()
        return opscope.verify(old, new, inputs=samples(2)).text("json"), len(runs)

    text, few = report()
    monkeypatch.setattr(hybrid, "_LARGEST_CHECKPOINT", -1)
    same, many = report()
    assert text == same and few < 0.9 * many
