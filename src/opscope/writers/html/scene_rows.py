"""A foldable scene's boxes, cards and plans: all that the page needs to place and paint it."""

from functools import cache
from itertools import accumulate, chain, starmap
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from opscope import layout
from opscope.analysis.summary import model_parameter_count
from opscope.layout.engine import plan_levels, planner, size_of
from opscope.layout.horizontal import Size
from opscope.layout.levels import Nesting, PortOrder
from opscope.layout.planning.plan import Plan
from opscope.scene import picture
from opscope.scene.cards.card import BOX_CORNER, LABEL_SIZE, Card, line_text
from opscope.scene.copies import Copies
from opscope.scene.fonts import text_width
from opscope.scene.options import Direction
from opscope.scene.pipeline import Foldable
from opscope.scene.scene import Box, Edge, depths_of, each_box
from opscope.scene.theme import LIGHT_AND_DARK
from opscope.writers.html import schema
from opscope.writers.html.model_rows import ModelRows
from opscope.writers.html.schema import NONE, BoxRow, LevelRow
from opscope.writers.html.tables import Columns, differences, shown
from opscope.writers.pictures.markup import Markup

_DIRECTIONS: tuple[Direction, ...] = ("down", "right")


class _Link(Struct, gc=False):
    """The edges that run together through one level. `first` speaks for them."""

    first: Edge
    arrives: bool
    dashed: bool


class _Surroundings(NamedTuple):
    """All that decides how a box's card is rendered."""

    ports: PortOrder
    label_widths: tuple[float, ...]
    has_head_labels: bool
    marked: bool
    straight: tuple[int | None, int | None] = None, None
    """For a closed group, the ports at which a straight line arrives and leaves."""


class SceneWriter:
    """Adds cards and plans for all the graphs of a page, so that what they share is made once."""

    def __init__(self, tables: schema.Tables) -> None:
        self.tables, self._markup = tables, Markup(LIGHT_AND_DARK)
        self.plan_once = planner()
        self.card, self.look = cache(self._add_card), cache(self._add_look)
        self.rendering, self.frames = cache(self._add_rendering), cache(_frames)
        self._plans: dict[int, int] = {}  # by identity, as `plan_once` keeps them all alive

    def plan(self, plan: Plan) -> int:
        if id(plan) not in self._plans:
            self._plans[id(plan)] = self.tables.plans.add_unhashable(_plan_data(plan))
        return self._plans[id(plan)]

    def _add_card(self, card: Card, width: float, height: float, marked: bool, shade: int) -> int:
        elements = self._markup.card(card, width, height, marked, shade)
        return self.tables.drawings.add_unhashable(elements)

    def _add_rendering(self, card: Card, around: _Surroundings) -> int:
        ports, numbered = around.ports, bool(card.ports) or around.has_head_labels
        cards, sizes = [], []
        for direction in _DIRECTIONS:
            is_down = direction == "down"
            if not is_down:  # the labels of ports move beside the arrowheads
                card = replace(card, ports=())
            labels = list(around.label_widths)
            box = picture.card_box(
                card.width, card.height, len(ports.inputs), labels, direction, numbered
            )
            box.headroom = picture.HEADROOM * (around.has_head_labels if is_down else numbered)
            size = _in_line(size_of(box, ports), *around.straight)
            width, height = (size.width, size.height) if is_down else (size.height, size.width)
            can_close = card.outline != "frame"
            cards.append(self.card(card, width, height, around.marked, 0) if can_close else NONE)
            sizes.append(self.tables.sizes.add(schema.SizeRow(*size)))
        return self.tables.renderings.add(schema.RenderedCard(tuple(cards), tuple(sizes)))

    def _add_look(
        self, label: str, head: str, port: str, arrives: bool, dashed: bool, is_link: bool
    ) -> int:
        labels = [
            schema.EdgeLabels(
                self._markup.text(picture.edge_label(label, direction)) if label else None,
                self._markup.text(picture.head_label(beside, direction)) if beside else None,
            )
            for direction, beside in zip(_DIRECTIONS, (head, head or port), strict=True)
        ]
        look = schema.EdgeLook(labels, arrives, dashed, is_link)
        return self.tables.edge_looks.add_unhashable(look)


class SceneRows:
    def __init__(self, foldable: Foldable, model: ModelRows, writer: SceneWriter) -> None:
        self._foldable, self._scene = foldable, foldable.scene
        self._model, self._writer, self._tables = model, writer, writer.tables
        self._measured, edges = picture.measure(self._scene)
        self._nesting = Nesting(self._measured, edges)
        self._copies = {
            frame: (row, block, copies.original)
            for row, copies in enumerate(foldable.copies)
            for block, frame in enumerate(copies.frames)
        }
        self._indexes = {box: index for index, box in enumerate(self._scene.boxes)}
        originals = {self._indexes[box]: self._indexes[it[2]] for box, it in self._copies.items()}
        self._plans = plan_levels(self._nesting, writer.plan_once, originals)
        self._level_rows: dict[Box, int] = {}
        self._links = self._gather_links()
        self._depths = depths_of(self._scene)
        self._rows: dict[int, int] = {}

    def as_data(self, starts_on_mark: bool) -> schema.SceneData:
        for group in reversed(self._nesting.children):
            self._add_children(group)
        top = replace(
            self._level(layout.ROOT), parameters=model_parameter_count(self._foldable.model)
        )
        canvas = BoxRow("group", NONE, level=self._tables.levels.add(top))
        scene, opened = self._scene, self._foldable.opened
        numbers = self._numbers()
        links = {box: box.link for box in scene.boxes if box.link in numbers}
        # Where a callee is a box of its own, its call leads to the function as well.
        links |= {
            edge.target: edge.source.link
            for edge in scene.edges
            if edge.dashed and edge.source in links and edge.source.kind == "value"
        }
        marked = (numbers[box.id] for box in scene.boxes if box.marked)
        linked = [(numbers[box.id], numbers[link]) for box, link in links.items()]
        graphs = {id: numbers.get(box.id, 0) for id, box in self._foldable.graphs.items()}
        for copies in self._foldable.copies:
            _number_inside(copies, numbers, linked, graphs)
        return schema.SceneData(
            canvas=self._tables.boxes.add(canvas),
            opened=differences(numbers[box.id] for box in scene.boxes if box in opened),
            marked=next(marked, 0) if starts_on_mark else 0,
            links_from=differences(source for source, _ in linked),
            links_to=differences(target for _, target in linked),
            graph_boxes=[graphs.get(id, 0) for id in self._model.graphs],
            caption=scene.caption,
            direction=self._foldable.direction,
        )

    def _numbers(self) -> dict[str, int]:
        """Return the number of each box by its id. A copy has as many boxes as its original."""
        sizes = {it.original: len(list(each_box([it.original]))) for it in self._foldable.copies}
        boxes, copies = self._scene.boxes, self._copies
        steps = (sizes[copies[box][2]] if box in copies else 1 for box in boxes)
        return dict(zip([box.id for box in boxes], accumulate(steps, initial=1), strict=False))

    def _gather_links(self) -> dict[int, list[_Link]]:
        links: dict[int, list[_Link]] = {group: [] for group in self._nesting.levels}
        for edge, hops in zip(self._scene.edges, self._nesting.hops, strict=True):
            for hop in hops:
                group, index = hop
                if index == len(links[group]):
                    arrives = hop is hops[-1] and edge.target not in self._copies
                    links[group].append(_Link(edge, arrives, edge.dashed))
                else:
                    links[group][index].dashed &= edge.dashed
        return links

    def _add_children(self, group: int) -> None:
        children, plan = self._nesting.children[group], self._plans[group]
        level = self._nesting.levels[group]
        labels: dict[int, dict[int, float]] = {item: {} for item in level.groups}
        for (item, port, _, _), link in zip(level.links, self._links[group], strict=True):
            if item in labels and link.first.label:
                labels[item][port] = text_width(link.first.label, LABEL_SIZE)
        leaving = {upper: port for upper, port, _, _ in plan.straight}
        arriving = {lower: port for _, _, lower, port in plan.straight}
        for item, index in enumerate(children):
            box, measured, ports = self._scene.boxes[index], self._measured[index], plan.ports[item]
            outputs, marked = range(len(ports.outputs)), box.marked or box in self._foldable.marked
            if measured.group:
                widths = tuple([labels[item].get(port, 0) for port in outputs])
                straight = arriving.get(item), leaving.get(item)
                around = _Surroundings(ports, widths, False, marked, straight)
            else:
                widths = measured.labels or (0,) * len(outputs)
                around = _Surroundings(ports, widths, bool(measured.headroom), marked)
            self._rows[index] = self._tables.boxes.add(
                BoxRow(
                    box.kind,
                    self._writer.rendering(self._foldable.closed.get(box, box.card), around),
                    self._model.ops[int(box.edge_id)] if _is_an_op(box) else NONE,
                    tuple([self._model.ops[id] for id in box.hidden]),
                    self._model.values[box.value.id] if box.value else NONE,
                    self._level_of(box) if box.children is not None else NONE,
                    *self._copies.get(box, ())[:2],
                )
            )

    def _level(self, group: int) -> LevelRow:
        links, values = self._links[group], self._model.values
        return LevelRow(
            self._writer.plan(self._plans[group]),
            tuple([self._rows[child] for child in self._nesting.children[group]]),
            tuple([values[link.first.value.id] if link.first.value else NONE for link in links]),
            tuple(map(self._look, links)),
        )

    def _level_of(self, box: Box) -> int:
        if box in self._copies:
            box = self._copies[box][2]
        if box not in self._level_rows:
            self._level_rows[box] = self._framed_level(box, self._indexes[box])
        return self._level_rows[box]

    def _framed_level(self, box: Box, index: int) -> int:
        measured, closed = self._measured[index], self._foldable.closed.get(box, box.card)
        level = replace(
            self._level(index),
            shapes=self._writer.card(box.card, 0, 0, False, self._depths[box] % 2),
            frames=self._writer.frames(measured.width, measured.height, measured.labels),
            name=line_text(tuple([s for s in closed.head if not s.text.startswith(" · ")])),
            title=line_text(closed.head),
            summary=line_text(closed.rows[0]) if closed.rows else "",
            details=shown(box.tooltip),
            is_idiom=bool(box.idiom),
            parameters=figures.parameters if (figures := self._foldable.figures.get(box)) else 0,
        )
        return self._tables.levels.add(level)

    def _look(self, link: _Link) -> int:
        edge = link.first
        heads = (edge.head_label, edge.port_label) if link.arrives else ("", "")
        return self._writer.look(edge.label, *heads, link.arrives, link.dashed, edge.is_link)


def _number_inside(
    copies: Copies, numbers: dict[str, int], linked: list[tuple[int, int]], graphs: dict[int, int]
) -> None:
    """Add the links and the frames of graphs that the copies have, as their original does."""
    gap, start = copies.filling.gap, numbers[copies.original.id]
    inside = range(start, start + len(list(each_box([copies.original]))))
    shifts = [numbers[frame.id] - start for frame in copies.frames]
    for source, target in [link for link in linked if link[0] in inside]:
        linked += [(source + shift, target + shift * (target in inside)) for shift in shifts]
    for _, *ops, own in map(gap.ops_like, gap.before.places):
        for role, id in own.bodies.items():
            if graphs.get(id, 0) in inside:
                graphs |= {
                    op.bodies[role]: graphs[id] + it for op, it in zip(ops, shifts, strict=True)
                }


def _frames(width: float, height: float, labels: tuple[float, ...]) -> tuple[schema.Frame, ...]:
    """Return a frame for each direction, given the size of its title."""
    boxes = (picture.frame_box(width, height, list(labels), way) for way in _DIRECTIONS)
    return tuple(
        schema.Frame(b.width, b.height, b.labels, b.footroom, b.title_beside) for b in boxes
    )


def _is_an_op(box: Box) -> bool:
    return box.kind == "op" or (box.kind == "group" and bool(box.op))


def _in_line(size: Size, arriving: int | None, leaving: int | None) -> Size:
    """Return a size whose straight line leaves below where it arrives, so layers form no stairs."""
    if arriving is None or leaving is None:
        return size
    shift = size.outputs[leaving] - size.inputs[arriving]
    inputs = tuple(offset + shift for offset in size.inputs)
    fits = min(inputs) >= BOX_CORNER and max(inputs) <= size.width - BOX_CORNER
    return size._replace(inputs=inputs) if fits else size


def _plan_data(plan: Plan) -> schema.PlanData:
    layers = plan.layers
    return schema.PlanData(
        items=layers.items,
        turns=[schema.Turn(*plan.ports[turn]) for turn in layers.turns],
        entries=len(layers.entries),
        exits=len(layers.exits),
        rows=plan.rows,
        segments=Columns(schema.Segment, starmap(schema.Segment, layers.segments)),
        legs=Columns(schema.Leg, starmap(schema.Leg, chain.from_iterable(layers.legs))),
        leg_counts=list(map(len, layers.legs)),
        straight=Columns(schema.Segment, starmap(schema.Segment, plan.straight)),
        blocks=plan.blocks,
        forks=plan.forks,
        effort=plan.effort,
    )
