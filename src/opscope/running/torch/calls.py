"""The call of PyTorch that an op of a trace stands for."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from opscope.ir import Node

_ENUMS = "ScalarType", "Layout", "MemoryFormat"

Setting = Callable[[str, str], Any]
"""Turns the text of an argument into an object, given the argument's type."""


def overload(op: str) -> Any:
    library, name, variant = op.split(".")
    return getattr(getattr(getattr(torch.ops, library), name), variant)


def as_object(text: str, type: str) -> Any:
    if "Generator" in type:
        return None
    if "Device" in type:
        return torch.device(text)
    if type.removeprefix("Optional[").startswith(("Tensor", "number")) and "j" in text:
        return complex(text)
    return getattr(torch, text) if any(name in type for name in _ENUMS) else text


def arguments(
    node: Node, operands: Mapping[str, Any], setting: Setting = as_object
) -> Iterator[tuple[str, Any]]:
    """Yield an op's arguments by name, given its operands by role."""

    def restored(role: str, value: Any, type: str) -> Any:
        if role in operands:
            return operands[role]
        if isinstance(value, tuple):
            return [restored(f"{role}[{at}]", it, type) for at, it in enumerate(value)]
        return setting(value, type) if isinstance(value, str) else value

    for argument in overload(node.op)._schema.arguments:
        name = argument.name
        if name in node.attributes or name in operands:
            yield name, restored(name, node.attributes.get(name), str(argument.real_type))
        elif listed := [it for role, it in operands.items() if role.startswith(f"{name}[")]:
            yield name, listed
        elif not argument.has_default_value():
            yield name, None


def written_roles(node: Node) -> list[str]:
    """Return the roles of the operands that an op writes to."""
    names = {it.name for it in overload(node.op)._schema.arguments if it.is_write}
    return [role for role in node.roles if role.partition("[")[0] in names]


def draws(node: Node) -> bool:
    """Return whether an op draws random numbers. Attention does so only with dropout."""
    op = overload(node.op)
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return False
    settings = {it.name: it.default_value for it in op._schema.arguments} | node.attributes
    return all(settings.get(name, 1) != 0 for name in ("dropout_p", "dropout", "train", "training"))
