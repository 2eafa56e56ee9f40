"""For readers that walk JSON, protobuf or flatbuffers whose layout nothing has checked."""

import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opscope.support.errors import OpscopeError
from opscope.support.scanner import error_at
from opscope.support.words import shorten

_READING_PACKAGES = (
    *("opscope.readers.formats.", "opscope.readers.common.", "opscope.ir.integrity."),
    *("json.", "flatbuffers.", "numpy.", "re."),
)


@contextmanager
def expecting(format: str) -> Iterator[None]:
    """Report a missing or mistyped field as the bad input that it is.

    That goes only for a failure at the place where a field is read. One in the code that builds
    the model is a bug. Keep the block as small as you can, because it can hide a reader's own.
    """
    try:
        yield
    except json.JSONDecodeError as error:
        cause = f"damaged {format} ({error.msg}); save it again"
        raise error_at(error.lineno, error.colno, cause) from None
    except struct.error:
        cause = "it refers to data past its end; copy or download it again"
        raise OpscopeError(f"{format} that is cut short or damaged: {cause}") from None
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        if not _arose_while_reading(error):
            raise
        cause = f"no field {error}" if isinstance(error, KeyError) else str(error)
        raise OpscopeError(
            f"{format} that is damaged or of an unknown version ({shorten(cause, 120)}); "
            "save it again"
        ) from error


def json_in(text: str | bytes) -> Any:
    """Return a JSON document. Call it while `expecting` one: half a letter in it is damage."""
    document = json.loads(text)
    json.dumps(document, ensure_ascii=False).encode()
    return document


def _arose_while_reading(error: Exception) -> bool:
    import traceback

    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    return f"{frame.f_globals.get('__name__')}.".startswith(_READING_PACKAGES)
