"""Files in, models out. No reader imports its framework, unpickles, or loads weights."""

import os
import sys
from typing import BinaryIO

from opscope import collector
from opscope.errors import OpscopeError
from opscope.ir import Builder, Model
from opscope.readers import refusals, registry
from opscope.readers.source import Source, opened

Loadable = str | os.PathLike[str] | bytes | bytearray | BinaryIO | Model | Builder


def load(source: Loadable, *, input_format: str | None = None) -> Model:
    """Read a model from a path ("-" is standard input), bytes, or a file open for binary reading.

    The format is detected from the content, also inside gzip, unless `input_format` names it.
    """
    if isinstance(source, Model):
        return source
    if isinstance(source, Builder):
        return source.build()
    if source == "-":
        source = sys.stdin.buffer
    forced = registry.named(input_format) if input_format else None
    with opened(source) as file, collector.paused():
        return (forced or _detect(file)).read(file)


def _detect(source: Source) -> registry.Reader:
    for reader in registry.readers():
        if reader.detect(source):
            return reader
    raise OpscopeError(
        refusals.explain(source.name, source.head, source.zip_members())
        or f"not a graph in a format that opscope reads ({', '.join(registry.names())}); "
        "if it is one, name it with --input-format"
    )
