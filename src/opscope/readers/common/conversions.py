"""The steps that the tables of several formats take from their own words to opscope's terms."""

from collections.abc import Mapping
from typing import Any

from opscope.ir import vocabulary
from opscope.ir.decoding import Arguments, Conversion
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES

_NO_ACTIVATION = ("none", "linear", "identity", "")


def fused_activation(arguments: Arguments) -> None:
    """Turn the name of a fused activation into its kind."""
    name = arguments.pop("activation", "")
    if name.lower() == "glu":
        raise ValueError  # it halves an axis, so it cannot ride on another op
    if name.lower() not in _NO_ACTIVATION:
        kind = vocabulary.kind(name)
        arguments["activation"] = kind if kind.category == "activation" else Kind.ACTIVATION
    if name.lower() == "relu6":
        arguments["activation_bound"] = 6.0


def scaled(arguments: Arguments) -> None:
    """Turn the factors `alpha` and `beta` into a `scale`, unless both are 1."""
    if (factors := (arguments.pop("alpha", 1), arguments.pop("beta", 1))) != (1, 1):
        arguments["scale"] = factors


def choice(name: str, options: Mapping[Any, Arguments], default: Any = None) -> Conversion:
    """Return a step that puts the terms for a setting's value in its place. Case does not count."""

    def convert(arguments: Arguments) -> None:
        value = arguments.pop(name, default)
        if value is not None:
            arguments |= options[value.lower() if isinstance(value, str) else value]

    return convert


def packed(term: str, *names: str, default: Any = None) -> Conversion:
    """Return a step that makes one list of several arguments."""

    def convert(arguments: Arguments) -> None:
        if default is not None or not arguments.keys().isdisjoint(names):
            given = (arguments.pop(name, default) for name in names)
            arguments[term] = tuple(item for item in given if item is not None)

    return convert


def unless(name: str, *usual: Any) -> Conversion:
    """Return a step that leaves an op's shapes to the file, unless a setting is as usual."""

    def convert(arguments: Arguments) -> None:
        if arguments.pop(name, usual[0]) not in usual:
            arguments["gives"] = NO_SHAPES

    return convert


def comparisons(names: str) -> dict[str, str]:
    """Return the `test` of each comparison, given their names from "equal" to "at least"."""
    return dict(zip(names.split(), ("==", "!=", "<", "<=", ">", ">="), strict=True))


def listed(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def starts_then_ends(pairs: Any) -> tuple[Any, ...]:
    """Return `pads` for the paddings before and after each axis in turn."""
    return *pairs[::2], *pairs[1::2]


MASKS = "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"
masks = packed("masks", *MASKS.split(), default=0)

same_or_valid = choice("padding", {"same": {"padding": "same"}, "valid": {}, "explicit": {}})

CHANNELS_LAST = "N*C"
LAYOUTS = {
    **{name: {"layout": "NC*"} for name in ("nchw", "ncdhw", "ncl", "ncw", "channels_first")},
    **{
        name: {"layout": CHANNELS_LAST} for name in ("nhwc", "ndhwc", "nlc", "nwc", "channels_last")
    },
}
