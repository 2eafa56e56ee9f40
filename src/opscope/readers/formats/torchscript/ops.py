"""What opscope knows about TorchScript's ops, most of which are PyTorch's respelled."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from opscope.ir import Model, Node, OpTraits, vocabulary
from opscope.ir.kinds import Kind
from opscope.ir.model import positional
from opscope.ir.traits import TraitsLookup
from opscope.readers.formats.torch.ops import Catalog, schemas

_OVERLOADS = ("default", "Tensor", "Scalar", "int", "dim", "dim_IntList", "vec", "dtype", "input")
_OUT_OVERLOADS = ("out", "Tensor_out", "self_out", "int_out", "IntList_out", "Tensor_Tensor_out")
_PRIM_KINDS = vocabulary.by_name(
    {
        "if": "If",
        "loop": "Loop",
        "call": "CallMethod CallFunction fork FusionGroup TensorExprGroup DifferentiableGraph",
        "tuple": "ListConstruct TupleConstruct",
        "movement": "ListUnpack TupleUnpack TupleIndex NumToTensor dtype device layout",
        "split": "ConstantChunk",
        "identity": "unchecked_cast",
        "constant": "Constant",
        "fill": "Uninitialized",
    }
)
_PARTS = ("GetAttr", "data")
_CHANGES_A_LIST = ("append", "extend", "insert", "pop", "_set_item", "clear", "update", "Delete")
_MOST_OMITTED = 12


@lru_cache(maxsize=4096)
def roles(op: str, count: int, ends_in_a_tensor: bool) -> tuple[str, ...]:
    """Return the names of an op's arguments. All are given, so their number tells the overload."""
    packet = op.replace("::", ".")
    for overload in _OVERLOADS + (_OUT_OVERLOADS if ends_in_a_tensor else ()):
        if (schema := schemas.known(f"{packet}.{overload}")) and len(schema.arguments) == count:
            return schema.arguments
    return tuple(map(positional, range(count)))


def with_omitted_operands(model: Model) -> Iterator[Node]:
    """Yield the ops of JSON of version 2 with a gap for each operand that was None."""
    for node in model.nodes.values():
        given = dict(zip(node.roles, node.operands, strict=False))
        stated = given.keys() | node.attributes.keys()
        overloads = (roles(node.op, len(stated) + more, True) for more in range(_MOST_OMITTED))
        names = next((it for it in overloads if stated.issubset(it) and it[:1] != ("#0",)), ())
        if kept := [role for role in names if given and role not in node.attributes]:
            kept = kept[: max(map(kept.index, given)) + 1]
            yield replace(node, operands=tuple(map(given.get, kept)), roles=tuple(kept))


def traits_of_saved(model: Model) -> TraitsLookup:
    catalog = Catalog()
    for node in model.nodes.values():
        catalog.note(node.op.replace("::", "."), node.roles, node.attributes, returns=True)
    return lookup(catalog)


def lookup(catalog: Catalog) -> TraitsLookup:
    def traits(domain: str, op: str) -> OpTraits | None:
        library, _, name = op.partition("::")
        if library == "prim":
            own = _of_primitive(name)
            noted = catalog.traits("", f"prim.{name}") if name == "ListConstruct" else None
            return replace(own, aliases=noted.aliases) if noted else own
        if op == "aten::__getitem__":  # an item of a list is the tensor that was put there
            return replace(catalog.traits("", "aten.__getitem__") or OpTraits(), aliases=(0,))
        if library != "aten" or not (known := catalog.traits("", f"aten.{name}")):
            return OpTraits(effects=("unknown",))
        if name in _CHANGES_A_LIST:
            return replace(known, writes=(0,), aliases=(0,))
        # The schema of a packet goes by positions, for which the operands here have names.
        writes, aliases = (_by_position(it) for it in (known.writes, known.aliases))
        return replace(known, writes=writes, aliases=aliases)

    return traits


def _by_position(roles: tuple[int | str, ...]) -> tuple[int | str, ...]:
    return (*roles, 0) if positional(0) in roles else roles


def _of_primitive(name: str) -> OpTraits:
    kind = _PRIM_KINDS.get(name, "")
    holds_others = (
        kind in (Kind.TUPLE, Kind.IDENTITY, Kind.SPLIT) or "Unpack" in name or "Index" in name
    )
    return OpTraits(
        kind=kind,
        family=vocabulary.family_of_kind(kind),
        short_name=name,
        headline=("name",),
        shape_operands=(0,) if name in ("dtype", "device", "layout") else (),
        writes=(0,) if name == "SetAttr" else (),
        aliases=(0,) if (holds_others and kind != Kind.TUPLE) or name in _PARTS else (),
        effects=("io",) if name == "Print" else () if kind and kind != Kind.CALL else ("unknown",),
        carries=(("body", 0),) if kind == Kind.LOOP else (),
    )
