"""Runs two models on every sample, and pools what the user measures."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from random import Random
from typing import NamedTuple

from opscope.running import jobs
from opscope.running.closeness import FLOAT32, Precision
from opscope.running.feeding import Fed, Feeding
from opscope.running.findings import Check, Measured, OutputError, Trial
from opscope.running.pairing import Pairing
from opscope.running.program import Program
from opscope.running.runnable import Runnable
from opscope.running.scoring import Key, Outputs, Reading, Scorer, pooled, standard_errors
from opscope.running.standard import Standard
from opscope.running.tensors import Array
from opscope.running.whole import Run, attempt, first_runs
from opscope.support.child import progress
from opscope.support.errors import OpscopeError

_MOST_KEPT, _MOST_KEPT_BYTES = 64, 512 << 20
_SAMPLES_FOR_ONE_CHILD = 16
_CLEARLY_WORSE = 0.2

_Runner = Callable[[list[dict[int, Array]]], tuple[list[Run], str]]


class _Worst(NamedTuple):
    badness: tuple[bool, bool, float]
    fed: Fed
    expected: Outputs
    actual: Outputs
    reading: Reading


@dataclass
class Survey:
    scorer: Scorer
    measured: Measured
    numbers: dict[Key, float]
    outputs: list[OutputError]
    """The pooled errors, with the largest difference of the worst sample."""
    samples: list[Fed] = field(default_factory=list)
    """The worst sample, and then a random few of the others."""
    failure: Trial | None = None
    """The first sample on which NEW does not run, which is then the worst."""
    precision: Precision = FLOAT32
    runtimes: list[str] = field(default_factory=list)


def survey_as_deployed(
    pairing: Pairing, feeding: Feeding, standard: Standard
) -> tuple[Survey, Pairing]:
    """Run NEW also as a default session would, and return that run if it is clearly worse."""
    plain = survey(pairing, feeding, standard)
    if optimised := pairing.new.optimised():
        other = survey(deployed := replace(pairing, new=optimised), feeding, standard)
        before, after = (it.scorer.loss(it.numbers) for it in (plain, other))
        is_worse = plain.measured.is_met or after - before > _CLEARLY_WORSE * abs(before)
        if is_worse and not other.measured.is_met:
            other.measured = other.measured._replace(unoptimised=plain.measured.metrics)
            return other, deployed
    return plain, pairing


def survey(pairing: Pairing, feeding: Feeding, standard: Standard) -> Survey:
    if not pairing.outputs:
        raise OpscopeError(f"{pairing.old.name} and {pairing.new.name} have no output in common")
    if not feeding.plan[0][0].is_as_given:  # of the made-up sizes, take those that OLD runs at
        first = jobs.on_program(pairing.old, first_runs, pairing.old, feeding, ())
        feeding = replace(feeding, plan=[[recipe] for recipe, *_ in first.runs])
    tally = _Tally(pairing, standard)
    is_apart = pairing.old.is_live != pairing.new.is_live
    samples = feeding.each_sample((pairing.old, pairing.new))
    with _runner(pairing.old, is_apart) as old, _runner(pairing.new, is_apart) as new:
        while chunk := [*islice(samples, _SAMPLES_FOR_ONE_CHILD if is_apart else 1)]:
            progress(feeding.progress(len(tally.readings) + 1))
            before, old_runtime = old([it.inputs[0] for it in chunk])
            after, new_runtime = new([it.inputs[1] for it in chunk])
            for fed, expected, actual in zip(chunk, before, after, strict=True):
                tally.add(fed, expected, actual)
    found = tally.survey(feeding)
    found.runtimes = [old_runtime, new_runtime]
    return found


@contextmanager
def _runner(side: Runnable, is_apart: bool) -> Iterator[_Runner]:
    """Keep a model open, unless it runs in a child and the other does not."""
    if is_apart and not side.is_live:
        yield partial(jobs.on_program, side, _runs)
    else:
        with side.opened() as program:
            yield partial(_runs, program)


def _runs(program: Program, samples: list[dict[int, Array]]) -> tuple[list[Run], str]:
    return [attempt(program.run_rounded, inputs) for inputs in samples], program.runtime


class _Tally:
    def __init__(self, pairing: Pairing, standard: Standard) -> None:
        self._pairing, self._standard = pairing, standard
        self._scorer: Scorer | None = None
        self._worst: _Worst | None = None
        self._failure: Trial | None = None
        self._kept: list[Fed] = []
        self._random = Random(0)
        self.readings: list[Reading] = []

    def add(self, fed: Fed, before: Run, after: Run) -> None:
        pairs = self._pairing.outputs
        if before.failure:
            raise OpscopeError(f"{fed.name}: {before.failure}")
        expected = {name: before.values[id] for name, id, _ in pairs}
        actual = {name: after.values.get(id) for name, _, id in pairs}
        scorer = self._scorer = self._scorer or Scorer(
            self._standard, self._pairing.old.wiring, self._pairing.new.wiring, pairs, expected
        )
        keys = [it for it in scorer.all_keys if it[0] or not after.failure]
        reading = dict.fromkeys(scorer.all_keys, (math.nan, 1.0)) | scorer.read(
            expected, actual, keys
        )
        self.readings.append(reading)
        self._keep(fed)
        if after.failure and not self._failure:
            self._failure = Trial(fed.sizes, False, f"{fed.name}: {after.failure}")
        numbers = pooled([reading])
        unmet = scorer.unmet(numbers)
        is_broken = any(it.metric == "sound" for it in unmet)
        badness = bool(after.failure) or is_broken, bool(unmet), scorer.loss(numbers)
        if not self._worst or badness > self._worst.badness:
            self._worst = _Worst(badness, fed, expected, actual, reading)

    def survey(self, feeding: Feeding) -> Survey:
        assert self._scorer and self._worst
        scorer, worst, numbers = self._scorer, self._worst, pooled(self.readings)
        unmet, by_name = scorer.unmet(numbers), scorer.by_name(numbers)
        failing = {it.output for it in unmet}
        measured = Measured(
            not (unmet or self._failure),
            by_name,
            [*self._checks(scorer, numbers)],
            len(self.readings),
            feeding.origin_of(len(self.readings)),
            worst.fed.name,
            scorer.by_name(pooled([worst.reading])),
            is_random=not worst.fed.is_given,
        )
        outputs = [
            self._pooled_error(name, numbers)._replace(agrees=name not in failing)
            for name in scorer.outputs
        ]
        others = [it for it in self._kept if it is not worst.fed]
        self._random.shuffle(others)
        return Survey(
            scorer,
            measured,
            numbers,
            outputs,
            [worst.fed, *others],
            self._failure,
            max(it.precision for it in scorer.outputs.values()),
        )

    def _checks(self, scorer: Scorer, numbers: dict[Key, float]) -> Iterator[Check]:
        errors = standard_errors(self.readings)
        for it in scorer.standard.requirements:
            key = scorer.deciding(it, numbers)
            number, error = numbers[key], errors.get(key, 0)
            yield Check(str(it), number, it.holds(number), error, it.is_blurred_by(error))

    def _pooled_error(self, name: str, numbers: dict[Key, float]) -> OutputError:
        assert self._scorer and self._worst
        found = self._scorer.judged(
            name, self._worst.expected[name], self._worst.actual[name], by_class=True
        )
        whole = found.deviation._replace(
            error=numbers[name, "error"], cosine=numbers[name, "cosine"]
        )
        if scores := found.classes:
            scores = scores._replace(top1=numbers[name, "top1"], kl=numbers[name, "kl"])
        return found._replace(deviation=whole, classes=scores)

    def _keep(self, fed: Fed) -> None:
        """Keep each sample with the same chance, without knowing how many will come."""
        size = sum(it.nbytes for it in fed.inputs[0].values())
        if len(self._kept) < _MOST_KEPT and len(self._kept) * size < _MOST_KEPT_BYTES:
            self._kept.append(fed)
        elif (at := self._random.randrange(len(self.readings))) < len(self._kept):
            self._kept[at] = fed
