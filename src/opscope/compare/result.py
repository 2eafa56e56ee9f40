"""What a comparison finds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from opscope.ir import Model, Node, Value


class Pair(NamedTuple):
    old: Node
    new: Node
    matcher: str


class Replacement(NamedTuple):
    """Ops that used `old` now use `new`, which is not the same value."""

    old: Value
    new: Value
    uses: int


@dataclass(eq=False)
class Rewrite:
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
    old: Node
    new: Node
    what: list[str]
    ripple: int = 0


@dataclass(eq=False)
class InterfaceChange:
    """Of the inputs or outputs of the model, or of one of its bodies or functions."""

    what: str
    ripple: int = 0
    alike: tuple[str, str] | None = None
    """For one that came or went: what `what` says before its `name`, and after."""
    name: str = ""


@dataclass
class Comparison:
    old: Model

    new: Model
    """Its added ops that had no scope have that of the ops they replace."""

    pairs: list[Pair]
    interface: list[InterfaceChange]
    rewrites: list[Rewrite]
    changes: list[Change]

    uncompared_weights: int
    ignored: int = 0

    @property
    def same(self) -> bool:
        return not (self.interface or self.rewrites or self.changes)
