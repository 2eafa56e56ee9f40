"""From the ops that a run dispatched to a model."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from msgspec.structs import replace

from opscope.ir import Importer, Model, OpaqueType, OpTraits, TensorType, TupleType, Type
from opscope.ir.model import CAPTION, PARAMETERS, UNREAD, WHOLE_SIZE
from opscope.readers.formats.torch import calls, contents, dtensors, fx, groups, internals
from opscope.readers.formats.torch.eager import distributed, outside
from opscope.readers.formats.torch.eager.owners import Owners, tensors_among
from opscope.readers.formats.torch.eager.results import Output, Results
from opscope.readers.formats.torch.eager.values import Seen
from opscope.readers.formats.torch.eager.watching import Ran, Watcher
from opscope.readers.input.live import ONE_RUN
from opscope.readers.input.source import Hashing

Named = Sequence[tuple[str, Seen]]

_POSITIONAL = re.compile(r"(output(\.\d+)?)?")
_SAVED = {"saved for backward": True}


class Run(NamedTuple):
    model: Model
    kept: dict[int, Any]
    """What the hook returned for each of the model's tensors, by the id of its value."""
    objects: dict[str, Any]
    """The objects of C++ that ops took, such as quantized weights, by the names of their values."""
    written: list[torch.Tensor]
    """The tensors from outside that the run wrote to."""
    outputs: Sequence[Output] = ()
    untaken: Sequence[list[torch.Tensor]] = ()
    leaves: Mapping[str, torch.Tensor | str] = {}
    """By the path of each gradient, its tensor, or the place of that among the arguments."""


class Assembly:
    """Builds the model of what a watcher saw. The user's `variables` give the names."""

    def __init__(
        self, name: str, watcher: Watcher, variables: Mapping[str, Any], hashing: Hashing
    ) -> None:
        self._builder, self._watcher, self._hashing = Importer(name), watcher, hashing
        self._outside = {
            distributed.identity(seen.outside): seen
            for seen in watcher.values.all.values()
            if seen.outside is not None
        }
        called = (stack[-1] for stack in watcher.places.called.values())
        self._owners = Owners(variables, called, self._outside)
        self._variables = tensors_among(variables)
        self._labels: dict[str, str] = {}
        self._counts = Counter[str]()
        self._weights: set[str] = set()
        self._inputs: set[str] = set()
        self._holds_shards = False

    def name_of(self, tensor: torch.Tensor) -> str:
        """Return a tensor's path in its module, or else its variable; empty if it has neither."""
        weight = self._owners.weights.get(identity := distributed.identity(tensor))
        return weight.path if weight else self._variables.get(identity, "")

    def parameters(self) -> list[torch.Tensor]:
        """Return the parameters of the modules that ran, also those that no op read."""
        tensors = (weight.tensor for weight in self._owners.weights.values())
        return [it for it in tensors if isinstance(it, torch.nn.Parameter)]

    def run(self, inputs: Named | None, results: Results) -> Run:
        """Return the model. Without `inputs`, they are the tensors that no module owns."""
        for name, seen in inputs or ():
            if seen.key not in self._labels:
                self._add_input(name, seen)
        values, catalog = self._watcher.values, self._watcher.catalog
        for parameter in self.parameters():
            if (identity := distributed.identity(parameter)) not in self._outside:
                seen = values.add(values.new(parameter), parameter, is_result=False)
                self._outside[identity] = seen
        remaining, ops = outside.explain(
            self._outside.values(), self._is_named, self._watcher.ops, catalog
        )
        for seen in remaining:
            if seen.key not in self._labels:
                self._add_outside(seen, may_be_input=inputs is None)
        for packed, key in self._watcher.packed.items():
            self._add_packed(key, packed)
        saved = self._saved(ops)
        for ran in ops:
            self._add_op(ran, saved)
        for seen in map(values.all.__getitem__, saved):
            self._builder.describe_value(seen.key, marked=True, details=seen.placement | _SAVED)
        self._add_outputs(results)
        caption = f"{ONE_RUN} · marked: saved for backward" if saved else ONE_RUN
        metadata = {"producer": fx.PRODUCER, CAPTION: caption} | groups.metadata()
        if self._holds_shards and self._hashing == "everything":
            metadata[UNREAD] = "this rank holds only its own shards of them"
        return self._finish(metadata)

    def _finish(self, metadata: dict[str, str]) -> Run:
        leaving = {ran.call.op for ran in self._watcher.ops if ran.leaves_torch}

        def traits(domain: str, op: str) -> OpTraits | None:
            found = self._watcher.catalog.traits(domain, op)
            return replace(found or OpTraits(), effects=("io",)) if op in leaving else found

        model = self._builder.finish(format="fx", metadata=metadata, traits=traits)
        kept = {}
        for value in model.values.values():
            if (seen := self._watcher.values.all.get(value.name)) and seen.kept is not None:
                kept[value.id] = seen.kept
            value.name = self._labels.get(value.name, value.name)
        objects = {self._labels[key]: it for it, key in self._watcher.packed.items()}
        outside = (
            it for it in self._outside.values() if it.storage in self._watcher.values.written
        )
        return Run(model, kept, objects, [it.outside for it in outside if it.outside is not None])

    def _is_named(self, seen: Seen) -> bool:
        """Return whether a tensor from outside is an input, a weight or a variable."""
        assert seen.outside is not None
        if distributed.identity(seen.outside) in self._owners.gathered:
            return not seen.follows_a_write
        is_parameter = isinstance(seen.outside, torch.nn.Parameter)
        return seen.key in self._inputs or is_parameter or bool(self.name_of(seen.outside))

    def _add_input(self, name: str, seen: Seen) -> None:
        self._labels[seen.key] = self._fresh(name or "input")
        self._inputs.add(self._builder.input(seen.key, _with_sharding(seen.type, seen.outside)))
        self._builder.describe_value(seen.key, details=seen.placement)

    def _add_outside(self, seen: Seen, *, may_be_input: bool) -> None:
        assert seen.outside is not None and isinstance(seen.type, TensorType)
        identity, name = distributed.identity(seen.outside), self.name_of(seen.outside)
        owned = self._owners.weights.get(identity)
        tensor = owned.tensor if owned else seen.outside
        if gathered := self._owners.gathered.get(identity):  # by an earlier step
            self._add_weight(f"{gathered}.gathered", seen, tensor, calls.BUFFER)
        elif isinstance(tensor, torch.nn.Parameter):
            is_a_shard = tensor.numel() != seen.type.size and dtensors.placement(tensor)
            self._holds_shards |= bool(is_a_shard)
            details = {WHOLE_SIZE: tensor.numel()} if is_a_shard else {}
            self._add_weight(name or "parameter", seen, tensor, details)
        elif owned and owned.is_registered:
            self._add_weight(name, seen, tensor, calls.BUFFER)
        elif may_be_input and not owned and (name or not seen.is_literal):
            self._add_input(name, seen)
        else:
            self._labels[seen.key] = self._fresh(name or "constant")
            stored = contents.contents_of(distributed.local(tensor), seen.type)
            self._builder.constant(seen.key, stored.data, _with_sharding(seen.type, tensor))
            self._builder.describe_value(seen.key, digest=stored.digest, details=seen.placement)

    def _add_weight(
        self, name: str, seen: Seen, tensor: torch.Tensor, details: Mapping[str, Any]
    ) -> None:
        self._labels[seen.key] = self._fresh(name)
        self._weights.add(self._builder.weight(seen.key, _with_sharding(seen.type, tensor)))
        details = {**seen.placement, **details}
        self._builder.describe_value(seen.key, digest=self._digest(tensor), details=details)

    def _add_packed(self, key: str, packed: torch.ScriptObject) -> None:
        """Add an object of C++ as a weight, with the type of the matrices that it holds."""
        held = contents.packed_in(packed)
        types = [fx.type_of(tensor) for tensor in held if tensor.dim() > 1]
        type = TupleType(tuple(types)) if types[1:] else next(iter(types), None)
        details = {PARAMETERS: sum(tensor.numel() for tensor in held)} if held else {}
        self._labels[key] = self._fresh("packed")
        self._builder.weight(key, type or OpaqueType(internals.script_class(packed)))
        self._builder.describe_value(key, digest=self._digest(packed), details=details)

    def _digest(self, weight: object) -> str:
        return contents.digest(weight) if self._hashing == "everything" else ""

    def _add_outputs(self, results: Results) -> None:
        """Add the outputs. The name of one whose value already has a name becomes a detail."""
        given = [calls.Use(it.key) if isinstance(it, Seen) else it for _, it in results.outputs]
        details = results.details | calls.add_outputs(self._builder, given)
        named = set[str]()
        for position, (name, it) in enumerate(results.outputs):
            key = it.key if isinstance(it, Seen) else calls.literal_output(position)
            if name and key not in named and getattr(it, "outside", None) is None:
                named.add(key)
                self._labels[key] = name
            elif not _POSITIONAL.fullmatch(name):
                details[f"output {position}"] = name
        self._builder.describe_graph(details=details)

    def _saved(self, ops: list[Ran]) -> set[str]:
        """Return the values of the forward pass that the backward pass reads, weights aside."""
        weights, forward, read = set(self._weights), set[str](), set[str]()
        for call, results, place, _ in ops:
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
        phase = ["backward"] if place.is_backward else ["update"] if place.is_update else []
        call.add_to(
            self._builder,
            self._watcher.catalog,
            [seen.key if seen else None for seen in results],
            returns=bool(results),
            type=[seen.type if seen else None for seen in results],
            name=name,
            scope=(*phase, *self._owners.scope(place.modules)),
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


def _with_sharding(type: Type | None, tensor: torch.Tensor | None) -> Type | None:
    sharding = "" if tensor is None else dtensors.placement(tensor)
    return replace(type, sharding=sharding) if sharding and isinstance(type, TensorType) else type
