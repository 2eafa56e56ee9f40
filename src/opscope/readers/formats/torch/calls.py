"""What PyTorch's forms of a graph share: arguments, bodies and outputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from opscope.ir import Importer, ScalarType
from opscope.ir.model import positional
from opscope.readers.formats.torch import ops
from opscope.readers.formats.torch.ops import memory
from opscope.readers.formats.torch.ops.schemas import Schema

BUFFER = {"buffer": True}
"""The details of a weight that is no parameter."""

_BODY_ROLES = {
    "higher_order.cond": ("then", "else"),
    "higher_order.while_loop": ("condition", "body"),
    "higher_order.while_loop_stack_output": ("condition", "body"),
}
_INDEXES = ("getitem", "setitem")
_NO_SCHEMA = Schema()


@dataclass(frozen=True)
class Use:
    """An argument that is another node's result."""

    name: str


class Body(NamedTuple):
    """An argument that is a graph."""

    builder: Importer


class Items(list[Any]):
    """An argument that holds others but is no list, such as a tuple, a slice or a dict."""

    def __init__(self, container: str, items: Iterable[Any]) -> None:
        super().__init__(items)
        self.container = container


_Graph = TypeVar("_Graph")


class Bodies(Generic[_Graph]):
    """The submodules that one graph passes to its ops. One with several `uses` is a function."""

    def __init__(self, builder: Importer, uses: Mapping[str, int]) -> None:
        self._builder, self._uses = builder, uses
        self._known: dict[str, Body] = {}
        self.pending: list[tuple[_Graph, Importer]] = []

    def of(self, path: str, graph: _Graph) -> Body:
        if path not in self._known:
            make = self._builder.function if self._uses[path] > 1 else self._builder.body
            self._known[path] = Body(make(path))
            self.pending.append((graph, self._known[path].builder))
        return self._known[path]


@dataclass
class Call:
    """One call's arguments: results of nodes are operands, graphs bodies, the rest attributes."""

    op: str
    operands: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    bodies: dict[str, Importer] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    def note(self, catalog: ops.Catalog, *, returns: bool) -> None:
        catalog.note(self.op, self.roles, self.attributes | self.details, returns=returns)

    def add_to(
        self,
        builder: Importer,
        catalog: ops.Catalog,
        results: Sequence[str | None],
        *,
        returns: bool,
        **fields: Any,
    ) -> None:
        """Add the op. `returns` says whether it gives anything back, and `fields` go to `op`."""
        self.note(catalog, returns=returns)
        builder.op(
            self.op,
            self.operands,
            results,
            roles=self.roles,
            attributes=self.attributes,
            bodies=self.bodies,
            **fields,
        )
        if self.details:
            builder.describe_op(details=self.details)


def sort_arguments(op: str, arguments: Iterable[tuple[str, Any]], schema: Schema | None) -> Call:
    """Return the call for pairs of a name and a value. A positional one may have no name."""
    schema = schema or _NO_SCHEMA
    call, body_roles = Call(op), iter(_BODY_ROLES.get(op, ("body",)))
    containers: list[str] = []

    def take(role: str, value: Any) -> Any:
        """Return the value with `_` in place of each operand."""
        if isinstance(value, Use):
            call.operands.append(value.name)
            call.roles.append(role)
            return "_"
        if not isinstance(value, list):
            return value
        if isinstance(value, Items) and (value.container != "tuple" or op in _INDEXES):
            containers.append(f"{role} {value.container}")
        return [take(f"{role}[{index}]", item) for index, item in enumerate(value)]

    follows_gap = order_is_unclear = False
    for role, value in _in_schema_order(arguments, schema):
        if isinstance(value, Body):
            call.bodies[next(body_roles, role)] = value.builder
            continue
        known = len(call.operands)
        rest = take(role, value)
        taken = len(call.operands) - known
        if taken:
            is_keyword = not (role in schema.arguments or role.startswith("#"))
            order_is_unclear |= follows_gap or is_keyword
            follows_gap |= isinstance(rest, list)
        if rest is None and not schema.defaults.get(role):
            follows_gap |= role not in schema.defaults
        elif not taken or taken != (len(rest) if isinstance(rest, list) else 1):
            call.attributes[role] = rest
    if order_is_unclear:  # `clamp(x, None, y)` has the operands of `clamp(x, y)`
        call.details["operands"] = list(call.roles)
    if containers:
        call.details["containers"] = containers
    if call.roles and memory.is_told_to_overwrite(op, call.attributes):
        call.roles[0] = memory.IN_PLACE
    return call


def _in_schema_order(
    arguments: Iterable[tuple[str, Any]], schema: Schema
) -> Iterator[tuple[str, Any]]:
    """Yield each argument with its name. One that is left out and has no default is None."""
    names = schema.arguments
    given = {
        name or (names[index] if index < len(names) else positional(index)): value
        for index, (name, value) in enumerate(arguments)
    }
    for name in names:
        if name in given or name not in schema.defaults:
            yield name, given.pop(name, None)
    yield from given.items()


def leaves(values: Iterable[Any]) -> Iterator[Any]:
    """Yield what nested arguments hold, in order."""
    pending = list(values)[::-1]
    while pending:
        value = pending.pop()
        if not isinstance(value, list):
            yield value
        elif isinstance(value, Items) and value.container == "dict":
            pending += [item for _, item in reversed(value)]
        else:
            pending += reversed(value)


def add_outputs(builder: Importer, returned: Sequence[Any]) -> dict[str, Any]:
    """Add a graph's outputs, literal ones too, and return the details that they give the graph."""
    omitted = []
    for position, value in enumerate(leaves(returned)):
        if isinstance(value, Use):
            builder.output(value.name)
        elif value is None:
            omitted.append(position)
        else:
            its_type = ScalarType(type(value).__name__)
            builder.output(builder.constant(literal_output(position), value, its_type))
    dicts = (value for value in returned if isinstance(value, Items) and value.container == "dict")
    keys = [key for pairs in dicts for key, _ in pairs]
    details = {"outputs that are None": omitted, "output keys": keys}
    return {name: items for name, items in details.items() if items}


def literal_output(position: int) -> str:
    """Return the name of the constant that a graph returns in this position."""
    return f"output {position}"


def placement(device: str, layout: str = "strided") -> dict[str, str]:
    """Return the details of a tensor that is not a dense one on the CPU."""
    details = {"device": device, "layout": layout}
    return {name: text for name, text in details.items() if text not in ("", "cpu", "strided")}
