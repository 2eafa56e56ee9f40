"""Words for what varies between the near copies that one block stands for."""

from collections.abc import Iterator

from msgspec.structs import replace

from opscope.analysis.hierarchy.variations import Column, Variations, is_a_series
from opscope.ir import Node, TensorType, Type
from opscope.ir.literals import attribute_text
from opscope.scene.cards.card import Line, Span, fit
from opscope.support.words import ELLIPSIS

_LONGEST_SERIES_SPELLED = 4
_MOST_ROWS = 4
_SIZE = "size"


def listed(column: Column) -> str:
    """Return `1, 3, 9`, or for a long series `64, 96, 128 … 224`."""
    texts = list(map(attribute_text, column))
    if len(texts) > _LONGEST_SERIES_SPELLED and is_a_series(column):
        return f"{', '.join(texts[:3])} {ELLIPSIS} {texts[-1]}"
    return ", ".join(texts)


def varying_row(name: str, column: Column) -> Line:
    return Span(f"{fit(name, 28)} = ", "muted"), Span(listed(column), "accent")


def varying_type(type: Type | None, shapes: Column) -> Type | None:
    """Return a type in which each size that varies is the list of them all."""
    if not isinstance(type, TensorType):
        return type
    axes = zip(*shapes, strict=True)
    shape = [it[0] if None in it or len(set(it)) == 1 else listed(it) for it in axes]
    return replace(type, shape=tuple(shape))


def varying_rows(variations: Variations, ops: list[Node]) -> list[Line]:
    """Return the rows of a closed card that holds these ops."""
    found = dict.fromkeys(_varying_in(variations, ops))
    settings = [column for name, column in found if name != _SIZE]
    rows = [varying_row(name, it) for name, it in found if name != _SIZE or it not in settings]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - 1 :] = [
            (Span(f"{ELLIPSIS} {len(rows) - _MOST_ROWS + 1:,} more vary", "muted"),)
        ]
    return rows


def _varying_in(variations: Variations, ops: list[Node]) -> Iterator[tuple[str, Column]]:
    """Yield what varies in these ops: their settings, and then their sizes."""
    for op in ops:
        yield from variations.settings.get(op.id, {}).items()
        for position, id in enumerate(op.operands):
            if id in variations.constants:
                yield op.role(position), variations.constants[id]
    columns = (variations.shapes.get(id or 0, ()) for op in ops for id in op.operands + op.results)
    for shapes in columns:
        yield from (
            (_SIZE, it) for it in zip(*shapes, strict=True) if None not in it and len(set(it)) > 1
        )
