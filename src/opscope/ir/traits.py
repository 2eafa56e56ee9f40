"""What a reader knows about its framework's ops, so that no other layer has to name one."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from opscope.ir.kinds import Category, kind_named

Family = Literal[
    "linear",
    "activation",
    "normalization",
    "pooling",
    "shape",
    "elementwise",
    "control",
    "communication",
    "quantization",
    "other",
]

Effect = Literal["random", "communication", "io", "state", "mode", "unknown"]
"""An op with the effect "mode" sets how the ops after it run."""

_Settings = tuple[tuple[str, bool | int | float | str | None], ...]

OperandRefs = tuple[int | str, ...]
"""Operands by position or by role. The role `self` also covers `self[0]`, `self[1]` and so on."""


class OpTraits(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What the ops of one type do, and what their cards should show.

    Example:
        `OpTraits(kind="add", family="elementwise", writes=(0,), aliases=(0,))` is an in-place add.
    """

    family: Family = "other"
    """The colour of its cards."""
    short_name: str = ""
    """What to call the op where its namespace is just noise."""
    headline: tuple[str, ...] | None = None
    """The attributes worth showing by default. None means the first few."""
    neutral: _Settings = ()
    """Pairs of a headline attribute and the value (of each element) at which it says nothing."""
    defaults: _Settings = ()
    """Pairs of an attribute and the value that it has when it is not set."""
    shape_operands: tuple[int, ...] = ()
    """Positions of operands of which only the shape or dtype is read."""
    bookkeeping: bool = False
    """The op only hands on its first operand, or a part of it."""
    volatile: bool = False
    """The op never folds as a constant, even if it has no `effects`."""
    stretches: bool = False
    """The op reshapes or broadcasts its one operand, which elementwise users may leave implied."""
    body_summary: str | None = None
    """An attribute that, where it is set, says all that the op's body does."""
    kind: str = ""
    """What the op does, in the vocabulary of `ir/kinds.py`."""
    version: int = 0
    """The version of the op set in which the op took on its present meaning."""
    writes: OperandRefs = ()
    """The operands that the op changes in place."""
    aliases: OperandRefs = ()
    """The operands with which its results may share memory."""
    effects: tuple[Effect, ...] = ()
    """What the op does or depends on besides its operands and results."""
    carries: tuple[tuple[str, int], ...] = ()
    """Pairs of a body's role and a shift: its output k is the loop's next input k + shift."""
    element_defaults: _Settings = ()
    """Pairs of a list attribute and the value of each element when the attribute is not set."""
    incidental: tuple[str, ...] = ()
    """The attributes that have no bearing on what the op computes, so nothing compares them."""
    inert_when: _Settings = ()
    """The values of attributes or operands at all of which the op returns its first operand."""
    loads: str = ""
    """The attribute that names a variable which the op reads as the last run left it."""
    stores: str = ""
    """The attribute that names a variable which the op sets for the next run."""


UNKNOWN_OP = OpTraits()

TraitsLookup = Callable[[str, str], OpTraits | None]
"""Gives the traits for a domain and an op type, or None for an op that it does not know."""

FAMILIES: dict[Category, Family] = {
    "contraction": "linear",
    "activation": "activation",
    "normalization": "normalization",
    "reduction": "pooling",
    "movement": "shape",
    "elementwise": "elementwise",
    "control": "control",
    "communication": "communication",
    "quantization": "quantization",
}
_IMPLIED_CATEGORIES = {family: category for category, family in FAMILIES.items()}


def category(traits: OpTraits) -> Category | None:
    """Return the category of an op's kind. Without a kind, its family implies one."""
    return (
        kind_named(traits.kind).category if traits.kind else _IMPLIED_CATEGORIES.get(traits.family)
    )


def is_pure(traits: OpTraits) -> bool:
    """Return whether the op's results depend on its operands alone, and it does nothing else."""
    return not (traits.volatile or traits.effects or traits.writes)


def tabulate(used: set[tuple[str, str]], lookup: TraitsLookup) -> dict[str, OpTraits]:
    """Return `Model.traits` for these pairs of a domain and an op type.

    The key is the op type. Where several domains use one, all but the first get `qualified` keys.
    """
    table: dict[str, OpTraits] = {}
    firsts: dict[str, OpTraits | None] = {}
    for domain, op in sorted(used, key=lambda pair: pair[::-1]):
        traits = lookup(domain, op)
        if op not in firsts:
            firsts[op] = traits
            table |= {op: traits} if traits else {}
        elif traits != firsts[op]:
            table[qualified(domain, op)] = traits or UNKNOWN_OP
    return table


def qualified(domain: str, op: str) -> str:
    return f"{domain}::{op}"
