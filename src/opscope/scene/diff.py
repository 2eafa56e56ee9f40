"""The scene of a comparison: each pattern once, before and after, with a little context."""

from msgspec.structs import replace

from opscope.analysis.flow import Flow
from opscope.analysis.folding import Folding, fold
from opscope.analysis.slicing import cut_out
from opscope.compare.explaining import patterns
from opscope.compare.explaining.footnotes import footnotes
from opscope.compare.result import Comparison, Rewrite
from opscope.ir import Node
from opscope.scene.cards.card import HEAD_SIZE, Card, Line, Span, fit
from opscope.scene.options import Options
from opscope.scene.overlays import Highlight, Overlay
from opscope.scene.pipeline import PANEL, compose
from opscope.scene.scene import Box, Edge, Scene, each_box
from opscope.scene.theme import THEMES, Tone
from opscope.support.words import plural

_MOST_PATTERNS = 18
_MOST_CONTEXT = 4
_MOST_OPS_SHOWN_FLAT = 60
_SIGNS: dict[Tone, str] = {"removed": "\N{MINUS SIGN}", "added": "+", "changed": "~"}


def compose_diff(comparison: Comparison, options: Options) -> Scene:
    found = patterns.rewrite_patterns(comparison) + patterns.change_patterns(comparison)
    top: list[Box] = []
    edges: list[Edge] = []
    if lines := patterns.interface_lines(comparison):
        rows = tuple((Span(fit(line, 120)),) for line in lines[:_MOST_PATTERNS])
        card = Card("box", "changed", (Span("inputs and outputs", bold=True),), rows)
        top.append(Box("interface", "note", card, tooltip="\n".join(lines)))
    foldings = [fold(flow) for flow in (comparison.old_flow, comparison.new_flow)] if found else []
    for number, pattern in enumerate(found[:_MOST_PATTERNS], 1):
        frame = Box(f"pattern{number}", "group", Card("frame", "group", _title(pattern)))
        frame.tooltip = "\n".join([pattern.text, pattern.places, *pattern.notes])
        frame.children = []
        for folding, (name, ops, context, tone) in zip(
            foldings, _sides(comparison, pattern), strict=True
        ):
            panel = Box(
                f"{frame.id}.{name}", "group", Card("frame", "group", (Span(name, "muted"),)), frame
            )
            edges += _fill(panel, folding, ops, context, tone, options)
            frame.children.append(panel)
        top.append(frame)
    left_out = len(found[_MOST_PATTERNS:])
    notes = [f"{plural(left_out, 'rarer pattern')} not shown"] if left_out else []
    caption = " · ".join(notes + footnotes(comparison))
    title = fit(options.title or patterns.headline(comparison), 200)
    return Scene(list(each_box(top)), edges, THEMES[options.theme], title, caption)


def _title(pattern: patterns.Pattern) -> Line:
    count = Span(f"{len(pattern.occurrences):,}×  ", "accent", HEAD_SIZE, True)
    return (
        count,
        Span(fit(pattern.text, 90), bold=True),
        Span(f"  {fit(pattern.places, 44)}", "muted"),
    )


def _sides(
    comparison: Comparison, pattern: patterns.Pattern
) -> list[tuple[str, list[Node], set[int], Tone]]:
    """Return each side's name, ops, context and colour. The context is the same surviving ops."""
    first, old, new = pattern.occurrences[0], comparison.old_flow, comparison.new_flow
    tones: tuple[Tone, Tone] = ("changed", "changed")
    if isinstance(first, Rewrite):
        before, after, tones = first.removed, first.added, ("removed", "added")
    else:
        before, after = [first.old], [first.new]
    near_old, near_new = _neighbours(old, before), _neighbours(new, after)
    near = [p for p in comparison.pairs if p.old.id in near_old or p.new.id in near_new]
    near = [pair for pair in near if pair.old.operands][:_MOST_CONTEXT]
    return [
        ("before", before, {pair.old.id for pair in near}, tones[0]),
        ("after", after, {pair.new.id for pair in near}, tones[1]),
    ]


def _neighbours(flow: Flow, ops: list[Node]) -> set[int]:
    made = (id for node in ops for id in node.results if id is not None)
    users = {user.id for id in made for user in flow.users.get(id, ())}
    return users.union(*map(flow.producers, ops)) - {node.id for node in ops}


def _fill(
    panel: Box, folding: Folding, ops: list[Node], context: set[int], tone: Tone, options: Options
) -> list[Edge]:
    """Put the picture of these ops and their context into the panel, and return its edges."""
    highlights = {node.id: Highlight(tone, _SIGNS[tone]) for node in ops}
    part = cut_out(folding, highlights.keys() | context)
    if len(ops) <= _MOST_OPS_SHOWN_FLAT:  # the title says where it is
        part = replace(part, nodes={id: replace(n, scope=None) for id, n in part.nodes.items()})
        options = options._replace(depth="all")
    scene = compose(Flow(part), options, Overlay(highlights, legend=tone, rest="other"), PANEL)

    panel.children = [box for box in scene.boxes if box.parent is None]
    for box in panel.children:
        box.parent = panel
    for box in scene.boxes:
        box.id, box.link = f"{panel.id}.{box.id}", box.link and f"{panel.id}.{box.link}"
    return scene.edges
