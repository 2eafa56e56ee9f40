"""The autograd graph behind some tensors, in the direction of the forward pass."""

from typing import Any

import torch

from opscope.ir import Importer, Model, OpTraits, TensorType, vocabulary
from opscope.ir.model import CAPTION
from opscope.readers.formats.torch import fx, internals
from opscope.readers.formats.torch.eager import distributed, owners, results
from opscope.support.errors import OpscopeError


def of_tensors(tensors: list[tuple[str, torch.Tensor]]) -> Model:
    """Return the graph behind some tensors, each of which comes with its path in what held it."""
    if not (roots := [(path, it) for path, it in tensors if it.grad_fn is not None]):
        subject = "this tensor has" if len(tensors) == 1 else "these tensors have"
        raise OpscopeError(
            f"{subject} no autograd graph; compute outside no_grad(), "
            "from something that requires a gradient"
        )
    nodes = _behind([it.grad_fn for _, it in roots])
    variables = owners.variables_in(owners.users_frame())
    leaves = {distributed.identity(it.variable) for it in nodes if hasattr(it, "variable")}
    weights, names = owners.Owners(variables, (), leaves).weights, owners.tensors_among(variables)
    builder, labels = Importer("autograd"), {}

    def key(node: Any, result: int) -> str:
        return f"%{nodes[node]}.{result}"

    for node in nodes:
        if hasattr(node, "variable"):
            identity = distributed.identity(node.variable)
            is_weight = isinstance(node.variable, torch.nn.Parameter)
            name = names.get(identity, "parameter" if is_weight else "input")
            labels[key(node, 0)] = weights[identity].path if identity in weights else name
            (builder.weight if is_weight else builder.input)(
                key(node, 0), fx.type_of(node.variable)
            )
            continue
        types = [
            TensorType(fx.plain(it.dtype), tuple(it.shape)) for it in internals.results_of(node)
        ]
        saved = ", ".join(internals.saved_by(node))
        builder.op(
            node.name().rpartition("::")[2],
            [key(*edge) if edge[0] else None for edge in node.next_functions],
            [key(node, index) for index in range(len(types) or 1)],
            type=types,
            attributes={"saves": saved} if saved else {},
        )
    for path, tensor in roots:
        builder.output(output := key(tensor.grad_fn, tensor.output_nr))
        labels[output] = names.get(distributed.identity(tensor), results.name_of(path))
    metadata = {"producer": fx.PRODUCER, CAPTION: "autograd graph"}
    return builder.finish(format="autograd", metadata=metadata, traits=_traits, labels=labels)


def _behind(roots: list[Any]) -> dict[Any, int]:
    """Return the nodes that these lead to, each after its operands and with a number."""
    done: dict[Any, int] = {}
    pending = roots[::-1]
    while pending:
        edges = pending[-1].next_functions
        if missing := [node for node, _ in reversed(edges) if node and node not in done]:
            pending += missing
        else:
            done.setdefault(pending.pop(), len(done))
    return done


def _traits(domain: str, op: str) -> OpTraits:
    """Return the forward op's colour alone, as a node lacks the operands that need no gradient."""
    kind = vocabulary.kind(op.rpartition("Backward")[0])
    return OpTraits(family=vocabulary.family_of_kind(kind), volatile=True)
