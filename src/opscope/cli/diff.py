"""`opscope diff`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import git, options, terminal


@click.command(short_help="Explain what changed between two graphs.")
@options.outputs("An .html page, a .md, .json or .txt report, or a picture such as .svg.")
@options.as_json
@click.option(
    "--ignore",
    metavar="RULE",
    multiple=True,
    help="Leave out an attribute (attr:NAME), or the ops that match a query. May be repeated.",
)
@click.option(
    "--weights/--no-weights",
    default=None,
    help="Insist on comparing the contents of weights, or compare the structure alone.  "
    "[default: compare those that can be had]",
)
@click.option("--cost", is_flag=True, help="Also say what each rewrite saves.")
@options.dims
@options.look
@options.engine
@options.input_format
@click.option(
    "--step",
    metavar="N|PASS",
    multiple=True,
    help="Of two logs, this dump. Give it twice for one of each.  [default: the last]",
)
@click.argument("old", type=options.FILE)
@click.argument("new", metavar="NEW", type=options.FILE, required=False)
@click.argument("from_git", metavar="", nargs=-1)
def diff(
    old: str,
    new: str | None,
    from_git: tuple[str, ...],
    outputs: tuple[Path, ...],
    format: str | None,
    as_json: bool,
    step: tuple[str, ...],
    **rest: Any,
) -> int:
    """Explain how the graph in NEW differs from that in OLD. The exit status is 1 if it does.

    It also works as git's external diff driver, and then always exits with 0.

    \b
      opscope diff model.onnx optimized.onnx
      opscope diff model.onnx optimized.onnx -o changes.svg -o comment.md
      opscope diff model.onnx optimized.onnx --cost
      opscope diff expected.pt2 actual.pt2 --ignore op:detach --ignore attr:device
      opscope diff passes.log passes.log --step 0 --step 3
    """
    from opscope.api import diffing, inputs
    from opscope.api.output import known_format
    from opscope.cli.outputs import Outputs

    arguments = [old] if new is None else [old, new, *from_git]
    if git.is_calling(arguments):
        if outputs:
            raise click.UsageError("Under git, the report goes to standard output; leave out -o.")
        format = known_format(
            format or ("json" if as_json else terminal.text_format()), diffing.Diff
        )
        git.report(arguments, format, rest | {"step": step})
        return 0
    if len(arguments) != 2:
        raise click.UsageError(f"Give two graphs, OLD and NEW, not {len(arguments)}.")
    wanted = Outputs(outputs, format, diffing.Diff, inputs.of_models(old, new))
    with terminal.progress(f"Comparing {old} with {new}") as stage:
        result = diffing.diff(old, new, step=step, **rest)
        piped = wanted.write(result, stage)
    wanted.report(result, piped, as_json)
    return 0 if result.same else terminal.DIFFERENT
