"""A TFLite model's subgraphs and operators."""

from collections import Counter

from msgspec.structs import astuple

from opscope.ir import Model
from opscope.ir.importer import Importer
from opscope.readers.common.structure import expecting
from opscope.readers.formats.tflite import ops, records
from opscope.readers.formats.tflite.tensors import Tensors
from opscope.readers.input.source import Source
from opscope.support.errors import warn
from opscope.support.words import some


def convert(source: Source) -> Model:
    with expecting("a TFLite file"):
        file = records.decode(source.mapped())
    importers = _importers(file.subgraphs)
    for index, subgraph in enumerate(file.subgraphs):
        _add_subgraph(importers[index], subgraph, Tensors(subgraph, index, source), importers)
    details = file.details
    if file.unread:
        warn(f"newer than opscope, so neither shown nor compared: {some(file.unread)}")
        details = details | {"unread fields": sorted(file.unread)}
    importers[0].describe_graph(details=details)
    return importers[0].finish(format="tflite", metadata=file.metadata, traits=ops.traits)


def _importers(subgraphs: list[records.Subgraph]) -> list[Importer]:
    """Return a graph for each. One is a body if just one op uses it, from an earlier subgraph."""
    calls = [
        (caller, callee)
        for caller, subgraph in enumerate(subgraphs)
        for operator in subgraph.operators
        for callee in operator.options.subgraphs.values()
    ]
    uses = Counter(callee for _, callee in calls)
    bodies = {callee for caller, callee in calls if caller < callee and uses[callee] == 1}
    main = Importer(subgraphs[0].name or "main")
    return [
        main,
        *(
            (main.body if index in bodies else main.function)(subgraph.name or f"subgraph {index}")
            for index, subgraph in enumerate(subgraphs[1:], 1)
        ),
    ]


def _add_subgraph(
    importer: Importer, subgraph: records.Subgraph, tensors: Tensors, importers: list[Importer]
) -> None:
    for number in subgraph.inputs:
        importer.input(tensors.keys[number], tensors.types[number])
    computed = {*subgraph.inputs, *(n for one in subgraph.operators for n in one.outputs)}
    inner = {number for one in subgraph.operators for number in one.intermediates}
    biases = {
        number
        for one in subgraph.operators
        for number, role in zip(one.inputs, ops.roles(one.op, len(one.inputs)), strict=False)
        if role == "bias"
    }
    for number in range(len(subgraph.tensors)):
        if number in computed:
            tensors.describe_computed(importer, number)
        elif number not in inner:
            tensors.add_stored(importer, number, is_a_bias=number in biases)
    for operator in subgraph.operators:
        _add_operator(importer, operator, tensors, importers)
    importer.output(*(tensors.keys[number] for number in subgraph.outputs))
    if others := sorted(subgraph.public_names.keys() - {*subgraph.inputs, *subgraph.outputs}):
        names = some([subgraph.public_names[number] for number in others])
        warn(f"a signature gives access to tensors inside the graph, which is not shown: {names}")


def _add_operator(
    importer: Importer, operator: records.Operator, tensors: Tensors, importers: list[Importer]
) -> None:
    """Add an op under the name of its first result, which joins those of the ops fused into it."""
    name = tensors.name(operator.outputs[0]) if operator.outputs else ""
    importer.op(
        operator.op,
        [None if number < 0 else tensors.keys[number] for number in operator.inputs],
        [tensors.keys[number] for number in operator.outputs],
        type=[tensors.types[number] for number in operator.outputs],
        name=name,
        domain=ops.CUSTOM if operator.is_custom else "",
        roles=ops.roles(operator.op, len(operator.inputs)),
        attributes=operator.options.attributes,
        scope=name.partition(";")[0].rpartition("/")[0] or None,
        bodies={role: importers[index] for role, index in operator.options.subgraphs.items()},
    )
    intermediates = {
        f"intermediate {position}": _description(tensors, number)
        for position, number in enumerate(operator.intermediates)
    }
    importer.describe_op(details=operator.options.details | intermediates)


def _description(tensors: Tensors, number: int) -> tuple[object, ...]:
    """Return all about a tensor inside an op, such as the scale of an LSTM's gate."""
    type = tensors.types[number]
    quantization = astuple(type.quantization) if type.quantization else ()
    return str(type), *quantization, *tensors.details(number).items()
