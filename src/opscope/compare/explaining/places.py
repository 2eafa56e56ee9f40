"""Says briefly where ops are: `layers.{0..31}/attention/{q_proj,k_proj}`."""

import re
from collections.abc import Callable

from opscope.compare.result import Comparison
from opscope.ir import Model, Node
from opscope.support.words import ELLIPSIS

_MOST_PLACES = 3
_MOST_NUMBERS = 8
_MOST_NAMES = 4
_NUMBER = re.compile(r"(\d{1,18})")

_Parts = tuple[str, ...]


class Places:
    def __init__(self, comparison: Comparison) -> None:
        self._models = comparison.old, comparison.new
        scopes = {node.scope for node in comparison.old.nodes.values()} - {None, 0}
        self._everywhere = _shared_path(comparison.old, scopes) if len(scopes) > 1 else ""

    def of(self, occurrences: list[tuple[list[Node], bool]]) -> str:
        """Name the occurrences by their scopes below the model's own, or else by an op's name."""
        places = []
        for nodes, is_new in occurrences:
            path = _shared_path(self._models[is_new], {node.scope for node in nodes} - {None})
            path = path.removeprefix(f"{self._everywhere}/")
            results = (
                self._models[is_new].values[id] for id in nodes[-1].results if id is not None
            )
            places.append(path or nodes[-1].name or next((value.name for value in results), ""))
        merged = with_braces(list(dict.fromkeys(places)))
        more = f" and {len(merged) - _MOST_PLACES:,} more" if len(merged) > _MOST_PLACES else ""
        return ", ".join(merged[:_MOST_PLACES]) + more


def with_braces(places: list[str]) -> list[str]:
    """Merge places into braces that a shell would expand to exactly those places."""
    rows = [tuple(_NUMBER.split(place, _MOST_NUMBERS)) for place in places]
    for at in range(1, max(map(len, rows), default=0), 2):
        rows = _merged(rows, at, _numbers)
    halves = ("".join(row).rpartition("/") for row in rows)
    rows = [(folder + slash, name) if slash else (name,) for folder, slash, name in halves]
    return ["".join(row) for row in _merged(rows, 1, lambda names: _listed(names, _MOST_NAMES))]


def _merged(rows: list[_Parts], at: int, join: Callable[[list[str]], str]) -> list[_Parts]:
    """Merge the rows that differ only in this part."""
    alike: dict[tuple[_Parts, _Parts, int], list[str]] = {}
    for row in rows:
        alike.setdefault((row[:at], row[at + 1 :], len(row)), []).extend(row[at : at + 1])
    return [
        (*before, *(parts if len(parts) < 2 else [f"{{{join(parts)}}}"]), *after)
        for (before, after, _), parts in alike.items()
    ]


def _numbers(texts: list[str]) -> str:
    texts = sorted(texts, key=int)
    unbroken = len(texts) > 3 and int(texts[-1]) - int(texts[0]) == len(texts) - 1
    return f"{texts[0]}..{texts[-1]}" if unbroken else _listed(texts, _MOST_NUMBERS)


def _listed(texts: list[str], most: int) -> str:
    return ",".join([*texts[:most], *([ELLIPSIS] if len(texts) > most else [])])


def _shared_path(model: Model, scopes: set[int | None]) -> str:
    return model.scope_path(model.common_scope(scopes))
