"""`opscope.trace`, which records the PyTorch ops of a block of code."""

from contextlib import ExitStack
from typing import Self

from opscope.ir import Model
from opscope.readers.completion import completed
from opscope.support.errors import OpscopeError


class Trace:
    """The ops of one `with` block, from `trace`. Whatever takes a model takes it too."""

    def __init__(self) -> None:
        self._watching = ExitStack()
        self._models: list[Model] = []

    @property
    def model(self) -> Model:
        """The ops that ran, once the block has ended."""
        if not self._models:
            raise OpscopeError("a trace has no graph until its with block has ended")
        return self._models[-1]

    def __enter__(self) -> Self:
        from opscope.readers.formats.torch.eager import runs

        self._watching.enter_context(
            runs.of_block(lambda run: self._models.append(completed(run.model)))
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._watching.close()


def trace() -> Trace:
    """Record the PyTorch ops that this thread runs in a `with` block, backward passes included.

    The block has its usual effects. If it raises an error, the trace has the ops up to there.

    Returns:
        The trace, for `draw`, `diff`, `cost` or `load` after the block.

    Example:
        ```python
        with opscope.trace() as step:
            model(x).sum().backward()
        opscope.draw(step, "step.svg")
        ```
    """
    return Trace()
