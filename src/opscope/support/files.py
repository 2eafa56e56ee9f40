"""Writing files whole or not at all."""

import filecmp
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from opscope.support.errors import OpscopeError
from opscope.support.phases import phase

AnyPath = str | os.PathLike[str]


def as_paths(given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(one) for one in given]


def have_same_bytes(a: Path, b: Path) -> bool:
    """Return whether two files can be read and are equal."""
    try:
        return filecmp.cmp(a, b, shallow=False)
    except OSError:
        return False


def check_writable(path: Path) -> None:
    """Raise an error if it can be foreseen that writing to this path will fail."""
    with _explained(path):
        if path.is_dir():
            raise OpscopeError(f"{path}: is a folder; give a file name")
        if not path.parent.is_dir():
            raise OpscopeError(f"{path}: the folder {path.parent} does not exist; create it first")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise OpscopeError(f"{path}: no permission to write here; choose another place")


def make_folder(path: Path, *, private: bool = False) -> None:
    with _explained(path):
        path.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)


@phase("writing")
def write_all(contents: Mapping[Path, bytes], *, private: bool = False) -> None:
    """Replace the files only once all of them are on disk, so a failure leaves the old ones.

    A `private` file is at no time open to anyone but its owner, who may only read it.
    """
    mode = 0o400 if private else 0o666
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            with _explained(path):
                if path.exists() and not path.is_file():  # a pipe or a device
                    path.write_bytes(content)
                    continue
                target = _behind_links(path)
                draft = drafts[path] = target.with_name(f".opscope-{os.urandom(6).hex()}")
                with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
                    file.write(content)
                if target.exists():
                    draft.chmod(stat.S_IMODE(target.stat().st_mode))
        for path, draft in drafts.items():
            with _explained(path):
                draft.replace(_behind_links(path))
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield where to write a file and those that go with it, out of sight until `unstage`."""
    import tempfile

    with _explained(path):
        folder = tempfile.TemporaryDirectory(prefix=".opscope-", dir=path.parent)
    with folder:
        yield Path(folder.name, path.name)


def unstage(draft: Path, path: Path) -> list[Path]:
    """Move the files that were written into their places, the main one last."""
    moves = {it: path.with_name(it.name) for it in draft.parent.iterdir() if it != draft}
    for source, target in (moves | {draft: path}).items():
        with _explained(target):
            source.replace(_behind_links(target))
    return [path, *moves.values()]


def _behind_links(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises RuntimeError for a loop of links


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OpscopeError(
            f"{path}: cannot write ({error.strerror}); choose another place"
        ) from None
