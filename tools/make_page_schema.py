"""Write the viewer's JSDoc types from the structs in `writers/html/schema.py`."""

import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from msgspec import Struct, structs

from opscope.writers.html import schema
from opscope.writers.html.tables import Columns, Table

TARGET = Path(__file__).parent.parent / "src/opscope/viewer/data/schema.js"

_HEADER = "// Written by `python -m tools.make_page_schema` from `writers/html/schema.py`."
_COLUMNS = [
    "A table with one list for each field of its rows.",
    "@template Row",
    "@typedef {{ [Field in keyof Row]: Row[Field][] }} Columns",
]
_PLAIN = {str: "string", int: "number", float: "number", bool: "boolean", NoneType: "null"}


def as_typescript(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        return _PLAIN.get(hint) or hint.__name__
    if origin is Literal:
        return " | ".join(f'"{part}"' for part in parts)
    inner = [as_typescript(part) for part in parts]
    if origin is UnionType:
        return " | ".join(inner)
    if origin in (list, Sequence, Table):
        return f"({inner[0]})[]" if " | " in inner[0] else f"{inner[0]}[]"
    generic = {dict: "Record", Columns: "Columns"}[origin]
    return f"{generic}<{', '.join(inner)}>"


def typedef(struct: type[Struct]) -> list[str]:
    """Return the lines that declare a struct, with its fields named as the page names them."""
    fields = structs.fields(struct)
    names = {field.name: field.encode_name for field in fields}
    text = inspect.cleandoc(struct.__doc__ or "")
    return [
        *re.sub(r"(?<=`)\w+(?=`)", lambda word: names.get(word[0], word[0]), text).splitlines(),
        f"@typedef {{object}} {struct.__name__}",
        *(f"@property {{{as_typescript(field.type)}}} {field.encode_name}" for field in fields),
    ]


def comment(lines: list[str]) -> str:
    return "\n".join(["/**", *(f" * {line}".rstrip() for line in lines), " */"])


def source() -> str:
    """Return the text of `schema.js`."""
    typedefs = [
        typedef(found)
        for found in vars(schema).values()
        if isinstance(found, type(Struct)) and found.__struct_fields__
    ]
    return "\n\n".join([_HEADER, *map(comment, [_COLUMNS, *typedefs]), "export {};\n"])


if __name__ == "__main__":
    TARGET.write_text(source())
