"""The user's command, which tells whether a candidate still fails in the same way."""

import math
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

MODEL, INPUTS = "{}", "{inputs}"
_LONGEST_OUTPUT = 16 << 20


class Outcome(NamedTuple):
    status: int | None
    """Negative for a signal, and None if time ran out."""
    output: str

    def __str__(self) -> str:
        if self.status is None:
            return "runs out of time"
        if self.status < 0:
            return f"is killed by {signal.strsignal(-self.status) or f'signal {-self.status}'}"
        return f"exits with status {self.status}"


class Command:
    """The first run that fails sets the way in which later ones must."""

    def __init__(self, words: Sequence[object], match: str | None, seconds: float) -> None:
        self._words, self._seconds = [*map(str, words)], seconds
        if not any(MODEL in it for it in self._words):
            raise OpscopeError(f"put {MODEL} where the command takes the model")
        if not 0 < seconds < math.inf:
            raise OpscopeError(f"the timeout is {seconds}; give a positive number of seconds")
        try:
            self.match = None if match is None else re.compile(match, re.MULTILINE)
        except re.error as error:
            raise OpscopeError(f"{quoted(match or '')} is no regular expression: {error}") from None
        self.latest = Outcome(0, "")
        self.failures: list[Outcome] = []
        """The first and the last."""

    def __call__(self, path: Path) -> bool:
        found = self.latest = self._run(self._filled(path))
        is_alike = found.status == self.failures[0].status if self.failures else found.status != 0
        if self.match:
            is_alike = (is_alike or not self.failures) and bool(self.match.search(found.output))
        self.failures = [*self.failures[:1], found] if is_alike else self.failures
        return is_alike

    def line_for(self, path: Path) -> str:
        return shlex.join(self._filled(path))

    def message(self, outcome: Outcome) -> str:
        """Return the line of an output that tells the most."""
        lines = [it.strip() for it in outcome.output.splitlines() if it.strip()]
        matching = (it for it in lines if self.match and self.match.search(it))
        return next(matching, lines[-1] if lines else "")

    def _filled(self, path: Path) -> list[str]:
        places = {MODEL: str(path), INPUTS: str(path.with_suffix(".inputs.npz"))}
        pattern = "|".join(map(re.escape, places))
        return [re.sub(pattern, lambda it: places[it[0]], word) for word in self._words]

    def _run(self, words: list[str]) -> Outcome:
        with tempfile.TemporaryFile() as output:
            try:
                process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                raise OpscopeError(f"cannot start {quoted(words[0])}: {error.strerror}") from None
            try:
                status = process.wait(self._seconds)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                _end_with_its_children(process)
            output.seek(max(0, output.seek(0, os.SEEK_END) - _LONGEST_OUTPUT))
            return Outcome(status, output.read().decode(errors="replace"))


def _end_with_its_children(process: "subprocess.Popen[bytes]") -> None:
    with suppress(AttributeError, OSError):  # Windows has no groups
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
