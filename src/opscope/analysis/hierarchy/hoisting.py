"""Takes out of the first of some layers what it makes for them all.

An exporter keeps one copy of work that every layer does alike, and so the first looks different.
"""

import re

from opscope.analysis.folding import Folding
from opscope.ir import Node

Chain = tuple[int, ...]

_FIRST_LAYER = re.compile(r"(.*[._])?0")


def hoist_shared_work(folding: Folding, chains: dict[int, Chain]) -> None:
    """Shorten the chain of scopes of each such op."""
    scopes = folding.model.scopes
    firsts = {at for at, scope in enumerate(scopes) if _FIRST_LAYER.fullmatch(scope.name)}
    members: dict[int, list[Node]] = {}
    for op in folding.shown if firsts else ():
        for scope in firsts.intersection(chains[op.id]):
            members.setdefault(scope, []).append(op)
    for scope in sorted(members, reverse=True):  # inner layers first
        layer = _FirstLayer(folding, chains, scope)
        for id in layer.shared_work(members[scope]):
            chains[id] = chains[id][: layer.depth]


class _FirstLayer:
    def __init__(self, folding: Folding, chains: dict[int, Chain], scope: int) -> None:
        self._view, self._scopes, self._chains = folding.view, folding.model.scopes, chains
        self._scope = scope
        self.depth = len(folding.model.scope_chain(scope)) - 1

    def shared_work(self, ops: list[Node]) -> set[int]:
        """Return the ops that make what this layer and later ones use, or that only serve those."""
        own, found = {op.id for op in ops}, set[int]()
        for op in reversed(ops):
            users = [user.id for user in self._view.users_of(op)]
            outside = [id for id in users if id not in own]
            is_shared = len(outside) < len(users) and any(map(self._is_in_a_later_layer, outside))
            if is_shared or (users and found.issuperset(users)):
                found.add(op.id)
        rest = (op for op in ops if op.id not in found)
        takes_the_layers_values = found and any(
            user.id in found for op in rest for user in self._view.users_of(op)
        )
        return set() if takes_the_layers_values or 2 * len(found) > len(own) else found

    def _is_in_a_later_layer(self, op: int) -> bool:
        chain, first = self._chains[op], self._scopes[self._scope]
        if len(chain) <= self.depth or chain[self.depth] == self._scope:
            return False
        layer = self._scopes[chain[self.depth]]
        return layer.parent == first.parent and layer.name.removeprefix(first.name[:-1]).isdigit()
