"""The spinner's thread and the workers."""

import subprocess
import sys

import pytest

from opscope.cli import workers

_FORK_UNDER_A_SPINNER = """
import os, threading, time
threads = []
os.register_at_fork(before=lambda: threads.append(threading.active_count()))  # the last to run
from opscope.cli import spinner
from opscope.support import child, process
process.claim()
spinner._QUIET_SECONDS = 0
with spinner.Spinner("Reading"):
    threads.append(threading.active_count())
    child.contained(bytes, child.Caps(10, 10**8))
    threads.append(threading.active_count())
print(*threads, threading.active_count())
"""


def test_the_spinner_has_no_thread_while_the_process_forks():
    command = [sys.executable, "-c", _FORK_UNDER_A_SPINNER]
    assert subprocess.check_output(command, text=True).split() == ["2", "1", "2", "1"]


_FORK_IN_A_WORKER = """
import os, threading
from opscope.cli import workers
from opscope.cli.spinner import Spinner
from opscope.support import process

def threads_after_a_fork():
    if not os.fork():
        os._exit(0)
    os.wait()
    return threading.active_count()

process.claim()
with Spinner("Waiting"), workers.pool(2) as executor:
    print(executor.submit(threads_after_a_fork).result())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
def test_a_worker_does_not_take_up_the_spinner():
    command = [sys.executable, "-c", _FORK_IN_A_WORKER]
    assert subprocess.check_output(command, text=True, timeout=60).split() == ["1"]


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    with workers.pool(200) as executor:
        assert executor._max_workers == 200
    monkeypatch.setattr(sys, "platform", "win32")
    with workers.pool(200) as executor:
        assert executor._max_workers == 61
