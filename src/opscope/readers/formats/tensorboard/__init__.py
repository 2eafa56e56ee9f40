"""TensorBoard's event files, which hold a graph of TensorFlow or a model of Keras."""

from opscope.readers.descriptor import FileReader, Format, Late
from opscope.readers.input.source import Source

RECORD_HEADER = 12
"""The bytes before an event: its length, and a checksum of that."""

_CASTAGNOLI = 0x82F63B78
_MASK = 0xA282EAD8


def _detect(source: Source) -> bool:
    """Look for the event that states the version, or else for a record that starts with a time."""
    head = source.head
    if head[4:8] != bytes(4) or len(head) <= RECORD_HEADER:
        return False
    is_a_record = _masked_crc32c(head[:8]) == int.from_bytes(head[8:RECORD_HEADER], "little")
    return b"brain.Event:" in head[:64] or (is_a_record and head[RECORD_HEADER] == ord("\t"))


def _masked_crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (_CASTAGNOLI if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + _MASK) % 2**32


EVENTS = Format(
    name="tensorboard",
    reader=FileReader(_detect, Late("tensorboard.events:read")),
    without_weights="an event file does not hold the values of variables",
)
