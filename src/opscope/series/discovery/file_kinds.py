"""Tells graphs, logs and other files apart, without reading the graphs."""

import sys
from pathlib import Path

from opscope.readers import registry
from opscope.readers.input import logs
from opscope.readers.input.source import opened
from opscope.readers.recognition import identify, main_file, recognize
from opscope.support.errors import OpscopeError, ReaderBugError


class FileClassifier:
    """Looks into files to see whether each is a graph, a log, or neither."""

    def __init__(self, input_format: str | None) -> None:
        self._forced = registry.named(input_format) if input_format else None

    def graph_in(self, path: Path) -> Path | None:
        """Return the file with the graph of a model that is a folder, such as a SavedModel."""
        return main_file(path, self._forced) if path.is_dir() else None

    def contents(self, path: Path) -> list[logs.Entry] | None:
        """Return the dumps of a log, none for a graph, and None for any other file."""
        try:
            with opened(self.graph_in(path) or path) as source:
                found = recognize(source, self._forced)
        except ReaderBugError:
            raise
        except OpscopeError:
            return None
        if isinstance(found, list) and len(found) > 1:  # a lone dump may come with its banner
            return found
        return [] if found else None

    def log_entries(self, path: Path) -> list[logs.Entry]:
        """Return the dumps in the only file given, which may be a pipe and must hold a graph."""
        path = self.graph_in(path) or path
        with opened(sys.stdin.buffer if str(path) == "-" else path) as source:
            found = identify(source, self._forced)
            if isinstance(found, list):
                return found
            if not path.is_file():
                raise OpscopeError("not a log of passes; give single graphs as files")
            return []
