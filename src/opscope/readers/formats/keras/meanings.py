"""What Keras's layers and operations mean. Their settings say all, even without weights."""

import re

from msgspec.structs import replace

from opscope.ir import Model, Node
from opscope.ir.decoding import Arguments, Table, broad, row
from opscope.ir.kinds import Kind
from opscope.ir.meaning import NO_SHAPES, Meaning
from opscope.ir.model import positional
from opscope.ir.usual import ARITHMETIC
from opscope.readers.formats.keras.rows import HARMLESS, LAYERS, OPERATIONS
from opscope.readers.formats.tensorflow import meanings as tensorflow

_ITEM = re.compile(r"#1(?:\[(\d+)\])?(?:\[(class_name|config)\](?:\[(start|stop|step)\])?)?")
_OF_AN_OP = re.compile(r"constants\.(\d{1,4})|node_def\.attr\.(\w+)\.(?:i|b|f|type|s|list\.i)")
_FLOAT = re.compile(r"(?:mixed_)?(b?float\d+)")

_OPS = Table.like(tensorflow.TABLE)
_FUNCTIONS = Table(
    {
        **{
            names: row(kind, "x:data y:other")
            for names, kind in {
                "add": Kind.ADD,
                "subtract": Kind.SUB,
                "multiply": Kind.MUL,
                "truediv divide": Kind.DIV,
                "maximum": Kind.MAXIMUM,
                "minimum": Kind.MINIMUM,
                "pow": Kind.POW,
            }.items()
        },
        **{
            it.value: ARITHMETIC[it]
            for it in (Kind.RELU, Kind.SIGMOID, Kind.TANH, Kind.SILU, Kind.EXP, Kind.SQRT)
        },
        **{
            it.value: row(it, "data axis:axes keepdims")
            for it in (Kind.REDUCE_MEAN, Kind.REDUCE_SUM, Kind.REDUCE_MAX, Kind.REDUCE_MIN)
        },
        "relu6 gelu leaky_relu clip_by_value": broad(Kind.ACTIVATION, gives="data[:]"),
        "softmax": row(Kind.SOFTMAX, "data axis:axes", axes=-1),
        "matmul": row(
            Kind.MATMUL, "data b:weight; transpose_a:transposes_data transpose_b:transposes_weight"
        ),
        "concat": row(Kind.CONCAT, "*data; axis:axes"),
        "reshape": row(Kind.RESHAPE, "data shape"),
        "expand_dims": row(Kind.RESHAPE, "data axis:adds"),
        "squeeze": row(Kind.RESHAPE, "data axis:drops", squeezes=True),
        "transpose": row(Kind.TRANSPOSE, "data perm:order; conjugate=0"),
        "pad": row(Kind.PAD, "data paddings:pads; ~mode|constant_values", pad_order="pairs"),
        "shape": row(Kind.SHAPE, "data; ~out_type", dtype="int32"),
    },
    {},
    harmless="name|dtype|trainable|autocast",
    by_role=True,
)


class _Table(Table):
    def decode(self, model: Model, node: Node) -> Meaning:
        is_learned = [it is not None and model.values[it].kind == "weight" for it in node.operands]
        operands = [
            None if learned and node.role(at) != "embeddings" else id
            for at, (id, learned) in enumerate(zip(node.operands, is_learned, strict=True))
        ]
        node, more = replace(node, operands=tuple(operands)), Arguments()
        if node.op == "GetItem" and model.has_details and (index := _index(node.attributes)):
            node = replace(node, attributes=index)
        if node.op == "TensorFlowOpLayer" and not node.domain:
            return _of_tensorflow_op(model, node)
        if node.op == "TFOpLambda" and not node.domain:
            return _FUNCTIONS.decode(model, _as_function(node))
        outer = node
        while (
            not node.domain
            and (wrapped := _WRAPPERS.get(node.op))
            and (inner := _inner(node, wrapped))
        ):
            more |= {"over_time": True} if node.op == "TimeDistributed" else {}
            more |= {"directions": 2} if node.op == "Bidirectional" else {}
            node = inner
        meaning = super().decode(model, node)
        if meaning.kind.category in ("contraction", "normalization") or node.op == "Embedding":
            dtype = _FLOAT.fullmatch(str(node.attributes.get("dtype")))
            more |= {"dtype": dtype[1]} if dtype else {}
        meaning = replace(meaning, arguments=meaning.arguments | more)
        return _both_ways(meaning, outer) if "directions" in more else meaning


_WRAPPERS = dict.fromkeys(("TimeDistributed", "Bidirectional", "SpectralNormalization"), "layer")
_WRAPPERS["RNN"] = "cell"


def _inner(node: Node, key: str) -> Node | None:
    """Return the layer that another wraps, as if it were called itself."""
    if not isinstance(name := node.attributes.get(key), str):
        return None
    prefix = f"{key}."
    own = {it.removeprefix(prefix): v for it, v in node.attributes.items() if it.startswith(prefix)}
    if key == "cell":
        own |= {it: v for it, v in node.attributes.items() if not it.startswith(key)}
    domain, _, op = name.rpartition(".")
    return replace(node, op=op.removesuffix("Cell"), domain=domain, attributes=own)


def _of_tensorflow_op(model: Model, node: Node) -> Meaning:
    """Return the meaning of a layer that holds one op of TensorFlow, and its constant operands."""
    settings: Arguments = {}
    for name, value in node.attributes.items():
        if found := _OF_AN_OP.fullmatch(name):
            is_a_number = name.endswith(".i") and str(value).lstrip("-").isdecimal()
            settings[found[2] or positional(int(found[1]))] = int(value) if is_a_number else value
    count = len(node.operands) + sum(name.startswith("#") for name in settings)
    roles = tuple(role for role in map(positional, range(count)) if role not in settings)
    inner = replace(
        node, op=str(node.attributes.get("node_def.op")), roles=roles, attributes=settings
    )
    return _OPS.decode(model, inner)


def _as_function(node: Node) -> Node:
    """Return the call of one of TensorFlow's functions as an op of that name."""
    settings = dict(node.attributes)
    name = str(settings.pop("function", "")).rpartition(".")[2]
    return replace(node, op=name, attributes=settings)


def _both_ways(meaning: Meaning, wrapper: Node) -> Meaning:
    """Return the meaning of a Bidirectional, given that of its forward layer."""
    settings = wrapper.attributes
    differing = [
        f"backward_{name}"
        for name in ("layer", "layer.units", "layer.filters")
        if settings.get(f"backward_{name}", settings.get(name)) != settings.get(name)
    ]
    first, _, state = meaning.gives.partition(", ")
    states = ", ".join([state.partition(", ")[0]] * 4)
    mode = settings.get("merge_mode", "concat")
    merged = f"{first}*2" if mode == "concat" else first if mode else f"{first}, {first}"
    gives = f"{merged}, {states}" if state and "over_time" not in meaning.arguments else NO_SHAPES
    return replace(meaning, gives=gives, unknown=(*meaning.unknown, *differing))


def _index(settings: Arguments) -> Arguments | None:
    """Return the settings of a strided slice for an index of numbers, slices and an ellipsis."""
    items: dict[int, Arguments] = {}
    for name, value in settings.items():
        if not (found := _ITEM.fullmatch(name)):
            return None
        items.setdefault(int(found[1] or 0), {})[found[3] or found[2] or "index"] = value
    if sorted(items) != list(range(len(items))):
        return None
    ordered = [items[at] for at in sorted(items)]
    tests = (
        lambda it: "start" not in it,
        lambda it: "stop" not in it,
        lambda it: it.get("class_name") == "__ellipsis__",
        lambda it: it.get("index", 0) is None,
        lambda it: it.get("index") is not None,
    )
    return {
        "starts": tuple(it.get("index") or it.get("start", 0) for it in ordered),
        "ends": tuple(it.get("stop", 0) for it in ordered),
        "steps": tuple(it.get("step", 1) for it in ordered),
        "masks": tuple(sum(test(it) << at for at, it in enumerate(ordered)) for test in tests),
    }


TABLE = _Table(
    LAYERS | OPERATIONS,
    ARITHMETIC,
    key=lambda domain, op: () if domain else (op,),
    harmless=HARMLESS,
    by_role=True,
)
