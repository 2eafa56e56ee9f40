"""The Python expressions that FX prints for a node's target and arguments. None is evaluated."""

import ast
import re
from collections.abc import Callable, Container
from functools import lru_cache
from typing import Any, NamedTuple

from opscope.ir import ScalarType, TensorType, Type
from opscope.ir.dtypes import full_dtype
from opscope.ir.literals import as_float
from opscope.readers.common import printed
from opscope.readers.formats.torch import calls, ops

FILE_NAME = "<printed FX graph>"

_PLACEMENTS = {"Shard": "S", "Partial": "P"}  # as PyTorch prints a live one
_OVERLOADS = "torch.ops.", "executorch_exir_dialects_"
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Mod: "mod",
    ast.FloorDiv: "floordiv",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.Gt: "gt",
    ast.LtE: "le",
    ast.GtE: "ge",
    ast.UAdd: "pos",
    ast.USub: "neg",
    ast.Invert: "invert",
}
_GLOBALS: dict[str, float | str] = {
    "inf": as_float("inf"),
    "nan": as_float("nan"),
    "Ellipsis": "Ellipsis",
}
_GLOBALS |= {name: name for name in ("bool", "int", "float", "complex")}
RESERVED = ("self", "torch", *_GLOBALS)
"""The names that FX gives to no node."""

_TENSOR = re.compile(r"(?:\w+\()?(\w+)\[([^\[\]]*)\](?:\[([^\[\]]*)\])?")
_FLOAT_SYMBOL = re.compile(r"\d\.\d|\bzu?f\d|ToFloat|TrueDiv")
_BOOL_SYMBOL = re.compile(r"^(Eq|Ne|True|False)\b|[<>]")


class Application(NamedTuple):
    op: str
    """The op's name in the live graph."""

    arguments: list[tuple[str, ast.expr]]

    module: str = ""
    """The path of the submodule that is called."""

    defined_in: str = ""


def application(node: ast.expr | ast.stmt, values: Container[str]) -> Application | None:
    match node:
        case ast.Call(function, given, keywords):
            arguments = [*(("", one) for one in given), *((k.arg or "", k.value) for k in keywords)]
            path = _dotted(function)
            if path[:1] == ["self"] and path[1:]:
                return Application("call_module", arguments, ".".join(path[1:]))
            match function:
                case ast.Attribute(ast.Name(name) as owner, method) if name in values:
                    return Application(method, [("", owner), *arguments], defined_in=ops.METHOD)
            target = ".".join(path)
            owner_path, _, name = target.rpartition(".")
            name = ops.op_name(target) if target.startswith(_OVERLOADS) else name
            return Application(name, arguments, defined_in=owner_path) if name else None
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            op, operands = _OPERATORS.get(type(operator)), [left, right]
        case ast.UnaryOp(sign, operand):
            op, operands = _OPERATORS.get(type(sign)), [operand]
        case ast.Subscript(container, index):
            op, operands = "getitem", [container, index]
        case ast.Attribute(container, name):
            op, operands = "getattr", [container, ast.Constant(name)]
        case ast.AugAssign(changed, operator, right):
            op, operands = f"i{_OPERATORS[type(operator)].rstrip('_')}", [changed, right]
        case ast.Assign([ast.Subscript(container, index)], right):
            op, operands = "setitem", [container, index, right]
        case _:
            return None
    return Application(op, [("", operand) for operand in operands]) if op else None


def attribute_path(node: ast.expr) -> str:
    """Return `layers.0` for `getattr(self.layers, "0")`, and nothing if it is not below `self`."""
    names = _dotted(node)
    return ".".join(names[1:]) if names[:1] == ["self"] else ""


def _dotted(node: ast.expr) -> list[str]:
    names = []
    while True:
        match node:
            case ast.Attribute(node, name) | ast.Call(
                ast.Name("getattr"), [node, ast.Constant(str(name))]
            ):
                names.append(name)
            case ast.Name(name):
                return [name, *reversed(names)]
            case _:
                return []


def argument(node: ast.expr, use: Callable[[str], Any]) -> Any:
    """Return plain data, with `use(name)` for each node. Python's parser limits the depth."""
    match node:
        case ast.Name(name):
            return _GLOBALS[name] if name in _GLOBALS else use(name)
        case ast.Constant(constant):
            return constant
        case ast.Call(ast.Name("device"), [], keywords):
            return ":".join(str(argument(keyword.value, use)) for keyword in keywords)
        case ast.Call(ast.Attribute(ast.Attribute(_, "placement_types"), name), items, keywords):
            texts = (str(argument(it, str)) for it in (*items, *(it.value for it in keywords)))
            return (
                "R" if name == "Replicate" else f"{_PLACEMENTS.get(name, name)}({', '.join(texts)})"
            )
        case ast.BinOp(_, ast.Add() | ast.Sub(), ast.Constant(complex())) | ast.UnaryOp(
            ast.USub(), ast.Constant(complex())
        ):
            return complex(ast.unparse(node).replace(" ", ""))
        case ast.Call(ast.Name("complex"), [real, imaginary], []):
            return complex(*(float(ast.unparse(part)) for part in (real, imaginary)))
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
        case ast.UnaryOp(ast.USub(), ast.Name("inf")):
            return as_float("-inf")
        case ast.List(items):
            return [argument(item, use) for item in items]
        case ast.Tuple(items):
            return calls.Items("tuple", [argument(item, use) for item in items])
        case ast.Dict(keys, items):
            pairs = zip(keys, items, strict=True)
            return calls.Items(
                "dict", [[k and argument(k, use), argument(v, use)] for k, v in pairs]
            )
        case ast.Call(function, items, keywords):  # a slice, or a record
            container = " ".join((ast.unparse(function), *(k.arg or "" for k in keywords)))
            given = (*items, *(keyword.value for keyword in keywords))
            return calls.Items(container, [argument(item, use) for item in given])
    return ops.op_name(ast.unparse(node)).removeprefix("torch.")


def annotated(annotation: ast.expr | None) -> tuple[Type | None, dict[str, Any]]:
    """Return the type and the details in `"f32[s0, 8][8, 1]cpu"` or `"Sym(s0)"`."""
    text = annotation.value if isinstance(annotation, ast.Constant) else None
    return annotated_with(text) if isinstance(text, str) else (None, {})


@lru_cache(maxsize=1024)
def annotated_with(text: str) -> tuple[Type | None, dict[str, Any]]:
    """Return the same for an annotation's text. The details are shared."""
    if text.startswith("Sym("):
        if _BOOL_SYMBOL.search(text[4:]):
            return ScalarType("bool"), {}
        return ScalarType("float" if _FLOAT_SYMBOL.search(text) else "int"), {}
    if not (tensor := _TENSOR.match(text)):
        return None, {"annotation": text}
    strides = None if tensor[3] is None else printed.dims(tensor[3])
    type = TensorType(full_dtype(tensor[1]), printed.dims(tensor[2]), strides=strides)
    subclass, rest = text[: tensor.start(1)], text[tensor.end() :]
    return type, {"subclass": f"{subclass}…{rest}"} if subclass else calls.placement(rest)
