"""The one test of whether two ops compute the same, for repeats, diffs and unchanged steps.

Two ops do if their signatures are equal, their types have no `mismatches`, their literal operands
have equal `contents`, and their other operands and their bodies correspond. All that a file says
counts, apart from names, scopes, source lines and the attributes that traits call incidental.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from opscope.ir import (
    Attribute,
    Model,
    Node,
    OpaqueType,
    SequenceType,
    TensorType,
    TupleType,
    Type,
    Value,
)
from opscope.ir.kinds import Kind
from opscope.ir.op import UNKNOWN
from opscope.shapes.formulas import symbol
from opscope.shapes.parsing import parse


class Signature(NamedTuple):
    """All that an op says about itself, apart from its operands, results and bodies."""

    op: str
    domain: str
    version: int
    settings: str
    details: str
    device: str
    strategy: str


def signatures(model: Model) -> dict[int, Signature]:
    """Return the signature of each op. Ops that are spelled alike share one object."""
    known: dict[Hashable, Signature] = {}
    found = {}
    for node in model.nodes.values():
        details = node.details and repr(node.details)
        spelling = node.op, node.domain, id(node.attributes), details, node.device, node.strategy
        found[node.id] = known.get(spelling) or known.setdefault(spelling, signature(model, node))
    return found


def signature(model: Model, node: Node) -> Signature:
    return Signature(
        node.op,
        node.domain,
        model.traits_of(node).version,
        exact(tuple(sorted(model.settings_of(node).items()))),
        exact(tuple(sorted(dict(node.details).items()))),
        node.device,
        node.strategy,
    )


def are_identical(old: Model, new: Model) -> bool:
    """Return whether two models are the same id for id, which spares pairing their ops."""

    def exact_parts(model: Model) -> str:
        attributes = [
            (n.attributes, n.details) for n in model.nodes.values() if n.attributes or n.details
        ]
        return repr((attributes, [v.data for v in model.values.values() if v.data]))

    tables = ((model.nodes, model.values, model.graphs, model.traits) for model in (old, new))
    return next(tables) == next(tables) and exact_parts(old) == exact_parts(new)


def exact(value: Attribute) -> str:
    """Return a form in which 1 is not 1.0, 0.0 is not -0.0, and NaN is NaN."""
    return repr(value)


def contents(value: Value) -> str:
    """Return a literal's elements in their `exact` form, or else their hash; empty if unknown."""
    data = value.data
    if data is None:
        return value.digest
    is_whole = len(data) > 1 and isinstance(value.type, TensorType) and value.type.size == len(data)
    if is_whole and len(set(map(exact, data))) == 1:
        return exact(data[:1])  # one element may stand for all
    return exact(data)


def literals(model: Model) -> set[int]:
    """Return the weights and constants, whether they stand alone or an op defines them."""
    found = {value.id for value in model.values.values() if value.kind in ("weight", "constant")}
    definitions = (n for n in model.nodes.values() if not n.operands and _is_literal(model, n))
    return found | {id for node in definitions for id in node.results if id is not None}


def _is_literal(model: Model, node: Node) -> bool:
    """Return whether the op says nothing but what the contents of its one result are."""
    return (
        not (node.bodies or node.details)
        and len(node.results) == 1
        and model.traits_of(node).kind == Kind.CONSTANT
        and not model.settings_of(node)
    )


class Mismatch(NamedTuple):
    """One way in which two types differ."""

    path: str
    """The item of a tuple or a sequence, such as `[0] `; empty at the top."""
    field: str
    old: Type
    new: Type
    sizes: tuple[tuple[object, object], ...] = ()
    """For shapes of one rank, the sizes that differ."""


_ANNOTATIONS = ("layout", "quantization", "sharding", "details")


def mismatches(
    old: Type | None, new: Type | None, *, strict: bool, renaming: bool
) -> Iterator[Mismatch]:
    """Yield the ways in which two types differ. An unknown dtype, shape or size fits any.

    Args:
        strict: Whether both come from one reader, so that a sharding that one lacks is absent and
            not unknown.
        renaming: Whether they come from two models, which may name a symbolic size differently.
    """
    pending = [("", old, new)]
    while pending:
        path, a, b = pending.pop()
        if a is None or b is None or a == b:
            continue
        if isinstance(a, TensorType) and isinstance(b, TensorType):
            for field, sizes in _tensor_mismatches(a, b, strict, renaming):
                yield Mismatch(path, field, a, b, sizes)
        elif isinstance(a, TupleType) and isinstance(b, TupleType) and len(a.items) == len(b.items):
            items = enumerate(zip(a.items, b.items, strict=True))
            pending += reversed([(f"{path}[{index}] ", x, y) for index, (x, y) in items])
        elif isinstance(a, SequenceType) and isinstance(b, SequenceType):
            pending.append((f"{path}item ", a.item, b.item))
        elif strict or (type(a) is type(b) and not isinstance(a, OpaqueType)):
            yield Mismatch(path, "type", a, b)


def agree(a: Type | None, b: Type | None, *, strict: bool = False, renaming: bool = False) -> bool:
    """Return whether two types have no `mismatches`."""
    return a == b or not any(mismatches(a, b, strict=strict, renaming=renaming))


def _tensor_mismatches(
    a: TensorType, b: TensorType, strict: bool, renaming: bool
) -> Iterator[tuple[str, tuple[tuple[object, object], ...]]]:
    def differing(
        xs: tuple[Hashable, ...], ys: tuple[Hashable, ...]
    ) -> tuple[tuple[object, object], ...]:
        return tuple(
            (x, y)
            for x, y in zip(xs, ys, strict=False)
            if x != y and None not in (x, y) and (not renaming or int in (type(x), type(y)))
        )

    if a.dtype and b.dtype and a.dtype != b.dtype:
        yield "dtype", ()
    for field in _ANNOTATIONS:
        x, y = getattr(a, field), getattr(b, field)
        if field == "quantization" and not strict and x and y and not (x.digest and y.digest):
            x, y = replace(x, digest=""), replace(y, digest="")  # version 1 JSON has no digests
        if x != y and (strict or None not in (x, y)):
            yield field, ()
    if a.shape is None or b.shape is None:
        return
    if len(a.shape) != len(b.shape):
        yield "shape", ()
    elif sizes := differing(a.shape, b.shape):
        yield "shape", sizes
    elif a.strides and b.strides and differing(_steps(a), _steps(b)):
        yield "strides", ()


def _canonical(stride: Hashable) -> Hashable:
    """Return one spelling of a formula, as PyTorch writes both `a*(a + b)` and `a**2 + a*b`."""
    formula = parse(stride, symbol) if isinstance(stride, str) else UNKNOWN
    return stride if formula is UNKNOWN else str(formula)


def _steps(type: TensorType) -> tuple[Hashable, ...]:
    """Return the strides, but for those of dimensions of size 1, which mean nothing."""
    dims = zip(type.shape or (), type.strides or (), strict=False)
    return tuple(None if size == 1 else _canonical(stride) for size, stride in dims)
