"""A spinner on standard error for work that takes a while, or lines on a plain terminal."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from opscope.support.words import visible

if TYPE_CHECKING:
    from rich.live import Live

_QUIET_SECONDS = 0.7
_FRAME_SECONDS = 0.1
_LINE_SECONDS = 2.0

_running: list["Spinner"] = []


class Spinner:
    """Names the stage of the work in a `with` block. Its thread stops whenever the process forks.

    A child would otherwise inherit any lock that the thread held, and never see it released.
    """

    def __init__(self, stage: str, detail: Callable[[], str] = str, is_plain: bool = False) -> None:
        self._stage, self._detail, self._is_plain = stage, detail, is_plain
        self._start = time.monotonic()
        self._due = self._start + (_LINE_SECONDS if is_plain else _QUIET_SECONDS)
        self._last_line = ""
        self._live: Live | None = None

    def __enter__(self) -> Self:
        self.resume()
        _running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.remove(self)
        self.pause()
        if self._live:
            self._live.stop()

    def name_stage(self, stage: str) -> None:
        self._stage = stage

    def resume(self) -> None:
        self._paused = threading.Event()
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def pause(self) -> None:
        self._paused.set()
        self._thread.join()

    def _spin(self) -> None:
        while not self._paused.wait(self._due - time.monotonic()):
            if not self._is_plain:
                self._live = self._live or self._start_display()
                self._live.refresh()
            elif (line := self._text()) != self._last_line:
                print(f"opscope: {line}", file=sys.stderr)
                self._last_line = line
            self._due = time.monotonic() + (_LINE_SECONDS if self._is_plain else _FRAME_SECONDS)

    def _text(self) -> str:
        detail = self._detail()
        is_news = detail and not self._stage.lower().startswith(detail.split()[0])
        return visible(f"{self._stage} ({detail})" if is_news else self._stage)

    def _start_display(self) -> "Live":
        from rich import spinner
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        dots = spinner.Spinner("dots")

        def current() -> spinner.Spinner:
            dots.update(text=Text(f"{self._text()}  {time.monotonic() - self._start:.0f} s"))
            return dots

        live = Live(
            get_renderable=current,
            console=Console(file=sys.stderr),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        live.start()
        return live


def _pause_all() -> None:
    for spinner in _running:
        spinner.pause()


def _resume_all() -> None:
    for spinner in _running:
        spinner.resume()


if sys.platform != "win32":
    os.register_at_fork(
        before=_pause_all, after_in_parent=_resume_all, after_in_child=_running.clear
    )
