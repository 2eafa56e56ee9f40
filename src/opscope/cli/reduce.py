"""`opscope reduce`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal, verify


@click.command(short_help="Shrink a model while a command still fails on it.")
@click.option(
    "-o",
    "--output",
    metavar="SMALL.onnx",
    required=True,
    type=click.Path(path_type=Path, readable=False),
    help="The smallest failing model so far. Its inputs go to SMALL.inputs.npz.",
)
@click.option("--match", metavar="REGEX", help="What the command's output must still hold.")
@click.option(
    "--timeout", type=float, default=300, metavar="SECONDS", help="For each run.  [default: 300]"
)
@options.as_json
@verify.inputs
@options.dims
@click.argument("file", type=options.FILE)
@click.argument("command", metavar="-- COMMAND [ARGS]...", nargs=-1, required=True)
def reduce(file: str, command: tuple[str, ...], output: Path, as_json: bool, **rest: Any) -> int:
    """Remove ops from FILE for as long as COMMAND fails with the same exit status or signal.

    In the command, {} stands for the candidate and {inputs} for the values that reach it.

    \b
      opscope reduce model.onnx -o small.onnx --match 'no kernel' -- python compile.py {}
    """
    from opscope.api import reducing

    with terminal.progress(f"Reducing {file}"):
        result = reducing.reduce(file, output, command, **rest)
    terminal.emit(result.text("json" if as_json else terminal.text_format()))
    if not as_json:
        terminal.emit(terminal.links(result.paths))
    return 0
