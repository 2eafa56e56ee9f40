"""`opscope memory`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal


@click.command(short_help="Say what is in memory at the peak, and what would make it fit.")
@options.outputs("A .md, .json or .txt report, the timeline as .svg or .png, or an .html page.")
@options.as_json
@click.option(
    "--checkpoint", metavar="QUERY", multiple=True, help="Forecast recomputing these modules."
)
@click.option("--budget", metavar="SIZE", help="What it must fit in, such as 24GiB.")
@click.option("--full", is_flag=True, help="List every module and tensor.")
@options.title
@options.theme
@options.source
def memory(
    file: str, outputs: tuple[Path, ...], format: str | None, as_json: bool, **rest: Any
) -> int:
    """Say what is alive at the peak of the graph in FILE, by category, module and tensor.

    The exit status is 1 if it does not fit in --budget.

    \b
      opscope memory step.json
      opscope memory step.json --checkpoint mlp -o timeline.svg
      opscope memory dynamic.onnx --budget 2GB
    """
    from opscope.api import memory_use
    from opscope.cli.outputs import Outputs

    wanted = Outputs(outputs, format, memory_use.Memory, options.inputs_of([file], rest))
    with terminal.progress(f"Reading {file}") as stage:
        result = memory_use.memory(file, **rest)
        piped = wanted.write(result, stage)
    wanted.report(result, piped, as_json)
    return int(not result.fits)
