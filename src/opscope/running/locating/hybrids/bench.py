"""Measures hybrids on some samples."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from opscope.running.closeness import error_of, row_error
from opscope.running.locating.hints import Hints
from opscope.running.locating.hybrids.headroom import Headroom
from opscope.running.locating.hybrids.hybrid import Checkpoints, Hybrid, Values
from opscope.running.locating.hybrids.partition import Partition, Piece
from opscope.running.program import Tensor, flattened
from opscope.running.scoring import Key, Outputs, Reading, Scorer
from opscope.running.standard import Standard
from opscope.running.store import Store
from opscope.running.tensors import Array
from opscope.support.child import progress
from opscope.support.errors import OpscopeError

_ROOM_FOR_ONE_SAMPLE = 16 << 20
_MOST_THREADS = 8
_WILD = 2.0  # an error that counts like any larger one


class Bench:
    """Takes each sample as the reference's inputs."""

    def __init__(
        self,
        partition: Partition,
        hints: Hints,
        standard: Standard,
        samples: Sequence[dict[int, Array]],
        folder: Path,
    ) -> None:
        self.partition, self._samples, self._folder = partition, samples, folder
        self._ids = {
            name: id for name, (_, id) in zip(hints.output_names, hints.outputs, strict=True)
        }
        self._hybrid = Hybrid(partition, set(self._ids.values()))
        borders = map(partition.forms.get, (*hints.inputs, *(id for id, _ in hints.outputs)))
        self._borders = {it.theirs: it for it in borders if it}
        self._expected: dict[int, Store] = {}
        self._checkpoints = {at: Checkpoints() for at in self.few}
        self._calling = Lock()
        self.runs = 0
        """How many hybrids have been measured."""
        programs = partition.original, partition.subject
        self._threads = (
            min(os.cpu_count() or 1, _MOST_THREADS)
            if all(it.runs_in_threads for it in programs)
            else 1
        )
        self.headroom = Headroom(partition)
        self.own_errors = self._own_errors()
        """How far off each changed piece is, on the reference's values."""
        pairs = [
            (name, theirs, ours)
            for name, (ours, theirs) in zip(hints.output_names, hints.outputs, strict=True)
        ]
        pairs = [it for it in pairs if it[1] in self._expected[0]]
        if not pairs:
            raise OpscopeError(f"no output of {programs[1].name} has the dtype that it had")
        self._ids = {name: id for name, id, _ in pairs}
        standard = standard._replace(
            requirements=tuple(
                it for it in standard.requirements if it.output in (None, *self._ids)
            )
        )
        self.scorer = Scorer(
            standard, programs[0].wiring, programs[1].wiring, pairs, self._named(self._expected[0])
        )

    @property
    def few(self) -> range:
        """The samples that are enough to rank by."""
        return range(min(len(self._samples), 8))

    @property
    def all(self) -> range:
        return range(len(self._samples))

    def readings(
        self, hybrids: Sequence[Collection[Piece]], keys: Sequence[Key], samples: range
    ) -> list[list[Reading]]:
        """Return a reading of each sample, for each set of pieces that are the subject's."""
        self._expect([it for it in samples if it not in self._expected])
        progress(f"run {self.runs + 1:,} of a model with pieces of both")
        self.runs += len(hybrids)
        jobs = [(ours, at) for ours in map(frozenset, hybrids) for at in samples]
        found = iter(self._each(lambda job: self._reading(job[0], job[1], keys), jobs))
        return [[next(found) for _ in samples] for _ in hybrids]

    def _reading(self, ours: Collection[Piece], at: int, keys: Sequence[Key]) -> Reading:
        expected, actual = self._named(self._expected[at]), None
        with suppress(OpscopeError):  # a piece may give the next one a shape that it cannot take
            inputs = self._as_we_hold(self._samples[at])
            made = self._hybrid.run(inputs, ours, checkpoints=self._checkpoints.get(at))
            actual = self._named(self._as_we_hold(made))
        built_in = [it for it in keys if it[0]]
        found = self.scorer.read(expected, actual or dict.fromkeys(expected), built_in)
        if own := [it for it in keys if not it[0]]:
            with self._calling:
                found |= (
                    self.scorer.read(expected, actual, own)
                    if actual
                    else dict.fromkeys(own, (math.nan, 1))
                )
        return found

    def _as_we_hold(self, values: Values) -> Values:
        """Round inputs or outputs to the subject's dtypes, which no choice of pieces changes."""
        forms = self._borders
        return {
            id: forms[id].seen(forms[id].fed(it)) if id in forms else it
            for id, it in values.items()
        }

    def _own_errors(self) -> dict[Piece, float]:
        errors: dict[Piece, list[float]] = {it: [] for it in self.partition.changed}

        def note(piece: Piece, theirs: Values, ours: Values) -> None:
            errors[piece].append(max(_error(theirs[id], ours[id]) for id in theirs))
            self.headroom.note(piece, theirs, ours)

        progress("loading the pieces of both models")
        self._expect(self.few, note)
        return {
            it: math.sqrt(math.fsum(np.square(found)) / len(found)) for it, found in errors.items()
        }

    def _expect(self, samples: Sequence[int], watch: Any = None) -> None:
        def stored(at: int) -> Store:
            store = Store(self._folder, _ROOM_FOR_ONE_SAMPLE)
            for id, tensor in self._hybrid.run(self._samples[at], (), watch).items():
                store[id] = tensor
            return store

        self._expected.update(zip(samples, self._each(stored, samples), strict=True))

    def _named(self, values: Store | Values) -> Outputs:
        return {name: values[id] for name, id in self._ids.items()}

    def _each(self, work: Callable[[Any], Any], jobs: Iterable[Any]) -> list[Any]:
        if self._threads == 1:
            return [*map(work, jobs)]
        with ThreadPoolExecutor(self._threads) as pool:
            return [*pool.map(work, jobs)]


def _error(expected: Tensor, actual: Tensor) -> float:
    a, b = flattened(expected), flattened(actual)
    return min(max(error_of(a, b), row_error(a, b)), _WILD)
