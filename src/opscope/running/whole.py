"""Runs models whole on each trial, as their users would."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from opscope.running.closeness import is_real, numbers
from opscope.running.feeding import Feeding
from opscope.running.inputs.feeds import Feeds, sizes_text
from opscope.running.inputs.trials import Recipe
from opscope.running.program import Program, Tensor
from opscope.running.runnable import Runnable
from opscope.running.tensors import Array
from opscope.support.errors import OpscopeError
from opscope.support.words import shorten


@dataclass
class Run:
    """What one model made of one trial's inputs."""

    inputs: dict[int, Array]
    values: dict[int, Tensor] = field(default_factory=dict)
    failure: str = ""


@dataclass
class FirstRuns:
    runs: list[tuple[Recipe, Feeds, Run]]
    skipped: list[str]
    """The sizes that the model does not run at, each with the reason."""
    runtime: str


def first_runs(
    program: Program, side: Runnable, feeding: Feeding, watched: Collection[int]
) -> FirstRuns:
    """Run the old model on each trial, at the first sizes that it takes."""
    found, first_failure = FirstRuns([], [], program.runtime), None
    for recipes in feeding.plan:
        for recipe in recipes:
            feeds = feeding.feeds(recipe)
            run = _run(program, feeding.inputs(0, side, recipe, feeds), watched)
            if not (run.failure or (found.runs and _is_void(program, run))):
                found.runs.append((recipe, feeds, run))
                break
            first_failure = first_failure or run
            if recipe.is_as_given:
                raise _explained(program, run)
            if recipe is recipes[0]:
                reason = (
                    run.failure.removeprefix(f"{program.name}: ") or "it gives no finite number"
                )
                found.skipped.append(
                    f"{sizes_text(feeds.dims) or 'one trial'} ({shorten(reason, 120)})"
                )
    if not found.runs:
        assert first_failure
        raise _explained(program, first_failure)
    return found


def further_runs(
    program: Program, trials: list[dict[int, Array]], watched: Collection[int]
) -> tuple[list[Run], str]:
    """Run the new model on each trial, and say in which runtime."""
    return [_run(program, inputs, watched) for inputs in trials], program.runtime


def _run(program: Program, inputs: dict[int, Array], watched: Collection[int]) -> Run:
    return attempt(partial(program.run_whole, watched=watched), inputs)


def attempt(run: Callable[[dict[int, Array]], dict[int, Tensor]], inputs: dict[int, Array]) -> Run:
    try:
        return Run(inputs, run(inputs))
    except OpscopeError as error:
        return Run(inputs, failure=str(error))


def _is_void(program: Program, run: Run) -> bool:
    outputs = (run.values[id] for id in program.wiring.outputs)
    floats = [it for it in outputs if isinstance(it, np.ndarray) and is_real(it.dtype) and it.size]
    return any(not np.isfinite(numbers(it)).any() for it in floats)


def _explained(program: Program, run: Run) -> OpscopeError:
    """Return a model's failure, with the op at which it fails if it does so op by op too."""
    try:
        for _ in program.values(run.inputs):
            pass
    except OpscopeError as error:
        return error
    return OpscopeError(run.failure)
