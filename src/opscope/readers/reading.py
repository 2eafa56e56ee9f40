"""Runs a format's reader, and tells bad input from a reader's own bugs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec.structs import replace

from opscope.ir import Model
from opscope.readers import registry
from opscope.readers.completion import completed
from opscope.readers.descriptor import Format, Unshaped
from opscope.readers.input import captured
from opscope.readers.input.live import noting_unread
from opscope.readers.input.logs import Entry
from opscope.readers.input.source import Hashing, Source
from opscope.support.errors import OpscopeError, ReaderBugError, TextError, one_line, warn


def read_file(format: Format, source: Source, first_line: int = 1) -> Model:
    """Return the model in a file. `first_line` is its place in a log that it was cut from."""
    assert format.reader
    with naming_bugs(format):
        model = completed(_read_up_to_other_output(format, source, first_line))
        if source.hashing == "everything" and format.reader.digests:
            model = with_digests(model, format.reader.digests(source))
    if source.hashing == "everything":
        lacks = format.without_weights and lacks_weights(model)
        model = noting_unread(model, source.unread + ([format.without_weights] if lacks else []))
    elif source.unread and source.hashing == "constants":
        warn(f"the contents of some constants are unknown: {source.unread[0]}")
    return model


def read_entry(entry: Entry, log: str, hashing: Hashing = "constants") -> Model:
    """Return the model in one dump of a log. Errors give their places in that log."""
    if entry.follows_noise:
        warn(f"{log}: the graph starts in line {entry.line}; what is before it is skipped")
    source = Source.of_text(log, entry.text)
    source.hashing = hashing
    try:
        model = read_file(registry.named(entry.format), source, entry.line)
    except TextError as error:
        raise TextError(*entry.place_in_log(error.line, error.column), error.cause) from None
    return completed(entry.annotate(model)) if entry.annotate else model


@contextmanager
def naming_bugs(format: Format) -> Iterator[None]:
    """Report any exception that a reader does not raise on purpose as the fault of its code."""
    try:
        yield
    except (OpscopeError, OSError, MemoryError, Warning):
        raise
    except Exception as error:
        whose = "opscope's" if format in registry.built_in() else "the third-party"
        raise ReaderBugError(
            f"a bug in {whose} {format.name} reader ({one_line(error)}); "
            "please report it, with the file if you can"
        ) from error


def _read_up_to_other_output(format: Format, source: Source, first_line: int) -> Model | Unshaped:
    assert format.reader
    try:
        return format.reader.read(source)
    except OpscopeError as error:
        if not format.printout or format.printout.own_lines is None:
            raise
        graph = captured.before_other_output(source.text(), format.printout.own_lines)
        if graph is None:
            raise
        try:
            model = format.reader.read(source.holding(graph.encode()))
        except OpscopeError:
            raise error from None
    last_line = first_line + graph.count("\n")
    warn(f"{source.name}: the graph ends in line {last_line}; what is after it is skipped")
    return model


def with_digests(model: Model, digests: Mapping[str, str]) -> Model:
    """Return the model with these hashes on the values of these names."""
    named = (value for value in model.values.values() if value.name in digests)
    hashed = {value.id: replace(value, digest=digests[value.name]) for value in named}
    return replace(model, values=model.values | hashed)


def lacks_weights(model: Model) -> bool:
    """Return whether the contents of one of the model's weights are unknown."""
    return any(
        value.kind == "weight" and value.data is None and not value.digest
        for value in model.values.values()
    )
