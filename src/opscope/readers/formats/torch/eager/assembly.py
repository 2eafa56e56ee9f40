"""From the ops that a run dispatched to a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from msgspec.structs import replace

from opscope.ir import Importer, Model, OpTraits, TensorType
from opscope.ir.model import CAPTION
from opscope.readers.formats.torch import calls, fx, internals
from opscope.readers.formats.torch.contents import contents_of
from opscope.readers.formats.torch.eager.owners import Owners, tensors_among
from opscope.readers.formats.torch.eager.watching import Ran, Seen, Watcher
from opscope.readers.input.live import ONE_RUN

Named = Sequence[tuple[str, Seen]]

_SAVED = {"saved for backward": True}


class Assembly:
    """Builds the model of what a watcher saw. The user's `variables` give the names."""

    def __init__(self, name: str, watcher: Watcher, variables: Mapping[str, Any]) -> None:
        self._builder, self._watcher = Importer(name), watcher
        self._outside = {
            internals.identity(seen.outside): seen
            for seen in watcher.values.values()
            if seen.outside is not None
        }
        called = (stack[-1] for stack in watcher.called.values())
        self._owners = Owners(variables, called, self._outside)
        self._variables = tensors_among(variables)
        self._labels: dict[str, str] = {}
        self._counts = Counter[str]()
        self._weights: set[str] = set()
        self._inputs: set[str] = set()

    def name_of(self, tensor: torch.Tensor) -> str:
        """Return a tensor's path in its module, or else its variable; empty if it has neither."""
        weight = self._owners.weights.get(identity := internals.identity(tensor))
        return weight.path if weight else self._variables.get(identity, "")

    def model(self, inputs: Named | None, outputs: Named) -> Model:
        """Return the model. Without `inputs`, they are the tensors that no module owns."""
        for name, seen in inputs or ():
            if seen.key not in self._labels:
                self._add_input(name, seen)
        for weight in self._owners.weights.values():
            if isinstance(weight.tensor, torch.nn.Parameter):  # the unused ones count too
                self._outside[internals.identity(weight.tensor)] = self._as_read(weight.tensor)
        for seen in self._outside.values():
            if seen.key not in self._labels:
                self._add_outside(seen, may_be_input=inputs is None)
        saved = self._saved()
        for ran in self._watcher.ops:
            self._add_op(ran, saved)
        for seen in map(self._watcher.values.__getitem__, saved):
            self._builder.describe_value(seen.key, marked=True, details=seen.placement | _SAVED)
        for name, seen in outputs:
            self._builder.output(seen.key)
            if name and seen.outside is None:
                self._labels[seen.key] = name
        caption = f"{ONE_RUN} · marked: saved for backward" if saved else ONE_RUN
        leaving = {ran.call.op for ran in self._watcher.ops if ran.leaves_torch}

        def traits(domain: str, op: str) -> OpTraits | None:
            found = self._watcher.catalog.traits(domain, op)
            return replace(found or OpTraits(), effects=("io",)) if op in leaving else found

        metadata = {"producer": fx.PRODUCER, CAPTION: caption}
        return self._builder.finish(
            format="fx", metadata=metadata, traits=traits, labels=self._labels
        )

    def _as_read(self, tensor: torch.Tensor) -> Seen:
        identity = internals.identity(tensor)
        unused = Seen(f"%unused {identity}", fx.type_of(tensor), fx.placement_of(tensor), tensor)
        return self._outside.get(identity, unused)

    def _add_input(self, name: str, seen: Seen) -> None:
        self._labels[seen.key] = self._fresh(name or "input")
        self._inputs.add(self._builder.input(seen.key, seen.type))
        self._builder.describe_value(seen.key, details=seen.placement)

    def _add_outside(self, seen: Seen, *, may_be_input: bool) -> None:
        assert seen.outside is not None and isinstance(seen.type, TensorType)
        tensor, name = seen.outside, self.name_of(seen.outside)
        owned = self._owners.weights.get(internals.identity(tensor))
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        if is_parameter or (owned and owned.is_registered):
            self._labels[seen.key] = self._fresh(name or "parameter")
            self._weights.add(self._builder.weight(seen.key, seen.type))
            details = seen.placement | ({} if is_parameter else calls.BUFFER)
            self._builder.describe_value(seen.key, details=details)
        elif may_be_input and not owned and (name or not seen.is_literal):
            self._add_input(name, seen)
        else:
            self._labels[seen.key] = self._fresh(name or "constant")
            contents = contents_of(tensor, seen.type)
            self._builder.constant(seen.key, contents.data, seen.type)
            self._builder.describe_value(seen.key, digest=contents.digest, details=seen.placement)

    def _saved(self) -> set[str]:
        """Return the values of the forward pass that the backward pass reads, weights aside."""
        weights, forward, read = set(self._weights), set[str](), set[str]()
        for call, results, place, _ in self._watcher.ops:
            keys = [seen.key for seen in results if seen]
            schema = self._watcher.catalog.schema(call.op)
            if place.is_backward:
                read.update(call.operands)
            elif schema and schema.aliases and weights.issuperset(call.operands):
                weights.update(keys)
            elif call.op != "aten.ones_like.default":  # the gradient that `backward` starts with
                forward.update(keys, self._inputs.intersection(call.operands))
        return forward & read

    def _add_op(self, ran: Ran, saved: set[str]) -> None:
        call, results, place, _ = ran
        name = self._fresh(call.op.split(".")[1] if "." in call.op else call.op)
        call.add_to(
            self._builder,
            self._watcher.catalog,
            [seen.key if seen else None for seen in results],
            returns=bool(results),
            type=[seen.type if seen else None for seen in results],
            name=name,
            scope=("backward",) * place.is_backward + self._owners.scope(place.modules),
            source=place.source,
        )
        for index, seen in enumerate(results):
            if seen:
                self._labels[seen.key] = name if len(results) == 1 else f"{name}[{index}]"
                self._builder.describe_value(seen.key, details=seen.placement)
                if seen.key in saved:
                    self._builder.describe_op(marked=True, details=call.details)

    def _fresh(self, stem: str) -> str:
        """Return a name that is not yet taken, numbered as FX would."""
        self._counts[stem] += 1
        return stem if self._counts[stem] == 1 else f"{stem}_{self._counts[stem] - 1}"
