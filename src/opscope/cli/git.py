"""`opscope diff` as git's external diff driver."""

import os
from collections.abc import Sequence
from typing import Any

from opscope.cli import terminal
from opscope.support.errors import OpscopeError
from opscope.support.words import visible

_NO_FILE = "/dev/null"  # git spells it so on every system


def is_calling(arguments: Sequence[str]) -> bool:
    """Return whether these are git's arguments for a changed, a renamed or an unmerged file."""
    return len(arguments) in (7, 9) or (
        len(arguments) == 1 and "GIT_DIFF_PATH_COUNTER" in os.environ
    )


def report(arguments: Sequence[str], format: str, options: dict[str, Any]) -> None:
    """Print what happened to one file. Trouble is part of the report, as git would stop at it."""
    path = arguments[0]
    if len(arguments) == 1:
        terminal.emit(f"opscope diff {visible(path)}\nunmerged\n")
        return
    old, new = arguments[1], arguments[4]
    new_path = arguments[7] if len(arguments) == 9 else path
    terminal.emit(visible(f"opscope diff a/{path} b/{new_path}") + "\n")
    try:
        with terminal.progress(f"Comparing {path}"):
            changes = _changes(old, new, format, options)
        terminal.emit(changes)
    except OpscopeError as error:
        terminal.emit(f"not compared: {visible(str(error))}\n")


def _changes(old: str, new: str, format: str, options: dict[str, Any]) -> str:
    from opscope.api.diffing import diff
    from opscope.api.drawing import draw

    if _NO_FILE not in (old, new):
        return diff(old, new, **options).text(format)

    verb, file = ("added", new) if old == _NO_FILE else ("deleted", old)
    drawing = draw(file, input_format=options["input_format"])
    return f"{verb}\n{drawing.text('ansi' if format == 'ansi' else 'txt')}"
