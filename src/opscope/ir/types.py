"""The types of values. Each prints the way people write it: `float32 1×3×224×224`."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import force_setattr

from opscope.support import limits

Dim = int | str | None
"""A fixed size, a symbolic one, or None for unknown."""

Element = bool | int | float | str


class Quantization(Struct, frozen=True, omit_defaults=True):
    """How stored integers map to real numbers: `real = scale * (stored - zero_point)`."""

    scale: tuple[float, ...] = ()
    zero_point: tuple[int, ...] = ()
    axis: int | None = None
    digest: str = ""
    """A hash of the scales and zero points, if they are too many to keep."""

    def __str__(self) -> str:
        parts = {"scale": self.scale, "zero point": self.zero_point}
        facts = [f"{name} {v[0] if len(v) == 1 else list(v)}" for name, v in parts.items() if v]
        facts += [] if self.axis is None else [f"per axis {self.axis}"]
        return (
            ", ".join(facts + ([f"hash {self.digest[:8]}"] if self.digest else [])) or "quantized"
        )


class _Type(Struct, frozen=True, omit_defaults=True, tag_field="kind", cache_hash=True):
    pass


class TensorType(_Type, frozen=True, cache_hash=True, tag="tensor"):
    """The type of a tensor. A part that is None is unknown or absent.

    Example:
        >>> str(TensorType("float32", ("batch", 784)))
        'float32 batch×784'
    """

    dtype: str | None = None
    shape: tuple[Dim, ...] | None = None
    layout: str | None = None
    strides: tuple[Dim, ...] | None = None
    quantization: Quantization | None = None
    sharding: str | None = None
    details: str | None = None
    """Whatever else the format's type says, such as the bounds of dynamic sizes."""

    def __post_init__(self) -> None:
        if self.shape is not None and type(self.shape) is not tuple:  # a list, or a torch.Size
            force_setattr(self, "shape", tuple(self.shape))

    @property
    def size(self) -> int | None:
        """The number of elements, if every dimension is fixed and a tensor can have that many."""
        if self.shape is None:
            return None
        size = 1
        for dim in self.shape:
            if not isinstance(dim, int) or not 0 <= (size := size * dim) < 2**64:
                return None
        return size

    @property
    def dims(self) -> str:
        """The shape as text, such as `1×3`; empty if even the rank is unknown."""
        if self.shape is None:
            return ""
        return "×".join(map(_dim_text, self.shape)) if self.shape else "scalar"

    def __str__(self) -> str:
        return f"{self.dtype or ''} {self.dims}".strip() or "tensor"


class ScalarType(_Type, frozen=True, tag="scalar"):
    dtype: str

    def __str__(self) -> str:
        return self.dtype


class TupleType(_Type, frozen=True, tag="tuple"):
    items: tuple[Type | None, ...]

    def __post_init__(self) -> None:
        limits.check_value_depth(_depth(self))

    def __str__(self) -> str:
        return f"({', '.join(str(item or '?') for item in self.items)})"


class SequenceType(_Type, frozen=True, tag="sequence"):
    item: Type | None = None

    def __post_init__(self) -> None:
        limits.check_value_depth(_depth(self))

    def __str__(self) -> str:
        return f"sequence of {self.item}" if self.item else "sequence"


class TokenType(_Type, frozen=True, tag="token"):
    """The type of a value that orders side effects and carries no data."""

    def __str__(self) -> str:
        return "token"


class OpaqueType(_Type, frozen=True, tag="opaque"):
    """Any other type, as its framework spells it."""

    text: str

    def __str__(self) -> str:
        return self.text


Type = TensorType | ScalarType | TupleType | SequenceType | TokenType | OpaqueType


def _depth(type: Type) -> int:
    level: list[Type | None] = [type]
    depth = 0
    while level := [item for outer in level for item in _items(outer)]:
        depth += 1
    return depth


def _items(type: Type | None) -> tuple[Type | None, ...]:
    if isinstance(type, SequenceType):
        return (type.item,)
    return type.items if isinstance(type, TupleType) else ()


def _dim_text(dim: Dim) -> str:
    if dim is None:
        return "?"
    return f"({dim})" if isinstance(dim, str) and not dim.isidentifier() else str(dim)
