"""A model that is made of the ops of two, as a runtime is told to write it."""

from typing import Any, NamedTuple

import numpy as np

from opscope.ir import Node


class Ref(NamedTuple):
    """A value of either model."""

    is_old: bool
    id: int


class Taken(NamedTuple):
    """An op, and what it reads in the place of each value that it needs."""

    is_old: bool
    op: Node
    operands: dict[int, Ref]


class Conversion(NamedTuple):
    """A cast, or with a scale and a zero point the way to or from integers."""

    source: Ref
    result: Ref
    dtypes: tuple[np.dtype[Any], np.dtype[Any]]
    scaling: tuple[float, int] | None


class Splice(NamedTuple):
    steps: list[Taken | Conversion]
    outputs: list[Ref]
    """One for each of NEW's."""
