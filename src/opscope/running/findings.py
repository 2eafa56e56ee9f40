"""What `verify` finds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from opscope.ir import Node
from opscope.running.classes import Classes
from opscope.running.closeness import FLOAT32, Deviation, Precision, is_text, numbers
from opscope.running.program import Slice
from opscope.running.tensors import Array

ONLY_ROUNDING = "zero but for rounding, on both sides"
_BINS = 16
_FIRST_BY_EFFECT = 3


class Statistics(NamedTuple):
    """The numbers in one value, in a run in which nothing is substituted."""

    least: float | None
    greatest: float | None
    mean: float | None
    """These three are of the finite elements, and None if there are none."""
    nan: int
    infinite: int
    histogram: tuple[int, ...] = ()
    """Counts of the finite elements, in equal bins from the least to the greatest."""
    error: float | None = None
    """The relative error against the counterpart, inherited or not. None if it has none."""
    own_error: float | None = None
    """The same, when the ops before it are fed the other model's values."""


def statistics_of(array: Array, *, with_histogram: bool = True) -> Statistics:
    row = np.zeros(0) if is_text(array) else numbers(array)
    is_finite = np.isfinite(row)
    finite = row if is_finite.all() else row[is_finite]
    nan = int(np.count_nonzero(np.isnan(row)))
    infinite = row.size - finite.size - nan
    if not finite.size:
        return Statistics(None, None, None, nan, infinite)
    least, greatest = float(finite.min()), float(finite.max())
    counts = [finite.size] if with_histogram else []
    if with_histogram and (half_span := greatest / 2 - least / 2):  # a whole span may overflow
        bins = (finite.astype(np.float64) / 2 - least / 2) / half_span * _BINS
        counts = np.bincount(np.minimum(bins.astype(int), _BINS - 1), minlength=_BINS).tolist()
    with np.errstate(all="ignore"):
        mean = min(max(float(finite.mean(dtype=np.float64)), least), greatest)
    return Statistics(least, greatest, mean, nan, infinite, tuple(counts))


class OutputError(NamedTuple):
    """How far one output is from its counterpart."""

    name: str
    deviation: Deviation
    agrees: bool
    classes: Classes | None = None
    """How its best classes compare, if it holds scores."""
    remarks: tuple[str, ...] = ()
    """What else differs, such as its dtype or one of its channels."""
    is_random: bool = False


class Trial(NamedTuple):
    """One run of the models on the same inputs."""

    sizes: dict[str, int]
    agree: bool
    failure: str = ""
    """Why the new model does not run, if it does not."""


@dataclass(eq=False)
class Culprit:
    """Ops that give other results than their counterparts when both are fed the same values."""

    old: list[Node]
    new: list[Node]
    value: str
    """The name of the result that was compared."""
    deviation: Deviation
    precision: str = ""
    """The coarsest number format in the ops."""
    effect: float | None = None
    """The share of the outputs' error that is this piece's, if that was measured."""
    alone: float | None = None
    """The ranking's measure when only this piece is NEW's, if it was tested alone."""
    facts: list[str] = field(default_factory=list)
    """What else the numbers show, such as the ranges of the operands."""
    why: str = ""
    """The explanation that was tested and holds, if one does."""
    largest: float | None = None
    """For an overflow, the number that does not fit."""
    is_the_runtimes: bool = False
    """Whether the ops are right, and only what the runtime makes of them is wrong."""

    @property
    def error(self) -> float:
        """The ops' own relative error."""
        return self.deviation.error


class Method(NamedTuple):
    """How the pieces were ranked by their effect."""

    output: str | None
    metric: str
    runs: int
    samples: int
    advice: list[tuple[str, float]]
    """What would help, with the share of the error that it bears on."""


class Check(NamedTuple):
    requirement: str
    number: float
    is_met: bool
    standard_error: float
    is_blurred: bool


class Measured(NamedTuple):
    """What two models made of a data set, or of a requirement."""

    is_met: bool
    metrics: dict[str, float]
    checks: list[Check]
    samples: int
    origin: str
    worst: str
    worst_metrics: dict[str, float]
    is_random: bool
    unoptimised: dict[str, float] | None = None
    """The metrics without the runtime's optimisations, if these are the worse ones with them."""


class Unjudged(NamedTuple):
    """Something of which the run cannot tell whether it is right."""

    what: str
    old: tuple[Node, ...] = ()
    new: tuple[Node, ...] = ()


class Overflow(NamedTuple):
    """A value that float16 cannot hold, made of values that it can."""

    op: Node
    value: str
    largest: float


class Wanted(NamedTuple):
    """The parts of the findings that cost extra."""

    effects: bool = True
    statistics: bool = False
    slices: bool = False
    known: tuple[int, ...] = ()
    """The ops that an earlier trial has shown to be culprits, which are left out."""
    first_number: int = 1
    """That of the first culprit's folder."""


@dataclass
class Findings:
    outputs: list[OutputError] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    shown: int = 0
    """The trial that the outputs and the first culprits are of."""
    runtimes: list[str] = field(default_factory=list)
    culprits: list[Culprit] = field(default_factory=list)
    cause: str = ""
    """What the runtime does to the whole model, if that explains the difference."""
    ranking: list[Culprit] = field(default_factory=list)
    """The pieces by their effect, or without a `method` a few by their own errors."""
    method: Method | None = None
    measured: Measured | None = None
    main: str = ""
    """The output that a user looks at."""
    unjudged: list[Unjudged] = field(default_factory=list)
    is_undecided: bool = False
    """Whether so much is unjudged that the models cannot be said to agree."""
    notes: list[str] = field(default_factory=list)
    overflows: list[Overflow] = field(default_factory=list)
    precision: Precision = FLOAT32
    pieces: int = 0
    """How many values were compared with a counterpart, or of one model, looked at."""
    old_values: dict[int, Statistics] = field(default_factory=dict)
    new_values: dict[int, Statistics] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    unsaved: dict[str, Slice] = field(default_factory=dict)
    """By the stem of their files, the slices of a program that lives in another process."""

    @property
    def agree(self) -> bool:
        if self.measured and (self.measured.checks or not self.measured.is_met):
            return self.measured.is_met and not self.is_undecided
        runs_agree = all(it.agrees for it in self.outputs) and all(it.agree for it in self.trials)
        return runs_agree and not self.culprits and not self.is_undecided

    @property
    def blamed(self) -> list[Culprit]:
        """The culprits, or if there are none the first of the ranking."""
        return self.culprits or self.ranking[: _FIRST_BY_EFFECT if self.method else None]

    def take_in(self, other: "Findings") -> None:
        """Add what a search in one trial has found."""
        self.culprits += other.culprits
        self.cause = self.cause or other.cause
        self.ranking, self.method = self.ranking or other.ranking, self.method or other.method
        known = {it.what for it in self.unjudged}
        self.unjudged += (it for it in other.unjudged if it.what not in known)
        self.is_undecided |= other.is_undecided
        self.notes += (note for note in other.notes if note not in self.notes)
        self.precision = max(self.precision, other.precision) if other.pieces else self.precision
        self.pieces = max(self.pieces, other.pieces)
        self.old_values, self.new_values = (
            self.old_values or other.old_values,
            self.new_values or other.new_values,
        )
        self.files |= other.files

    def give_equal_causes_one_text(self) -> None:
        """Add to each kind of overflow the largest number that did not fit."""
        largest: dict[str, float] = {}
        pieces = {*self.culprits, *self.ranking}
        for it in pieces:
            largest[it.why] = max(largest.get(it.why, 0), it.largest or 0)
        for it in pieces:
            it.why += f": it makes up to {largest[it.why]:.3g}" if it.largest else ""

    def leave_unjudged(self, what: str, old: Iterable[Node] = (), new: Iterable[Node] = ()) -> None:
        """Add these ops to those that are unjudged for this reason."""
        known = {it.what: it for it in self.unjudged}
        before = known.get(what, Unjudged(what))
        known[what] = Unjudged(what, (*before.old, *old), (*before.new, *new))
        self.unjudged = list(known.values())

    def swap_sides(self) -> None:
        """Turn findings about OLD, with NEW as the reference, into findings about NEW."""
        for one in {*self.culprits, *self.ranking}:
            one.old, one.new, one.deviation = one.new, one.old, one.deviation.swapped()
        self.outputs = [it._replace(deviation=it.deviation.swapped()) for it in self.outputs]
        self.unjudged = [Unjudged(it.what, it.new, it.old) for it in self.unjudged]
        self.old_values, self.new_values = self.new_values, self.old_values
