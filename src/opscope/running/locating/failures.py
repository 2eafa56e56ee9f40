"""Finds the op to blame where the subject does not run at all."""

import re

import numpy as np

from opscope.ir import Node
from opscope.running.closeness import FLOAT32, UNLIKE, Tolerance
from opscope.running.findings import Culprit
from opscope.running.locating.causes import Wording, settings
from opscope.running.locating.exhibits import Exhibit, Half
from opscope.running.locating.hints import Hints
from opscope.running.locating.layouts import Layout
from opscope.running.locating.reference import Reference
from opscope.running.program import Program, Tensor
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring, border_of, results
from opscope.support.errors import OpscopeError


def culprit_of_failure(
    subject: Program, reference: Reference, inputs: dict[int, Array], hints: Hints, reason: str
) -> Culprit | None:
    """Return the op that gives a wrong shape to the one that fails, or else that one."""
    wiring, shapes = subject.wiring, {}
    try:
        for id, tensor in subject.values(inputs):
            shapes[id] = tensor.shape if isinstance(tensor, np.ndarray) else None
    except OpscopeError:
        failed = next(op for op in wiring.ops if not shapes.keys() >= {*results(op)})
    else:  # the runtime refuses the model as a whole
        named = _named_in(reason, wiring)
        return _culprit(named, reference, hints, "the runtime refuses this op") if named else None
    for op in wiring.behind(wiring.needs[failed.id]):
        for id in (it for it in results(op) if it in wiring.varying):
            theirs = [it for it in hints.likely.get(id, ()) if it in reference.records]
            if theirs and all(reference.records[it].shape != shapes[id] for it in theirs):
                culprit = _culprit(op, reference, hints, "")
                culprit.deviation = UNLIKE._replace(
                    shapes=(reference[theirs[0]].shape, shapes[id] or ())
                )
                culprit.why = _baked_size(subject, inputs, op, reference, theirs[0])
                culprit.facts.append(f"{failed.op} then fails")
                return culprit
    culprit = _culprit(failed, reference, hints, "")
    theirs = [
        it for id in results(failed) for it in hints.likely.get(id, ()) if it in reference.records
    ]
    culprit.why = _baked_size(subject, inputs, failed, reference, theirs[0]) if theirs else ""
    return culprit


def _named_in(reason: str, wiring: Wiring) -> Node | None:
    words = set(re.findall(r"[^\s()'\",]+", reason))
    by_name = (op for op in wiring.ops if op.name in words)
    by_result = (op for op in wiring.ops if words.intersection(map(wiring.name, results(op))))
    return next(by_name, None) or next(by_result, None)


def _culprit(op: Node, reference: Reference, hints: Hints, why: str) -> Culprit:
    counterparts = (it for id in results(op) for it in hints.likely.get(id, ()))
    theirs = [
        reference.wiring.producer[id] for id in counterparts if id in reference.wiring.producer
    ]
    return Culprit(theirs[:1], [op], "", UNLIKE, why=why)


def _baked_size(
    subject: Program, inputs: dict[int, Array], op: Node, reference: Reference, theirs: int
) -> str:
    wiring, expected = subject.wiring, reference[theirs]
    border = border_of(wiring, [op])
    fed: dict[int, Tensor] = {
        id: it for id, it in subject.values(inputs, wiring.behind(border)) if id in border
    }
    layout = Layout(expected.shape, expected.dtype, expected.shape)
    exhibit = Exhibit(
        Half(wiring, subject, [op], fed, results(op)[0]),
        Half(reference.wiring, None, [], {}, theirs),
        *(expected, expected, layout, Tolerance(), FLOAT32),
    )
    return next((it.text for it in settings.baked_sizes(exhibit, Wording())), "")
