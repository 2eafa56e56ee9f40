"""How a model's values, attributes and scopes are put into words."""

from collections import Counter
from functools import cache, lru_cache
from pathlib import PureWindowsPath

from opscope.analysis.flow import Flow
from opscope.analysis.hierarchy.variations import Variations
from opscope.ir import Attribute, Node, TensorLiteral, TensorType, Type, Value
from opscope.ir.literals import attribute_text, data_text
from opscope.ir.op import Range
from opscope.scene.cards.card import fit
from opscope.scene.cards.distribution import DistributionLabels
from opscope.scene.cards.sizes import SizeLetters
from opscope.scene.cards.variations import varying_type
from opscope.support.words import ELLIPSIS, without_home

LONGEST_VALUE = 40
_LONGEST_VARYING = 100
_FACTS = "scope", "source", "origin", "instance", "device", "strategy"


class Labels:
    def __init__(self, flow: Flow, shortens_sizes: bool = False) -> None:
        model = self._model = flow.model
        types = Counter([value.type for value in model.values.values()])
        for gap in flow.gaps:
            ends = dict(gap.omitted_ends())  # their counterparts are in the model
            for value in gap.before.values:
                types[value.type] += 0 if value.id in ends else gap.blocks
        of_ends = (model.values[id].type for id in (*model.main.inputs, *model.main.outputs))
        self.sizes = SizeLetters(dict.fromkeys(of_ends), types) if shortens_sizes else SizeLetters()
        dtypes: Counter[str] = Counter()
        for type, count in types.items():
            if isinstance(type, TensorType) and type.dtype and "float" in type.dtype:
                dtypes[type.dtype] += count
        self._usual_dtype = max(dtypes, key=dtypes.__getitem__, default=None)
        self.brief_type = cache(self._brief_type)
        self.full_type = cache(full_type)
        self.devices = DistributionLabels(flow)
        self.variations = Variations()
        """What varies in the near copies that are open."""
        self._value_details: dict[int, str] = {}
        self.scope_path = cache(model.scope_path)
        self._facts = lru_cache(maxsize=1024)(self._fact_lines)
        self.scope_below = cache(self._scope_below)

    def _brief_type(self, type: Type | None, limit: int = LONGEST_VALUE) -> str:
        """Print a type without the dtype that most of the model has."""
        if isinstance(type, TensorType) and type.dtype in (None, self._usual_dtype):
            return fit(self.sizes.shortened(type).dims, limit)
        return fit(self.whole_type(type), limit)

    def type_of(self, value: Value, type: Type | None = None) -> str:
        """Print a value's type briefly, with the sizes that it has in all near copies."""
        if shapes := self.variations.shapes.get(value.id):
            return self.brief_type(varying_type(type or value.type, shapes), _LONGEST_VARYING)
        return self._sharded(value, self._usual_dtype) or self.brief_type(type or value.type)

    def pill_type(self, value: Value) -> str:
        return self._sharded(value, None) or fit(self.whole_type(value.type), 48)

    def _sharded(self, value: Value, unsaid_dtype: str | None) -> str:
        type, sharding = value.type, self.devices.shardings.get(value.id)
        if not (sharding and isinstance(type, TensorType)) or sharding.is_replicated:
            return ""
        dtype = "" if type.dtype in (None, unsaid_dtype) else f"{type.dtype} "
        return fit(dtype + sharding.text(self.sizes.shortened(type).shape or ()), _LONGEST_VARYING)

    def whole_type(self, type: Type | None) -> str:
        return str(self.sizes.shortened(type) if isinstance(type, TensorType) else type or "")

    def _scope_below(self, scope: int | None, outer: int) -> list[str]:
        """Return the levels of `scope` that `outer` lacks; `blocks/blocks.0` is `blocks.0`."""
        if scope and self._model.scopes[scope].parent == outer:
            chain = [scope]
        else:
            shared = set(self._model.scope_chain(outer))
            chain = [level for level in self._model.scope_chain(scope) if level not in shared]
        names = [self._model.scopes[level].name for level in chain]
        if names and names[0].isdigit() and (parent := self._model.scopes[chain[0]].parent):
            names[0] = f"{self._model.scopes[parent].name}.{names[0]}"
        following = [*names[1:], ""]
        return [a for a, b in zip(names, following, strict=False) if not b.startswith(f"{a}.")]

    def value_details(self, value: Value) -> str:
        if (details := self._value_details.get(value.id)) is None:
            type = f": {self.full_type(value.type)}" if value.type else ""
            data = "" if value.data is None else f" = {data_text(value.data, value.type)}"
            details = self._value_details[value.id] = f"{value.name}{type}{data}"
        return details

    def op_details(self, node: Node) -> str:
        """Return everything about an op, with nothing shortened."""
        values = self._model.values
        lines = [f"{node.domain}.{node.op}" if node.domain else node.op]
        if node.name:
            lines.append(f"name: {node.name}")
        lines += self._facts(
            node.scope, node.source, node.origin, node.instance, node.device, node.strategy
        )
        for key, value in (*node.attributes.items(), *node.details):
            lines.append(f"{key} = {attribute_text(value)}")
        for position, id in enumerate(node.operands):
            if id is not None:
                lines.append(f"{node.role(position)} ← {self.value_details(values[id])}")
        for id in node.results:
            if id is not None:
                lines.append(f"→ {self.value_details(values[id])}")
        return "\n".join(lines)

    def _fact_lines(self, scope: int | None, source: str, *others: str) -> list[str]:
        facts = self.scope_path(scope), source and _brief_source(source), *others
        return [f"{key}: {fact}" for key, fact in zip(_FACTS, facts, strict=True) if fact]


def brief_attribute(value: Attribute) -> str:
    """Print an attribute briefly. A long list loses whole items, never part of a number."""
    text = without_home(attribute_text(value))
    text = text if isinstance(value, str) else without_int64_max(text)
    if len(text) > LONGEST_VALUE and isinstance(value, TensorLiteral):
        return fit(str(value.type))
    if len(text) > LONGEST_VALUE and isinstance(value, tuple) and ", " in text[:LONGEST_VALUE]:
        return fit(f"{text[:LONGEST_VALUE].rpartition(', ')[0]}, {ELLIPSIS}]", LONGEST_VALUE + 4)
    return fit(text, LONGEST_VALUE)


def without_int64_max(numbers: str) -> str:
    """Name the number by which a slice says "to the end"."""
    return numbers.replace(str(2**63 - 1), "int64 max")


def slice_text(taken: dict[int, Range], rank: int) -> str | None:
    """Print a slice as Python writes it. A rank of 0 is an unknown one."""
    by_axis = {axis % rank if rank else axis: part for axis, part in taken.items()}
    if not by_axis:
        return "[:]"
    if min(by_axis) < 0 <= max(by_axis) or max(map(abs, by_axis)) > 16:
        return None

    def written(part: Range | None) -> str:
        start, end, step = part or Range(0, None, 1)
        shown_start = start if start or (step < 0 and start == 0) else ""
        bounds = f"{shown_start}:{'' if end is None or end <= -(2**31) else end}"
        return bounds if step == 1 else f"{bounds}:{step}"

    first, last = min(by_axis), max(by_axis)
    from_the_end = first < 0 or (last == rank - 1 and first > 2)
    axes = range(first, 0 if first < 0 else rank) if from_the_end else range(last + 1)
    items = ", ".join(written(by_axis.get(axis)) for axis in axes)
    return f"[..., {items}]" if from_the_end else f"[{items}]"


@lru_cache(maxsize=1024)
def _brief_source(source: str) -> str:
    return "/".join(PureWindowsPath(without_home(source)).parts[-2:])


def full_type(type: Type) -> str:
    if not isinstance(type, TensorType):
        return str(type)
    facts = [str(type), type.layout or "", type.sharding or "", type.details or ""]
    if type.strides:
        facts.append(f"strides {attribute_text(type.strides)}")
    if quantization := type.quantization:
        stored = {"scale": quantization.scale, "zero point": quantization.zero_point}
        facts += [f"{name} {data_text(data, None)}" for name, data in stored.items() if data]
        facts.append("" if quantization.axis is None else f"per axis {quantization.axis}")
    return ", ".join(filter(None, facts))
