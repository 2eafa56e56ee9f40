"""The text of a TorchScript graph as blocks of statements."""

import re
from typing import Any

from msgspec import Struct

from opscope.ir import Attribute, OpaqueType, ScalarType, SequenceType, TensorType, Type
from opscope.ir.literals import as_float
from opscope.ir.nesting import Walk, run_nested
from opscope.support.scanner import Scanner, split_list, within_op_limit

_NAME = re.compile(r"%([\w.]+)")
_RESULTS = re.compile(r"(?:%[\w.]+ : (?:[^=\n]|(?<! )=)*+)?=(?= )")
_OP = re.compile(r"\^?[\w:.<>]+")
_BLOCK = re.compile(r"block\d+(?=\()")
_SUBGRAPH = re.compile(r"with ([\w:.]+) = graph(?=\()")
_TRAILER = re.compile(r"(?:, scope: (\S*))?(?:[ \t]*# (.*))?")
_TENSOR = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_FLOAT = re.compile(r"-?(?:[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|inf|nan)")
_DEVICE = re.compile(r"\bdevice=([\w:]+)")
_REQUIRES_GRAD = re.compile(r"requires_grad=\d(, )?")
_KNOWN_FACTS = ("strides", "requires_grad", "device")
_HOLDS_TENSORS = re.compile(r"\bTensor\b|device=")
_EXACT = ("int64", "int32", "int16", "int8", "uint8", "bool")
_SCALARS = {"int": "int64", "float": "float64", "bool": "bool", "str": "string"}
_DTYPES = {
    "Float": "float32",
    "Double": "float64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt8": "qint8",
    "QUInt8": "quint8",
    "QInt32": "qint32",
    "Tensor": None,
}
_NUMBERED = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool"
)
_BY_NUMBER = dict(enumerate(_NUMBERED.split())) | {15: "bfloat16"}


class Statement(Struct):
    results: dict[str, str]
    """The type of each result, as it is printed."""
    op: str
    attributes: dict[str, str]
    operands: list[str]
    scope: str
    source: str
    blocks: list["Block"] = []


class Block(Struct):
    inputs: dict[str, str] = {}
    statements: list[Statement] = []
    outputs: list[str] = []


def parse(text: str) -> tuple[Block, dict[str, Block]]:
    """Return the graph, and the subgraphs after it by the op that each belongs to."""
    scanner, main, subgraphs = Scanner(within_op_limit(text)), Block(), dict[str, Block]()
    scanner.expect("graph")
    run_nested(_block(scanner, main, "return"))
    while not scanner.at_end():
        name = scanner.require(_SUBGRAPH, "the end of the graph")[1]
        subgraphs[name] = Block()
        run_nested(_block(scanner, subgraphs[name], "return"))
    return main, subgraphs


def _block(scanner: Scanner, block: Block, end: str) -> Walk:
    block.inputs = _declared(scanner, scanner.bracketed("("))
    scanner.expect(":")
    while not scanner.accept(end):
        block.statements.append(statement := _statement(scanner))
        while scanner.match(_BLOCK):
            statement.blocks.append(Block())
            yield _block(scanner, statement.blocks[-1], "->")
    block.outputs = _operands(scanner)


def _statement(scanner: Scanner) -> Statement:
    results = _declared(
        scanner, scanner.require(_RESULTS, "a statement such as %y : T = op(%x)")[0][:-1]
    )
    op, attributes = scanner.require(_OP, "an op")[0], {}
    if scanner.sees("["):
        pairs = (item.partition("=") for item in split_list(scanner.bracketed("[")))
        attributes = {name.strip(): value.strip() for name, _, value in pairs}
    if op.startswith("^"):  # an autograd function lists its other arguments first
        attributes["arguments"] = scanner.bracketed("(")
    start, operands = scanner.position, _operands(scanner)
    trailer = _TRAILER.match(scanner.text, scanner.text.index(")", start) + 1)
    assert trailer
    scanner.jump(trailer.end())
    return Statement(results, op, attributes, operands, trailer[1] or "", trailer[2] or "")


def _declared(scanner: Scanner, text: str) -> dict[str, str]:
    found = {}
    for item in split_list(text):
        name, _, type = item.partition(" : ")
        if not (known := _NAME.fullmatch(name.strip())) or not type:
            raise scanner.error("expected names with types, such as %x : Tensor, before this")
        found[known[1]] = type.strip()
    return found


def _operands(scanner: Scanner) -> list[str]:
    scanner.expect("(")
    names: list[str] = []
    while not scanner.accept(")"):
        if names:
            scanner.expect(",")
        names.append(scanner.require(_NAME, "a value such as %x")[1])
    return names


def type_of(text: str) -> Type:
    if text in _SCALARS:
        return ScalarType(_SCALARS[text])
    if text == "Tensor":
        return TensorType()
    if text.endswith("[]") and not text.endswith("[][]"):
        return SequenceType(type_of(text[:-2]))
    if not (tensor := _TENSOR.fullmatch(text)) or tensor[1] not in _DTYPES:
        return OpaqueType(re.sub(r"___torch_mangle_\d+\.", "", without_requires_grad(text)))
    items = split_list(tensor[2])
    facts = dict(item.split("=", 1) for item in items if "=" in item)
    sizes = tuple(int(it) if _INTEGER.fullmatch(it) else None for it in items if "=" not in it)
    if len(facts) + len(sizes) < len(items):  # a fact is stated twice
        return OpaqueType(text)
    is_ranked = bool(sizes) or "strides" in facts or tensor[1] != "Tensor"
    strides: Any = literal(facts.get("strides", ""))
    is_plain = isinstance(strides, tuple) and all(type(step) is int for step in strides)
    unknown = ", ".join(f"{key}={it}" for key, it in facts.items() if key not in _KNOWN_FACTS)
    return TensorType(
        _DTYPES[tensor[1]],
        sizes if is_ranked else None,
        strides=strides if is_plain else None,
        details=unknown or None,
    )


def device_of(type: str) -> str:
    found = _DEVICE.search(type)
    return found[1] if found else ""


def without_requires_grad(type: str) -> str:
    return _REQUIRES_GRAD.sub("", type)


def constant(text: str, type: str) -> Attribute:
    value = literal(text)
    if type == "float" and isinstance(value, int):
        return float(value)
    return bool(value) if type == "bool" else value


def is_exact(text: str, type: str) -> bool:
    """Return whether a constant is printed in full. A tensor is so only if it is one integer."""
    if isinstance(tensor := type_of(type), TensorType):
        return tensor.dtype in _EXACT and bool(_INTEGER.fullmatch(text.strip("{}")))
    return not _HOLDS_TENSORS.search(type)


def dtype_name(code: Attribute) -> Attribute:
    """Return the name of a dtype, which is a constant with its number in PyTorch's C++ enum."""
    return _BY_NUMBER.get(code, code) if type(code) is int else code


def literal(text: str) -> Attribute:
    """Return a number, a string or a flat list. Anything else stays as it is printed."""
    if text.startswith("[") and text.endswith("]"):
        return tuple(map(_element, split_list(text[1:-1])))
    return () if re.fullmatch(r"annotate\(.*, \[\]\)", text) else _element(text)


def _element(text: str) -> Attribute:
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1]
    number = text.removeprefix("{").removesuffix("}")  # a tensor of one element
    if _INTEGER.fullmatch(number):
        return int(number)
    return as_float(number) if _FLOAT.fullmatch(number) else " ".join(text.split())
