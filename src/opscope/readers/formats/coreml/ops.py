"""What opscope knows about the ops of ML programs and the layers of neural networks."""

import re

from opscope.ir import OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.traits import Effect
from opscope.readers.formats.coreml.meanings import TABLE

_VARIANT = re.compile(r"(Broadcastable|ND|Static|Dynamic)$")
_WRITES = {"coreml_update_state": ("state",), "write_state": ("input",)}
_CUSTOM = ("custom", "custom_layer", "customModel", "linkedModel")
_HEADLINE = (
    *("function", "type", "kernel_sizes", "kernelSize", "strides", "stride", "pad", "dilations"),
    *("groups", "nGroups", "axis", "axes", "perm", "shape", "targetShape", "epsilon", "mode"),
    *("dtype", "transpose_x", "transpose_y"),
)
_NEUTRAL = (
    *((name, 1) for name in ("strides", "stride", "dilations", "groups", "nGroups")),
    *(("pad", 0), ("transpose_x", False), ("transpose_y", False)),
)


def traits(domain: str, op: str) -> OpTraits:
    plain = _VARIANT.sub("", op)
    kind = TABLE.kind("", op) or vocabulary.kind(plain)
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        shape_operands=(0,) if kind == Kind.SHAPE else (),
        volatile=kind == Kind.CONTROL,
        writes=_WRITES.get(op, ()),
        effects=_effects(op),
        carries=(("body", 0),) if kind == Kind.LOOP else (),
    )


def _effects(op: str) -> tuple[Effect, ...]:
    if op in _WRITES or op == "read_state":
        return ("state",)
    if op in _CUSTOM:
        return ("unknown",)
    return ("random",) if vocabulary.is_random(op) or op == "categoricalDistribution" else ()
