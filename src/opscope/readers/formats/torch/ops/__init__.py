"""What opscope knows about PyTorch's ops: overloads, functions, methods, operators and modules."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from opscope.ir import Model, OpTraits, vocabulary
from opscope.ir.model import positional
from opscope.ir.traits import Effect, TraitsLookup
from opscope.readers.formats.torch.ops import memory, schemas
from opscope.readers.formats.torch.ops.meanings import TABLE, split
from opscope.readers.formats.torch.ops.schemas import Schema

COLLECTIVES = ("c10d", "c10d_functional", "_c10d_functional", "_c10d_functional_autograd")
LIBRARIES = ("aten", "prims", "rngprims", "inductor", "quantized_decomposed", *COLLECTIVES)
"""The namespaces whose ops are in the table of schemas."""

MESH = "device mesh"
"""The key of `Model.metadata` for the axes of the program's mesh."""
MESH_AXIS = "mesh axis"
"""The detail of a collective that names the axis of its group."""
BLOCKS = "blocks"
"""The detail of a send or a receive that returns only when it has met the other."""
METHOD = "its first operand"
"""Where a method is defined."""

_EDGE = re.compile(r"executorch_exir_dialects_(?:edge|backend)__ops_(\w+)")
_SHAPE_ONLY = re.compile(
    r"sym_(size|stride|numel|storage_offset)|size|numel|(empty|full|ones|zeros)_like"
    r"|new_(empty|full|ones|zeros)"
)
_BUFFER = re.compile(r"(running_mean|running_var|num_batches_tracked|_tensor_constant\d+)$")
_BOOKKEEPING = re.compile(r"getitem|_assert_\w+|sym_constrain_range\w*")
_HEADLINE = (
    *("other", "exponent", "kernel_size", "output_size", "stride", "padding", "dilation", "groups"),
    *("dim", "dim0", "dim1", "dims", "index", "start", "end", "size", "shape", "split_size", "k"),
    *("value", "fill_value", "min", "max", "dtype", "p", "equation", "is_causal", "scale"),
    *("approximate", "a", "b", "self", "args", "#0", "#1", "#2", "#3", "zero_point", "reduce_op"),
    *("alpha", "beta", "rounding_mode"),
)
_NEUTRAL = (
    *((name, 1) for name in ("stride", "dilation", "groups", "alpha", "beta")),
    *(("padding", 0), ("is_causal", False), ("rounding_mode", None)),
)

_WRAPPER = re.compile(
    r"higher_order\.(invoke_subgraph|wrap\w*|tag_activation_checkpoint|hints_wrapper)"
)

# Patterns for the ops whose kind their name alone does not give, or gives wrongly.
_KINDS = {
    "reduce_prod": r"(aten\.)?prod\b.*",
    "sort": r"(aten\.)?(arg)?sort\b.*",
    "attention": r"aten\._scaled_dot_product_\w*(?<!backward)\..*|higher_order\.flex_attention",
    "scatter": r"setitem|(aten\.)?(index_(put|add|copy)|(slice|select)_scatter|scatter_add)_?\b.*",
    "copy": r"(aten\.)?copy_?(\..*)?",
    "scan": r"higher_order\.(associative_scan|map_impl)",
    "loop": r"higher_order\.while_loop_stack_output",
    "call": _WRAPPER.pattern,
    "dequantize": r"quantized_decomposed\.dequantize_.*",
    "quantize": r"quantized_decomposed\.quantize_.*",
    "quantization": r"quantized_decomposed\.(?!convert).*",
    "all_gather": r"\w*c10d\w*\._?all_?gather.*",
    "all_reduce": r"\w*c10d\w*\.all_?reduce.*",
    "all_to_all": r"\w*c10d\w*\.all_?to_?all.*",
    "reduce_scatter": r"\w*c10d\w*\._?reduce_scatter.*",
    "communication": r"\w*c10d\w*\..*",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_TAGGED_KINDS = {"reduction": "reduction", "pointwise": "elementwise"}
_LOOPS = ("while_loop", "while_loop_stack_output", "scan", "associative_scan")
_EFFECTS: dict[str, Effect] = {
    **dict.fromkeys(("print", "_print"), "io"),
    **dict.fromkeys(("with_effects", "call_torchbind", "invoke_leaf_function"), "unknown"),
    **dict.fromkeys(("run_and_save_rng_state", "run_with_rng_state"), "random"),
    **dict.fromkeys(("graphsafe_run_with_rng_state", "RReLU"), "random"),
    **dict.fromkeys(("_set_grad_enabled", "_enter_autocast", "_exit_autocast"), "mode"),
}
_AWAITS = ("wait_tensor", "_wrap_tensor_autograd")
_EVAL_MODE = (("train", False),)
_NO_ELEMENT = ""
"""The default of each element of a list that is empty by default."""


@lru_cache(maxsize=1024)
def op_name(target: str) -> str:
    """Return an op's name without Python's path to it: `aten.add.Tensor`, or `mul`."""
    if edge := _EDGE.fullmatch(target):
        return _by_identifier().get(edge[1], edge[1])
    return re.sub(r"^(torch\.ops\.|_?operator\.)", "", target)


@cache
def _by_identifier() -> dict[str, str]:
    """Return each overload by its name in a printed edge program, where dots are underscores."""
    return {op.replace(".", "_"): op for its in schemas.overloads().values() for op in its}


def defined_in(module: str) -> dict[str, Any]:
    """Return the details that tell `torch.where(c, x, y)` from `x.where(c, y)`."""
    is_implied = module in ("", "operator", "_operator", "builtins") or module.startswith(
        ("torch.ops", "torch.nn.modules.")
    )
    return {} if is_implied else {"defined in": module}


def is_buffer(path: str) -> bool:
    """Return whether a weight's name shows that it is no parameter."""
    return bool(_BUFFER.search(path))


class Catalog:
    """The traits of one model's ops. Some write only in calls that say so, as with `out=`."""

    def __init__(self) -> None:
        self._custom: dict[str, Schema] = {}
        self._written: dict[str, dict[str, None]] = {}
        self._aliased: dict[str, dict[str, None]] = {}

    def schema(self, op: str) -> Schema | None:
        return self._custom.get(op) or schemas.known(op)

    def always_writes(self, op: str) -> tuple[str, ...]:
        """Return the roles that every call of an op writes."""
        library, name = split(op)
        return memory.writes(name, self.schema(op if library else f"aten.{name}"))

    def learn(self, overload: Any) -> None:
        """Take the schema of a live op, unless the table has it."""
        if not self.schema(str(overload)):
            self._custom[str(overload)] = schemas.of_overload(overload)

    def note(
        self, op: str, roles: Sequence[str], settings: Mapping[str, Any], *, returns: bool
    ) -> None:
        """Take in what one call writes. A custom op that `returns` nothing must write something."""
        library, name = split(op)
        written = memory.written_in_call(name, roles, settings)
        if library not in ("", "higher_order") and not (returns or self.schema(op)):
            written += roles
        if name == "einsum" and len(roles) == 1:  # such as a diagonal, which is a view
            self.note_alias(op, roles[0])
        if not written and library != "higher_order":
            return
        returned = [role for role in written if role.startswith((memory.IN_PLACE, "out"))]
        if _WRAPPER.fullmatch(op):  # its body may return a view of any operand
            returned += roles
        for table, found in ((self._written, written), (self._aliased, returned)):
            if found:
                table.setdefault(op, {}).update((role.partition("[")[0], None) for role in found)

    def note_alias(self, op: str, role: str) -> None:
        """Take in that a call's result shares memory with this operand."""
        self._aliased.setdefault(op, {})[role.partition("[")[0]] = None

    def traits(self, domain: str, op: str) -> OpTraits | None:
        """Return None for an op from outside the library of which nothing is known."""
        library, name = split(op)
        schema = self.schema(op if library else f"aten.{name}")
        writes = (*memory.writes(name, schema), *self._written.get(op, ()))
        aliases = (
            *memory.aliases(name, schema),
            *self._aliased.get(op, ()),
        )
        effects = _effects(library, name, schema)
        is_own = library in (*LIBRARIES, "higher_order", "dim_order_ops")
        named = TABLE.kind(domain, op) or (
            vocabulary.kind(memory.IN_PLACE_OPERATORS.get(name, name))
            if is_own or not library
            else ""
        )
        bookkeeping, shape_only = _BOOKKEEPING.fullmatch(name), _SHAPE_ONLY.fullmatch(name)
        if not (is_own or named or bookkeeping or shape_only or writes or aliases or effects):
            return None
        kind = _kind(op, named, schema)
        defaults = schema.defaults if schema else {}
        return OpTraits(
            kind=kind,
            family=vocabulary.family_of_kind(
                named if library in ("", "aten", "prims", "higher_order") else kind
            ),
            short_name=name if is_own else "",
            headline=_HEADLINE if is_own or not library else None,
            neutral=_NEUTRAL,
            defaults=tuple(item for item in defaults.items() if not isinstance(item[1], list)),
            element_defaults=tuple(
                (argument, items[0] if items else _NO_ELEMENT)
                for argument, items in defaults.items()
                if isinstance(items, list) and len(set(items)) <= 1
            ),
            shape_operands=(0,) if shape_only else (),
            bookkeeping=bool(bookkeeping),
            inert_when=_EVAL_MODE if library == "aten" and name.endswith("dropout") else (),
            writes=_by_name_or_position(writes, schema),
            # A form that loses the roles of operands still shows what a view is of.
            aliases=(
                *_by_name_or_position(aliases, schema),
                *([0] if aliases and not writes else []),
            ),
            effects=effects,
            carries=(("body", 0),) if name in _LOOPS else (),
        )


def traits_of_saved(model: Model) -> TraitsLookup:
    """Return the traits for a model that was read earlier."""
    catalog = Catalog()
    for node in model.nodes.values():
        returns = any(result is not None for result in node.results)
        catalog.note(node.op, node.roles, node.attributes | dict(node.details), returns=returns)
    return catalog.traits


def _kind(op: str, named: str, schema: Schema | None) -> str:
    if not TABLE.row("", op) and (special := _KIND.fullmatch(op)):
        return special.lastgroup or ""
    if named or not schema:
        return named
    tagged = next((kind for tag, kind in _TAGGED_KINDS.items() if tag in schema.tags), "")
    return tagged or ("movement" if schema.aliases and not schema.writes else "")


def _effects(library: str, name: str, schema: Schema | None) -> tuple[Effect, ...]:
    if library in COLLECTIVES:
        return ("state",) if name.startswith(_AWAITS) else ("communication",)
    if name in _EFFECTS:
        return (_EFFECTS[name],)
    is_tagged = schema and "nondeterministic_seeded" in schema.tags
    return (
        ("random",) if is_tagged or (vocabulary.is_random(name) and "backward" not in name) else ()
    )


def _by_name_or_position(roles: Sequence[str], schema: Schema | None) -> tuple[str, ...]:
    """Return the roles and their positions, by which forms without names refer to them."""
    names = schema.arguments if schema else ()
    positions = [positional(names.index(role)) for role in roles if role in names]
    return tuple(dict.fromkeys((*roles, *positions)))
