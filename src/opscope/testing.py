"""For test suites."""

from typing import Any

from opscope.api.diffing import diff
from opscope.api.verifying import verify
from opscope.support.errors import OpscopeError

__all__ = ["assert_same_graph", "assert_same_numbers"]


def assert_same_graph(old: object, new: object, **options: Any) -> None:
    """Fail, with the explanation, unless two graphs are the same.

    Args:
        old: A model, or anything that `load` reads.
        new: The graph that should equal it.
        **options: Those of `diff`.

    Raises:
        AssertionError: The graphs differ.
        OpscopeError: One of them cannot be read.

    Example:
        >>> assert_same_graph("expected.onnx", "exported.onnx", ignore="op:Identity")
    """
    __tracebackhide__ = True  # pytest then points at the caller
    result = diff(old, new, **options)
    if not result.same:
        raise AssertionError(f"the graphs differ: {result}")


def assert_same_numbers(old: object, new: object, **options: Any) -> None:
    """Fail, naming the ops to blame, unless two models give the same numbers.

    Args:
        old: A model that `verify` runs, or dumped tensors.
        new: The model that should agree with it.
        **options: Those of `verify`.

    Raises:
        AssertionError: The numbers differ, or too little of them could be judged.
        OpscopeError: One of the models cannot be read or run.

    Example:
        >>> assert_same_numbers(module, "exported.onnx", args=(x,))
    """
    __tracebackhide__ = True
    if new is None:  # as an exporter may return; `verify` would look at one model alone
        raise OpscopeError("new is None; give the model to compare with")
    result = verify(old, new, **options)
    if not result.agree:
        raise AssertionError(str(result))
