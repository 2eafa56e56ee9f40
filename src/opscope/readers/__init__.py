"""Files in, models out. No reader imports its framework, unpickles, or loads weights."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from opscope import collector
from opscope.errors import OpscopeError
from opscope.ir import Builder, Model
from opscope.readers import live, refusals, registry
from opscope.readers.source import Source, opened


def load(
    source: object,
    *,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    input_format: str | None = None,
) -> Model:
    """Read a model from a path ("-" is standard input), bytes, a binary file, or a live object.

    A file's format is detected from its content, also inside gzip, unless `input_format` names it.
    A module, layer or cell is traced with the example inputs in `args` and `kwargs`.
    """
    if isinstance(source, Model):
        return source
    if isinstance(source, Builder):
        return source.build()
    if model := live.convert(source, live.Example(args, kwargs)):
        return model
    if isinstance(source, str) and source == "-":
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
