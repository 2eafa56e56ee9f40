"""Every command line in the manual and in the help, run beside the files that it names."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from opscope.cli import opscope as command
from tests.helpers.manual import code_at, examples
from tests.helpers.support import COMMAND, need
from tests.manual.stand_ins import SCRIPT_STATUS, lay_out

# How each other line of the manual starts, and why it is not run here.
NOT_RUN = {
    "pip install": "it installs",
    "make bench": "it installs other tools, and takes minutes",
    "TORCH_LOGS=": "it runs the user's program",
    "XLA_FLAGS=": "it runs the user's program",
    "MS_DEV_SAVE_GRAPHS=": "it runs the user's program",
    "git config": "tests/cli/test_git.py runs it",
    "echo '*.onnx diff=opscope'": "tests/cli/test_git.py runs it",
    'eval "$(_OPSCOPE_COMPLETE=': "it needs a shell, and has a test of its own below",
}

# Lines of a released manual that the present one no longer has. They must keep working.
RELEASED = ["opscope diff old.tflite new.tflite --weights"]


def _lines_of_the_manual():
    lines = [line for example in examples("sh") for line in example.text.splitlines()]
    for example in examples("console"):
        lines += re.findall(r"^\$ (.*)", example.text, re.MULTILINE)
    alternatives = [other for line in lines for other in re.findall(r"# or: (opscope .*)", line)]
    return {re.sub(r"(^| +)#.*", "", line) for line in lines + alternatives} - {""}


def _lines_of_the_help():
    helps = "\n".join(each.help for each in (command, *command.commands.values()))
    return set(re.findall(r"^ *(opscope .*?)(?: +#.*)?$", helps, re.MULTILINE))


_ALL = sorted({*_lines_of_the_manual(), *_lines_of_the_help(), *RELEASED})
_OURS = [line for line in _ALL if line.startswith("opscope ")]
_RUNNING = [
    line for line in _OURS if re.search(r"^opscope (extract|repair|reduce)|\bverify\b|--run", line)
]
_RECORDING = [line for line in _OURS if line.startswith("opscope record")]


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Runs a line as a shell would, but in this process and with no browser."""
    monkeypatch.setattr("webbrowser.open", bool)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def command_line(line):
        lay_out(line, tmp_path)
        arguments = []
        for word in shlex.split(line)[1:]:
            arguments += sorted(Path().glob(word)) if "*" in word else [word]
        return cli(*arguments)

    return command_line


@pytest.mark.parametrize("line", sorted({*_OURS} - {*_RUNNING, *_RECORDING}))
def test_the_command_works(line, run):
    status, out, err = run(line)
    assert (err, bool(out)) == ("", True)
    assert status == bool(re.match(r"opscope (diff|comms .*(--against|rank1))", line))


@pytest.mark.parametrize("line", _RUNNING)
def test_the_command_that_runs_a_model_works(line, run, tmp_path):
    runtime = need("onnxruntime")
    if re.search("openvino|xml", line):
        need("openvino")
    if "tensorrt_values.npz" in line:
        lay_out("optimized.onnx batch.npz", tmp_path)
        inputs = dict(np.load("batch.npz"))
        (output,) = runtime.InferenceSession("optimized.onnx").run(None, inputs)
        np.savez("tensorrt_values.npz", layer_norm_4=output, **inputs)
    status, out, err = run(line.replace("-- python ", f"-- {sys.executable} "))
    assert (err, bool(out)) == ("", True)
    assert status == bool(re.search("^opscope (?!repair).*(optimized|quantized|tensorrt)", line))


@pytest.mark.parametrize("line", _RECORDING)
def test_the_command_that_runs_a_script_works(line, run):
    launcher = "torchrun --nproc-per-node 8"  # tests/recording runs the real one
    assert run(line.replace(launcher, sys.executable)).status == SCRIPT_STATUS


def test_the_lines_that_are_not_run_are_those_listed():
    others = [line for line in _ALL if line not in _OURS]
    assert [line for line in others if not line.startswith(tuple(NOT_RUN))] == []
    assert [start for start in NOT_RUN if not any(it.startswith(start) for it in others)] == []


@pytest.mark.heavy  # bash
def test_the_line_for_bashrc_sets_up_completion(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    script = code_at("commands.md#Commands", "sh") + "complete -p opscope"
    assert "_opscope_completion" in subprocess.check_output(["bash", "-ec", script], text=True)


def test_each_command_has_an_example_in_its_help():
    assert all(f"  opscope {name} " in each.help for name, each in command.commands.items())


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("dr", "plain,draw"), ("mod", "file,mod"), ("draw a --style b", "plain,bipartite")],
)
def test_shell_completion(monkeypatch, typed, offered):
    monkeypatch.setenv("_OPSCOPE_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"opscope {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert subprocess.check_output(COMMAND, text=True).split() == [offered]
