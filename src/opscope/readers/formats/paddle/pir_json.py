"""PIR as `paddle.jit.save` writes it."""

import json
import re
from functools import partial
from typing import Any

from opscope.ir import Attribute, Model, OpaqueType, SequenceType, TensorType, TupleType, Type
from opscope.ir.dtypes import full_dtype
from opscope.ir.importer import Importer, apply
from opscope.ir.integrity import check_field_types
from opscope.ir.literals import as_float
from opscope.ir.numbers import float32
from opscope.readers.common.structure import expecting, json_in
from opscope.readers.formats.paddle import parameters, pir
from opscope.readers.input.source import Source

_Json = dict[str, Any]
_SIGNATURE = re.compile(r'"magic"\s*:\s*"pir"|^\{\s*"program"\s*:\s*\{\s*"regions"')
_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op", "4": "dist_op"}
_PLACES = {0: pir.NO_PLACE, 1: "cpu", 2: "gpu:{}", 3: "gpu_pinned", 4: "xpu:{}"}
_PLAIN_ATTRIBUTES = re.compile(
    r"0\.a_(bool|str|index|[ifc]\d+)|1\.a_(intarray|dtype|scalar|layout)"
)
_ELEMENT = re.compile(r"0\.t_(\w+)")
_DEFAULT_LAYOUT = "NCHW"


def detect(source: Source) -> bool:
    head = source.head_text().lstrip()
    return head.startswith("{") and bool(_SIGNATURE.search(head))


def read(source: Source) -> Model:
    with expecting("Paddle PIR JSON"):
        program = pir.Program()
        document = json_in(source.text())
        program.details |= _unknown(document, "base_code", "program")
        program.details |= _unknown(document["program"], "regions")
        (region,) = document["program"]["regions"]
        pending = [(region, program.main)]
        while pending:
            pending += _add_region(program, *pending.pop())
        model = program.finish("paddle-pir-json")
        check_field_types(model)
    apply(partial(parameters.hashed_weights, parameters.digests(source, program.saved)), model)
    return model


def _add_region(
    program: pir.Program, region: _Json, graph: Importer
) -> list[tuple[_Json, Importer]]:
    """Add a region's ops to its graph, and return the regions inside them with their graphs."""
    inner: list[tuple[_Json, Importer]] = []
    details = _unknown(region, "#", "blocks")
    if len(blocks := region["blocks"]) > 1:
        details["ops in each block"] = tuple(len(block["ops"]) for block in blocks)
    for block in blocks:
        details |= _unknown(block, "#", "args", "ops")
        for argument in block["args"]:
            name = graph.input(_key(argument["#"]), _type(argument["TT"]))
            graph.describe_value(name, details=_unknown(argument, "#", "TT"))
        for saved in block["ops"]:
            op, regions = _op(saved), saved.get("regions", ())
            op.bodies = [graph.body() for _ in regions]
            program.add(graph, op)
            inner += zip(regions, op.bodies, strict=True)
    if graph is program.main:
        program.details |= details
    else:
        graph.describe_graph(details=details)
    return inner


def _op(op: _Json) -> pir.Op:
    details = _unknown(op, "#", "A", "I", "O", "OA", "DA", "QA", "regions")
    details |= _attributes([*op.get("DA", ()), *op.get("QA", ())])  # distribution, quantization
    attributes: dict[str, Attribute]
    if op["#"] == "p":
        name, outputs = "builtin.parameter", [op["O"]]
        flags = op.get("OA") or [True]  # a program for inference has none, and saves them all
        attributes = {"parameter_name": op["A"][3], "persistable": (bool(flags[0]),)}
    else:
        dialect, _, short = op["#"].partition(".")
        name, outputs = f"{_DIALECTS.get(dialect, dialect)}.{short}", op.get("O", [])
        attributes = _attributes(op.get("A", ()))
        details |= _attributes(op.get("OA", ()))
    operands = [_key(operand["%"]) if operand["%"] else None for operand in op.get("I", ())]
    results, types = [_key(o["%"]) for o in outputs], [_type(o["TT"]) for o in outputs]
    return pir.Op(name, operands, results, types, attributes, details)


def _unknown(entry: _Json, *known: str) -> dict[str, Attribute]:
    """Return the entry's other keys as details."""
    return {key: _text(value) for key, value in entry.items() if key not in known and value}


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _key(id: int) -> str:
    return f"%{id - 1:d}" if id > 0 else f"%arg{-id:d}"


def _type(type: _Json) -> Type | None:
    match type["#"]:
        case "0.t_dtensor":
            return _tensor_type(*type["D"])
        case "1.t_dense_tensor_array":
            return SequenceType(_tensor_type(*type["D"]))
        case "0.t_vec":
            return TupleType(tuple(map(_type, type["D"])))
        case "NULL":
            return None
    name = type["#"].partition(".t_")[2] or type["#"]
    return OpaqueType(f"{name} {_text(type['D'])}" if "D" in type else name)


def _tensor_type(
    element: _Json, dims: list[int], layout: str = _DEFAULT_LAYOUT, *storage: object
) -> TensorType:
    """Return a tensor's type. `storage` is its levels of detail and its offset."""
    known = _ELEMENT.fullmatch(element["#"])
    dtype = full_dtype(known[1]) if known else _text(element["#"])
    shape = tuple(None if size < 0 else int(size) for size in dims)
    facts = [f"layout {layout}"] if layout != _DEFAULT_LAYOUT else []
    if any(storage):
        facts.append(f"lod and offset {_text(storage)}")
    return TensorType(dtype, shape, details=", ".join(facts) or None)


def _attributes(entries: list[_Json]) -> dict[str, Attribute]:
    return {entry["N"]: _attribute(entry["AT"]) for entry in entries}


def _attribute(attribute: _Json) -> Any:
    if "VD" in attribute:  # infinity or NaN
        return as_float(attribute["VD"])
    kind, value = attribute["#"], attribute.get("D", ())
    if kind == "0.a_array":
        return tuple(map(_attribute, value))
    if kind == "0.a_f32":
        return float32(value)
    if kind == "1.a_place" and value[0] in _PLACES:
        return _PLACES[value[0]].format(value[1])
    if not _PLAIN_ATTRIBUTES.fullmatch(kind):
        return f"{kind} {_text(value)}"
    return tuple(value) if isinstance(value, list) else value
