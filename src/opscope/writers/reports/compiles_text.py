"""The frames that a run compiled, with their graph breaks and recompiles, as text."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from opscope.readers.input.compiles import Compile
from opscope.support.words import plural, shorten
from opscope.writers.reports.document import (
    DIM,
    YELLOW,
    Line,
    Span,
    heading,
)

_MOST_COMPILES = 12
_LONGEST_REASON = 160


def lines(compiles: Sequence[Compile], full: bool) -> Iterator[Line]:
    def reason(text: str) -> str:
        return text if full else shorten(text, _LONGEST_REASON)

    def at(source: str) -> str:
        return source and f" at {source if full else PurePath(source).name}"

    names = {one.id: one.graph or f"[{one.id}]" for one in compiles}
    again = sum(one.recompiles is not None for one in compiles)
    breaks = len({it for one in compiles for it in one.breaks})
    counts = f"{plural(breaks, 'graph break')} and {plural(again, 'recompile')}"
    yield heading(f"{plural(len(compiles) - again, 'frame')} compiled, with {counts}")
    shown = compiles if full else compiles[:_MOST_COMPILES]
    width = max(len(names[one.id]) for one in shown)
    for one in shown:
        facts = [
            f"{one.function}{at(one.source)}" if one.function else "unfinished",
            one.resumes and f"resumes after {names.get(one.resumes, one.resumes)}",
            not one.graph and "no graph",
        ]
        said = ", ".join(it for it in facts if isinstance(it, str))
        yield Line(f"{names[one.id]:{width}}  {said}", 2)
        notes = [f"breaks{at(it.source)}: {reason(it.reason)}" for it in one.breaks]
        if one.recompiles:
            why = f": {reason(one.recompile_reason)}" if one.recompile_reason else ""
            notes.insert(0, f"recompiles {names.get(one.recompiles, one.recompiles)}{why}")
        if one.failure:
            notes.append(f"gave up: {reason(one.failure)}")
        yield from (Line(Span(note, YELLOW), width + 6) for note in notes)
    if more := len(compiles) - len(shown):
        yield Line(Span(f"and {more:,} more; see --full", DIM), 2)
