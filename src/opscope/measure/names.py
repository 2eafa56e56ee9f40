"""Finds the ops that a name from outside stands for, and shares a number among them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property

from opscope.ir import Model
from opscope.ir.kinds import Kind
from opscope.ir.model import MADE_FROM
from opscope.measure.costs import Costs, OpCost

_FLOPS_IN_THE_TIME_OF_A_BYTE = 8
_GUESS_FOR_A_PRODUCT = 20
_SERIES = {
    "cos",
    "elu",
    "erf",
    "erfc",
    "exp",
    "gelu",
    "log",
    "sigmoid",
    "silu",
    "sin",
    "softplus",
    "tanh",
}
_STEPS_OF_A_SERIES = 10


class Names:
    """Indexes of a model's ops, each built when it is first needed."""

    def __init__(self, costs: Costs) -> None:
        self._ops, self._model = costs.ops, costs.flow.model

    def of_node(self, id: int) -> list[OpCost]:
        """Return an op at each of its calls. A call stands for the ops that it runs."""
        return self._by_id.get(id, [])

    def of_name(self, name: str) -> list[OpCost]:
        """Return the ops of this name, or else the op that makes the value of this name."""
        ids = self._ids_by_name.get(name) or self._ids_by_result.get(name, [])
        return [op for id in ids for op in self.of_node(id)]

    def of_parts(self, name: str, parts: Sequence[str]) -> list[OpCost]:
        """Return the ops that a layer was made from, or the layer itself in its engine's graph."""
        own = self.of_name(name)
        if any(MADE_FROM in op.node.attributes for op in own):
            return own
        found = (self.of_name(it) or self.of_name(self._respelled.get(it, "")) for it in parts)
        return list({id(op): op for ops in found for op in ops}.values())

    def of_origin(self, origin: str) -> list[OpCost]:
        """Return the ops that a framework made at this place in its stack of names."""
        return self._by_origin.get(origin, [])

    def of_call(self, id: int, callers: tuple[int, ...]) -> list[OpCost]:
        """Return an op of a function at the call to which these calls lead."""
        return self._by_call.get((*callers, id), [])

    def of_anything(self, name: str, module_first: bool = False) -> list[OpCost]:
        """Return the ops that a person means: by name, by `%` and an id or a name, or by module."""
        if module_first and (ops := self._of_module(_dotted(name)) if name else self._ops):
            return ops
        bare = name.removeprefix("%")
        is_id = bare != name and bare.isdecimal() and len(bare) < 20
        found = self.of_name(name) or (self.of_node(int(bare)) if is_id else self.of_name(bare))
        return found or self.of_origin(name) or self._of_module(_dotted(name))

    def _of_module(self, path: str) -> list[OpCost]:
        """Return the ops of the module with this path, or of the only one whose path ends so."""
        scopes = self._scopes_by_ending.get(path, {})
        scope = scopes.get(path, next(iter(scopes.values())) if len(scopes) == 1 else None)
        return [] if scope is None else self._by_scope[scope]

    @cached_property
    def _by_id(self) -> dict[int, list[OpCost]]:
        own, called = defaultdict(list), defaultdict(list)
        for op in self._ops:
            own[op.node.id].append(op)
            for caller in op.callers:
                if self._model.traits_of(caller).kind == Kind.CALL:
                    called[caller.id].append(op)
        return own | called

    @cached_property
    def _by_call(self) -> dict[tuple[int, ...], list[OpCost]]:
        return {tuple(it.id for it in (*op.callers, op.node)): [op] for op in self._ops}

    @cached_property
    def _ids_by_name(self) -> dict[str, list[int]]:
        ids = defaultdict(list)
        for node in self._model.nodes.values():
            if node.name:
                ids[node.name].append(node.id)
        return ids

    @cached_property
    def _respelled(self) -> dict[str, str]:
        """The names of ops as TensorRT's compiler spells them, where that leaves them distinct."""
        found: dict[str, str] = {}
        for name in self._ids_by_name:
            respelled = name.replace(".", "_")
            found[respelled] = "" if respelled in found else name
        return found

    @cached_property
    def _ids_by_result(self) -> dict[str, list[int]]:
        ids = defaultdict(list)
        for value in self._model.values.values():
            if value.name and value.producer is not None:
                ids[value.name].append(value.producer)
        return ids

    @cached_property
    def _by_origin(self) -> dict[str, list[OpCost]]:
        found = defaultdict(list)
        for op in self._ops:
            if "/" in (origin := full_origin(op)):
                found[origin].append(op)
        return found

    @cached_property
    def _scopes_by_ending(self) -> dict[str, dict[str, int]]:
        found: dict[str, dict[str, int]] = defaultdict(dict)
        for scope in self._by_scope:
            levels = (path := _dotted(self._model.scope_path(scope))).split(".")
            for start in range(len(levels)):
                found[".".join(levels[start:])][path] = scope
        return found

    @cached_property
    def _by_scope(self) -> dict[int, list[OpCost]]:
        chain_of, found = cache(self._model.scope_chain), defaultdict(list)
        for op in self._ops:
            for scope in chain_of(op.node.scope):
                found[scope].append(op)
        return found


def full_origin(op: OpCost) -> str:
    """Return where an op came from. In a function, a stack of names may start at the call."""
    origin = ""
    for node in (*op.callers, op.node):
        if node.origin:
            is_whole = not origin or node.origin.startswith(origin.partition("/")[0])
            origin = node.origin if is_whole else f"{origin}/{node.origin}"
    return origin


def shares(number: float, ops: Sequence[OpCost], model: Model) -> Iterator[tuple[OpCost, float]]:
    """Split a number among ops, by how long their arithmetic and their traffic should take."""
    weights = list(_efforts(ops, model))
    if not any(weights):
        weights = [float(bool(op.node.operands) or len(ops) == 1) for op in ops]
    if not any(weights):
        weights = [1.0] * len(ops)
    whole = sum(weights)
    return ((op, number * (weight / whole)) for op, weight in zip(ops, weights, strict=True))


def _efforts(ops: Sequence[OpCost], model: Model) -> Iterable[float]:
    def steps(op: OpCost) -> int:
        return _STEPS_OF_A_SERIES if model.traits_of(op.node).kind in _SERIES else 1

    if any(op.gap in ("shape", "formula") for op in ops):
        return (_GUESS_FOR_A_PRODUCT if op.macs != 0 else op.bytes != 0 for op in ops)
    made = {id for op in ops if op.written for id in op.node.results}
    arithmetic = [(op.flops or 0) * steps(op) / _FLOPS_IN_THE_TIME_OF_A_BYTE for op in ops]
    # What a fused op hands on inside itself does not go through memory.
    traffic = [
        (op.read or op.written or 0) * bool(op.macs or made.isdisjoint(op.node.operands))
        for op in ops
    ]
    # Elementwise work is one loop, which reads for all of its ops and not just for the first.
    loop = [at for at, op in enumerate(ops) if op.flops and not op.macs]
    read, work = sum(traffic[at] for at in loop), sum(arithmetic[at] for at in loop)
    efforts = [a + b for a, b in zip(arithmetic, traffic, strict=True)]
    for at in loop:
        efforts[at] = arithmetic[at] * (1 + read / work)
    return efforts


def _dotted(path: str) -> str:
    return path.strip("/").replace("/", ".")
