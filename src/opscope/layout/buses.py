"""Draws a value that fans out between two rows as a bus, where that saves crossings.

An edge that passes through a fan crosses one line after another. In a bus only the stem comes down
from the source, and the other lines hang from a bar above their targets, which is crossed once.
"""

from collections.abc import Sequence
from itertools import accumulate, combinations, count, pairwise
from operator import sub

BUS_HEIGHT = 18.0
"""The height of a bar with its two corners. A bend of just this height is drawn as one."""

_MOST_LINES = 64  # each is compared with each

Line = tuple[float, float]
"""Where an edge leaves one row, and where it reaches the next."""


def find_buses(lines: Sequence[Line]) -> dict[Line, float]:
    """Return the lines between two rows that hang from a bar, each with the end of its stem."""
    return _Gap(lines).hanging if 2 < len(lines) <= _MOST_LINES and _is_tangled(lines) else {}


def crossings(lines: Sequence[Line]) -> int:
    """Return how often the lines between two rows cross, once they are drawn with buses."""
    if not _is_tangled(lines):
        return 0
    return sum([a[1] > b[1] for a, b in combinations(sorted(lines), 2)]) - _Gap(lines).saved


def _is_tangled(lines: Sequence[Line]) -> bool:
    ends = [end for _, end in sorted(lines)]
    return ends != sorted(ends)


class _Gap:
    """Gives each fan its best bus, the widest first. Bars share a height, so none may overlap."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.hanging: dict[Line, float] = {}
        self.saved = 0
        self._lines = sorted(lines)
        self._bars: list[tuple[float, float]] = []
        fans: dict[float, list[float]] = {}
        for start, end in self._lines:
            fans.setdefault(start, []).append(end)
        for start, ends in sorted(fans.items(), key=lambda fan: -len(fan[1])):
            if len(ends) > 1:
                self._add_bus(start, ends)

    def _add_bus(self, start: float, ends: list[float]) -> None:
        curves = [line for line in self._lines if line not in self.hanging]
        crossed = [sum([(start - a) * (end - b) < 0 for a, b in curves]) for end in ends]
        if not any(crossed):
            return
        # What a bar saves from each end to the next, going left and going right.
        tolls = [self._toll(left, right) for left, right in pairwise(ends)]
        leftwards = list(map(sub, crossed, tolls))
        rightwards = list(map(sub, crossed[1:], tolls))
        choices = []
        for at, stem in enumerate(ends):
            (before, left), (after, right) = _reach(leftwards[:at][::-1]), _reach(rightwards[at:])
            slant = int(abs(stem - start))
            choices.append((before + after, left + right, -slant, at, at - left, at + right))
        saved, _, _, at, first, last = max(choices)
        if saved:
            self.saved += saved
            self._bars.append((ends[first], ends[last]))
            for end in ends[first:at] + ends[at + 1 : last + 1]:
                self.hanging[start, end] = ends[at]

    def _toll(self, left: float, right: float) -> int:
        """Return how many lines would cross a bar, or too many if there is a bar already."""
        if any(a < right and left < b for a, b in self._bars):
            return len(self._lines) ** 2
        return sum([left < end < right for _, end in self._lines])


def _reach(savings: list[int]) -> tuple[int, int]:
    """Return the most that a bar saves on one side of its stem, and how many ends it then takes."""
    return max(zip(accumulate(savings, initial=0), count()))
