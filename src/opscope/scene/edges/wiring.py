"""Connects the boxes: each use of a value becomes an edge, unless a fold holds both its ends."""

from collections import Counter
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from opscope.analysis.folding import LITERAL_KINDS
from opscope.ir import Graph, Node, TensorType, TupleType, Type, Value
from opscope.scene.boxes import Boxes
from opscope.scene.cards.card import fit
from opscope.scene.edges.roles import port_of
from opscope.scene.edges.taps import Taps
from opscope.scene.scene import GROUP_PORTS, Box, Edge
from opscope.scene.styles.base import Style

_NO_VALUE = GROUP_PORTS - 1
_SHARED_ROLES = "mask", "cos", "sin"


def connect(boxes: Boxes, style: Style) -> list[Edge]:
    wiring = _Wiring(boxes, style)
    for node in boxes.folding.shown:
        wiring.add_operands(node)
    for graph in boxes.folding.model.graphs.values():
        wiring.add_outputs(graph)
    for id, frame in boxes.frames.items():
        for body in (frame.children or ())[1:]:
            wiring.edges.append(Edge(boxes.of_op[id], 0, body, _NO_VALUE, dashed=True))
    wiring.note_repeated_uses()
    return wiring.edges


class _Wiring:
    def __init__(self, boxes: Boxes, style: Style) -> None:
        self._boxes, self._folding, self._style = boxes, boxes.folding, style
        self._model = boxes.folding.model
        self._graph_of_input = self._folding.flow.graph_of_input
        ends = [pair for gap in self._folding.flow.gaps for pair in gap.omitted_ends()]
        self._omitted = {id: [self._model.values[it] for it in others] for id, others in ends}
        """For an input or an output beside a gap, its counterparts in the gap."""
        self._stand_ins = {other: id for id, others in ends for other in others}
        self._taps = Taps(boxes)
        self.edges: list[Edge] = []
        self._entered: dict[Box | None, set[int]] = {box: set() for box in boxes.closed.values()}
        self._drawn: set[Hashable] = set()
        self._from_repeat: dict[Hashable, Edge] = {}
        self._extra_uses: Counter[Edge] = Counter()

    def add_operands(self, node: Node) -> None:
        boxes = self._boxes
        for port, position, value in self._arriving(node):
            producer = self._folding.source(value.id).producer
            user = node
            while twin := boxes.twins.get(user.id):
                if producer in twin.repeat:
                    break
                user = twin.node
            else:
                target = boxes.of_op[user.id]
                own = target.kind == "op" and target.id == str(user.id) and position is not None
                if value.kind in LITERAL_KINDS and not (own and user is node):
                    continue  # it is folded away with its user
                if position is not None and user.id in boxes.idiom_of:
                    self._add_to_an_idiom(value, user, position, port if own else None)
                    continue
                edge = self._add(value, target, port if own else None, dashed=position is None)
                if edge and own and position is not None:
                    self._style.decorate_operand(edge, user, position)
                elif edge and position is None:
                    edge.is_write = producer in self._folding.flow.writes.seen_by.get(node.id, ())

    def add_outputs(self, graph: Graph) -> None:
        values = [self._model.values[id] for id in graph.outputs]
        if pills := self._boxes.output_pills.get(graph.id):
            writers = self._folding.flow.writes.at_exit.get(graph.id, {})
            for value, pill in zip(values, pills, strict=True):
                own = self._stand_ins.get(value.id, value.id)
                items = self._folding.carried_by(own) or [own]
                # What a loop hands on untouched would be a bundle of lines from pill to pill.
                made = [id for id in items if self._folding.source(id).id not in graph.inputs]
                if is_bridged := self._folding.source(own).producer in self._folding.hidden:
                    pill.ordered = False  # so that its edges may be bundled
                for port, id in enumerate(items if is_bridged else made or items):
                    if (edge := self._add(self._model.values[id], pill, port)) and id == own:
                        edge.value = value
                last_write = [writers[own]] if own in writers else []
                for written in self._folding.results_of_writes(last_write):
                    if edge := self._add(written, pill, None, dashed=True):
                        edge.is_write = True
        elif closed := self._boxes.of_graph.get(graph.id):
            for value in values:
                for id in self._folding.carried_by(value.id):
                    self._add(self._model.values[id], closed, None)

    def note_repeated_uses(self) -> None:
        for edge, extra in self._extra_uses.items():
            edge.label = f"{edge.label} (×{extra + 1:,})".lstrip()

    def _add_to_an_idiom(self, value: Value, user: Node, position: int, port: int | None) -> None:
        """Add an edge into an op of an idiom, or without a port into the idiom's closed card."""
        idiom, target = self._boxes.idiom_of[user.id], self._boxes.of_op[user.id]
        is_closed = port is None
        inner = self._boxes.idiom_of.get(
            self._folding.source(user.operands[position] or 0).producer
        )
        place, role = (
            inner is not idiom and port_of(idiom, user.operands[position] or 0, self._folding)
        ) or (None, "")
        if edge := self._add(value, target, place if is_closed else port):
            edge.role, edge.name = role, role if role.startswith(_SHARED_ROLES) else edge.name
            if is_closed:
                edge.port_label = role
            else:
                self._style.decorate_operand(edge, user, position)

    def _arriving(self, node: Node) -> Iterator[tuple[int, int | None, Value]]:
        """Yield the port, the position and the value of each edge, for the ops in a gap too."""
        boxes, source_of = self._boxes, self._folding.source
        box = boxes.of_op.get(node.id)
        is_inside = not node.bodies and node.id not in boxes.idiom_of
        entered = self._entered.get(box) if is_inside else None
        for port, (position, value) in enumerate(self._folding.edges[node.id]):
            if entered is not None and position is not None:
                if value.id in entered or self._home(source_of(value.id)) is box:
                    continue  # as most do in a closed box
                entered.add(value.id)
            yield port, position, value
            if self._omitted and (source := source_of(value.id)).kind == "input":
                yield from ((port, position, it) for it in self._omitted.get(source.id, ()))

    def _home(self, value: Value) -> Box | None:
        """Return the box of the op that makes a value, or of the graph whose input it is."""
        if value.producer is not None:
            return self._boxes.of_op.get(value.producer)
        return self._boxes.of_graph.get(self._graph_of_input.get(value.id, -1))

    def _add(
        self, value: Value, target: Box, port: int | None, dashed: bool = False
    ) -> Edge | None:
        """Add an edge. Without a port, a value enters a box once, however many ops there use it."""
        real = self._folding.source(value.id)
        source, shown = self._origin(real)
        if source is None or (source is target and port is None):
            return None
        if block := "" if dashed else self._taps.block(real, source, target):
            shown = real
        # Bookkeeping may have picked one part of it.
        picked = value.type is None or (value is not real and not _are_alike(value.type, real.type))
        is_whole = source.kind != "value" or isinstance(real.type, TupleType)
        source_port = value.id if shown is real and picked and is_whole else shown.id
        if value.id in self._folding.quantized and shown is real:  # it has a label of its own
            source_port = self._folding.quantized[value.id]
        if port is None:
            port = GROUP_PORTS + source_port
        idiom = self._boxes.idiom_of.get(shown.producer)
        if idiom and source.idiom and shown.producer != idiom.ops[-1].id:
            source_port += GROUP_PORTS  # its main result comes first
        key = source, source_port, target, port
        if key in self._drawn:
            return None
        self._drawn.add(key)
        # Parallel blocks that all feed one op would otherwise bring back an edge for each.
        if shown is not real and key[:3] in self._from_repeat:
            self._extra_uses[self._from_repeat[key[:3]]] += 1
            return None
        is_an_item = source.kind == "value" and picked and is_whole
        label = self._style.edge_label(value, from_pill=source.kind == "value" and not is_an_item)
        edge = Edge(source, source_port, target, port, value, label, dashed)
        edge.name = (idiom and idiom.results.get(shown.id)) or self._style.name_of(value)
        if block:
            edge.block, edge.label = block, f"{label} from {block}".lstrip()
        if is_an_item and label and edge.name != value.name:
            edge.label = f"{fit(edge.name, 24)}: {label}"
        self.edges.append(edge)
        if self._boxes.twins:
            self._from_repeat.setdefault(key[:3], edge)
        return edge

    def _origin(self, value: Value) -> tuple[Box | None, Value]:
        """Return the box that a value leaves from, and the value that stands for it there."""
        boxes, producer = self._boxes, value.producer
        while producer is not None and (twin := boxes.twins.get(producer)):
            id = twin.node.results[self._model.nodes[producer].position_of(value.id)]
            value, producer = value if id is None else self._model.values[id], twin.node.id
        if producer is not None and producer in boxes.of_op:
            return boxes.frames.get(producer) or boxes.of_op[producer], value
        if value.id in boxes.input_pills:
            return boxes.input_pills[value.id], value
        if value.id in self._graph_of_input:  # of a closed body, or of one in a hidden repeat
            return boxes.of_graph.get(self._graph_of_input[value.id]), value
        return boxes.add_source_pill(value), value


def _are_alike(a: Type | None, b: Type | None) -> bool:
    if isinstance(a, TensorType) and isinstance(b, TensorType):
        return replace(a, strides=None) == replace(b, strides=None)
    return a == b
