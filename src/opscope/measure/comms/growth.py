"""The collectives that a program has and an earlier one had not, or had smaller."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from opscope.measure.comms.collectives import Collective


class Growth(NamedTuple):
    collective: Collective
    before: Collective | None
    """None if it is new."""


_PAIRED_BY: tuple[Callable[[Collective], Hashable], ...] = (
    lambda it: (it.scope, it.bytes, it.runs),
    lambda it: (it.bytes, it.runs),
    lambda it: it.scope,
)


def growth(old: list[Collective], new: list[Collective]) -> list[Growth]:
    """Pair collectives of one kind and one group by their modules and sizes, or by either."""
    counterparts: dict[Collective, Collective] = {}
    for key in _PAIRED_BY:
        taken, free = {*counterparts.values()}, defaultdict(list)
        for it in (it for it in reversed(old) if it not in taken):
            free[_group(it), key(it)].append(it)
        for it in (it for it in new if it not in counterparts):
            if alike := free[_group(it), key(it)]:
                counterparts[it] = alike.pop()
    pairs = (Growth(it, counterparts.get(it)) for it in new)
    return [it for it in pairs if not it.before or _is_larger(it.collective, it.before)]


def _is_larger(now: Collective, before: Collective) -> bool:
    """A number of runs or a size that is no longer known may be any."""
    return now.traffic > before.traffic or (before.is_counted and not now.is_counted)


def _group(it: Collective) -> Hashable:
    return it.kind, it.exchange.devices or it.exchange.ranks or it.exchange.group
