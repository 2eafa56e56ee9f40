"""The life of each op: the pass that made it and from what, those that changed it, and its end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from opscope.compare.result import Comparison, Rewrite
from opscope.ir import Model, Node
from opscope.series.likeness import Ops, closest
from opscope.series.provenance import Tracer
from opscope.series.steps import Step

Kind = Literal["present", "made", "changed", "moved", "renamed", "removed"]


class Event(NamedTuple):
    step: Step
    kind: Kind

    node: Node
    """The op as the step left it, or as it was when the step removed it."""

    model: Model
    """The model that holds the op."""

    others: Sequence["Life"] = ()
    """What it was made from, or what took its place. A rewrite's events share these lists."""

    what: Sequence[str] = ()

    closest: "Life | None" = None
    """The one of the `others` that stands for the op."""


@dataclass(eq=False)
class Life:
    """One op, followed through all the passes in which it keeps its identity."""

    events: list[Event] = field(default_factory=list)
    """The op's events, of which the first is `present` (in the first step) or `made`."""

    @property
    def sources(self) -> Sequence["Life"]:
        return self.events[0].others

    @property
    def latest(self) -> Event:
        return self.events[-1]


class Lineage:
    def __init__(self, steps: list[Step]) -> None:
        first = steps[0]
        lives = {
            id: Life([Event(first, "present", node, first.model)])
            for id, node in first.model.nodes.items()
        }
        self.lives: dict[Step, dict[int, Life]] = {}
        """Each step's lives by op id. Steps that share a model share these."""

        for step in steps:
            if step.comparison:
                lives = _after(step, step.comparison, lives)
            for id, node in step.renamed.items():
                _rename(lives[id], step, node)
            self.lives[step] = lives


def _after(step: Step, comparison: Comparison, before: dict[int, Life]) -> dict[int, Life]:
    old, new = comparison.old, step.model
    lives = {pair.new.id: before[pair.old.id] for pair in comparison.pairs}
    for id, life in lives.items():
        _rename(life, step, new.nodes[id])
    for change in comparison.changes:
        event = Event(step, "changed", new.nodes[change.new.id], new, (), change.what)
        lives[change.new.id].events.append(event)
    tracer = Tracer(comparison)
    constants = comparison.moved_constants  # each stands alone, and none is made from another
    for rewrite in *comparison.rewrites, Rewrite(constants.removed), Rewrite([], constants.added):
        provenance = tracer.trace(rewrite)
        for id, was, home in provenance.moved:
            lives[id] = before[was]
            lives[id].events.append(Event(step, "moved", new.nodes[id], new, (), [f"into {home}"]))
        successors: dict[int, list[Life]] = {}
        heirs: dict[int, Life] = {}
        for removed, added in provenance.parts:
            sources = [before[id] for id in removed]
            forward, backward = closest(Ops(old, removed), Ops(new, added))
            forebears = {id: before[its] for id, its in backward.items()}
            for id in added:
                event = Event(step, "made", new.nodes[id], new, sources, (), forebears.get(id))
                lives[id] = Life([event])
            made = [lives[id] for id in added]
            successors |= dict.fromkeys(removed, made)
            heirs |= {id: lives[its] for id, its in forward.items()}
        moved = {move.old for move in provenance.moved}
        for node in rewrite.removed:
            if node.id not in moved:
                others, heir = successors.get(node.id, ()), heirs.get(node.id)
                before[node.id].events.append(Event(step, "removed", node, old, others, (), heir))
    return lives


def _rename(life: Life, step: Step, node: Node) -> None:
    if node.name != (was := life.latest.node.name) and node.name and was:
        life.events.append(Event(step, "renamed", node, step.model, (), [f"{was} → {node.name}"]))
