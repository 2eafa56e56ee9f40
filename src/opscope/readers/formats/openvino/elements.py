"""The XML of a model, and the types and settings in its elements."""

import re
from array import array
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers.expat import ErrorString

from opscope.ir import Attribute, Dim, TensorType
from opscope.ir.literals import as_float
from opscope.ir.numbers import float32
from opscope.readers.input.source import Source
from opscope.support import limits
from opscope.support.errors import OpscopeError, TextError

_DTYPES = {"boolean": "bool", "bool": "bool", "bin": "uint1", "string": "string", "nf4": "nf4"}
_DTYPE = re.compile(r"(fp?|bf|i|u)(\d+)(e\dm\d)?")
_PREFIXES = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_FLOAT = re.compile(r"-?(?:[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?|inf|nan)")
_WORDS = {"true": True, "false": False}


class _WithoutDoctype(TreeBuilder):
    def doctype(self, name: str, public: str | None, system: str | None) -> None:
        raise OpscopeError("the XML declares a DOCTYPE, whose entities opscope does not expand")


def parse(source: Source) -> Element:
    text = source.text()
    limits.OPS.check(text.count("<layer "))
    parser = XMLParser(target=_WithoutDoctype())
    try:
        parser.feed(text.lstrip())
        root: Element = parser.close()
    except ParseError as error:
        line, column = error.position
        skipped = text.count("\n", 0, len(text) - len(text.lstrip()))
        cause = f"damaged XML ({ErrorString(error.code)}); is the file cut short?"
        raise TextError(line + skipped, column + 1, cause) from None
    return root


def dtype_name(stated: str) -> str | None:
    """Return the usual name for an element type or a precision, such as `f16` or `FP16`."""
    name = stated.lower()
    if parts := _DTYPE.fullmatch(name):
        return _PREFIXES[parts[1]] + parts[2] + (f"_{parts[3]}" if parts[3] else "")
    return None if name in ("", "unspecified", "undefined", "dynamic") else _DTYPES.get(name, name)


def port_type(port: Element) -> TensorType:
    shape = tuple(_size(dim.text or "") for dim in port.findall("dim"))
    return TensorType(dtype_name(port.get("precision", "")), shape)


def declared_type(settings: dict[str, str], port: Element | None) -> TensorType:
    """Return the type of a parameter or a constant, which takes these settings for itself."""
    type = TensorType() if port is None else port_type(port)
    dtype = dtype_name(settings.pop("element_type", "")) or type.dtype
    if (stated := settings.pop("shape", None)) is None:
        return TensorType(dtype, type.shape)
    if stated.strip() == "...":
        return TensorType(dtype)
    shape = tuple(_size(size) for size in stated.split(",") if size.strip())
    return TensorType(dtype, shape, details=f"bounds {stated}" if ".." in stated else None)


def _size(text: str) -> Dim:
    size = text.strip()
    return int(size) if _INTEGER.fullmatch(size) and size[0] != "-" else None


def setting(name: str, text: str) -> Attribute:
    if name.endswith(("_type", "Precision")) and _DTYPE.fullmatch(text.lower()):
        return dtype_name(text)
    items = [_element(item.strip()) for item in text.split(",")] if text else []
    if len(items) == 1:
        return items[0]
    return text if any(isinstance(item, str) for item in items) else tuple(items)


def _element(text: str) -> Attribute:
    if _INTEGER.fullmatch(text):
        return int(text)
    if not _FLOAT.fullmatch(text):
        return _WORDS.get(text.lower(), text)
    number = as_float(text)  # most are a float32, written with all the digits of a float64
    return float32(number) if array("f", [number])[0] == number else number
