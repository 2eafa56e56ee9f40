"""Whether the members of each group issue the same collectives, and each send meets a receive."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from opscope.ir import TensorType
from opscope.measure.comms.collectives import Collective

Schedules = Mapping[int, list[Collective]]
"""What each rank issues, in order."""

_BETWEEN_TWO = "send", "recv", "batch_p2p"
_EVERYONE = "", "0"
"""PyTorch calls its default group 0."""


class Side(NamedTuple):
    ranks: list[int]
    collective: Collective | None
    """None if these ranks have no more."""


class Difference(NamedTuple):
    what: str
    sides: list[Side]


def first_difference(schedules: Schedules) -> Difference | None:
    return (
        _Rendezvous(schedules).first_difference() or _unmet_send(schedules) or _deadlock(schedules)
    )


def alike(schedules: Schedules) -> list[list[int]]:
    """Return the ranks in sets that do the same, whichever groups and peers they do it with."""
    found = defaultdict(list)
    for rank, issued in schedules.items():
        sizes = ((it.exchange.group_size, it.operand_bytes, it.result_bytes) for it in issued)
        found[(*map(signature, issued), *sizes)].append(rank)
    return [*found.values()]


def with_group_sizes(schedules: Schedules) -> None:
    """Give the ranks' number to a group of everyone whose size no file states."""
    for it in (it for issued in schedules.values() for it in issued):
        if it.exchange.group == "0" and it.exchange.group_size is None and len(schedules) > 1:
            it.exchange = it.exchange._replace(group_size=max(schedules) + 1)


def unchecked(schedules: Schedules) -> list[int]:
    """Return the ranks that the given ones talk to, and that are not given."""
    groups = {it.exchange.ranks for issued in schedules.values() for it in issued}
    sizes = (
        it.exchange.group_size or 0
        for its in schedules.values()
        for it in its
        if it.exchange.group == "0"
    )
    known = {*range(max(sizes, default=0))}.union(*groups)
    return sorted(known - schedules.keys())


def signature(it: Collective) -> Hashable:
    """Return what all members must pass alike."""
    exchange = it.exchange
    if it.kind in ("gather", "scatter"):  # only the root has the list
        types = (exchange.sent if it.kind == "gather" else exchange.received)[:1]
    else:
        is_whole = it.kind in ("all_gather", "recv")
        types = exchange.received if is_whole else exchange.sent
    forms = [_form(type) for type in types]
    if it.kind == "all_to_all" and (exchange.rows or types[1:]):  # each has shares of its own
        forms = [(dtype, shape[1:]) for dtype, shape in forms[:1]]
    root = None if it.kind in _BETWEEN_TWO else exchange.peer
    return it.kind, exchange.reduction, root, tuple(forms), exchange.devices, it.runs


def _form(type: TensorType) -> tuple[str | None, tuple[int | None, ...]]:
    """Each rank has its own names for open sizes."""
    return type.dtype, tuple(it if isinstance(it, int) else None for it in type.shape or ())


def _group_of(it: Collective) -> Hashable:
    return it.exchange.group, it.exchange.ranks


class _Rendezvous:
    """Plays the ranks' collectives out: each waits until all the members have come to it."""

    def __init__(self, schedules: Schedules) -> None:
        self._left = {
            rank: [it for it in reversed(issued) if it.kind not in _BETWEEN_TWO]
            for rank, issued in schedules.items()
        }
        self._members: dict[Hashable, set[int]] = defaultdict(set)
        for rank, issued in self._left.items():
            for it in issued:
                if (group := _group_of(it)) not in self._members:
                    is_everyone = it.exchange.group in _EVERYONE and not it.exchange.ranks
                    self._members[group] = schedules.keys() & (
                        schedules if is_everyone else it.exchange.ranks
                    )
                self._members[group].add(rank)

    def first_difference(self) -> Difference | None:
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        free = [*self._left]
        for rank in free:
            if self._left[rank]:
                waiting[group := _group_of(self._left[rank][-1])].append(rank)
                if len(waiting[group]) == len(self._members[group]):
                    if found := self._mismatch(members := sorted(waiting.pop(group))):
                        return found
                    for member in members:
                        self._left[member].pop()
                    free += members
        if not waiting:
            return None
        members = sorted(self._members[next(iter(waiting))])
        has_ended = any(not self._left[rank] for rank in members)
        what = "some have no more collectives" if has_ended else "they wait in different groups"
        return Difference(what, self._sides(members))

    def _mismatch(self, members: list[int]) -> Difference | None:
        if (sides := self._sides(members))[1:]:
            return Difference("they issue different collectives", sides)
        return next(_uneven_shares({rank: self._left[rank][-1] for rank in members}), None)

    def _sides(self, members: Iterable[int]) -> list[Side]:
        found: dict[Hashable, Side] = {}
        for rank in members:
            it = self._left[rank][-1] if self._left[rank] else None
            key = it and (_group_of(it), signature(it))
            found.setdefault(key, Side([], it)).ranks.append(rank)
        return [*found.values()]


def _uneven_shares(issued: dict[int, Collective]) -> Iterator[Difference]:
    """Yield where one member of an all-to-all sends other rows than another expects."""
    rows = {rank: it.exchange.rows for rank, it in issued.items() if it.exchange.rows}
    members = next(iter(issued.values())).exchange.ranks or [*issued]
    known = [(at, rank) for at, rank in enumerate(members) if rank in rows]
    if any(len(it) != len(members) for both in rows.values() for it in both):
        return
    for (a, sender), (b, taker) in ((x, y) for x in known for y in known):
        sent, expected = rows[sender][0][b], rows[taker][1][a]
        if type(sent) is type(expected) is int and sent != expected:
            what = f"rank {sender} sends {sent:,} rows to rank {taker}, which expects {expected:,}"
            yield Difference(
                what, [Side([it], issued[it]) for it in dict.fromkeys((sender, taker))]
            )


def _line_of(rank: int, it: Collective) -> tuple[int, int, Hashable] | None:
    """Return the sender, the receiver and the tag of a send or a receive, if they are known."""
    if it.kind not in ("send", "recv") or (other := it.peer) is None:
        return None
    ends = (other, rank) if it.kind == "recv" else (rank, other)
    return *ends, (it.exchange.group, it.exchange.tag)


def _unmet_send(schedules: Schedules) -> Difference | None:
    """Pair the sends and the receives between each two ranks in their order, tag by tag."""
    lines: dict[tuple[int, int, Hashable], tuple[list[Collective], list[Collective]]] = {}
    from_anyone = set()
    for rank, issued in schedules.items():
        for it in (it for it in issued if it.kind in ("send", "recv")):
            if not (line := _line_of(rank, it)):
                from_anyone.add(rank)
            elif it.peer in schedules:
                lines.setdefault(line, ([], []))[it.kind == "recv"].append(it)
    for (sender, taker, _), both in lines.items():
        for send, recv in zip_longest(*both) if taker not in from_anyone else ():
            sides = [Side([sender], send), Side([taker], recv)]
            if not (send and recv):
                return Difference(
                    "a send meets no receive" if send else "a receive meets no send", sides
                )
            if [*map(_form, send.exchange.sent)] != [*map(_form, recv.exchange.received)]:
                return Difference("a send and its receive differ", sides)
    return None


def _deadlock(schedules: Schedules) -> Difference | None:
    """Play out ranks whose calls all have their counterparts. Only a call that blocks waits."""
    between_two = [it for its in schedules.values() for it in its if it.kind in _BETWEEN_TWO]
    if not any(it.exchange.blocks for it in between_two) or None in (it.peer for it in between_two):
        return None
    left = {rank: [*_meetings(rank, issued)][::-1] for rank, issued in schedules.items()}
    missing = Counter(meeting for its in left.values() for meeting, _ in its)
    waiting: dict[Hashable, dict[int, Collective]] = defaultdict(dict)
    free = [*left]
    for rank in free:  # which grows as it is walked
        while left[rank]:
            meeting, it = left[rank].pop()
            missing[meeting] -= 1
            if not missing[meeting]:
                free += waiting.pop(meeting, ())
            elif it.exchange.blocks:
                waiting[meeting][rank] = it
                break
    sides = sorted(Side([rank], it) for its in waiting.values() for rank, it in its.items())
    return Difference("they wait for each other", sides) if sides else None


def _meetings(rank: int, issued: list[Collective]) -> Iterator[tuple[Hashable, Collective]]:
    """Yield each call with a key that its counterparts on the other ranks have too."""
    counts = Counter[Hashable]()
    for it in issued:
        counts[place := _line_of(rank, it) or _group_of(it)] += 1
        yield (place, counts[place]), it
