"""`opscope.draw`: from anything loadable to a picture in any format."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from opscope import collector, files
from opscope.analysis.query import find, find_values
from opscope.analysis.selection import select
from opscope.analysis.slicing import cut_out
from opscope.errors import OpscopeError, warn
from opscope.ir import Model, storage
from opscope.readers import load
from opscope.scene.boxes import Marks
from opscope.scene.compose import compose
from opscope.scene.options import Depth, Detail, Engine, Options, StyleName, ThemeName
from opscope.scene.picture import Picture, arrange
from opscope.scene.scene import Scene
from opscope.words import quoted
from opscope.writers import dot, mermaid, pdf, png, svg, text

Destination = str | os.PathLike[str] | IO[Any]


class Drawing:
    """What `draw` returns. It is laid out when first needed, and only once."""

    def __init__(self, model: Model, options: Options, marks: Marks) -> None:
        self._model, self._options, self._marks = model, options, marks

    def text(self, format: str = "txt") -> str:
        """The drawing as svg, dot, mmd, json, txt, or ansi (txt with colours)."""
        content = self._render(format)
        if not isinstance(content, str):
            raise OpscopeError(f"{format} is not text; use bytes() or save()")
        return content

    def bytes(self, format: str) -> bytes:
        """The drawing in any format, png and pdf included."""
        content = self._render(format)
        return content.encode() if isinstance(content, str) else content

    def save(self, destination: Destination, format: str | None = None) -> None:
        """Write to a path or an open file. The format defaults to the name's extension."""
        if isinstance(destination, str | os.PathLike):
            path = Path(destination)
            files.check_writable(path)
            files.write_all({path: self.bytes(format or format_of(path))})
            return
        format = format or format_of(Path(str(getattr(destination, "name", "<file>"))))
        is_text = isinstance(destination, io.TextIOBase) or hasattr(destination, "encoding")
        destination.write(self.text(format) if is_text else self.bytes(format))

    def __str__(self) -> str:
        return self.text()

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"image/svg+xml": self.text("svg")}

    def _render(self, format: str) -> "_Content":
        with collector.paused():
            return _WRITERS[known_format(format)](self)

    @cached_property
    def _scene(self) -> Scene:
        return compose(self._model, self._options, self._marks)

    @cached_property
    def _picture(self) -> Picture:
        return arrange(self._scene, self._options.engine)


_Content = str | bytes
_WRITERS: dict[str, Callable[[Drawing], _Content]] = {
    "svg": lambda drawing: svg.write(drawing._picture),
    "png": lambda drawing: png.write(drawing._picture),
    "pdf": lambda drawing: pdf.write(drawing._picture),
    "dot": lambda drawing: dot.write(drawing._scene),
    "mmd": lambda drawing: mermaid.write(drawing._scene),
    "json": lambda drawing: storage.encode(drawing._model).decode(),
    "txt": lambda drawing: text.write(drawing._scene),
    "ansi": lambda drawing: text.write(drawing._scene, colour=True),
}
_OTHER_NAMES = {"gv": "dot", "mermaid": "mmd", "text": "txt"}


def known_format(name: str) -> str:
    format = _OTHER_NAMES.get(name.lower(), name.lower())
    if format not in _WRITERS:
        raise OpscopeError(f"unknown output format {quoted(name)}; use {', '.join(_WRITERS)}")
    return format


def format_of(path: Path) -> str:
    try:
        return known_format(path.suffix[1:])
    except OpscopeError:
        endings = ", ".join(f".{format}" for format in _WRITERS)
        raise OpscopeError(f"{path}: unknown output format; end the name in {endings}") from None


def draw(
    source: object,
    output: Destination | None = None,
    *,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    format: str | None = None,
    style: StyleName = "model",
    depth: Depth = None,
    detail: Detail = "normal",
    scope: str | None = None,
    around: str | None = None,
    radius: int = 3,
    from_: str | None = None,
    to: str | None = None,
    mark: str | None = None,
    title: str = "",
    theme: ThemeName = "light",
    engine: Engine = "opscope",
    input_format: str | None = None,
) -> Drawing:
    """Draw a model, or anything that `load` reads, and save it if `output` is given.

    The options are those of the `opscope draw` command; `from_` is its `--from`.
    """
    options = Options(
        style=style, depth=depth, detail=detail, title=title, theme=theme, engine=engine
    )
    model = load(source, args=args, kwargs=kwargs, input_format=input_format)
    marked: set[int] = set()
    marked_values: set[int] = set()
    with collector.paused():
        if scope or around or from_ or to:
            chosen, marked = select(
                model, scope=scope, around=around, radius=radius, start=from_, end=to
            )
            model = cut_out(model, chosen)
        if mark:
            if not (found := find(model, mark)):
                warn(f"nothing to mark: no op matches {quoted(mark)}")
            marked |= {node.id for node in found}
            marked_values = {value.id for value in find_values(model, mark)}
    drawing = Drawing(model, options, Marks(marked, marked_values))
    if output is not None:
        drawing.save(output, format)
    return drawing
