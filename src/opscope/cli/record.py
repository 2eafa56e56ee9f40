"""`opscope record`."""

import sys
from pathlib import Path

import click

from opscope.cli import options
from opscope.support.errors import OpscopeError

_KILLED_BY_SIGNAL = 128  # plus its number, as shells have it


@click.command(
    short_help="Run a script, and record what torch.compile does in it.",
    context_settings={"allow_interspersed_args": False},
)
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    type=click.Path(path_type=Path, readable=False),
    help="Where the runs go.  [default: $OPSCOPE_DUMP_DIR, or opscope_dumps]",
)
@click.argument(
    "command", metavar="-- COMMAND [ARGS]...", type=options.FILE, nargs=-1, required=True
)
def record(command: tuple[str, ...], output: Path | None) -> int:
    """Run a Python script or a launcher as it is, and dump each pass of torch.compile.

    Each worker is recorded under its rank. The exit status is the command's. Read the dumps with
    `opscope passes`, and compare the ranks with `opscope comms`.

    \b
      opscope record -- train.py --epochs 1
      opscope record -o dumps -- -m package.train
      opscope record -- torchrun --nproc-per-node 8 train.py
    """
    from opscope.recording import folders, switches

    command = _with_its_interpreter(command)
    if not switches.dumping_is_on():
        return _status_of(command, None)
    run = folders.new_run(output or switches.default_folder())
    try:
        return _status_of(command, switches.environment_to_record(run))
    finally:
        if any(run.iterdir()):
            reader = "comms" if any(run.glob("rank_*")) else "passes"
            click.echo(f"opscope: recorded; next: opscope {reader} {run}", err=True)
        else:
            run.rmdir()
            cause = "torch.compile was not called, or what it returned never ran"
            click.echo(f"opscope: nothing was recorded, as {cause}", err=True)


def _with_its_interpreter(command: tuple[str, ...]) -> tuple[str, ...]:
    import shutil

    first = command[0]
    if not first.endswith(".py") and shutil.which(first):
        return command
    if Path(first).is_file() or (first == "-m" and command[1:]):
        return sys.executable, *command
    raise OpscopeError(f"{first}: no such script; give a .py file, -m and a module, or a program")


def _status_of(command: tuple[str, ...], environment: dict[str, str] | None) -> int:
    import signal
    import subprocess

    with subprocess.Popen(command, env=environment) as child:
        handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),  # the terminal tells both
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: child.terminate()),
        }
        status = child.wait()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return status if status >= 0 else _KILLED_BY_SIGNAL - status
