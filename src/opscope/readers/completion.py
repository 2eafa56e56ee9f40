"""What every model gets after its reader: the meaning of its ops, and the shapes that follow."""

import re
from collections.abc import Mapping
from functools import partial
from math import prod

from msgspec.structs import replace

from opscope.ir import Model, Node, TensorType, usual
from opscope.ir.decoding import Table, describe
from opscope.ir.importer import apply
from opscope.ir.model import PARAMETERS, SIZE_OF, STATED_TYPE, UNSEEN_CODE
from opscope.ir.op import Op, if_known, operand_of
from opscope.readers import registry
from opscope.readers.descriptor import Unshaped
from opscope.shapes.inference import Findings, infer
from opscope.shapes.pinning import with_numbers
from opscope.support import collector
from opscope.support.errors import warn
from opscope.support.phases import phase
from opscope.support.words import plural, quoted

_CALLBACK = re.compile(r"Py(Func|thonOp)|py_func|pylayer|(python_[cg]pu|pure|io)_callback")
_TARGETS = "call_target_name", "custom_call_target"


def completed(read: Model | Unshaped) -> Model:
    """Return a model that nobody else has yet, with meanings and shapes."""
    read = read if isinstance(read, Unshaped) else Unshaped(read)
    model = read.model
    with collector.paused():
        if respelling := registry.of_model(model.format).respelling:
            apply(respelling, model)
        meanings = describe(model, _table(model))
        if any(it.arguments.keys() & {"weight_scale", "block_size"} for it in meanings):
            _note_packed_weights(model)
        if not all(it.kind for it in meanings) and (callback := _python_callback(model)):
            model.metadata = {UNSEEN_CODE: callback} | model.metadata
        found = _inferred(model)
        if found and found.has_gaps and read.infer_natively:
            with phase("inferring shapes"):
                read.infer_natively()
            found = _inferred(model)
        if found:
            _note_contradictions(model, found)
            _take_in(model, found)
            model.metadata |= {f"{SIZE_OF} {name}": it.text for name, it in found.sums.items()}
        for derivation in read.derive:
            apply(derivation, model)
    return model


def pin(model: Model, dims: Mapping[str, int]) -> Model:
    """Return a copy of a model with numbers for these open sizes, and for all that they settle."""
    with collector.paused():
        model = with_numbers(model, dims)
        if found := _inferred(model):
            _take_in(model, found)
    return model


def _table(model: Model) -> Table:
    meanings = registry.of_model(model.format).meanings
    table: Table = meanings.resolve() if meanings else usual.TABLE
    return table


@phase("inferring shapes")
def _inferred(model: Model) -> Findings | None:
    is_trusted = registry.of_model(model.format).stored_types != "claims"
    if is_trusted and not any(map(_is_open, {value.type for value in model.values.values()})):
        return None
    return infer(model, partial(_table(model).decode, model), trusts_stored=is_trusted)


def _is_open(type: object) -> bool:
    if isinstance(type, TensorType):
        return type.shape is None or None in type.shape
    return type is None


def _take_in(model: Model, found: Findings) -> None:
    is_required = registry.of_model(model.format).stored_types == "required"
    for value, type in zip(
        map(model.values.__getitem__, found.types), found.types.values(), strict=True
    ):
        if not is_required or value.type:
            value.type = type
    settled = {id: _taking(model.nodes[id], role) for id, role in found.taken.items()}
    model.nodes = model.nodes | settled if settled else model.nodes


def _taking(conditional: Node, role: str | None) -> Node:
    arguments = conditional.meaning.arguments | {"taken": role}
    return replace(conditional, meaning=replace(conditional.meaning, arguments=arguments))


def _note_contradictions(model: Model, found: Findings) -> None:
    """Warn once of the stored shapes that are wrong. They stay as details, for diffs."""
    values = [model.values[id] for id in found.contradicted]
    for value in values:
        value.details = (*value.details, (STATED_TYPE, str(value.type)))
    if values:
        first, inferred = values[0], found.types[values[0].id]
        warn(
            f"the stored shapes of {plural(len(values), 'value')} contradict the inputs, and are "
            f"replaced: {quoted(first.name)} is {inferred}, not {first.type}"
        )


def _python_callback(model: Model) -> str:
    """Return the name of an op that calls a Python function, of which the model has only an id."""
    unknown = [node for node in model.nodes.values() if not node.meaning.kind]
    names = {str(name) for it in unknown for name in (it.op, *map(it.attributes.get, _TARGETS))}
    return min(filter(_CALLBACK.search, names), default="")


def _note_packed_weights(model: Model) -> None:
    """Say how many parameters packed weights stand for. The scales of their blocks are none."""
    for node in model.nodes.values():
        arguments = node.meaning.arguments
        if "weight_scale" in arguments:
            op = Op.of(model, node)
            sizes = (
                if_known(partial(op.integers, "depth")),
                if_known(partial(op.integers, "channels")),
            )
            counts = {"weight_scale": 0, "weight_zero_point": 0}
            counts |= {"weight": prod(sizes[0] + sizes[1])} if sizes[0] and sizes[1] else {}
        elif arguments.get("block_size"):
            counts = {"scale": 0, "zero_point": 0}
        else:
            continue
        for term, count in counts.items():
            id = operand_of(node, term)
            if id is not None and (value := model.values[id]).kind == "weight":
                details = tuple((dict(value.details) | {PARAMETERS: count}).items())
                model.values[id] = replace(value, details=details)
