"""Many files at once, in processes and on a cluster."""

import json
import os
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pytest

import opscope
from opscope.support import tasks
from opscope.support.errors import warn
from tests.helpers.support import DATA, corpus, need

MODELS = sorted((DATA / "onnx").glob("*.onnx"))


@pytest.fixture(scope="module")
def dask_executor():
    need("distributed")
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor(pure=False)


@pytest.fixture
def long_series(tmp_path):
    """Enough to be worth several jobs."""
    models = sorted(corpus("passes/ort-bert").iterdir())
    for number, model in enumerate(models * 3):
        shutil.copy(model, tmp_path / f"{number}_{model.name[3:]}")
    return tmp_path


def test_draw_on_dask(dask_executor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers are somewhere else
    counts = []
    written = opscope.draw_all(
        MODELS,
        "out",
        format=["svg", "txt"],
        executor=dask_executor,
        depth=1,
        progress=lambda *told: counts.append(told),
    )
    assert written[:2] == [Path(f"out/{MODELS[0].stem}.{format}") for format in ("svg", "txt")]
    assert [path.read_text() for path in written[::2]] == [
        opscope.draw(model, depth=1).text("svg") for model in MODELS
    ]
    assert counts == [(done + 1, len(MODELS)) for done in range(len(MODELS))]


def test_passes_on_dask(dask_executor, long_series, monkeypatch):
    submitted, submit = [], dask_executor.submit
    monkeypatch.setattr(dask_executor, "submit", lambda *job: submitted.append(job) or submit(*job))
    shared = opscope.passes(long_series, blame="op:Gelu", executor=dask_executor)
    assert len(submitted) > 1
    assert shared.text("json") == opscope.passes(long_series, blame="op:Gelu").text("json")


def test_passes_in_processes(cli, long_series):
    alone, shared = (cli("passes", long_series, "--json", "-j", jobs) for jobs in (1, 2))
    assert alone == shared
    assert len(json.loads(shared.out)["steps"]) == 15


def test_a_bad_file_does_not_stop_the_others(cli, tmp_path):
    for rank in ("rank0", "rank1", "rank2"):
        (tmp_path / rank).mkdir()
        shutil.copy(MODELS[0], tmp_path / rank / "model.onnx")
    (tmp_path / "rank1/model.onnx").write_text("oops")
    status, out, err = cli(
        "draw", *sorted(Path().glob("*/*.onnx")), "-o", "out", "-j", 2, "--mark", "op:none"
    )
    assert status == 2
    assert out.split() == [str(tmp_path / f"out/rank{n}_model.svg") for n in (0, 2)]
    assert sorted(map(str, (tmp_path / "out").iterdir())) == out.split()
    assert "error: rank1/model.onnx: not a graph" in err
    assert "warning: rank2/model.onnx: nothing to mark" in err
    with pytest.raises(opscope.OpscopeError, match=r"rank1/model\.onnx: not a graph"):
        opscope.draw_all(sorted(Path().glob("*/*.onnx")), "again")
    assert len(list(Path("again").iterdir())) == 2


def test_a_glob_that_matches_one_file_can_go_into_a_folder(cli, tmp_path):
    assert cli("draw", MODELS[0], "-o", ".", "-T", "dot").status == 0
    assert [path.name for path in tmp_path.iterdir()] == [f"{MODELS[0].stem}.dot"]


@pytest.mark.parametrize("options", [[], ["-o", "a.svg"], ["-o", "a", "-o", "b"], ["-T", "svg"]])
def test_several_files_need_one_folder(cli, tmp_path, options):
    status, _, err = cli("draw", *MODELS, *options)
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "need one folder" in err


def test_an_input_is_never_overwritten(tmp_path):
    (source := tmp_path / "a.dot").write_text("digraph { a -> b }")
    with pytest.raises(opscope.OpscopeError, match="is one of the inputs"):
        opscope.draw_all([source], tmp_path, format="dot")


def test_a_worker_that_dies_is_one_line():
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as executor,
        pytest.raises(opscope.OpscopeError, match="a worker died"),
    ):
        list(tasks.run(os._exit, [1, 1], executor))


def test_threads_work_at_once_and_keep_their_own_warnings():
    both_started = threading.Barrier(2, timeout=60)

    def work(name):
        both_started.wait()
        warn(name)
        both_started.wait()

    with ThreadPoolExecutor(2) as executor:
        outcomes = executor.map(tasks.attempt, [partial(work, "a"), partial(work, "b")])
    assert [outcome.warnings for outcome in outcomes] == [["a"], ["b"]]
