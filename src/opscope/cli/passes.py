"""`opscope passes`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal, verify, workers


@click.command(short_help="Follow a graph through a compiler's passes.")
@options.outputs("An .html page with a timeline, or a .json or .txt report.")
@options.as_json
@click.option(
    "--blame",
    metavar="QUERY",
    help="Which passes made, changed or removed these ops. Quote a query of several terms.",
)
@click.option(
    "--graph",
    metavar="NAME",
    help="Of several graphs in the dumps, this one.  [default: the main one of the latest run]",
)
@click.option("--full", is_flag=True, help="List every step and every rewrite.")
@click.option(
    "--no-weights", "weights", flag_value=False, default=True, help="Compare the structure alone."
)
@click.option("--cost", is_flag=True, help="Also give the counted cost at each step.")
@click.option("--verify", is_flag=True, help="Find the first pass that changes the numbers.")
@verify.inputs
@options.dims
@options.on
@verify.rtol
@verify.atol
@options.look
@workers.jobs
@options.input_format
@click.argument("paths", metavar="PATH...", type=options.FILE, nargs=-1, required=True)
def passes(
    paths: tuple[str, ...],
    outputs: tuple[Path, ...],
    format: str | None,
    as_json: bool,
    jobs: int | None,
    **rest: Any,
) -> int:
    """Tell what each pass did to the graph in a folder of dumps, a list of files or a log.

    With --blame, the exit status is 1 if no op matches; with --verify, if the numbers change.

    \b
      opscope passes dumps/
      opscope passes dumps/ --blame op:fc
      opscope passes dumps/ -o passes.html
      opscope passes xla_dump/ --graph jit_attend --json
      opscope passes exported.onnx simplified.onnx quantized.onnx
      opscope passes exported.onnx simplified.onnx optimized.onnx --verify
    """
    from opscope.api import inputs, series
    from opscope.cli.outputs import Outputs

    wanted = Outputs(outputs, format, series.Passes, inputs.of_series(*paths, rest["inputs"]))
    with terminal.progress("Looking for dumps") as stage, workers.pool(jobs) as executor:
        result = series.passes(
            paths,
            executor=executor,
            progress=lambda done, total: stage(f"Comparing dumps: {done:,} of {total:,}"),
            **rest,
        )
        piped = wanted.write(result, stage)
    wanted.report(result, piped, as_json)
    if result.wrong_step:
        return terminal.DIFFERENT
    return terminal.NOT_FOUND if rest["blame"] is not None and not result.histories else 0
