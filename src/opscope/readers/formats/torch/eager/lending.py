"""Notices writes that no op makes, to memory that a run has lent to NumPy or through DLPack."""

from collections.abc import Hashable

import torch

from opscope.readers.formats.torch import contents, internals


class Loans:
    def __init__(self) -> None:
        self._lent: dict[Hashable, tuple[torch.Tensor, str]] = {}
        """For each storage, the tensor that was lent and its digest when it was last known."""

    def lend(self, tensor: torch.Tensor) -> None:
        self._lent[internals.storage_identity(tensor)] = tensor, contents.digest(tensor)

    def note_writes(self, written: list[torch.Tensor]) -> None:
        """Take what an op has just written as known."""
        for storage in map(internals.storage_identity, written) if self._lent else ():
            if storage in self._lent:
                self.lend(self._lent[storage][0])

    def changed(self, storage: Hashable) -> torch.Tensor | None:
        """Return the tensor that was lent of this storage, if its borrower has written to it."""
        if storage is None or storage not in self._lent:
            return None
        tensor, digest = self._lent[storage]
        self.lend(tensor)
        return None if self._lent[storage][1] == digest else tensor
