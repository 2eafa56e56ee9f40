"""The calls of a model's layers, and which results each takes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from opscope.readers.formats.keras import config
from opscope.readers.formats.keras.config import Call, Reference
from opscope.support.errors import OpscopeError
from opscope.support.words import quoted

_MOST_RESULTS = 10_000

_Layers = dict[str, Mapping[str, Any]]


class Wiring(NamedTuple):
    layers: _Layers
    calls: dict[str, list[Call]]
    inputs: dict[str, Reference]
    """By their places in the structure that the model takes, such as `[image]`."""
    outputs: dict[str, Reference]


def of_model(model: Mapping[str, Any]) -> Wiring:
    layers: _Layers = {}
    for layer in model["config"]["layers"]:
        if (name := config.name_of(layer)) in layers:
            raise OpscopeError(f"two layers of one model are named {quoted(name)}")
        layers[name] = layer
    if not layers:
        raise OpscopeError(f"the model {quoted(config.name_of(model))} has no layers")
    if config.is_sequential(model):
        return _chained(layers)
    calls = {
        name: [config.call_of(inbound) for inbound in layer.get("inbound_nodes", ())]
        for name, layer in layers.items()
    }
    ends = (config.references(model["config"][f"{end}_layers"]) for end in ("input", "output"))
    wiring = Wiring(layers, calls, *ends)
    for reference in wiring.inputs.values():
        if calls[reference.layer] or reference[1:] != (0, 0):
            raise OpscopeError(f"the model's input {quoted(reference.layer)} is no input layer")
    return _counted_from_zero(wiring)


def _counted_from_zero(wiring: Wiring) -> Wiring:
    """Renumber the calls of the nested models whose making counts as their first call.

    Keras 2 counts it everywhere, and Keras 3 only in the list of outputs.
    """
    layers, calls, inputs, outputs = wiring
    models = {name for name, layer in layers.items() if config.is_model(layer) and calls[name]}
    of_keras_3 = {name for name in models if config.is_of_keras_3(layers[name]["inbound_nodes"][0])}

    def past_the_last(references: Iterable[Reference]) -> set[str]:
        return {
            it.layer for it in references if it.layer in models and it.call >= len(calls[it.layer])
        }

    late = past_the_last((*operands(calls), *outputs.values())) - of_keras_3
    functional = {name for name in of_keras_3 if not config.is_sequential(layers[name])}
    from_zero = {it.layer for it in outputs.values() if not it.call}
    late_outputs = late | past_the_last(outputs.values()) | (functional - from_zero)

    def counted(it: Reference, among: set[str] = late) -> Reference:
        return it._replace(call=it.call - 1) if it.layer in among else it

    def renumbered(call: Call) -> Call:
        taken = {role: counted(it) for role, it in call.operands.items()}
        return Call(taken, call.settings, {counted(it): type for it, type in call.types.items()})

    calls = {name: list(map(renumbered, own)) for name, own in calls.items()}
    return Wiring(
        layers, calls, inputs, {at: counted(it, late_outputs) for at, it in outputs.items()}
    )


def _chained(layers: _Layers) -> Wiring:
    """Return the wiring of a Sequential, which may leave out its input layer."""
    name, layer = next(iter(layers.items()))
    first = previous = Reference(name, 0 if config.is_input(layer) else -1, 0)
    calls = {}
    for name, layer in layers.items():
        if not config.is_input(layer):
            type = config.built_for(layer) if previous != first else None
            calls[name] = [Call({"#0": previous}, {}, {previous: type} if type else {})]
            previous = Reference(name, 0, 0)
    return Wiring(layers, calls, {"": first}, {"": previous})


def operands(calls: Mapping[str, list[Call]]) -> Iterator[Reference]:
    return (it for own in calls.values() for call in own for it in call.operands.values())


def in_order(
    calls: Mapping[str, list[Call]], inputs: set[Reference]
) -> Iterator[tuple[str, int, Call]]:
    """Yield each call after those that it takes results of. A shared layer's may be far apart."""
    done = {(reference.layer, reference.call) for reference in inputs}
    waiting: dict[tuple[str, int], list[tuple[str, int]]] = {}
    pending = [(name, number) for name, own in calls.items() for number in range(len(own))][::-1]
    while pending:
        name, number = own = pending.pop()
        needs = ((it.layer, it.call) for it in calls[name][number].operands.values())
        if missing := next((need for need in needs if need not in done), None):
            waiting.setdefault(missing, []).append(own)
        else:
            yield name, number, calls[name][number]
            done.add(own)
            pending += reversed(waiting.pop(own, ()))
    for layer, _ in waiting:
        raise OpscopeError(f"a layer takes a result of {quoted(layer)}, which never makes it")


def results_up_to(references: list[Reference]) -> range:
    """Return the results of a call up to the last that is used."""
    if (most := max((reference.result for reference in references), default=0)) > _MOST_RESULTS:
        raise OpscopeError(f"a layer has over {_MOST_RESULTS:,} results")
    return range(max(most, 0) + 1)
