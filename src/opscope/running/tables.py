"""The weights of which a run reads only some rows, so that no trial vouches for them."""

import zlib
from collections.abc import Iterator

import numpy as np

from opscope.ir import Node
from opscope.ir.kinds import Kind
from opscope.ir.op import operand_of, shape_of
from opscope.running import jobs
from opscope.running.closeness import FLOAT32, Precision, is_real
from opscope.running.pairing import Pairing
from opscope.running.program import Program
from opscope.running.tensors import Array
from opscope.running.wiring import Wiring

_READS_IN_PART = Kind.GATHER, Kind.EMBEDDING, Kind.SLICE
_DIRECTIONS, _SLACK, _FEWEST_ROWS = 4, 5, 8


def changed(pairing: Pairing) -> set[int]:
    """Return the subject's ops that look into other contents than their counterparts do."""
    subject, reference = pairing.subject, pairing.reference
    if not (pairs := _kept(pairing)):
        return set()
    own = jobs.on_program(subject, _checksums, {id for id, _ in pairs.values()})
    others = jobs.on_program(reference, _checksums, {id for _, id in pairs.values()})
    return {op for op, (id, other) in pairs.items() if own[id] != others[other]}


def converted_badly(pairing: Pairing, precision: Precision) -> list[Node]:
    """Return the subject's lookups in tables that were converted, and have a few other rows.

    Those go by their shapes. Where most rows differ, any trial shows it, or it is a rewrite.
    """
    sides = pairing.subject, pairing.reference
    kept = _kept(pairing) if type(sides[0]) is type(sides[1]) else {}
    ours, theirs = (dict(_lookups(it.wiring)) for it in sides)
    shapes = {shape_of(sides[1].wiring.model, id) for id in theirs.values()}
    model = sides[0].wiring.model
    ours = {op: id for op, id in ours.items() if op not in kept and shape_of(model, id) in shapes}
    if not ours:
        return []
    own, others = (
        jobs.on_program(side, _sketches, {*it.values()})
        for side, it in zip(sides, (ours, theirs), strict=True)
    )
    slack = _SLACK * max(precision, FLOAT32).piece

    def share_of_other_rows(sketch: Array) -> float:
        alike = (it for it in others.values() if it.shape == sketch.shape)
        return min((_share_apart(it, sketch, slack) for it in alike), default=0)

    return [
        model.nodes[op]
        for op, id in ours.items()
        if id in own and 0 < share_of_other_rows(own[id]) < 0.5
    ]


def _share_apart(expected: Array, actual: Array, slack: float) -> float:
    gaps = np.linalg.norm(expected[:, 1:] - actual[:, 1:], axis=1) / np.sqrt(_DIRECTIONS)
    return float(np.mean(gaps > slack * np.maximum(expected[:, 0], np.median(expected[:, 0]))))


def _kept(pairing: Pairing) -> dict[int, tuple[int, int]]:
    ours, theirs = _tables(pairing.subject.wiring), _tables(pairing.reference.wiring)
    kept = pairing.hints.kept_ops
    return {op: (id, theirs[kept[op]]) for op, id in ours.items() if kept.get(op) in theirs}


def _tables(wiring: Wiring) -> dict[int, int]:
    lookups = (op for op in wiring.ops if op.meaning.kind in _READS_IN_PART)
    found = {op.id: operand_of(op, "data") for op in lookups if wiring.needs[op.id]}
    return {op: id for op, id in found.items() if id is not None and id not in wiring.passed}


def _lookups(wiring: Wiring) -> Iterator[tuple[int, int]]:
    """Yield each op that looks rows up by the inputs, and its table, which may be decompressed."""
    for op in (it for it in wiring.ops if it.meaning.kind in (Kind.GATHER, Kind.EMBEDDING)):
        id = operand_of(op, "data")
        is_stored = id is not None and (id not in wiring.passed or id in wiring.from_literals)
        shape = shape_of(wiring.model, id) if is_stored else None
        if id is not None and shape and shape[1:] and not wiring.varying.isdisjoint(op.operands):
            yield op.id, id


def _checksums(program: Program, ids: set[int]) -> dict[int, int]:
    return {id: zlib.crc32(np.asarray(program.literal(id)).tobytes()) for id in ids}


def _sketches(program: Program, ids: set[int]) -> dict[int, Array]:
    """Return each row's norm, and its products with a few random vectors."""
    found = {}
    for id in ids:
        made = (
            program.values({}, program.wiring.behind([id])) if id in program.wiring.passed else ()
        )
        table = next((it for value, it in made if value == id), None)
        table = program.literal(id) if table is None else table
        if table is not None and is_real(table.dtype) and len(table) >= _FEWEST_ROWS:
            rows = table.reshape(len(table), -1).astype(np.float32, copy=False)
            vectors = np.random.default_rng(0).standard_normal((rows.shape[1], _DIRECTIONS), "f4")
            norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
            found[id] = np.column_stack([norms, rows @ vectors])
    return found
