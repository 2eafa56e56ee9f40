"""Who makes and who uses each value, among all the ops of a model or among some."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import attrgetter

from opscope.ir import Node

Reads = Callable[[Node], Iterable[int | None]]


class View:
    """Some ops in order, and the values that pass between them.

    Args:
        reads: Gives the values that count as an op's operands here.
    """

    def __init__(self, ops: list[Node], reads: Reads = attrgetter("operands")) -> None:
        self.ops, self.reads = ops, reads

    @cached_property
    def position(self) -> dict[int, int]:
        return {op.id: index for index, op in enumerate(self.ops)}

    @cached_property
    def producer(self) -> dict[int, Node]:
        """The op that makes each value, if it is one of these."""
        return {id: op for op in self.ops for id in op.results if id is not None}

    @cached_property
    def users(self) -> dict[int, list[Node]]:
        """The ops that read each value, once each and in order. An unused value has no entry."""
        users: dict[int, list[Node]] = {}
        reads = self.reads
        for op in self.ops:
            for value in reads(op):
                if value is None:
                    continue
                if (its_users := users.get(value)) is None:
                    users[value] = [op]
                elif its_users[-1] is not op:
                    its_users.append(op)
        return users

    def users_of(self, op: Node) -> list[Node]:
        """Return the ops that read any of this one's results."""
        if len(op.results) == 1:
            return self.users.get(op.results[0], [])  # type: ignore[arg-type]
        return self.in_order(
            it for id in op.results if id is not None for it in self.users.get(id, ())
        )

    def in_order(self, ops: Iterable[Node]) -> list[Node]:
        return sorted({op.id: op for op in ops}.values(), key=lambda op: self.position[op.id])

    def upstream(
        self,
        values: Iterable[int | None],
        stops_at: Callable[[int], object] | None = None,
        seen: set[int] | None = None,
    ) -> Iterator[Node]:
        """Yield the ops that these values depend on, depth first from the last.

        Args:
            stops_at: Says which values the walk does not go behind.
            seen: The ops to leave out. Those that are found join them.
        """
        seen, producer = set() if seen is None else seen, self.producer.get
        pending = list(filter(self.producer.__contains__, values))
        while pending:
            value = pending.pop()
            op = None if value is None else producer(value)
            if op and op.id not in seen and not (stops_at and stops_at(value or 0)):
                seen.add(op.id)
                pending += self.reads(op)
                yield op
