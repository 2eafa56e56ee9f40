import json

import numpy as np
import onnx
import pytest

import opscope
from benchmarks import verify as benchmark
from opscope import OpscopeError
from opscope.running import store
from opscope.testing import assert_same_numbers
from tests.helpers.support import need
from tests.running.models import NUMBERS, blamed, parsed, run_file

PLANTED = {
    "bert_honest": [],
    "bert_nameless": [],
    "bert_epsilon": ["SkipLayerNormalization_token_67"],
    "bert_axis": ["n5083381"],
    "bert_two": ["node_MatMul_55/MatMulAddFusion", "SkipLayerNormalization_token_68"],
    "cnn_honest": [],
    "cnn_bias": ["node_conv2d_3"],
    "cnn_pool": ["node_avg_pool2d"],
}
BERT, CNN = NUMBERS / "bert.onnx", NUMBERS / "cnn.onnx"
MLP = "a = MatMul(x, w) b = Relu(a) c = MatMul(b, v) y = Tanh(c)"
WEIGHTS = {"w": (8, 8), "v": (8, 8)}


def pair(name):
    return NUMBERS / f"{name.partition('_')[0]}.onnx", NUMBERS / f"{name}.onnx"


@pytest.mark.parametrize("name", PLANTED)
def test_known_pairs_give_just_their_planted_culprits(runtime, name):
    old, new = pair(name)
    inputs = old.with_suffix(".npz")
    data = json.loads(opscope.verify(old, new, inputs=inputs).text("json"))
    assert (data["agree"], data["not_judged"]) == (not PLANTED[name], [])
    (right,), (actual,) = (run_file(runtime, it, inputs) for it in (old, new))
    relative = np.abs(actual - right).max() / np.abs(right).max()
    assert data["outputs"][0]["relative"] == pytest.approx(relative, rel=0.01, abs=1e-6)
    for culprit, planted in zip(data["culprits"], PLANTED[name], strict=True):
        assert planted in [op["name"] for op in culprit["new"]]
        assert max(len(culprit["old"]), len(culprit["new"])) <= 3


def test_the_command_reports_through_a_real_child(cli):
    need("onnxruntime")
    status, out, err = cli("verify", BERT, NUMBERS / "bert_two.onnx", "-o", "a.svg", "-o", "a.html")
    assert (status, err) == (1, "")
    assert out.startswith("the numbers differ: 2 culprits\n")
    assert "2. Add, LayerNormalization → SkipLayerNormalization   net/encoder/layer.1/" in out
    assert "on seeded random inputs" in out
    assert cli("verify", CNN, NUMBERS / "cnn_honest.onnx").status == 0


def test_honest_tools_raise_no_alarm_and_planted_faults_are_named(runtime, architecture, tmp_path):
    honest = list(benchmark.honest_pairs([architecture], tmp_path))
    for trial in honest + [benchmark.planted([architecture], it, tmp_path) for it in range(8)]:
        result = opscope.verify(trial.old, trial.new, inputs=trial.inputs)
        assert result.agree == (not trial.faults), result
        assert benchmark.names_just_the_faults(trial, list(map(set, blamed(result)))), result


def test_channels_in_blocks_are_followed(runtime, tmp_path):
    options = runtime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "all.onnx"), 4
    runtime.InferenceSession(NUMBERS / "cnn_bias.onnx", options)
    (culprit,) = opscope.verify(CNN, tmp_path / "all.onnx").culprits
    assert "node_conv2d_3" in [op.name for op in culprit.old]
    assert len(culprit.new) <= 3


def test_a_scale_that_moves_is_honest(runtime):
    old = parsed("a = Mul(x, k) b = Relu(a) y = MatMul(b, w)", k=2.0, w=(8, 8))
    new = parsed("b = Relu(x) c = MatMul(b, w) y = Mul(c, k)", k=2.0, w=(8, 8))
    assert opscope.verify(old, new).agree


@pytest.mark.parametrize(
    ("body", "old_ops", "new_ops"),
    [
        ("a = MatMul(x, w) c = MatMul(a, v) y = Tanh(c)", ["b", "c"], ["c"]),
        ("a = MatMul(x, w) n = Neg(a) b = Relu(n) c = MatMul(b, v) y = Tanh(c)", [], ["n"]),
        ("a = MatMul(x, w) b = Identity(a) c = MatMul(b, v) y = Tanh(c)", ["b"], ["b"]),
        ("a = MatMul(x, w) b = Relu(a) c = MatMul(b, v) y = Identity(c)", ["y"], ["y"]),
    ],
)
def test_ops_that_are_lost_added_or_idle(runtime, body, old_ops, new_ops):
    result = opscope.verify(parsed(MLP, **WEIGHTS), parsed(body, **WEIGHTS))
    assert (blamed(result, "old"), blamed(result)) == ([old_ops], [new_ops])


def test_a_mask_hides_no_fault(runtime):
    mask = np.triu(np.full((4, 8), -3e38), 3)
    body = "a = Mul(x, k) b = Add(a, mask) y = Softmax(b)"
    assert blamed(opscope.verify(*(parsed(body, k=k, mask=mask) for k in (1.0, 1.1)))) == [["a"]]


def test_one_wrong_element_among_a_million_is_found(runtime):
    right, wrong = np.ones((2, 1000, 1000))
    wrong[123, 456] = 1.01
    body, inputs = "a = Add(x, w) y = Tanh(a)", "float[1000, 1000] x"
    (culprit,) = opscope.verify(
        parsed(body, inputs, w=right), parsed(body, inputs, w=wrong)
    ).culprits
    assert (culprit.value, culprit.deviation.place) == ("a", (123, 456))


def test_a_fault_is_found_though_the_class_stays_the_same(runtime):
    body = "a = Mul(x, k) b = Tanh(a) y = ArgMax<axis = 1>(b)"
    result = opscope.verify(*(parsed(body, outputs="int64[4, 1] y", k=k) for k in (1.0, 0.5)))
    assert result.outputs[0].agrees
    assert (result.agree, blamed(result)) == (False, [["a"]])


def test_a_fault_is_found_though_it_fades(runtime):
    body = "a = Mul(x, k) b = Tanh(a) c = Mul(b, tiny) y = Add(x, c)"
    result = opscope.verify(*(parsed(body, k=k, tiny=1e-5) for k in (1.0, -1.0)))
    assert blamed(result) == [["a"]]


def test_swapped_missing_and_reshaped_outputs(runtime):
    both = "float[4, 8] y, float[4, 8] z"
    old = parsed("y = Relu(x) z = Tanh(x)", outputs=both)
    assert len(opscope.verify(old, parsed("z = Relu(x) y = Tanh(x)", outputs=both)).culprits) == 2
    lacking = opscope.verify(old, parsed("y = Relu(x)"))
    assert str(lacking).startswith("cannot tell")
    assert "not judged: the output 'z', which NEW lacks" in str(lacking)
    flat = opscope.verify(parsed("y = Relu(x)"), parsed("a = Relu(x) y = Flatten<axis = 0>(a)"))
    assert "shape 4×8 → 1×32" in str(flat)
    assert json.loads(flat.text("json"))["agree"] is False


def test_nan_on_both_sides_is_no_agreement(runtime):
    model = parsed("a = Sub(x, x) y = Div(a, a)")
    result = opscope.verify(model, model)
    assert not result.agree
    assert "32 of 32 numbers are NaN on both sides" in result.not_judged[0].what


def test_random_ops_are_named_and_not_blamed(runtime):
    body = "noise = RandomNormalLike(x) a = Add(x, noise) b = Mul(a, k) y = Tanh(b)"
    honest = opscope.verify(parsed(body, k=1.5), parsed(body, k=1.5))
    assert honest.agree
    assert [[op.name for op in it.new] for it in honest.not_judged] == [["noise"]]
    assert blamed(opscope.verify(parsed(body, k=1.5), parsed(body, k=2.5))) == [["b"]]


def test_a_dropout_that_is_off_is_not_random(runtime):
    old = parsed("a = Dropout(x) y = Mul(a, k)", k=2.0)
    assert blamed(opscope.verify(old, parsed("y = Mul(x, k)", k=3.0))) == [["y"]]


def test_bodies_functions_and_sequences_run(runtime):
    body = """
        parts = SplitToSequence(x) all = ConcatFromSequence<axis = 0>(parts) f = local.Twice(all)
        chosen = If(yes) <then_branch = t () => (float[4, 8] p) { p = Mul(f, k) },
                          else_branch = e () => (float[4, 8] q) { q = Neg(f) }>
        y = Tanh(chosen)"""
    twice = '<domain: "local", opset_import: ["" : 21]> Twice (a) => (b) { b = Add(a, a) }'
    old, new = (parsed(body, functions=twice, yes=True, k=k) for k in (0.5, 0.7))
    assert opscope.verify(old, old).agree
    assert blamed(opscope.verify(old, new)) == [["chosen"]]


def in_float16(body, **weights):
    halves = {name: np.float16(it) for name, it in weights.items()}
    return parsed(f"h = Cast<to = 10>(x) {body} y = Cast<to = 1>(g)", **halves)


def test_float16_is_ranked_and_its_overflow_is_not_lost_between_casts(runtime):
    body = "a = Mul({}, k) b = Div(a, k) {} = Tanh(b)"
    honest = opscope.verify(
        parsed(body.format("x", "y"), k=3.0), in_float16(body.format("h", "g"), k=3)
    )
    assert honest.agree
    effects = [piece.effect for piece in honest.ranking]
    assert effects == sorted(effects, reverse=True)
    assert sum(effects) == pytest.approx(1)
    old, new = parsed(body.format("x", "y"), k=6e4), in_float16(body.format("h", "g"), k=6e4)
    assert blamed(opscope.verify(old, new))[0][-1] == "a"
    assert blamed(opscope.verify(new)) == [["a"]]
    assert "Mul makes 'a', up to" in str(opscope.verify(old))


def test_dtypes_that_numpy_lacks_pass_between_ops(runtime):
    result = opscope.verify(
        parsed("y = Tanh(x)"), parsed("a = Cast<to = 16>(x) b = Cast<to = 1>(a) y = Tanh(b)")
    )
    assert str(result).startswith("the numbers agree within bfloat16 rounding")


def test_tolerances_can_be_given(runtime):
    old, new = (parsed("y = Mul(x, k)", k=k) for k in (1.0, 1.01))
    assert not opscope.verify(old, new).agree
    assert opscope.verify(old, new, rtol=0.02).agree
    assert not opscope.verify(old, new, rtol=0, atol=1e-3).agree
    with pytest.raises(OpscopeError, match="rtol is -1"):
        opscope.verify(old, new, rtol=-1)


def test_one_model_names_each_producer_of_nan_but_no_heir_and_no_mask(runtime, tmp_path):
    body = "a = Neg(x) b = Sqrt(a) c = Relu(b) m = Add(x, mask) s = Softmax(m) y = Add(c, s)"
    mask = np.triu(np.full((4, 8), -np.inf), 1)
    result = opscope.verify(parsed(body, mask=mask), output=tmp_path / "bug")
    assert blamed(result) == [["b"]]
    assert "X 'a': float32 4×8, from -" in str(result)
    assert np.isnan(run_file(runtime, tmp_path / "bug/culprit_1/new.onnx")[0]).any()
    mask[0] = -np.inf
    assert blamed(opscope.verify(parsed(body, mask=mask))) == [["b"], ["s"]]


@pytest.mark.parametrize("order", [1, -1])
def test_dumped_tensors_stand_in_for_either_side(runtime, tmp_path, order):
    model, x = parsed(MLP, **WEIGHTS), np.random.default_rng(0).normal(size=(4, 8))
    w, v = map(onnx.numpy_helper.to_array, model.graph.initializer)
    b = np.abs(x @ w)
    tensors = {"x": x, "a": x @ w, "b": b, "y": np.tanh(b @ v), "stray": x}
    np.savez(tmp_path / "dump.npz", **{name: np.float32(it) for name, it in tensors.items()})
    result = opscope.verify(*(model, tmp_path / "dump.npz")[::order])
    assert blamed(result) == [["b"]]
    assert "1 dumped tensor that no value is named after: 'stray'" in str(result)
    with pytest.raises(OpscopeError, match="lacks the input 'x'"):
        opscope.verify(model, {"y": x})
    with pytest.raises(OpscopeError, match="no tensor is named after a value"):
        opscope.verify(model, {"x": x})


def test_values_that_do_not_fit_in_memory_give_the_same_report(runtime, monkeypatch):
    expected = str(opscope.verify(CNN, NUMBERS / "cnn_pool.onnx"))
    monkeypatch.setattr(store.Store.__init__, "__defaults__", (0,))
    monkeypatch.setattr(store, "_TOO_SMALL_FOR_DISK", 0)
    assert str(opscope.verify(CNN, NUMBERS / "cnn_pool.onnx")) == expected


def test_statistics_cover_both_sides(runtime):
    result = opscope.verify(parsed(MLP, **WEIGHTS), parsed(MLP.replace("Relu", "Abs"), **WEIGHTS))
    old, new = (list(side.values()) for side in result._statistics)
    assert len(old) == len(new) == 5
    assert (new[2].least >= 0, sum(new[2].histogram), len(new[2].histogram)) == (True, 32, 16)
    assert [it.own_error > 0 for it in new] == [False, False, True, False, False]
    assert [it.error > 0 for it in old] == [False, False, True, True, True]


@pytest.mark.parametrize("name", [name for name, ops in PLANTED.items() if ops])
def test_the_slices_of_a_culprit_reproduce_its_error(runtime, name, tmp_path):
    result = opscope.verify(*pair(name), tmp_path)
    for number, culprit in enumerate(result.culprits, 1):
        old, new = (tmp_path / f"culprit_{number}/{side}.onnx" for side in ("old", "new"))
        onnx.checker.check_model(old, full_check=True)
        gaps = np.abs(run_file(runtime, old)[0] - run_file(runtime, new)[0])
        assert gaps.max() == pytest.approx(culprit.deviation.max_abs, rel=1e-3)
        again = opscope.verify(old, new, inputs=old.with_suffix(".inputs.npz"))
        assert again.culprits[0].error == pytest.approx(culprit.error, rel=1e-3)


def test_a_model_that_fails_is_a_clear_error(runtime, cli):
    onnx.save(parsed("a = Relu(x) y = local.Unheard(a)"), "custom.onnx")
    opscope.draw(CNN, "saved.json")
    for file, cause in (
        ("custom.onnx", "Unheard 'y': onnxruntime failed"),
        ("saved.json", "only .onnx, .xml, .tflite files are run"),
    ):
        status, out, err = cli("verify", file)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert f"{file}: {cause}" in err
    with pytest.raises(OpscopeError, match="cannot run on the same inputs"):
        opscope.verify(parsed("y = Relu(x)"), parsed("y = Add(x, z)", "float[4, 8] x, float[1] z"))


def test_the_assertion_explains(runtime):
    assert_same_numbers(CNN, NUMBERS / "cnn_honest.onnx")
    with pytest.raises(AssertionError, match="count_include_pad: 1 → 0"):
        assert_same_numbers(CNN, NUMBERS / "cnn_pool.onnx")


def test_doubles_are_held_to_their_own_precision(runtime):
    body = "a = Cast<to = 11>(x) f = Cast<to = 11>(k) y = Mul(a, f)"
    old, new = (parsed(body, outputs="double[4, 8] y", k=k) for k in (1.0, 1.01))
    assert not opscope.verify(old, new).agree


@pytest.mark.parametrize(
    "old", ["a = Tanh(x)", "t = Tanh(x) q = QuantizeLinear(t, s, z) a = DequantizeLinear(q, s, z)"]
)
def test_a_wrong_scale_is_one_culprit(runtime, old):
    new = "t = Tanh(x) q = QuantizeLinear(t, s, z) a = DequantizeLinear(q, s, z)"
    old, right, wrong = (
        parsed(f"{body} y = MatMul(a, w)", s=scale, z=np.int8(0), w=(8, 8))
        for body, scale in ((old, 0.008), (new, 0.008), (new, 0.002))
    )
    assert opscope.verify(old, right).agree
    assert blamed(opscope.verify(old, wrong)) == [["q", "a"]]
