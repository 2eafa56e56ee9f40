"""The numbers that a page shows beside its graph: a measure of its groups, and values' ranges."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from opscope.scene.cards.card import line_text
from opscope.scene.scene import Box, Scene
from opscope.scene.theme import LIGHT_AND_DARK
from opscope.writers.html import schema
from opscope.writers.html.model_rows import ModelRows

if TYPE_CHECKING:
    from opscope.running.findings import Statistics
    from opscope.scene.heat.scale import Heat


def measure_data(heat: "Heat", scene: Scene) -> schema.MeasureData:
    sums: dict[Box | None, float] = dict.fromkeys((None, *scene.boxes), 0)
    for box in reversed(scene.boxes):
        if box.children is None:
            ops = (int(box.id), *box.hidden) if box.kind == "op" else box.hidden
            sums[box] = sum(heat.numbers.get(id, 0) for id in ops)
        sums[box.parent] += sums[box]
    sums[None] = heat.total  # a function's ops also count at each of its calls
    amounts = [sums[None], *(sums[box] if box.children else 0 for box in scene.boxes)]
    scale = [
        schema.Swatch(line_text(card.head), LIGHT_AND_DARK.tones[card.tone].fill)
        for card in heat.legend().swatches
    ]
    texts = [heat.text(amount) if amount else "" for amount in amounts]
    return schema.MeasureData(heat.name, heat.title, scale, amounts, texts)


def range_rows(statistics: Mapping[int, "Statistics"], rows: ModelRows) -> list[schema.RangeRow]:
    return [
        schema.RangeRow(rows.values[id], _facts(numbers), numbers.histogram)
        for id, numbers in statistics.items()
        if id in rows.values
    ]


def _facts(numbers: "Statistics") -> list[schema.Fact]:
    is_finite = numbers.least is not None
    facts = {
        "range": is_finite and f"{numbers.least:.4g} to {numbers.greatest:.4g}",
        "mean": is_finite and f"{numbers.mean:.4g}",
        "NaN": numbers.nan and f"{numbers.nan:,}",
        "infinite": numbers.infinite and f"{numbers.infinite:,}",
        "error": numbers.error is not None and f"{numbers.error:.2g} relative",
        "its own": numbers.own_error is not None and f"{numbers.own_error:.2g} relative",
    }
    return [schema.Fact(name, text) for name, text in facts.items() if isinstance(text, str)]
