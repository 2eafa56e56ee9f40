"""What a page holds. `tools/make_page_schema.py` writes these types out for the viewer.

Rows refer to each other by their index in one of the `Tables`, where -1 means none. Equal rows are
stored once, so the graphs of a page share every op, card and group in which they do not differ.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from opscope.writers.html.tables import Columns, Table
from opscope.writers.pictures.markup import Shape

NONE = -1
"""Stands in for the index of a row that does not exist."""


class _Row(Struct, frozen=True, gc=False, rename="camel"):
    pass


class Fact(_Row, frozen=True):
    name: str
    text: str


class Scope(_Row, frozen=True):
    """A scope. `outer_classes` are those of the scopes around it."""

    path: str
    class_name: str
    outer_classes: Sequence[str]


class Sharding(_Row, frozen=True):
    """`shards` has the number of each device's shard, in rows, and `words` are for queries."""

    text: str
    on_a_device: str
    mesh: str
    shards: Sequence[str]
    words: Sequence[str]


class Type(_Row, frozen=True):
    text: str
    dtype: str
    dims: str
    is_tensor: bool
    sharding: Sharding | None


class ValueRow(_Row, frozen=True):
    """A value. Its `details` are a row of `Tables.facts`."""

    name: str
    kind: str
    type: int
    data: str
    details: int


class OpRow(_Row, frozen=True):
    """An op. Its `attributes`, `facts` and `details` are each a row of `Tables.facts`.

    `origin` is what its framework knows it by.
    """

    type: str
    name: str
    origin: str
    scope: int
    source: int
    roles: int
    attributes: int
    facts: int
    details: int
    operands: Sequence[int]
    results: Sequence[int]


class GraphRow(_Row, frozen=True):
    """A graph. Its `details` are a row of `Tables.facts`."""

    name: str
    inputs: Sequence[int]
    outputs: Sequence[int]
    details: int


class CallRow(_Row, frozen=True):
    op: int
    role: str
    graph: int


class LinkRow(_Row, frozen=True):
    """A dependency that no operand shows. Each end is a row of `values`, or else of `ops`."""

    source_side: Literal["value", "start", "end"]
    source: int
    target_side: Literal["value", "start", "end"]
    target: int
    kind: Literal["level", "call", "return", "output"]


class GapRows(_Row, frozen=True):
    """The `blocks` that a table lacks from row `at` on, between two that it has, of so many `rows`.

    Their numbers go evenly from the one to the other. `own` has the columns that do not.
    """

    at: int
    rows: int
    blocks: int
    own: dict[str, Sequence[str] | Sequence[int]]


class Renaming(_Row, frozen=True):
    original: str
    copies: Sequence[str]


class CopiesData(_Row, frozen=True):
    """The middle of a run of equal blocks, which is made from the block after it."""

    ops: GapRows
    values: GapRows
    graphs: GapRows
    calls: GapRows
    names: Sequence[Renaming]


class ModelData(_Row, frozen=True):
    """A model. `ops` has the `differences` of its ops' rows, and `ids` those of their ids."""

    facts: Sequence[Fact]
    ops: Sequence[int]
    ids: Sequence[int]
    graphs: Columns[GraphRow]
    calls: Columns[CallRow]
    links: Columns[LinkRow]


class SizeRow(_Row, frozen=True):
    width: float
    height: float
    inputs: Sequence[float]
    outputs: Sequence[float]
    labels: Sequence[float]
    headroom: float
    footroom: float


class Frame(_Row, frozen=True):
    """The size of a group's title, and the widths of the labels that leave the group."""

    width: float
    height: float
    labels: Sequence[float]
    footroom: float
    title_beside: bool


class RenderedCard(_Row, frozen=True):
    """A box's rows of `drawings` and `sizes`, when the flow runs down and when it runs right."""

    cards: Sequence[int]
    sizes: Sequence[int]


class EdgeLabels(_Row, frozen=True):
    label: Shape | None
    head_label: Shape | None


class EdgeLook(_Row, frozen=True):
    """How an edge is drawn. Like a `RenderedCard`, it has `labels` for each direction."""

    labels: Sequence[EdgeLabels]
    arrives: bool
    dashed: bool
    is_link: bool


class Turn(_Row, frozen=True):
    """The order of the ports where an edge turns round."""

    inputs: Sequence[int]
    outputs: Sequence[int]


class Segment(_Row, frozen=True):
    upper: int
    out_port: int
    lower: int
    in_port: int


class Leg(_Row, frozen=True):
    source: int
    out_port: int
    trunk: Sequence[int]
    target: int
    in_port: int


class PlanData(_Row, frozen=True):
    """A `layout.plan.Plan`. `leg_counts` says how many of the `legs` each link has."""

    items: int
    turns: Sequence[Turn]
    entries: int
    exits: int
    rows: Sequence[Sequence[int]]
    segments: Columns[Segment]
    legs: Columns[Leg]
    leg_counts: Sequence[int]
    straight: Columns[Segment]
    blocks: Sequence[Sequence[int]]
    forks: Sequence[bool]
    effort: int


class LevelRow(_Row, frozen=True):
    """The inside of a group. `values` and `edge_looks` have an entry for each link of the plan.

    `shapes` is a row of `drawings`. `frames` has one for each direction; the canvas has none.
    """

    plan: int
    children: Sequence[int]
    values: Sequence[int]
    edge_looks: Sequence[int]
    shapes: int = NONE
    frames: Sequence[Frame] = ()
    name: str = ""
    title: str = ""
    summary: str = ""
    details: str = ""
    is_idiom: bool = False
    parameters: int = 0


class BoxRow(_Row, frozen=True):
    """A box. A group's rendered card is the one that it has when closed.

    A copy has the rows of its original, and is a `block` of a row of `Tables.copies`.
    """

    kind: Literal["op", "group", "value", "tag", "note"]
    rendering: int
    op: int = NONE
    hidden: Sequence[int] = ()
    value: int = NONE
    level: int = NONE
    copies: int = NONE
    block: int = NONE


class SceneData(_Row, frozen=True):
    """A scene. Its boxes are numbered in reading order, and 0 is the canvas.

    `canvas` is a row of `boxes`. `opened`, `links_from` and `links_to` are `differences` of box
    numbers.
    """

    canvas: int
    opened: Sequence[int]
    marked: int
    links_from: Sequence[int]
    links_to: Sequence[int]
    graph_boxes: Sequence[int]
    caption: str
    direction: Literal["down", "right"]


class Swatch(_Row, frozen=True):
    label: str
    colour: str


class MeasureData(_Row, frozen=True):
    """The heat of a scene. `amounts` and their `texts` are those of its groups, by box number.

    `ops` are the rows of those that cost anything, the costliest first.
    """

    name: str
    title: str
    scale: Sequence[Swatch]
    amounts: Sequence[float]
    texts: Sequence[str]
    ops: Sequence[int]
    op_texts: Sequence[str]


class RangeRow(_Row, frozen=True):
    """What a run found in a value."""

    value: int
    facts: Sequence[Fact]
    histogram: Sequence[int]


class GraphData(_Row, frozen=True):
    name: str
    model: ModelData
    scene: SceneData
    measure: MeasureData | None
    ranges: Sequence[RangeRow]


class Pair(_Row, frozen=True):
    old: int
    new: int


class Occurrence(_Row, frozen=True):
    """The ops on each side of a change, or the input or output that it is about."""

    old: Sequence[int] = ()
    new: Sequence[int] = ()
    old_value: int = NONE
    new_value: int = NONE


class PatternData(_Row, frozen=True):
    text: str
    notes: Sequence[str]
    is_rewrite: bool
    occurrences: Columns[Occurrence]
    is_culprit: bool = False


class ComparisonData(_Row, frozen=True):
    """A comparison. An op that has the same row in both models is not among the `pairs`."""

    heading: str
    headline: str
    notes: Sequence[str]
    patterns: Sequence[PatternData]
    pairs: Columns[Pair]


class Step(_Row, frozen=True):
    """A dump. If it has a `comparison`, that is of its graph with the one before."""

    number: int
    name: str
    headline: str
    ops: int
    graph: int
    comparison: int


class EventRow(_Row, frozen=True):
    """What a step did to an op. `others` is a row of `SeriesData.kin`, and `closest` a life."""

    step: int
    kind: Literal["present", "made", "changed", "moved", "renamed", "removed"]
    op: int
    others: int
    closest: int
    what: Sequence[str]


class SeriesData(_Row, frozen=True):
    """A series. `lives` has, for each graph, the `differences` of the lives of its ops.

    `events` has an entry for each life, and `blamed` is the life to start on, or else
    `wrong_step` the place of the step. `gaps` say what
    a pass may have changed unseen.
    """

    steps: Sequence[Step]
    lives: Sequence[Sequence[int]]
    events: Sequence[Sequence[EventRow]]
    kin: Sequence[Sequence[int]]
    most_ancestors: int
    blamed: int | None
    wrong_step: int | None
    gaps: Sequence[str]


class ReportLine(_Row, frozen=True):
    """A line of a report in one of its styles, or a whole table in the style `table`."""

    text: str
    style: str
    indent: int


class PngLimits(_Row, frozen=True):
    scale: float
    smallest_scale: float
    longest_side: int
    most_pixels: int


class Look(_Row, frozen=True):
    """How a page is painted. Each of its `colours` is `light/dark`."""

    theme: Literal["light", "dark", "system"]
    colours: dict[str, str]
    font: dict[str, str]
    edge_width: str
    dashes: str
    png: PngLimits
    arrowheads: Sequence[Shape]


class Tables(_Row, frozen=True):
    """The rows that the graphs of a page share."""

    sources: Table[str] = field(default_factory=Table)
    roles: Table[Sequence[str]] = field(default_factory=Table)
    facts: Table[Sequence[Fact]] = field(default_factory=Table)
    scopes: Columns[Scope] = field(default_factory=lambda: Columns(Scope))
    types: Columns[Type] = field(default_factory=lambda: Columns(Type))
    values: Columns[ValueRow] = field(default_factory=lambda: Columns(ValueRow))
    ops: Columns[OpRow] = field(default_factory=lambda: Columns(OpRow))
    sizes: Columns[SizeRow] = field(default_factory=lambda: Columns(SizeRow))
    drawings: Table[Sequence[Shape]] = field(default_factory=Table)
    renderings: Columns[RenderedCard] = field(default_factory=lambda: Columns(RenderedCard))
    edge_looks: Columns[EdgeLook] = field(default_factory=lambda: Columns(EdgeLook))
    plans: Table[PlanData] = field(default_factory=Table)
    levels: Columns[LevelRow] = field(default_factory=lambda: Columns(LevelRow))
    copies: list[CopiesData] = field(default_factory=list)
    boxes: Columns[BoxRow] = field(default_factory=lambda: Columns(BoxRow))


class Layer(_Row, frozen=True):
    category: str
    colour: str
    heights: Sequence[int]


class Stretch(_Row, frozen=True):
    phase: str
    start: int
    end: int


class Life(_Row, frozen=True):
    """The id of an op, and the moments from `start` and before `end` in which a result exists."""

    op: int
    start: int
    end: int


class TimelineData(_Row, frozen=True):
    """Memory over a run, with a caption for each of its moments."""

    captions: Sequence[str]
    layers: Sequence[Layer]
    stretches: Sequence[Stretch]
    lives: Sequence[Life]
    peak: int
    peak_op: int


class PayloadData(_Row, frozen=True):
    """A page. `title` is the one that the user gave, and `stem` names the files saved from it.

    `report` has what the terminal says besides the graphs and their `comparisons`.
    """

    title: str
    stem: str
    look: Look
    tables: Tables
    graphs: Sequence[GraphData]
    comparisons: Sequence[ComparisonData]
    series: SeriesData | None
    report: Sequence[ReportLine]
    timeline: TimelineData | None
