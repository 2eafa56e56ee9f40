"""The graph as idioms see it, and the idioms found in it so far."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from opscope.analysis.folding import Folding
from opscope.analysis.idioms.evaluation import Recipe, Spelled, recipe_of, step_of
from opscope.ir import Attribute, Node, TensorType
from opscope.ir.kinds import Kind
from opscope.ir.op import Op, Range, if_known, operand_of, operands_of, shape_of

Shape = tuple[int | str | None, ...]

Name = Literal[
    "Attention", "GELU", "LayerNorm", "Linear", "Mask", "RMSNorm", "Rearrange", "RepeatKV",
    "RotaryEmbedding", "RotaryTables", "SiLU", "Softmax",
]  # fmt: skip

_PICKING = Kind.SLICE, Kind.TUPLE_ITEM, Kind.GATHER


@dataclass(eq=False, frozen=True)
class Idiom:
    name: str
    kind: Kind
    """The kind of op that it amounts to."""
    ops: list[Node]
    """Its shown ops in program order. Ops outside use their results only after the last."""
    parameters: dict[str, Attribute]
    operands: dict[str, int]
    """What it takes, by role and in its author's order. Its card lists those without an edge."""
    results: dict[int, str]
    """The roles of its results, where their users are to know them by those."""


class Search:
    def __init__(self, folding: Folding) -> None:
        self.folding, self.flow, self.model = folding, folding.flow, folding.model
        self.idiom_of: dict[int, Idiom] = {}
        self._recipes: dict[int, Recipe | None] = {}
        self.kinds = self._kinds()
        self._by_kind: dict[Kind, list[Node]] = defaultdict(list)
        self._view, source = folding.view, folding.source
        self.users = self._view.users_of
        for node in folding.shown:
            self._by_kind[self.kinds[node.id]].append(node)
        outputs = (value for id in self.flow.outputs for value in folding.carried_by(id))
        self._making_outputs = {source(value).producer for value in outputs}
        self._writing = self.flow.ops_where(lambda it: it.writes) | self.flow.writes.seen_by.keys()

    def of_kind(self, *kinds: Kind) -> Iterator[Node]:
        """Yield the shown ops of these kinds that are in no idiom by the time they come up."""
        for kind in kinds:
            for node in self._by_kind.get(kind, ()):
                if node.id not in self.idiom_of:
                    yield node

    def producer(self, value: int | None, *kinds: Kind) -> Node | None:
        """Return the shown op that makes the value, if it is of one of these kinds, or any."""
        id = None if value is None else self.folding.source(value).producer
        if id is None or id not in self.kinds or (kinds and self.kinds[id] not in kinds):
            return None
        return self.model.nodes[id]

    def step(self, node: Node) -> Spelled | None:
        """Return an op as something that can be run, if it is."""
        if (meaning := id(node.meaning)) not in self._recipes:
            self._recipes[meaning] = recipe_of(node.meaning)
        return step_of(self.model, node, self._recipes[meaning])

    def only_user(self, node: Node, *kinds: Kind) -> Node | None:
        users = self._view.users_of(node)
        if len(users) != 1 or node.id in self._making_outputs:
            return None
        (user,) = users
        return user if not kinds or self.kinds[user.id] in kinds else None

    def cone(self, ends: list[Node], admits: Callable[[Node], bool]) -> list[Node]:
        """Return these ops, and the admitted ones before them that serve nothing else."""
        found = {op.id: op for op in ends}
        for op in (pending := list(ends)):  # which grows as it is walked
            for id in self._view.reads(op):
                producer = self.producer(id)
                if (
                    producer
                    and producer.id not in found
                    and producer.id not in self._making_outputs
                    and all(user.id in found for user in self.users(producer))
                    and admits(producer)
                ):
                    pending.append(found.setdefault(producer.id, producer))
        return pending

    def same(self, a: int | None, b: int | None) -> bool:
        """Return whether two operands are one value, however each was handed on."""
        if a is None or b is None or self.folding.source(a) is not self.folding.source(b):
            return False
        if a == b:
            return True
        made_by = self.model.values[a].producer, self.model.values[b].producer
        picks = [self.model.nodes[id] for id in made_by if id is not None and id not in self.kinds]
        picks = [op for op in picks if op.meaning.kind is Kind.TUPLE_ITEM]
        return not picks or (len(picks) == 2 and picks[0].attributes == picks[1].attributes)

    def shape(self, value: int | None) -> Shape | None:
        return shape_of(self.model, value)

    def dtype(self, value: int | None) -> str:
        """Return the type of a value's elements, or nothing if that is unknown."""
        type = None if value is None else self.model.values[value].type
        return (type.dtype or "") if isinstance(type, TensorType) else ""

    def axes(self, node: Node) -> tuple[int, ...] | None:
        """Return the axes along which an op works, counted from the end."""
        return if_known(Op.of(self.model, node).axes_from_end) or None

    def order(self, transpose: Node) -> tuple[int, ...] | None:
        return if_known(Op.of(self.model, transpose).order)

    def ranges(self, cut: Node) -> dict[int, Range] | None:
        """Return what a slice takes. Its result's size may tell a bound that is computed."""
        if cut.meaning.kind is not Kind.SLICE:
            return None
        op = Op.of(self.model, cut)
        if (known := if_known(op.ranges)) is not None or not (found := if_known(op.cut)):
            return known
        whole, part = op.tensor().shape, self.shape(cut.results[0])
        if not (whole and part and len(whole) == len(part) and len(found.ranges) == 1):
            return None
        ((axis, taken),) = found.ranges.items()
        match taken, whole[axis], part[axis]:
            case (0, _, 1), _, int(length):
                return {axis: Range(0, length, 1)}
            case (_, None, 1), int(size), int(length):
                return {axis: Range(size - length, None, 1)}
        return None

    def placement(self, broadcast: Node) -> tuple[int, ...] | None:
        """Return the axes of a broadcast's result on which its operand's land, if it says."""
        return if_known(lambda: Op.of(self.model, broadcast).integers("axes"))

    def joined(self, concat: Node) -> list[int | None]:
        return operands_of(self.model, concat, "data")

    def summed_axes(self, product: Node, may_scale: bool = False) -> tuple[int, int] | None:
        """Return the one axis of each factor that a product sums over, if it does nothing more."""
        meaning = product.meaning
        flags = meaning.positions("transposes_data") + meaning.positions("transposes_weight")
        parts = [meaning.positions(term) for term in ("data", "weight", "bias")]
        given = sum(id is not None for id in product.operands)
        if (
            ("scale" in meaning.arguments and not may_scale)
            or not parts[1]
            or given > len(flags) + sum(map(len, parts))
        ):
            return None
        match if_known(Op.of(self.model, product).summed_axes):
            case (own,), (other,):
                return own, other
        return None

    def is_simple_sum(self, node: Node) -> bool:
        """Return whether an op adds or subtracts two tensors, as NumPy would broadcast them."""
        step = self.step(node)
        return step is not None and all(type(operand) is int for operand in step[1])

    def number(self, value: int | None) -> float | None:
        """Return the one number that a constant holds."""
        data = None if value is None else self.model.values[value].data
        if value is None or not data or self.folding.source(value).kind == "weight":
            return None
        if self.flow.opaque and any(
            op.meaning.unknown for op in self.folding.behind([value], set())
        ):
            return None
        return data[0] if isinstance(data[0], int | float) and len(set(data)) == 1 else None

    def is_parameter(self, value: int) -> bool:
        """Return whether the value could be a learned vector, such as a scale or a bias."""
        if self.folding.is_inlined(value):
            return self.number(value) is None
        producer = self.producer(value)
        if producer and producer.meaning.kind not in _PICKING:
            return False
        sizes = self.shape(self.folding.handovers.unstretched.get(value, value))
        return sizes is not None and sum(size != 1 for size in sizes) == 1

    def add(
        self,
        name: Name,
        kind: Kind,
        ops: Iterable[Node],
        parameters: dict[str, Attribute] | None = None,
        operands: dict[str, int] | None = None,
        exits: Iterable[Node] = (),
        results: dict[int, str] | None = None,
    ) -> bool:
        """Record an idiom, unless an inner value is used outside. It takes in any it touches.

        Args:
            exits: The ops besides the last whose results are results of the idiom.
        """
        members = {node.id: node for node in ops if node.id in self.kinds}
        for inner in filter(None, set(map(self.idiom_of.get, members))):
            members |= {node.id: node for node in inner.ops}
        ids = sorted(members, key=self._view.position.__getitem__)
        if len(ids) < 2 or not self._writing.isdisjoint(ids[:-1]):
            return False
        position, leaving = self._view.position, {op.id for op in exits}
        for id in ids[:-1]:
            outside = [user.id for user in self.users(members[id]) if user.id not in members]
            if id not in leaving and (outside or id in self._making_outputs):
                return False
            if any(position[user] < position[ids[-1]] for user in outside):
                return False
        if len(self.model.graphs) > 1 and len({self.flow.graph_of[id].id for id in ids}) > 1:
            return False
        ordered = list(map(members.__getitem__, ids))
        idiom = Idiom(name, kind, ordered, parameters or {}, operands or {}, results or {})
        self.idiom_of |= dict.fromkeys(members, idiom)
        return True

    def idioms(self) -> list[Idiom]:
        return list(dict.fromkeys(self.idiom_of.values()))

    def _kinds(self) -> dict[int, Kind]:
        """Return the kind of each shown op that does just what that says, and UNKNOWN for others.

        This sees through a product with -1, and a call that only selects.
        """
        kinds: dict[int, Kind] = {}
        plain: dict[int, Kind] = {}
        may_negate, unknown = (Kind.AFFINE, Kind.MUL), Kind.UNKNOWN
        for node in self.folding.shown:
            meaning = node.meaning
            if (kind := plain.get(id(meaning))) is None:
                kind = plain[id(meaning)] = meaning.kind if meaning.is_plain else unknown
            if not (node.operands and node.results):
                kind = unknown
            if kind in may_negate and self._negates(node):
                kind = Kind.NEG
            elif node.bodies and meaning.kind is Kind.CALL and self._only_selects(node):
                kind = Kind.SELECT
            kinds[node.id] = kind
        return kinds

    def _negates(self, node: Node) -> bool:
        operands = [self.model.values[id] for id in node.operands if id is not None]
        if (
            node.meaning.kind is Kind.MUL
            and len(operands) == 2
            and not (operands[0].data or operands[1].data)
        ):
            return False  # as most are, and quicker to tell
        match self.step(node):
            case (Kind.AFFINE, [_, -1, 0]) | (Kind.MUL, [int(), float(-1)]):
                return True
            case Kind.MUL, [int(), int(factor)]:
                return self.number(factor) == -1
        return False

    def _only_selects(self, call: Node) -> bool:
        if len(call.operands) != 3 or len(call.bodies) != 1:
            return False
        (body,) = self.flow.bodies(call)
        inner = [self.model.nodes[id] for id in body.nodes if id not in self.folding.folded]
        kinds = [op.meaning.is_plain and op.meaning.kind for op in inner]
        if kinds != [Kind.SELECT]:
            return False
        given = (operand_of(inner[0], term) for term in ("condition", "data", "other"))
        return [id if id is None else self.folding.source(id).id for id in given] == body.inputs
