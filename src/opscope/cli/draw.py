"""`opscope draw` and `opscope show`."""

import sys
from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal


@click.command(short_help="Write a picture of a graph.")
@options.outputs("A .svg, .png, .pdf, .dot, .mmd, .json or .txt file.")
@options.view
@options.engine
@options.source
def draw(file: str, outputs: tuple[Path, ...], format: str | None, **view: Any) -> None:
    """Write a picture of the graph in FILE ("-" is standard input).

    \b
      opscope draw model.onnx -o model.svg -o model.png
      opscope draw model.onnx --scope layers.3 --depth all -o layer.pdf
      opscope draw model.onnx --around op:Softmax --radius 2 -T mmd
    """
    from opscope import drawing
    from opscope.cli.outputs import Outputs

    wanted = Outputs(outputs, format, drawing.Drawing)
    if not wanted.formats and not wanted.piped_format:
        raise click.UsageError("Say what to write, with -o picture.svg or -T svg.")
    with terminal.progress(f"Reading {file}") as stage:
        piped = wanted.write(drawing.draw(file, **view), stage)
    terminal.emit(piped or wanted.links())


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
