"""The weights of which a run reads only some rows, so that no trial vouches for them."""

import zlib

import numpy as np

from opscope.ir.kinds import Kind
from opscope.ir.op import operand_of
from opscope.running import jobs
from opscope.running.pairing import Pairing
from opscope.running.program import Program
from opscope.running.wiring import Wiring

_READS_IN_PART = Kind.GATHER, Kind.EMBEDDING, Kind.SLICE


def changed(pairing: Pairing) -> set[int]:
    """Return the subject's ops that look into other contents than their counterparts do."""
    subject, reference, kept = pairing.subject, pairing.reference, pairing.hints.kept_ops
    ours, theirs = _tables(subject.wiring), _tables(reference.wiring)
    pairs = {op: (id, theirs[kept[op]]) for op, id in ours.items() if kept.get(op) in theirs}
    if not pairs:
        return set()
    own = jobs.on_program(subject, _checksums, {id for id, _ in pairs.values()})
    others = jobs.on_program(reference, _checksums, {id for _, id in pairs.values()})
    return {op for op, (id, other) in pairs.items() if own[id] != others[other]}


def _tables(wiring: Wiring) -> dict[int, int]:
    lookups = (op for op in wiring.ops if op.meaning.kind in _READS_IN_PART)
    found = {op.id: operand_of(op, "data") for op in lookups if wiring.needs[op.id]}
    return {op: id for op, id in found.items() if id is not None and id not in wiring.passed}


def _checksums(program: Program, ids: set[int]) -> dict[int, int]:
    return {id: zlib.crc32(np.asarray(program.literal(id)).tobytes()) for id in ids}
