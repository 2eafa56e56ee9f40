"""The `.pdiparams` beside a program: its saved tensors, unnamed, in the order of their names."""

import struct
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import BinaryIO

from msgspec.structs import replace

from opscope.ir import Model, TensorType, Type, Value
from opscope.ir.model import CONTENTS_OF
from opscope.readers.formats.paddle import messages
from opscope.readers.input import streams
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError

_LONGEST_DESCRIPTION = 1024
_MOST_LEVELS = 64


def named_files(source: Source) -> list[str]:
    return [PurePath(source.name.removesuffix(".gz")).stem + ".pdiparams"]


def digests(source: Source, saved: Mapping[str, Type | None]) -> dict[str, str]:
    """Return the hash of each saved variable, if they are asked for and the file fits them."""

    def read(file: BinaryIO) -> dict[str, str]:
        found = {name: _next_digest(file, saved[name]) for name in sorted(saved)}
        if file.read(1):
            raise ValueError
        return found

    if not saved or source.hashing != "everything":
        return {}
    return source.from_sidecar(named_files(source)[0], read) or {}


def hashed_weights(by_name: Mapping[str, str], model: Model) -> Iterator[Value]:
    """Yield the weights with these digests, and the inputs that are saved, such as a step count."""
    for value in model.values.values() if by_name else ():
        if value.kind == "weight" and value.name in by_name:
            yield replace(value, digest=by_name[value.name])
        elif value.kind == "input" and value.name in by_name:
            saved = f"{CONTENTS_OF} its saved value", by_name[value.name]
            yield replace(value, details=(*value.details, saved))


def _next_digest(file: BinaryIO, declared: Type | None) -> str:
    """Return the hash of a tensor, which follows its levels of detail and its description."""
    version, levels = _unpack("<IQ", file)
    if version or levels > _MOST_LEVELS:
        raise ValueError
    offsets = [streams.digest(file, *_unpack("<Q", file)) for _ in range(levels)]
    version, length = _unpack("<II", file)
    if version or length > _LONGEST_DESCRIPTION:
        raise ValueError
    try:
        type = messages.described_tensor(file.read(length))
    except OpscopeError:
        raise ValueError from None
    if type.size is None or not _fits(type, declared):
        raise ValueError
    digest = streams.digest(file, type.size * _width(type))
    return streams.digest_of("".join([digest, *offsets]).encode()) if offsets else digest


def _fits(stored: TensorType, declared: Type | None) -> bool:
    if not isinstance(declared, TensorType) or stored.dtype != declared.dtype:
        return False
    # A program may leave sizes open, and older releases store a scalar as one element.
    return (
        declared.size is None or stored.shape == declared.shape or stored.size == declared.size == 1
    )


def _width(type: TensorType) -> int:
    if (width := messages.WIDTHS.get(type.dtype or "")) is None:
        raise ValueError
    return width


def _unpack(layout: str, file: BinaryIO) -> tuple[int, ...]:
    if len(content := file.read(size := struct.calcsize(layout))) < size:
        raise EOFError
    return struct.unpack(layout, content)
