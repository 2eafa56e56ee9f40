"""From a model to a scene, in named steps that pictures, diff panels and the page share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from opscope.analysis.abridging.omission import abridge
from opscope.analysis.flow import Flow
from opscope.analysis.folding import fold, unfolded
from opscope.analysis.hierarchy.fingerprints import Fingerprints
from opscope.analysis.hierarchy.gaps import Filling, fill_gaps
from opscope.analysis.hierarchy.grouping import group_by_function, group_ops
from opscope.analysis.hierarchy.near_copies import fold_near_copies
from opscope.analysis.hierarchy.parts import cut_into_parts, dissolve_parts, gather_loose_ops
from opscope.analysis.hierarchy.repeats import fold_repeats
from opscope.analysis.hierarchy.tree import Group, groups_in
from opscope.analysis.hierarchy.unfolding import unfold_repeats
from opscope.analysis.idioms import find_idioms
from opscope.analysis.query import find
from opscope.analysis.slicing import within_signature
from opscope.analysis.training import (
    as_its_author_sees_it,
    weights_among_inputs,
    without_housekeeping,
)
from opscope.ir import Model, Node
from opscope.ir.model import DIRECTION
from opscope.scene import opening
from opscope.scene.boxes import Boxes, Figures
from opscope.scene.caption import caption
from opscope.scene.cards.card import Card, fit
from opscope.scene.copies import Copies, NoCopyError, add_copies
from opscope.scene.edges import levels
from opscope.scene.edges.bundles import bundle
from opscope.scene.edges.literals import place_literals
from opscope.scene.edges.outputs import list_outputs_on_cards
from opscope.scene.edges.ports import label_beside_arrowheads, number_ports
from opscope.scene.edges.roles import name_entries
from opscope.scene.edges.stacks import merge_pills, stack_pills
from opscope.scene.edges.tags import add_tags
from opscope.scene.edges.wiring import connect
from opscope.scene.options import Direction, Options
from opscope.scene.overlays import Overlay, marks
from opscope.scene.scene import Box, Edge, Scene, each_box, remove
from opscope.scene.styles import STYLES
from opscope.scene.theme import THEMES
from opscope.support import limits
from opscope.support.errors import warn
from opscope.support.phases import phase
from opscope.support.words import quoted, some

_MOST_CHILDREN_WHEN_ALL_IS_OPEN = 1000
_FIRST_OPS = 5
_SHRINKING = 0.8
_MOST_BOXES_TO_FIT = 400
_TIGHT = 60
_SMALLEST_BUDGET = 2
_ELIDED = "in a page this large only the first block of a repeat opens"


class Draft:
    """A scene on its way through the steps. It starts with the ops folded and grouped."""

    boxes: Boxes
    edges: list[Edge]

    @phase("folding")
    def __init__(
        self,
        flow: Flow,
        options: Options,
        overlay: Overlay | None,
        *,
        for_a_page: bool = False,
        may_abridge: bool = True,
        has_a_caption: bool = True,
    ) -> None:
        self._for_a_page = for_a_page
        self.options, self.overlay = options, overlay or marks(flow.model)
        style = STYLES[options.style]
        self.depth = style.default_depth if options.depth is None else options.depth
        self.is_simplified = style.folds and self.depth != "all"
        """Whether plumbing, thin frames and the like are left out."""
        keep, hide = self.overlay.ops, _hidden(flow.model, options.hide)
        served = within_signature(flow.model) if self.is_simplified else flow.model
        if self.is_simplified and served is flow.model:
            served = without_housekeeping(flow)
        self.left_out = 0
        """How many ops are outside the model's signature, or are housekeeping."""
        if served is not flow.model and set(keep) <= served.nodes.keys():
            self.left_out = len(flow.model.nodes) - len(served.nodes)
            flow, hide = Flow(served), hide & served.nodes.keys()
        self.inputs_as_weights = (
            weights_among_inputs(flow) - self.overlay.values.keys() if self.is_simplified else set()
        )
        if self.is_simplified:
            flow = as_its_author_sees_it(flow, self.inputs_as_weights)
        self._renames = self.is_simplified and options.detail != "full" and has_a_caption
        self.whole = flow.model
        """The model as the cards count it, of which the folding may have an abridged form."""
        is_marked = keep or hide or self.overlay.values or self.overlay.colours
        may_abridge &= self.is_simplified and not is_marked and options.detail != "full"
        self.fillings = self._analyse_abridged() if may_abridge else []
        if not self.fillings:
            self._analyse(flow, hide)
        if (
            self.is_simplified
            and options.detail != "full"
            and not (self.overlay.colours or self.overlay.rest)
        ):
            with phase("finding repeats"):
                fold_near_copies(self.root, self.folding, keep, inside_copies=for_a_page)
        self.copies: list[Copies] = []
        self.opened: set[Group] = set()
        self.closed_cards: dict[Box, Card] = {}
        """For the page, the card that each frame has when it is closed."""
        self.elided: dict[Group, Group] = {}
        """The blocks that a huge page cannot open, each with the first of its repeat."""
        self.budget = 0
        """How many boxes may show, if the picture has had to shrink to fit."""

    def _analyse_abridged(self, seams: Sequence[Node] = ()) -> list[Filling]:
        """Analyse the model with its long runs cut short, if their ends can stand for the rest."""
        with phase("finding repeats"):
            short, gaps = abridge(self.whole, seams)
        has_ends = any(any(gap.omitted_ends()) for gap in gaps)
        if not gaps or (self._for_a_page and (has_ends or self.left_out)):
            return []
        self._analyse(Flow(short, gaps), set())
        fillings = fill_gaps(self.root, self.folding, self.fingerprints)
        if not self._for_a_page or all(filling.is_aligned for filling in fillings):
            return fillings
        return [] if seams else self._analyse_abridged([filling.seam for filling in fillings])

    def _analyse(self, flow: Flow, hide: set[int]) -> None:
        """Fold and group the ops, and find idioms and repeats."""
        style, devices = STYLES[self.options.style], self.overlay.devices
        keep = self.overlay.ops
        shown = {*keep, *(devices.in_view if devices else ())}
        folding = self.folding = (
            fold(flow, shown, hide, simplify=self.is_simplified)
            if style.folds
            else unfolded(flow, keep, hide)
        )
        self.style = style(folding, self.options.detail, self._renames)
        idioms = self.idioms = find_idioms(folding) if self.is_simplified else []
        self.root = (
            group_ops(folding, idioms, simplify=self.is_simplified)
            if style.nests
            else group_by_function(folding)
        )
        if self.depth != "all":
            with phase("finding repeats"):
                self.fingerprints = Fingerprints(folding, self.root, keep)
                inside_copies = self._for_a_page and (bool(flow.gaps) or not _is_huge(flow.model))
                fold_repeats(self.root, folding, self.fingerprints, inside_copies=inside_copies)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.folding, self.root, self.overlay.ops)


Step = Callable[[Draft], None]


def _choose_open_groups(draft: Draft) -> None:
    root, folding = draft.root, draft.folding
    if draft.depth == "all" and not draft.budget:
        cut_into_parts(root, folding, _MOST_CHILDREN_WHEN_ALL_IS_OPEN)
        draft.opened = set(groups_in([root]))
        return
    budget = draft.budget or opening.BOX_BUDGET
    if draft.depth is None or draft.budget:
        gather_loose_ops(root, budget)
    cut_into_parts(root, folding, budget)
    if isinstance(draft.depth, int):
        draft.opened = opening.to_depth(root, draft.depth)
    if draft.depth is None or draft.budget:
        chosen = opening.within_budget(root, folding, draft.fingerprints, draft.overlay, budget)
        draft.opened = draft.opened & chosen if isinstance(draft.depth, int) else chosen
    draft.opened |= _around_culprits(draft)
    draft.opened |= opening.marked_idioms(draft.opened, draft.overlay.ops)


def _around_culprits(draft: Draft) -> set[Group]:
    if draft.depth is not None or draft.options.fit:
        return set()
    return opening.around_culprits(draft.root, draft.folding.flow, draft.overlay)


def _choose_and_keep_every_block(draft: Draft) -> None:
    _choose_open_groups(draft)
    firsts = unfold_repeats(draft.root, draft.opened)
    draft.elided = firsts if _is_huge(draft.folding.model) and not draft.fillings else {}
    cut_into_parts(draft.root, draft.folding, opening.BOX_BUDGET)


def _box_what_is_open(draft: Draft) -> None:
    draft.boxes = Boxes(
        draft.root, draft.opened, draft.overlay, draft.style, thin_frames=not draft.is_simplified
    )


def _box_everything(draft: Draft) -> None:
    everything = set(groups_in([draft.root])) - draft.elided.keys()
    boxes = draft.boxes = Boxes(draft.root, everything, draft.overlay, draft.style, tooltips=False)
    draft.closed_cards = {frame: boxes.closed_card(*group) for frame, group in boxes.opened.items()}
    frames = {group: frame for frame, (group, _) in boxes.opened.items()}
    for block, box in boxes.closed.items():
        box.link = frames[draft.elided[block]].id


def _connect(draft: Draft) -> None:
    draft.edges = connect(draft.boxes, draft.style)
    place_literals(draft.edges)


def _stack_and_bundle(draft: Draft) -> None:
    draft.edges = stack_pills(draft.boxes, draft.edges)
    if draft.is_simplified or draft.budget:
        draft.edges = list_outputs_on_cards(draft.boxes, draft.edges)
        draft.edges = merge_pills(draft.boxes, draft.edges, of_any_graph=0 < draft.budget < _TIGHT)
    draft.edges = bundle(draft.edges)


def _finish_style(draft: Draft) -> None:
    draft.edges = draft.style.finish(draft.boxes, draft.edges)


def _tag_long_edges(draft: Draft) -> None:
    draft.edges = add_tags(draft.boxes.canvas, draft.edges)


def _thin_out_level_by_level(draft: Draft) -> None:
    draft.closed_cards |= levels.thin_out(draft.boxes, draft.edges)
    draft.closed_cards |= name_entries(draft.boxes, draft.edges, draft.closed_cards)


def _add_copies(draft: Draft) -> None:
    for filling in draft.fillings:
        draft.copies.append(add_copies(draft.boxes, draft.closed_cards, draft.edges, filling))


def _drop_outer_pills(draft: Draft) -> None:
    """Keep only the inputs and outputs of highlighted ops: the ops around those are the border."""
    top = draft.boxes.canvas.children or ()
    highlighted = {draft.boxes.of_op.get(id) for id in draft.overlay.ops}
    beyond = {box for box in top if box.kind == "value" and box.op in ("input", "output")}
    beyond -= {edge.source for edge in draft.edges if edge.target in highlighted}
    beyond -= {edge.target for edge in draft.edges if edge.source in highlighted}
    remove(beyond)
    draft.edges = [edge for edge in draft.edges if beyond.isdisjoint((edge.source, edge.target))]


PICTURE: tuple[Step, ...] = (
    _choose_open_groups,
    _box_what_is_open,
    _connect,
    _stack_and_bundle,
    _finish_style,
    _tag_long_edges,
)
PANEL = (*PICTURE, _drop_outer_pills)
PAGE = (
    _choose_and_keep_every_block,
    _box_everything,
    _connect,
    _finish_style,
    _thin_out_level_by_level,
    _add_copies,
)


def compose(
    flow: Flow, options: Options, overlay: Overlay | None = None, steps: Iterable[Step] = PICTURE
) -> Scene:
    """Return the scene of a model. Without an overlay, it has the marks that the file has."""
    return _run(Draft(flow, options, overlay, has_a_caption=steps is not PANEL), steps)


def ever_smaller_scenes(flow: Flow, options: Options, overlay: Overlay | None) -> Iterator[Scene]:
    """Yield the scene that `compose` gives, and then the same with more and more groups closed."""
    draft = Draft(flow, options, overlay)
    yield (scene := _run(draft, PICTURE))
    draft.budget = min(len(scene.boxes), _MOST_BOXES_TO_FIT)
    # Culprits stay in view, so cutting the rest into parts would gain nothing.
    smallest = opening.BOX_BUDGET // 2 if _around_culprits(draft) else _SMALLEST_BUDGET
    while (budget := int(draft.budget * _SHRINKING)) >= smallest:
        draft.budget = budget
        dissolve_parts(draft.root)
        shown, scene = len(scene.boxes), _run(draft, PICTURE)
        if len(scene.boxes) != shown:
            yield scene


class Foldable(Struct):
    """A scene with every group open, and what the page needs to close each in place."""

    scene: Scene
    closed: dict[Box, Card]
    """The card of each frame that can close."""
    opened: set[Box]
    """The frames that are open when the page loads."""
    marked: set[Box]
    """The frames around marked ops."""
    graphs: dict[int, Box]
    """The frame of each of the model's graphs."""
    copies: list[Copies]
    flow: Flow
    """That of the model which has boxes. It lacks the ops of the copies."""
    idioms: dict[int, str]
    """The name of the idiom that each op is in."""
    model: Model
    """The model as the cards count it, in which some inputs may be weights."""
    direction: Direction
    """The one that the page starts with. The scene itself flows down."""
    figures: dict[Box, Figures]


def compose_foldable(
    flow: Flow, options: Options, overlay: Overlay | None = None, *, may_copy: bool = False
) -> Foldable:
    down = options._replace(direction="down")
    draft = Draft(flow, down, overlay, for_a_page=True, may_abridge=may_copy)
    try:
        scene, boxes = _run(draft, PAGE), draft.boxes
    except NoCopyError:
        return compose_foldable(flow, options, overlay)
    if draft.elided:
        scene.caption = " · ".join(filter(None, (scene.caption, _ELIDED)))
    opened = {
        frame
        for frame, (group, _) in boxes.opened.items()
        if group in draft.opened or draft.depth == "all"
    }
    if draft.depth is None:  # the page starts at the top, which should have real ops too
        opened |= _around(islice(filter(_reads_as_an_op, scene.boxes), _FIRST_OPS))
    marked = _around(box for box in scene.boxes if box.marked)
    idioms = {op.id: idiom.name for idiom in draft.idioms for op in idiom.ops}
    return Foldable(
        scene,
        draft.closed_cards,
        opened,
        marked,
        boxes.of_graph,
        draft.copies,
        draft.folding.flow,
        idioms,
        draft.whole,
        _direction(flow.model, options),
        {frame: boxes.figures(group) for frame, (group, _) in boxes.opened.items()},
    )


@phase("making cards and edges")
def _run(draft: Draft, steps: Iterable[Step]) -> Scene:
    for step in steps:
        step(draft)
    direction = _direction(draft.folding.model, draft.options)
    if direction == "right":
        label_beside_arrowheads(draft.edges)
    number_ports(draft.edges)
    top = draft.boxes.canvas.children or ()
    for box in top:
        box.parent = None
    title = fit(draft.options.title or draft.style.default_title(), 200)
    theme, labels = THEMES[draft.options.theme], draft.style.labels
    return Scene(
        list(each_box(top)),
        draft.edges,
        theme,
        title,
        caption(
            draft.folding,
            draft.root,
            len(draft.inputs_as_weights),
            draft.left_out,
            " · ".join(filter(None, (labels.devices.key, labels.sizes.key))),
        ),
        direction,
        draft.overlay.colours,
    )


def _is_huge(model: Model) -> bool:
    return len(model.nodes) > limits.PAGE_OPS.current()


def _direction(model: Model, options: Options) -> Direction:
    return options.direction or ("right" if model.metadata.get(DIRECTION) == "right" else "down")


def _hidden(model: Model, query: str | None) -> set[int]:
    found = find(model, query) if query else []
    if query and not found:
        warn(f"nothing to hide: no op matches {quoted(query)}")
    if owners := [node.op for node in found if node.bodies]:
        warn(f"ops with bodies cannot be hidden: {some(list(dict.fromkeys(owners)))}")
    return {node.id for node in found}


def _reads_as_an_op(box: Box) -> bool:
    return (box.kind == "op" or bool(box.idiom)) and not (box.parent and box.parent.idiom)


def _around(boxes: Iterable[Box]) -> set[Box]:
    frames: set[Box] = set()
    for box in boxes:
        while box.parent and box.parent not in frames:
            box = box.parent
            frames.add(box)
    return frames
