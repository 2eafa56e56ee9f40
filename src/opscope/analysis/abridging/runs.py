"""Finds runs of equal blocks. The types of ops suggest a period, and an exact check proves it."""

from collections.abc import Collection, Iterator
from itertools import count, islice, pairwise
from typing import NamedTuple

from opscope.analysis.abridging.listing import Block, Listing
from opscope.ir import Node
from opscope.ir.model import shared_levels

FEWEST_OPS = 1000
_FEWEST_BLOCKS = 9
_FEWEST_KEPT_BLOCKS, _FEWEST_KEPT_OPS = 3, 72
_SHORTEST_PERIOD = 8
_PROBE = 16
_PLACES_PROBED, _PERIODS_TRIED = 64, 4
_TELLING_BLOCKS = 4


class Run(NamedTuple):
    first: Block
    blocks: int

    @property
    def kept(self) -> int:
        """How many blocks stay at each end, where they may be seen otherwise than the rest."""
        return max(_FEWEST_KEPT_BLOCKS, -(-_FEWEST_KEPT_OPS // len(self.first.ops)))

    @property
    def places(self) -> range:
        start = self.first.places.start
        return range(start, start + self.blocks * len(self.first.ops))


def find_runs(listing: Listing, seams: Collection[Node]) -> list[Run]:
    """Return runs that do not overlap, in order."""
    letters = {op: chr(at) for at, op in enumerate({op.op for op in listing.ops})}
    text = "".join([letters[op.op] for op in listing.ops])
    ids = {op.id for op in seams}
    given = [at for at, op in enumerate(listing.ops) if op.id in ids] if seams else []
    runs, pending = [], [range(len(text))]
    while pending:
        if len(room := pending.pop()) < FEWEST_OPS:
            continue
        middle = room[len(room) // 2]
        seam = max((at for at in given if room.start <= at <= middle), default=None)
        tried = (_run(listing, room, middle, it, seam) for it in _periods(text, room, middle))
        taken = range(middle, middle)
        if run := next(filter(None, tried), None):
            runs.append(run)
            taken = run.places
        pending += range(room.start, taken.start), range(taken.stop, room.stop)
    return sorted(runs, key=lambda run: run.places.start)


def _periods(text: str, room: range, middle: int) -> Iterator[int]:
    """Yield the first few periods at which the text around this place repeats."""
    probe, at = text[middle : middle + _PROBE], middle + _SHORTEST_PERIOD - 1
    end, found = middle + len(room) // _FEWEST_BLOCKS + _PROBE, 0
    for _ in range(_PLACES_PROBED):
        if (at := text.find(probe, at + 1, end)) < 0 or found == _PERIODS_TRIED:
            return
        period = at - middle
        if text.startswith(text[middle:at] * _TELLING_BLOCKS, middle - period):
            found += 1
            yield period


def _run(listing: Listing, room: range, middle: int, period: int, seam: int | None) -> Run | None:
    places = range(middle, middle + period)
    start = _seam(listing, places) if seam is None else places[(seam - middle) % period]
    mentions, starts = listing.wiring[:2]
    before, after = (
        1 + max(mentions[starts[it - period] : starts[it]], default=-1)
        for it in (start, start + period)
    )
    block = Block(listing, range(start, start + period), range(before, after))
    step = block.step_to(block.shifted(1))
    if not step or not _is_self_contained(block, step.values):
        return None

    def reach(way: int, most: int) -> int:
        for blocks, pair in enumerate(
            pairwise(map(block.shifted, islice(count(0, way), most + 1)))
        ):
            earlier, later = pair[::way]
            if earlier.step_to(later) != step:
                return blocks
        return most

    earlier = reach(-1, min((start - room.start) // period, before // len(block.numbers)))
    run = Run(block.shifted(-earlier), earlier + 1 + reach(1, (room.stop - start) // period - 1))
    return run if run.blocks >= 3 * run.kept else None


def _seam(listing: Listing, places: range) -> int:
    """Return the place among these where the fewest graphs and scopes go on from the op before."""
    ops, chains = listing.ops, listing.scope_chains
    inner = {
        id
        for op in ops[max(0, places.start - len(places)) : places.stop]
        for graph in listing.own_graphs.get(op.id, ())
        for id in graph.nodes
    }
    outer = [at for at in range(places.start - len(places), places.stop) if ops[at].id not in inner]
    scoped = [at for at in outer if ops[at].scope is not None] or outer
    shared = {
        at: len(shared_levels([chains[ops[before].scope], chains[ops[at].scope]]))
        for before, at in pairwise(scoped)
        if at in places
    }
    return min(shared, key=shared.__getitem__, default=places.start)


def _is_self_contained(block: Block, steps: list[int]) -> bool:
    """Return whether each value is shared by all blocks, or is from this one or the one before."""
    stride, ops = len(block.numbers), {None, *(op.id for op in block.ops)}
    own = [number for number, step in zip(block.mentions, steps, strict=True) if step]
    return (
        stride > 0
        and {0, stride}.issuperset(steps)
        and set(own).issuperset(block.numbers)
        and min(own) >= block.numbers.start - stride
        and all(value.producer in ops for value in block.values)
    )
