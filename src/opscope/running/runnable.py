"""A model with a way to run it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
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
    """What the user said about the inputs and the runs."""

    inputs: GivenInputs | Iterable[Any] = None
    dims: Mapping[str, int] | None = None
    args: Sequence[Any] | None = None
    kwargs: Mapping[str, Any] | None = None
    origin: str = "the given args"
    backward: bool = False
    on: str | None = None
    """The runtime for the new model, as `--on` names it."""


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
    compiles = False
    """Whether a whole run may fuse ops, or use other kernels than a run of one op."""
    notes: tuple[str, ...] = ()
    plain: "Runnable | None" = None
    """The same model as its reference runs it, if this one is optimised or compiled."""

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

    @property
    def was_never_compiled(self) -> bool:
        """Whether a program that is meant to run compiled has only run eagerly."""
        return False

    def opened(self) -> AbstractContextManager[Program]:
        raise NotImplementedError

    def slice_for_a_predicate(self, path: Path) -> tuple[object, ...]:
        """Return a saved slice in the form in which the user has the model."""
        return (path,)

    def optimised(self) -> Self | None:
        """Return the model as its runtime runs it by default, if that changes its arithmetic."""
        return None

    def facing(self, other: "Runnable") -> Self:
        """Return the model with its inputs and outputs in the layout of one in another format."""
        return self

    def with_cubes_turned(self) -> Self:
        """Return the model with the outputs transposed too whose shapes fit either way."""
        return self

    def at(self, inputs: Mapping[int, Array], *, is_cut: bool = False) -> Self:
        """Return the model as it is for other inputs, which changes only a traced one.

        Args:
            is_cut: Whether what a compiler got wrong will be looked for in slices.
        """
        return self
