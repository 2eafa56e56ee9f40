"""`opscope comms`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal, workers


@click.command(short_help="List the collectives, and check that the ranks agree.")
@options.outputs("A .md, .json or .txt report, or a picture with heat, such as .svg or .html.")
@options.as_json
@click.option(
    "--against",
    metavar="PATH",
    type=click.Path(readable=False),
    help="An earlier program: list what is new or larger.",
)
@click.option("--full", is_flag=True, help="List every collective.")
@options.title
@options.theme
@options.input_format
@options.dims
@workers.jobs
@click.argument("paths", metavar="PATH...", type=options.FILE, nargs=-1, required=True)
def comms(
    paths: tuple[str, ...],
    outputs: tuple[Path, ...],
    format: str | None,
    as_json: bool,
    jobs: int | None,
    **rest: Any,
) -> int:
    """List the collectives of a compiled program, a folder of dumps or a recording, and say why.

    Several paths are ranks, which must issue the same. One of them may be the program before it
    was partitioned. The exit status is 1 if the ranks disagree, or if --against finds more.

    \b
      opscope comms step.hlo
      opscope comms step.hlo step.mlir -o comms.html
      opscope comms step.hlo --against before.hlo
      opscope comms rank0.txt rank1.txt
    """
    from opscope.api import communicating
    from opscope.api.inputs import of_series
    from opscope.cli.outputs import Outputs

    wanted = Outputs(outputs, format, communicating.Comms, of_series(*paths, rest["against"]))
    with terminal.progress(f"Reading {paths[0]}") as stage, workers.pool(jobs) as executor:

        def progress(done: int, total: int) -> None:
            stage(f"Reading: {done:,} of {total:,} ranks")

        result = communicating.comms(paths, executor=executor, progress=progress, **rest)
        piped = wanted.write(result, stage)
    wanted.report(result, piped, as_json)
    return int(not result.agree or bool(result.grown))
