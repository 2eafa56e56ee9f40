"""The files and the stream that `-o` and `-T` ask for."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from opscope.api.inputs import Inputs
from opscope.api.output import Output, format_of, known_format
from opscope.cli import terminal
from opscope.support import collector, files


class Outputs:
    """The outputs of a command. They are checked before the work, so a bad one fails at once."""

    def __init__(
        self, paths: Sequence[Path], format: str | None, kind: type[Output], inputs: Inputs
    ) -> None:
        format = format and known_format(format, kind)
        named = [path for path in paths if str(path) != "-"]
        self.piped_format = format if not paths or len(named) < len(paths) else None
        if self.piped_format in ("png", "pdf") and sys.stdout.isatty():
            raise click.UsageError(f"A terminal cannot show {format}; redirect it or use -o.")
        inputs.protect_from(named)
        self.formats = {path: format or format_of(path, kind) for path in named}
        for path in named:
            files.check_writable(path)

    def write(self, result: Output, stage: Callable[[str], None]) -> bytes | None:
        """Write the files, and return what is to go to stdout."""
        contents = {}
        collector.abandon(result)
        for path, format in self.formats.items():
            stage(f"Drawing {path}")
            contents[path] = result.bytes(format)
        stage("Drawing")
        piped = result.bytes(self.piped_format) if self.piped_format else None
        files.write_all(contents)
        return piped

    def report(self, result: Output, piped: bytes | None, as_json: bool) -> None:
        """Print what `write` returned, or else the result's own words and the files' paths."""
        if piped or as_json:
            terminal.emit(piped or result.text("json"))
        else:
            terminal.emit(result.text(terminal.text_format()) + terminal.links(self.formats))
