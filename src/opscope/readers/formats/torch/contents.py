"""The contents of live tensors, hashed as those in a file are."""

from typing import Any

import numpy
import torch

from opscope.ir import TensorType
from opscope.readers.common import tensors
from opscope.readers.common.tensors import Contents
from opscope.readers.formats.torch import internals
from opscope.readers.input.streams import digest_of

_PER_TENSOR = (torch.per_tensor_affine, torch.per_tensor_symmetric)


def contents_of(tensor: torch.Tensor, type: TensorType) -> Contents:
    """Return the elements of a small tensor, and else its digest."""
    with internals.real_tensors(), torch.DisableTorchFunction():
        if _is_plain(tensor) and internals.has_contents(tensor):
            return tensors.of_bytes(_row_major(tensor), type)
    return Contents(digest=digest(tensor))


def digest(weight: Any) -> str:
    """Return the hash of a tensor or of packed weights. A meta tensor has none."""
    digests, pending = [], [weight]
    with internals.real_tensors(), torch.DisableTorchFunction():
        for part in pending:
            if isinstance(part, bool | int | float | str | None):
                digests.append(repr(part))
            elif isinstance(part, list | tuple):
                pending += part
            elif internals.script_class(part) and (state := internals.state_of(part)):
                pending.append(state)
            elif not (isinstance(part, torch.Tensor) and internals.has_contents(part)):
                return ""
            elif _is_plain(part):
                digests.append(digest_of(_row_major(part)))
            elif parts := _parts(part):
                pending += parts
            else:
                return ""
    return digests[0] if len(digests) == 1 else digest_of(" ".join(digests).encode())


def packed_in(script_object: Any) -> list[torch.Tensor]:
    """Return the weights and biases of a quantized module, which it keeps in an object of C++."""
    parts = [script_object]
    with internals.real_tensors():
        for part in parts:
            if isinstance(part, list | tuple):
                parts += part
            elif internals.script_class(part).startswith(("quantized.", "rnn.", "sparse.")):
                parts.append(internals.state_of(part))
    tensors = (part for part in parts if isinstance(part, torch.Tensor))
    return [it for it in tensors if it.is_quantized or it.is_floating_point()]


def _is_plain(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)
    return is_dense and not internals.dispatches_in_python(tensor)


def _parts(tensor: torch.Tensor) -> list[torch.Tensor]:
    """Return the tensors that hold the contents of a wrapped, quantized, sparse or nested one."""
    if internals.dispatches_in_python(tensor):
        return internals.wrapped_by(tensor)
    tensor = tensor.detach()
    if tensor.is_quantized:
        if tensor.qscheme() in _PER_TENSOR:
            grid = [tensor.q_scale(), tensor.q_zero_point()]
            return [tensor.int_repr(), torch.tensor(grid, dtype=torch.float64)]
        axis = torch.tensor(tensor.q_per_channel_axis())
        grids = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
        return [tensor.int_repr(), *grids, axis]
    if tensor.is_nested:
        return list(tensor.unbind())
    if tensor.is_mkldnn:
        return [tensor.to_dense()]
    sparse = tensor.to_sparse().coalesce()
    return [sparse.indices(), sparse.values()]


def _row_major(tensor: torch.Tensor) -> memoryview:
    """Return a tensor's bytes, which for most is no copy."""
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().flatten()
    if flat.stride() != (1,):
        flat = flat.clone(memory_format=torch.contiguous_format)
    # `numpy()` would forbid resizing the user's storage ever after.
    return numpy.from_dlpack(flat.view(torch.uint8)).data
