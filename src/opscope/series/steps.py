"""The steps of a graph. Those that change nothing share the model, and the op ids, of the last."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from msgspec import structs

from opscope.analysis.flow import Flow
from opscope.compare.explaining.inherited_scopes import inherit_scopes
from opscope.compare.result import Comparison, Pair, Rewrite
from opscope.ir import Model, Node
from opscope.series.discovery.dumps import Dump
from opscope.series.reading import Reading


@dataclass(eq=False)
class Step:
    """One dump of a series, with what its pass changed."""

    number: int
    name: str
    file: str
    flow: Flow = field(repr=False)
    read: Model = field(repr=False)
    """The dump's own model, which may know less than an equal one before it."""

    counterparts: Mapping[int, Node] = field(repr=False)
    """The ops of `model`, by their ids in `read`."""

    comparison: Comparison | None = field(default=None, repr=False)
    """What differs from the step before, if this one has a model of its own."""

    renamed: dict[int, Node] = field(default_factory=dict, repr=False)
    """For a step without a model of its own, the ops that got another name, by id."""

    unread: int = 0
    """How many broken dumps precede it. Their passes may have done what it seems to have."""

    @property
    def model(self) -> Model:
        return self.flow.model

    @property
    def ops(self) -> int:
        return len(self.model.nodes)

    @property
    def changed(self) -> bool:
        return self.comparison is not None and not self.comparison.same


def steps_of(dumps: list[Dump], readings: list[Reading | None]) -> list[Step]:
    steps: list[Step] = []
    unread = 0
    shown: Flow | None = None
    read: Model | None = None
    shown_ops: dict[int, Node] = {}  # by their ids in the latest dump
    for dump, reading in zip(dumps, readings, strict=True):
        if reading is None:
            unread += 1
            continue
        flow, comparison, renamed = reading.flow, reading.comparison, {}
        read = flow.model if flow else read
        if comparison and comparison.same and not _moves_constants(comparison):
            renamed = {
                shown_ops[old.id].id: structs.replace(shown_ops[old.id], name=new.name)
                for old, new, _ in comparison.pairs
                if old.name != new.name
            }
            shown_ops = {new.id: shown_ops[old.id] for old, new, _ in comparison.pairs}
            comparison = None
        elif flow:
            if comparison and shown and comparison.old.nodes is not shown_ops:
                comparison = _starting_from(shown, shown_ops, comparison)
                inherit_scopes(comparison)  # the step before may have inherited its own
            if comparison:
                flow, read = comparison.new_flow, comparison.new
            shown, shown_ops = flow, flow.model.nodes
        assert shown and read, "the first reading has a model"
        if not (dump.optional and steps) or comparison or renamed:
            number = len(steps) if dump.number is None else dump.number
            steps.append(
                Step(
                    number,
                    dump.name,
                    dump.place,
                    shown,
                    read,
                    shown_ops,
                    comparison,
                    renamed,
                    unread,
                )
            )
            unread = 0
    return steps


def _moves_constants(comparison: Comparison) -> bool:
    return bool(comparison.moved_constants.removed or comparison.moved_constants.added)


def _starting_from(old: Flow, ops: dict[int, Node], comparison: Comparison) -> Comparison:
    """Return the same findings, about another model of the same old graph."""

    def restated(rewrite: Rewrite) -> Rewrite:
        return replace(rewrite, removed=[ops[node.id] for node in rewrite.removed])

    return replace(
        comparison,
        old_flow=old,
        moved_constants=restated(comparison.moved_constants),
        pairs=[Pair(ops[before.id], after, matcher) for before, after, matcher in comparison.pairs],
        rewrites=list(map(restated, comparison.rewrites)),
        changes=[replace(change, old=ops[change.old.id]) for change in comparison.changes],
    )
