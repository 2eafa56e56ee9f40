import json
import re

import numpy as np
import onnx
import pytest

import opscope
from benchmarks import quality
from opscope import OpscopeError
from tests.helpers.support import need
from tests.running.models import parsed
from tests.running.quantized import (
    LAYERS,
    dynamic,
    network,
    samples,
    saved,
    static,
    with_operators,
)

SIGNS = [1, 1, -1, 1]


def data(result):
    return json.loads(result.text("json"))


@pytest.fixture
def pair(runtime, tmp_path):
    old = saved(network(), tmp_path / "old.onnx")
    return old, dynamic(old, tmp_path / "new.onnx")


def as_a_folder(rows, folder):
    for at, row in enumerate(rows):
        np.savez(folder / f"{at}.npz", x=row)
    return folder, "2.npz"


def as_one_file(rows, folder):
    np.savez(folder / "all.npz", x=np.concatenate(rows))
    return folder / "all.npz", "all.npz[8:12]"


def with_one_more_axis(rows, folder):
    np.save(folder / "all.npy", np.stack(rows))
    return folder / "all.npy", "all.npy[2]"


def as_a_generator(rows, _):
    return ({"x": row} for row in rows), "item 2"


@pytest.mark.parametrize("form", [as_a_folder, as_one_file, with_one_more_axis, as_a_generator])
def test_the_one_sample_that_differs_is_found_and_named(runtime, tmp_path, form):
    inputs, name = form([np.full((4, 8), it, np.float32) for it in SIGNS], tmp_path)
    found = data(opscope.verify(parsed("y = Relu(x)"), parsed("y = Abs(x)"), inputs=inputs))
    assert (found["agree"], found["samples"], len(found["culprits"])) == (False, 4, 1)
    assert found["worst_sample"]["name"].endswith(name)


def test_one_model_is_run_on_every_sample(runtime):
    rows = [np.full((4, 8), it, np.float32) for it in SIGNS]
    assert not opscope.verify(parsed("y = Sqrt(x)"), inputs=rows).agree
    assert opscope.verify(parsed("y = Sqrt(x)"), inputs=rows[:2]).agree


def test_a_live_program_is_run_on_every_sample(runtime, torch):
    rows = [torch.full((4, 8), float(it)) for it in SIGNS]
    for count, agree in (2, True), (4, False):
        result = opscope.verify(torch.nn.ReLU(), parsed("y = Abs(x)"), inputs=rows[:count])
        assert result.agree == agree


def test_measures_are_those_of_all_rows(pair):
    expected, actual = (quality.results(it, samples()) for it in pair)
    largest = {"largest": lambda old, new: new["logits"].max()}
    metrics = opscope.verify(*pair, inputs=samples(), require="kl<9", metrics=largest).metrics
    assert metrics["kl"] == pytest.approx(quality.kl(expected, actual), rel=1e-4)
    assert metrics["cosine"] == pytest.approx(quality.cosine(expected, actual), rel=1e-4)
    assert metrics["top1"] == np.mean(np.argmax(expected, -1) == np.argmax(actual, -1))
    assert metrics["largest"] == pytest.approx(np.mean([it.max() for it in actual]))


def test_a_requirement_that_is_met_ends_the_search(pair):
    met, missed = (opscope.verify(*pair, inputs=samples(), require=f"kl<{it}") for it in (9, 0.01))
    assert (met.agree, met.culprits, met.ranking) == (True, [], [])
    assert not missed.agree
    assert {it.old[0].name for it in missed.culprits} == {"down3", "down11"}


def test_no_requirement_excuses_nan(runtime):
    x = np.float32([[-1] + [1] * 7] * 4)
    assert not opscope.verify(
        parsed("y = Abs(x)"), parsed("y = Sqrt(x)"), inputs={"x": x}, require="error<1e9"
    ).agree


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kl", "cannot read"),
        ("kl<nan", "cannot read"),
        ("bleu>1", "unknown metric"),
        ("cosine<0.9", "asks for a worse model"),
        ("top1>=95", "add %"),
        ("z:error<1", "names no output"),
    ],
)
def test_a_bad_requirement_is_refused(runtime, text, cause):
    with pytest.raises(OpscopeError, match=cause):
        opscope.verify(parsed("y = Abs(x)"), parsed("y = Abs(x)"), require=text)


@pytest.mark.parametrize("seed", range(4))
def test_every_piece_is_ranked_in_fewer_runs_and_the_harmful_come_first(runtime, tmp_path, seed):
    outliers = np.random.default_rng(seed).choice(LAYERS, 2, replace=False)
    old = saved(network(outliers), tmp_path / "old.onnx")
    found = data(opscope.verify(old, dynamic(old, tmp_path / "new.onnx"), inputs=samples()))
    ranked = [piece["old"][0]["name"] for piece in found["ranking"]]
    assert {*ranked[:2]} == {f"down{it}" for it in outliers}
    assert found["ranked_by"]["runs"] < len(ranked) / 2 and len(ranked) == 2 * LAYERS + 1


def test_a_range_that_clips_is_the_reason(runtime, tmp_path):
    old = saved(parsed("y = MatMul(x, w)", w=(8, 8)), tmp_path / "old.onnx")
    x = np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32)
    new = static(old, tmp_path / "new.onnx", [{"x": x / 5}])
    assert "clips" in opscope.verify(old, new, inputs={"x": x}).culprits[0].why


def test_uneven_channels_get_the_advice_that_then_helps(runtime, tmp_path):
    random = np.random.default_rng(0)
    scales = np.float32([200] + [1] * 15)
    model = parsed(
        "a = MatMul(x, w) y = Mul(a, v)", w=random.normal(size=(8, 16)) * scales, v=1.0 / scales
    )
    old = saved(model, tmp_path / "old.onnx")
    coarse, fine = (dynamic(old, tmp_path / f"{it}.onnx", per_channel=it) for it in (False, True))
    assert "per-channel scales would cut" in opscope.verify(old, coarse).culprits[0].why
    assert opscope.verify(old, fine).agree


@pytest.mark.parametrize("convert", [dynamic, static, with_operators])
def test_scales_for_each_channel_are_one_row_of_a_diff(runtime, tmp_path, convert):
    old = saved(network(), tmp_path / "old.onnx")
    coarse, fine = (convert(old, tmp_path / f"{it}.onnx", per_channel=it) for it in (False, True))
    _, row = str(opscope.diff(coarse, fine)).splitlines()
    assert "scales: per tensor → per channel" in row


def test_a_cpu_that_saturates_is_told_from_rounding(runtime, tmp_path):
    old = saved(parsed("y = MatMul(x, w)", w=np.ones((8, 8))), tmp_path / "old.onnx")
    signed = need("onnxruntime.quantization").QuantType.QInt8
    new, feeds = (
        dynamic(old, tmp_path / "new.onnx", weight_type=signed),
        {"x": np.ones((4, 8), "f")},
    )
    (result,) = quality.results(new, [feeds])
    reasons = [
        it.why.partition(" sums")[0] for it in opscope.verify(old, new, inputs=feeds).culprits
    ]
    assert reasons == ([] if np.allclose(result, 8, 0.01) else ["this CPU saturates"])


def test_a_wrong_scale_is_not_excused_as_rounding(runtime, tmp_path):
    old = saved(network(outliers=()), tmp_path / "old.onnx")
    model = onnx.load(static(old, tmp_path / "new.onnx", op_types_to_quantize=["MatMul"]))
    op = next(it for it in model.graph.node if it.name == "down7_DequantizeLinear")
    scale = next(it for it in model.graph.initializer if it.name == op.input[1])
    wrong = onnx.numpy_helper.to_array(scale) * np.float32(1.25)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(wrong), "wrong"))
    op.input[1] = "wrong"
    result = opscope.verify(old, model, inputs=samples(1)[0])
    assert op.name in [it.name for culprit in result.culprits for it in culprit.new]


def test_no_culprit_is_hidden_in_a_repeat(runtime, tmp_path):
    old = saved(network(outliers=(2, 5, 8, 11, 14)), tmp_path / "old.onnx")
    result = opscope.verify(old, dynamic(old, tmp_path / "new.onnx"), inputs=samples())
    shown = set(map(int, re.findall(r'class="op" data-id="(\d+)"', result.text("svg"))))
    assert len(result.culprits) >= 3
    assert all(not shown.isdisjoint(op.id for op in it.new) for it in result.culprits)
