"""The user's own numbers for ops, from a CSV or a mapping."""

import math
from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from opscope.measure.costs import Costs
from opscope.measure.names import Names, shares
from opscope.measure.tables import read_table
from opscope.readers.input.source import opened
from opscope.support.errors import OpscopeError, warn
from opscope.support.files import AnyPath
from opscope.support.words import plural, quoted, some


class OwnNumbers(NamedTuple):
    title: str
    by_id: dict[int, float]
    is_shared: bool
    """Whether the number of a module or a call was shared among its ops."""


def own_numbers(given: AnyPath | Mapping[Any, float], costs: Costs) -> OwnNumbers:
    """Return the numbers, whose keys are the names or ids of ops, or the paths of modules."""
    title, where, of_modules = "the given numbers", "the heat", False
    if not isinstance(given, Mapping):
        where = str(given)
        title, given, of_modules = _read(given)
    names, numbers, missing = Names(costs), defaultdict[int, float](float), []
    is_shared = False
    for key, number in given.items():
        ops = (
            names.of_node(int(key))
            if isinstance(key, Integral)
            else names.of_anything(str(key), of_modules)
        )
        if not ops:
            missing.append(str(key))
        is_shared |= len({op.node.id for op in ops}) > 1
        for op, share in shares(_finite(key, number), ops, costs.flow.model) if ops else ():
            numbers[op.node.id] += share
    if len(missing) == len(given):
        such_as = f", such as {some(missing)}," if missing else ""
        raise OpscopeError(
            f"{where}: no name in it{such_as} is that of an op; `opscope find` lists those"
        )
    if missing:
        warn(f"{where}: no op matches {plural(len(missing), 'row')}: {some(missing)}")
    return OwnNumbers(title, numbers, is_shared)


def _read(path: AnyPath) -> tuple[str, dict[str, float], bool]:
    with opened(path) as source:
        table = read_table(source.text())
        lines: dict[str, int] = {}
        for entry in table.entries:
            if (first := lines.setdefault(entry.name, entry.line)) != entry.line:
                raise OpscopeError(
                    f"lines {first} and {entry.line} are both for {quoted(entry.name)}; keep one"
                )
        if len(units := {entry.unit for entry in table.entries}) > 1:
            raise OpscopeError(f"the numbers have several units ({some(sorted(units))}); use one")
    numbers = {it.name: it.number for it in table.entries}
    return table.heading or Path(path).name, numbers, table.names_modules


def _finite(key: object, number: Any) -> float:
    try:
        if math.isfinite(number):
            return float(number)
    except (TypeError, ValueError, OverflowError):
        pass
    raise OpscopeError(f"the heat of {quoted(str(key))} is {quoted(str(number))}; give a number")
