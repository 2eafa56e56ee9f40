"""Rebuild the table of TFLite's schema from the classes of the `tflite` package.

usage: python -m tools.make_tflite_table

Each field is its slot, its type as `common/flatbuffer_schema.py` spells it, and its default.
"""

import ast
import inspect
import json
import re
from pathlib import Path

import flatbuffers
import tflite

from opscope.readers.formats import tflite as reader

TABLE = Path(reader.__file__).with_name("schema.json")
_HELPER = re.compile(r"^(_|Init$|GetRootAs)|(AsNumpy|Length|IsNone|BufferHasIdentifier)$")


def field(accessor):
    code = inspect.getsource(accessor)
    slot, star = int(re.search(r"Offset\((\d+)\)", code)[1]) // 2 - 2, "*" * ("Vector(" in code)
    if inner := re.search(r"obj = (\w+)\(", code):
        return [slot, inner[1] + star]
    if "String(" in code:
        return [slot, "text"]
    flags = getattr(flatbuffers.number_types, re.search(r"Get\(\S+\.(\w+Flags)", code)[1])
    last = code.rpartition("return")[2].strip()
    default = 0 if last == "o" else ast.literal_eval(last)  # the package patches `builtin_code`
    return [slot, flags.packer_type.format[-1] + star, *([] if star else [default])]


def table(name, members):
    builder = flatbuffers.Builder(0)
    getattr(tflite, f"{name}Start")(builder)  # which counts the slots of dropped fields too
    fields = {
        re.sub(r"(?<=.)(?=[A-Z])", "_", accessor).lower(): field(function)
        for accessor, function in members.items()
        if not _HELPER.search(accessor)
    }
    return {"slots": len(builder.current_vtable), "fields": fields}


def text():
    rows = {}
    for name, declared in sorted(vars(tflite).items()):
        if inspect.isclass(declared):
            members = {key: it for key, it in vars(declared).items() if not key.startswith("_")}
            rows[name] = table(name, members) if "Init" in members else members
    lines = (f'"{name}":{json.dumps(row, separators=(",", ":"))}' for name, row in rows.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    TABLE.write_text(text())
