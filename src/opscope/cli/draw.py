"""`opscope draw` and `opscope show`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal, workers
from opscope.support import collector


@click.command(short_help="Write a picture of a graph.")
@options.outputs("An .html, .svg, .png, .pdf, .dot, .mmd, .json or .txt file, or a folder.")
@options.view
@options.engine
@click.argument("file", metavar="FILE...", type=options.FILE, nargs=-1, required=True)
@options.input_format
@options.step
@options.dims
@workers.jobs
def draw(
    file: tuple[str, ...],
    outputs: tuple[Path, ...],
    format: str | None,
    jobs: int | None,
    **view: Any,
) -> int:
    """Write a picture of the graph in FILE ("-" is standard input), or of each of several.

    \b
      opscope draw model.onnx -o model.svg -o model.png
      opscope draw model.onnx --scope layers.3 --depth all -o layer.pdf
      opscope draw model.onnx --around op:Softmax --radius 2 -T mmd
      opscope draw seeds/*/graph.dot -o pictures -T png
    """
    from opscope.api import drawing
    from opscope.cli.outputs import Outputs

    if len(file) > 1 or (len(outputs) == 1 and outputs[0].is_dir()):
        return _draw_into_folder(file, outputs, format or "svg", jobs, view)
    wanted = Outputs(outputs, format, drawing.Drawing, options.inputs_of(file, view))
    if not wanted.formats and not wanted.piped_format:
        raise click.UsageError("Say what to write, with -o picture.svg or -T svg.")
    with terminal.progress(f"Reading {file[0]}") as stage:
        piped = wanted.write(drawing.draw(file[0], **view), stage)
    terminal.emit(piped or terminal.links(wanted.formats))
    return 0


def _draw_into_folder(
    sources: tuple[str, ...],
    outputs: tuple[Path, ...],
    format: str,
    jobs: int | None,
    view: dict[str, Any],
) -> int:
    from opscope.api.batches import draw_each

    if (
        len(outputs) != 1
        or str(outputs[0]) == "-"
        or (outputs[0].suffix and not outputs[0].is_dir())
    ):
        raise click.UsageError("Several files need one folder, such as -o pictures -T png.")
    if "-" in sources:
        raise click.UsageError("Standard input has no name to give a picture in a folder.")
    with terminal.progress("Drawing") as stage, workers.pool(jobs) as executor:

        def progress(done: int, total: int) -> None:
            stage(f"Drawing: {done:,} of {total:,}")

        written, errors = draw_each(sources, outputs[0], format, executor, progress, view)
    terminal.emit(terminal.links(written))
    for error in errors:
        terminal.say("error", error)
    return terminal.TROUBLE if errors else 0


@click.command(short_help="Print a graph as folded text.")
@options.view
@options.source
def show(file: str, **view: Any) -> None:
    """Print the graph in FILE as folded, coloured text.

    \b
      opscope show model.onnx
      opscope show model.onnx --from attention_mask --to op:Softmax --depth all
    """
    from opscope.api import drawing

    with terminal.progress(f"Drawing {file}"):
        collector.abandon(result := drawing.draw(file, **view))
        text = result.text(terminal.text_format())
    terminal.emit(text)
