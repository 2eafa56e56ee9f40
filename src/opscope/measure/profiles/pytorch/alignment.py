"""Pairs the calls of one run with the ops of the graph, keeping the order of both."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

_MOST_ROUNDS = 6

_Pair = tuple[int, int]
"""The index of a call, and that of its op."""
Key = tuple[str, Hashable]
"""A type, and the shape of the first operand."""


def align(calls: Sequence[Key], ops: Sequence[Key]) -> list[_Pair]:
    """Pair what both have equally often, and then do the same in each gap between those pairs."""
    call_types, op_types = ([type for type, _ in keys] for keys in (calls, ops))
    pairs: list[_Pair] = []
    for _ in range(_MOST_ROUNDS):
        found = []
        for (a, b), (c, d) in pairwise([(-1, -1), *pairs, (len(calls), len(ops))]):
            if c - a > 1 and d - b > 1:
                gap = range(a + 1, c), range(b + 1, d)
                found += _rising(_even(call_types, op_types, *gap) or _even(calls, ops, *gap))
        if not found:
            break
        pairs = sorted(pairs + found)
    if not pairs:
        return []
    # What comes before the model or after it, such as a loss, may use the model's types too.
    (a, b), (c, d) = pairs[0], pairs[-1]
    ends = (range(a)[::-1], range(b)[::-1]), (range(c + 1, len(calls)), range(d + 1, len(ops)))
    for end in ends:
        nearest = list(_nearest(call_types, op_types, *end))
        pairs += nearest if len(nearest) <= len(pairs) else []
    return pairs


def _places(keys: Sequence[Hashable], within: range) -> dict[Hashable, list[int]]:
    places = defaultdict(list)
    for at in within:
        places[keys[at]].append(at)
    return places


def _even(calls: Sequence[Hashable], ops: Sequence[Hashable], a: range, b: range) -> list[_Pair]:
    """Pair in order the keys of which two stretches have as many."""
    of_ops = _places(ops, b)
    return sorted(
        pair
        for key, places in _places(calls, a).items()
        if len(places) == len(of_ops.get(key, ()))
        for pair in zip(places, of_ops[key], strict=True)
    )


def _rising(pairs: list[_Pair]) -> list[_Pair]:
    """Return the most pairs that do not cross. Those that do were equally many by chance."""
    ends: list[int] = []
    before: list[int | None] = []
    for at, (_, op) in enumerate(pairs):
        length = bisect_left(ends, op, key=lambda end: pairs[end][1])
        before.append(ends[length - 1] if length else None)
        ends[length : length + 1] = [at]
    kept, last = [], ends[-1] if ends else None
    while last is not None:
        kept.append(pairs[last])
        last = before[last]
    return kept[::-1]


def _nearest(calls: Sequence[str], ops: Sequence[str], a: range, b: range) -> Iterator[_Pair]:
    """Pair ops with calls from the start of two stretches, for as long as their types agree."""
    shared = {calls[at] for at in a} & {ops[at] for at in b}
    its_calls, its_ops = (at for at in a if calls[at] in shared), (i for i in b if ops[i] in shared)
    for call, op in zip(its_calls, its_ops, strict=False):
        if calls[call] != ops[op]:
            return
        yield call, op
