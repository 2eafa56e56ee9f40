"""Traces of real steps on two gloo processes: proved by replay, and harmless to the training."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

KINDS = ("ddp", "ddp views", "fsdp", "fsdp uneven", "tp", "tpbad")

# Counted on the same programs with a dispatch mode of PyTorch's: kind, ranks, bytes in and out.
_REDUCE, _GATHER = ["all_reduce", 2, 8192, 8192], ["all_gather", 2, 16384, 32768]
COLLECTIVES = {
    "ddp": [["all_reduce", 2, 66048, 66048]],
    "fsdp": 4 * [["all_gather", 2, 16512, 33024]] + 2 * [["reduce_scatter", 2, 33024, 16512]],
    "tp": 4 * [_REDUCE],
    "tpbad": [_REDUCE, _GATHER, _REDUCE, _GATHER, _REDUCE, _REDUCE],
}


@pytest.fixture(scope="module")
def ranks(torch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    command = [sys.executable, "-m", "tests.readers.formats.torch.two_ranks"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    processes = [
        subprocess.Popen(
            [*command, rank, folder], cwd=Path(__file__).parents[4], env=os.environ | loopback
        )
        for rank in "01"
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]


def test_the_collectives_are_those_that_ran(ranks):
    for found in ranks:
        assert {kind: found[kind]["warm"]["collectives"] for kind in COLLECTIVES} == COLLECTIVES


def test_a_step_replays_to_its_loss_gradients_and_new_weights(ranks):
    for kind, found in ((kind, rank[kind]) for rank in ranks for kind in KINDS):
        assert found["first"]["wrong"] == found["warm"]["wrong"] == [], kind
        assert found["wrong in a call"] == [], kind


def test_no_input_is_invented_and_each_parameter_counts_once(ranks):
    for kind, found in ((kind, rank[kind]) for rank in ranks for kind in KINDS):
        assert found["first"]["inputs"] == found["warm"]["inputs"] == ["x"], kind
        assert found["needs"] == found["names"], kind
        counts = *found["first"]["parameters"], *found["warm"]["parameters"]
        assert {*counts, found["forward parameters"]} == {found["count"]}, kind


def test_training_goes_on_as_if_nobody_had_looked(ranks):
    assert [kind for rank in ranks for kind in KINDS if not rank[kind]["unharmed"]] == []
