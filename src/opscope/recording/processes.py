"""The recording of one process among those that `opscope record` has started."""

import atexit
import os
import sys
from pathlib import Path

from opscope.recording.recorder import Recorder
from opscope.recording.switches import RUN_FOLDER, STARTER


class _ProcessRecorder(Recorder):
    _folders: dict[int, Path] = {}  # noqa: RUF012
    """By process id, since a fork takes this recorder along."""

    @property
    def folder(self) -> Path:
        with self._lock:
            if (id := os.getpid()) not in self._folders:
                self._folders[id] = self._own_folder()
            return self._folders[id]

    def _own_folder(self) -> Path:
        if str(os.getppid()) == os.environ.get(STARTER):
            return self._parent
        distributed = sys.modules["torch"].distributed
        is_in_a_group = distributed.is_available() and distributed.is_initialized()
        rank = str(distributed.get_rank()) if is_in_a_group else os.environ.get("RANK", "")
        folder = self._parent / f"rank_{rank}"
        if not rank.isdecimal() or folder.exists():
            folder = self._parent / f"process_{os.getpid()}"
        folder.mkdir(0o700, exist_ok=True)
        return folder


def record_this_process() -> None:
    atexit.register(_ProcessRecorder(Path(os.environ[RUN_FOLDER])).__enter__()._undo.close)
