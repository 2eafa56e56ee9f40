"""Finds the way that a pass through a model took in its graph, and the op of each call."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.op import shape_of
from opscope.measure.profiles.events import shape_in
from opscope.measure.profiles.pytorch.alignment import Key, align
from opscope.measure.profiles.pytorch.calls import Call, plain_type
from opscope.measure.profiles.pytorch.paths import Choices, nested, path

_MOST_IFS = 32
_OTHER: Key = "?", None


class Match(NamedTuple):
    nodes: list[Node | None]
    """The op of each call, where the order leaves no doubt about it."""
    absent: list[tuple[str, Node]]
    """The ops on the way that no call is known to be, with their types."""


class _Way(NamedTuple):
    ops: list[tuple[Node, tuple[Node, ...]]]
    pairs: list[tuple[int, int]]
    fit: tuple[int, int]


class CalledGraph:
    """The ops that a model may call, and their order."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._key = cache(self._key_of)
        self._matches: dict[tuple[Key, ...], Match] = {}
        always = [node for node, _ in path(model, {})]
        sometimes = list(nested(model, always))
        owners = [node for node in (*always, *sometimes) if node.bodies]
        self._ifs = [node for node in owners if model.traits_of(node).kind == Kind.IF]
        self.has_loops = any(model.traits_of(it).kind not in (Kind.IF, Kind.CALL) for it in owners)

        varying = {self._key(node.id)[0] for node in sometimes}
        types = [self._key(node.id)[0] for node in always]
        self.types = {*types, *varying} - {""}
        self.counts = Counter(type for type in types if type and type not in varying)
        """How often it calls each type that no branch or loop has, in the order of first use."""

    def match(self, calls: Sequence[Call]) -> Match:
        """Pair the calls of one pass through the model with its ops."""
        keys = tuple(
            (it.type, shape_in(next(iter(it.input_dims), None)))
            if it.type in self.types
            else _OTHER
            for it in calls
        )
        if keys not in self._matches:
            way, unsure = self._best_way(keys)
            nodes: list[Node | None] = [None] * len(calls)
            for call, op in way.pairs:
                node, callers = way.ops[op]
                nodes[call] = next((it for it in callers if it.id in unsure), node)
            paired = {op for _, op in way.pairs}
            absent = [node for at, (node, _) in enumerate(way.ops) if at not in paired]
            self._matches[keys] = Match(nodes, [(self._key(it.id)[0], it) for it in absent])
        return self._matches[keys]

    def _best_way(self, calls: Sequence[Key]) -> tuple[_Way, set[int]]:
        """Return the way that fits best, and the ifs of which another branch fits as well."""
        choices = {node.id: next(iter(node.bodies.values())) for node in self._ifs}
        best, unsure = self._way(calls, choices), {node.id for node in self._ifs[_MOST_IFS:]}
        for node in self._ifs[:_MOST_IFS]:
            for branch in list(node.bodies.values())[1:]:
                other = self._way(calls, choices | {node.id: branch})
                if other.fit > best.fit:
                    best, choices[node.id] = other, branch
                    unsure.discard(node.id)
                elif other.fit == best.fit:
                    unsure.add(node.id)
        return best, unsure

    def _way(self, calls: Sequence[Key], choices: Choices) -> _Way:
        ops = list(path(self._model, choices))
        keys = [self._key(node.id) for node, _ in ops]
        pairs = align(calls, keys)
        same_shapes = sum(calls[call] == keys[op] for call, op in pairs)
        return _Way(ops, pairs, (2 * len(pairs) - len(ops), same_shapes))

    def _key_of(self, id: int) -> Key:
        model, node = self._model, self._model.nodes[id]
        shape = shape_of(model, node.operands[0]) if node.operands else None
        return plain_type(model.traits_of(node).short_name or node.op), shape
