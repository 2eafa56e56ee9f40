"""The `opscope` command. Commands import their work late, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from opscope.cli import options, terminal
from opscope.cli.comms import comms
from opscope.cli.cost import cost
from opscope.cli.diff import diff
from opscope.cli.draw import draw, show
from opscope.cli.extract import extract
from opscope.cli.memory import memory
from opscope.cli.passes import passes
from opscope.cli.record import record
from opscope.cli.reduce import reduce
from opscope.cli.repair import repair
from opscope.cli.report import find, info
from opscope.cli.verify import verify
from opscope.cli.view import ViewByDefault, view
from opscope.support import process
from opscope.support.errors import OpscopeError, OpscopeWarning

_QUESTIONS = {
    "What is this model?": (view, draw, show, info, find),
    "What changed, and which pass did that?": (diff, passes, record),
    "Where do the time, the memory and the traffic between devices go?": (cost, memory, comms),
    "Where do the numbers go wrong, and how do I get them back?": (verify, repair),
    "What is the smallest model that shows this bug?": (extract, reduce),
}


class _ByQuestion(ViewByDefault):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for question, commands in _QUESTIONS.items():
            formatter.write(f"\n{question}\n")
            with formatter.indentation():
                formatter.write_dl([(f"{it.name:{width}}", it.short_help or "") for it in commands])


@click.group(
    cls=_ByQuestion,
    commands=[command for commands in _QUESTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="opscope", message="%(package)s %(version)s")
def opscope() -> None:
    """Draw, search and diff ML computation graphs.

    \b
      opscope model.onnx
      opscope diff model.onnx optimized.onnx
      opscope cost model.onnx --run
    """


for _command in opscope.commands.values():
    if _command is not record:  # its time is the script's
        options.timings(_command)


def main() -> NoReturn:
    process.claim()
    signal.signal(signal.SIGTERM, _terminate)
    terminal.fill_closed_streams()
    gc.disable()  # see `collector`
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # the first to be registered runs last
    statuses.append(run(sys.argv[1:]))
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """End a finished command without freeing its graphs and modules, which can take seconds."""
    for status in statuses:
        terminal.flush()
        os._exit(status)


def _terminate(number: int, _: object) -> NoReturn:
    """End by an exception, on whose way out children are stopped and temporary files go."""
    sys.exit(128 + number)


def run(arguments: Sequence[str]) -> int:
    """Run the command with these arguments, and return its exit status."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", OpscopeWarning)
        warnings.showwarning = lambda message, *_, **__: terminal.say("warning", str(message))
        return _run(arguments)


def _run(arguments: Sequence[str]) -> int:
    try:
        return int(opscope.main(arguments, "opscope", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "opscope"
        terminal.say("error", f"{error.format_message()} See: {command} --help")
    except (OpscopeError, OSError) as error:  # OSError: from printing the help
        terminal.say("error", str(error))
    except MemoryError:
        terminal.say("error", "out of memory; show less with --depth, --scope or --around")
    except click.Abort:
        return terminal.INTERRUPTED
    except terminal.PipeClosedError:
        return terminal.PIPE_CLOSED
    return terminal.TROUBLE
