"""The graphs in what passes take and return."""

import sys
from typing import Any

from opscope.ir import Builder, Model
from opscope.readers import from_live_object, load, read
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Hashing
from opscope.readers.input.streams import digest_of
from opscope.readers.reading import with_digests

_LARGEST_KEPT_WEIGHT = 1024  # in bytes, as for files


def unwrapped(thing: Any) -> Any:
    """Return the graph in a `PassResult` of fx or onnx-ir, and anything else as it is."""
    if hasattr(thing, "modified"):
        return getattr(thing, "graph_module", None) or getattr(thing, "model", thing)
    return thing


def is_onnx_ir(thing: object) -> bool:
    onnx_ir = sys.modules.get("onnx_ir")
    return onnx_ir is not None and isinstance(thing, onnx_ir.Model)


def as_model(thing: object, hashing: Hashing = "everything") -> Model | None:
    """Return the model of a graph in memory, or None for anything else."""
    thing = unwrapped(thing)
    if is_onnx_ir(thing):
        return _of_onnx_ir(thing, hashing)
    if isinstance(thing, Model | Builder):
        return load(thing)
    return from_live_object(thing, ReadOptions(hashing=hashing))


def _of_onnx_ir(model: Any, hashing: Hashing) -> Model:
    """Read an onnx-ir model as protobuf, without the large weights, which that would copy."""
    import onnx_ir

    model, digests = model.clone(), {}  # shares the tensors
    for graph in model.graphs():
        for value in graph.initializers.values():
            tensor = value.const_value
            if tensor is not None and tensor.nbytes > _LARGEST_KEPT_WEIGHT:
                digest = _digest(tensor) if hashing == "everything" else ""
                digests[value.name] = "" if value.name in digests else digest
                value.const_value = onnx_ir.ExternalTensor(
                    "weights", 0, tensor.nbytes, tensor.dtype, shape=tensor.shape, name=value.name
                )
    return with_digests(read(onnx_ir.to_proto(model), ReadOptions(hashing=hashing)), digests)


def _digest(tensor: Any) -> str:
    try:
        return digest_of(tensor.tobytes())
    except (OSError, TypeError, ValueError):  # its file is gone, or it is a fake tensor
        return ""
