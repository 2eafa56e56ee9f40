"""`opscope draw` and `opscope show`."""

import sys
from pathlib import Path
from typing import Any

import click

from opscope import files
from opscope.cli import options, terminal
from opscope.scene.options import Engine


@click.command(short_help="Write a picture of a graph.")
@click.option(
    "-o",
    "--output",
    "outputs",
    metavar="OUT",
    multiple=True,
    type=click.Path(path_type=Path, readable=False),
    help="A .svg, .png, .pdf, .dot, .mmd, .json or .txt file. May be given more than once.",
)
@click.option("-T", "format", metavar="FORMAT", help="The format; without -o, write it to stdout.")
@options.view
@options.choice("--engine", Engine, "opscope", "Who lays the picture out.")
@options.source
def draw(file: str, outputs: tuple[Path, ...], format: str | None, **view: Any) -> None:
    """Write a picture of the graph in FILE ("-" is standard input).

    \b
      opscope draw model.onnx -o model.svg -o model.png
      opscope draw model.onnx --scope layers.3 --depth all -o layer.pdf
      opscope draw model.onnx --around op:Softmax --radius 2 -T mmd
    """
    from opscope import drawing

    paths = [path for path in outputs if str(path) != "-"]
    format = format and drawing.known_format(format)
    to_stdout = not outputs or len(paths) < len(outputs)
    if to_stdout and not format:
        raise click.UsageError("Say what to write, with -o picture.svg or -T svg.")
    if to_stdout and format in ("png", "pdf") and sys.stdout.isatty():
        raise click.UsageError(f"A terminal cannot show {format}; redirect it or use -o.")
    formats = {path: format or drawing.format_of(path) for path in paths}
    for path in paths:
        files.check_writable(path)

    with terminal.progress(f"Reading {file}") as stage:
        result = drawing.draw(file, **view)
        contents = {}
        for path, its_format in formats.items():
            stage(f"Drawing {path}")
            contents[path] = result.bytes(its_format)
        files.write_all(contents)
        stage("Drawing")
        piped = result.bytes(format) if to_stdout and format else None
    terminal.emit(piped or "".join(f"{terminal.link(path)}\n" for path in contents))


@click.command(short_help="Print a graph as folded text.")
@options.view
@options.source
def show(file: str, **view: Any) -> None:
    """Print the graph in FILE as folded, coloured text.

    \b
      opscope show model.onnx
      opscope show model.onnx --from attention_mask --to op:Softmax --depth all
    """
    from opscope import drawing

    with terminal.progress(f"Reading {file}"):
        text = drawing.draw(file, **view).text("ansi" if terminal.is_fancy(sys.stdout) else "txt")
    terminal.emit(text)
