"""What a comparison finds."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.ir import Model, Node, TensorType, Value


class Pair(NamedTuple):
    """An old op, its counterpart, and the name of the matcher that paired them."""

    old: Node
    new: Node
    matcher: str


class Replacement(NamedTuple):
    """A value whose users now take another."""

    old: Value
    new: Value
    uses: int


@dataclass(eq=False)
class Rewrite:
    """Ops that are gone, and the ops that took their place."""

    removed: list[Node] = field(default_factory=list)
    added: list[Node] = field(default_factory=list)
    replaced: list[Replacement] = field(default_factory=list)

    ripple: int = 0
    """How many ops downstream changed only their types because of it."""

    @property
    def kind(self) -> str:
        removed, added = len(self.removed), len(self.added)
        if not removed or not added:
            return "removal" if removed else "insertion"
        return (
            "fusion" if removed > added else "decomposition" if removed < added else "replacement"
        )


@dataclass(eq=False)
class Change:
    """A paired op that differs, with a line for each way in which it does."""

    old: Node
    new: Node
    what: list[str]
    ripple: int = 0
    weights: dict[str, Value] = field(default_factory=dict)
    """The lines of `what` that are about the contents of a weight, each with the old weight."""


@dataclass(eq=False)
class InterfaceChange:
    """A change to the inputs, outputs or settings of the model, a body or a function."""

    what: str
    ripple: int = 0
    alike: tuple[str, str] | None = None
    """For an input or output that came or went, the words before and after its `name`."""
    name: str = ""
    old: Value | None = None
    new: Value | None = None
    """The input or output on each side that has it, if the change is about one."""


@dataclass
class Uncompared:
    """What a comparison could not judge, since one side or both do not say."""

    weights: set[int] = field(default_factory=set)
    constants: set[Hashable] = field(default_factory=set)
    types: set[int] = field(default_factory=set)
    """The values of which one side knows more than the other."""
    attributes: set[str] = field(default_factory=set)
    """The names of those that only one of two formats has."""

    def add_literal(self, value: Value) -> None:
        """Count a weight or a constant tensor whose contents are unknown."""
        if value.kind == "weight":
            self.weights.add(value.id)
        elif isinstance(value.type, TensorType) and value.type.size != 0:
            self.constants.add(value.id)


class Renaming(NamedTuple):
    """An input or output of the model that has another name, which its callers must know."""

    noun: str
    old: str
    new: str


@dataclass
class Comparison:
    old_flow: Flow
    new_flow: Flow
    """The new model, in which ops without a scope have that of the ops they were or replace."""
    pairs: list[Pair]
    interface: list[InterfaceChange]
    rewrites: list[Rewrite]
    changes: list[Change]
    moved_constants: Rewrite
    """The ops that came or went only because a constant is now defined elsewhere."""
    renamings: list[Renaming]
    uncompared: Uncompared
    ignored: int = 0
    structure_only: bool = False
    """Whether the contents of weights and of large constants were left out on request."""
    inherited: frozenset[int] = frozenset()
    """The new ops whose scope is not their file's."""

    @property
    def old(self) -> Model:
        return self.old_flow.model

    @property
    def new(self) -> Model:
        return self.new_flow.model

    @property
    def same(self) -> bool:
        return not (self.interface or self.rewrites or self.changes)
