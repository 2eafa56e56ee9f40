"""PIR as `str(program)` prints it, alone or in the log of a pass manager."""

import re

from opscope.ir import Attribute, Model, OpaqueType, SequenceType, TensorType, TupleType, Type
from opscope.ir.dtypes import full_dtype
from opscope.readers.common import printed
from opscope.readers.formats.paddle import ops, pir
from opscope.readers.input.source import Source
from opscope.support.errors import OpscopeError, warn
from opscope.support.scanner import STRING, Scanner, split_list, within_op_limit

_FIRST_OP = r'\{\s*\([%\w, ]*\) = "[\w.()]+" \('
_START = re.compile(rf"^{_FIRST_OP}", re.MULTILINE)
_OP = re.compile(r'\(([%\w, ]*)\) = "([^"\n]+)"(?: \[id:\d+\])?')
_VALUE = re.compile(r"%\w+|<<NULL VALUE>>")
_BLOCK_ARGUMENTS = re.compile(r"\^[^\n]*")
_RESULT_TYPES = re.compile(r"->([^\n{]*)")
_TENSOR = re.compile(r"(?:builtin\.|pd_op\.)?(?:(\w+)_)?tensor<((?:-?\d+x)*+)(\w+)>")
_ARRAY = re.compile(r"pd_op\.tensor_array<(\w+)>")
_PLACE = re.compile(r"Place\((?:(undefined):\d+|(.*))\)")
# Older releases print each attribute's class before its value, as in (Int32)-1.
_CLASS = re.compile(rf"({STRING})|(?<=[:,\[])\((?:Int32|Int64|Index|Float|Double|pd_op\.\w+)\)")


def detect(source: Source) -> bool:
    return bool(_START.search(source.head_text()))


def read(source: Source) -> Model:
    text = within_op_limit(source.text())
    starts = [match.start() for match in _START.finditer(text)]
    if not starts:
        raise OpscopeError("no PIR program in it; a program starts with a line that is just {")
    if len(starts) > 1:
        warn(f"{source.name} holds {len(starts)} programs; only the first is read")
    return parse(text, starts[0])


def parse(text: str, start: int = 0) -> Model:
    scanner, program = Scanner(text, start), pir.Program()
    scanner.expect("{")
    blocks = [program.main]
    open_ops: list[pir.Op] = []  # those whose regions are still being read
    types: dict[str, Type | None] = {}
    while True:
        if arguments := scanner.match(_BLOCK_ARGUMENTS):
            carried = open_ops[-1].types if open_ops else []
            for index, name in enumerate(_VALUE.findall(arguments[0])):
                blocks[-1].input(name, types.setdefault(name, next(iter(carried[index:]), None)))
            continue
        if not scanner.accept("}"):
            op = _op(scanner, types)
            has_a_region = scanner.accept("{")
        elif not open_ops:
            return program.finish("paddle-pir-text")
        else:
            op = open_ops.pop()
            blocks.pop()
            if has_a_region := scanner.accept("else"):
                scanner.expect("{")
        if has_a_region:
            op.bodies.append(blocks[-1].body())
            open_ops.append(op)
            blocks.append(op.bodies[-1])
            continue
        types |= zip(op.results, op.types, strict=False)
        if not op.results and ops.base_name(op.name) in ("data", "parameter", "feed"):
            raise scanner.error(f"the {op.name} before this has no result")
        program.add(blocks[-1], op)


def _op(scanner: Scanner, known: dict[str, Type | None]) -> pir.Op:
    results, name = scanner.require(_OP, 'an op, such as (%0) = "pd_op.data"').groups()
    given = scanner.bracketed("(")
    operands = [value if value[0] == "%" else None for value in _VALUE.findall(given)]
    attributes: dict[str, Attribute] = {}
    if given.startswith("cond="):  # a loop prints no types: its results are its carried values
        types = [known.get(operand or "") for operand in operands[1:]]
    else:
        if scanner.sees("{"):
            attributes = _attributes(scanner.bracketed("{"))
        if scanner.accept(":"):
            scanner.bracketed("(")
        listed = scanner.require(_RESULT_TYPES, "'->'")[1]
        types = [_type(item) for item in split_list(listed, angles=True)]
    return pir.Op(name, operands, _VALUE.findall(results), types, attributes)


def _attributes(text: str) -> dict[str, Attribute]:
    attributes = printed.pairs(_CLASS.sub(lambda found: found[1] or "", text), ":", angles=True)
    if place := _PLACE.fullmatch(str(attributes.get("place"))):
        attributes["place"] = place[1] or place[2]
    return attributes


def _type(text: str, nested: bool = False) -> Type | None:
    if tensor := _TENSOR.fullmatch(text):
        place = None if tensor[1] in (None, "cpu", pir.NO_PLACE) else f"on {tensor[1]}"
        return TensorType(full_dtype(tensor[3]), printed.dims(tensor[2], "x"), details=place)
    if array := _ARRAY.fullmatch(text):
        return SequenceType(TensorType(full_dtype(array[1])))
    if text.startswith("vec[") and not nested:
        return TupleType(tuple(_type(item, True) for item in split_list(text[4:-1], angles=True)))
    return None if text == "<<NULL TYPE>>" else OpaqueType(text)
