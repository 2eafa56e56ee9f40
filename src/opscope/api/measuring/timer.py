"""The options that say where the times of ops come from."""

from typing import Any, NamedTuple

from opscope.support.errors import OpscopeError


class Timer(NamedTuple):
    profile: object = None
    optimized: object = None
    run: bool = False
    inputs: Any = None
    on: str | None = None
    is_for_devices: bool = False
    """Whether only the places of ops are wanted, and not their times."""

    def checked(self) -> "Timer":
        if self.profile is not None and self.run:
            raise OpscopeError("times come from --profile or from --run; drop one of them")
        if self.optimized is not None and self.profile is None:
            raise OpscopeError("--optimized is the graph that a profile is of; give --profile too")
        if self.inputs is not None and not self.run:
            raise OpscopeError("--inputs are those of a run; give --run too")
        if self.on is not None and not self.run:
            raise OpscopeError("--on names the runtime of a run; give --run too")
        return self

    def require(self) -> None:
        if not self.is_set:
            raise OpscopeError("the time of ops must be measured; give --profile FILE or --run")

    @property
    def is_set(self) -> bool:
        return self.run or self.profile is not None

    @property
    def files(self) -> list[object]:
        return [self.profile, self.optimized, self.inputs]
