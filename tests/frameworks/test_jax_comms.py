"""Collectives inside a scan, on eight CPU devices. The expected bytes follow from the shapes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("eight_devices.py")


@pytest.fixture(scope="module")
def reports():
    command = sys.executable, "-m", "tests.frameworks.eight_devices"
    return json.loads(subprocess.check_output(command, cwd=SCRIPT.parents[2]))


def brief(found):
    return [(it["kind"], *it["axes"], it["result_bytes"], it["runs"]) for it in found]


@pytest.mark.parametrize("form", ["live", "stablehlo", "jaxpr"])
def test_a_pipeline_and_a_mixture_of_experts(reports, form):
    assert brief(reports["pipeline"][form]) == [("collective_permute", "model", 4 * 16 * 4, 7)]
    assert brief(reports["experts"][form]) == 2 * [("all_to_all", "model", 8 * 16 * 4, 5)]


def test_only_the_accident_is_flagged_with_the_line_of_its_constraint(reports):
    (reduce,), (gather, _) = reports["healthy"]["live"], reports["accident"]["live"]
    assert brief([reduce]) == [("all_reduce", "model", 16 * 64 * 4, 3)]
    assert (reduce["waste"], reduce["constraint"]) == ([], None)
    line = SCRIPT.read_text().splitlines()[int(gather["constraint"].rpartition(":")[2]) - 1]
    assert gather["waste"] and "with_sharding_constraint" in line


def test_of_two_products_on_a_line_the_one_that_sums_over_the_axis_is_named(reports):
    (reduce,) = reports["one line"]["live"]
    assert reduce["shardings"] == ["32/data × 128/model", "128/model × 64"]
