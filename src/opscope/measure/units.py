"""The measures by which ops are ranked, and how their numbers read."""

from collections.abc import Callable, Sequence
from statistics import median_low
from typing import NamedTuple

from opscope.support.words import rounded

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")
_UNEVEN = 1.5


class Measure(NamedTuple):
    field: str
    """The field of `OpCost` that holds it."""
    title: str
    text: Callable[[float], str]


def with_prefix(number: float, unit: str) -> str:
    """Return a number in three digits, such as `1.23 GB`."""
    for prefix in _PREFIXES:
        if abs(number) < 999.5:
            return f"{number:.3g} {prefix}{unit}"
        number /= 1000
    return f"{number * 1000:.3g} {_PREFIXES[-1]}{unit}"


def flops_text(number: float) -> str:
    return with_prefix(number, "FLOP")


def macs_text(number: float) -> str:
    return with_prefix(number, "MAC")


def bytes_text(number: float) -> str:
    return with_prefix(number, "B")


def time_text(microseconds: float) -> str:
    if microseconds >= 999_500:
        return f"{microseconds / 1e6:,.2f} s"
    if microseconds >= 999.5:
        return f"{microseconds / 1000:.3g} ms"
    return f"{round(microseconds, 2):.3g} µs"


def share_text(share: float) -> str:
    """Return a percentage that is 0% or 100% only if it is exactly that."""
    if 0 < abs(share) < 0.001:
        return "<0.1%"
    if 0.995 <= share < 1 - 1e-9:
        return f"{min(share, 0.999):.1%}"
    return f"{share:.1%}" if 0 < abs(share) < 0.0995 else f"{share:.0%}"


def outlier(numbers: Sequence[float]) -> tuple[int, str] | None:
    """Return which of a repeat's blocks is far above the others, and by how much in words."""
    highest, usual = max(numbers), median_low(numbers)
    if highest <= max(0, _UNEVEN * usual):
        return None
    how = f"{highest / usual:,.1f}× the median" if usual > 0 else "the most"
    return numbers.index(highest), how


MEASURES = {
    "time": Measure("time", "time", time_text),
    "flops": Measure("flops", "FLOPs", flops_text),
    "params": Measure("parameters", "parameters", lambda number: rounded(round(number))),
    "memory": Measure("bytes", "memory traffic (bytes read and written)", bytes_text),
}
