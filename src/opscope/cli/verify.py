"""`opscope verify`."""

from pathlib import Path
from typing import Any

import click

from opscope.cli import options, terminal

inputs = click.option(
    "--inputs",
    metavar="X.npz|DIR",
    type=click.Path(readable=False),
    help="The inputs by name, in an .npz or safetensors file, or a folder of such samples.  "
    "[default: seeded and random]",
)
require = click.option(
    "--require",
    metavar="EXPR",
    multiple=True,
    help="What is good enough: 'kl<0.05', 'top1>=0.95', 'logits:error<0.01' or 'cosine>0.999'.",
)
rtol = click.option(
    "--rtol", type=float, metavar="R", help="The relative error to allow.  [default: by dtype]"
)
atol = click.option(
    "--atol", type=float, metavar="A", help="The error to allow besides.  [default: by dtype]"
)


@click.command(short_help="Find the op at which the numbers go wrong.")
@options.outputs("A .md, .json or .txt report, a picture, a page, or a folder for slices.")
@options.as_json
@inputs
@options.dims
@options.on
@require
@rtol
@atol
@options.look
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE, required=False)
def verify(
    old: str,
    new: str | None,
    outputs: tuple[Path, ...],
    format: str | None,
    as_json: bool,
    **rest: Any,
) -> int:
    """Run two models on the same inputs, and name the ops of NEW that give other results.

    Each is an ONNX, OpenVINO or TFLite file, or the tensors that another runtime computed for the
    other. With one model, name the ops that make NaN or infinity, or with --on those that the
    runtime gets wrong. The exit status is 1 if something is wrong.

    \b
      opscope verify model.onnx optimized.onnx
      opscope verify model.onnx quantized.onnx --inputs batch.npz -o errors.html
      opscope verify model.onnx quantized.onnx --inputs samples/ --require 'kl<0.05'
      opscope verify model.onnx optimized.onnx -o bug_report/
      opscope verify model.onnx model.xml
      opscope verify model.onnx --on openvino
      opscope verify model.onnx tensorrt_values.npz
      opscope verify model.onnx
    """
    from opscope.api import verifying
    from opscope.api.inputs import of_models
    from opscope.cli.outputs import Outputs

    folders = [path for path in outputs if verifying.is_folder(path, format)]
    named = [path for path in outputs if path not in folders]
    wanted = Outputs(named, format, verifying.Verification, of_models(old, new, rest["inputs"]))
    with terminal.progress(f"Running {old}" + (f" and {new}" if new else "")) as stage:
        result = verifying.verify(old, new, **rest)
        for folder in folders:
            stage(f"Cutting out the culprits for {folder}")
            result.save(folder)
        piped = wanted.write(result, stage)
    wanted.report(result, piped, as_json)
    if not (piped or as_json):
        terminal.emit(terminal.links(folders))
    return 0 if result.agree else terminal.DIFFERENT
