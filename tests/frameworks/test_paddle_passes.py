"""Run by `make test-frameworks`, in an environment that has Paddle."""

import os
import re
import subprocess
import sys

import paddle
from paddle.static import InputSpec

import opscope
from tests.helpers.support import REPO


def run(folder, pir):
    """Export a net and optimize it for inference. Returns what that prints."""
    environment = {"FLAGS_enable_pir_api": str(int(pir)), "PYTHONPATH": f"{REPO}:{REPO / 'src'}"}
    command = [
        sys.executable,
        "-m",
        "tests.frameworks.test_paddle_passes",
        "json" if pir else "pdmodel",
    ]
    return subprocess.check_output(command, env=os.environ | environment, cwd=folder)


def producers(dumps, query):
    return [
        history.life.events[0].step.name for history in opscope.passes(dumps, blame=query).histories
    ]


def test_a_fresh_dump_folder(tmp_path, capfd):
    run(tmp_path, pir=False)
    announced = re.findall(r"Running IR pass \[(\w+)\]", capfd.readouterr().err)
    assert len(announced) > 20
    assert [step.name for step in opscope.passes(tmp_path).steps] == announced
    assert producers(tmp_path, "op:fc") == ["fc_fuse_pass"] * 2


def test_a_fresh_pir_log(tmp_path):
    (log := tmp_path / "log").write_bytes(run(tmp_path, pir=True))
    assert producers(log, "op:relu_") == ["inplace_pass"]


if __name__ == "__main__":
    net = paddle.nn.Sequential(paddle.nn.Linear(8, 8), paddle.nn.ReLU(), paddle.nn.Linear(8, 2))
    paddle.jit.save(net, "model/net", input_spec=[InputSpec([None, 8], "float32", "x")])
    config = paddle.inference.Config(f"model/net.{sys.argv[1]}", "model/net.pdiparams")
    config.disable_gpu()
    config.disable_onednn()
    config.switch_ir_debug(True)
    paddle.inference.create_predictor(config)
