"""Small inputs that are easy to get wrong, each with its command and the right result."""

import json
import re
import shutil

import pytest

from tests.helpers.support import DATA

FAULTS = json.loads((DATA / "faults/faults.json").read_text(encoding="utf-8"))


def _case(fault):
    runs_a_model = fault["run"][0] == "verify"
    return pytest.param(fault, id=fault["id"], marks=[pytest.mark.heavy] if runs_a_model else [])


@pytest.mark.parametrize("fault", map(_case, FAULTS))
def test_the_command_gives_the_right_result(fault, cli, tmp_path):
    shutil.copytree(DATA / "faults" / fault["id"], tmp_path, dirs_exist_ok=True)
    status, out, err = cli(*fault["run"])
    allowed = fault["exit"] if isinstance(fault["exit"], list) else [fault["exit"]]
    assert status in allowed, fault["expect"]
    assert [text for text in fault.get("has", []) if not re.search(text, out + err)] == []
    assert [text for text in fault.get("lacks", []) if re.search(text, out + err)] == []
