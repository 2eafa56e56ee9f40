"""Arguments and options that mean the same in every command."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from opscope.cli import terminal
from opscope.scene import options

if TYPE_CHECKING:
    from opscope.api.inputs import Inputs

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _all_of(*decorators: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def choice(name: str, literal: Any, default: str, help: str) -> Callable[[_Command], _Command]:
    choices = click.Choice(get_args(literal))
    return click.option(name, type=choices, default=default, show_default=True, help=help)


def _print_timings(context: click.Context, parameter: click.Parameter, is_wanted: bool) -> None:
    if is_wanted and not context.resilient_parsing:
        context.with_resource(terminal.timings())


timings = click.option(
    "--timings",
    is_flag=True,
    expose_value=False,
    callback=_print_timings,
    help="Print the time of each phase to standard error.",
)


def _theme(context: click.Context, parameter: click.Parameter, given: str) -> str:
    is_default = context.get_parameter_source("theme") is click.core.ParameterSource.DEFAULT
    return options.DEFAULT_THEME if is_default else given


def _depth(context: click.Context, parameter: click.Parameter, given: str | None) -> options.Depth:
    if given is None or given == "all":
        return given  # type: ignore[return-value]
    if not given.isdecimal():
        raise click.BadParameter("give a number from 0 up, or 'all'.")
    return int(given)


def _dims(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> dict[str, int]:
    pairs = [text.rpartition("=") for text in given]
    if not all(name and size.isdecimal() and len(size) < 20 for name, _, size in pairs):
        raise click.BadParameter("give a name and a whole number, such as batch=1.")
    return {name: int(size) for name, _, size in pairs}


def outputs(kinds: str) -> Callable[[_Command], _Command]:
    return _all_of(
        click.option(
            "-o",
            "--output",
            "outputs",
            metavar="OUT",
            multiple=True,
            type=click.Path(path_type=Path, readable=False),
            help=f"{kinds} May be repeated.",
        ),
        click.option(
            "-T", "format", metavar="FORMAT", help="The format; without -o, write it to stdout."
        ),
    )


FILE = click.Path(allow_dash=True, readable=False)

input_format = click.option(
    "--input-format", metavar="NAME", help="Skip detection and use this reader."
)
step = click.option(
    "--step",
    metavar="N|PASS",
    help="Of a log, this dump, as `opscope passes` lists it.  [default: the last]",
)
dims = click.option(
    "--dim",
    "dims",
    metavar="NAME=N",
    multiple=True,
    callback=_dims,
    help="A number for a symbolic size, such as batch=1. May be repeated.",
)
source = _all_of(click.argument("file", type=FILE), input_format, step, dims)
engine = choice("--engine", options.Engine, "opscope", "Who lays the picture out.")

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

title = click.option("--title", default="", help="A heading.")
theme = click.option(
    "--theme",
    type=click.Choice(get_args(options.ThemeName)),
    default="light",
    callback=_theme,
    help="The colours. By default a picture is light, and the page follows the system.",
)
fit = click.option(
    "--fit",
    metavar="slide|page|WxH|none",
    help="Wrap the picture, and close groups, until it fits.  [default: 3,000 pt and 1:3]",
)

slices = _all_of(
    click.option("--scope", metavar="PATH", help="Only this module, such as layers.3.mlp."),
    click.option("--around", metavar="QUERY", help="Only what is near these ops."),
    click.option(
        "--radius",
        type=click.IntRange(0),
        metavar="N",
        default=3,
        help="How many ops away --around reaches.  [default: 3]",
    ),
    click.option("--from", "from_", metavar="QUERY", help="Only what these ops lead to."),
    click.option("--to", metavar="QUERY", help="Only what leads to these ops."),
)

on = click.option(
    "--on",
    metavar="RUNTIME[:DEVICE]",
    help="Run it as onnxruntime, openvino or litert does by default, with its optimisations on.",
)

timing = _all_of(
    click.option(
        "--profile",
        metavar="FILE",
        type=click.Path(readable=False),
        help="The times of ops, from ONNX Runtime, PyTorch, XLA or TFLite, or a CSV.",
    ),
    click.option(
        "--optimized",
        metavar="FILE",
        type=click.Path(readable=False),
        help="The optimised graph that the profile is of.",
    ),
    click.option("--run", is_flag=True, help="Time an ONNX, OpenVINO or TFLite model here."),
    on,
    click.option(
        "--inputs",
        metavar="FILE",
        type=click.Path(readable=False),
        help="The inputs of that run, as .npz or safetensors.  [default: seeded random ones]",
    ),
)

look = _all_of(
    choice("--style", options.StyleName, "model", "The look."),
    choice("--detail", options.Detail, "normal", "Full adds names and attributes."),
    title,
    theme,
    click.option("--no-source", is_flag=True, help="Leave out the files and lines that made ops."),
)

view = _all_of(
    look,
    click.option(
        "--depth",
        metavar="N|all",
        callback=_depth,
        help="Open N levels of groups, or every group and repeat.  [default: about 150 boxes]",
    ),
    slices,
    click.option("--hide", metavar="QUERY", help="Leave these ops out, and bridge over them."),
    fit,
    click.option(
        "--direction",
        type=click.Choice(get_args(options.Direction)),
        help="Which way the flow runs.  [default: down]",
    ),
    click.option("--mark", metavar="QUERY", help="Highlight these ops."),
    click.option(
        "--heat",
        metavar="MEASURE|CSV",
        help="Colour by flops, params, memory, held, comms, time, device, or a CSV of numbers.",
    ),
    timing,
)


def inputs_of(files: Iterable[str], given: Mapping[str, Any]) -> "Inputs":
    """Return the files that a command reads: these models, and those that its options name."""
    from opscope.api.inputs import FILE_OPTIONS, of_models

    return of_models(*files, *map(given.get, FILE_OPTIONS))
