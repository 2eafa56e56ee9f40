"""Writes the names of the operands of onnxruntime's own ops, for which onnx has no schemas.

usage: python -m tools.make_onnxruntime_roles
"""

import json
from pathlib import Path

import onnx
from onnxruntime.capi._pybind_state import get_all_operator_schema

TABLE = Path(__file__).parents[1] / "src/opscope/readers/formats/onnx/runtime_roles.json"


def roles() -> dict[str, str]:
    """Return them by `domain::op`. A last one that ends in `*` stands for any number."""
    standard = {(it.domain, it.name) for it in onnx.defs.get_all_schemas_with_history()}
    found = {}
    for schema in sorted(get_all_operator_schema(), key=lambda it: it.since_version):
        is_its_own = schema.domain in ("", "com.microsoft", "com.microsoft.nchwc")
        if is_its_own and schema.inputs and (schema.domain, schema.name) not in standard:
            names = (it.name + "*" * (it.option.name == "Variadic") for it in schema.inputs)
            found[f"{schema.domain}::{schema.name}"] = " ".join(
                it.replace(" ", "_") for it in names
            )
    return dict(sorted(found.items()))


if __name__ == "__main__":
    TABLE.write_text(json.dumps(roles(), indent=0) + "\n")
