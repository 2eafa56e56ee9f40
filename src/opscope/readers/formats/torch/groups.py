"""What a running `torch.distributed` knows of this process and its groups."""

import re
from collections.abc import Mapping
from typing import Any

import torch

from opscope.ir.model import RANK
from opscope.readers.formats.torch import internals, ops


def is_running() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())


def details_of_group(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return who is in the group that a collective names, and the axis of a mesh that it is."""
    name = settings.get("process_group", settings.get("group_name"))
    if not (name and isinstance(name, str) and is_running()):
        return {}
    try:
        group = internals.private("torch._C._distributed_c10d:_resolve_process_group")(name)
    except RuntimeError:  # a graph may outlive its groups
        return {}
    axis = re.fullmatch(r"mesh_(?!dim_\d)(.+)", group.group_desc)
    ranks = {"ranks": list(torch.distributed.get_process_group_ranks(group))}
    return ranks | ({ops.MESH_AXIS: axis[1]} if axis else {})


def metadata() -> dict[str, str]:
    return {RANK: str(torch.distributed.get_rank())} if is_running() else {}
