"""ONNX as protobuf's text, as JSON, and in its own textual syntax. Each becomes the binary form."""

import json
import re
from collections.abc import Iterator
from functools import partial

from opscope.readers.common.schemas import from_text
from opscope.readers.descriptor import Unshaped
from opscope.readers.formats.onnx import parse
from opscope.readers.formats.onnx.convert import convert
from opscope.readers.formats.onnx.core import messages
from opscope.readers.input.source import Source
from opscope.support import child, limits
from opscope.support.errors import OpscopeError, TextError
from opscope.support.words import shorten


def read(source: Source) -> Unshaped:
    return convert(source.holding(_binary(source)))


def external_files(source: Source) -> Iterator[str]:
    return parse.external_files(source.holding(_binary(source)))


def _binary(source: Source) -> bytes:
    start = source.head_text().lstrip()[:1]
    if start == "{":
        return _from_json(source)
    if start == "<":
        return _from_syntax(source)
    content: bytes = from_text(messages.ModelProto(), source).SerializeToString()
    return content


def _from_json(source: Source) -> bytes:
    from google.protobuf import json_format

    limits.PRINTED_PROTOBUF.check(source.size / 10**6)
    try:
        model = json_format.ParseDict(json.loads(source.text()), messages.ModelProto())
    except json.JSONDecodeError as error:
        raise TextError(error.lineno, error.colno, f"damaged JSON ({error.msg})") from None
    # protobuf meets half a letter in a key with a SystemError.
    except (json_format.ParseError, ValueError, TypeError, RecursionError, SystemError) as error:
        raise _damaged(error) from None
    return model.SerializeToString()


def _from_syntax(source: Source) -> bytes:
    text = source.text()
    try:
        caps = child.Caps(seconds=3 + len(text) / 10**6, memory=10**9 + 100 * len(text))
        return child.contained(partial(_parsed, text), caps)
    except child.ChildError as error:
        raise _damaged(error) from None


def _parsed(text: str) -> bytes:
    import onnx.parser

    return onnx.parser.parse_model(text).SerializeToString()


def _damaged(error: Exception) -> OpscopeError:
    cause = re.sub(r"Failed to parse (\w+) field: ", r"\1: ", " ".join(str(error).split()))
    return OpscopeError(f"damaged ONNX ({shorten(cause, 200)})")
