"""Work in a child ends in the same ways in the command, in someone's program and as on Windows."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from opscope.support import child

ENDINGS = """
import itertools, os, signal
from functools import partial
from opscope.support import child, process
{setting}
for work in (
    partial(bytes, 300_000),
    partial(int, "many"),
    os.abort,
    partial(sum, itertools.count()),
    partial(bytes, 10**9),
    partial(bytes, 3),
):
    try:
        print(len(child.contained(work, child.Caps(0.6, 10**8))))
    except child.ChildError as error:
        print(str(error)[:17])
"""
AS_ON_WINDOWS = "import os, signal; del os.fork, signal.setitimer"
contained = partial(child.contained, caps=child.Caps(10, 10**8))


@pytest.mark.parametrize("place", ["command", "library", "windows"])
def test_how_work_in_a_child_can_end(place, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(AS_ON_WINDOWS * (place == "windows"))
    path = os.pathsep.join([str(tmp_path), *sys.path])
    program = ENDINGS.format(setting="process.claim()" * (place != "library"))
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", program]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
    )
    endings = ["invalid literal f", "it crashed", "stopped after 1 s", "out of memory"]
    assert (done.stdout.splitlines(), done.stderr) == (["300000", *endings, "3"], "")


def own_id():
    return str(os.getpid()).encode()


def id_of_child():
    return contained(own_id)


def test_a_child_serves_again_but_not_a_fork_of_its_parent():
    first = id_of_child()
    assert id_of_child() == first != own_id()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(id_of_child) != first
    assert id_of_child() == first


def test_threads_each_get_their_own_result():
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda size: contained(partial(bytes, size)), range(40))
    assert list(map(len, results)) == list(range(40))


def test_work_that_nobody_waits_for_does_not_answer_the_next():
    with child.started(partial(bytes, 1), child.Caps(10, 10**8)):
        pass
    assert contained(partial(bytes, 2)) == bytes(2)


def test_a_frozen_program_is_not_started_again(monkeypatch):
    monkeypatch.setattr("opscope.support.child.processes._idle", [])
    monkeypatch.setattr(sys, "executable", "/opt/trainer/trainer")
    assert id_of_child() == own_id()
