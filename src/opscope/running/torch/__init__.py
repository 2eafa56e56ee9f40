"""Running live PyTorch programs, in the process that they live in."""

import sys

from opscope.running.runnable import Given, Runnable
from opscope.support.errors import OpscopeError


def is_live(source: object) -> bool:
    is_exported_to_onnx = hasattr(source, "model_proto")  # and yet callable
    return (callable(source) or hasattr(source, "graph_signature")) and not is_exported_to_onnx


def load(source: object, given: Given) -> Runnable:
    if "torch" not in sys.modules:
        raise OpscopeError("of live programs, only those of PyTorch can be run")
    from opscope.running.torch.live import traced

    return traced(source, given)
