"""The tutorial from top to bottom, on the pretrained model that it downloads."""

import re
import shlex
from pathlib import Path

import pytest

from tests.helpers.manual import TUTORIAL, examples
from tests.helpers.support import need


@pytest.mark.filterwarnings("ignore")  # those of onnxruntime's optimiser
def test_each_command_prints_the_lines_that_are_shown(cli):
    need("huggingface_hub"), need("onnxruntime"), need("torch")
    variables, commands = {}, 0
    for example in examples("python", "console", pages=[TUTORIAL]):
        if not example.text.startswith("$ "):
            exec(example.text, variables)
        for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", example.text, re.MULTILINE):
            status, out, _ = cli(*shlex.split(line)[1:])
            assert status == ("fast.onnx" in line), line
            assert [it for it in shown.splitlines() if it not in out] == [], out
            commands += 1
    assert commands == 7
    assert Path("culprits.html").exists()
