"""A verification from start to end: of two models, of a model and a dump, or of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opscope.compare.result import Comparison
from opscope.running import dumps, jobs, non_finite, pairing, tables
from opscope.running.feeding import Feeding, feeding_of, first_inputs
from opscope.running.findings import Findings, Trial, Unjudged, Wanted
from opscope.running.inputs.samples import data_set
from opscope.running.locating.cutting import by_cutting
from opscope.running.locating.harms import Aim
from opscope.running.pairing import Pairing
from opscope.running.registry import deployed, runnable
from opscope.running.runnable import Given, Runnable
from opscope.running.scoring import main_output
from opscope.running.standard import Standard
from opscope.running.survey import Survey, survey, survey_as_deployed
from opscope.running.tensors import Array
from opscope.running.verdict import Outcome, WholeRuns, note_what_one_side_lacks, run_whole
from opscope.running.whole import first_runs
from opscope.support.errors import OpscopeError

_ENOUGH_CULPRITS = 5
_SMALL_OPS, _SMALL_ELEMENTS = 1500, 5e7
"""In a smaller model each trial that fails is searched, as each may show another fault."""


class Case:
    """One model or two, ready to be run on the same inputs as often as needed."""

    def __init__(self, old: object, new: object, given: Given, standard: Standard) -> None:
        new = old if new is None and given.on is not None else new
        self.standard, self.is_single = standard, new is None
        given = given._replace(inputs=data_set(given.inputs))
        is_a_pair = not (new is None or dumps.is_dump(old) or dumps.is_dump(new))
        if (standard.metrics or standard.requirements) and not is_a_pair:
            raise OpscopeError("requirements and metrics need two models that can be run")
        self.comparison: Comparison | None = None
        """The diff of the two graphs, if there are two."""
        self._pairing: Pairing | None = None
        self._failure = ""
        if dumps.is_dump(old) and (new is None or dumps.is_dump(new)):
            raise OpscopeError("dumped tensors need the model that they are of; give that too")
        if dumps.is_dump(old) or dumps.is_dump(new):
            if given.on is not None:
                raise OpscopeError("a dump is of a run that is over; leave out --on")
            self._set_up_dump(old, new, given)
            return
        self.old = self.new = runnable(old, given)
        try:
            self.new = (
                self.old if new is None or (new is old and given.on) else runnable(new, given)
            )
        except OpscopeError as error:
            if not (callable(new) and error.__cause__):
                raise
            self._failure = str(error)  # a live program that fails leaves no graph
        if given.backward and not (self.old.is_live and self.new.is_live):
            raise OpscopeError("gradients are those of live PyTorch programs; leave out backward")
        self.new = self.new.facing(self.old)
        self.old = self.old.facing(self.new) if not self.new.notes else self.old
        self.new = self.new if given.on is None else deployed(self.new, given.on)
        is_pair = not (self.is_single or self._failure)
        self._feeding = feeding_of([self.old, self.new] if is_pair else [self.old], given)
        if is_pair:
            self._settle_layouts()
            self._pairing, self.comparison = pairing.of_models(self.old, self.new)

    def _settle_layouts(self) -> None:
        """Transpose the outputs whose shapes fit either way, if their numbers then fit."""
        sides = self.old, self.new
        turned = self.old.with_cubes_turned(), self.new.with_cubes_turned()
        if turned != sides:
            worst = (_worst_error(it, self._feeding, self.standard) for it in (turned, sides))
            self.old, self.new = turned if 2 * next(worst) < next(worst) else sides

    @property
    def origin(self) -> str:
        return self._feeding.origin

    def run(self, wanted: Wanted) -> Findings:
        sides = self.old, self.new
        if self._failure:
            found = Findings(trials=[Trial({}, False, self._failure)])
        elif self._pairing is None:
            found = jobs.where_they_run(sides, self._inspected, wanted)
        elif self._feeding.samples or self.standard.requirements or self.standard.metrics:
            found = jobs.where_they_run(sides, self._surveyed, wanted)
        else:
            found = jobs.where_they_run(sides, self._compared, self._feeding, wanted)
        scores = {it.name: it.classes is not None for it in found.outputs}
        found.main = main_output(scores) if scores else ""
        found.unjudged += map(Unjudged, dict.fromkeys((*self.old.unseen, *self.new.unseen)))
        if any(side.was_never_compiled for side in sides):
            why = "a limit on recompiles or a suppressed error"
            found.leave_unjudged(f"the compiled code, as Dynamo ran none, for {why}")
            found.is_undecided = True
        found.notes += (*self.old.notes, *self.new.notes)
        return found

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"comparison": None}

    def _inspected(self, wanted: Wanted) -> Findings:
        """Look at the first trial whose outputs are not finite, or else at the first."""
        feeding, notes = self._feeding, []
        if feeding.samples:
            sample, note = jobs.on_program(self.old, non_finite.first_sample, self.old, feeding)
            feeding, notes = feeding.of_sample(sample), [note]
        first = jobs.on_program(self.old, first_runs, self.old, feeding, ())
        sound = [non_finite.are_finite(run.values.values()) for *_, run in first.runs]
        at = sound.index(False) if False in sound else 0
        inputs = first.runs[at][2].inputs
        spoiled = non_finite.with_nan(self.old.wiring, first.runs[at][2].values)
        self.old = self.new = self.old.at(inputs)
        found = jobs.on_program(self.old, non_finite.inspect, self.old.own_inputs or inputs, wanted)
        if found.agree and spoiled:
            found.outputs = spoiled
            found.notes.append("no op makes it when run alone, so the runtime's own rewrites do")
        found.trials = [
            Trial(dict(feeds.dims), found.agree if number == at else sound[number] or found.agree)
            for number, (_, feeds, _) in enumerate(first.runs)
        ]
        found.shown, found.runtimes = at, [first.runtime]
        found.notes += notes
        found.notes += (f"skipped, as the model fails there: {it}" for it in first.skipped)
        return found

    def _surveyed(self, wanted: Wanted) -> Findings:
        """Judge by all the samples, and look for culprits in the worst."""
        assert self._pairing
        if self.standard.requirements:
            seen, self._pairing = survey_as_deployed(self._pairing, self._feeding, self.standard)
        else:
            seen = survey(self._pairing, self._feeding, self.standard)
        worst, is_met = seen.samples[0], seen.measured.is_met
        if is_met and self.standard.requirements and not wanted.statistics:
            found = Findings(precision=seen.precision, runtimes=seen.runtimes)
            note_what_one_side_lacks(found, self._pairing, self._feeding)
        else:
            feeding = self._feeding
            feeding = (
                feeding.of_sample(worst.sample) if feeding.samples and worst.sample else feeding
            )
            if self.standard.requirements:
                feeding = replace(feeding, plan=[[worst.recipe]])
            self._pairing.hints.counts_flips = False
            found = self._compared(feeding, wanted, seen)
        if self.standard.requirements:
            found.trials = [seen.failure or Trial(worst.sizes, is_met)]
        if found.shown == 0 and not any(it.is_random for it in found.outputs):
            found.outputs = [] if seen.failure else seen.outputs
        found.measured = seen.measured
        return found

    def _compared(self, feeding: Feeding, wanted: Wanted, seen: Survey | None = None) -> Findings:
        assert self._pairing
        whole = run_whole(self._pairing, feeding, self.standard.tolerance)
        search = _Search(self._pairing, self.standard, wanted)
        if seen and not seen.measured.is_met:
            whole.outcomes[0].trial = whole.outcomes[0].trial._replace(agree=False)
        if self.old.is_live or self.new.is_live:
            return self._searched_live(whole, search)
        search.samples = [it.inputs[0] for it in seen.samples[1:]] if seen else []
        return search.finish(whole, search.chosen(whole))

    def _searched_live(self, whole: WholeRuns, search: "_Search") -> Findings:
        """Search a live program, whose graph is that of the trial which is searched."""
        assert self._pairing
        chosen = search.chosen(whole)[:1]
        if chosen and not (chosen[0].trial.failure and self.new.is_live and not self.new.compiles):
            outcome = chosen[0]
            self.old = self._pairing.old.at(outcome.inputs[0])
            self.new = self._pairing.new.at(outcome.inputs[1], is_cut=True)
            if self.comparison:
                hints = self._pairing.hints
                search.pairing, self.comparison = pairing.of_models(self.old, self.new)
                search.pairing.hints.unrun_branches = hints.unrun_branches
                search.pairing.hints.counts_flips = hints.counts_flips
                search.pairing.hints.changed_tables = tables.changed(search.pairing)
            old, new = (
                dict(it.own_inputs or fed)
                for it, fed in zip((self.old, self.new), outcome.inputs, strict=True)
            )
            outcome.inputs = old, new
            return search.finish(whole, chosen)
        return search.finish(whole, [])

    def _set_up_dump(self, old: object, new: object, given: Given) -> None:
        source, dump = (old, new) if dumps.is_dump(new) else (new, old)
        model = runnable(source, given)
        is_given = given.inputs is not None or model.is_live
        inputs, origin = first_inputs(model, given) if is_given else (None, "")
        dumped = dumps.recorded(dump, model, inputs)
        self.old, self.new = (model, dumped) if dump is new else (dumped, model)
        self._feeding = Feeding([], origin or f"inputs from {dumped.name}")
        self._pairing = pairing.of_dump(self.old, self.new)


@dataclass
class _Search:
    """The search for culprits in the trials that call for one."""

    pairing: Pairing
    standard: Standard
    wanted: Wanted
    samples: Sequence[dict[int, Array]] = ()
    """Further inputs of the old model to rank on."""

    def chosen(self, whole: WholeRuns) -> list[Outcome]:
        """Return the trials to search: those that differ, and then those that NEW fails on."""
        failing = [it for it in whole.outcomes if not it.trial.agree]
        differing = [it for it in failing if not it.trial.failure]
        crashing = [it for it in failing if it.trial.failure]
        wiring = self.pairing.subject.wiring
        is_small = len(wiring.ops) <= _SMALL_OPS and wiring.elements <= _SMALL_ELEMENTS
        searches_each = is_small and not whole.found.precision.is_coarse
        is_asked = whole.needs_a_closer_look or self.wanted.statistics
        agreeing = [it for it in whole.outcomes if it.trial.agree and is_asked]
        # Chance may decide a shape, as it does the length of a spoken text.
        by_chance = [it for it in differing[1:] if all(o.agrees or o.is_random for o in it.outputs)]
        searched = differing if searches_each else differing[:1] + by_chance
        drawn = [it for it in agreeing if any(output.is_random for output in it.outputs)]
        return searched + crashing[:1] + drawn or agreeing[:1]

    def finish(self, whole: WholeRuns, chosen: list[Outcome]) -> Findings:
        found, outcomes = whole.found, whole.outcomes
        for outcome in chosen:
            if len(found.culprits) > _ENOUGH_CULPRITS:
                break
            closer = self._closer_look(outcome, found, outcome is chosen[0])
            is_random = [it.is_random for it in outcome.outputs]
            for at, output in enumerate(closer.outputs if any(is_random) else ()):
                if is_random[at]:
                    outcome.outputs[at] = output._replace(is_random=True)
            is_faulty = outcome.trial.failure or closer.culprits
            agree = not is_faulty and all(it.agrees for it in outcome.outputs)
            outcome.trial = outcome.trial._replace(agree=agree)
            found.take_in(closer)
        shown = next(iter(chosen), None) or min(outcomes, key=_badness)
        found.trials = [it.trial for it in outcomes]
        found.outputs, found.shown = shown.outputs, outcomes.index(shown)
        found.give_equal_causes_one_text()
        return found

    def _closer_look(self, outcome: Outcome, known: Findings, is_first: bool) -> Findings:
        inputs, failure = outcome.inputs, outcome.trial.failure
        wanted = self.wanted._replace(
            effects=self.wanted.effects and is_first,
            statistics=self.wanted.statistics and is_first,
            known=tuple(
                op.id
                for it in known.culprits
                for op in (it.old if self.pairing.is_swapped else it.new)
            ),
            first_number=len(known.culprits) + 1,
        )
        if failure and self.pairing.is_swapped:
            return Findings()
        aim = None
        if known.precision.is_coarse or self.standard.requirements:
            aim = Aim(self.standard, [inputs[0], *self.samples], not outcome.trial.agree)
        try:
            return self._located(outcome, wanted, aim, known)
        except OpscopeError as error:
            hints = self.pairing.hints
            is_needed = hints.has_gaps or hints.is_complete or self.pairing.subject.wiring.random
            what = f"the values inside the models, which do not run op by op ({error})"
            return Findings(unjudged=[Unjudged(what)], is_undecided=bool(is_needed))

    def _located(
        self, outcome: Outcome, wanted: Wanted, aim: Aim | None, known: Findings
    ) -> Findings:
        """Look for culprits in the graph, and if it has none, in what the runtime makes of it."""
        pairing, tolerance, failure = self.pairing, self.standard.tolerance, outcome.trial.failure
        found, has_one_graph = Findings(), pairing.new.plain is pairing.old
        if not has_one_graph:
            found = pairing.located(outcome.inputs, tolerance, wanted, failure, aim)
        is_unexplained = not (outcome.trial.agree or found.culprits or known.culprits)
        # Chance, or the runtime's own rounding, may hide a wrong kernel from the outputs.
        is_random = any(it.is_random for it in outcome.outputs)
        is_blurred = pairing.new.wiring.computes_in.is_coarse or is_random
        is_compiled = pairing.new.plain or pairing.new.is_live
        if pairing.new.compiles and (is_unexplained or (is_compiled and is_blurred)):
            inputs, trial = outcome.inputs[1], outcome.trial
            cut = jobs.on_program(pairing.new, by_cutting, inputs, trial, tolerance, wanted)
            for it in cut.culprits if has_one_graph else ():
                it.old = it.new
            found.ranking = [] if cut.culprits else found.ranking
            found.take_in(cut)
        return found


def _worst_error(sides: tuple[Runnable, Runnable], feeding: Feeding, standard: Standard) -> float:
    first = replace(feeding, plan=feeding.plan[:1])
    whole = jobs.where_they_run(
        sides, run_whole, pairing.of_outputs(*sides), first, standard.tolerance
    )
    return -_badness(whole.outcomes[0])[1]


def _badness(outcome: Outcome) -> tuple[bool, float]:
    return outcome.trial.agree, -max((it.deviation.error for it in outcome.outputs), default=0)
