"""A reduction as a report and as JSON."""

import json
from collections.abc import Iterator

from opscope.running.reducing.commands import Command
from opscope.running.reducing.reduction import Reduced
from opscope.running.wiring import Wiring
from opscope.support.words import plural, quoted, shorten, some
from opscope.writers.reports import document
from opscope.writers.reports.diff_report import node_data
from opscope.writers.reports.document import DIM, Block, Column, Line, Span, Table

_MOST_OPS, _LONGEST_MESSAGE = 20, 300


class ReduceReport:
    def __init__(self, wiring: Wiring, found: Reduced, command: Command | None) -> None:
        self._wiring, self._found, self._command = wiring, found, command

    @property
    def headline(self) -> str:
        found, before = self._found, plural(len(self._wiring.ops), "op")
        return f"reduced {before} to {len(found.ops):,} in {found.tries:,} tries"

    @property
    def notes(self) -> list[str]:
        found, command, notes = self._found, self._command, []
        if found.has_always_failed and self._wiring.ops[1:]:
            notes.append("every candidate failed, so check that it does not fail on any model")
        if found.is_flaky:
            notes.append("it fails only sometimes, so each candidate that passed was run again")
        elif found.keeps_sizes_open:
            notes.append("it did not fail with fixed sizes, so open ones are kept")
        if command and not command.match:
            first, last = map(command.message, (command.failures[0], command.failures[-1]))
            if first != last:
                was = quoted(shorten(first, _LONGEST_MESSAGE))
                notes.append(
                    f"the output first ended in {was}; if that is another bug, give --match"
                )
        left = {op.id for op in found.ops}
        made = {id for op in found.ops for id in self._wiring.needs[op.id]}
        behind = {op.id for op in self._wiring.behind(made)} - left
        if unrun := [op.op for op in found.unrun if op.id in behind]:
            notes.append(f"its inputs rest on made-up results of {some(unrun)}, which did not run")
        return notes

    def blocks(self) -> Iterator[Block]:
        found, model = self._found, self._wiring.model
        yield document.heading(self.headline, document.GREEN)
        rows: list[list[document.Words]] = [
            [op.op, op.name, Span(op.source or model.scope_path(op.scope or 0), DIM)]
            for op in found.ops[:_MOST_OPS]
        ]
        yield Table([Column(), Column(), Column()], [*rows], 3)
        if more := len(found.ops[_MOST_OPS:]):
            yield Line(Span(plural(more, "more op"), DIM), 3)
        if command := self._command:
            yield Line(f"this still {command.failures[-1]}:")
            yield Line(command.line_for(found.paths[0]), 3)
            if message := command.message(command.failures[-1]):
                yield Line(Span(shorten(message, _LONGEST_MESSAGE), DIM), 3)
        yield from (Line(Span(it, document.YELLOW)) for it in self.notes)

    def json(self) -> str:
        found, command = self._found, self._command
        data = {
            "summary": self.headline,
            "ops": [node_data(self._wiring.model, op) for op in found.ops],
            "ops_before": len(self._wiring.ops),
            "tries": found.tries,
            "flaky": found.is_flaky,
            "failure": command and str(command.failures[-1]),
            "message": command and command.message(command.failures[-1]),
            "files": [*map(str, found.paths)],
            "notes": self.notes,
        }
        return json.dumps(data) + "\n"
