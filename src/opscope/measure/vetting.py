"""Checks that a profile is of the model, at the model's sizes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from opscope.ir import Model, Node, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.op import shape_of
from opscope.measure.costs import Costs
from opscope.measure.finding import Found
from opscope.measure.profiles.timings import Profile, Row, Run, Shape, one_run
from opscope.support.errors import OpscopeError
from opscope.support.words import plural, quoted, some

_FEWEST_FOUND = 1 / 3
_OTHER_SIZES = Row("calls of other sizes", is_extra=True)

_Sizes = tuple[int | str | None, ...]


class _Misfit(NamedTuple):
    verb: str
    seen: Shape
    own: _Sizes


class Vetting:
    """Holds the rows of a profile against the ops that they name.

    Args:
        title: What to call the profile in a message.
        noun: What to call the model in one.
    """

    def __init__(self, profile: Profile, found: Found, costs: Costs, title: str, noun: str) -> None:
        self._profile, self._costs, self._title, self._noun = profile, costs, title, noun
        self._misfits: dict[Row, _Misfit] = {}
        for row, ops in found.items():
            misfits = [_misfit(row, op.node, costs.flow.model) for op in ops]
            if misfits and misfits[0] and all(misfits):
                self._misfits[row] = misfits[0]
        self.found: Found = found | {row: [] for row in (*self._misfits, _OTHER_SIZES)}
        """The ops of each row, without those that have other shapes than it."""

    def runs_that_fit(self) -> list[Run]:
        """Return the runs whose shapes fit the model best, if they all have the same sizes."""
        counts = [self._count_by_turn(run) for run in self._profile.runs]
        # A stub of a run has few misfits only because it has few ops.
        fullest = max(max(named.values(), default=0) for named, _ in counts)
        fewest = min(
            (bad[turn] for named, bad in counts for turn in named if 2 * named[turn] >= fullest),
            default=0,
        )
        runs = []
        for run, (named, bad) in zip(self._profile.runs, counts, strict=True):
            others = {turn for turn in named if bad[turn] > fewest}
            if len(others) < len(named) or not fullest:
                rows = (
                    _OTHER_SIZES if it.turn in others and self._is_named(it) else it for it in run
                )
                runs += one_run(list(zip(rows, run.values(), strict=True))) if others else [run]
        readers = self._readers_of_inputs()
        seen: dict[tuple[str, int | None], tuple[Shape, ...]] = {}
        for run in runs:
            for row, shapes in _first_shapes(run, readers):
                for a, b in zip(
                    seen.setdefault((row.name, row.node), shapes), shapes, strict=False
                ):
                    if a != b:
                        raise self._error(
                            f"its runs have several sizes: {quoted(row.name)} has {_dims(a)} and "
                            f"{_dims(b)}; choose one with --dim, or profile only that one"
                        )
        return runs

    def check(self, run: Run) -> None:
        """Raise an error if a run and the model have too little in common."""
        expected = [row for row in run if self.found[row] or not row.is_extra]
        missing = [row for row in expected if not self.found[row]]
        self._check_sizes([row for row in run if row in self._misfits], expected, missing)
        if self._profile.finds_by == "order":
            self._check_that_the_model_ran(run)
            self._check_that_little_else_ran()
        elif len(expected) - len(missing) < _FEWEST_FOUND * len(expected):
            raise self._another_model(
                f"{self._noun} lacks {len(missing):,} of its {plural(len(expected), 'op')}",
                [row.name for row in missing],
            )
        if len(missing) == len(expected):
            raise self._error(
                f"its times are on {some([row.name for row in run])}, and on no op of "
                f"{self._noun}; {self._profile.advice}"
            )

    def calls_in(self, run: Run) -> int:
        """Return how often a run calls the model."""
        return len({row.turn for row in run if self.found[row]})

    def _count_by_turn(self, run: Run) -> tuple[Counter[int], Counter[int]]:
        """Return for each call of the model how many rows name an op, and how many misfit it."""
        named = [row for row in run if self._is_named(row)]
        misfits = (row for row in named if row in self._misfits)
        return Counter(row.turn for row in named), Counter(row.turn for row in misfits)

    def _is_named(self, row: Row) -> bool:
        return bool(self.found[row]) or row in self._misfits

    def _readers_of_inputs(self) -> set[Row]:
        model = self._costs.flow.model
        inputs = {id for id in model.main.inputs if model.values[id].kind == "input"}
        return {
            row
            for row, ops in self.found.items()
            if any(not op.callers and not inputs.isdisjoint(op.node.operands) for op in ops)
        }

    def _check_sizes(self, misfits: list[Row], expected: list[Row], missing: list[Row]) -> None:
        fits = len(expected) - len(missing)
        if 2 * len(misfits) > fits and len(misfits) + fits >= _FEWEST_FOUND * len(expected):
            verb, seen, own = self._misfits[misfits[0]]
            raise self._error(
                f"a profile of another model, or of other sizes: {quoted(misfits[0].name)} "
                f"{verb} {_dims(seen)} there, and {_dims(own)} in {self._noun}"
            )

    def _check_that_the_model_ran(self, run: Run) -> None:
        """Require most of the model's products, since any two models share some types of op."""
        traits_of = self._costs.flow.model.traits_of
        ops = [
            op
            for op in self._costs.ops
            if all(traits_of(it).kind == Kind.CALL for it in op.callers)
        ]
        products = [op.node for op in ops if op.macs != 0]
        needed = products or [op.node for op in ops if op.flops != 0]
        timed = {op.node.id for row in run for op in self.found[row]}
        absent = [node.name or node.op for node in needed if node.id not in timed]
        if 2 * len(absent) > len(needed):
            what = "matmuls and convolutions" if products else "computing ops"
            raise self._another_model(
                f"it lacks {len(absent):,} of {self._noun}'s {len(needed):,} {what}", absent
            )

    def _check_that_little_else_ran(self) -> None:
        """Go by the time, since one row may be many calls, and over all runs, which are a guess."""
        placed, foreign = 0.0, defaultdict[str, float](float)
        for row, time in (item for run in self._profile.runs for item in run.items()):
            if row.node is not None:
                placed += time
            elif not row.is_extra:
                foreign[row.name] += time
        if placed < _FEWEST_FOUND * (placed + sum(foreign.values())):
            slowest_first = sorted(foreign, key=lambda name: -foreign[name])
            raise self._another_model(f"most of it is ops that {self._noun} lacks", slowest_first)

    def _another_model(self, reason: str, examples: list[str]) -> OpscopeError:
        return self._error(
            f"seems to be a profile of another model: {reason}, such as {some(examples[:2])}; "
            f"{self._profile.advice}"
        )

    def _error(self, message: str) -> OpscopeError:
        return OpscopeError(f"{self._title}: {message}")


def _misfit(row: Row, node: Node, model: Model) -> _Misfit | None:
    """Return a shape that speaks against the op. One that was rewritten may have any shape."""
    if not row.op:
        verb, shapes, values = "takes", row.operand_shapes, node.operands
    elif row.shape is not None and node.op == row.op and node.name in ("", row.name):
        verb, shapes, values = "makes", (row.shape,), node.results
    else:
        return None
    for seen, id in zip(shapes, values, strict=False):
        if (own := shape_of(model, id)) is not None and not _agree(seen, own):
            return _Misfit(verb, seen, own)
    return None


def _agree(seen: Shape, own: _Sizes) -> bool:
    sizes = zip(seen, own, strict=False)
    return len(seen) == len(own) and all(a == b or type(b) is not int for a, b in sizes)


def _first_shapes(run: Run, readers: set[Row]) -> Iterator[tuple[Row, tuple[Shape, ...]]]:
    """Yield the shapes at a run's first op and its inputs. Later ones may depend on the data."""
    for at, row in enumerate(run):
        if at == 0 or row in readers:
            yield row, row.operand_shapes or ((row.shape,) if row.shape else ())


def _dims(shape: _Sizes) -> str:
    return TensorType(None, shape).dims
