"""`passes --verify`: from the steps of a series to the pass that changes the numbers."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from opscope.running.bisection import Stretch, Verdict, first_change
from opscope.running.closeness import Tolerance
from opscope.running.inputs.feeds import GivenInputs
from opscope.running.inputs.samples import data_set
from opscope.running.runnable import Given
from opscope.series.steps import Step
from opscope.support.errors import OpscopeError, one_line
from opscope.support.words import plural, quoted, some


def verify_steps(
    steps: list[Step],
    kept: Mapping[Path, Any],
    inputs: GivenInputs,
    dims: Mapping[str, int] | None,
    on: str | None,
    rtol: float | None,
    atol: float | None,
) -> Verdict:
    """Bisect ONNX files, or the graphs that a recorder has `kept` of a compile."""
    given, tolerance = Given(data_set(inputs), dims, on=on), Tolerance(rtol, atol).checked()
    if len(steps) < 2:
        raise OpscopeError("there is only one step, so no pass to verify")
    if not any(Path(step.file) in kept for step in steps):
        if steps[0].model.format == "fx":
            raise OpscopeError(
                "dumps of PyTorch hold no weights and are not run; in the program that compiles, "
                "give the recorder itself to opscope.passes(run, verify=True)"
            )
        verdict = first_change([Stretch([(step, step.file) for step in steps], given)], tolerance)
        if unread := sum(step.unread for step in steps):
            verdict.unjudged.append(f"{plural(unread, 'dump')} that could not be read")
        return verdict
    if given.inputs is not None or on:
        raise OpscopeError(
            "a recorded compile runs in PyTorch on its own inputs; leave out inputs and on"
        )
    unjudged: list[str] = []
    if not (stretches := list(_stretches(steps, kept, unjudged))):
        raise OpscopeError(
            f"no pass can be verified: {'; '.join(unjudged) or 'none changes the graph'}"
        )
    verdict = first_change(stretches, tolerance)
    verdict.unjudged += unjudged
    if verdict.found.agree:
        later = steps[steps.index(verdict.after) + 1 :]
        unrun = [step for step in later if step.comparison and Path(step.file) not in kept]
        verdict.after = steps[steps.index(unrun[0]) - 1] if unrun else steps[-1]
        if unrun:
            verdict.unjudged.append(
                f"{some([it.name for it in unrun])}, as generated kernels are not run"
            )
    return verdict


def _stretches(
    steps: list[Step], kept: Mapping[Path, Any], unjudged: list[str]
) -> Iterator[Stretch]:
    """Yield the runs of graphs with one interface, and note the passes that lie outside them."""
    from opscope.running.torch.live import run_once

    graphs: dict[Any, Step] = {}
    for step in steps:  # the first step of each graph; passes that do nothing share one
        graphs.setdefault(kept.get(Path(step.file)), step)
    graphs.pop(None, None)
    for number, (_, group) in enumerate(groupby(graphs, lambda graph: graph.interface)):
        alike = list(group)
        if number:
            unjudged.append(f"{quoted(graphs[alike[0]].name)}, which changes the inputs or outputs")
        args, are_real = alike[0].inputs()
        runnable, failed, cause = [], [], ""
        for graph in alike:
            try:
                run_once(module := graph.module(), args)
                runnable.append((graphs[graph], module))
            except Exception as error:  # as for ops that only the compiler's back end knows
                failed.append(graphs[graph].name)
                cause = cause or one_line(error)
        if failed:
            unjudged.append(f"{some(failed)}, after which the graph does not run ({cause})")
        if len(runnable) > 1:
            origin = "the compile's inputs" + ("" if are_real else " and seeded random ones")
            yield Stretch(runnable, Given(args=args, origin=origin))
