"""What `verify` needs of a runtime: to run a model whole, and one op at a time."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from opscope.ir import Node
from opscope.running.precisions import coarsest
from opscope.running.splice import Splice
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring

Tensor = Any
"""An array. A few ops pass on something else, such as a list of arrays."""

Patch = Callable[[int, Tensor], Tensor]
"""Is shown each value of a run by id, and returns what the run goes on with."""


Runner = Callable[[Mapping[int, Tensor]], dict[int, Tensor]]


class Slice(NamedTuple):
    """Some ops, with the values at their border by id."""

    ops: Sequence[Node]
    inputs: Mapping[int, Tensor]
    fixed: Mapping[int, Tensor]
    """The values from outside that do not vary, and so are stored in the slice."""
    outputs: Mapping[int, Tensor]
    keeps_sizes_open: bool = False


class Program(ABC):
    """A model that is open in a runtime. A failure to run is an `OpscopeError`."""

    luck = 0
    """Where random ops can be seeded, the nth of any program draws alike at the same luck."""

    runs_in_threads = False
    """Whether several threads may call what `prepared` returns."""

    def __init__(self, wiring: Wiring, name: str) -> None:
        self.wiring, self.name = wiring, name

    @property
    @abstractmethod
    def runtime(self) -> str:
        """The runtime's name and version, the device, and the precision."""

    @cached_property
    def _dtypes(self) -> str:
        return f"the model's {coarsest(self.wiring, self.wiring.ops, {}).name}"

    @abstractmethod
    def run_whole(
        self, inputs: Mapping[int, Array], watched: Collection[int] = ()
    ) -> dict[int, Tensor]:
        """Return the outputs and the `watched` values of a run such as the model's user makes."""

    @abstractmethod
    def run(self, op: Node, operands: Mapping[int, Tensor]) -> dict[int, Tensor]:
        """Return an op's results, each rounded to its dtype, given all that it `needs`.

        The op may have other attributes than in the model, and `operands` may replace its literals.
        """

    @abstractmethod
    def literal(self, value: int) -> Tensor:
        """Return the contents of a weight or a constant, or None if they are not at hand."""

    @abstractmethod
    def files(self, part: Slice, stem: str) -> dict[str, bytes]:
        """Return, by name, the files with which a slice runs by itself."""

    def run_slice(self, part: Slice) -> dict[int, Tensor]:
        """Return the outputs of a slice that is compiled as a whole model would be."""
        raise NotImplementedError

    def leaves_unwritten(self, op: Node) -> bool:
        """Return whether an op only takes memory, so that its result may hold anything."""
        return False

    def in_float32(self) -> "Program | None":
        """Return the program with its runtime held to float32, if that computes more coarsely."""
        return None

    def write(self, splice: Splice, old: Self, path: Path) -> None:
        """Save a model of this one's ops and those of an `old` one."""
        raise NotImplementedError

    def exclusions(self, pieces: Sequence[tuple[list[Node], list[Node]]]) -> dict[str, list[str]]:
        """Return the converter's option that would keep these old ops from becoming the new."""
        return {}

    def run_rounded(self, inputs: Mapping[int, Array]) -> dict[int, Tensor]:
        """Return the outputs of a run in which each result is rounded to its dtype."""
        return self.run_whole(inputs)

    def prepared(self, ops: Sequence[Node], results: Collection[int]) -> Runner:
        """Return a function from what these ops need to their `results`, to be called often."""
        return lambda fed: {id: it for id, it in self.values(fed, ops) if id in results}

    def values(
        self,
        inputs: Mapping[int, Tensor],
        ops: Sequence[Node] | None = None,
        patch: Patch | None = None,
    ) -> Iterator[tuple[int, Tensor]]:
        """Run these ops or all, and yield each value. None is held longer than it is needed."""
        wiring = self.wiring
        ops = wiring.ops if ops is None else ops
        uses_left = Counter(id for op in ops for id in wiring.needs[op.id])
        live = {id: patch(id, tensor) if patch else tensor for id, tensor in inputs.items()}
        yield from list(live.items())
        for op in ops:
            made = self.run(op, live)
            for id in wiring.needs[op.id]:
                uses_left[id] -= 1
                if not uses_left[id]:
                    del live[id]
            for id, tensor in made.items():
                tensor = patch(id, tensor) if patch else tensor
                if uses_left[id]:
                    live[id] = tensor
                yield id, tensor
        for id in wiring.outputs:
            if id not in wiring.passed:
                yield id, self.literal(id)


def flattened(tensor: Tensor) -> Array:
    """Return an array as it is, and the numbers in a sequence or a map as one."""
    if isinstance(tensor, np.ndarray):
        return tensor
    items = [] if tensor is None else tensor if isinstance(tensor, list) else [tensor]
    parts = [np.ravel([*item.values()] if isinstance(item, dict) else item) for item in items]
    return np.concatenate(parts) if parts else np.zeros(0)
