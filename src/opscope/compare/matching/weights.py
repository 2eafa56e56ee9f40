"""Pairs the weights of two models, which then anchor the pairing of ops."""

import re
from collections import Counter

from opscope.analysis.signatures import contents
from opscope.compare.matching.unique import unique_matches
from opscope.ir import Model, Value

_AUTO_NUMBERED = re.compile(r"[^.]*\d")
_FEWEST_TELLING_ELEMENTS = 4


def paired_weights(
    old: Model, new: Model, *, by_numbers: bool
) -> tuple[dict[str, Value], dict[str, Value]]:
    """Return each side's weights that have a counterpart, by the name that the old one has.

    A name that the author gave decides first, then the contents, then a numbered name.
    """
    olds, news = ([v for v in m.values.values() if v.kind == "weight"] for m in (old, new))
    # A name like `onnx::MatMul_412` moves to another weight when the graph changes.
    numbers_hold = by_numbers and Counter(v.name for v in olds) == Counter(v.name for v in news)
    keys = [_given_name, _telling_contents, *([_name] if numbers_hold else [])]
    before: dict[str, Value] = {}
    after: dict[str, Value] = {}
    for key in keys:
        for a, b in unique_matches(olds, news, key, key):
            name = a.name if a.name not in before else f"{a.name} {a.id}"
            before[name], after[name] = a, b
        olds, news = (_without(side, done) for side, done in ((olds, before), (news, after)))
    return before, after


def _name(weight: Value) -> str:
    return weight.name


def _given_name(weight: Value) -> str | None:
    return None if _AUTO_NUMBERED.fullmatch(weight.name) else weight.name


def _telling_contents(weight: Value) -> str | None:
    is_tiny = weight.data is not None and len(set(weight.data)) < _FEWEST_TELLING_ELEMENTS
    return None if is_tiny else contents(weight) or None


def _without(weights: list[Value], paired: dict[str, Value]) -> list[Value]:
    ids = {weight.id for weight in paired.values()}
    return [weight for weight in weights if weight.id not in ids]
