"""Finds the ops of a model whose work each row of a profile is."""

from opscope.analysis.folding import fold
from opscope.ir import Model
from opscope.ir.model import MADE_FROM
from opscope.measure.costs import Costs, OpCost
from opscope.measure.names import Names
from opscope.measure.profiles.timings import Profile, Row, is_product, one_run
from opscope.measure.unfusing import products_of, up_to_a_product

Found = dict[Row, list[OpCost]]


def find_ops(profile: Profile, costs: Costs) -> Found:
    """Return the ops of each row, or none where the model has no op that it is known to be."""
    names = Names(costs)
    rows = dict.fromkeys(row for run in profile.runs for row in run)
    found = {row: _named(row, profile, names) for row in rows}
    if incomplete := [row for row, ops in found.items() if _lacks_its_product(row, ops)]:
        claimed = {op.node.id for ops in found.values() for op in ops}
        free = costs.flow.model.nodes.keys() - claimed - set(fold(costs.flow).folded)
        products = products_of(costs)
        for row in incomplete:
            ids = sorted({op.node.id for op in found[row]})
            chains = (up_to_a_product(costs.flow, id, products, free.__contains__) for id in ids)
            more = [op for id in next(filter(None, chains), [])[1:] for op in names.of_node(id)]
            found[row] = found[row] + more if more else []
    return found


def _named(row: Row, profile: Profile, names: Names) -> list[OpCost]:
    if row.node is not None:
        return names.of_call(row.node, row.callers) if row.callers else names.of_node(row.node)
    if profile.finds_by == "order":
        return []
    if profile.finds_by == "hand":
        return names.of_anything(row.name, profile.names_modules)
    if parts := names.of_parts(row.name, row.parts):
        return parts
    named = next(filter(None, map(names.of_name, (row.name, *row.former_names))), [])
    alike = names.of_origin(row.origin)
    # A compiler gives the names of ops that it removed to others.
    is_another = (
        len(named) == 1 and not named[0].callers and named[0].node.origin not in ("", row.origin)
    )
    return alike if alike and (is_another or not named) else named


def _lacks_its_product(row: Row, ops: list[OpCost]) -> bool:
    """Return whether a fused product bears only the name of its bias or its activation."""
    if row.node is not None or not (ops and row.op and is_product(row.op)):
        return False
    return all(op.macs == 0 and op.node.op != row.op for op in ops)


def through_engine(profile: Profile, engine: Model) -> Profile | None:
    """Return the profile with the ops that an engine's graph lists for its layers, if it does."""
    layers = {node.name: node for node in engine.nodes.values()}
    if not any(MADE_FROM in layer.attributes for layer in layers.values()):
        return None

    def described(row: Row) -> Row:
        if not (layer := layers.get(row.name)):
            return Row(row.name)
        parts = (*layer.attributes.get(MADE_FROM, ()), *row.parts)
        is_extra = row.is_extra and parts in ((), (row.name,))
        return Row(row.name, engine.traits_of(layer).kind, parts=parts, is_extra=is_extra)

    runs = [one_run([(described(row), run[row]) for row in run])[0] for run in profile.runs]
    return profile._replace(runs=runs)
