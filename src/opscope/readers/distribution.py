"""What a model says about its devices. A format has a subclass that reads its own words."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from opscope.ir import Model, Node, TensorType, TupleType
from opscope.ir.kinds import Kind
from opscope.ir.sharding import Exchange, Mesh, Sharding
from opscope.readers import registry

_BY_KIND = Kind.ALL_GATHER, Kind.ALL_REDUCE, Kind.ALL_TO_ALL, Kind.REDUCE_SCATTER


class Distribution:
    """By itself, it knows only the collectives that their kinds tell."""

    is_one_program = False
    """Whether all devices run this very program, and not each rank its own."""

    def __init__(self, model: Model, known: Mesh | None = None) -> None:
        """Takes the mesh that another form of the program names, if there is one."""
        self.model, self._known = model, known

    @cached_property
    def mesh(self) -> Mesh:
        return self._known or Mesh()

    @property
    def is_local(self) -> bool:
        """Whether shapes are those on one device."""
        return True

    def shardings(self) -> dict[int, Sharding]:
        """Return those that the file states, by the ids of their values."""
        return {}

    def with_its_mesh(self) -> Model:
        """Return the model, stating the mesh that is known from another form of it."""
        return self.model

    def is_a_constraint(self, node: Node) -> bool:
        """Return whether an op only asks for its operand in some sharding."""
        return False

    def exchange(self, node: Node) -> Exchange | None:
        """Return what an op sends. Of an asynchronous pair, the start stands for both."""
        if node.meaning.kind not in _BY_KIND:
            return None
        sent, received = map(self.tensors, (node.operands, node.results))
        return Exchange(node.meaning.kind.value, sent, received, operands=node.operands)

    def tensors(self, values: Iterable[int | None]) -> tuple[TensorType, ...]:
        """Return the types of these values, and of those inside tuples."""
        return tuple(self._tensors(values))

    def _tensors(self, values: Iterable[int | None]) -> Iterator[TensorType]:
        pending = [self.model.values[id].type for id in values if id is not None][::-1]
        while pending:
            if isinstance(type := pending.pop(), TupleType):
                pending += reversed(type.items)
            elif type is None or isinstance(type, TensorType):
                yield type or TensorType()


def distribution_of(model: Model, known: Mesh | None = None) -> Distribution:
    own = registry.of_model(model.format).distribution
    found: Distribution = (own or Distribution)(model, known)
    return found
