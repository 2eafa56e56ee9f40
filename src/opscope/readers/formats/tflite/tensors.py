"""The types and contents of tensors."""

import hashlib
from functools import partial
from typing import Any

from opscope.ir import TensorType
from opscope.ir.importer import Importer
from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.ir.numbers import unpacked
from opscope.readers.common.flatbuffer_schema import fingerprint
from opscope.readers.common.tensors import quantization_of
from opscope.readers.formats.tflite import records
from opscope.readers.input import streams
from opscope.readers.input.source import Source

_NEVER_LEARNED = ("bool", "string", "int32", "int64")


class Tensors:
    """The tensors of one subgraph, which go by their numbers."""

    def __init__(self, subgraph: records.Subgraph, index: int, source: Source) -> None:
        self._tensors, self._public_names = subgraph.tensors, subgraph.public_names
        self._source = source
        self.keys = [f"{it.name} (tensor {index}.{n})" for n, it in enumerate(self._tensors)]
        self.types = list(map(_type, self._tensors))

    def name(self, number: int) -> str:
        return self._tensors[number].name

    def add_stored(self, importer: Importer, number: int, *, is_a_bias: bool) -> None:
        """Add a tensor as a weight or a constant, if it is one. State counts as a constant."""
        tensor, type, key = self._tensors[number], self.types[number], self.keys[number]
        has_contents = bool(len(tensor.stored) or tensor.external)
        if not (has_contents or tensor.is_variable or type.size == 0):
            return
        # A card shows a single number, and a quantized one would pass for its real value.
        misleading = type.layout or not type.size or (type.quantization and type.size == 1)
        data = None if misleading or tensor.external else unpacked(tensor.stored, type)
        is_a_scalar = type.size == 1 and not is_a_bias
        learned = type.quantization or not (type.dtype in _NEVER_LEARNED or is_a_scalar)
        if is_weight := bool(learned and has_contents):
            importer.weight(key, type, value=data)
        else:
            importer.constant(key, data, type)
        has_digest = data is None and self._is_to_be_hashed(number, is_weight)
        self.describe(importer, number, self._digest(number) if has_digest else "")

    def describe_computed(self, importer: Importer, number: int) -> None:
        """Describe an input or a result. The interpreter takes one with contents for read-only."""
        tensor = self._tensors[number]
        has_contents = len(tensor.stored) or tensor.external
        self.describe(importer, number, "", {"read-only": True} if has_contents else None)

    def describe(
        self, importer: Importer, number: int, digest: str, more: dict[str, Any] | None = None
    ) -> None:
        label = self._public_names.get(number, self.name(number))
        details = self.details(number) | (more or {})
        importer.describe_value(self.keys[number], label=label, digest=digest, details=details)

    def details(self, number: int) -> dict[str, Any]:
        """Return all that the file says about a tensor besides its type and its contents."""
        tensor = self._tensors[number]
        details = dict(tensor.details)
        if tensor.is_variable:
            details["variable"] = True
        if tensor.external and tensor.external.packing:
            details["packing"] = tensor.external.packing
        if tensor.signature and not _fits(tensor.shape, tensor.signature):
            details["shape"] = tensor.shape
        if quantization := tensor.quantization:
            details |= quantization.details
            if any(quantization.zero_points) and not quantization.scales:
                details["zero_point"] = quantization.zero_points
            if parameters := quantization.parameters:
                details["block parameters"] = list(map(self._parameter, parameters))
        return details

    def _parameter(self, number: int) -> tuple[str, str]:
        """Return what stands for a tensor of scales. A large one is in its weight's digest."""
        is_at_hand = self._is_small(number) and not self._tensors[number].external
        stored = self._tensors[number].stored
        return str(self.types[number]), fingerprint(stored) if is_at_hand else ""

    def _is_small(self, number: int) -> bool:
        size = self.types[number].size
        return size is not None and size <= MAX_KEPT_ELEMENTS

    def _is_to_be_hashed(self, number: int, is_weight: bool) -> bool:
        hashing = self._source.hashing
        if hashing == "everything" or any(part.external for part in self._parts(number)):
            return hashing == "everything"
        is_cheap = self._is_small(number) or not len(self._tensors[number].stored)
        return is_cheap or (hashing == "constants" and not is_weight)

    def _parts(self, number: int) -> list[records.Tensor]:
        """Return a tensor, and those that hold its scales and zero points."""
        tensor = self._tensors[number]
        parameters = tensor.quantization.parameters if tensor.quantization else []
        return [tensor, *(self._tensors[parameter] for parameter in parameters)]

    def _digest(self, number: int) -> str:
        digests = list(map(self._digest_of_bytes, self._parts(number)))
        if not all(digests):
            return ""
        for indices in self._tensors[number].sparse_indices or ():
            digests.append(hashlib.sha256(repr(indices.tolist()).encode()).hexdigest())
        return (
            digests[0]
            if len(digests) == 1
            else hashlib.sha256("".join(digests).encode()).hexdigest()
        )

    def _digest_of_bytes(self, tensor: records.Tensor) -> str:
        if not (external := tensor.external):
            return hashlib.sha256(tensor.stored).hexdigest()
        read = partial(streams.digest_at, external.offset, external.length)
        return self._source.from_sidecar(external.file, read) or ""


def _fits(shape: list[int], signature: list[int]) -> bool:
    pairs = zip(shape, signature, strict=False)
    return len(shape) == len(signature) and all(fixed in (size, -1) for size, fixed in pairs)


def _type(tensor: records.Tensor) -> TensorType:
    grid = tensor.quantization
    return TensorType(
        tensor.dtype,
        tuple(None if size < 0 else size for size in tensor.signature or tensor.shape),
        layout=None if tensor.sparse_indices is None else "sparse",
        quantization=quantization_of(grid.scales, grid.zero_points, grid.axis) if grid else None,
    )
