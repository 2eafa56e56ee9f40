"""The stored tensors of a `.pt2` archive. A file holds a whole storage, which tensors may share."""

import json
import math
import re
from collections.abc import Hashable

from opscope.ir.model import MAX_KEPT_ELEMENTS
from opscope.readers.common.tensors import Contents, of_bytes
from opscope.readers.formats.torch.pt2 import schema
from opscope.readers.formats.torch.pt2.schema import Json
from opscope.readers.input.archives import Archive
from opscope.readers.input.streams import digest, digest_of
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_BITS = re.compile(r"[a-z]+(\d+)")


class Payloads:
    """The weights and constants of one model, by their names in the module."""

    def __init__(self, archive: Archive, graph_member: str) -> None:
        self._archive = archive
        self._stored: dict[str, tuple[str, Json]] = {}
        root, _, model = graph_member.removesuffix(".json").rpartition("models/")
        members = set(archive.names())
        self._has_configs = False
        self.missing: list[str] = []
        """The tensors that were asked for, and that an archive with other tensors lacks."""
        for kind in ("weights", "constants"):
            folder = f"{root}data/{kind}"
            if (config := f"{folder}/{model}_{kind}_config.json") in members:
                self._has_configs = True
                for path, payload in json.loads(archive.read(config))["config"].items():
                    if (member := f"{folder}/{payload['path_name']}") in members:
                        self._stored[path] = member, payload

    def tensor(self, path: str) -> Hashable:
        """Return what only the names of one tensor have in common, or None if that is unknown."""
        if not self._has_data(path):
            return None
        member, payload = self._stored[path]
        return member, repr(payload["tensor_meta"])

    def contents(self, path: str, *, keep_small: bool, hash_others: bool) -> Contents:
        if path not in self._stored and self._has_configs and hash_others:
            self.missing.append(path)
        if not self._has_data(path):
            return Contents()
        member, payload = self._stored[path]
        if payload["use_pickle"]:  # hashed like any other bytes
            with self._archive.open(member) as file:
                return Contents(digest=digest(file) if hash_others else "")
        view = _View(payload["tensor_meta"])
        is_kept = keep_small and view.count <= MAX_KEPT_ELEMENTS
        if not (is_kept or hash_others):
            return Contents()
        if view.start + view.length > self._archive.size(member):
            raise OpscopeError(f"the data of {quoted(path)} is cut short; save the program again")
        with self._archive.open(member) as file:
            file.seek(view.start)
            if view.is_contiguous and not is_kept:
                return Contents(digest=digest(file, view.length))
            elements = view.gather(file.read(view.length))
        if is_kept:
            return of_bytes(elements, view.type)
        return Contents(digest=digest_of(elements))

    def _has_data(self, path: str) -> bool:
        """Return whether a tensor is stored. Fake ones all share one empty file."""
        return path in self._stored and self._archive.size(self._stored[path][0]) > 0


class _View:
    """Where a tensor's elements lie in its storage. `start` and `length` are in bytes."""

    def __init__(self, meta: Json) -> None:
        self.type = schema.tensor_type(meta)
        bits = _BITS.match(self.type.dtype or "")
        self._width = int(bits[1]) // 8 if bits else 1
        pairs = zip(meta["sizes"], meta["strides"], strict=True)
        self._axes = [(int(size["as_int"]), int(stride["as_int"])) for size, stride in pairs]
        offset = int(meta["storage_offset"]["as_int"])
        if min((offset, *(number for axis in self._axes for number in axis))) < 0:
            raise ValueError("a stored tensor has a negative size, stride or offset")
        self.count = math.prod(size for size, _ in self._axes)
        span = self.count and 1 + sum((size - 1) * stride for size, stride in self._axes)
        self.start, self.length = offset * self._width, span * self._width

    @property
    def is_contiguous(self) -> bool:
        expected = 1
        for size, stride in reversed(self._axes):
            if size > 1 and stride != expected:
                return not self.count
            expected *= size
        return True

    def gather(self, span: bytes) -> bytes:
        """Return the elements in row-major order."""
        if self.is_contiguous:
            return span
        if self.count > max(len(span), 1 << 20):  # expanded, perhaps beyond any memory
            return repr(self._axes).encode() + span
        import numpy as np

        sizes, strides = zip(*self._axes, strict=True)
        steps = [stride * self._width for stride in strides]
        return np.ndarray(sizes, f"V{self._width}", span, strides=steps).tobytes()
