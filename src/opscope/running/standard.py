"""What is good enough: the user's requirements, or else the default tolerances."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from opscope.running.closeness import Tolerance
from opscope.running.tensors import Array
from opscope.support.child import Callback
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

BUILT_IN = "error", "cosine", "kl", "top1"

Metric = Callable[[Mapping[str, Array], Mapping[str, Array]], Any]
"""The user's measure of one sample, given OLD's outputs and NEW's by name."""

_MUCH_OF_THE_ROOM = 0.15
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_REQUIREMENT = re.compile(r"\s*(?:(.+?)\s*:\s*)?(\w+)\s*([<>]=?)\s*([^\s%]+)\s*(%?)\s*")


class Requirement(NamedTuple):
    output: str | None
    """None stands for all the outputs that the metric suits."""
    metric: str
    comparison: str
    bound: float

    @property
    def subject(self) -> str:
        return self.metric if self.output is None else f"{self.output}:{self.metric}"

    def holds(self, number: float) -> bool:
        return bool(_COMPARISONS[self.comparison](number, self.bound))

    def is_blurred_by(self, standard_error: float) -> bool:
        """Return whether chance takes much of the room between the bound and a perfect score."""
        room = 1 - self.bound if self.metric in ("cosine", "top1") else self.bound
        return self.metric in BUILT_IN and standard_error > _MUCH_OF_THE_ROOM * room

    def __str__(self) -> str:
        return f"{self.subject}{self.comparison}{self.bound:g}"


class Standard(NamedTuple):
    tolerance: Tolerance
    requirements: tuple[Requirement, ...] = ()
    metrics: Mapping[str, Callback] = {}


def standard_of(
    tolerance: Tolerance,
    require: str | Iterable[str] | None = None,
    metrics: Mapping[str, Metric] | None = None,
) -> Standard:
    own = {name: _as_callback(name, it) for name, it in (metrics or {}).items()}
    texts = [require] if isinstance(require, str) else require or ()
    requirements = tuple(_parsed(text, [*BUILT_IN, *own]) for text in texts)
    if requirements and tolerance.is_given:
        raise OpscopeError("a requirement takes the place of rtol and atol; give one or the other")
    return Standard(tolerance.checked(), requirements, own)


def _parsed(text: object, metrics: list[str]) -> Requirement:
    found = _REQUIREMENT.fullmatch(text) if isinstance(text, str) else None
    try:
        bound = float(found[4]) / (100 if found[5] else 1) if found else math.nan
    except ValueError:
        bound = math.nan
    if not (found and math.isfinite(bound)):
        raise OpscopeError(
            f"cannot read the requirement {quoted(str(text))}; "
            "write it as 'kl<0.05', 'top1>=0.95' or 'logits:error<0.01', in quotes"
        )
    output, metric, comparison = found.group(1, 2, 3)
    if metric.lower() in BUILT_IN and metric not in metrics:
        metric = metric.lower()
    if metric not in metrics:
        raise OpscopeError(f"unknown metric {quoted(metric)}; use {', '.join(metrics)}")
    if output and metric not in BUILT_IN:
        raise OpscopeError(f"{quoted(metric)} is given all outputs; leave out {quoted(output)}")
    is_a_floor = comparison.startswith(">")
    if metric in BUILT_IN and is_a_floor != (metric in ("cosine", "top1")):
        raise OpscopeError(
            f"the requirement {quoted(found.string)} asks for a worse model; "
            f"use {'<' if is_a_floor else '>'}"
        )
    if metric in BUILT_IN and (bound > 1 if is_a_floor else bound < 0):
        raise OpscopeError(
            f"no model meets {quoted(found.string)}, as {metric} is "
            + ("at most 1; for a share, add %" if is_a_floor else "never negative")
        )
    return Requirement(output, metric, comparison, bound)


def _as_callback(name: str, metric: Metric) -> Callback:
    if name in BUILT_IN or not (str(name).isidentifier() and callable(metric)):
        raise OpscopeError(
            f"give each metric as a function, under a new identifier; not {quoted(str(name))}"
        )

    def number(old: Mapping[str, Array], new: Mapping[str, Array]) -> float:
        result = metric(old, new)
        try:
            return float(result)
        except (TypeError, ValueError):
            raise OpscopeError(f"the metric {quoted(name)} must return one number") from None

    return Callback(number)
