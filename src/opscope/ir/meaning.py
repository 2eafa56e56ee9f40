"""What an op computes, in opscope's own terms. All equal ops of a model share one description."""

from typing import Any

from msgspec import Struct

from opscope.ir.kinds import Kind

NO_SHAPES = "-"
"""The `gives` of an op whose shapes do not follow from what the file says."""


class Operand(Struct, frozen=True):
    """An argument that the op takes as the operand at this position."""

    position: int


class Meaning(Struct, frozen=True):
    """An op's kind, and its arguments under the terms of that kind."""

    kind: Kind = Kind.UNKNOWN
    arguments: dict[str, Any] = {}
    """Each is a literal, an `Operand`, or a tuple of those."""
    gives: str = ""
    """The shapes of the results, if they are not the usual ones of its kind."""
    unknown: tuple[str, ...] = ()
    """The attributes and operands that its reader does not understand, which make it opaque."""
    is_broad: bool = True
    """Whether only its kind is known, which is enough for a rough count and nothing else."""

    @property
    def is_exact(self) -> bool:
        return not (self.is_broad or self.unknown)

    @property
    def is_plain(self) -> bool:
        """Whether the op does what its kind says, and nothing more."""
        return not (self.is_broad or self.unknown or "activation" in self.arguments)

    @property
    def is_fused(self) -> bool:
        """Whether the op runs its body as one kernel, in which no value goes to memory."""
        return "fused" in self.arguments

    def positions(self, term: str) -> list[int]:
        """Return the positions of the operands that play this part."""
        argument = self.arguments.get(term)
        items = argument if type(argument) is tuple else (argument,)
        return [item.position for item in items if type(item) is Operand]


UNDESCRIBED = Meaning()
