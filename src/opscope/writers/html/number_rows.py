"""The numbers that a page shows beside its graph: a measure of its groups, and values' ranges."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from opscope.measure.units import share_text
from opscope.scene.cards.card import line_text
from opscope.scene.heat.amounts import Amount
from opscope.scene.heat.cards import amount_text
from opscope.scene.pipeline import Foldable
from opscope.scene.theme import LIGHT_AND_DARK
from opscope.writers.html import schema
from opscope.writers.html.model_rows import ModelRows

if TYPE_CHECKING:
    from opscope.running.findings import Statistics
    from opscope.scene.heat.scale import Heat


def measure_data(heat: "Heat", foldable: Foldable, rows: ModelRows) -> schema.MeasureData:
    figures = (foldable.figures.get(box) for box in foldable.scene.boxes)
    amounts = [
        Amount(heat.total, bool(heat.unknown)),
        *(it.heat if it else Amount() for it in figures),
    ]
    scale = [
        schema.Swatch(line_text(card.head), LIGHT_AND_DARK.tones[card.tone].fill)
        for card in heat.legend().swatches
    ]
    of_ops = {id: Amount(heat.numbers.get(id, 0), id in heat.unknown) for id in rows.ops}
    ranked = sorted(
        (id for id, it in of_ops.items() if it != Amount()), key=lambda id: -abs(of_ops[id].number)
    )

    @cache
    def with_share(amount: Amount) -> str:
        share = f" · {share_text(heat.share(amount.number))}" if amount.number else ""
        return amount_text(heat, amount) + share

    return schema.MeasureData(
        heat.name,
        heat.title,
        scale,
        [amount.number for amount in amounts],
        [amount_text(heat, amount) for amount in amounts],
        [rows.ops[id] for id in ranked],
        [with_share(of_ops[id]) for id in ranked],
    )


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
        "own error": numbers.own_error is not None and f"{numbers.own_error:.2g}",
        "with what it inherits": numbers.error is not None and f"{numbers.error:.2g}",
    }
    return [schema.Fact(name, text) for name, text in facts.items() if isinstance(text, str)]
