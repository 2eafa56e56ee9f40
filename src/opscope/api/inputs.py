"""The files that a result was made from, which no output may replace."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opscope.readers import companions, registry
from opscope.readers.recognition import main_file
from opscope.support.errors import OpscopeError

FILE_OPTIONS = "heat", "profile", "optimized", "inputs"
"""The options of pictures and reports that may name a further input."""

_STDIN = 0
_STARTS_OF_PICTURES = b"<svg xmlns=", b"<!doctype html>", b"\x89png\r\n", b"%pdf-"
_Identity = tuple[int, int]


class Inputs(NamedTuple):
    """Some input files, by absolute path or descriptor, and some folders of dumps."""

    files: tuple[Path | int, ...] = ()
    dump_folders: tuple[Path, ...] = ()

    def protect_from(self, outputs: Iterable[Path]) -> None:
        """Raise an error if one of these is an input, under any name or through any link."""
        existing = {identity: path for path in outputs if (identity := _identity(path))}
        if not existing:
            return
        at_risk = [file for file in self.files if _identity(file) in existing]
        if not all(map(_is_a_picture, existing.values())):  # which spares a walk over the model
            at_risk += (file for file in self._named() if _identity(file) in existing)
        at_risk += (file for file in existing.values() if self._goes_with_an_input(file))
        at_risk += (
            file for file in self._dumped() if _identity(file) in existing and _is_graph(file)
        )
        if at_risk and (identity := _identity(at_risk[0])):
            raise OpscopeError(f"{existing[identity]}: is one of the inputs; write somewhere else")

    def _goes_with_an_input(self, output: Path) -> bool:
        """Return whether a file holds the weights of an input, by its name and its place."""
        output = output.resolve()
        endings = (ending for format in registry.built_in() for ending in format.sidecars)
        if not output.name.endswith(tuple(endings)):
            return False
        homes = (file.resolve() for file in self.files if isinstance(file, Path))
        return any(home.parent == output.parent or home in output.parents for home in homes)

    def _named(self) -> Iterator[Path]:
        """Yield the files that the models name, such as their external weights."""
        for model in (*self.files, *self._dumped()):
            yield from companions.of_file(model) if isinstance(model, Path) else ()

    def _dumped(self) -> Iterator[Path]:
        for root in self.dump_folders:
            for folder, _, names in os.walk(root):
                yield from (Path(folder, name) for name in names)


def of_models(*sources: object) -> Inputs:
    """Return the files behind these arguments of `load`."""
    places = [place for place in map(_place, sources) if place is not None]
    if _STDIN in places and (redirected := Path("/dev/stdin").resolve()).is_file():
        places.append(redirected)
    folders = [place for place in places if isinstance(place, Path) and place.is_dir()]
    return Inputs((*places, *filter(None, (main_file(folder, None) for folder in folders))))


def of_series(*paths: object) -> Inputs:
    """Return the files behind these arguments of `passes`. A report beside the dumps is none."""
    places = [_STDIN if str(path) == "-" else _place(path) for path in paths]
    folders = [place for place in places if isinstance(place, Path) and place.is_dir()]
    return Inputs(tuple(place for place in places if place is not None), tuple(folders))


def _place(source: object) -> Path | int | None:
    name = getattr(source, "name", None) if hasattr(source, "read") else source
    if isinstance(name, str) and name in ("-", "<stdin>"):
        return _STDIN
    return Path(name).absolute() if isinstance(name, str | os.PathLike) else None


def _identity(file: Path | int) -> _Identity | None:
    """Return what all names of a plain file share. A pipe or a device has nothing to lose."""
    try:
        status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_a_picture(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(64).lower().startswith(_STARTS_OF_PICTURES)
    return False


def _is_graph(file: Path) -> bool:
    from opscope.series.discovery.file_kinds import FileClassifier

    return FileClassifier(None).contents(file) is not None
