"""LevelDB's table of sorted keys, which is the index of a checkpoint."""

from collections.abc import Iterator

from opscope.readers.common.protobuf import varint_at

_MAGIC = 0xDB4775248B80FB57.to_bytes(8, "little")
_FOOTER = 48
_UNCOMPRESSED, _SNAPPY = 0, 1
_LONGEST_KEY = 1 << 14


def read(table: bytes) -> dict[bytes, bytes]:
    """Return the entries of a table, or raise ValueError."""
    if len(table) < _FOOTER or not table.endswith(_MAGIC):
        raise ValueError
    try:
        footer = table[-_FOOTER:]
        index, _ = _place(footer, _place(footer, 0)[1])  # the first is of a block that is not used
        found: dict[bytes, bytes] = {}
        end = 0
        for _, handle in _entries(table, index):
            block, _ = _place(handle, 0)
            if block.start < end:
                raise ValueError
            found.update(_entries(table, block))
            end = block.stop
    except IndexError:
        raise ValueError from None
    return found


def _place(handle: bytes, position: int) -> tuple[range, int]:
    """Return where a block is in the table, and where its handle ends."""
    offset, position = varint_at(handle, position)
    size, position = varint_at(handle, position)
    return range(offset, offset + size), position


def _entries(table: bytes, place: range) -> Iterator[tuple[bytes, bytes]]:
    """Yield a block's entries. Each key leaves out the start that it shares with the one before."""
    block, compression = table[place.start : place.stop], table[place.stop]
    if compression not in (_UNCOMPRESSED, _SNAPPY):
        raise ValueError
    block = _from_snappy(block) if compression == _SNAPPY else block
    restarts = int.from_bytes(block[-4:], "little")
    end, position, key = len(block) - 4 * (restarts + 1), 0, b""
    if end < 0:
        raise ValueError
    while position < end:
        shared, position = varint_at(block, position)
        unshared, position = varint_at(block, position)
        length, position = varint_at(block, position)
        start = position + unshared
        if shared > len(key) or shared + unshared > _LONGEST_KEY or start + length > end:
            raise ValueError
        key, position = key[:shared] + block[position:start], start + length
        yield key, block[start:position]


def _from_snappy(packed: bytes) -> bytes:
    """Unpack literals, and copies of what came before. They grow 22-fold at most."""
    size, position = varint_at(packed, 0)
    plain = bytearray()
    while position < len(packed):
        kind, high = packed[position] & 3, packed[position] >> 2
        width = (max(0, high - 59), 1, 2, 4)[kind]
        number = int.from_bytes(packed[position + 1 : position + 1 + width], "little")
        position += 1 + width
        if kind == 0:
            length = (number if width else high) + 1
            plain += packed[position : position + length]
            position += length
            continue
        length, back = (
            ((high & 7) + 4, high >> 3 << 8 | number) if kind == 1 else (high + 1, number)
        )
        if not 0 < back <= len(plain):
            raise ValueError
        start = len(plain) - back
        plain += (plain[start : start + length] * (length // back + 1))[:length]
    if len(plain) != size:
        raise ValueError
    return bytes(plain)
