"""The contents of constants, from the text that HLO and MLIR print for them."""

import hashlib
import re
import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from opscope.ir import Element, Model, TensorType, Type, Value
from opscope.ir.literals import as_float
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import STRUCT_CODES, float32, unpacked
from opscope.readers.common import printed
from opscope.readers.formats.xla import ops

_COMMENT = re.compile(r"/\*[^*]*\*/")
_NESTING = str.maketrans(dict.fromkeys("[]{},", " "))
_ONE_WORD = re.compile(r"[-+.\w]+")
_DECIMAL = re.compile(r"-?\d++(?:\.\d*+)?+(?:[eE][-+]?\d++)?+")
_BITS = re.compile(r"0x([0-9A-Fa-f]{4,16})")
_FLOATS = {"float16": ">e", "bfloat16": ">f", "float32": ">f", "float64": ">d"}
_UNKNOWN = re.compile(r"\{\.\.\.\}|dense_resource<[^<>]*>|opaque<.*elided.*>")
_COPIES = ("convert", "copy")
_LONGEST_PARSED = 1 << 24
_LONGEST_NUMBER = 40


class Contents(NamedTuple):
    """A constant's elements if they are few, or else their hash. An elided one has neither."""

    data: tuple[Element, ...] | None = None
    digest: str = ""


def contents(text: str, type: Type | None) -> Contents:
    """Return the same contents for a list, a splat and hex digits that give the same numbers."""
    dtype = getattr(type, "dtype", None) or ""
    if len(text) <= _LONGEST_NUMBER and (known := _of_one_number(text, dtype)):
        return known
    if _UNKNOWN.fullmatch(text):
        return Contents()
    count = type.size if isinstance(type, TensorType) else 1
    try:
        if _ONE_WORD.fullmatch(text):
            return _of_words([text], dtype, count)
        if text.startswith('"0x') and text.endswith('"'):
            return _of_bytes(bytes.fromhex(text[3:-1]), dtype, count)
        if len(text) <= _LONGEST_PARSED and '"' not in text:
            return _of_words(_COMMENT.sub(" ", text).translate(_NESTING).split(), dtype, count)
    except (ValueError, OverflowError, struct.error):
        pass  # no numbers of this type, so only the same text is the same
    return Contents(digest=_hash(text.encode()))


@lru_cache(maxsize=1024)
def _of_one_number(text: str, dtype: str) -> Contents | None:
    """Return the contents of a scalar or a splat, which most constants are."""
    if dtype == "float32" and _DECIMAL.fullmatch(text):
        return Contents((float32(float(text)),))
    is_plain = _ONE_WORD.fullmatch(text) and not _BITS.fullmatch(text)  # bits may not fit the type
    number = _number(text, dtype) if is_plain else None
    return None if number is None else Contents((number,))


def _of_words(words: list[str], dtype: str, count: int | None) -> Contents:
    if len(words) not in (1, count):
        return Contents(digest=_hash(" ".join(words).encode()))
    if len(words) <= MAX_KEPT_ELEMENTS or len(set(words)) == 1:
        kept = words if len(words) <= MAX_KEPT_ELEMENTS else words[:1]
        if None not in (data := [_number(word, dtype) for word in kept]):
            return Contents(tuple(number for number in data if number is not None))
    elif dtype in STRUCT_CODES and dtype != "bool":
        parse = _float_parser(dtype) if dtype in _FLOATS else int
        stored = struct.pack(f"<{count}{STRUCT_CODES[dtype]}", *map(parse, words))
        return _of_bytes(stored, dtype, count)
    return Contents(digest=_hash(" ".join(words).encode()))


def _of_bytes(stored: bytes, dtype: str, count: int | None) -> Contents:
    if dtype in STRUCT_CODES and dtype != "bool" and count:
        first = stored[: struct.calcsize(STRUCT_CODES[dtype])]
        if data := unpacked(stored, TensorType(dtype, (count,))):
            return Contents(data)
        is_splat = len(stored) in (len(first), len(first) * count) and stored.startswith(
            memoryview(stored)[len(first) :]
        )
        if is_splat and (data := unpacked(first, TensorType(dtype, ()))):
            return Contents(data)
    return Contents(digest=_hash(stored))


def _hash(stored: bytes) -> str:
    return hashlib.sha256(stored).hexdigest()


def _float_parser(dtype: str) -> Callable[[str], float]:
    def parse(word: str) -> float:
        if not (bits := _BITS.fullmatch(word)):  # which is how MLIR prints inf and NaN
            return as_float(word)
        size = 2 * struct.calcsize(_FLOATS[dtype])
        return as_float(struct.unpack(_FLOATS[dtype], bytes.fromhex(bits[1].ljust(size, "0")))[0])

    return parse


def _number(word: str, dtype: str) -> Element | None:
    if dtype in _FLOATS and _BITS.fullmatch(word):
        return _float_parser(dtype)(word)
    number = printed.literal(word)
    if not isinstance(number, int | float):
        return None
    if dtype == "bool" and number in (0, 1):
        return bool(number)
    if "float" not in dtype or isinstance(number, bool):
        return number
    return float32(float(word)) if dtype == "float32" else as_float(word)


def spread(model: Model) -> Iterator[Value]:
    """Follow each constant of a single number through its broadcasts and copies."""
    passing = {
        op for op, it in model.traits.items() if it.stretches or ops.base_name(op) in _COPIES
    }
    for node in model.nodes.values():
        if node.op not in passing or len(node.results) != 1 or not node.operands:
            continue
        first, only = node.operands[0], node.results[0]
        if first is None or only is None or len((operand := model.values[first]).data or ()) != 1:
            continue
        result = model.values[only]
        is_copy = ops.base_name(node.op) in _COPIES and operand.type == result.type
        if is_copy or model.traits_of(node).stretches:
            yield replace(result, data=operand.data)


def without_digests(model: Model) -> Iterator[Value]:
    """Drop the digests in JSON of version 1, which are of a constant's text and not its numbers."""
    return (replace(value, digest="") for value in model.values.values() if value.digest)
