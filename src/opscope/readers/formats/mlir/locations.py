"""Names and source lines, from `loc(...)` and the aliases that it leads through."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct

from opscope.readers.common import printed
from opscope.support.scanner import STRING

_PART = re.compile(rf"({STRING})(?::(\d+))?|(#[\w$.\-]+)|callsite")
_ALIAS = re.compile(r"#loc\d*")
_FRAME = re.compile(r'loc\("([\w.<>]+)(?<!sharding_constraint)"\(#loc\d*\)\)')
_LABEL = re.compile(rf"loc\({STRING}\)")


class Location(Struct, frozen=True, gc=False):
    name: str = ""

    source: str = ""
    """The innermost `file:line`."""

    is_label: bool = False
    """Whether it is nothing but a name, as JAX gives to an argument."""


_NOWHERE = Location()


class Locations:
    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self._known: dict[str, Location] = {"": _NOWHERE}
        self.missing: dict[str, None] = {}
        """The aliases that are used but not defined."""

    def of(self, text: str) -> Location:
        if (known := self._known.get(text)) is None:
            is_alias = text.startswith("loc(#") and text[4:-1] in self._aliases
            written = self._aliases[text[4:-1]] if is_alias else text
            known = self._known.get(written) or self._followed(written)
        return known

    def outside_helpers(self, text: str) -> str:
        """Return the innermost `file:line` in a function that does more than one thing."""
        pending, seen = _ALIAS.findall(text)[::-1], set()
        while pending:
            written = self._aliases.get(alias := pending.pop(), "")
            if (frame := _FRAME.fullmatch(written)) and self._places_in[frame[1]] > 1:
                return self.of(written).source
            if not (frame or alias in seen):
                pending += _ALIAS.findall(written)[::-1]
            seen.add(alias)
        return self.of(text).source

    @cached_property
    def _places_in(self) -> Counter[str]:
        frames = filter(None, map(_FRAME.fullmatch, self._aliases.values()))
        return Counter(it[1] for it in frames)

    def _followed(self, text: str) -> Location:
        """Work out a location, after those that it refers to."""
        known, aliases = self._known, self._aliases
        pending = [text]
        entered: dict[str, list[tuple[str, str, str]]] = {}
        while text not in known:
            top = pending[-1]
            if top not in known and top not in entered:
                entered[top] = _PART.findall(top)
                for _, _, alias in entered[top]:
                    if (inner := aliases.get(alias, "")) not in known and inner not in entered:
                        pending.append(inner)
            elif pending.pop() not in known:
                known[top] = self._combine(top, entered[top])
        return known[text]

    def _combine(self, text: str, parts: list[tuple[str, str, str]]) -> Location:
        """Return one location for its parts. Call sites name functions, and `add:` an op type."""
        name, source, is_label, naming = "", "", bool(_LABEL.fullmatch(text)), True
        for string, line, alias in parts:
            if alias:
                if alias not in self._aliases and alias.startswith("#loc"):
                    self.missing[alias] = None
                inner = self._known.get(self._aliases.get(alias, ""), _NOWHERE)
                is_label = inner.is_label and text == f"loc({alias})"
            elif string:
                said = printed.unescaped(string[1:-1], 16)
                inner = Location("", f"{said}:{line}") if line else Location(said)
            else:
                inner, naming = _NOWHERE, False
            if naming and not inner.name.endswith(":"):
                name = name or inner.name
            source = source or inner.source
        return Location(name, source, is_label)
