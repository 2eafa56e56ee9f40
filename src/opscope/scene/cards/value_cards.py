"""The pills of inputs and outputs, and the tags that stand in for long edges."""

from collections.abc import Sequence
from typing import Literal

from opscope.ir import Value
from opscope.ir.literals import data_text
from opscope.scene.cards.card import HEAD_SIZE, LABEL_SIZE, Card, Line, Span, fit
from opscope.scene.cards.labels import LONGEST_VALUE, Labels
from opscope.scene.cards.numbering import joint_name
from opscope.support.words import ELLIPSIS

End = Literal["input", "output"]

_NAMES_IN_A_LINE = 4


def pill(values: Sequence[Value], end: End, labels: Labels) -> Card:
    """Return the pill of a value, or of several that differ only by a number in their names."""
    value = values[0]
    head: Line = (Span(fit(value.name), "text", HEAD_SIZE - 0.5, not value.cut),)
    if len(values) > 1:
        names = joint_name([it.name for it in values], 28)
        count = Span(f"  ×{len(values):,}", "accent", HEAD_SIZE, True)
        head = (head[0]._replace(text=names), count)
    facts = [labels.pill_type(value)] if value.type else []
    if value.data is not None and len(text := data_text(value.data, value.type)) <= LONGEST_VALUE:
        facts.append(f"= {fit(text)}")
    if value.cut:
        facts.append(f"cut {'from' if end == 'input' else 'to'} {fit(value.cut)}")
    if value.kind in ("weight", "constant") and end == "input":
        facts.append(value.kind)
    undefined = value.kind == "undefined"
    if undefined:
        facts.append("undefined")
    return Card(
        "pill",
        "broken" if undefined else end,
        head,
        tuple((Span(fact, "muted"),) for fact in facts),
        dashed=undefined or bool(value.cut),
        stacked=len(values) > 1,
    )


def merged_pill(values: Sequence[Value], count: int, end: End) -> Card:
    """Return the one pill for all the `count` inputs, or outputs, of a graph."""
    names = ", ".join(fit(value.name, 20) for value in values[:2])
    head = (Span(f"{count:,} {end}s", "text", HEAD_SIZE - 0.5, True),)
    return Card("pill", end, head, ((Span(f"{names}, {ELLIPSIS}", "muted"),),), stacked=True)


def tag(name: str, uses: int = 0) -> Card:
    """Return a tag's card. The one at the producer's end says how many others there are."""
    head: Line = (Span(name, "text", LABEL_SIZE),)
    if uses > 1:
        head += (Span(f" → {uses:,}", "muted", LABEL_SIZE),)
    return Card("tag", "tag", head)


def tag_list(names: list[str]) -> Card:
    """Return the card of one tag that stands for several."""
    lines = (names[at : at + _NAMES_IN_A_LINE] for at in range(0, len(names), _NAMES_IN_A_LINE))
    rows = tuple((Span(", ".join(line), "text", LABEL_SIZE),) for line in lines)
    return Card("tag", "tag", (Span(f"{len(names):,} values", "muted", LABEL_SIZE),), rows)
