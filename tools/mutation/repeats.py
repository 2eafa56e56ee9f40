"""Checks that an op that a diff calls changed is no longer hidden among its twins."""

from opscope.analysis.flow import Flow
from opscope.analysis.folding import fold
from opscope.analysis.folding.quantization import calibration_operands
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.grouping import group_ops
from opscope.analysis.hierarchy.repeats import fold_repeats
from opscope.analysis.hierarchy.tree import Group, ops_in, walk
from opscope.compare.result import Change, Comparison


def hidden_changes(comparison: Comparison) -> list[Change]:
    """Return the changed ops that still share a card with an unchanged op that was their twin."""
    changes = [change for change in comparison.changes if not _is_exempt(comparison, change)]
    before = _twins(comparison.old_flow) if changes else {}
    changes = [change for change in changes if change.old.id in before]
    after = _twins(comparison.new_flow) if changes else {}
    unchanged = {pair.old.id: pair.new.id for pair in comparison.pairs}
    for change in comparison.changes:
        del unchanged[change.old.id]
    return [
        change
        for change in changes
        if not _only_feeds_the_repeat(comparison, change, after)
        and not _only_restates_a_size(comparison, change)
        and any(
            unchanged.get(twin) in after.get(change.new.id, ()) for twin in before[change.old.id]
        )
    ]


def _only_feeds_the_repeat(
    comparison: Comparison, change: Change, twins: dict[int, list[int]]
) -> bool:
    """Return whether the first block now takes a value from outside, which its card shows."""
    node, values = change.new, comparison.new.values
    from_outside = {
        node.role(position)
        for position, id in enumerate(node.operands)
        if id is not None and values[id].kind in ("input", "undefined")
    }
    is_first = twins.get(node.id, [None])[0] == node.id
    return is_first and all(what.partition(":")[0] in from_outside for what in change.what)


def _only_restates_a_size(comparison: Comparison, change: Change) -> bool:
    """Return whether only the stated shape of a folded op changed, which its operands decide."""
    subjects = {what.partition(":")[0] for what in change.what}
    is_derived = bool(change.new.operands) and subjects <= {"shape", "result 0 shape"}
    return is_derived and change.new.id in fold(comparison.new_flow).folded


def _is_exempt(comparison: Comparison, change: Change) -> bool:
    """Return whether only weights or scales changed, which each block has of its own.

    Nor does it matter how an op spells a constant whose type and elements stay the same.
    """
    old, new = comparison.old.values, comparison.new.values
    if not change.new.operands and change.old.details == change.new.details:
        made = [
            [(values[id].type, values[id].data) for id in node.results if id is not None]
            for values, node in ((old, change.old), (new, change.new))
        ]
        if made[0] == made[1] and all(data is not None for _, data in made[0]):
            return True
    roles = tuple(
        change.old.role(position)
        for position, (a, b) in enumerate(
            zip(change.old.operands, change.new.operands, strict=False)
        )
        if a is not None and b is not None and old[a].kind == new[b].kind == "weight"
    )
    roles += tuple(map(change.old.role, calibration_operands(comparison.old_flow, change.old)))
    subjects = (what.partition(":")[0] for what in change.what)
    return all(subject in roles or subject.endswith("quantization") for subject in subjects)


def _twins(flow: Flow) -> dict[int, list[int]]:
    """Return for each op of a repeat the ops at its place in all blocks, folded ones too."""
    folding = fold(flow)
    root = group_ops(folding)
    fold_repeats(root, folding, Fingerprints(folding, root), inside_copies=True)
    twins: dict[int, list[int]] = {}
    for group in walk([root], copies=True):
        if isinstance(group, Group) and group.copies:
            blocks = [ops_in(block.children, copies=True) for block in (group, *group.copies)]
            for ops in zip(*blocks, strict=True):
                absorbed = [folding.absorbed.get(op.id, []) for op in ops]
                alike = zip(*absorbed, strict=True) if len(set(map(len, absorbed))) == 1 else ()
                for nodes in (ops, *alike):
                    for node in nodes:
                        twins.setdefault(node.id, []).extend(twin.id for twin in nodes)
    return twins
