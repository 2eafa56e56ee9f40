"""Rebuild the tables of TensorFlow's and Core ML's messages, and of TensorFlow's ops.

usage: python tools/make_schema_tables.py

Readers import neither framework, so they learn from these tables what each field is called, and
what an op's operands, results and defaults are. It needs tensorflow and coremltools.
"""

import json
from pathlib import Path
from typing import Any

from coremltools.proto import Model_pb2
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import c_api_util

from opscope.readers.formats import tensorflow

FORMATS = Path(tensorflow.__file__).parent.parent
_NEVER_READ = ("Tree", "GLM", "Support", "KNearest", "ItemSimilarity", "Bayesian", "CoreMLModels")


def short_name(descriptor: Any) -> str:
    package = descriptor.file.package
    prefix = package.removeprefix("tensorflow").removeprefix("CoreML.Specification")
    name = f"{prefix}{descriptor.full_name.removeprefix(package)}"
    return name.strip(".").replace("MILSpec", "MIL").replace(".", "_")


def message_table(root: Any) -> dict[str, Any]:
    """Return all that this message can hold, as `readers/common/schemas.py` declares it."""
    messages: dict[str, str] = {}
    enums: dict[str, dict[str, int]] = {}
    pending = [root.DESCRIPTOR]
    for message in pending:
        fields = []
        for field in message.fields:
            type = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
            if enum := field.enum_type:
                enums[type := short_name(enum)] = {it.name: it.number for it in enum.values}
            elif inner := field.message_type:
                type = "bytes" if short_name(inner).startswith(_NEVER_READ) else short_name(inner)
                pending += [inner] if type != "bytes" and inner not in pending else []
            fields.append(f"{field.number} {field.name}:{type}{'*' if field.is_repeated else ''}")
        messages[short_name(message)] = " ".join(fields)
    return messages | enums


def op_table() -> dict[str, Any]:
    """Return the rows of `readers/formats/tensorflow/definitions.py`."""
    from opscope.readers.formats.tensorflow import definitions, messages

    listed = c_api_util.ScopedTFBuffer(b"")
    listed.buffer = pywrap_tf_session.TF_GetAllOpList()
    ops = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(listed.buffer)).op
    own = messages.schema().message("OpDef")
    return {
        op.name: definitions.of_op(own.FromString(op.SerializeToString())).as_row()
        for op in sorted(ops, key=lambda op: op.name)
    }


def write(path: Path, table: dict[str, Any]) -> None:
    rows = (f'"{key}":{json.dumps(row, separators=(",", ":"))}' for key, row in table.items())
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n")


def main() -> None:
    write(FORMATS / "coreml/messages.json", message_table(Model_pb2.Model))
    write(FORMATS / "tensorflow/messages.json", message_table(saved_model_pb2.SavedModel))
    write(FORMATS / "tensorflow/definitions.json", op_table())


if __name__ == "__main__":
    main()
