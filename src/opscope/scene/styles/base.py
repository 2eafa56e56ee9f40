"""What a style decides, and the rows that several of them share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from itertools import starmap

from msgspec.structs import replace

from opscope.analysis.folding import Folding
from opscope.analysis.hierarchy.tree import Group
from opscope.analysis.idioms import Idiom
from opscope.ir import Graph, Node, Value
from opscope.ir.model import TITLE
from opscope.scene.boxes import Boxes
from opscope.scene.cards import value_cards
from opscope.scene.cards.card import Card, Line, Span, fit
from opscope.scene.cards.distribution import SAID_BY_ROWS
from opscope.scene.cards.labels import Labels, brief_attribute
from opscope.scene.cards.names import telling_name
from opscope.scene.cards.variations import varying_row
from opscope.scene.options import Depth, Detail
from opscope.scene.scene import Edge

_UNLISTED_HEADLINES = 3


class Style(ABC):
    folds = False
    """Whether side computations, bookkeeping, weights and constants fold into cards."""

    nests = True
    """Whether scopes are groups, and a function with one caller opens in place."""

    default_depth: Depth = "all"

    def __init__(self, folding: Folding, detail: Detail, renames: bool = False) -> None:
        """With `renames`, sizes and values may go by other names than the file's."""
        self._renames = renames
        self.folding, self._model, self._detail = folding, folding.model, detail
        self.labels = Labels(folding.flow, shortens_sizes=renames)

    @abstractmethod
    def op_card(self, node: Node, outer_scope: int) -> Card: ...

    def idiom_card(self, idiom: Idiom, scope: int, outer_scope: int) -> Card:
        raise NotImplementedError  # only a style that folds has idioms

    def fusion_card(self, fusion: Group, outer_scope: int) -> Card | None:
        """Return a card for a closed fusion, if the style has a better one than for any call."""
        return None

    def value_card(self, value: Value, end: value_cards.End) -> Card:
        named = replace(value, name=self.name_of(value)) if value.kind == "input" else value
        return value_cards.pill([named], end, self.labels)

    def name_of(self, value: Value) -> str:
        return telling_name(self.folding.flow, value) if self._renames else value.name

    def edge_label(self, value: Value, from_pill: bool) -> str:
        """Return the type to write on an edge, unless it leaves a pill that gives it."""
        return "" if from_pill or self._detail == "low" else self.labels.type_of(value)

    def decorate_operand(self, edge: Edge, node: Node, position: int) -> None:  # noqa: B027
        """Label or dash the edge of one operand, if the style does so."""

    def with_callee(self, card: Card, node: Node, function: Graph) -> Card:
        """Return the card of an op whose function is drawn elsewhere."""
        row = Span("calls ", "muted"), Span(fit(function.name), "accent", bold=True)
        return replace(card, rows=(*card.rows, row))

    def finish(self, boxes: Boxes, edges: list[Edge]) -> list[Edge]:
        """Add and remove boxes once all are connected, and return the edges."""
        return edges

    def default_title(self) -> str:
        return self._model.metadata.get(TITLE, "")

    def op_name(self, node: Node) -> str:
        short = self._detail != "full" and self._model.traits_of(node).short_name
        return fit(short or node.op, 48)

    def name_rows(self, node: Node) -> Iterator[Line]:
        if node.name:
            yield (Span(fit(node.name, 48), "muted"),)
        if node.instance:
            yield setting("instance", fit(node.instance))

    def setting_rows(self, node: Node) -> Iterator[Line]:
        """Yield the attributes that matter; in full detail all, and where the op runs."""
        full = self._detail == "full"
        varying = self.labels.variations.settings.get(node.id, {})
        if node.attributes and self._detail != "low":
            names = list(node.attributes) if full else self._headline(node)
            if node.id in self.labels.devices.issued and not full:
                names = [it for it in names if it not in SAID_BY_ROWS]
            yield from attribute_rows(node, [name for name in names if name not in varying])
        yield from starmap(varying_row, varying.items())
        if full:
            facts = {"device": node.device, "strategy": node.strategy}
            yield from (setting(name, fit(fact)) for name, fact in facts.items() if fact)

    def _headline(self, node: Node) -> list[str]:
        """Return the attributes that tell most, and those that make the op opaque."""
        traits = self._model.traits_of(node)
        unknown = [name for name in node.meaning.unknown if name in node.attributes]
        if traits.headline is None:
            return list(dict.fromkeys([*node.attributes][:_UNLISTED_HEADLINES] + unknown))

        def says_something(name: str) -> bool:
            value = node.attributes[name]
            items = value if isinstance(value, tuple) else (value,)
            return any((name, item) not in traits.neutral for item in items)

        listed = [it for it in traits.headline if it in node.attributes and says_something(it)]
        return list(dict.fromkeys(listed + unknown)) if unknown else listed


@lru_cache(maxsize=4096)
def setting(name: str, text: str) -> Line:
    return Span(f"{name} = ", "muted"), Span(text)


def attribute_rows(node: Node, names: list[str]) -> Iterator[Line]:
    for name in names:
        text = brief_attribute(node.attributes[name])
        yield (Span(text),) if name.startswith("#") else setting(fit(name, 28), text)
