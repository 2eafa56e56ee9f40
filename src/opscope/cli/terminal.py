"""Results go to stdout and the rest to stderr; colour, links and progress only to a terminal."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal, TextIO

import click

from opscope.support import phases
from opscope.support.errors import OpscopeError
from opscope.support.words import visible

# Exit statuses, as with diff and grep.
DIFFERENT = NOT_FOUND = 1
TROUBLE = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class PipeClosedError(Exception):
    """The reader of standard output has closed it, as `head` does."""


def is_fancy(stream: TextIO) -> bool:
    """Return whether the stream is a terminal that takes colour, links and a spinner."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def text_format() -> str:
    return "ansi" if is_fancy(sys.stdout) else "txt"


def emit(result: str | bytes) -> None:
    """Write to standard output. Text is always UTF-8, as what goes down a pipe is often a file."""
    rest = memoryview(result.encode() if isinstance(result, str) else result)
    try:
        while rest:  # with PYTHONUNBUFFERED, a write may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise PipeClosedError from None
    except OSError as error:
        raise OpscopeError(f"cannot write to standard output ({error.strerror})") from None


def say(kind: Literal["error", "warning"], message: str) -> None:
    label = f"{kind}:"
    if is_fancy(sys.stderr):
        label = click.style(label, fg="red" if kind == "error" else "yellow", bold=True)
    with suppress(OSError):  # there is nowhere left to say so, and the work can go on
        print(f"opscope: {label} {visible(message)}", file=sys.stderr)


def fill_closed_streams() -> None:
    """Give each closed standard stream a stand-in, so that no file can take its descriptor.

    Input and output are opened the wrong way round, so using them fails as it should.
    """
    streams = (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    )
    for name, flags, mode in streams:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def flush() -> None:
    """Write what is left of the output, if it can be written."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()


def links(paths: Iterable[Path]) -> str:
    return "".join(f"{_link(path)}\n" for path in paths)


def _link(path: Path) -> str:
    """Return the absolute path, which most terminals let one click, as a hyperlink for the rest."""
    path = path.absolute()
    text = visible(str(path))
    if not is_fancy(sys.stdout):
        return text
    from rich.style import Style

    return Style(link=path.as_uri()).render(text)


@contextmanager
def progress(first_stage: str) -> Iterator[Callable[[str], None]]:
    """Show progress once the work has taken a while. Yields a function that names the stage."""
    if not (is_fancy(sys.stderr) or sys.stderr.isatty()):
        yield lambda stage: None
        return
    from opscope.cli.spinner import Spinner

    with phases.timings() as watcher:
        detail = partial(phases.current, watcher)
        with Spinner(first_stage, detail, is_plain=not is_fancy(sys.stderr)) as spinner:
            yield spinner.name_stage


@contextmanager
def timings() -> Iterator[None]:
    """Print the time of each phase after the block, also if that fails or is interrupted."""
    try:
        with phases.timings() as spent:
            spent.seconds[phases.OTHER] = time.process_time()  # starting up is nearly all that
            yield
    finally:
        with suppress(OSError):
            print(spent, file=sys.stderr)
