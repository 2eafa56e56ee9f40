"""A model is flat tables of graphs, nodes and values that refer to each other by id.

Nothing nests, so no walk needs recursion. A slice keeps the ids of the model it was cut from,
so ids may have gaps. Treat all of it as read-only; `Builder` makes it.
"""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from opscope.ir.meaning import UNDESCRIBED, Meaning
from opscope.ir.traits import UNKNOWN_OP, OpTraits, qualified
from opscope.ir.types import Element, TensorType, Type

MAX_KEPT_ELEMENTS = 64
"""Constants up to this size keep their contents."""

ROOT_SCOPE = 0

CALLEE = "callee"
"""The role of the first operand of an op that calls a computed function."""

BUFFER = "buffer", True
"""The detail of a weight that is state, and not a parameter."""

PARAMETERS = "parameters"
"""The name of the detail of a packed weight that says how many it stands for."""

STATED_TYPE = "stated type"
"""The name of the detail of a value with the file's type for it, where that cannot be right."""

WHOLE_SIZE = "elements on all devices"
"""The name of the detail of a weight of which the model holds only one device's shard."""

FREED = "freed", True
"""The detail of an output of a traced block that nothing has kept."""

STORED_BYTES = "stored bytes"
"""The name of the detail of a sparse value, with the size of its indices and elements."""

KEPT_AS, GRADIENT, OPTIMIZER_STATE = "kept as", "gradient", "optimizer state"
"""The name of the detail of a value that an optimizer holds, and what it may say."""

# Keys of `Model.metadata` that pictures use.
TITLE = "title"
CAPTION = "caption"
DIRECTION = "direction"
ROOT_DEPTH = "root depth"
SIGNATURE = "signature"
"""The entry point that the main graph's outputs belong to. What they do not need never runs."""

RANK = "rank"
"""The key of `Model.metadata` that says which process of a distributed run it is of."""

SIZE_OF = "size"
"""How the key of `Model.metadata` starts that gives an open size as a sum of others."""

UNREAD = "unread contents"
"""The key of `Model.metadata` that says why contents which were asked for could not be had."""

UNSEEN_CODE = "unseen code"
"""The key of `Model.metadata` that names code which is elsewhere, as a custom layer's is."""

STORED_AS = "stored as"
"""The key of `Model.metadata` that names a file's form, if it is not its format's usual one."""

CONTENTS_OF = "contents of"
"""How the name starts of a detail that is a digest. One that a side lacks is unknown there."""

MADE_FROM = "from"
"""The attribute of a runtime's layer that names the ops which it was made from."""

ENTRY_POINT = "entry point"
"""The detail of a function with the name by which users call it, where its own is made up."""

OUTPUT_FOR = "output for"
"""How the name starts of a detail that says which output updates a value, or is its gradient."""


def positional(index: int) -> str:
    """Return the name of an operand or attribute that has only a position."""
    return f"#{index}"


def shared_levels(chains: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    """Return the scopes with which all of these chains start."""
    if len(distinct := set(chains)) < 2:
        return distinct.pop() if distinct else ()
    first, last = min(distinct), max(distinct)  # all the others sort between these
    return tuple([a for a, b in zip(first, last, strict=False) if a == b])


class TensorLiteral(Struct, frozen=True, omit_defaults=True):
    """A tensor given as an attribute."""

    type: TensorType
    data: tuple[Element, ...] | None = None


Attribute = Element | None | TensorLiteral | tuple["Attribute", ...]

Details = tuple[tuple[str, Any], ...]
"""Pairs of a name and an `Attribute`, for what a file says that the IR has no field for."""

ValueKind = Literal["input", "weight", "constant", "function", "result", "undefined"]


class Value(Struct, omit_defaults=True, gc=False):
    """An input, a weight, a constant, a function or the result of an op."""

    id: int
    name: str
    kind: ValueKind
    type: Type | None = None
    producer: int | None = None

    data: tuple[Element, ...] | None = None
    """The elements in row-major order, if they are few and known. One may stand for all."""

    digest: str = ""
    """A hash of contents too large to keep, if one was asked for."""

    cut: str = ""
    """The types of the ops beyond a slice's border, if the value crosses it."""

    graph: int | None = None
    """The id of the function, if the value is one."""

    device: str = ""
    origin: str = ""
    marked: bool = False
    details: Details = ()
    """Whatever else the file says about the value. Diffs compare them."""


class Scope(Struct, frozen=True, omit_defaults=True):
    """One level of the module hierarchy. Its parent has a lower index in `Model.scopes`."""

    name: str
    parent: int = ROOT_SCOPE
    class_name: str = ""


class Node(Struct, omit_defaults=True, gc=False):
    """One op, with its operands, results and attributes."""

    id: int
    op: str
    operands: tuple[int | None, ...] = ()
    """Value ids; None is an omitted operand, which keeps its position."""

    results: tuple[int | None, ...] = ()
    name: str = ""
    domain: str = ""

    roles: tuple[str, ...] = ()
    """The operands' names, as far as they are known."""

    attributes: dict[str, Any] = {}
    """The op's `Attribute`s by name. msgspec cannot declare that type, as it is recursive."""

    scope: int | None = None
    """An index into `Model.scopes`; None if the file does not say."""

    source: str = ""
    """The line of code that made the op, as `file:line`."""

    bodies: dict[str, int] = {}
    """Graph ids by role: the node's own bodies, and the functions it calls or is given."""

    device: str = ""
    strategy: str = ""

    origin: str = ""
    """The id or provenance that the framework keeps across passes."""

    instance: str = ""
    """The name of the primitive object that the op applies."""

    marked: bool = False
    """Whether the file highlights the op."""
    details: Details = ()
    """Whatever else the file says about the op. They are compared, but no card shows them."""
    meaning: Meaning = UNDESCRIBED
    """What it computes. It follows from the rest, so it is not saved."""

    def role(self, position: int) -> str:
        return self.roles[position] if position < len(self.roles) else positional(position)

    def position_of(self, result: int) -> int:
        """Return which of the op's results this is, mostly without a search among thousands."""
        guess = result - (self.results[0] or 0)
        is_right = 0 <= guess < len(self.results) and self.results[guess] == result
        return guess if is_right else self.results.index(result)


class Graph(Struct, omit_defaults=True):
    """A body belongs to one node and may use the values around it; a function stands alone."""

    id: int
    name: str
    kind: Literal["main", "body", "function"]
    nodes: list[int] = []
    inputs: list[int] = []
    outputs: list[int] = []

    state: str = ""
    """What the framework says about it, such as `managed`."""
    details: Details = ()
    """Whatever else the file says about the graph. Diffs compare them."""


class Model(Struct):
    """A graph with its bodies and functions, as flat, read-only tables keyed by id.

    Example:
        >>> model = opscope.load("bert.onnx")
        >>> [model.nodes[id].op for id in model.main.nodes]
    """

    format: str
    graphs: dict[int, Graph]
    """The graphs by id. The main one comes first, and a body after the graph of its op."""

    nodes: dict[int, Node]
    values: dict[int, Value]
    scopes: list[Scope]
    metadata: dict[str, str] = {}
    traits: dict[str, OpTraits] = {}

    ordered_operands: bool = True
    """Whether the file keeps the order of operands, which some DOT forms lose."""
    has_details: bool = True
    """Whether it has all the `details` that its format's reader keeps. An older file may not."""

    @property
    def main(self) -> Graph:
        """The graph at which the model starts."""
        return next(iter(self.graphs.values()))

    def traits_of(self, node: Node) -> OpTraits:
        in_its_domain = node.domain and self.traits.get(qualified(node.domain, node.op))
        return in_its_domain or self.traits.get(node.op, UNKNOWN_OP)

    def settings_of(self, node: Node) -> dict[str, Any]:
        """Return the attributes that matter, alike whether or not defaults are spelled out."""
        traits = self.traits_of(node)
        if not (traits.defaults or traits.element_defaults or traits.incidental):
            return node.attributes
        found: dict[str, Any] = dict(traits.defaults)
        for name, value in node.attributes.items():
            if name in traits.incidental or (name in found and found[name] == value):
                continue
            is_list = type(value) is tuple and any(name == n for n, _ in traits.element_defaults)
            if not (is_list and all((name, item) in traits.element_defaults for item in value)):
                found[name] = value
        return found

    def scope_chain(self, scope: int | None) -> tuple[int, ...]:
        """Return the scopes from just below the root down to this one."""
        chain = []
        while scope:
            chain.append(scope)
            scope = self.scopes[scope].parent
        return tuple(reversed(chain))

    def common_scope(self, scopes: Iterable[int | None]) -> int:
        """Return the innermost scope that holds all of these that are known."""
        shared = shared_levels(self.scope_chain(s) for s in set(scopes) if s is not None)
        return shared[-1] if shared else ROOT_SCOPE

    def scope_path(self, scope: int | None) -> str:
        """Return the path of an op's `scope`, such as `encoder/layer.0`; empty for None."""
        return "/".join(self.scopes[level].name for level in self.scope_chain(scope))

    def __repr__(self) -> str:
        return f"<opscope.Model {self.main.name!r}: {self.format}, {len(self.nodes):,} ops>"
