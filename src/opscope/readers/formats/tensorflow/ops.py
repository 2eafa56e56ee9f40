"""What opscope knows about TensorFlow's ops."""

import re

from opscope.ir import Model, OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.traits import Effect, TraitsLookup
from opscope.readers.formats.tensorflow import definitions
from opscope.readers.formats.tensorflow.definitions import Definition
from opscope.readers.formats.tensorflow.meanings import TABLE

FUNCTION = "function"
"""The domain of an op whose type is a function of the model."""

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
ASSIGNS = ("Assign", "AssignVariableOp")
VARIABLES = ("VarHandleOp", "VariableV2", "Variable")

# These touch state only through a handle, whose writes are followed.
_READS = ("VarHandleOp", "ReadVariableOp", "ResourceGather", "ResourceGatherNd")
_WRITES_A_RESOURCE = re.compile(
    r"Assign\w*VariableOp|Resource(Apply|Sparse|Scatter|StridedSlice).*"
)
_HANDS_ON = ("Identity", "VarHandleOp", "Switch", "RefSwitch", "Enter", "RefEnter", "RefIdentity")
_SHAPE_ONLY = ("Shape", "Size", "Rank", "ZerosLike", "OnesLike")
_HEADLINE = (
    *("ksize", "strides", "dilations", "padding", "fused_ops", "axis", "squeeze_dims", "epsilon"),
    *("transpose_a", "transpose_b", "adj_x", "adj_y", "equation", "alpha", "num_split", "DstT"),
)
_NEUTRAL = (
    *((name, 1) for name in ("strides", "dilations")),
    *((name, False) for name in ("transpose_a", "transpose_b", "adj_x", "adj_y")),
)
INCIDENTAL = (
    *("shared_name", "debug_name", "frame_name", "_class", "_user_specified_name"),
    *(
        "_input_shapes",
        "_gradient_op_type",
        "_has_manual_control_dependencies",
        "_acd_function_control_output",
    ),
)
_NO_ELEMENT = ""


def lookup(unlisted: dict[str, Definition]) -> TraitsLookup:
    """Return the traits of a model's ops, some of which only the model itself defines."""

    def traits(domain: str, op: str) -> OpTraits | None:
        if domain == FUNCTION:
            return OpTraits(kind="call", family="control", effects=("state",))
        definition = definitions.known(op) or unlisted.get(op)
        return _traits(op, definition) if definition else OpTraits(effects=("unknown",))

    return traits


def traits_of_saved(model: Model) -> TraitsLookup:
    return lookup({})


def _traits(op: str, definition: Definition) -> OpTraits:
    kind = TABLE.kind("", op) or vocabulary.kind(op)
    handles = [one.name for one in definition.operands if one.dtype == "resource"]
    writes = tuple(handles) if _WRITES_A_RESOURCE.fullmatch(op) else definition.references
    defaults = definition.defaults.items()
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        headline=_HEADLINE,
        neutral=_NEUTRAL,
        defaults=tuple(item for item in defaults if not isinstance(item[1], list)),
        element_defaults=tuple(
            (name, items[0] if items else _NO_ELEMENT)
            for name, items in defaults
            if isinstance(items, list) and len(set(map(str, items))) <= 1
        ),
        incidental=INCIDENTAL,
        shape_operands=(0,) if op in _SHAPE_ONLY else (),
        volatile=op == "Placeholder"
        or (kind in (Kind.CONTROL, Kind.SWITCH, Kind.MERGE) and op != "NoOp"),
        writes=() if op.startswith("Ref") else writes,
        aliases=(0,) if op in _HANDS_ON or op in VARIABLES else definition.references,
        effects=_effects(op, definition),
        carries=(("body", 0),) if kind == Kind.LOOP else (),
    )


def _effects(op: str, definition: Definition) -> tuple[Effect, ...]:
    if not definition.is_stateful or op in _READS:
        return ()
    return ("random",) if vocabulary.is_random(op) or "Normal" in op else ("state",)
