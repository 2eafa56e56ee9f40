"""Values that were computed elsewhere: by another runtime, or by a live program."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from opscope.analysis.flow import Flow
from opscope.readers.input.source import name_of
from opscope.running.inputs.feeds import fitted
from opscope.running.program import Tensor
from opscope.running.runnable import Runnable
from opscope.running.tensors import SUFFIXES, Array, TensorFile, as_array
from opscope.support.errors import OpscopeError
from opscope.support.words import plural, some


class Recorded(Runnable):
    """A graph that cannot be run here, with the `values` of one run by id."""

    def __init__(self, flow: Flow, name: str, values: Mapping[int, Tensor]) -> None:
        super().__init__(flow, name)
        self.values = values


def is_dump(source: object) -> bool:
    is_file = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in SUFFIXES
    return is_file or isinstance(source, Mapping)


def recorded(dump: Any, model: Runnable, inputs: Mapping[int, Array] | None) -> Recorded:
    """Return the tensors of a dump as values of a model. Without `inputs`, it must hold those."""
    wiring, name = model.wiring, "the dump" if isinstance(dump, Mapping) else name_of(dump)
    is_held = isinstance(dump, Mapping)
    tensors = {key: as_array(it) for key, it in dump.items()} if is_held else TensorFile(dump)
    ids, values = {wiring.name(id): id for id in wiring.producer}, wiring.model.values
    if not (made := {ids[it]: it for it in tensors if it in ids}):
        example = some([wiring.name(id) for id in wiring.outputs])
        raise OpscopeError(
            f"{name}: no tensor is named after a value of the model, such as {example}"
        )
    if inputs is None:
        if absent := [wiring.name(id) for id in wiring.inputs if wiring.name(id) not in tensors]:
            raise OpscopeError(
                f"{name}: lacks the input {some(absent)}; dump it too, or give --inputs"
            )
        inputs = {id: fitted(tensors[values[id].name], values[id], name) for id in wiring.inputs}
    found = Recorded(model.flow, name, _Dump(tensors, made, inputs))
    found.own_inputs = inputs
    known = {value.name for value in values.values()}
    if unknown := [it for it in tensors if it not in known]:
        what = f"{plural(len(unknown), 'dumped tensor')} that no value is named after"
        found.unseen = (f"{what}: {some(unknown)}",)
    return found


class _Dump(Mapping[int, Array]):
    def __init__(
        self, tensors: Mapping[str, Array], names: dict[int, str], inputs: Mapping[int, Array]
    ) -> None:
        self._tensors, self._names, self._inputs = tensors, names, inputs

    def __getitem__(self, id: int) -> Array:
        return self._inputs[id] if id in self._inputs else self._tensors[self._names[id]]

    def __iter__(self) -> Iterator[int]:
        return iter([*self._inputs, *sorted(self._names)])

    def __len__(self) -> int:
        return len(self._inputs) + len(self._names)
