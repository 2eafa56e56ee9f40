"""The descriptor of a runtime, and the files of models that it runs."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from opscope.analysis.flow import Flow
from opscope.readers import companions
from opscope.readers.input.source import opened
from opscope.running.engine import Engine, Settings
from opscope.running.forms import Form
from opscope.running.runnable import Runnable


class ModelFile(Runnable):
    """A model as a path that a child can open again, or else as bytes."""

    def __init__(self, flow: Flow, name: str, content: str | bytes) -> None:
        super().__init__(flow, name)
        self.content = content
        self.forms: Mapping[int, Form] = {}
        """How the file holds those values that the rest of opscope sees otherwise."""

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """Yield a path that a runtime can open, which it cannot a stream or a gzipped file."""
        with opened(self.content) as source:
            is_as_it_lies = getattr(source.stream(), "name", None) == source.name
        if is_as_it_lies:
            yield Path(source.name)
            return
        with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
            path = Path(folder, Path(source.name.removesuffix(".gz")).name).with_suffix(self.suffix)
            with opened(self.content) as source, path.open("wb") as file:
                shutil.copyfileobj(source.stream(), file)
            named = companions.of_file(Path(self.content)) if isinstance(self.content, str) else ()
            for it in (it for it in named if it.parent == source.folder and it.is_file()):
                shutil.copy(it, folder)
            yield path


class Runtime(NamedTuple):
    """One way to run models. It is cheap to import."""

    name: str
    formats: tuple[str, ...]
    """The formats that it runs. The first is its own, for which it is the reference."""
    model_file: type[ModelFile]
    """A file in its own format."""
    engine: Callable[[Settings], Engine]
