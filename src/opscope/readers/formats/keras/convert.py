"""A Keras model as a graph with an op for each call of a layer.

A nested model that is called once becomes a scope, and one that is called more often a function.
"""

from collections.abc import Callable, Hashable, Mapping
from itertools import count
from typing import Any, NamedTuple

from opscope.ir import Model, TensorType
from opscope.ir.importer import Importer
from opscope.ir.model import CONTENTS_OF
from opscope.ir.nesting import Walk, run_nested
from opscope.readers.common import tensors
from opscope.readers.formats.keras import classes, code, config, ends, ops, settings, wiring
from opscope.readers.formats.keras.config import Call, Reference
from opscope.readers.formats.keras.parts import of_layer
from opscope.readers.formats.keras.weights import IDF, VOCABULARY, Path, Weight, Weights
from opscope.readers.formats.keras.wiring import Wiring
from opscope.readers.input.source import Code
from opscope.support.errors import OpscopeError, warn
from opscope.support.words import plural, quoted

_Entry = Mapping[str, Any]

_STRUCTURE = ("layers", "input_layers", "output_layers", "build_input_shape")
_USUAL = (("trainable", True), ("dtype", "float32"))


class _Site(NamedTuple):
    """Where the layers of one model go."""

    graph: Importer
    path: Path = ()
    scope: tuple[tuple[str, str], ...] = ()
    given: Mapping[str, str] | None = None
    """The values that the model is called on by place, unless its inputs are those of the graph."""
    details: Mapping[str, Any] = {}
    """What the models around say, which have no op of their own to say it."""


def convert(
    root: _Entry, weights: Weights, metadata: Mapping[str, str], note_unread: Callable[[str], None]
) -> Model:
    """Return the model of a configuration. `note_unread` is told what the file does not hold."""
    if not config.is_model(root):
        raise OpscopeError(
            f"{quoted(config.text(root['class_name']))} is a subclassed Keras model, whose graph "
            "is only in its code; draw what model.export('folder') writes"
        )
    main = Importer(config.name_of(root), names="global")
    converter = _Converter(weights, note_unread)
    if weights.unplaced:
        cause = f"no layer is known for {plural(len(weights.unplaced), 'weight')}"
        warn(f"{cause}, such as {quoted(weights.unplaced[0].name)}")
        note_unread(cause)
    run_nested(converter.add_model(root, _Site(main), []))
    for weight in (*weights.unplaced, *weights.factors):
        converter.add_weight(main, weight.name, weight)
    return main.finish(
        format="keras", metadata=metadata, traits=ops.traits, labels=converter.labels
    )


class _Converter:
    def __init__(self, weights: Weights, note_unread: Callable[[str], None]) -> None:
        self._weights, self._note_unread = weights, note_unread
        self._added: dict[Hashable, str] = {}
        self._serials = count()
        self.labels: dict[str, str] = {}

    def add_model(self, model: _Entry, site: _Site, outputs: list[str]) -> Walk:
        layers, calls, _, last = wired = wiring.of_model(model)
        stated = {
            it: type for own in calls.values() for call in own for it, type in call.types.items()
        }
        results: dict[tuple[str, int], list[Reference]] = {}
        for used in (*wiring.operands(calls), *last.values()):
            results.setdefault((used.layer, used.call), []).append(used)
        details = self._details_of_model(model)
        if site.given is None:
            keys = self._add_inputs(model, wired, stated, site.graph)
        else:
            keys = ends.bound(wired, site.given)
            details |= ends.details_of_nested_inputs(wired)
            around = {f"{key} of the model": it for key, it in details.items()}
            site = site._replace(details=_added(site.details, around))

        functions: dict[str, Importer] = {}
        for name, number, call in wiring.in_order(calls, set(keys)):
            layer = layers[name]
            wanted = wiring.results_up_to(results.get((name, number), []))
            made = [Reference(name, number, at) for at in wanted]
            operands = {role: keys[reference] for role, reference in call.operands.items()}
            inner = site._replace(path=(*site.path, name))
            if config.is_model(layer) and len(calls[name]) == 1 and _takes_only_inputs(call):
                returned: list[str] = []
                yield self.add_model(layer, _inside(inner, layer, call, operands), returned)
                keys |= zip(made, returned, strict=False)
                continue
            if config.is_model(layer) and name not in functions:
                functions[name] = site.graph.function(name)
                yield self.add_model(layer, _Site(functions[name], inner.path), [])
            types = [stated.get(reference) for reference in made]
            added = self._add_call(
                layer, call, inner, [*operands.values()], types, functions.get(name)
            )
            keys |= zip(made, added, strict=True)
        outputs += [keys[reference] for reference in last.values()]
        if site.given is None:
            site.graph.output(*outputs)
            site.graph.describe_graph(details=details | ends.keys(wired))

    def _add_inputs(
        self, model: _Entry, wired: Wiring, stated: Mapping[Reference, TensorType], graph: Importer
    ) -> dict[Reference, str]:
        keys = {}
        for reference in wired.inputs.values():
            layer = wired.layers[reference.layer]
            while config.is_model(layer) and layer["config"]["layers"]:  # a Sequential's first
                layer = layer["config"]["layers"][0]
            type = config.input_type(layer)
            if not (type and type.shape):
                type = stated.get(reference) or config.input_type(model) or type
            keys[reference] = key = graph.input(self._key(reference.layer), type)
            graph.describe_value(key, details=ends.details_of_input(wired, reference))
        return keys

    def _details_of_model(self, model: _Entry) -> dict[str, Any]:
        own = {key: value for key, value in model["config"].items() if key not in _STRUCTURE}
        stated = self._settings({**model, "config": own})
        details = {key: value for key, value in stated.items() if (key, value) not in _USUAL}
        if classes.is_custom_layer(model):
            details["class"] = classes.full_name(model)
        return details

    def _settings(self, layer: _Entry) -> dict[str, Any]:
        for name in code.names_in(layer):
            self._note_unread(Code(name))
        return settings.of_layer(layer)

    def _add_call(
        self,
        layer: _Entry,
        call: Call,
        site: _Site,
        operands: list[str],
        types: list[TensorType | None],
        function: Importer | None,
    ) -> list[str]:
        name, (op, package, registered) = site.path[-1], classes.origin_of(layer)
        own = {} if function else self._settings(layer)
        for key, value in call.settings.items():
            own[f"{key} of the call" if key in own else key] = value
        weights = [] if function else self._add_weights(layer, site, "" if package else op, own)
        types = [config.with_dtype(type, own.get("dtype")) for type in types]
        labels = [name, *(f"{name}:{index}" for index in range(1, len(types)))]
        results = list(map(self._key, labels))
        site.graph.op(
            "call" if function else op,
            [*operands, *(key for _, key in weights)],
            results,
            type=types,
            name=name,
            domain="" if function else package,
            roles=[*call.operands, *(role for role, _ in weights)],
            attributes=own,
            scope=(*site.scope, (name, op)),
            bodies={"function": function} if function else None,
        )
        keywords = [role for role in call.operands if not config.is_in_order(role)]
        stated = {"keywords": keywords, "registered name": registered}
        details = {key: value for key, value in stated.items() if value}
        site.graph.describe_op(details={**details, **site.details})
        return results

    def _add_weights(
        self, layer: _Entry, site: _Site, op: str, own: _Entry
    ) -> list[tuple[str, str]]:
        """Return the role and the key of each of a layer's weights."""
        weights, names = self._weights.by_layer.get(site.path, []), ops.weight_roles(op, own)
        needs = (ops.needs_stored_contents(it.op, it.entry["config"]) for it in of_layer(layer))
        if any(map(_is_lacking, weights)) or (not weights and any(needs)):
            self._note_unread(f"the file lacks what {quoted(site.path[-1])} has learned")
        found = []
        for weight in weights:
            *inner, last = weight.name.split("/")
            last = names[int(last)] if last.isdecimal() and int(last) < len(names) else last
            role = "/".join([*inner, last])
            key = self.add_weight(site.graph, "/".join([*site.path, role]), weight)
            found.append((role.removeprefix("cell/"), key))
        return found

    def add_weight(self, graph: Importer, label: str, weight: Weight) -> str:
        """Return the key of a weight, which is added only once however many calls share it."""
        if weight.identity not in self._added:
            key = self._added[weight.identity] = self._key(label)
            learned = _is_a_parameter(weight)
            tensors.add(graph, key, weight.type, weight.contents, learned=lambda _: learned)
            if weight.terms:
                details = {f"{CONTENTS_OF} the kernel and LoRA's factors": weight.terms}
                graph.describe_value(key, label=label, details=details)
        return self._added[weight.identity]

    def _key(self, label: str) -> str:
        key = f"\0{next(self._serials)}"
        self.labels[key] = label
        return key


def _takes_only_inputs(call: Call) -> bool:
    """Return whether a call of a model gives it no other tensor, such as a mask."""
    return len({role.partition("[")[0] for role in call.operands}) == 1


def _inside(site: _Site, model: _Entry, call: Call, operands: Mapping[str, str]) -> _Site:
    """Return the site for the layers of a nested model that is called once."""
    given = {"".join(role.partition("[")[1:]): key for role, key in operands.items()}
    arguments = {f"{key} of the model's call": it for key, it in call.settings.items()}
    scope = (*site.scope, (site.path[-1], classes.origin_of(model).name))
    return site._replace(scope=scope, given=given, details=_added(site.details, arguments))


def _added(outer: Mapping[str, Any], inner: Mapping[str, Any]) -> dict[str, Any]:
    """Return the details of a model and of one inside it, with both values where they disagree."""
    both = {key: (outer[key], it) for key, it in inner.items() if outer.get(key, it) != it}
    return {**outer, **inner, **both}


def _is_a_parameter(weight: Weight) -> bool:
    is_a_seed_or_text = weight.type.dtype in ("uint32", "string")
    return not (is_a_seed_or_text or weight.name.endswith(IDF))


def _is_lacking(weight: Weight) -> bool:
    return weight.name.endswith((VOCABULARY, IDF)) and weight.contents == tensors.Contents()
