"""Looks through unpaired ops, since an operand that is rewired behind one is still rewired."""

from collections.abc import Container, Iterator
from itertools import islice

from opscope.compare.matching.pairing import Pairing
from opscope.compare.matching.side import Side
from opscope.ir import Value

_LONGEST_DETOUR = 32

_Ends = tuple[Value, Value]


class Detours:
    def __init__(self, pairing: Pairing, values: dict[int, int]) -> None:
        self._old, self._new, self._values = pairing.old, pairing.new, values
        self._paired_new = set(values.values())

    def other_ends(self, old: Value, new: Value) -> _Ends | None:
        """Return the paired values to which chains of one-operand ops lead, if those differ.

        They do not count if one is made from the other, as when a pass drops a duplicate or an
        op that undoes another.
        """
        was = next((v for v in _chain(self._old, old) if v.id in self._values), None)
        now = next((v for v in _chain(self._new, new) if v.id in self._paired_new), None)
        if was is None or now is None or self._values[was.id] == now.id:
            return None
        if self._values[was.id] in _just_above(self._new, now):
            return None
        return None if now.id in map(self._values.get, _just_above(self._old, was)) else (was, now)

    def other_sources(self, old: Value, new: Value) -> _Ends | None:
        """Return a paired value that only the old one is made from, and one for the new."""
        olds = _sources(self._old, old, self._values)
        news = _sources(self._new, new, self._paired_new)
        counterparts = {self._values[id] for id in olds}
        lost = [id for id in olds if self._values[id] not in news]
        gained = [id for id in news if id not in counterparts]
        if not (lost and gained):
            return None
        return self._old.model.values[min(lost)], self._new.model.values[min(gained)]

    def weights_behind(self, old: Value, new: Value) -> Iterator[_Ends]:
        """Yield the paired weights from which unpaired ops make both of these values."""
        news = _sources(self._new, new, self._paired_new, self._new.weight_keys)
        for id in _sources(self._old, old, self._values, self._old.weight_keys):
            if id in self._old.weight_keys and self._values[id] in news:
                yield self._old.model.values[id], self._new.model.values[self._values[id]]


def _sources(
    side: Side, value: Value, paired: Container[int], weights: Container[int] = ()
) -> set[int]:
    """Return the nearest computed values behind this one that are paired, and these `weights`."""

    def is_found(id: int) -> bool:
        return id in weights or (id in paired and id not in side.literals)

    behind = side.flow.whole.upstream([value.id], is_found)
    met = {value.id, *(id for op in behind for id in op.operands if id is not None)}
    return set(filter(is_found, met))


def _chain(side: Side, value: Value) -> Iterator[Value]:
    """Yield the value and those before it, for as long as each is made from just one."""
    for _ in range(_LONGEST_DETOUR):
        yield value
        if value.producer is None:
            return
        operands = set(side.model.nodes[value.producer].operands) - side.literals
        computed = [id for id in operands if id is not None]
        if len(computed) != 1:
            return
        value = side.model.values[computed[0]]


def _just_above(side: Side, value: Value) -> list[int]:
    """Return the nearest of the values that this one is made from."""
    found = [value.id]
    for id in islice(found, _LONGEST_DETOUR):  # which grows as it is walked
        if (producer := side.model.values[id].producer) is not None:
            operands = side.model.nodes[producer].operands[:_LONGEST_DETOUR]
            found += [operand for operand in operands if operand is not None]
    return found
