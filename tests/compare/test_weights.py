"""The contents of weights count by default, and a verdict says when they could not."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import opscope
from opscope.testing import assert_same_graph
from tests.helpers.support import DATA, need

CNN = DATA / "onnx/legacy_cnn.onnx"


def saved(path, edited=(), *, external=False):
    """Save the CNN with one more in the last element of each of these weights, or of all."""
    proto = onnx.load(CNN)
    for tensor in proto.graph.initializer:
        if edited == "all" or tensor.name in edited:
            array = numpy_helper.to_array(tensor).copy()
            array.flat[-1] += np.float32(1)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    path.parent.mkdir(exist_ok=True)
    onnx.save(proto, path, save_as_external_data=external, location="w.bin", size_threshold=0)
    return path


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("name", ["fc.weight", "onnx::Conv_75", "fc.bias"])
def test_one_changed_number_is_a_difference_in_all_three(cli, tmp_path, external, name):
    old = saved(tmp_path / "old/m.onnx", external=external)
    new = saved(tmp_path / "new/m.onnx", [name], external=external)
    assert not external or old.read_bytes() == new.read_bytes()
    assert cli("diff", old, CNN) == (0, "the same: 21 ops\n", "")
    assert cli("diff", old, new).status == 1
    with pytest.raises(AssertionError, match="1 changed op"):
        assert_same_graph(old, new)
    assert [step.changed for step in opscope.passes([old, new]).steps] == [False, True]

    status, out, _ = cli("diff", old, new, "--no-weights")
    assert status == 0 and out.startswith("the same structure: 21 ops")
    assert "none changed the structure" in cli("passes", old, new, "--no-weights").out
    assert_same_graph(old, new, weights=False)


def test_retraining_is_one_row(tmp_path):
    result = opscope.diff(CNN, saved(tmp_path / "new.onnx", "all"))
    _, row = result.text().splitlines()
    assert f"the contents of {len(onnx.load(CNN).graph.initializer)} weights differ" in row
    few = opscope.diff(CNN, saved(tmp_path / "new.onnx", ["fc.weight", "fc.bias"]))
    assert "the contents of 2 weights differ: 'fc.weight', 'fc.bias'" in few.text()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(lambda it: it.unlink(), "is missing"), (lambda it: it.write_text("lfs"), "is cut short")],
)
def test_contents_that_cannot_be_had_weaken_the_verdict(cli, tmp_path, damage, cause):
    new = saved(tmp_path / "new.onnx", external=True)
    damage(tmp_path / "w.bin")
    status, out, err = cli("diff", CNN, new)
    assert (status, err) == (0, "")
    assert out.startswith("the same structure: 21 ops") and f"'w.bin' {cause}" in out
    assert json.loads(cli("diff", CNN, new, "--json").out)["verdict"] == "the same structure"
    assert "none changed the structure" in cli("passes", CNN, new).out
    status, _, err = cli("diff", CNN, new, "--weights")
    assert status == 2 and f"new.onnx: 'w.bin' {cause}" in err


def test_a_model_without_a_file_takes_no_weights_from_the_working_folder(tmp_path, monkeypatch):
    paths = [saved(tmp_path / it / "m.onnx", [it], external=True) for it in ("old", "fc.weight")]
    monkeypatch.chdir(paths[0].parent)
    protos = [onnx.load(path, load_external_data=False) for path in paths]
    assert opscope.diff(*protos).verdict == "the same structure"
    assert opscope.diff(*map(onnx.load, paths)).verdict == "different"


def test_an_ignored_op_does_not_hide_the_weight_behind_it(tmp_path):
    for edited, verdict in ((), "the same"), (["fc.weight"], "different"):
        proto = onnx.load(saved(tmp_path / "new.onnx", edited))
        proto.graph.node[-1].input[1] = "copy"
        proto.graph.node.insert(0, onnx.helper.make_node("Identity", ["fc.weight"], ["copy"]))
        assert opscope.diff(CNN, proto, ignore="op:Identity").verdict == verdict


def test_a_live_module_is_held_to_the_weights_of_its_archive(tmp_path):
    torch = need("torch")
    layer, x = torch.nn.Linear(40, 40), torch.ones(40)
    torch.export.save(torch.export.export(layer, (x,)), tmp_path / "a.pt2")
    assert opscope.diff(tmp_path / "a.pt2", layer, args=x).verdict == "the same"
    layer.weight.data[0, 0] += 1
    assert opscope.diff(tmp_path / "a.pt2", layer, args=x).verdict == "different"
    assert opscope.diff(layer, layer, args=x, trace="eager").verdict == "the same on these inputs"


@pytest.mark.parametrize("form", ["proto", "onnx-ir"])
def test_a_recorded_pass_that_changes_a_weight_is_blamed(tmp_path, form):
    import onnx_ir

    recorder = opscope.record(tmp_path / "dumps")
    for name, edited in ("first", ()), ("idle", ()), ("guilty", ["onnx::Conv_75"]):
        proto = onnx.load(saved(tmp_path / "m.onnx", edited))
        recorder.snapshot(proto if form == "proto" else onnx_ir.from_proto(proto), name)
    result = opscope.passes(recorder)
    assert [step.name for step in result.steps if step.changed] == ["guilty"]
    assert "not compared" not in result.text()


def test_the_scales_of_a_retrained_model_share_a_row():
    proto = onnx.load(DATA / "onnx/qdq_cnn.onnx")
    for tensor in proto.graph.initializer:
        if "scale" in tensor.name or len(tensor.dims) > 1:
            array = numpy_helper.to_array(tensor)
            array = np.roll(array, 1) if len(tensor.dims) > 1 else array * 2
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    result = opscope.diff(DATA / "onnx/qdq_cnn.onnx", proto)
    assert len(result.changed) > 20 and len(result.text().splitlines()) <= 5
    assert "QuantizeLinear  y_scale: other values" in result.text()
