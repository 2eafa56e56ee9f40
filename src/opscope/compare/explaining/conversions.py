"""Sets apart the ops that a conversion lost or made up, among those that it only respelled."""

from collections import Counter
from collections.abc import Iterator

from opscope.compare.result import Rewrite
from opscope.ir import Model, Node
from opscope.ir.kinds import Kind
from opscope.ir.model import MADE_FROM

_LINEAR = (
    *(
        Kind.ADD,
        Kind.SUB,
        Kind.MUL,
        Kind.DIV,
        Kind.NEG,
        Kind.AFFINE,
        Kind.BATCH_NORM,
        Kind.DEQUANTIZE,
    ),
    *(Kind.CONV, Kind.CONV_TRANSPOSE, Kind.SEPARABLE_CONV, Kind.LINEAR, Kind.MATMUL, Kind.EINSUM),
    *(Kind.AVERAGE_POOL, Kind.REDUCE_MEAN, Kind.REDUCE_SUM, Kind.TRANSFER, Kind.DROPOUT),
)
_VAGUE = Kind.UNKNOWN, Kind.ACTIVATION, Kind.ELEMENTWISE
_ANY = "anything"


def with_lone_activations_apart(old: Model, new: Model, rewrites: list[Rewrite]) -> list[Rewrite]:
    """Give its own rewrite to each activation for which the other side has nothing nonlinear."""
    return [part for rewrite in rewrites for part in _split(old, new, rewrite)]


def _split(old: Model, new: Model, rewrite: Rewrite) -> Iterator[Rewrite]:
    before, after = _nonlinear(old, rewrite.removed), _nonlinear(new, rewrite.added)
    lost, made_up = (
        _lone(rewrite.removed, before, after),
        _lone(rewrite.added, after, before),
    )
    if not (rewrite.removed and rewrite.added):
        lost, made_up = [], []
    rewrite.removed = [node for node in rewrite.removed if node not in lost]
    rewrite.added = [node for node in rewrite.added if node not in made_up]
    if rewrite.removed or rewrite.added:
        yield rewrite
    yield from (Rewrite(removed=[node]) for node in lost)
    yield from (Rewrite(added=[node]) for node in made_up)


def _lone(ops: list[Node], own: Counter[str], other: Counter[str]) -> list[Node]:
    if _ANY in other or other - own:
        return []  # what the other side has instead may be another spelling
    spare = own - other
    if "clamp" in other:
        del spare["relu"]  # a clamp takes in the ReLU next to it
    lone = []
    for node in reversed(ops):
        kind = node.meaning.kind
        if kind.category == "activation" and spare[kind] > 0:
            spare[kind] -= 1
            lone.append(node)
    return lone


def _nonlinear(model: Model, ops: list[Node]) -> Counter[str]:
    """Count the kinds of nonlinear work in these ops, with the activations fused into them."""
    found: Counter[str] = Counter()
    for node in ops:
        traits, kind = model.traits_of(node), node.meaning.kind
        if kind in _VAGUE or node.bodies or node.meaning.unknown or MADE_FROM in node.attributes:
            found[_ANY] += not (traits.bookkeeping or traits.inert_when)
        elif kind not in _LINEAR and kind.category != "movement":
            found[kind] += 1
        if fused := node.meaning.arguments.get("activation"):
            found[_ANY if fused in _VAGUE else fused] += 1
    return +found
