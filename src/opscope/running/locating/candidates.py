"""The values of the reference that a wrong value may have been meant to equal."""

import math

from opscope.ir.kinds import Kind
from opscope.running.closeness import error_of, is_real
from opscope.running.locating.layouts import Layout
from opscope.running.locating.matching import Match, MatchedRun
from opscope.running.wiring import results

_MOST = 10
_CLEARLY_BETTER = 0.7


def candidates(run: MatchedRun, value: int, taken: set[int], *, widely: bool) -> list[Match]:
    """Return a few matches to try, the likeliest first.

    They come from the hints and, `widely`, from what the reference makes of the value's sources.
    Those that are `taken` by other values come last.
    """
    wiring, reference, first = run.wiring, run.reference, run.reference.first
    reshaped = (
        id
        for op in wiring.users.get(value, [])
        if wiring.kind(op) == Kind.RESHAPE
        for id in results(op)
    )
    likely = [it for id in (value, *reshaped) for it in run.hints.likely.get(id, ())]
    sources = run.trails[value].sources if widely else ()
    near = [id for source in sources for id in reference.soon_after(source)]
    if wiring.producer[value].id in wiring.random:
        random_ops = (op for op in reference.wiring.ops if op.id in reference.wiring.random)
        near += (id for op in random_ops for id in results(op))
    found: dict[int, list[Match]] = {}
    for id in likely + near:
        if id in reference.records and first(id) not in found and (ways := _ways(run, value, id)):
            found[first(id)] = ways
    own = set(map(first, sources))
    order = sorted(found, key=lambda it: it in taken and it not in own)
    nearest = [match for it in order for match in found[it]]
    # A fault may leave a value like its counterpart, or nothing like it.
    likest = sorted(nearest, key=lambda it: (it.theirs not in likely, it.error))
    chosen = [*dict.fromkeys(likest[: _MOST // 2] + nearest)][:_MOST]
    hinted = run.hints.likely.get(value, ())
    shape = run.own(value).shape
    reshaped_too = (
        id for id in hinted if id in reference.records and reference.records[id].shape != shape
    )
    return chosen + [_whatever_the_shape(run, value, id) for id in dict.fromkeys(reshaped_too)]


def certain(run: MatchedRun, value: int, theirs: int) -> Match:
    """Return a match at a value that is known to be the counterpart."""
    return next(iter(_ways(run, value, theirs)), None) or _whatever_the_shape(run, value, theirs)


def _ways(run: MatchedRun, value: int, theirs: int) -> list[Match]:
    """Return a match in the layout of the value's operands, and one in any that fits better."""
    array = run.own(value)
    if not (layouts := list(run.layouts(value, array, theirs))):
        return []
    expected = run.reference[theirs]
    matches = [Match(theirs, it, error_of(expected, it.seen(array))) for it in layouts]
    operands = run.wiring.needs[run.wiring.producer[value].id]
    habits = {run.matches[id].layout.rearrangement for id in operands if id in run.matches}
    usual = [it for it in matches[1:] if it.layout.rearrangement in habits] + matches[:1]
    best = min(matches, key=lambda it: it.error)
    is_better = best.error < _CLEARLY_BETTER * matches[0].error
    return [*dict.fromkeys(usual + ([best] if is_better else []))]


def _whatever_the_shape(run: MatchedRun, value: int, theirs: int) -> Match:
    shape, own = run.reference.records[theirs].shape, run.own(value)
    scaling = run.scaling(value, own) if is_real(run.reference.records[theirs].dtype) else None
    return Match(theirs, Layout(shape, own.dtype, shape, scaling=scaling), math.inf)
