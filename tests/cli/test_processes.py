"""The spinner's thread and the workers."""

import subprocess
import sys

from opscope.cli import workers

_FORK_UNDER_A_SPINNER = """
import os, threading, time
threads = []
os.register_at_fork(before=lambda: threads.append(threading.active_count()))  # the last to run
from opscope.cli import spinner
from opscope.support import guard, process
process.claim()
spinner._QUIET_SECONDS = 0
with spinner.Spinner("Reading"):
    threads.append(threading.active_count())
    guard.contained(bytes, seconds=10, memory=10**8)
    threads.append(threading.active_count())
print(*threads, threading.active_count())
"""


def test_the_spinner_has_no_thread_while_the_process_forks():
    command = [sys.executable, "-c", _FORK_UNDER_A_SPINNER]
    assert subprocess.check_output(command, text=True).split() == ["2", "1", "2", "1"]


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    with workers.pool(200) as executor:
        assert executor._max_workers == 200
    monkeypatch.setattr(sys, "platform", "win32")
    with workers.pool(200) as executor:
        assert executor._max_workers == 61
