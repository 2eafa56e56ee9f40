"""The steps that HLO, MLIR and jaxprs share once their text is parsed."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from opscope.ir import Importer, Model, Node
from opscope.ir.importer import Derivation
from opscope.ir.traits import TraitsLookup
from opscope.readers.formats.xla import constants, ops, scopes

_BY_COST = ("linear", "communication", "pooling", "activation", "elementwise")


def build(
    main: Importer,
    format: str,
    metadata: Mapping[str, str],
    traits: TraitsLookup,
    *last: Derivation,
    has_relative_stacks: bool = False,
) -> Model:
    steps: list[Derivation] = [constants.spread, _name_combiners, _list_fused_ops, *last]
    model = main.finish(format=format, metadata=metadata, traits=traits, derive=steps)
    scopes.assign(main, model, is_relative=has_relative_stacks)
    return model


def _list_fused_ops(model: Model) -> Iterator[Node]:
    """Have each fusion say what is in it, costliest first, as a compiled program is all fusions."""

    def cost(op: str) -> int:
        family = model.traits[op].family
        return _BY_COST.index(family) if family in _BY_COST else len(_BY_COST)

    @cache
    def listed(inner: frozenset[str]) -> tuple[str, ...]:
        telling = {op for op in inner if not (model.traits[op].stretches or ops.is_constant(op))}
        return tuple(sorted(sorted(telling or inner), key=cost))

    known: dict[Hashable, tuple[dict[str, Any], Node]] = {}  # the op keeps the id in use
    fusions = {op for op in model.traits if ops.base_name(op) == "fusion"}
    for node in model.nodes.values() if fusions else ():
        if node.op in fusions:
            bodies = node.bodies.values()
            inner = [model.nodes[id].op for body in bodies for id in model.graphs[body].nodes]
            contained = listed(frozenset(inner))
            key = id(node.attributes), contained
            shared = known.get(key) or known.setdefault(
                key, (node.attributes | {ops.CONTAINS: contained}, node)
            )
            yield replace(node, attributes=shared[0])


def _name_combiners(model: Model) -> Iterator[Node]:
    """Name the op of each body that does nothing but apply it to its inputs."""
    for node in model.nodes.values():
        if len(node.bodies) != 1 or not (summary := model.traits_of(node).body_summary):
            continue
        (body,) = (model.graphs[id] for id in node.bodies.values())
        if len(body.nodes) == 1:
            only = model.nodes[body.nodes[0]]
            wired = only.operands == tuple(body.inputs) and only.results == tuple(body.outputs)
            if wired and not (only.bodies or only.attributes or only.details):
                applied = {summary: only.op.rpartition(".")[2]}
                yield replace(node, attributes=applied | node.attributes)
