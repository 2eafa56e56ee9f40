"""How many elements and bytes each value has."""

from collections.abc import Sequence
from functools import cache

from opscope.analysis.flow import Flow
from opscope.ir import SequenceType, TensorType, TupleType, Type
from opscope.ir.dtypes import bits_of
from opscope.ir.kinds import Kind
from opscope.ir.model import STORED_BYTES

_Size = tuple[int | None, int | None]


class ValueSizes:
    """Tables by value id, with None for what is unknown. An omitted operand has size 0."""

    def __init__(self, flow: Flow) -> None:
        values, size_of = flow.model.values, cache(_size_of)
        sizes = [size_of(value.type) for value in values.values()]
        self.elements: dict[int | None, int | None] = {None: 0}
        self.bytes: dict[int | None, int | None] = {None: 0}
        self.elements.update(zip(values, [size[0] for size in sizes], strict=True))
        self.bytes.update(zip(values, [size[1] for size in sizes], strict=True))
        for id in [id for id, size in zip(values, sizes, strict=True) if size[1] is None]:
            self._fill_in(flow, id)
        for value in (it for it in values.values() if it.details):
            self.bytes[value.id] = dict(value.details).get(STORED_BYTES, self.bytes[value.id])

    def _fill_in(self, flow: Flow, id: int) -> None:
        """Give a size to a value whose type has none, if what it is for implies one."""
        value = flow.model.values[id]
        producer = None if value.producer is None else flow.model.nodes[value.producer]
        if producer and producer.meaning.kind is Kind.TUPLE:
            self._add_up(id, producer.operands)
            return
        if producer and producer.operands and isinstance(value.type, SequenceType):
            if flow.model.traits_of(producer).kind == Kind.SPLIT:
                whole = producer.operands[0]
                self.elements[id], self.bytes[id] = self.elements[whole], self.bytes[whole]
            return
        if value.type is None and (items := _picked_items(flow, id)):
            self._add_up(id, items)
            return
        is_extra = producer and id != producer.results[0]
        if value.kind == "function" or (is_extra and not (id in flow.users or id in flow.outputs)):
            self.elements[id] = self.bytes[id] = 0

    def _add_up(self, id: int, items: Sequence[int | None]) -> None:
        for sizes in self.elements, self.bytes:
            known = [size for item in items if (size := sizes[item]) is not None]
            sizes[id] = sum(known) if len(known) == len(items) else None


def _picked_items(flow: Flow, id: int) -> list[int | None]:
    """Return the items that are taken from a tuple, if nothing else is done with it."""
    users = flow.users.get(id, [])
    are_picks = all(user.meaning.kind is Kind.TUPLE_ITEM for user in users)
    return [it for user in users for it in user.results] if are_picks else []


def bytes_of(type: Type) -> int | None:
    return _size_of(type)[1]


def _size_of(type: Type | None) -> _Size:
    elements, total = 0, 0
    is_known = True
    pending = [type]
    while pending:
        match item := pending.pop():
            case TupleType():
                pending += item.items
            case TensorType() if (size := item.size) is not None:
                bits = bits_of(item.dtype or "")
                elements, total = elements + size, total + (size * bits + 7) // 8
                is_known &= bits > 0
            case TensorType() | SequenceType() | None:
                return None, None
    return elements, total if is_known else None
