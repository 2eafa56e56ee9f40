"""An output never replaces a file that a model names."""

import shutil
from pathlib import Path

import onnx
import pytest

import opscope
from tests.helpers.support import DATA

REFUSAL = "is one of the inputs"


@pytest.mark.parametrize("model", ["m.onnx", "m.textproto"])
@pytest.mark.parametrize(
    "command", ["draw {}", "cost {}", "diff {} {}", "passes {} {}", "passes ."]
)
@pytest.mark.parametrize("output", ["data/w.txt", "link.txt"])
def test_external_data_of_any_name(cli, model, command, output):
    Path("data").mkdir()
    proto = onnx.load(DATA / "onnx/legacy_cnn.onnx")
    onnx.save(proto, model, save_as_external_data=True, location="data/w.txt")
    Path("link.txt").symlink_to("data/w.txt")
    weights = Path("data/w.txt").read_bytes()
    status, _, err = cli(*command.replace("{}", model).split(), "-o", output)
    assert (status, Path("data/w.txt").read_bytes()) == (2, weights)
    assert REFUSAL in err


def test_the_data_of_a_constant_in_a_body(tmp_path):
    proto = onnx.load(DATA / "onnx/legacy_scripted_loop_if.onnx")
    options = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, **options)
    drawing = opscope.draw(tmp_path / "m.onnx")
    files = list(tmp_path.iterdir())
    assert len(files) > 3
    for file in files:
        with pytest.raises(opscope.OpscopeError, match=REFUSAL):
            drawing.save(file, "txt")


def test_a_report_beside_the_weights_may_be_replaced(cli):
    shutil.copytree(DATA / "faults/files-external-data-overwritten", ".", dirs_exist_ok=True)
    assert [cli("draw", "m.onnx", "-o", "m.txt").status for _ in range(2)] == [0, 0]
