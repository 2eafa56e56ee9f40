"""Within a rewrite, the one op on the other side that stands for each op."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from opscope.ir import Model, Node, TensorType
from opscope.ir.kinds import Kind

_Trait = Callable[[Model, Node], Hashable]


class Ops(NamedTuple):
    """One side of a rewrite."""

    model: Model
    ids: list[int]

    def by(self, trait: _Trait) -> dict[Hashable, list[int]]:
        """Return the ops that have each value of a trait, in program order."""
        found: dict[Hashable, list[int]] = {}
        for id in sorted(self.ids):
            if key := trait(self.model, self.model.nodes[id]):
                found.setdefault(key, []).append(id)
        return found


def closest(old: Ops, new: Ops) -> tuple[dict[int, int], dict[int, int]]:
    """Return the new op that stands for each old one, and the old op for each new one."""
    if len(old.ids) == len(new.ids) == 1:
        return {old.ids[0]: new.ids[0]}, {new.ids[0]: old.ids[0]}
    forward, backward = _by_results(old, new), _by_results(new, old)
    heirs, forebears = _chief(old, new, backward), _chief(new, old, forward)
    return forward | heirs | _likes(old, new), backward | forebears | _likes(new, old)


def _likes(ops: Ops, others: Ops, traits: Sequence[_Trait] = ()) -> dict[int, int]:
    """Pair the ops that share a trait, where each side has as many with it."""
    found: dict[int, int] = {}
    for trait in (*_TRAITS, *traits):
        theirs = others.by(trait)
        for key, ids in ops.by(trait).items():
            if len(ids) == len(theirs.get(key, ())):
                for id, other in zip(ids, theirs[key], strict=True):
                    found.setdefault(id, other)
    return found


def _by_results(ops: Ops, others: Ops) -> dict[int, int]:
    """Return for each op the one that makes its result, or else the next result downstream."""
    if not others.ids:
        return {}
    found, of_type = _likes(ops, others, [_result_name]), others.by(_types)
    model, last, of_a_user = ops.model, max(others.ids), dict[int | None, int]()
    for id in sorted(ops.ids, reverse=True):
        node = model.nodes[id]
        alike = of_type.get(_types(model, node), [last])
        found.setdefault(id, of_a_user.get(id, alike[-1]))
        operands = (model.values[it] for it in node.operands if it is not None)
        of_a_user |= {value.producer: found[id] for value in operands}
    return found


def _chief(ops: Ops, others: Ops, wholes: dict[int, int]) -> dict[int, int]:
    """Return for a fused op its first part of the same category, as the MatMul of a Gemm."""
    return {
        whole: part
        for part, whole in sorted(wholes.items(), reverse=True)
        if (kind := others.model.nodes[part].meaning.kind) is not Kind.UNKNOWN
        and kind.category == ops.model.nodes[whole].meaning.kind.category
    }


def _types(model: Model, node: Node) -> Hashable:
    types = (model.values[id].type for id in node.results if id is not None)
    return tuple((it.dtype, it.shape) for it in types if isinstance(it, TensorType))


def _result_name(model: Model, node: Node) -> Hashable:
    """Return the name of an op's first result, unless that is only its number in a listing."""
    names = (model.values[id].name for id in node.results if id is not None)
    return next((name for name in names if not name.startswith("%")), None)


def _kind(_: Model, node: Node) -> Hashable:
    return node.meaning.kind is not Kind.UNKNOWN and node.meaning.kind


_TRAITS: tuple[_Trait, ...] = (
    lambda model, node: (node.op, _types(model, node)),
    lambda model, node: (kind := _kind(model, node)) and (kind, _types(model, node)),
    _kind,
)
"""What makes two ops alike, the surest first."""
