"""Opens whatever the user gave as one seekable, uncompressed stream."""

import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, BinaryIO, Literal, TypeVar, cast

from opscope.readers.input import archives
from opscope.readers.input.refusals import explain_folder
from opscope.readers.input.streams import chunks
from opscope.support.errors import OpscopeError, ReaderBugError
from opscope.support.scanner import Scanner
from opscope.support.words import quoted

if TYPE_CHECKING:
    import mmap

_HEAD_BYTES = 16384
_SPOOL_IN_MEMORY = 32 << 20
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_GZIP = b"\x1f\x8b"
_NAMELESS = "<bytes>", "<stdin>"

OWN_FILE = "\0"
"""The location of data that lies in the model's own file, be that compressed or a pipe."""

_T = TypeVar("_T")


Hashing = Literal["nothing", "constants", "everything"]
"""Which contents a reader should hash into `Value.digest`, of those that it would skip on disk."""


class Code(str):
    """A cause in `Source.unread` that is the name of code which the model only refers to."""


class Source:
    """What a reader reads. `head` is its first few kilobytes, for detection."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        self.name = name
        self.size = file.seek(0, os.SEEK_END)
        self.hashing: Hashing = "constants"
        self.unread: list[str] = []
        """Why contents that `hashing` asks for cannot be had. A reader adds its own causes."""
        self._file, self._original = file, self
        self.head = self.stream().read(_HEAD_BYTES)
        self._encoding = json.detect_encoding(self.head)  # tells the UTFs apart in any text

    @classmethod
    def of_text(cls, name: str, text: str) -> "Source":
        """Return a source for a text that was cut from the file of this name."""
        return cls(name, io.BytesIO(text.encode()))

    def holding(self, content: bytes) -> "Source":
        """Return a source with this one's place and options, for its content in another form."""
        other = Source(self.name, io.BytesIO(content))
        other.hashing, other.unread = self.hashing, self.unread
        other._original = self
        return other

    @property
    def folder(self) -> Path:
        """The folder that the file is in. For bytes or a pipe, it is the working directory."""
        return Path(self.name).parent

    def sidecar(self, location: str) -> BinaryIO:
        """Open a file that goes with the model, by its path from the model's folder.

        The path may come from the model, so it must stay in that folder and name a plain file.
        """
        relative = PureWindowsPath(location)  # knows both kinds of slash, and drives
        if relative.anchor or ".." in relative.parts:
            raise OpscopeError(f"{quoted(location)} is outside the model's folder; move it there")
        if not (path := self.folder.joinpath(*relative.parts)).is_file():
            raise OpscopeError(f"{quoted(location)} is missing; put it beside the model")
        return path.open("rb")

    def from_sidecar(self, location: str, read: Callable[[BinaryIO], _T]) -> _T | None:
        """Return what `read` takes from a sidecar, or else note in `unread` why there is nothing.

        `read` raises EOFError or ValueError if the file does not hold what the model says.
        """
        try:
            if location == OWN_FILE:
                return read(self._original.stream())
            if self.name in _NAMELESS:  # a file of that name may well be another model's
                raise OpscopeError(f"{quoted(location)} is found only beside a model's file")
            with self.sidecar(location) as file:
                return read(file)
        except OpscopeError as error:
            self.unread.append(str(error))
        except (EOFError, ValueError, OverflowError, OSError):
            self.unread.append(f"{quoted(location)} is cut short, or of another model")
        return None

    def note_unread(self, cause: str) -> None:
        """Note why a part of the model is unknown, if this reading is to compare all of it."""
        if self.hashing == "everything":
            self.unread.append(cause)

    def stream(self) -> BinaryIO:
        """Return the content as a file, at its start."""
        self._file.seek(0)
        return self._file

    def mapped(self) -> "bytes | mmap.mmap":
        """Return the content for random access. A file on disk is read only where it is touched."""
        import mmap

        if isinstance(self._file, io.BufferedReader):
            with suppress(OSError, ValueError):
                return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return self.stream().read()

    def text(self, encoding: str = "") -> str:
        """Return the content as text, with \\n for line ends and without a terminal's colours.

        The encoding is one of the UTFs, unless the file declares another.
        """
        try:
            return _plain(str(self.mapped(), encoding or self._encoding))
        except UnicodeDecodeError as error:
            before = _plain(error.object[: error.start].decode(error.encoding))
            cause = f"not valid {error.encoding.upper()}; save the file as UTF-8"
            raise Scanner(before).error(cause, len(before)) from None

    def head_text(self, size: int = _HEAD_BYTES) -> str:
        head = self.head if size == _HEAD_BYTES else self.stream().read(size)
        return _plain(head.decode(self._encoding, "replace"))

    def is_json_with(self, *keys: str) -> bool:
        """Return whether it is a JSON object with one of these keys anywhere near its start."""
        head = self.head_text()
        found = (re.search(rf'(?<!\\)"{re.escape(key)}"\s*:', head) for key in keys)
        return head.lstrip().startswith("{") and any(found)

    def zip_members(self) -> list[str]:
        """Return the names inside a zip archive, and none for any other file."""
        if not self.head.startswith(b"PK\x03\x04"):
            return []
        with archives.unzipped(self.stream()) as archive:
            return archive.names()


def _plain(text: str) -> str:
    text = (
        _COLOUR.sub("", text) if "\x1b" in text else text
    )  # a search for one letter is far faster
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def name_of(given: object) -> str:
    if isinstance(given, str | os.PathLike):
        return os.fsdecode(given)
    name = getattr(given, "name", None)
    return name if isinstance(name, str) else "<bytes>"


@contextmanager
def opened(given: object) -> Iterator[Source]:
    """Open a path, bytes or a file. Errors in the block get the file's name in front."""
    name = name_of(given)
    try:
        with ExitStack() as stack:
            file = _open(given, stack)
            source = Source(name, file if file.seekable() else _spool(chunks(file), stack))
            if source.head.startswith(_GZIP):
                source = Source(name, _spool(archives.gunzip(source.stream(), source.size), stack))
            if not source.size:
                raise OpscopeError("the file is empty; export or download it again")
            yield source
    except FileNotFoundError:
        raise OpscopeError(f"{name}: no such file; check the path") from None
    except OSError as error:
        raise OpscopeError(f"{name}: cannot read ({error.strerror or error})") from None
    except ReaderBugError as error:
        raise ReaderBugError(f"{name}: {error}") from error.__cause__
    except OpscopeError as error:
        raise OpscopeError(f"{name}: {error}") from None


def _open(given: object, stack: ExitStack) -> BinaryIO:
    if isinstance(given, bytes | bytearray):
        return io.BytesIO(given)
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if path.is_dir():
            raise OpscopeError(explain_folder(path))
        return stack.enter_context(path.open("rb"))
    if hasattr(given, "read") and not isinstance(given, io.TextIOBase):
        return cast(BinaryIO, given)
    raise TypeError(f"expected a path, bytes, a binary file or a graph, not {type(given).__name__}")


def _spool(content: Iterable[bytes], stack: ExitStack) -> BinaryIO:
    import tempfile

    spooled = stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY))  # noqa: SIM115
    for chunk in content:  # `writelines` may hold all of it in memory first
        spooled.write(chunk)
    return cast(BinaryIO, spooled)
