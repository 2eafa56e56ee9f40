"""Ops that a pass leaves without a scope take that of the ops they were or replace."""

from functools import cache

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.compare.result import Comparison
from opscope.ir import Node, Scope
from opscope.ir.kinds import Kind


def inherit_scopes(comparison: Comparison) -> None:
    """Give the new model those scopes, and put the rescoped ops in the comparison's lists."""
    old, new, pairs = comparison.old, comparison.new, comparison.pairs
    rescoped: dict[int, Node] = {}
    scopes = list(new.scopes)
    children = {(scope.parent, scope.name): index for index, scope in enumerate(scopes) if index}

    @cache
    def counterpart(old_scope: int) -> int:
        scope = 0
        for level in old.scope_chain(old_scope):
            name, class_name = old.scopes[level].name, old.scopes[level].class_name
            if (scope, name) not in children:
                children[scope, name] = len(scopes)
                scopes.append(Scope(name, scope, class_name))
            scope = children[scope, name]
        return scope

    def heir(op: Node, old_scope: int) -> Node:
        return rescoped.setdefault(op.id, replace(op, scope=counterpart(old_scope)))

    for at, pair in enumerate(pairs):
        if pair.new.scope is None and pair.old.scope:
            pairs[at] = pair._replace(new=heir(pair.new, pair.old.scope))
    for rewrite in comparison.rewrites:
        # An exporter moves constants and their aliases out of their modules.
        working = [
            op for op in rewrite.removed if op.operands and op.meaning.kind is not Kind.IDENTITY
        ] or rewrite.removed
        if removed := {op.scope for op in working} - {None}:
            scope = old.common_scope(removed)
            rewrite.added = [heir(op, scope) if op.scope is None else op for op in rewrite.added]
    for change in comparison.changes:
        change.new = rescoped.get(change.new.id, change.new)
    if rescoped:
        comparison.inherited |= frozenset(rescoped)
        comparison.new_flow = Flow(replace(new, nodes=new.nodes | rescoped, scopes=scopes))
