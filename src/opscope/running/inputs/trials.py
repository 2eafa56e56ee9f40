"""The trials of a verification: sizes and numbers that are chosen to break things."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from opscope.ir import Model, Value
from opscope.running.inputs import sizes
from opscope.running.inputs.feeds import Feeds, completed_feeds
from opscope.running.inputs.sizes import USUAL, Choice, Role
from opscope.running.inputs.synthetic import Style, flags_of, is_a_mask, is_a_position
from opscope.running.tensors import Array

_DISTINCT: Choice = {
    **USUAL,
    "batch": (2,),
    "length": (13, 9, 17),
    "cache": (5, 6),
    "side": (64, 96, 32),
}
_SINGLE: Choice = {**USUAL, "length": (1,), "cache": (7,), "side": (1,)}
_EMPTY_CACHE: Choice = {
    **USUAL,
    "batch": (3,),
    "length": (7, 11, 5),
    "cache": (0,),
    "side": (96, 64, 32),
}
_ODD_SIDES = (75, 53, 21)  # which show how strides round
_SOUND = (4000, 4800)  # samples; a few are fewer than a model's first window


class Recipe(NamedTuple):
    """How to make the inputs of one trial."""

    sizes: Mapping[str, int]
    style: Style = Style()
    given: Mapping[str, Array] = {}
    """The user's tensors by name. They are cut or continued to these sizes."""
    is_as_given: bool = False

    def feeds(self, model: Model) -> Feeds:
        if self.is_as_given:
            return completed_feeds(model, self.given, self.sizes, self.style)
        made = completed_feeds(model, {}, self.sizes, self.style)
        inputs = (model.values[id] for id in model.main.inputs)
        resized = {
            it.name: _resized(it, self.given[it.name], made.arrays[it.name])
            for it in inputs
            if it.name in self.given
        }
        return made._replace(arrays=made.arrays | resized)


Plan = list[list[Recipe]]
"""For each trial, recipes of which the first that the old model runs on is taken."""


def for_made_up_inputs(model: Model, fixed: Mapping[str, int], spread: float) -> Plan:
    """Return trials at distinct sizes, at single ones, and with an empty cache and wide floats."""

    def trial(style: Style, *choices: Choice) -> list[Recipe]:
        numbers = (sizes.chosen(model, choice, fixed) for choice in choices)
        return [Recipe(it, style) for it in {repr(it): it for it in numbers}.values()]

    plan = [
        trial(
            Style(is_signed=True),
            *(_DISTINCT, _alike(_DISTINCT), {**_alike(_DISTINCT), "batch": (1,)}, USUAL),
            {**_DISTINCT, "length": _SOUND},
        ),
        trial(
            Style(1, flags=(True,), pads=False),
            *(_SINGLE, {**_SINGLE, "length": (3,), "side": (32,)}, USUAL),
            {**USUAL, "length": _SOUND[1:]},
        ),
        trial(
            Style(2, spread, flags=(False, True), is_signed=True),
            {**_EMPTY_CACHE, "side": _ODD_SIDES},
            *(_EMPTY_CACHE, _alike(_EMPTY_CACHE), {**_alike(_EMPTY_CACHE), "cache": (2,)}, USUAL),
            {**_EMPTY_CACHE, "length": _SOUND},
        ),
    ]
    if len(flags_of(model)) > 1:  # so far, each pair of flags lacks one of its four settings
        plan.append([it._replace(style=Style(3, flags=(True, False))) for it in plan[0]])
    return plan if model.main.inputs else plan[:1]


def for_given_inputs(
    model: Model, given: Mapping[str, Array], known: Mapping[str, int], fixed: Mapping[str, int]
) -> Plan:
    """Return the user's inputs, and two trials in which the sizes that are not fixed differ."""
    first = sizes.chosen(model, USUAL, known)
    roles = {name: role for name, role in sizes.roles(model).items() if name not in fixed}
    following = sizes.followers(model)
    free = {name: size for name, size in first.items() if name in roles}
    sides = [name for name in free if roles[name] == "side"]
    others = [
        {name: _other(roles[name], size) for name, size in free.items()}
        | {name: free[name] for name in sides[1:]},
        {name: _least(roles[name], size) for name, size in free.items()}
        | {name: _other("side", free[name]) for name in sides[1:]},
    ]
    plan = [[Recipe(first, given=given, is_as_given=True)]]
    for seed, numbers in enumerate(others, 1):
        derived = {name: n for name, n in numbers.items() if name not in following}
        if numbers != free and numbers not in others[: seed - 1]:
            plan.append(
                [Recipe(sizes.chosen(model, USUAL, derived | {**fixed}), Style(seed), given)]
            )
    return plan


def _alike(choice: Choice) -> Choice:
    """Return a choice in which sizes of one role are equal, as the model may need them."""
    return {role: numbers[:1] for role, numbers in choice.items()}


def _other(role: Role, size: int) -> int:
    """Return another size. A smaller one needs no numbers that the user did not give."""
    if role == "side":
        return size - 32 if size >= 64 else size + 32
    if role == "channels":
        return size
    return size // 2 + 1 if size > 2 else size + (2 if role == "batch" else 4)


def _least(role: Role, size: int) -> int:
    return {"batch": 1, "length": 1, "cache": 0}.get(role, size)


def _resized(value: Value, given: Array, made: Array) -> Array:
    """Return the user's tensor in the shape of a made-up one, which fills in for integers."""
    if given.shape == made.shape:
        return given
    if not given.size or is_a_mask(value) or is_a_position(value):
        return made
    if given.dtype.kind in "iubO":
        shared = tuple(slice(min(pair)) for pair in zip(given.shape, made.shape, strict=True))
        made[shared] = given[shared]
        return made
    for axis, size in enumerate(made.shape):  # copies are rolled, so that no two rows are equal
        along = max(range(given.ndim), key=lambda it: (it != axis, given.shape[it], it))
        copies = [np.roll(given, turn, along) for turn in range(-(-size // given.shape[axis]) or 1)]
        given = np.concatenate(copies, axis).take(range(size), axis)
        if not given.size:
            return made
    return given
