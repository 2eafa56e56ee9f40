"""The options of reading, which travel together from a command to a reader."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from opscope.ir import Model
from opscope.readers.input.live import is_one_run
from opscope.readers.input.source import Hashing
from opscope.shapes.pinning import checked
from opscope.support.errors import OpscopeError

TraceMode = Literal["export", "eager"]


class ReadOptions(NamedTuple):
    """The arguments of `load`, and which of the contents that are too large to keep to hash."""

    args: Sequence[Any] | None = None
    kwargs: Mapping[str, Any] | None = None
    trace: TraceMode | None = None
    backward: bool = False
    input_format: str | None = None
    step: int | str | None = None
    dims: Mapping[str, int] | None = None
    hashing: Hashing = "constants"

    @property
    def must_run(self) -> bool:
        return self.trace == "eager" or self.backward

    def check(self) -> None:
        checked(self.dims or {})
        if self.trace not in (None, *get_args(TraceMode)):
            raise OpscopeError(f"unknown trace {self.trace!r}; choose from export, eager")
        if self.trace == "export" and self.backward:
            raise OpscopeError('backward=True records one run; drop trace="export"')

    def check_honoured_by(self, *models: Model) -> None:
        """Raise an error if a run was asked for, and none of these models is of one."""
        if self.must_run and not any(map(is_one_run, models)):
            option = "backward=True" if self.backward else 'trace="eager"'
            raise OpscopeError(f"{option} needs a PyTorch module or function, with its args")

    def example_inputs(self, why: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if self.args is None and self.kwargs is None:
            raise OpscopeError(f"{why}, so it needs example inputs: pass args=(x,)")
        args = () if self.args is None else self.args
        return tuple(args) if isinstance(args, list | tuple) else (args,), dict(self.kwargs or {})


STRUCTURE_ONLY = ReadOptions(hashing="nothing")
WITH_WEIGHTS = ReadOptions(hashing="everything")
