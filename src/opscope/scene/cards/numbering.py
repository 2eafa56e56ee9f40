"""One name for several that differ in a number."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from opscope.analysis.hierarchy.naming import counter_of
from opscope.scene.cards.card import fit
from opscope.support.words import ELLIPSIS

_LONGEST_LIST = 40


def joint_name(names: Sequence[str], longest: int) -> str:
    """Return `l.0 … l.5`, or `l.{0, 1, 3, 2}` where the numbers do not go in equal steps."""
    ends = f"{fit(names[0], longest)} {ELLIPSIS} {fit(names[-1], longest)}"
    if not (first := counter_of(names[0], names[-1])):
        return ends
    start, rest = first.stem.rstrip("0123456789"), names[0].removeprefix(first.stem)
    middles = [name.removeprefix(start).removesuffix(rest) for name in names]
    if not all(it.isdecimal() and len(it) < 10 for it in middles):
        return ends
    numbers = list(map(int, middles))
    if len({b - a for a, b in pairwise(numbers)}) == 1:
        return ends
    listed = fit(", ".join(_runs(numbers)), _LONGEST_LIST)
    return f"{fit(start, longest)}{{{listed}}}{fit(rest, longest)}"


def _runs(numbers: list[int]) -> Iterator[str]:
    starts = [0, *(at for at, (a, b) in enumerate(pairwise(numbers), 1) if b != a + 1)]
    for start, end in pairwise([*starts, len(numbers)]):
        run = numbers[start:end]
        yield from [f"{run[0]}..{run[-1]}"] if len(run) > 2 else map(str, run)
