"""What `draw`, `diff` and `passes` return have in common: any format, to any destination."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, ClassVar, Self

from opscope.api.inputs import Inputs
from opscope.scene.options import Options
from opscope.support import collector, files
from opscope.support.errors import OpscopeError
from opscope.support.phases import phase
from opscope.support.words import quoted
from opscope.writers.reports.document import Block, as_markdown, as_text

Destination = files.AnyPath | IO[Any]
_Content = str | bytes
Writers = dict[str, Callable[[Any], _Content | Iterator[str]]]
"""For each format, what returns its content, whole or in pieces."""

_OTHER_NAMES = {"htm": "html", "gv": "dot", "mermaid": "mmd", "text": "txt", "markdown": "md"}


def report_writers(blocks: Callable[[Any], Iterable[Block]]) -> Writers:
    """Return the writers of the report that an output has, as text and as Markdown."""
    return {
        "txt": lambda output: as_text(blocks(output)),
        "ansi": lambda output: as_text(blocks(output), colour=True),
        "md": lambda output: as_markdown(blocks(output)),
    }


class Output:
    _writers: ClassVar[Writers]

    def __init__(self, options: Options) -> None:
        self._options, self._inputs = options, Inputs()

    def text(self, format: str = "txt") -> str:
        """Return the result as text.

        Args:
            format: Any of the result's formats but png and pdf.

        Raises:
            OpscopeError: The format is unknown, or is not text.
        """
        content = self._render(format, "".join)
        if not isinstance(content, str):
            raise OpscopeError(f"{format} is not text; use bytes() or save()")
        return content

    def bytes(self, format: str) -> bytes:
        """Return the result as the contents of a file.

        Args:
            format: Any of the result's formats, such as "png".

        Raises:
            OpscopeError: The format is unknown, or the picture is too large for it.
        """
        content = self._render(format, _encoded)
        return content.encode() if isinstance(content, str) else content

    def save(self, destination: Destination, format: str | None = None) -> None:
        """Write the result, whole or not at all.

        Args:
            destination: A path or an open file.
            format: The format to write. By default the destination's extension gives it.

        Raises:
            OpscopeError: The format is unknown, or the path is an input or cannot be written.
        """
        if isinstance(destination, str | os.PathLike):
            path = Path(destination)
            self._inputs.protect_from([path])
            files.check_writable(path)
            files.write_all({path: self.bytes(format or format_of(path, type(self)))})
            return
        format = format or format_of(Path(str(getattr(destination, "name", "<file>"))), type(self))
        is_text = isinstance(destination, io.TextIOBase) or hasattr(destination, "encoding")
        destination.write(self.text(format) if is_text else self.bytes(format))

    def __str__(self) -> str:
        return self.text()

    def _deliver(self, inputs: Inputs, output: Destination | None, format: str | None) -> Self:
        """Remember the files that `save` must spare, and save if there is an `output`."""
        self._inputs = inputs
        if output is not None:
            self.save(output, format)
        return self

    def _framed_page(self, fallback: str = "txt") -> str:
        """Return the page for a notebook, with its "svg" or "txt" for one that is not trusted."""
        from opscope.writers.html.document import framed, still_picture, still_text

        still = still_picture if fallback == "svg" else still_text
        return framed(self.text("html"), still(self.text(fallback)))

    @phase("writing")
    def _render(self, format: str, gather: Callable[[Iterator[str]], _Content]) -> _Content:
        with collector.paused():
            content = self._writers[known_format(format, type(self))](self)
            return gather(content) if isinstance(content, Iterator) else content


def _encoded(pieces: Iterator[str]) -> bytes:
    """Encode piece by piece, as the whole text would take twice the memory of its bytes."""
    buffer = io.BytesIO()
    buffer.writelines(map(str.encode, pieces))
    return buffer.getvalue()


def file_name(source: object) -> str:
    """Return a file's name without its folder, which may be private; else an empty string."""
    return Path(source).name if isinstance(source, str | os.PathLike) and source != "-" else ""


def known_format(name: str, kind: type[Output]) -> str:
    format = _OTHER_NAMES.get(name.lower(), name.lower())
    if format not in kind._writers:
        raise OpscopeError(f"unknown output format {quoted(name)}; use {', '.join(kind._writers)}")
    return format


def format_of(path: Path, kind: type[Output]) -> str:
    try:
        return known_format(path.suffix[1:], kind)
    except OpscopeError:
        endings = ", ".join(f".{format}" for format in kind._writers)
        raise OpscopeError(f"{path}: unknown output format; end the name in {endings}") from None
