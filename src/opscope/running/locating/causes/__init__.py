"""Says why a culprit differs, by testing explanations on its ops until one holds."""

from itertools import chain

from opscope.running.locating.causes import numbers, settings, structure, weights
from opscope.running.locating.causes.wording import Cause, Wording
from opscope.running.locating.exhibits import Exhibit

__all__ = ["Cause", "Wording", "cause_of"]

# Each yields the explanations that hold. The more definite come first.
_EXPLANATIONS = (
    numbers.overflows,
    settings.baked_sizes,
    structure.swapped_operands,
    settings.attributes,
    settings.constants,
    settings.lone_bounds,
    structure.lone_ops,
    weights.replaced,
    settings.scales,
    structure.other_ops,
    weights.rearranged,
    numbers.relations,
    structure.unused_inputs,
)


def cause_of(exhibit: Exhibit, wording: Wording) -> Cause | None:
    return next(chain.from_iterable(test(exhibit, wording) for test in _EXPLANATIONS), None)
