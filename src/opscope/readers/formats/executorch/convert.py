"""An ExecuTorch program as a model: one method is its main graph, and the others are functions."""

from functools import partial
from typing import Any

from opscope.ir import Importer, Model, OpTraits
from opscope.ir.kinds import Kind
from opscope.ir.model import CAPTION, CONTENTS_OF
from opscope.readers.common.structure import expecting
from opscope.readers.formats.executorch import kernels, meanings, records, xnnpack
from opscope.readers.formats.executorch.delegates import DELEGATE, Delegates
from opscope.readers.formats.executorch.methods import JUMP, LOOP, MethodReader
from opscope.readers.formats.executorch.storage import Storage, data_files
from opscope.readers.formats.torch import ops
from opscope.readers.input.source import Source
from opscope.readers.input.streams import digest_of
from opscope.support.errors import warn
from opscope.support.words import quoted, some

_OWN_TRAITS = {
    LOOP: OpTraits(kind=Kind.LOOP, family="control", carries=(("body", 0),)),
    JUMP: OpTraits(family="control", effects=("unknown",)),
    kernels.COPY_INDEX: OpTraits(
        kind=Kind.SCATTER, family="shape", short_name="et_copy_index", writes=(0,), aliases=(0,)
    ),
}


def convert(source: Source) -> Model:
    catalog = ops.Catalog()
    with expecting("an ExecuTorch program"):
        storage = Storage(source)
        decoder, delegates = records.Decoder(storage), Delegates(storage)
        methods = decoder.methods()
        first = min(methods, key=lambda it: (it.name != "forward", not it.instructions))
        main, details = Importer(first.name, names="mutable"), dict[str, Any]()
        details |= MethodReader(first, storage, catalog, delegates, main).run()
        getters = {it.name: _returned(it) for it in methods if it is not first and _is_a_getter(it)}
        for method in methods:
            if method is not first and method.name not in getters:
                function = main.function(method.name)
                reader = MethodReader(method, storage, catalog, delegates, function)
                function.describe_graph(details=reader.run())
    details |= {f"{name}()": returned for name, returned in getters.items()}
    main.describe_graph(details=details | _not_understood(source, storage, decoder, delegates))
    metadata = {f"{name}()": ", ".join(map(str, returned)) for name, returned in getters.items()}
    if others := [it.name for it in methods if it is not first and it.name not in getters]:
        metadata["other methods"] = ", ".join(others)
    if backends := delegates.counts:
        metadata["delegates"] = ", ".join(f"{count} {name}" for name, count in backends.items())
    if any(map(_has_dynamic_inputs, methods)):
        warn("the program's sizes are dynamic; shapes and counts are for the largest that it takes")
        metadata[CAPTION] = records.AT_MOST
    return main.finish(format="executorch", metadata=metadata, traits=partial(_traits, catalog))


def _traits(catalog: ops.Catalog, domain: str, op: str) -> OpTraits | None:
    if domain == xnnpack.DOMAIN:
        return meanings.xnnpack_traits(op)
    if domain == DELEGATE:
        return OpTraits(effects=("unknown",))
    return _OWN_TRAITS.get(op) or catalog.traits(domain, op)


def _is_a_getter(method: records.Method) -> bool:
    """Return whether a method only returns literals, such as the size of a vocabulary."""
    has_tensors = any(isinstance(it, records.Tensor | records.Items) for it in method.values)
    return not (method.instructions or method.inputs or has_tensors)


def _returned(getter: records.Method) -> list[Any]:
    return [getter.values[number] for number in getter.outputs]


def _has_dynamic_inputs(method: records.Method) -> bool:
    inputs = (method.values[number] for number in method.inputs)
    return any(isinstance(it, records.Tensor) and it.type.details for it in inputs)


def _not_understood(
    source: Source, storage: Storage, decoder: records.Decoder, delegates: Delegates
) -> dict[str, Any]:
    """Return the details that stand for what was not taken apart, and weaken a diff's verdict."""
    details: dict[str, Any] = {}
    if unread := sorted(decoder.unread):
        warn(f"newer than opscope, so neither shown nor compared: {some(unread)}")
        source.note_unread(f"{quoted(unread[0])} is newer than opscope")
        details["unread fields"] = unread
    if source.hashing == "everything" and delegates.opaque:
        digests = [(it.place, storage.digest(it)) for it in storage.named_data()]
        if digests:
            details[f"{CONTENTS_OF} the named data"] = digest_of(repr(digests).encode())[:16]
        if files := data_files(source):
            source.note_unread(f"{next(iter(delegates.opaque))} may load some from {some(files)}")
    return details
