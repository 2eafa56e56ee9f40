"""Finds the fewest ops with which a model still fails.

Each round takes the ops that are known to be needed, and finds by halves how few of the others
they fail with. The last of those is needed too. The first round goes by the model's own order, and
later ones by distance, since the ops of one bug are mostly neighbours.
"""

from collections.abc import Callable, Sequence

from opscope.ir import Node
from opscope.running.wiring import Wiring

Fails = Callable[[Sequence[Node]], bool]

_NEAR_A_NEEDED_OP = 0, 1, 2, 4, 16
_NEAR_A_SUSPECT = 1, 16
_SURELY_MINIMAL = 3


def smallest(wiring: Wiring, ops: list[Node], fails: Fails, suspects: Sequence[Node]) -> list[Node]:
    """Return a part of these ops, which must fail, that fails while it lacks any one more."""
    needed: list[Node] = []
    rest = _by_distance(wiring, ops, suspects)
    guesses: Sequence[int] = _NEAR_A_SUSPECT if suspects else ()
    while count := _fewest(needed, rest, fails, guesses):
        needed.append(rest[count - 1])
        rest, guesses = _by_distance(wiring, rest[: count - 1], needed), _NEAR_A_NEEDED_OP
    # A failure can also go when ops are added, so that some only seemed to be needed.
    for op in needed[:-1] if len(needed) > _SURELY_MINIMAL else ():
        others = [it for it in needed if it is not op]
        needed = others if fails(others) else needed
    return wiring.in_order(needed)


def _fewest(needed: list[Node], rest: list[Node], fails: Fails, guesses: Sequence[int]) -> int:
    """Return how many of the rest it takes, from their start. All of them are known to do."""
    too_few, enough = -1 if needed else 0, len(rest)
    while enough - too_few > 1:
        count = next((it for it in guesses if too_few < it < enough), (too_few + enough) // 2)
        too_few, enough = (too_few, count) if fails(needed + rest[:count]) else (count, enough)
    return enough


def _by_distance(wiring: Wiring, ops: list[Node], centre: Sequence[Node]) -> list[Node]:
    """Return the ops by how many edges lie between them and the centre."""
    reached, unseen = [*centre], {op.id for op in ops} - {op.id for op in centre}
    for op in reached:
        needs = sorted(wiring.needs[op.id], key=lambda id: id not in wiring.varying)
        near = [wiring.producer[id] for id in needs if id in wiring.producer]
        near += wiring.users_of(op)
        near += (it for id in needs for it in wiring.users[id])
        for other in (it for it in near if it.id in unseen):
            unseen.remove(other.id)
            reached.append(other)
    wanted = {op.id for op in ops}
    return [op for op in reached if op.id in wanted] + [op for op in ops if op.id in unseen]
