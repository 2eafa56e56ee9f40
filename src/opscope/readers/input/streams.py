"""Going through a file without loading it."""

from collections.abc import Iterator
from typing import IO

_CHUNK = 1 << 20


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK):
        yield chunk


def digest(file: IO[bytes], length: int = -1) -> str:
    """Return the hash of the next `length` bytes, or of all that are left."""
    import hashlib

    hash = hashlib.sha256()
    while length and (chunk := file.read(_CHUNK if length < 0 else min(length, _CHUNK))):
        hash.update(chunk)
        length -= len(chunk)
    if length > 0:
        raise EOFError
    return hash.hexdigest()


def digest_at(offset: int, length: int, file: IO[bytes]) -> str:
    """Return the hash of a stretch of a file, or raise EOFError."""
    if length < 0:
        raise EOFError
    file.seek(offset)
    return digest(file, length)


def digest_of(content: bytes | memoryview) -> str:
    """Return the hash that `digest` gives for these bytes."""
    import hashlib

    return hashlib.sha256(content).hexdigest()
