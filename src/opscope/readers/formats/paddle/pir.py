"""What PIR's two forms share. Data, parameter, fetch and yield ops become the graph's boundary."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from opscope.ir import Attribute, Model, Type
from opscope.ir.importer import Importer
from opscope.readers.formats.paddle import ops
from opscope.readers.formats.paddle.boundary import by_column, odd_columns

NO_PLACE = "undefined"

_BODY_ROLES = {"if": ("then", "else"), "while": ("body",)}
_NAMES = ("name", "parameter_name", "output_name")
# These say how values are trained and saved, and where an op came from.
_BOOKKEEPING = {"stop_gradient", "persistable", "trainable", "is_parameter", "is_distributed"}
_BOOKKEEPING |= {"need_clip", "op_callstack", "origin_id", "struct_name"}
# An op on the boundary says these again in its type, its name or its position.
_RESTATED = {*_NAMES, "shape", "dtype", "col", "op_name", "kernel_name", "kernel_key"}
_ROLES = {
    "conv2d": "x filter",
    "depthwise_conv2d": "x filter",
    "conv2d_transpose": "x filter output_size",
    "batch_norm": "x mean variance scale bias",
    "layer_norm": "x scale bias",
    "fc": "x w bias",
    "embedding": "x weight",
    "pool2d": "x kernel_size",
    "scale": "x scale",
    "dropout": "x seed p",
    "slice": "x starts ends",
    "clip": "x min max",
    "if": "cond",
    "while": "cond",
    **dict.fromkeys(("reshape", "expand"), "x shape"),
    **dict.fromkeys(("mean", "sum", "max", "concat", "squeeze", "unsqueeze"), "x axis"),
    **dict.fromkeys(("matmul", "add", "subtract", "multiply", "divide"), "x y"),
    **dict.fromkeys(("less_than", "greater_than", "equal"), "x y"),
}


@dataclass
class Op:
    """An op as either form gives it."""

    name: str
    operands: Sequence[str | None]
    results: Sequence[str]
    types: Sequence[Type | None]
    attributes: dict[str, Attribute]
    details: dict[str, Attribute] = field(default_factory=dict)
    bodies: list[Importer] = field(default_factory=list)


class Program:
    """Collects the ops of a program. `details` are those of its main graph."""

    def __init__(self) -> None:
        self.main = Importer()
        self.details: dict[str, Attribute] = {}
        self.saved: dict[str, Type | None] = {}
        """The types of the values that are in the file of parameters, by name."""
        self._labels: dict[str, str] = {}
        self._fetches: list[tuple[object, Op]] = []
        self._feeds: list[tuple[object, Op]] = []

    def add(self, block: Importer, op: Op) -> None:
        base = ops.base_name(op.name)
        settings = _meaningful(op.attributes)
        details = _meaningful(op.details)
        if (place := settings.pop("place", NO_PLACE)) != NO_PLACE:
            details["place"] = place
        label = next((str(settings[key]) for key in _NAMES if key in settings), "")
        extras = details | {key: value for key, value in settings.items() if key not in _RESTATED}
        if base in ("yield", "fetch", "shadow_output"):
            if label and op.operands and op.operands[0]:
                self._labels.setdefault(op.operands[0], label)
            if block is self.main:
                self._fetches.append((settings.get("col"), op))
            else:
                block.output(*filter(None, op.operands))
            self.details |= {f"{key} of {base} {label}": value for key, value in extras.items()}
        elif base in ("data", "feed", "parameter"):
            if base == "feed" and block is self.main:
                self._feeds.append((settings.get("col"), op))
            else:
                declare = block.weight if base == "parameter" else block.input
                declare(op.results[0], _first(op.types))
            if (op.attributes | op.details).get("persistable") == (True,):
                self.saved[label] = _first(op.types)
            block.describe_value(op.results[0], details=extras)
            self._labels[op.results[0]] = label
        else:
            self._add_op(block, op, settings)
            block.describe_op(details=details)

    def _add_op(self, block: Importer, op: Op, settings: dict[str, Attribute]) -> None:
        base, scope = ops.base_name(op.name), op.attributes.get("struct_name")
        roles = [*_BODY_ROLES.get(base, ())]
        roles += [f"region {index}" for index in range(len(roles), len(op.bodies))]
        block.op(
            op.name,
            op.operands,
            op.results,
            type=list(op.types),
            roles=_ROLES.get(base.rstrip("_"), "").split()[: len(op.operands)],
            attributes=settings,
            scope=None if scope is None else str(scope),
            bodies=dict(zip(roles, op.bodies, strict=False)),
            value=ops.contents(op.name, settings, _first(op.types)),
            origin=str(op.attributes.get("origin_id", "")),
        )

    def finish(self, format: str) -> Model:
        feeds, input_columns = by_column(self._feeds)
        for op in feeds:  # their users wait for them
            self.main.input(op.results[0], _first(op.types))
        fetches, output_columns = by_column(self._fetches)
        self.main.output(*(name for op in fetches for name in op.operands if name))
        self.details |= odd_columns(input_columns, output_columns)
        self.main.describe_graph(details=self.details)
        return self.main.finish(format=format, traits=ops.traits, labels=self._labels)


def _meaningful(attributes: dict[str, Attribute]) -> dict[str, Attribute]:
    return {key: attributes[key] for key in sorted(attributes) if key not in _BOOKKEEPING}


def _first(types: Sequence[Type | None]) -> Type | None:
    return types[0] if types else None
