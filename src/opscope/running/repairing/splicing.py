"""Joins the chosen side of each piece into one graph, with no conversion that nothing needs."""

from collections.abc import Collection

from opscope.ir import Node
from opscope.running.locating.hybrids.partition import Partition, Piece
from opscope.running.splice import Conversion, Ref, Splice, Taken
from opscope.running.wiring import Wiring, results


def unchanged(wiring: Wiring) -> Splice:
    ops = wiring.behind(wiring.outputs)
    steps = [Taken(False, op, {id: Ref(False, id) for id in wiring.needs[op.id]}) for op in ops]
    return Splice([*steps], [Ref(False, id) for id in wiring.outputs])


def spliced(partition: Partition, restored: Collection[Piece]) -> Splice:
    return _Splicer(partition, set(restored)).splice()


class _Splicer:
    def __init__(self, partition: Partition, restored: set[Piece]) -> None:
        self._partition, self._restored = partition, restored
        self._old, self._new = partition.original.wiring, partition.subject.wiring
        self._steps: dict[object, Taken | Conversion] = {}

    def splice(self) -> Splice:
        for piece in self._partition.pieces:
            if piece in self._restored:
                self._take(True, piece.theirs, {id: self._theirs(id) for id in piece.their_border})
            else:
                self._take(False, piece.ours, {id: self._ours(id) for id in piece.our_border})
        outputs = [self._output(id) for id in self._new.outputs]
        needed, steps = set(outputs), list[Taken | Conversion]()
        for step in reversed(self._steps.values()):
            if isinstance(step, Conversion) and step.result in needed:
                needed.add(step.source)
                steps.append(step)
            elif isinstance(step, Taken) and any(
                Ref(step.is_old, id) in needed for id in results(step.op)
            ):
                needed.update(step.operands.values())
                steps.append(step)
        return Splice(steps[::-1], outputs)

    def _take(self, is_old: bool, ops: list[Node], border: dict[int, Ref]) -> None:
        needs = (self._old if is_old else self._new).needs
        for op in ops:
            operands = {id: border.get(id, Ref(is_old, id)) for id in needs[op.id]}
            self._steps.setdefault((is_old, op.id), Taken(is_old, op, operands))

    def _output(self, id: int) -> Ref:
        """Return an output. One that is no link, as where OLD lacks it, keeps all its own ops."""
        forms, new = self._partition.forms, self._new
        if id in forms and forms[id].theirs in self._partition.piece_of:
            return self._ours(id)
        ops = new.in_order(new.upstream([id], self._partition.is_entry))
        border = {it for op in ops for it in new.needs[op.id] if self._partition.is_entry(it)}
        self._take(False, ops, {it: self._ours(it) for it in border})
        return Ref(False, id)

    def _theirs(self, id: int) -> Ref:
        link = self._partition.link_to(id)
        if link is None or self._partition.piece_of.get(id) in self._restored:
            return Ref(True, id)
        form = self._partition.forms[link.exit]
        dtypes = form.dtype, form.their_dtype
        return self._converted(
            Conversion(Ref(False, link.exit), Ref(True, id), dtypes, form.scaling)
        )

    def _ours(self, id: int) -> Ref:
        form = self._partition.forms[id]
        if self._partition.piece_of.get(form.theirs) not in self._restored:
            return Ref(False, id)
        dtypes = form.their_dtype, form.dtype
        return self._converted(
            Conversion(Ref(True, form.theirs), Ref(False, id), dtypes, form.scaling)
        )

    def _converted(self, conversion: Conversion) -> Ref:
        if conversion.dtypes[0] == conversion.dtypes[1]:
            return conversion.source
        self._steps.setdefault(("conversion", conversion.result), conversion)
        return conversion.result
