"""`opscope diff`."""

import sys
from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal

_DIFFERENT = 1


@click.command(short_help="Explain what changed between two graphs.")
@options.outputs("A .md, .json or .txt report, or a .svg, .png, .pdf, .dot or .mmd picture.")
@options.as_json
@click.option(
    "--ignore",
    metavar="RULE",
    multiple=True,
    help="Leave out an attribute (attr:NAME), or the ops that match a query. May be repeated.",
)
@click.option("--weights", is_flag=True, help="Also compare the contents of large weights.")
@options.look
@options.engine
@options.input_format
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE)
def diff(
    old: str, new: str, outputs: tuple[Path, ...], format: str | None, as_json: bool, **rest: Any
) -> int:
    """Explain how the graph in NEW differs from that in OLD. The exit status is 1 if it does.

    \b
      opscope diff model.onnx optimized.onnx
      opscope diff model.onnx optimized.onnx -o changes.svg -o comment.md
      opscope diff expected.pt2 actual.pt2 --ignore op:detach --ignore attr:device
    """
    from opscope import diffing
    from opscope.cli.outputs import Outputs

    wanted = Outputs(outputs, format, diffing.Diff)
    with terminal.progress(f"Comparing {old} with {new}") as stage:
        result = diffing.diff(old, new, **rest)
        piped = wanted.write(result, stage)
    if piped or as_json:
        terminal.emit(piped or result.text("json"))
    else:
        terminal.emit(
            result.text("ansi" if terminal.is_fancy(sys.stdout) else "txt") + wanted.links()
        )
    return 0 if result.same else _DIFFERENT
