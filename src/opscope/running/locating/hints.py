"""What names and the diff say about which values correspond. The numbers have the last word."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from opscope.ir import Node
from opscope.running.wiring import Wiring, results


@dataclass
class Hints:
    """Ids of the subject, which is the model under test, lead to ids of the reference."""

    inputs: dict[int, int]
    outputs: list[tuple[int, int]] = field(default_factory=list)
    output_names: list[str] = field(default_factory=list)
    likely: dict[int, list[int]] = field(default_factory=dict)
    """The values that may be each value's counterpart."""
    trusted: dict[int, int] = field(default_factory=dict)
    """The counterpart of each value of which the producer and all users have counterparts."""
    kept_ops: dict[int, int] = field(default_factory=dict)
    """The counterpart of each op that kept its type."""
    edited_ops: set[int] = field(default_factory=set)
    """Those among them whose attributes changed."""
    is_complete: bool = False
    """Whether no value has a counterpart but the trusted one, as with tensors dumped by name."""
    counts_flips: bool = True
    """False for one sample of a data set, over all of which other best classes are counted."""
    is_unchanged: bool = False
    has_edits: bool = False
    """Whether an op that both have differs in its settings, its constants or its wiring."""
    changed: set[int] = field(default_factory=set)
    their_changed: set[int] = field(default_factory=set)
    """The ops, also in bodies, that the diff does not call the same."""
    changed_tables: set[int] = field(default_factory=set)
    """The ops that read part of a weight whose contents are not their counterparts'."""
    doubtful_bounds: set[int] = field(default_factory=set)
    their_doubtful_bounds: set[int] = field(default_factory=set)
    """Those among them that clamp at a bound which their counterparts seem to lack."""
    unrun_branches: dict[int, bool] = field(default_factory=dict)
    their_unrun_branches: dict[int, bool] = field(default_factory=dict)
    """The conditionals with a branch that no trial took, and whether that is changed."""

    @property
    def has_gaps(self) -> bool:
        """Whether the models may differ where no trial has reached."""
        bounds = self.doubtful_bounds or self.their_doubtful_bounds
        branches = self.unrun_branches or any(self.their_unrun_branches.values())
        return bool(bounds or branches or self.changed_tables)


def hints_from(
    pairs: list[tuple[Node, Node]], theirs: Wiring, ours: Wiring, *, by_name: bool
) -> Hints:
    """Return the hints in the names, and in pairs of the reference's and the subject's ops."""
    hints = Hints(dict(paired(theirs, theirs.inputs, ours, ours.inputs)))
    if by_name:
        named = {theirs.name(id): id for id in theirs.producer}
        hints.likely = {
            id: [named[ours.name(id)]] for id in ours.producer if ours.name(id) in named
        }
    pairs = [(old, new) for old, new in pairs if new.id in ours.position]
    counterparts = {new.id: old.id for old, new in pairs}
    for old, new in pairs:
        if old.op == new.op:
            hints.kept_ops[new.id] = old.id
            if old.attributes != new.attributes:
                hints.edited_ops.add(new.id)
        for their_value, value in zip(results(old), results(new), strict=False):
            if their_value in theirs.producer:
                hints.likely.setdefault(value, []).append(their_value)
                users = {counterparts.get(user.id) for user in ours.users.get(value, [])}
                if users == {user.id for user in theirs.users.get(their_value, [])}:
                    hints.trusted[value] = their_value
    return hints


def hints_for_dump(wiring: Wiring, dumped: set[int]) -> Hints:
    """Return the hints for a model and the values that another runtime computed with it."""
    return Hints(
        {id: id for id in wiring.inputs},
        [(id, id) for id in wiring.outputs if id in dumped],
        [wiring.name(id) for id in wiring.outputs if id in dumped],
        {id: [id] for id in dumped},
        {id: id for id in dumped},
        is_complete=True,
    )


def paired(
    theirs: Wiring, their_ids: Sequence[int], ours: Wiring, our_ids: Sequence[int]
) -> list[tuple[int, int]]:
    """Pair inputs or outputs by name, and the rest in their order."""
    named = {theirs.name(id): id for id in their_ids}
    by_name = {id: named[ours.name(id)] for id in our_ids if ours.name(id) in named}
    taken = set(by_name.values())
    left = (id for id in their_ids if id not in taken)
    pairs = ((id, by_name[id] if id in by_name else next(left, None)) for id in our_ids)
    return [(id, their_id) for id, their_id in pairs if their_id is not None]
