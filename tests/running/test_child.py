import os
import time

import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError, OpscopeWarning
from opscope.running.capped import in_child
from opscope.running.inputs.feeds import feeds_for
from opscope.running.onnx import runtime
from opscope.running.onnx.file import open_onnx
from opscope.support.child import announce
from opscope.support.errors import warn
from tests.helpers.support import DATA, need

BERT = DATA / "numbers/bert.onnx"


def run_whole(given, arrays):
    with open_onnx(given) as file, runtime.running("the model"):
        return runtime.whole_session(file, runtime.session_options()).run(None, arrays)


def crash():
    announce("the third op")
    os.abort()


def test_a_crash_names_what_was_running():
    with pytest.raises(OpscopeError, match="the third op: the process crashed"):
        in_child(crash)


def test_time_is_capped(monkeypatch):
    monkeypatch.setenv("OPSCOPE_MAX_RUN_SECONDS", "1")
    with pytest.raises(OpscopeError, match="set OPSCOPE_MAX_RUN_SECONDS higher"):
        in_child(time.sleep, 60)


def test_memory_is_capped(monkeypatch):
    monkeypatch.setenv("OPSCOPE_MAX_RUN_MB", "200")
    with pytest.raises(OpscopeError, match="set OPSCOPE_MAX_RUN_MB higher"):
        in_child(bytearray, 400 << 20)


def test_warnings_arrive():
    with pytest.warns(OpscopeWarning, match="mind"):
        in_child(warn, "mind")


def test_a_whole_model_runs_from_a_path_and_from_bytes():
    need("onnxruntime")
    arrays = feeds_for(opscope.load(BERT)).arrays
    (first,), (second,) = in_child(run_whole, BERT, arrays), run_whole(BERT.read_bytes(), arrays)
    assert first.shape == (2, 8, 16)
    assert np.array_equal(first, second)
    with pytest.raises(OpscopeError, match=r"the model: onnxruntime failed: .*out of data bounds"):
        run_whole(BERT, {"x": arrays["x"] + 50})


@pytest.fixture
def external(tmp_path):
    (tmp_path / "model").mkdir()
    path = tmp_path / "model/bert.onnx"
    onnx.save(onnx.load(BERT), path, save_as_external_data=True, location="data")
    return path


def test_weights_read_the_same_wherever_they_are(external):
    expected = [onnx.numpy_helper.to_array(it) for it in onnx.load(BERT).graph.initializer]
    for path in BERT, external:
        with open_onnx(path) as file:
            assert all(map(np.array_equal, map(file.array, file.proto.graph.initializer), expected))


@pytest.mark.parametrize("location", ["../data", "{folder}/data", "link"])
def test_external_data_outside_the_folder_is_refused(external, tmp_path, location):
    external.with_name("data").rename(tmp_path / "data")
    external.with_name("link").symlink_to(tmp_path / "data")
    model = onnx.load(external, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data[:1]:
            entry.value = location.format(folder=tmp_path)
    external.write_bytes(model.SerializeToString())
    with (
        pytest.raises(OpscopeError, match=r"bert\.onnx: .* the model's folder"),
        open_onnx(external),
    ):
        pass


@pytest.mark.parametrize("name", ["scaled.textproto", "scaled.json", "control_flow_nested.ort"])
def test_onnx_in_another_form_is_not_called_damaged(name):
    with pytest.raises(OpscopeError, match=r"only binary \.onnx files are run"):
        open_onnx(DATA / "onnx" / name).__enter__()
