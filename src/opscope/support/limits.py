"""How much opscope takes on. Environment variables raise the limits, for worker processes too."""

import os
from typing import NamedTuple

from opscope.support.errors import OpscopeError
from opscope.support.words import quoted


class Limit(NamedTuple):
    variable: str
    default: int
    unit: str

    def current(self) -> int:
        given = os.environ.get(self.variable) or str(self.default)
        try:
            return int(given)
        except ValueError:
            raise OpscopeError(f"{self.variable} is {quoted(given)}; give a whole number") from None

    def check(self, amount: float) -> None:
        if amount > self.current():
            raise OpscopeError(self.refusal())

    def refusal(self) -> str:
        return (
            f"over the limit of {self.current():,} {self.unit}; "
            f"if that is real, set {self.variable} higher"
        )


class Tally:
    """Counts towards a limit, cheaply enough to do so for each op."""

    def __init__(self, limit: Limit) -> None:
        self._limit, self._left = limit, limit.current()

    def add(self, amount: int = 1) -> None:
        self._left -= amount
        if self._left < 0:
            raise OpscopeError(self._limit.refusal())


OPS = Limit("OPSCOPE_MAX_OPS", 2_000_000, "ops")

EDGES = OPS._replace(unit="edges")
VALUES = OPS._replace(unit="values")
"""Edges and values are limited too, in formats where a few bytes can stand for many."""

DEPTH = Limit("OPSCOPE_MAX_DEPTH", 256, "levels of nesting")

PAGE_OPS = Limit("OPSCOPE_MAX_PAGE_OPS", 250_000, "ops in a page")
"""Past this, a page is not refused: the later blocks of its repeats stay closed."""

GROWTH = Limit("OPSCOPE_MAX_UNPACKED_MB", 1_000, "MB gained by unpacking")
"""The limit on unpacking. Weights hardly compress, so it spares a real model of any size."""

PRINTED_PROTOBUF = Limit("OPSCOPE_MAX_PRINTED_PROTOBUF_MB", 100, "MB of protobuf as text or JSON")
"""Such a file cannot be read without its weights, and takes about a second for each MB."""

RUN_SECONDS = Limit("OPSCOPE_MAX_RUN_SECONDS", 600, "seconds for a run")
RUN_MEMORY = Limit("OPSCOPE_MAX_RUN_MB", 16_000, "MB for a run")
"""The caps on the child process in which a model runs."""

_DEEPEST_VALUE = 100


def check_value_depth(depth: int) -> None:
    """Refuse a deeply nested type or attribute. No setting helps, as printing one recurses."""
    if depth > _DEEPEST_VALUE:
        raise OpscopeError(f"a type or an attribute is nested over {_DEEPEST_VALUE} levels deep")
