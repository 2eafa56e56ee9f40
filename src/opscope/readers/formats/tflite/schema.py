"""Plain data from the classes that the `tflite` package generates from TFLite's schema."""

import hashlib
import re
from functools import cache
from typing import Any

import flatbuffers  # type: ignore[import-untyped]
import tflite as generated  # type: ignore[import-untyped]

from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import float32
from opscope.readers.common import flatbuffer

_HELPER = re.compile(r"^(_|Init$|GetRootAs)|(AsNumpy|Length|IsNone|BufferHasIdentifier)$")
_NEWER_MEMBERS = {
    "TensorType": {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"},
    "BuiltinOperator": {209: "STABLEHLO_CASE"},
    "BuiltinOptions2": {23: "StablehloCaseOptions"},
}


def root(content: Any) -> Any:
    return generated.Model.GetRootAs(content)


def table(class_name: str, stored: Any) -> Any:
    """Return a member of a union, as its class."""
    typed = getattr(generated, class_name)()
    typed.Init(stored.Bytes, stored.Pos)
    return typed


@cache
def fields(class_name: str) -> dict[str, str]:
    """Return each field's accessor, and its name in the schema."""
    accessors = (name for name in vars(getattr(generated, class_name)) if not _HELPER.search(name))
    return {name: re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower() for name in accessors}


def tables(owner: Any, field: str) -> list[Any]:
    return list(map(getattr(owner, field), range(getattr(owner, f"{field}Length")())))


def array(owner: Any, field: str) -> Any:
    """Return a view of a vector of numbers. It fails if it runs past the end of the file."""
    view = getattr(owner, f"{field}AsNumpy")()
    return memoryview(b"") if isinstance(view, int) else view  # it is 0 if the field is not set


def numbers(owner: Any, field: str) -> list[Any]:
    return list(array(owner, field).tolist())


def text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


@cache
def members(enum: str) -> dict[int, str]:
    declared = vars(getattr(generated, enum))
    known = {value: name for name, value in declared.items() if not name.startswith("_")}
    return _NEWER_MEMBERS.get(enum, {}) | known


def member(enum: str, value: int) -> str:
    """Return the name of a value. A newer schema may have more of them."""
    return members(enum).get(value) or f"{enum} {value}"


def dtype(value: int) -> str:
    return member("TensorType", value).lower()


def fingerprint(stored: Any) -> str:
    """Return a short text that stands for bytes whose meaning is unknown."""
    size = memoryview(stored).nbytes
    return f"{size:,} bytes, sha256 {hashlib.sha256(stored).hexdigest()[:12]}"


def summary(floats: Any) -> list[float] | str:
    """Return the numbers in an array if they are few, or else its fingerprint."""
    is_short = len(floats) <= MAX_KEPT_ELEMENTS
    return list(map(float32, floats.tolist())) if is_short else fingerprint(floats)


def fields_from_slot(owner: Any, class_name: str, first: int) -> list[str]:
    """Return a name for each field that is set in this slot or a later one."""
    return [
        f"{class_name} field {slot}"
        for slot in sorted(flatbuffer.slots_in_use(owner))
        if slot >= first
    ]


@cache
def slots(class_name: str) -> int:
    """Return how many slots a table has in the package's schema, with those of dropped fields."""
    builder = flatbuffers.Builder(0)
    getattr(generated, f"{class_name}Start")(builder)
    return len(builder.current_vtable)
