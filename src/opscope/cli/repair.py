"""`opscope repair`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal, verify


@click.command(short_help="Put float ops back until a quantized model is good enough.")
@options.outputs(
    "The repaired .onnx; also a .md, .json or .txt report, or an .svg, .png or .pdf plot."
)
@options.as_json
@verify.inputs
@verify.require
@options.dims
@options.theme
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE)
def repair(
    old: str, new: str, outputs: tuple[Path, ...], format: str | None, as_json: bool, **rest: Any
) -> int:
    """Put OLD's ops back into NEW, in the fewest places with which it meets the requirement.

    NEW is a quantized, float16 or optimised form of the ONNX model OLD. The exit status is 1 if
    the requirement cannot be met.

    \b
      opscope repair model.onnx quantized.onnx -o fixed.onnx --inputs samples/ --require 'kl<0.05'
      opscope repair model.onnx optimized.onnx -o fixed.onnx -o report.md
    """
    from opscope.api import repairing
    from opscope.api.inputs import of_models
    from opscope.cli.outputs import Outputs

    models = [path for path in outputs if path.suffix.lower() == ".onnx"]
    if len(models) != 1:
        raise click.UsageError("Name the one repaired model, as in -o fixed.onnx.")
    reports = [path for path in outputs if path not in models]
    wanted = Outputs(reports, format, repairing.Repair, of_models(old, new, rest["inputs"]))
    with terminal.progress(f"Repairing {new}") as stage:
        result = repairing.repair(old, new, models[0], **rest)
        piped = wanted.write(result, stage)
    wanted.report(result, piped, as_json)
    if not (piped or as_json):
        terminal.emit(terminal.links(result.paths))
    return 0 if result.met else terminal.DIFFERENT
