"""The recipe of docs/diff.md, with real git."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.helpers.manual import code_at

pytestmark = pytest.mark.heavy  # git


def save(name, epsilon=1e-5, last_weight=1.0, **options):
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21]>
        norm (float[2, 500] x) => (float[2, 500] y)
        {{ y = LayerNormalization <epsilon = {epsilon:f}> (x, w) }}"""
    )
    weight = np.array([*range(499), last_weight], np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, name, **options)


def shell(commands):
    return subprocess.check_output(["sh", "-ec", commands], text=True)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    recipe = code_at("diff.md#With git", "sh")
    save("a.onnx")
    shell(f"git init -q -b main; git config user.name A; git config user.email a@b; {recipe}")
    shell("git add .; git commit -qm first")


def reports(command="git diff HEAD"):
    parts = re.split(r"^opscope diff (.*)\n", shell(command), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_a_change_does_not_stop_the_next_files():
    save("b.onnx")
    save("c.onnx")
    shell("git add .; git commit -qm more")
    save("a.onnx", epsilon=0.5)
    Path("b.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    save("c.onnx", last_weight=2)
    attribute, unreadable, weight = reports().values()
    assert re.search("epsilon.* → 0.5", attribute)
    assert unreadable.startswith("not compared: b.onnx: ")
    assert "LayerNormalization" in weight and "the same" not in weight


def test_added_and_deleted_files():
    save("b.onnx", epsilon=0.5)
    shell("git rm -q a.onnx; git add .")
    found = reports("git diff --no-renames HEAD")
    assert found["a/a.onnx b/a.onnx"].startswith("deleted\n")
    assert re.match("(?s)added\n.*LayerNormalization", found["a/b.onnx b/b.onnx"])


def test_difftool():
    save("a.onnx", epsilon=0.5)
    assert "epsilon" in shell("git difftool -y -t opscope a.onnx")


def test_a_renamed_file():
    shell("git mv a.onnx 'new name.onnx'")
    assert reports()["a/a.onnx b/new name.onnx"].startswith("the same")


def test_weights_beside_the_model_are_owned_up_to():
    external = {"save_as_external_data": True, "location": "w.data"}
    save("a.onnx", **external)
    shell("git commit -qam external; rm w.data")
    save("a.onnx", epsilon=0.5, **external)
    (report,) = reports().values()
    assert "epsilon" in report and re.search("weight.* not compared", report)


def test_an_unmerged_file():
    save("a.onnx", epsilon=0.5)
    shell("git checkout -qb other; git commit -qam other; git checkout -q main")
    save("a.onnx", epsilon=0.25)
    shell("git commit -qam main; ! git merge -q other 2>&1")
    assert reports("git diff --cached") == {"a.onnx": "unmerged\n"}


@pytest.mark.parametrize("count", [1, 3, 8])
def test_any_other_number_of_files_is_refused(cli, count):
    status, _, err = cli("diff", *["a.onnx"] * count)
    assert (status, f"two graphs, OLD and NEW, not {count}" in err) == (2, True)
