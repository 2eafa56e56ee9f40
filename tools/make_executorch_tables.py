"""Rebuild the tables of ExecuTorch's schemas from the `.fbs` files in its package.

usage: python tools/make_executorch_tables.py PATH/TO/site-packages/executorch

The tables are in the form that `readers/common/flatbuffer_schema.py` reads.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[1] / "src/opscope/readers/formats/executorch"
SOURCES = {
    "program": ("schema/scalar_type.fbs", "schema/program.fbs"),
    "flat_tensor": ("schema/scalar_type.fbs", "extension/flat_tensor/serialize/flat_tensor.fbs"),
    "xnnpack": ("backends/xnnpack/serialization/schema.fbs",),
}
_NAMES = "bool byte ubyte uint8 short ushort int int32 uint uint32 long int64 uint64 float double"
_TYPES = dict(zip(_NAMES.split(), "?bBBhHiiIIqqQfd", strict=True)) | {"string": "text"}
_ZEROS = {"?": False, "f": 0.0, "d": 0.0}
_DECLARATION = re.compile(r"(table|enum|union) (\w+)\s*(?::\s*(\w+)\s*)?\{(.*?)\}", re.DOTALL)
_FIELD = re.compile(r"(\w+)\s*:\s*(\[)?(?:\w+\.)?(\w+)\]?\s*(?:=\s*(\w+))?[^;]*;")


def rows_of(text: str) -> dict[str, Any]:
    declarations = _DECLARATION.findall(re.sub(r"//.*", "", text))
    types = _TYPES | {name: _TYPES[base] for _, name, base, _ in declarations if base}
    unions = {name for kind, name, _, _ in declarations if kind == "union"}
    rows: dict[str, Any] = {}
    aliases = {}
    for kind, name, _, body in declarations:
        if kind == "enum":
            rows[name] = {key: int(value) for key, value in re.findall(r"(\w+) = (\d+)", body)}
        elif kind == "union":
            members = re.findall(r"(\w+)(?:: (\w+))?", body)
            rows[name] = {member: number for number, (member, _) in enumerate(members, 1)}
            aliases |= {member: table for member, table in members if table}
        else:
            fields: dict[str, list[Any]] = {}
            for field, is_a_list, type, default in _FIELD.findall(body):
                assert default in ("", "0") or rows[type][default] == 0, f"{field} has a default"
                if type in unions:
                    fields[f"{field}_type"] = [len(fields), "B", 0]
                code = "Table" if type in unions else types.get(type, type) + "*" * len(is_a_list)
                fields[field] = [
                    len(fields),
                    code,
                    *([_ZEROS.get(code, 0)] if len(code) == 1 else []),
                ]
            rows[name] = {"slots": len(fields), "fields": fields}
    rows |= {member: rows[table] for member, table in aliases.items()}
    return {name: row for name, row in sorted(rows.items()) if not name.startswith("_")}


def main(package: str) -> None:
    for table, sources in SOURCES.items():
        rows = rows_of("".join(Path(package, source).read_text() for source in sources))
        lines = (f'"{name}":{json.dumps(row, separators=(",", ":"))}' for name, row in rows.items())
        (FOLDER / f"{table}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
