"""LevelDB's table of sorted keys, which is the index of a checkpoint."""

from collections.abc import Iterator

from opscope.readers.common.protobuf import varint_at

_MAGIC = 0xDB4775248B80FB57.to_bytes(8, "little")
_FOOTER = 48
_UNCOMPRESSED = 0
_LONGEST_KEY = 1 << 14


def read(table: bytes) -> dict[bytes, bytes]:
    """Return the entries of a table, or raise ValueError. TensorFlow never compresses one."""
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
    if table[place.stop] != _UNCOMPRESSED:
        raise ValueError
    block = table[place.start : place.stop]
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
