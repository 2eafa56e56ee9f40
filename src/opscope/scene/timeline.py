"""Memory over a run, as it is shown: stacked columns, their colours, and the phases."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from opscope.measure.memory.categories import CATEGORIES
from opscope.measure.memory.usage import Moment, Usage

_COLOURS = "#7d8796", "#8a5cd0", "#56b4e9", "#2f9e6e", "#d9653b", "#3b76d1", "#e6b422"
_NEIGHBOURS = 3


class Layer(NamedTuple):
    category: str
    colour: str
    heights: list[int]


class Stretch(NamedTuple):
    phase: str
    start: int
    end: int


class Timeline(NamedTuple):
    moments: list[Moment]
    layers: list[Layer]
    stretches: list[Stretch]
    peak: int
    """Its place among the moments."""


def timeline(usage: Usage, columns: int) -> Timeline:
    moments = usage.moments(columns)
    heights = map(list, zip(*(it.stack for it in moments), strict=True))
    layers = [it for it in map(Layer, CATEGORIES, _COLOURS, heights) if any(it.heights)]
    stretches = _stretches(moments) if usage.trains else []
    return Timeline(moments, layers, stretches, moments.index(usage.peak))


def _stretches(moments: list[Moment]) -> list[Stretch]:
    """Give each moment the phase of most around it, since a compiler's schedule mixes them."""
    near = (moments[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1] for at in range(len(moments)))
    phases = (Counter(it.phase for it in its).most_common(1)[0][0] for its in near)
    runs = ((phase, [*its]) for phase, its in groupby(enumerate(phases), lambda it: it[1]))
    return [Stretch(phase, its[0][0], its[-1][0] + 1) for phase, its in runs]
