"""Tells which format a file, a folder or a live object is in, without reading its graph."""

import re
from collections.abc import Iterable
from pathlib import Path

from opscope.readers import registry
from opscope.readers.descriptor import Converter, Format
from opscope.readers.input import live, refusals
from opscope.readers.input.captured import Capture, has_margins, without_margins
from opscope.readers.input.logs import Entry
from opscope.readers.input.options import ReadOptions
from opscope.readers.input.source import Source
from opscope.readers.reading import naming_bugs
from opscope.support.errors import OpscopeError

Contents = Format | list[Entry]
"""The format of a file that is one graph, or the dumps in a program's output."""

_LONGEST_PREAMBLE = 32 << 20


def identify(source: Source, forced: Format | None) -> Contents:
    """Return what a file holds, or raise an error if it holds no graph."""
    if found := recognize(source, forced):
        return found
    raise OpscopeError(
        "not a graph in a format that opscope reads (docs/inputs.md lists them); "
        "if it is one, name it with --input-format"
    )


def recognize(source: Source, forced: Format | None = None) -> Contents | None:
    """Return what a file holds, or None. A file that is known to be something else is an error."""
    candidates = [forced] if forced else registry.of_files()
    format = detected(source, candidates)
    if format and not format.log:
        return format  # whatever banners its strings quote
    if format is None and not forced and (known := _refusal(source)):
        if dumps := _in_output(source, None, None, logs_only=True):
            return dumps
        raise OpscopeError(known)
    return _in_output(source, format, forced) or format or forced


def main_file(folder: Path, forced: Format | None) -> Path | None:
    """Return the file with the graph of a model that is a folder, or None for another folder."""
    for format in [forced] if forced else registry.of_files():
        if format.main_file and len(found := list(folder.glob(format.main_file))) == 1:
            return found[0]
    return None


def converter_for(thing: object, options: ReadOptions | None = None) -> Converter | None:
    """Return the function that makes a model of a framework's own object, if we know its kind.

    A program that no class gives away counts only with the `example` that a user gave for it.
    """
    formats = list(registry.built_in())
    by_class = {name: it for format in formats for name, it in format.live_classes.items()}
    if known := next((name for name in live.class_names(thing) if name in by_class), None):
        return by_class[known]
    for fits, converter in (format.live_program for format in formats if format.live_program):
        if options and fits(thing, options):
            return converter
    lookalikes = (format.live_lookalike for format in formats if format.live_lookalike)
    return next((converter for fits, converter in lookalikes if fits(thing)), None)


def detected(source: Source, candidates: Iterable[Format]) -> Format | None:
    for format in candidates:
        with naming_bugs(format):
            if format.reader and format.reader.detect(source):
                return format
    return None


def _refusal(source: Source) -> str | None:
    sidecars = {end: why for format in registry.built_in() for end, why in format.sidecars.items()}
    return refusals.explain(source.name, source.head, source.zip_members(), sidecars)


def _in_output(
    source: Source, alone: Format | None, forced: Format | None, *, logs_only: bool = False
) -> list[Entry]:
    """Return the dumps in a program's output. There are none in a file that is just one graph."""
    sample = source.head_text()
    if alone is None and "\0" not in sample:  # a detected log shows what it is near its start
        sample = source.head_text(_LONGEST_PREAMBLE)
    printed = [format for format in registry.built_in() if format.printout]
    first_words = "|".join(format.printout.first_words for format in printed if format.printout)
    is_binary = _is_binary(sample if alone else source.head_text())
    for format in () if is_binary else printed:
        if format.structured_log and re.search(format.structured_log.sign, sample):
            with naming_bugs(format):
                if dumps := format.structured_log.split(source.text()):
                    return dumps
    margins = not is_binary and has_margins(sample, first_words)
    if margins:
        capture = without_margins(source.text(), first_words)
        sample = capture.text[: len(sample)]

    def whole() -> Capture:
        return capture if margins else Capture(source.text())

    logs = [(format, format.log) for format in printed if format.log]
    for format, log in sorted(logs, key=lambda pair: not pair[1].has_banners):
        if (log.has_banners or not is_binary) and re.search(log.sign, sample):
            with naming_bugs(format):
                if dumps := log.split((log_text := whole()).text):
                    return [dump.within(log_text) for dump in dumps]
    if is_binary or logs_only or (alone and not margins):
        return []
    lone = _lone_graph(sample, [format for format in printed if forced in (None, format)])
    if lone is None:
        return []
    format, start = lone
    output = whole()
    before, graph = output.text[:start], output.text[start:]
    line, column = before.count("\n") + 1, start - before.rfind("\n")
    entry = Entry("dump 0", "", format.name, graph, line, column=column)
    return [entry._replace(follows_noise=bool(before.strip())).within(output)]


def _lone_graph(sample: str, formats: list[Format]) -> tuple[Format, int] | None:
    """Return the format and the start of the first graph in a text that is no log."""
    if format := detected(Source.of_text("", sample[: 1 << 16]), formats):
        return format, 0
    starts = [f"({format.printout.first_words})" for format in formats if format.printout]
    found = starts and re.search(rf"(?m)(?:^|[\]:] )(?:{'|'.join(starts)})", sample)
    if not found:
        return None
    group = found.lastindex or 0
    return formats[group - 1], found.start(group)


def _is_binary(sample: str) -> bool:
    """Return whether a sample is of a binary model, which may quote any text."""
    return sample.count("\0") + sample.count("\ufffd") > 1
