"""The descriptor of a runtime, and the models that it can run."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from opscope.analysis.flow import Flow
from opscope.ir import Model
from opscope.running.inputs.feeds import GivenInputs
from opscope.running.program import Program
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring


class Given(NamedTuple):
    """What the user said about the inputs."""

    inputs: GivenInputs | Iterable[Any] = None
    dims: Mapping[str, int] | None = None
    args: Sequence[Any] | None = None
    kwargs: Mapping[str, Any] | None = None
    origin: str = "the given args"


class Runnable:
    """A model with a way to run it. One that is not live goes to a child, so it must pickle."""

    suffix = ""
    """How the name of one of its slices ends."""
    is_live = False
    """Whether it is an object of the user's, which runs in their process."""
    own_inputs: Mapping[int, Array] | None = None
    """The inputs that its graph is for, if it came with some."""
    unseen: tuple[str, ...] = ()
    """What the graph leaves out of the program, in words."""
    optional_outputs: Collection[int] = ()
    """The outputs that its exports need not have, such as a cache in an object."""
    arguments: Mapping[str, int] = {}
    """What each argument holds after a call, by its place, if calls can write to them."""
    untaken: Sequence[Sequence[Array]] = ()
    """The results of each branch that its graph leaves out, since the run did not take it."""

    def __init__(self, flow: Flow, name: str) -> None:
        self.flow, self.name = flow, name

    def __getstate__(self) -> dict[str, object]:
        return {name: it for name, it in vars(self).items() if name != "wiring"}

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.flow)

    @property
    def output_names(self) -> list[str]:
        return list(map(self.wiring.name, self.wiring.outputs))

    @property
    def declared(self) -> Model | None:
        """A model whose inputs say which sizes are open. None if it takes what it is given."""
        return self.flow.model

    def opened(self) -> AbstractContextManager[Program]:
        raise NotImplementedError

    def slice_for_a_predicate(self, path: Path) -> tuple[object, ...]:
        """Return a saved slice in the form in which the user has the model."""
        return (path,)

    def optimised(self) -> Self | None:
        """Return the model as its runtime runs it by default, if that changes its arithmetic."""
        return None

    def at(self, inputs: Mapping[int, Array]) -> Self:
        """Return the model as it is for other inputs, which changes only a traced one."""
        return self


class Runtime(NamedTuple):
    """One way to run models. It is cheap to import."""

    name: str
    accepts: Callable[[object], bool]
    load: Callable[[Any, Given], Runnable]
