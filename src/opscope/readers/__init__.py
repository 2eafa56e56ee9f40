"""Files in, models out. No reader imports its framework, unpickles, or loads weights."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from opscope.ir import Builder, Model
from opscope.readers import reading, recognition, registry
from opscope.readers.blocks import Trace
from opscope.readers.completion import completed, pin
from opscope.readers.input import logs
from opscope.readers.input.options import ReadOptions, TraceMode
from opscope.readers.input.source import opened
from opscope.support import collector
from opscope.support.errors import OpscopeError, warn
from opscope.support.phases import phase


def load(
    source: object,
    *,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    trace: TraceMode | None = None,
    backward: bool = False,
    input_format: str | None = None,
    step: int | str | None = None,
    dims: Mapping[str, int] | None = None,
) -> Model:
    """Read a model from a file or from a framework's own object.

    Args:
        source: A path ("-" is standard input), bytes, a binary file, or a live object.
        args: Example inputs with which to trace a module, a layer, a cell or a function.
        kwargs: Example inputs by keyword.
        trace: How to trace PyTorch code: with "export", or by running it once with "eager". The
            default is export where that works. A run has only the branches that it took.
        backward: Whether to run the backward pass too, and mark the tensors saved for it.
        input_format: The name of the file's format. By default it is detected, also inside gzip.
        step: The dump to read from a log, by its number or its pass. The default is the last.
        dims: Numbers for symbolic sizes, by name, such as `{"batch": 1}`.

    Returns:
        The model, without the contents of its large weights.

    Raises:
        OpscopeError: The source is missing, damaged, or in no format that opscope reads.

    Example:
        `opscope.load("model.onnx")`, or `opscope.load(module, args=(x,))`.
    """
    return load_with(source, ReadOptions(args, kwargs, trace, backward, input_format, step, dims))


def load_with(source: object, options: ReadOptions) -> Model:
    """Read a model as `load` does."""
    model = read(source, options)
    options.check_honoured_by(model)
    return model


@phase("reading")
def read(source: object, options: ReadOptions) -> Model:
    """Read one of several models, of which only some may be live programs."""
    options.check()
    is_named = isinstance(source, str | os.PathLike | bytes | bytearray)
    if isinstance(source, Model | Trace):
        model = source if isinstance(source, Model) else source.model
    elif isinstance(source, Builder):
        model = completed(source.build())
    elif not is_named and (converter := recognition.converter_for(source, options)):
        model = completed(converter(source, options))
    else:
        model = _from_file(source, options)
    return pin(model, options.dims) if options.dims else model


def from_live_object(thing: object, options: ReadOptions) -> Model | None:
    """Return the model of a framework's own object, or None if it is no graph that we know."""
    converter = recognition.converter_for(thing)
    return completed(converter(thing, options)) if converter else None


def _from_file(given: object, options: ReadOptions) -> Model:
    forced = registry.named(options.input_format) if options.input_format else None
    if isinstance(given, str) and given == "-":
        given = sys.stdin.buffer
    elif isinstance(given, str | os.PathLike) and Path(given).is_dir():
        given = recognition.main_file(Path(given), forced) or given
    with opened(given) as file, collector.paused():
        file.hashing = options.hashing
        contents = recognition.identify(file, forced)
        if isinstance(contents, list):
            entry = _chosen(contents, options.step, file.name)
            return reading.read_entry(entry, file.name, options.hashing)
        if options.step not in (None, 0, "0"):
            raise OpscopeError("holds one graph, not a log of passes, so its only --step is 0")
        return reading.read_file(contents, file)


def _chosen(dumps: list[logs.Entry], step: int | str | None, log: str) -> logs.Entry:
    if step is not None:
        return dumps[logs.pick([dump.name for dump in dumps], step)]
    if len(dumps) > 1:
        which = dumps[-1].title and f", {dumps[-1].title}"
        warn(f"{log} holds {len(dumps)} dumps; reading the last{which} (--step picks another)")
    return dumps[-1]
