"""Sums heat for cards and groups. An op counts in its own module, whatever card it is on."""

from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.naming import first_op
from opscope.analysis.hierarchy.tree import Group, ops_in
from opscope.ir import Node
from opscope.scene.heat.scale import Heat

_ANY_DEPTH = 1 << 30


class Amount(Struct, frozen=True, gc=False):
    number: float = 0
    is_partial: bool = False
    """Whether some op could not be counted in full."""

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self.number + other.number, self.is_partial or other.is_partial)


_NOTHING = Amount()


class Amounts:
    """Each amount is kept with a shown op, so that a repeat can add up its blocks op by op."""

    def __init__(self, heat: Heat, folding: Folding, root: Group) -> None:
        self._chain = cache(folding.model.scope_chain)
        self._own: dict[int, Amount] = {}
        self._foreign: dict[int, Amount] = {}
        """What is folded into a card from other modules than its op's."""
        self._in_groups: dict[int, dict[int, Amount]] = {}
        """What the groups around an op count, by the depth of the innermost module that does."""
        self._scope_of, self._first_in = _places(root)
        self._module_with_a_group = cache(self._innermost_module)
        numbers, unknown, absorbed = heat.numbers, heat.unknown, folding.absorbed
        for host in folding.shown:
            for op in (host, *absorbed.get(host.id, ())):
                if (number := numbers.get(op.id, 0)) or op.id in unknown:
                    self._place(Amount(number, op.id in unknown), op, host)

    def of_card(self, op: Node) -> tuple[Amount, Amount]:
        """Return the amount of an op's card, and that of other modules which is folded into it."""
        return self._own.get(op.id, _NOTHING), self._foreign.get(op.id, _NOTHING)

    def of_cards(self, ops: list[Node]) -> tuple[Amount, Amount]:
        ids = [op.id for op in ops]
        own, foreign = (_sum(filter(None, map(it.get, ids))) for it in (self._own, self._foreign))
        return own, foreign

    def of_group(self, group: Group, *, copies: bool = True) -> Amount:
        if group.idiom:
            return self.of_cards(ops_in([group], copies=True))[0]
        depth = 0 if group.kind in ("op", "graph") else len(self._chain(group.scope))
        ops = ops_in([group] if copies else group.children, copies=True)
        kept = filter(None, [self._in_groups.get(op.id) for op in ops])
        return _sum(amount for it in kept for its_depth, amount in it.items() if its_depth >= depth)

    def add_copies(self, group: Group) -> list[Node]:
        """Add the amounts of a repeat's hidden blocks to those of its first, and return its ops."""
        shown = ops_in(group.children, copies=True) if group.copies else []
        for copy in group.copies:
            for twin, op in zip(shown, ops_in([copy], copies=True), strict=True):
                for amounts in self._own, self._foreign:
                    if op.id in amounts:
                        _add(amounts, twin.id, amounts.pop(op.id))
                for depth, amount in self._in_groups.pop(op.id, {}).items():
                    _add(self._in_groups.setdefault(twin.id, {}), depth, amount)
        return shown

    def _innermost_module(self, scope: int | None) -> int:
        return next((it for it in reversed(self._chain(scope)) if it in self._first_in), 0)

    def _place(self, amount: Amount, op: Node, host: Node) -> None:
        chain, around = self._chain(op.scope), self._scope_of.get(host.id, 0)
        is_own = not host.scope or host.scope in chain
        _add(self._own if is_own else self._foreign, host.id, amount)
        module = self._module_with_a_group(op.scope)
        is_above = not module or module in self._chain(around)
        if module == around or (is_own and op.scope is None) or (op is host and is_above):
            keeper, depth = host.id, _ANY_DEPTH
        else:
            keeper, depth = (
                host.id if is_above else self._first_in[module],
                len(self._chain(module)),
            )
        _add(self._in_groups.setdefault(keeper, {}), depth, amount)


def _places(root: Group) -> tuple[dict[int, int], dict[int, int]]:
    """Return the innermost module with a group around each op, and the first op of each."""
    scope_of: dict[int, int] = {}
    first_in: dict[int, int] = {}
    pending = [(root, root.scope)]
    for group, outer in pending:  # which grows as it is walked
        scope = group.scope if group.kind in ("scope", "graph") else outer
        pending += [(it, scope) for it in group.children if isinstance(it, Group)]
        pending += [(it, outer) for it in group.copies]
        scope_of |= {op.id: scope for op in group.children if isinstance(op, Node)}
        if group.kind in ("scope", "graph") and (first := first_op(group)):
            first_in.setdefault(scope, first.id)
    return scope_of, first_in


def _add(amounts: dict[int, Amount], key: int, amount: Amount) -> None:
    amounts[key] = amounts[key].plus(amount) if key in amounts else amount


def _sum(amounts: Iterable[Amount]) -> Amount:
    listed = list(amounts)
    return Amount(sum([it.number for it in listed]), any(it.is_partial for it in listed))
