"""The runtimes that opscope has."""

from opscope.running.onnx import ONNX_RUNTIME
from opscope.running.runtime import Given, Runnable
from opscope.running.torch import PYTORCH
from opscope.support.errors import OpscopeError

_RUNTIMES = PYTORCH, ONNX_RUNTIME


def runnable(source: object, given: Given) -> Runnable:
    """Return a model in the first runtime that accepts it."""
    if isinstance(source, Runnable):
        return source
    for runtime in _RUNTIMES:
        if runtime.accepts(source):
            return runtime.load(source, given)
    raise OpscopeError(
        f"a {type(source).__name__} cannot be run; give an ONNX model or a PyTorch module"
    )
