"""The one pass over a model's ops that finds the shapes of their results."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from opscope.ir import Graph, Model, Node, TensorType, Type, Value
from opscope.ir.kinds import Kind
from opscope.ir.meaning import Meaning
from opscope.ir.nesting import Walk, run_nested
from opscope.ir.op import UNKNOWN, Tensor, operand_of
from opscope.ir.order import producers_first
from opscope.ir.passing import passed_on
from opscope.shapes import rules
from opscope.shapes.claims import Claims, Verdict
from opscope.shapes.formulas import Formula
from opscope.support import limits

_NOTHING = Tensor()
_MOST_ROUNDS = 3
_SPARE_VISITS = 200_000


class Findings(NamedTuple):
    types: dict[int, Type | None]
    """The types that differ from the stored ones."""
    contradicted: list[int]
    """The values whose stored shapes cannot be right, in program order."""
    sums: dict[str, Formula]
    """The open sizes of inputs that are sums of others."""
    taken: dict[int, str | None]
    """For each conditional, the branch that always runs, if shapes or constants settle that."""
    has_gaps: bool
    """Whether the dtype or the rank of some result is unknown."""


def infer(model: Model, decode: Callable[[Node], Meaning], *, trusts_stored: bool) -> Findings:
    """Return what follows from the shapes of a model's inputs and weights.

    Args:
        decode: Gives the meaning of an op in a function, once a call has passed attributes to it.
        trusts_stored: Whether to fill in only what is unknown.
    """
    return _Inference(model, decode, trusts_stored).run()


class _Tensors(dict[int | None, Tensor]):
    """What is known of each value. Looking one up costs no call in Python."""

    def __init__(self, first_seen: Callable[[int], Tensor]) -> None:
        self[None], self._first_seen = _NOTHING, first_seen

    def __missing__(self, id: int) -> Tensor:
        tensor = self[id] = self._first_seen(id)
        return tensor


class _Inference:
    def __init__(self, model: Model, decode: Callable[[Node], Meaning], is_trusted: bool) -> None:
        self._model, self._decode, self._is_trusted = model, decode, is_trusted
        self._claims = Claims(model)
        self._tensors = _Tensors(self._first_seen)
        self._interned: dict[Hashable, Tensor] = {}
        self._stored: dict[Hashable, Tensor] = {}
        self._known: dict[Hashable, list[Verdict]] = {}
        """The results of each distinct op on its operands, so a repeat costs only lookups."""
        self._types: dict[int, Type | None] = {}
        self._contradicted: dict[int | None, None] = {}
        self._ops: dict[int, list[Node]] = {id: [] for id in model.graphs}
        self._entered: set[int] = set()
        self._visits_left = _SPARE_VISITS + 4 * len(model.nodes)
        self._missed_a_call = False
        self._taken: dict[int, str | None] = {}

    def run(self) -> Findings:
        model = self._model
        order = producers_first(model)
        if len(model.graphs) == 1:
            self._ops[model.main.id] = order
        else:
            graph_of = {id: graph.id for graph in model.graphs.values() for id in graph.nodes}
            for node in order:
                self._ops[graph_of[node.id]].append(node)
        run_nested(self._walk(model.main, (), {}))
        if self._missed_a_call:  # what holds for the other calls may not hold for that one
            self._taken = dict.fromkeys(self._taken)
            inner = (graph for graph in model.graphs.values() if graph is not model.main)
            for graph in inner:
                for id in (*graph.inputs, *(it for op in self._ops[graph.id] for it in op.results)):
                    self._types.pop(id, None)  # type: ignore[arg-type]
        values, named = model.values, cache(self._claims.with_named_sums)
        types = {id: it for id, it in self._types.items() if it is not values[id].type}
        types = {id: named(it) for id, it in types.items()} if self._claims.sums else types
        contradicted = [id for id in self._contradicted if id is not None and id in types]
        has_gaps = self._missed_a_call or any(map(_has_gaps, set(self._types.values())))
        return Findings(types, contradicted, self._claims.sums, self._taken, has_gaps)

    def _walk(self, graph: Graph, given: Sequence[Tensor], passed: Mapping[str, Any]) -> Walk:
        """Go through a graph whose last inputs are `given`, with the attributes of its call."""
        ops = self._ops[graph.id]
        self._visits_left -= len(ops) + 1
        if graph.id in self._entered or self._visits_left < 0 or self._is_too_deep():
            self._missed_a_call = True
            self._tensors |= {id: self._stated(self._model.values[id]) for id in graph.outputs}
            return
        self._entered.add(graph.id)
        padded = [_NOTHING] * (len(graph.inputs) - len(given)) + list(given)
        self._settle(graph.inputs, self._weighed(graph.inputs, padded, is_trusted=True))
        values, tensors, types = self._model.values, self._tensors, self._types
        known, tensor_of = {} if passed else self._known, tensors.__getitem__
        for node in ops:
            if passed and (own := passed_on(node, passed)) is not node:
                node = replace(own, meaning=self._decode(own))
                known = {}  # its meaning lives only so long
            if node.bodies:
                yield from self._enter_bodies(node, passed)
                continue
            if len(node.results) != 1 or (result := node.results[0]) is None or result in types:
                stated = tuple([it and self._stated(it) for it in map(values.get, node.results)])  # type: ignore[arg-type]
                key: Hashable = id(node.meaning), stated, *map(tensor_of, node.operands)
                self._settle(node.results, known.get(key) or self._applied(node, key, known))
                continue
            value = values[result]  # the same for one new result, in a third of the time
            operands = node.operands and itemgetter(*node.operands)(tensors)
            key = id(node.meaning), value.type, id(value.data), operands
            ((tensors[result], types[result], is_contradiction),) = known.get(key) or self._applied(
                node, key, known
            )
            if is_contradiction:
                self._contradicted[result] = None
        self._entered.remove(graph.id)

    def _is_too_deep(self) -> bool:
        return len(self._entered) >= limits.DEPTH.current()

    def _applied(
        self, node: Node, key: Hashable, known: dict[Hashable, list[Verdict]]
    ) -> list[Verdict]:
        """Return what an op's results are, and note that if it holds for any like op."""
        values, meaning, operands = self._model.values, node.meaning, self._operands(node.operands)
        stated = [_NOTHING if id is None else self._stated(values[id]) for id in node.results]
        made_up, found = self._claims.made_up, rules.results(meaning, operands, stated)
        if found and (meaning.kind.category == "elementwise" or _reads_a_mask(meaning, operands)):
            self._note_broadcast(operands, found[0])
        verdicts = self._weighed(node.results, found, self._is_trusted)
        if not found and not self._contradicted.keys().isdisjoint(node.operands):
            return [self._without_sizes(verdict) for verdict in verdicts]
        if made_up == self._claims.made_up:
            known[key] = verdicts
        return verdicts

    def _enter_bodies(self, node: Node, passed: Mapping[str, Any]) -> Walk:
        bodies = {role: self._model.graphs[id] for role, id in node.bodies.items()}
        meaning, operands = node.meaning, self._operands(node.operands)
        given = [operands[at] for at in meaning.positions("data")]
        found: list[Tensor] = []
        if meaning.kind is Kind.CALL and len(bodies) == 1:
            (callee,) = bodies.values()
            given = given if meaning.is_exact else operands
            given += [_NOTHING] * (len(callee.inputs) - len(given)) if meaning.is_broad else []
            fits = len(given) == len(callee.inputs)
            yield self._walk(callee, given if fits else (), node.attributes)
            found = self._operands(callee.outputs)
        elif meaning.kind is Kind.IF and meaning.is_exact:
            for index, branch in enumerate(self._possible_branches(node, bodies)):
                yield self._walk(branch, given if len(given) == len(branch.inputs) else (), passed)
                outputs = self._operands(branch.outputs)
                found = list(map(rules.joined, found, outputs)) if index else outputs
        elif meaning.kind is Kind.LOOP and meaning.is_exact and "body" in bodies and given:
            yield from self._iterate(node, bodies, given, passed)
            found = given
        else:
            for body in bodies.values():
                yield self._walk(body, (), passed)
            stated = [_NOTHING] * len(node.results)
            found = rules.results(meaning, operands, stated)
        self._settle(node.results, self._weighed(node.results, found, self._is_trusted))

    def _possible_branches(self, node: Node, bodies: Mapping[str, Graph]) -> Iterable[Graph]:
        (condition,) = self._operands([operand_of(node, "condition")])
        role = None
        if bodies.keys() == {"then", "else"} and condition.data in ((True,), (False,)):
            role = "then" if condition.data == (True,) else "else"
        self._taken[node.id] = role if self._taken.get(node.id, role) == role else None
        return [bodies[role]] if role else bodies.values()

    def _iterate(
        self, node: Node, bodies: dict[str, Graph], carried: list[Tensor], passed: Mapping[str, Any]
    ) -> Walk:
        """Go through a loop's body until `carried` holds for every trip."""
        body = bodies["body"]
        shift = dict(self._model.traits_of(node).carries).get("body", 0)
        first = len(body.inputs) - len(carried) - shift
        carried[:] = [Tensor(it.dtype, it.shape) for it in carried]
        for _ in range(_MOST_ROUNDS if first >= 0 else 0):
            yield self._walk(body, carried, passed)
            outputs = self._operands(body.outputs[first:])
            pairs = zip_longest(carried, outputs[: len(carried)], fillvalue=_NOTHING)
            before, carried[:] = list(carried), [rules.joined(*pair) for pair in pairs]
            if all(a.shape == b.shape for a, b in zip(before, carried, strict=True)):
                break
        else:
            carried[:] = [_NOTHING] * len(carried)
            yield self._walk(body, (), passed)
        for other in (graph for graph in bodies.values() if graph is not body):
            yield self._walk(other, carried if len(carried) == len(other.inputs) else (), passed)

    def _operands(self, ids: Sequence[int | None]) -> list[Tensor]:
        return [self._tensors[id] for id in ids]

    def _first_seen(self, id: int) -> Tensor:
        """Return a literal, or a value that a cycle reads before it is made."""
        return self._claims.with_symbols(self._stated(self._model.values[id]))

    def _stated(self, value: Value) -> Tensor:
        data = value.data
        if data and value.kind == "weight" and not all(map(_is_whole, data)):
            data = None  # it says nothing of shapes, and sets equal layers apart
        key: Any = (value.type, data, type(data[0])) if data else value.type
        if (tensor := self._stored.get(key)) is None:
            tensor = self._stored[key] = replace(self._claims.tensor(value.type), data=data)
        return tensor

    def _weighed(
        self, ids: Sequence[int | None], found: Sequence[Tensor], is_trusted: bool
    ) -> list[Verdict]:
        verdicts = []
        for id, tensor in zip_longest(ids, found[: len(ids)]):
            value = None if id is None else self._model.values[id]
            stated = self._stated(value) if value else _NOTHING
            type = value.type if value else None
            verdict = self._claims.weigh(type, stated, tensor or _NOTHING, is_trusted)
            verdicts.append(verdict._replace(tensor=self._shared(verdict.tensor)))
        return verdicts

    def _shared(self, tensor: Tensor) -> Tensor:
        """Return one object for all tensors that are alike, as `_known` goes by identity."""
        tensor = self._claims.with_symbols(tensor)
        key = tensor.dtype, tensor.shape, repr(tensor.data), tensor.items
        return self._interned.setdefault(key, tensor)

    def _without_sizes(self, verdict: Verdict) -> Verdict:
        """Return the result of an op with no rule, whose stored shape is for other operands."""
        if not isinstance(type := verdict.type, TensorType) or not type.shape:
            return verdict
        tensor = self._shared(Tensor(type.dtype, (UNKNOWN,) * len(type.shape)))
        return Verdict(tensor, replace(type, shape=(None,) * len(type.shape)), True)

    def _settle(self, ids: Sequence[int | None], verdicts: list[Verdict]) -> None:
        for id, (tensor, type, is_contradiction) in zip(ids, verdicts, strict=True):
            if id is not None:
                self._tensors[id] = tensor
                if (earlier := self._types.setdefault(id, type)) is not type:
                    self._types[id] = _either(earlier, type)
                if is_contradiction:
                    self._contradicted[id] = None

    def _note_broadcast(self, operands: list[Tensor], result: Tensor) -> None:
        for operand in operands:
            for own, size in zip(
                (operand.shape or ())[::-1], (result.shape or ())[::-1], strict=False
            ):
                if type(own) is Formula:
                    self._claims.note_equal(own, size)


def _reads_a_mask(meaning: Meaning, operands: list[Tensor]) -> bool:
    """Return whether an op looks up flags by position, which is how exporters broadcast a mask."""
    return "by_coordinates" in meaning.arguments and operands[0].dtype == "bool"


def _has_gaps(type: Type | None) -> bool:
    if isinstance(type, TensorType):
        return not type.dtype or type.shape is None
    return type is None


def _is_whole(element: object) -> bool:
    return type(element) is int or (type(element) is float and element.is_integer())


def _either(a: Type | None, b: Type | None) -> Type | None:
    """Return the type of a value in a graph that runs more than once."""
    if a == b or not (isinstance(a, TensorType) and isinstance(b, TensorType)):
        return a if a == b else None
    shape = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple([x if x == y else None for x, y in zip(a.shape, b.shape, strict=True)])
    return replace(a, dtype=a.dtype if a.dtype == b.dtype else None, shape=shape)
