"""Traces of real steps on two gloo processes: proved by replay, and harmless to the training."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import opscope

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
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def ranks(torch, folder):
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


@pytest.mark.parametrize("kind", COLLECTIVES)
def test_comms_lists_them_and_flags_only_the_accident(ranks, folder, kind):
    found = opscope.comms([*folder.glob(f"{kind}_rank*")])
    listed = json.loads(found.text("json"))["collectives"]
    keys = "kind", "group_size", "operand_bytes", "result_bytes"
    assert [[it[key] for key in keys] for it in listed] == COLLECTIVES[kind]
    assert found.agree and sum(bool(it["waste"]) for it in listed) == 2 * (kind == "tpbad")


def test_the_sends_of_a_pipeline_meet_their_receives(ranks, folder):
    first, second = (folder / f"pipeline_rank{rank}.json" for rank in "01")
    assert opscope.comms([first, second]).agree
    wider = second.read_bytes().replace(b"[4,32]", b"[4,64]")
    assert opscope.comms([first, wider]).first_difference.what == "a send and its receive differ"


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


def test_what_one_rank_cannot_know_or_undo_is_said(ranks):
    found = ranks[0]["oddities"]
    assert "train one step first" in found["static graph"]
    assert found["fresh shards"] == "the same structure on these inputs"


def test_gloos_own_copy_is_no_part_of_the_program(ranks):
    names = [op.split(".")[1] for op in ranks[0]["oddities"]["scattering"]]
    assert names == ["empty", "_reduce_scatter_base_", "cos"]
