"""The tensors that wrap one rank's part of a tensor, and how they are spread."""

from typing import Any

WRAPPERS = {"DTensor": "_local_tensor", "AsyncCollectiveTensor": "elem"}


def is_wrapper(cls: type) -> bool:
    """Return whether tensors of this class turn their ops into local ones and collectives."""
    return cls.__name__ in WRAPPERS and cls.__module__.startswith("torch.distributed.")


def placement(tensor: Any) -> str:
    """Return how a DTensor is spread over its mesh, and nothing for another tensor."""
    if (mesh := getattr(tensor, "device_mesh", None)) is None or not is_wrapper(type(tensor)):
        return ""
    names = [f"{it}=" for it in mesh.mesh_dim_names or ()] or [""] * mesh.ndim
    axes = zip(tensor.placements, names, mesh.shape, strict=True)
    text = ", ".join(f"{placed!r} over {name}{size}" for placed, name, size in axes)
    return text if _is_even(tensor) else f"{text}, unevenly of {list(tensor.shape)}"


def _is_even(tensor: Any) -> bool:
    counts = [1] * tensor.ndim
    for placed, size in zip(tensor.placements, tensor.device_mesh.shape, strict=True):
        if hasattr(placed, "dim"):
            counts[placed.dim] *= size
    return not any(type(it) is int and it % n for it, n in zip(tensor.shape, counts, strict=True))
