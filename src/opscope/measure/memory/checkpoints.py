"""What recomputing some modules in the backward pass would save, and what it would cost."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.analysis.training import BACKWARD, FORWARD
from opscope.ir import Model, Node
from opscope.measure.costs import total
from opscope.measure.counting.counter import count as count_costs
from opscope.measure.counting.ops import Rules
from opscope.measure.memory.categories import OTHERS, SAVED
from opscope.measure.memory.usage import Block, Usage
from opscope.readers.input.live import is_one_run
from opscope.support.words import any_layer

_LEAST_SHARE = 0.03
_IN_A_LIST = re.compile(r"(?i)(^|\.|(layer|block)s?_)\d+$")


class Forecast(NamedTuple):
    usage: Usage
    modules: int
    added_flops: int


class Advice(NamedTuple):
    """Like modules, with what they keep at the peak for themselves alone, and their arithmetic."""

    module: str
    copies: int
    bytes: int
    flops: int


def forecast(usage: Usage, matched: Collection[int]) -> Forecast:
    """Count the program as it would be if the modules with these forward ops were checkpoints."""
    units = _units(usage, matched)
    costs = count_costs(Flow(_Recomputing(usage, units).model()))
    added = total(costs.ops, "flops") - total(usage.ops, "flops")
    return Forecast(Usage(costs), len({*units.values()}), int(added))


def advice(usage: Usage) -> list[Advice]:
    """Return the modules that would save the most for the least work."""
    model, rules = usage.flow.model, Rules(usage.flow.model)
    freed, flops = Counter[int](), Counter[int]()
    common = cache(model.common_scope)
    for block in (it for it in usage.at_peak if it.category == SAVED):
        freed[common(frozenset(_forward_scopes(usage, rules, block.value.producer)))] += block.bytes
    for op, phase in zip(usage.ops, usage.phases, strict=True):
        flops[op.node.scope or 0] += (op.flops or 0) * (phase == FORWARD)
    alike, stacks = defaultdict(list), _stacks(model)
    for scope in reversed(range(1, len(model.scopes))):  # children come after their parents
        for table in freed, flops:
            table[model.scopes[scope].parent] += table[scope]
        if freed[scope] and scope not in stacks:
            alike[any_layer(model.scope_path(scope), levels=1)].append(scope)
    freed.subtract(_kept_for_recomputing(usage, rules))
    found = (
        Advice(name, len(its), sum(freed[it] for it in its), sum(flops[it] for it in its))
        for name, its in alike.items()
        if its[1:]  # one module alone needs all that again when it is recomputed
    )
    worthwhile = (it for it in found if it.bytes >= _LEAST_SHARE * usage.peak_bytes)
    return sorted(worthwhile, key=lambda it: it.flops / it.bytes)


def _kept_for_recomputing(usage: Usage, rules: Rules) -> dict[int, int]:
    """Return the bytes of each module's inputs that are not saved now, but would have to be."""
    model, chain = usage.flow.model, cache(usage.flow.model.scope_chain)
    passing: dict[int | None, Block] = {
        it.value.id: it for it in usage.blocks if it.category == OTHERS
    }
    entering: dict[int, dict[int, int]] = defaultdict(dict)
    for node in (it for it in usage.nodes if usage.phase_of[it.id] == FORWARD):
        for block in filter(None, map(passing.get, node.operands)):
            for scope in {*chain(node.scope)} - {
                *chain(model.nodes[block.value.producer or 0].scope)
            }:
                entering[scope][block.value.id] = block.bytes
            if rules.of(node).way == "view":
                passing |= dict.fromkeys(filter(None, node.results), block)
    return {scope: sum(its.values()) for scope, its in entering.items()}


def _forward_scopes(usage: Usage, rules: Rules, maker: int | None) -> Iterator[int | None]:
    """Yield the scopes of an op, and of the forward ops that read its memory."""
    pending = [usage.flow.model.nodes[maker or 0]]
    yield pending[0].scope
    for node in pending:  # which grows as it is walked
        for user in usage.flow.whole.users_of(node):
            if usage.phase_of.get(user.id) == FORWARD:
                yield user.scope
                pending += [user] if rules.of(user).way == "view" else []


def _stacks(model: Model) -> set[int]:
    """Return the modules that hold a list of layers, all of one class."""
    classes = defaultdict(list)
    for scope in (it for it in model.scopes if _IN_A_LIST.search(it.name)):
        classes[scope.parent].append(scope.class_name)
    return {parent for parent, its in classes.items() if its[1:] and len({*its}) == 1}


def _units(usage: Usage, matched: Collection[int]) -> dict[int, int]:
    """Return each matched op's checkpoint: the largest module that matches whole, but no stack."""
    model, chain = usage.flow.model, cache(usage.flow.model.scope_chain)
    forward = [it for it in usage.nodes if usage.phase_of[it.id] == FORWARD]
    mixed = {scope for it in forward if it.id not in matched for scope in chain(it.scope)}
    mixed |= _stacks(model)

    @cache
    def unit(own: int | None) -> int:
        whole = (it for it in chain(own) if it not in mixed)
        return next(whole, own or 0)

    return dict(_by_call(usage, {it.id: unit(it.scope) for it in forward if it.id in matched}))


def _by_call(usage: Usage, modules: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Yield each op with the first op of its module's call. A call starts as the first one did."""
    firsts: dict[int, Node] = {}
    has_moved_on, is_a_run = set[int](), is_one_run(usage.flow.model)
    for node in usage.nodes:
        if (module := modules.get(node.id)) is None:
            if is_a_run and usage.phase_of[node.id] != FORWARD:
                firsts, has_moved_on = {}, set()
            continue
        first = firsts.setdefault(module, node)
        if node.scope != first.scope:
            has_moved_on.add(module)
        elif (
            is_a_run
            and module in has_moved_on
            and (node.op, node.source) == (first.op, first.source)
        ):
            firsts[module] = node
            has_moved_on.remove(module)
        yield node.id, firsts[module].id


class _Recomputing:
    """Builds a model whose backward pass makes anew what it needs from inside each checkpoint."""

    def __init__(self, usage: Usage, units: dict[int, int]) -> None:
        self._usage, self._units, model = usage, units, usage.flow.model
        self._values, self._ids = dict(model.values), count(max(model.values) + 1)
        self._copies: dict[int | None, int] = {}
        self._inner: dict[int | None, int] = {}
        """For each value that no other forward op reads, its checkpoint."""
        for node in (it for it in usage.nodes if it.id in units):
            for id in (it for it in node.results if it is not None):
                users = usage.flow.users.get(id, ())
                readers = (it for it in users if usage.phase_of.get(it.id) == FORWARD)
                if all(units.get(it.id) == units[node.id] for it in readers):
                    self._inner[id] = units[node.id]

    def model(self) -> Model:
        usage = self._usage
        backward = [it for it in usage.nodes if usage.phase_of[it.id] == BACKWARD]
        wanted = {id for it in backward for id in it.operands if id in self._inner}
        again = defaultdict(list)
        for node in (it for it in reversed(usage.nodes) if it.id in self._units):
            if not wanted.isdisjoint(node.results):
                again[unit := self._units[node.id]].append(node)
                wanted.update(id for id in node.operands if self._unit_of(id) == unit)
        order: list[Node] = []
        for node in usage.nodes:
            is_backward = usage.phase_of[node.id] == BACKWARD
            inner = [id for id in node.operands if id in self._inner] if is_backward else []
            for unit in map(self._inner.__getitem__, inner):
                order += (self._copy(it, node.scope) for it in reversed(again.pop(unit, [])))
            operands = (self._copies[id] if id in inner else id for id in node.operands)
            order.append(replace(node, operands=tuple(operands)))
        return self._with_main(order)

    def _with_main(self, order: list[Node]) -> Model:
        """Number the ops anew, since they run in the order of their ids."""
        model = self._usage.flow.model
        main = {id: replace(it, id=id) for id, it in enumerate(order, max(model.nodes) + 1)}
        made = ((id, node.id) for node in main.values() for id in node.results if id is not None)
        values = self._values | {id: replace(self._values[id], producer=by) for id, by in made}
        inside = {id: it for id, it in model.nodes.items() if id not in self._usage.phase_of}
        graphs = model.graphs | {model.main.id: replace(model.main, nodes=[*main])}
        return replace(model, nodes=inside | main, values=values, graphs=graphs)

    def _unit_of(self, value: int | None) -> int | None:
        maker = None if value is None else self._values[value].producer
        return None if maker is None else self._units.get(maker)

    def _copy(self, node: Node, scope: int | None) -> Node:
        unit = self._units[node.id]
        operands = [self._copies[it] if self._unit_of(it) == unit else it for it in node.operands]
        for made in (it for it in node.results if it is not None):
            new = self._copies[made] = next(self._ids)
            self._values[new] = replace(self._values[made], id=new)
        results = tuple(map(self._copies.get, node.results))
        return replace(node, operands=tuple(operands), results=results, scope=scope)
