"""Running a model in a child process, under the user's limits on time and memory."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

from opscope.support import child, limits
from opscope.support.errors import OpscopeError
from opscope.support.phases import phase

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@phase("running the model")
def in_child(
    work: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Return what a function gives in a capped child. A crash or a cap is an `OpscopeError`."""
    seconds, megabytes = limits.RUN_SECONDS, limits.RUN_MEMORY
    caps = child.Caps(seconds.current(), megabytes.current() << 20, runs_a_model=True)
    try:
        return child.contained(partial(work, *args, **kwargs), caps)
    except child.ChildError as error:
        if error.cause == "error":
            raise RuntimeError(f"in opscope's child process:\n{error.details}") from None
        refusals = {"time": seconds.refusal(), "memory": megabytes.refusal()}
        cause = refusals.get(error.cause, f"the process crashed with {error.details}")
        raise OpscopeError(f"{error.doing or 'starting the runtime'}: {cause}") from None
