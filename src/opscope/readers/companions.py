"""The files that go with a model, such as those that hold its weights."""

from contextlib import suppress
from pathlib import Path

from opscope.readers import recognition, registry
from opscope.readers.input.source import opened
from opscope.readers.reading import naming_bugs
from opscope.support.errors import OpscopeError, collecting_warnings


def of_file(path: Path) -> list[Path]:
    """Return the files that a model names. For a broken one, reading it will say what is wrong."""
    if not path.is_file():  # a pipe can be read only once
        return []
    with suppress(OpscopeError), collecting_warnings([]), opened(path) as source:
        format = recognition.detected(source, registry.of_files())
        if format and format.reader and format.reader.named_files:
            with naming_bugs(format):
                names = sorted(set(format.reader.named_files(source)))
            return [source.folder / name.replace("\\", "/") for name in names if "\0" not in name]
    return []
