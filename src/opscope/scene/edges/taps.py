"""Edges that leave a repeat from one block in particular, as a U-Net's skips do."""

from functools import cache, cached_property

from opscope.analysis.hierarchy.tree import Group, ops_in
from opscope.ir import Value
from opscope.scene.boxes import Boxes
from opscope.scene.scene import Box, frames_around


class Taps:
    """An edge out of a repeat is taken to be the last block's or every block's, unless it says."""

    def __init__(self, boxes: Boxes) -> None:
        self._boxes, self._folding = boxes, boxes.folding
        self._repeats = {box: group for box, (group, _) in boxes.opened.items() if group.copies}
        self._repeats |= {box: group for group, box in boxes.closed.items() if group.copies}
        self._around, self._blocks = cache(self._repeats_around), cache(_ops_by_block)
        self._places, self._read = cache(self._places_in), cache(self._producers_read_by)
        self._takes_all, self._names = cache(self._takes_from_each), cache(boxes.block_names)

    def block(self, value: Value, source: Box, target: Box) -> str:
        """Return the name of the block that makes a value, if its edge has to say that."""
        if not (self._repeats and (inner := self._around(source))):
            return ""
        outer = self._around(target)
        if outer != inner[len(inner) - len(outer) :] or inner == outer:
            return ""  # each block of the one has its own of the other
        repeat = self._repeats[inner[-len(outer) - 1]]
        number, at = self._places(repeat).get(value.producer, (len(repeat.copies), 0))
        if number == len(repeat.copies) or self._takes_all(target, repeat, at):
            return ""
        return self._names(repeat)[number]

    def _takes_from_each(self, target: Box, repeat: Group, at: int) -> bool:
        """Return whether a box takes a result of the op at this place in every block."""
        read = self._making_outputs if target.kind == "value" else self._read(target)
        return read.issuperset(ops[at] for ops in self._blocks(repeat) if at < len(ops))

    def _repeats_around(self, box: Box) -> list[Box]:
        return [it for it in (box, *frames_around(box)) if it in self._repeats]

    def _places_in(self, repeat: Group) -> dict[int | None, tuple[int, int]]:
        blocks = enumerate(self._blocks(repeat))
        return {id: (number, at) for number, ops in blocks for at, id in enumerate(ops)}

    @cached_property
    def _making_outputs(self) -> set[int | None]:
        folding = self._folding
        read = (it for id in folding.flow.outputs for it in folding.carried_by(id) or [id])
        return {folding.source(id).producer for id in read}

    def _producers_read_by(self, box: Box) -> set[int | None]:
        edges, source = self._folding.edges.get, self._folding.source
        ops = [*box.hidden, *([int(box.id)] if box.kind == "op" else [])]
        return {source(value.id).producer for id in ops for _, value in edges(id, ())}


def _ops_by_block(repeat: Group) -> list[list[int]]:
    blocks = repeat, *repeat.copies
    return [[op.id for op in ops_in(block.children, copies=True)] for block in blocks]
