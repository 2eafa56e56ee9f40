"""Turns the tree of groups into boxes, and records where each op ended up."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.tree import Group, Item, is_a_fusion, ops_in, walk
from opscope.analysis.hierarchy.variations import Variations
from opscope.analysis.idioms import Idiom
from opscope.analysis.idioms.roles import NAMED_KINDS
from opscope.ir import Graph, Node, Value
from opscope.scene.cards import value_cards
from opscope.scene.cards.card import Card, Line, Span, fit
from opscope.scene.cards.group_cards import GroupCards
from opscope.scene.cards.labels import Labels
from opscope.scene.heat.amounts import Amount
from opscope.scene.heat.cards import HeatCards
from opscope.scene.overlays import Highlight, Overlay
from opscope.scene.scene import Box


class CardMaker(Protocol):
    """The part of a style that makes the cards of boxes."""

    folding: Folding
    labels: Labels

    def op_card(self, node: Node, outer_scope: int) -> Card: ...

    def idiom_card(self, idiom: Idiom, scope: int, outer_scope: int) -> Card: ...

    def fusion_card(self, fusion: Group, outer_scope: int) -> Card | None: ...

    def value_card(self, value: Value, end: value_cards.End) -> Card: ...

    def with_callee(self, card: Card, node: Node, function: Graph) -> Card: ...


class Twin(NamedTuple):
    """The op in a repeat's open block that stands for one in a hidden block."""

    node: Node
    repeat: set[int]
    """The ops of all the repeat's blocks."""


class Figures(NamedTuple):
    parameters: int
    heat: Amount


class Boxes:
    def __init__(
        self,
        root: Group,
        opened: Collection[Group],
        overlay: Overlay,
        style: CardMaker,
        tooltips: bool = True,
        thin_frames: bool = True,
    ) -> None:
        self.folding, self._model = style.folding, style.folding.model
        self._style, self.labels = style, style.labels
        self._groups = GroupCards(self.folding, self.labels)
        self._opened, self._overlay = opened, overlay
        self._tooltips, self._thin_frames = tooltips, thin_frames
        self._group_count = 0
        self.labels.variations = Variations()
        self._heat = overlay.heat and HeatCards(overlay.heat, self.folding, root)

        self.of_op: dict[int, Box] = {}
        """The op's own box, or the closed group that holds it."""

        self.twins: dict[int, Twin] = {}

        self.idiom_of: dict[int | None, Idiom] = {}
        """For each op, the idiom that it is in, if that has a box."""

        self.frames: dict[int, Box] = {}
        """The frame of each op whose bodies are open."""

        self.opened: dict[Box, tuple[Group, int]] = {}
        """For each frame, its group and the scope around it."""

        self.closed: dict[Group, Box] = {}

        self.omitted: dict[Group, Box] = {}
        """In a page, the empty frame of each block that an abridged model lacks."""
        self.of_graph: dict[int, Box] = {}
        self.pills: dict[Box, Value] = {}
        self.input_pills: dict[int, Box] = {}
        self.output_pills: dict[int, list[Box]] = {}

        self.canvas = Box("", "group", Card("frame", "group", ()), children=[])
        self._pending = [(root, self.canvas)]
        while self._pending:
            self._fill(*self._pending.pop())
        self._link_calls()

    def add_source_pill(self, value: Value) -> Box:
        """Return a pill, in no group yet, for a value that is no input and no shown op makes."""
        pill = self.input_pills[value.id] = self._pill(value, "input", f"v{value.id}", None)
        return pill

    def value_box(self, value: Value, end: value_cards.End, id: str, parent: Box | None) -> Box:
        kind = "output" if end == "output" else "variable" if value.kind == "result" else value.kind
        card, details = self._style.value_card(value, end), self.labels.value_details(value)
        marked = _is_outlined(self._overlay.values.get(value.id))
        return Box(id, "value", card, parent, op=kind, tooltip=details, marked=marked, value=value)

    def figures(self, group: Group) -> Figures:
        """Return the numbers of a group, for an outline."""
        heat = self._heat.amounts.of_group(group) if self._heat else Amount()
        return Figures(self._groups.totals(group.children)[1], heat)

    def block_names(self, repeat: Group) -> list[str]:
        """Return what edges call the blocks of a repeat."""
        names = self._groups.names_in(repeat, self._model.scopes[repeat.scope].parent or 0)
        if repeat.kind == "scope" and names[0] != names[-1]:
            return [fit(name, 24) for name in names]
        count = len(repeat.copies) + 1
        return [f"block {number} of {count}" for number in range(1, count + 1)]

    def closed_card(self, group: Group, outer_scope: int) -> Card:
        card = self._closed_card(group, outer_scope)
        if self._overlay.heat is None or self._overlay.heat.name != "comms":
            rows = self._groups.traffic_rows(group)
            card = replace(card, rows=(*card.rows, *rows)) if rows else card
        if devices := self._overlay.devices:
            return devices.on_card(card, ops_in([group], copies=True))
        return self._heat.on_closed(card, group) if self._heat else card

    def _closed_card(self, group: Group, outer_scope: int) -> Card:
        if (
            is_a_fusion(group)
            and not group.copies
            and (card := self._style.fusion_card(group, outer_scope))
        ):
            return card
        if group.kind == "op" and not group.copies:
            card = self._style.op_card(ops_in(group.children[:1])[0], outer_scope)
            rows = [self._body_row(body) for body in group.children if isinstance(body, Group)]
            return replace(card, rows=(*card.rows, *rows))
        if group.idiom:
            card = self._style.idiom_card(group.idiom, group.scope, outer_scope)
            return self._overlay.on_group(card, self._inside(group))
        return self._overlay.on_group(self._groups.closed(group, outer_scope), self._inside(group))

    def _inside(self, group: Group) -> Highlight | None:
        ops = ops_in([group], copies=True) if self._overlay.ops else ()
        return self._overlay.of(node.id for node in ops)

    def _fill(self, group: Group, frame: Box) -> None:
        values = self._model.values
        children = frame.children = []
        if graph := group.graph:
            self.of_graph[graph.id] = frame
            for id in graph.inputs:
                self.input_pills[id] = self._pill(values[id], "input", f"v{id}", frame)
                children.append(self.input_pills[id])
        for child in group.children:
            is_bare = (
                frame is not self.canvas
                and isinstance(child, Group)
                and self._adds_only_a_border(child)
            )
            items = child.children if isinstance(child, Group) and is_bare else [child]
            children += [self._box(item, frame, group.scope) for item in items]
        if graph:
            self.output_pills[graph.id] = [
                self._pill(values[id], "output", f"out{graph.id}.{index}", frame)
                for index, id in enumerate(graph.outputs)
            ]
            children += self.output_pills[graph.id]

    def _adds_only_a_border(self, group: Group) -> bool:
        """Return whether an open module holds so few ops that their cards can name it instead."""
        return not self._thin_frames and group in self._opened and group.is_small

    def _pill(self, value: Value, end: value_cards.End, id: str, parent: Box | None) -> Box:
        box = self.value_box(value, end, id, parent)
        self.pills[box] = value
        return box

    def _box(self, item: Item, parent: Box, outer_scope: int) -> Box:
        if isinstance(item, Node):
            card, highlight = self._style.op_card(item, outer_scope), self._overlay.ops.get(item.id)
            card = self._heat.on_op(card, item) if self._heat else card
            card = devices.on_card(card, [item]) if (devices := self._overlay.devices) else card
            return self._op_box(item, card, highlight, parent)
        if item.omitted:
            frame = Box(f"c{len(self.omitted)}", "group", parent.card, parent, [], ordered=False)
            return self.omitted.setdefault(item, frame)
        return (self._frame if item in self._opened else self._closed)(item, parent, outer_scope)

    def _op_box(self, node: Node, card: Card, highlight: Highlight | None, parent: Box) -> Box:
        absorbed = self.folding.absorbed.get(node.id)
        box = self.of_op[node.id] = Box(
            str(node.id),
            "op",
            self._overlay.on_op(card, highlight),
            parent,
            op=node.op,
            tooltip=self.labels.op_details(node) if self._tooltips else "",
            hidden=[op.id for op in absorbed] if absorbed else (),
            marked=_is_outlined(highlight),
            ordered=self._model.ordered_operands,
        )
        return box

    def _frame(self, group: Group, parent: Box, outer_scope: int) -> Box:
        card = self._groups.frame(group, outer_scope)
        box = self._group_box(group, self._heat.open(card, group) if self._heat else card, parent)
        if group.kind == "op":
            node = ops_in(group.children[:1])[0]
            box.op, self.frames[node.id] = node.op, box
        if group.variations:
            self.labels.variations.update(group.variations)
        if group.copies:
            shown, hidden = ops_in(group.children, copies=True), ops_in(group.copies, copies=True)
            repeat = {node.id for node in shown + hidden}
            twins = [Twin(node, repeat) for node in shown] * sum(
                not it.omitted for it in group.copies
            )
            self.twins.update(zip([node.id for node in hidden], twins, strict=True))
            box.hidden = self._with_absorbed(hidden)
        self.opened[box] = group, outer_scope
        self._pending.append((group, box))
        return box

    def _closed(self, group: Group, parent: Box, outer_scope: int) -> Box:
        inside, card = walk([group], copies=True), self.closed_card(group, outer_scope)
        ops = [item for item in inside if type(item) is Node]
        if group.kind == "op" and not group.copies:
            box = self._op_box(ops[0], card, self._inside(group), parent)
            box.hidden = self._with_absorbed(ops)[1:]
        else:
            box = self._group_box(group, card, parent)
            box.hidden, box.marked = self._with_absorbed(ops), _is_outlined(self._inside(group))
        self.closed[group] = box
        self.of_op |= {node.id: box for node in ops}
        self.of_graph |= {it.graph.id: box for it in inside if type(it) is Group and it.graph}
        return box

    def _group_box(self, group: Group, card: Card, parent: Box) -> Box:
        self._group_count += 1
        if group.idiom:
            self.idiom_of |= dict.fromkeys([op.id for op in group.idiom.ops], group.idiom)
        details = self._groups.details(group)
        return Box(
            f"g{self._group_count}",
            "group",
            card,
            parent,
            tooltip=details,
            ordered=bool(group.idiom and group.idiom.kind in NAMED_KINDS),
            idiom=group.idiom.name if group.idiom else "",
        )

    def _body_row(self, body: Group) -> Line:
        counts = self._groups.counts([body])
        name = body.graph.name if body.graph and body.graph.kind == "function" else body.name
        return Span(fit(name), bold=True), Span(f"  {counts}", "muted")

    def _with_absorbed(self, ops: list[Node]) -> list[int]:
        absorbed, ids = self.folding.absorbed, []
        for node in ops:
            ids.append(node.id)
            if node.id in absorbed:
                ids += [op.id for op in absorbed[node.id]]
        return ids

    def _link_calls(self) -> None:
        """Let each call of a function that is drawn apart name it, and lead to it."""
        for graph in self._model.graphs.values():
            target = self.of_graph.get(graph.id)
            if target and target.parent is self.canvas and target.kind == "group":
                self._link_callers(graph, target)

    def _link_callers(self, graph: Graph, target: Box) -> None:
        for node in self.folding.flow.callers[graph.id]:
            box = self.of_op.get(node.id)
            if box and box.id == str(node.id):
                box.link = target.id
                box.card = self._style.with_callee(box.card, node, graph)


def _is_outlined(highlight: Highlight | None) -> bool:
    return highlight is not None and highlight.outlined
