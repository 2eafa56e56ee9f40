"""What the environment says about dumping, and how a recording speaks up."""

import os
import sys
from functools import cache
from pathlib import Path

from opscope.support.errors import OpscopeWarning, warn

RUN_FOLDER, STARTER = "OPSCOPE_RECORD_RUN", "OPSCOPE_RECORD_PID"
"""The variables by which `opscope record` tells its processes of their run, and of itself."""

_DEFAULT_FOLDER = "opscope_dumps"


def default_folder() -> Path:
    return Path(os.environ.get("OPSCOPE_DUMP_DIR") or _DEFAULT_FOLDER).expanduser()


def environment_to_record(run: Path) -> dict[str, str]:
    """Return the environment in which each Python process records into this run."""
    paths = str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")
    own = {RUN_FOLDER: str(run.absolute()), STARTER: str(os.getpid())}
    return os.environ | own | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def dumping_is_on() -> bool:
    if os.environ.get("OPSCOPE_DUMP", "").strip().lower() not in ("0", "false", "no", "off"):
        return True
    _say_that_it_is_off()
    return False


@cache
def _say_that_it_is_off() -> None:
    notice("OPSCOPE_DUMP=0 is set, so no graphs are dumped")


def notice(message: str) -> None:
    """Warn without breaking a compile, even where warnings are errors."""
    try:
        warn(message)
    except OpscopeWarning:
        print(f"opscope: warning: {message}", file=sys.stderr)
