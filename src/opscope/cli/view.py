"""`opscope view`, which `opscope FILE` also runs."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from opscope.cli import options, terminal
from opscope.support.errors import OpscopeError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


@click.command(short_help="Open a graph in the browser; `opscope FILE` does the same.")
@options.view
@options.source
def view(file: str, **view: Any) -> None:
    """Open the graph in FILE in the browser, as one offline page, and print the page's path.

    \b
      opscope model.onnx
      opscope view model.onnx --mark op:Softmax
    """
    from opscope.api import drawing
    from opscope.support import files

    with terminal.progress(f"Drawing {file}"):
        page = drawing.draw(file, **view).bytes("html")
    path = _new_folder() / f"{Path(file).name.partition('.')[0].strip('-') or 'graph'}.html"
    files.write_all({path: page})
    terminal.emit(terminal.links([path]))
    if _has_a_display():
        import webbrowser

        if not webbrowser.open(path.as_uri()):
            terminal.say("warning", "found no browser; open the page yourself, or set BROWSER")


class ViewByDefault(click.Group):
    """The command group, which takes a first word that looks like a file as a file to view."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in self.commands and _looks_like_a_file(args[0]):
            args = ["view", *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """Return the commands that fit, or else files, since a shell offers only one kind."""
        commands = super().shell_complete(ctx, incomplete)
        return commands or options.FILE.shell_complete(ctx, self.params[0], incomplete)


def _looks_like_a_file(word: str) -> bool:
    is_a_path = any(mark in word for mark in "./\\") or os.path.lexists(word)
    return word == "-" or (is_a_path and not word.startswith("-"))


def _new_folder() -> Path:
    """Return a new temporary folder that only its owner can read."""
    import tempfile

    try:
        return Path(tempfile.mkdtemp(prefix="opscope-"))
    except OSError as error:
        raise OpscopeError(
            f"cannot make a temporary folder ({error.strerror}); set TMPDIR"
        ) from None


def _has_a_display() -> bool:
    """Return whether there is a screen. Without one, `webbrowser` would start a text browser."""
    if any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return True
    return sys.platform in ("darwin", "win32") and not os.environ.get("SSH_CONNECTION")
